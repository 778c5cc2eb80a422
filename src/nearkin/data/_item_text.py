"""Series and sets written in one cell of text, and how a column of trees is recognised."""

import ast
import contextlib
import json
import re
import warnings

import polars as pl

from nearkin._runtime import NearkinError, quoted

SET_SEPARATORS = {"semicolon": ";", "bar": "|", "comma": ",", "space": None}

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_WORD = re.compile(r"[^\s,;\[\](){}]+")
_EMPTY_STEP = re.compile(r"([,;\t])(?= *\1)")
_CHANNEL_END = re.compile(r":|[\])}][\s,;]*[\[({]")
# A word and then a child: "(none)", "(1, 2)", JSON and RNA's "((..))" are not trees.
_NESTED_TREE = re.compile(r"""\(\s*(\(\s*)?[^\s()]*\w[^()]*\(|\{\s*([^\s{}"'][^{}]*)?\w[^{}"']*\{|\{\w\{""")
# The first child is sought within so many characters, which bounds the backtracking.
_OPENING = 256


def looks_like_trees(cells: pl.Series) -> bool:
    """Whether text without missing values holds trees, of which a few may be damaged or a single node."""
    if not any(_NESTED_TREE.match(cell.lstrip()[:_OPENING]) for cell in cells.head(1000).to_list()):
        return False
    ends = (cell[:1] + cell[-1:] for cell in map(str.strip, cells.to_list()))
    return 10 * sum(pair in ("()", "{}") for pair in ends) >= 9 * len(cells)


def find_set_separator(cells: pl.Series) -> str:
    """The name of the one separator for a whole column."""
    text = "".join(filter(None, cells.to_list()))
    for name, separator in SET_SEPARATORS.items():
        if separator and separator in text:
            return name
    return "space"


def series_from_text(text: str) -> list[list[float]]:
    """`1 2 3` or `[1, 2, 3]`; channels as `1,2:3,4` or `[[1, 2], [3, 4]]`; `?` for a missing value."""
    if (
        any(mark in text for mark in " \t;")
        and re.search(r"\d,\d", text)
        and re.search(r"\d[\s;]+-?\d", text)
    ):
        raise NearkinError(
            f"the series {quoted(text)} may have decimal commas; write points, and one separator"
        )
    text = _EMPTY_STEP.sub(r"\1?", text)
    return [[_step(word) for word in _WORD.findall(channel)] for channel in _CHANNEL_END.split(text)]


def _step(word: str) -> float:
    try:
        return float("nan" if word in ("?", "NA", "null", "None") else word)
    except ValueError:
        raise NearkinError(f"{quoted(word)} in a series is not a number; correct it") from None


def set_from_text(text: str, separator: str) -> list[object]:
    """`a;b`, `{a, b}`, or a list as Python or JSON writes it. Plain numbers become numbers."""
    text = text.strip()
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        if (members := _literal(text)) is not None:
            return members
        text = text[1:-1]
    words = (word.strip().strip("'\"") for word in text.split(SET_SEPARATORS[separator]))
    return [json.loads(word) if _NUMBER.fullmatch(word) else word for word in words if word]


def _literal(text: str) -> list[object] | None:
    # Python would join the words of NumPy's ['a' 'b'].
    if not re.search(r"""['"]\s+['"]""", text):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
            if isinstance(value, list | tuple | set):
                return list(value)
    return None
