"""Results as text and pages. Computes no statistics."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.report._decision_words import loss_title
    from nearkin.report._explanation import explanation_text
    from nearkin.report._models import model_fields, model_line, model_text, promise_text
    from nearkin.report._pages import notebook_html, result_page
    from nearkin.report._palette import BLUE, FAINT, GREY, INK, RED, colour
    from nearkin.report._progress import show_progress
    from nearkin.report._ratings import list_text, rating_explanation_text
    from nearkin.report._tables import table_writer
    from nearkin.report._text import result_text
    from nearkin.report._words import PERCENTAGES, number, score, shortened, title
else:
    __getattr__, __all__ = lazy_exports(__name__)
