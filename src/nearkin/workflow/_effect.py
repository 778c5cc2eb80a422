"""A model's prediction against one column."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import NearkinError, quoted
from nearkin.data import FLAT_KINDS, Data, Effect, Kind, as_text, spread_rows
from nearkin.workflow._directions import category_names
from nearkin.workflow._mixing import Mixer, Swap, check_fitted
from nearkin.workflow._new_rows import known_positive

_ROWS, _POINTS, _MOST_CATEGORIES, _MOST_CLASSES = 500, 40, 20, 10
# The few most extreme values would take up most of the picture.
_TRIMMED = 0.01


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """A curve for each class, or one. `band` has the quartiles of a lone curve over the rows."""

    column: str
    curves: list[Effect]
    band: np.ndarray | None
    has_probabilities: bool


def partial_dependence(model: Any, X: Data, column: str | int, positive: Hashable) -> PartialDependence:
    """The mean prediction for the rows of X if all had one value in the column (Friedman 2001)."""
    check_fitted(model)
    mixer = Mixer.of(model, X)
    table, schema = mixer.table, mixer.table.schema
    position = schema.locate(column)
    name, kind = schema.name(position), schema.kind(position)
    if kind not in FLAT_KINDS:
        raise NearkinError(
            f"{quoted(name)} holds {kind}, which has no axis; choose a number, date or category"
        )
    if position not in table.flat:
        raise NearkinError(f"the model does not use {quoted(name)}; choose another column")
    cells = mixer.numbers(position, np.arange(len(table)))
    donors, rows = _donors(cells, kind is Kind.CATEGORY), spread_rows(len(table), _ROWS)
    if not len(donors):
        raise NearkinError(f"{quoted(name)} has no values in these rows; choose another column")
    classes = np.asarray(model.classes_) if is_classifier(model) else None
    swaps = [Swap([position], rows, np.full(len(rows), donor)) for donor in donors]
    scores = np.array([each.scores for each in mixer.answers(model, classes, rows, swaps)])[1:]
    means, place = scores.mean(axis=1), known_positive(model, positive)
    shown = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_MOST_CLASSES]).tolist()
    if classes is not None and (len(classes) == 2 or positive is not None):
        shown = [int(means.mean(axis=0).argmin()) if place is None else place]
    values, names = tuple(cells[donors].tolist()), tuple[str, ...]()
    if kind is Kind.CATEGORY:
        order = np.argsort(-means[:, shown[0]], kind="stable")
        means, scores = means[order], scores[order]
        values, names = (), category_names(schema, position, cells[donors[order]])
    curves = [
        Effect(
            None if classes is None else as_text(classes[each]),
            kind.value,
            values,
            names,
            tuple(means[:, each].tolist()),
        )
        for each in shown
    ]
    band = np.quantile(scores[:, :, shown[0]], [0.25, 0.75], axis=1) if len(shown) == 1 else None
    return PartialDependence(name, curves, band, hasattr(model, "predict_proba"))


def _donors(cells: np.ndarray, is_category: bool) -> np.ndarray:
    """Rows that have the values to draw."""
    values, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
    if is_category:
        return firsts[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
    values, firsts, known = values[values == values], firsts[values == values], cells[cells == cells]
    if len(values) <= _POINTS:
        return firsts
    by_share = np.quantile(known, np.linspace(_TRIMMED, 1 - _TRIMMED, _POINTS // 2), method="nearest")
    wanted = np.append(by_share, np.linspace(by_share[0], by_share[-1], _POINTS // 2))
    return firsts[np.unique(np.searchsorted(values, wanted))]
