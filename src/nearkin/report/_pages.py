"""Results as self-contained HTML pages, and as tables for a notebook."""

import io
import warnings
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nearkin._runtime import NearkinError, __version__, counted, one_line
from nearkin.report import _decision_words as decision_words
from nearkin.report import _lab_words as lab_words
from nearkin.report import _words as words
from nearkin.report._lab_data import lab_data
from nearkin.workflow import Result, histograms_of

_TEMPLATES = ("description", "evaluation", "comparison", "lab", "importance", "check")
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "polars")
# Text stays text, which the browser can search and draw in any script. The salt makes pages repeatable.
_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin", "savefig.transparent": True}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_MAX_MODEL_LINES = 60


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
    environment.globals.update(words=words, lab_words=lab_words, lab_data=lab_data, counted=counted)
    environment.globals.update(drawn=_drawn, printed=_printed, histograms_of=histograms_of)
    environment.globals.update(decision_words=decision_words)
    return environment


def _drawn(plot: str, subject: object) -> dict[str, object] | None:
    """A plot as SVG with its width in pixels, or None if it does not apply."""
    import matplotlib.style
    from matplotlib.figure import Figure

    from nearkin.report import plot as plots
    from nearkin.report.plot import _columns, _style

    draw: Callable[..., Any] = _columns.draw_histogram if plot == "histogram" else getattr(plots, plot)
    token, stream = _style.figure_maker.set(Figure), io.StringIO()
    try:
        with matplotlib.style.context(["default", _SVG_SETTINGS]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = draw(subject).figure
            figure.savefig(stream, format="svg", metadata=_NO_METADATA)
    except NearkinError:
        return None
    finally:
        _style.figure_maker.reset(token)
    text = stream.getvalue()
    return {"svg": Markup(text[text.index("<svg") :]), "width": round(figure.get_figwidth() * 96)}


def _printed(model: object) -> list[str]:
    lines = str(model).split("\n")
    hidden = len(lines) - _MAX_MODEL_LINES
    return lines[:_MAX_MODEL_LINES] + ([f"... and {counted(hidden, 'more line')}"] if hidden > 0 else [])


def result_page(result: Result, kind: str, title: str | None, command: str | None, target: str | None) -> str:
    if kind not in _TEMPLATES:
        raise NearkinError(
            "only the results of describe, evaluate, compare, lab, importance and check have a page"
        )
    versions = {"nearkin": __version__, "Python": python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    template = _environment().get_template(f"{kind}.html")
    return template.render(result=result, title=title, command=command, target=target, versions=versions)


def notebook_html(result: Result, kind: str) -> str | None:
    if kind not in _TEMPLATES:
        return None
    return _environment().get_template("notebook.html").render(result=result, kind=kind)
