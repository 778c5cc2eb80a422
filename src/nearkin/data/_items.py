"""Cells that hold a series, a set, a tree or a graph."""

import math
from collections.abc import Callable, Iterable, Sequence, Set
from numbers import Integral, Real

import numpy as np

from nearkin._runtime import NearkinError, counted, quoted, row_label
from nearkin.data._graph import Graph, is_networkx
from nearkin.data._item_text import series_from_text, set_from_text
from nearkin.data._kinds import Kind, is_gap
from nearkin.data._tree import Tree

# A member of a set: a word, a number or a point.
Member = str | float | tuple[float, ...]
Item = np.ndarray | frozenset[Member] | Tree | Graph


def as_series(value: object) -> np.ndarray | None:
    """A new float64 array (channels, time). Trailing missing values are padding; others stay NaN."""
    try:
        series = np.array(series_from_text(value) if isinstance(value, str) else value, np.float64, order="C")
    except NearkinError:
        raise
    except (TypeError, ValueError, OverflowError):
        series = np.array(np.nan)
    if series.ndim not in (1, 2):
        raise NearkinError(f"{quoted(value)} is not a series; give numbers, in channels of equal length")
    series = np.atleast_2d(series)
    if not np.isfinite(series).all():
        if np.isinf(series).any():
            raise NearkinError("the series holds infinity; make it a number")
        known = np.flatnonzero(~np.isnan(series).all(axis=0))
        series = series[:, : known.max(initial=-1) + 1].copy()
    return series if series.size else None


def as_set(value: object, separator: str = "comma") -> frozenset[Member]:
    if isinstance(value, str):
        value = set_from_text(value, separator)
    elif isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, Iterable) or isinstance(value, dict | bytes):
        raise NearkinError(f"{quoted(value)} is not a set; give a set or list of words, numbers or points")
    return frozenset(_member(member) for member in value if not is_gap(member))


def _member(value: object) -> Member:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(map(_number, value))
    return _number(value)


def _number(value: object) -> float:
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise NearkinError(f"a set holds words, finite numbers or points of them, not {quoted(value)}")


def as_graph(value: object) -> Graph:
    if isinstance(value, Graph):
        return value
    if is_networkx(value):
        return Graph.from_networkx(value)
    raise NearkinError(f"{quoted(value)} is not a graph; give a nearkin or NetworkX Graph")


def as_items(
    cells: Sequence[object],
    kind: Kind,
    name: str,
    layout: str | None = None,
    place: Callable[[int], str] = row_label,
) -> list[Item | None]:
    """Each cell in its kind's one form, or None if it is missing. `place` names a row in an error."""
    converters: dict[Kind, Callable[..., Item | None]] = {
        Kind.SERIES: as_series,
        Kind.SET: lambda cell: as_set(cell, layout or "comma"),
        Kind.TREE: Tree.parse,
        Kind.GRAPH: as_graph,
    }
    convert, items = converters[kind], list[Item | None]()
    channels = 0
    try:
        for cell in cells:
            item = None if is_gap(cell) else convert(cell)
            if kind is Kind.SERIES and item is not None:
                channels = channels or len(item)
                if len(item) != channels:
                    raise NearkinError(
                        f"the series has {counted(len(item), 'channel')} and those before it {channels}; "
                        "give each as (channels, time)"
                    )
            items.append(item)
    except NearkinError as error:
        raise NearkinError(f"column {quoted(name)}, {place(len(items))}: {error}") from None
    return items


def restored_items(cells: Sequence[object], kind: Kind, name: str) -> Sequence[object]:
    """A column from a model file, checked against its kind."""
    forms: dict[Kind, type] = {
        Kind.SERIES: np.ndarray,
        Kind.SET: Set,
        Kind.TREE: Tree,
        Kind.GRAPH: Graph,
        Kind.TEXT: str,
    }
    if not all(cell is None or isinstance(cell, forms.get(kind, object)) for cell in cells):
        raise ValueError(f"column {quoted(name)} holds something other than a {kind}")
    return as_items(cells, kind, name) if kind in (Kind.SERIES, Kind.SET) else list(cells)
