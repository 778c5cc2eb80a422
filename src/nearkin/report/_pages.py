"""Results as self-contained HTML pages, and as tables for a notebook."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from platform import python_version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nearkin._runtime import NearkinError, __version__, counted, one_line, option, worded
from nearkin.data import as_text
from nearkin.report import _decision_words as decision_words
from nearkin.report import _lab_words as lab_words
from nearkin.report import _model_charts as model_charts
from nearkin.report import _plain_words as plain_words
from nearkin.report import _words as words
from nearkin.report._column_charts import column_chart
from nearkin.report._lab_data import lab_data
from nearkin.report._model_parts import parts_of
from nearkin.report._palette import colour
from nearkin.workflow import Result, histograms_of, outcomes_of

_TEMPLATES = ("description", "evaluation", "comparison", "lab", "importance", "check")
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "polars")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nearkin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else one_line(value),
    )
    functions = (
        as_text,
        colour,
        column_chart,
        counted,
        histograms_of,
        lab_data,
        option,
        outcomes_of,
        parts_of,
        worded,
    )
    environment.globals.update({each.__name__: each for each in functions})
    environment.globals.update(words=words, plain_words=plain_words, lab_words=lab_words)
    environment.globals.update(decision_words=decision_words, model_charts=model_charts)
    environment.filters["sentence"] = lambda text: f"{text[:1].upper()}{text[1:]}"
    environment.filters["note"] = words.note
    return environment


def result_page(
    result: Result,
    kind: str,
    title: str | None,
    command: str | None,
    target: str | None,
    notices: Sequence[str],
) -> str:
    if kind not in _TEMPLATES:
        raise NearkinError(
            "only the results of describe, evaluate, compare, lab, importance and check have a page"
        )
    versions = {"nearkin": __version__, "Python": python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    template = _environment().get_template(f"{kind}.html")
    return template.render(
        result=result, title=title, command=command, target=target, versions=versions, notices=notices
    )


def notebook_html(result: Result, kind: str) -> str | None:
    if kind not in _TEMPLATES:
        return None
    return _environment().get_template("notebook.html").render(result=result, kind=kind)
