"""Results as text, plots and pages. Computes no statistics."""

from typing import Any

from nearkin.report import _ratings  # noqa: F401  (registers its text)
from nearkin.report._progress import show_progress
from nearkin.report._text import as_text
from nearkin.workflow._result import Result


# Jinja2 is imported only when a page is asked for.
def _page(*arguments: Any) -> str:
    from nearkin.report._pages import page

    return page(*arguments)


def _html(result: Result) -> str | None:
    from nearkin.report._pages import notebook_html

    return notebook_html(result)


Result.renderers.update(text=as_text, html=_html, page=_page)

__all__ = ["show_progress"]
