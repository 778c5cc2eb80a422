"""Results as text, plots and pages. Computes no statistics."""

from typing import Any

from nearkin.report._csv import write_csv
from nearkin.report._explanation import explanation_text
from nearkin.report._models import model_fields, model_line, model_text
from nearkin.report._progress import show_progress
from nearkin.report._ratings import evaluation_text, list_text, rating_explanation_text
from nearkin.report._text import as_text
from nearkin.workflow import Result


# Jinja2 is imported only when a page is asked for.
def _page(*arguments: Any) -> str:
    from nearkin.report._pages import page

    return page(*arguments)


def _html(result: Result) -> str | None:
    from nearkin.report._pages import notebook_html

    return notebook_html(result)


Result.renderers.update(text=as_text, html=_html, page=_page)

__all__ = [
    "evaluation_text",
    "explanation_text",
    "list_text",
    "model_fields",
    "model_line",
    "model_text",
    "rating_explanation_text",
    "show_progress",
    "write_csv",
]
