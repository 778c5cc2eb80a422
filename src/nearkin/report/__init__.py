"""Results as text, plots and pages. Computes no statistics."""

from nearkin.report import _ratings  # noqa: F401  (registers its text)
from nearkin.report._progress import show_progress
from nearkin.report._text import as_text
from nearkin.workflow._result import Result

Result.renderers["text"] = as_text

__all__ = ["show_progress"]
