"""An explanation as terminal text."""

from collections.abc import Mapping
from itertools import islice

from nearkin._runtime import counted, quoted
from nearkin.data import Explanation
from nearkin.report import _words as words
from nearkin.report._terminal import aligned, paragraphs

_MAX_PARTS, _MAX_FIELDS, _MAX_VALUES = 20, 5, 4


def _cell(value: object) -> str:
    if isinstance(value, dict | list):
        if isinstance(value, dict):
            texts = (f"{words.shortened(name)}={_cell(item)}" for name, item in value.items())
        else:
            texts = (words.shortened(item) for item in value)
        return ", ".join(islice(texts, _MAX_VALUES)) + (", ..." if len(value) > _MAX_VALUES else "")
    if isinstance(value, float):
        return f"{value:.6g}"
    return "missing" if value is None else words.shortened(value, 60)


def _fields(details: list[Mapping[str, object]]) -> list[str]:
    """The details worth a column. A part's name says its row, and many leave no room for whole rows."""
    names = dict.fromkeys(name for each in details for name in each)
    tables = {name for each in details for name, value in each.items() if isinstance(value, dict)}
    return [name for name in names if name != "row" and not (name in tables and len(names) > _MAX_FIELDS)]


def explanation_text(why: Explanation) -> str:
    largest = set(sorted(why.parts, key=lambda name: -abs(why.parts[name]))[:_MAX_PARTS])
    shown = [name for name in why.parts if name in largest]
    fields = _fields([why.details.get(name, {}) for name in shown])

    def row(name: str, share: float, details: Mapping[str, object]) -> list[str]:
        return [
            name,
            "+" * (share >= 0) + words.number(share + 0),
            *(_cell(details[key]) if key in details else "" for key in fields),
        ]

    rows = [["", "adds", *(name.replace("_", " ") for name in fields)]]
    rows += [row("base", why.base, {})] if why.base else []
    rows += [row(name, why.parts[name], why.details.get(name, {})) for name in shown]
    if rest := [share for name, share in why.parts.items() if name not in largest]:
        rows.append(row(counted(len(rest), "other"), sum(rest), {}))
    prediction = words.number(why.prediction) if isinstance(why.prediction, float) else quoted(why.prediction)
    heading = [f"predicted {prediction}", f"{why.meaning}: {words.number(why.score)}"]
    extras = [_extra_table(name, details) for name, details in why.details.items() if name not in why.parts]
    return paragraphs(heading, aligned(rows, "<><") if why.parts else "", *extras)


def _extra_table(name: str, details: Mapping[str, object]) -> str:
    rows = [["", key, _cell(value)] for key, value in details.items()]
    return f"{name.capitalize()}\n{aligned(rows, '<')}"
