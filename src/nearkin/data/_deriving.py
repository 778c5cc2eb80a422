"""Learn a `Preprocessing` from training rows, and apply it to any rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from nearkin._runtime import counted, listing, notify, quoted, row_label, setting
from nearkin.data._bounds import Bounds
from nearkin.data._calendar import CalendarColumn, useful_parts
from nearkin.data._folds import stratified_folds
from nearkin.data._kinds import STRUCTURED_KINDS, Kind
from nearkin.data._left_out import text_positions
from nearkin.data._preprocessing import Preprocessing
from nearkin.data._profiling import far_columns
from nearkin.data._table import Table
from nearkin.data._targets import encode_classes, numeric_target
from nearkin.data._text_scores import TextScores, score_label

_TEXT_FOLDS, _MOST_SCORES, _MOST_SHARED_FITS = 5, 32, 32
_is_reported = ContextVar("is_reported", default=False)


@dataclass(frozen=True)
class Form:
    """The form in which a family of learners can use dates, text and wild numbers."""

    calendar: Literal["number", "category", "cycle"]
    # Trees read only the order of numbers, so they need no bounds.
    has_bounds: bool = True
    # Whether it gets a column for each telling word, beside a text's scores.
    has_words: bool = False
    # An idle column harms a fixed distance, however many rows there are.
    needs_evidence: bool = False
    # The learner has a measure of its own for a table without flat columns.
    compares_items: bool = False


FOR_TREES = Form("number", has_bounds=False, has_words=True)
FOR_LINEAR_MODELS = Form("category", has_words=True)
# It would count a word again that the score has counted.
FOR_NAIVE_BAYES = Form("category")
FOR_DISTANCES = Form("cycle", needs_evidence=True, compares_items=True)
FOR_LEARNED_DISTANCES = Form("cycle")
FOR_OTHER_LIBRARIES = Form("category", has_bounds=False, has_words=True)


def _learn_bounds(table: Table, y: np.ndarray, are_classes: bool) -> Bounds:
    kinds = table.schema.kinds
    is_number = ~np.isin(table.flat, list(kinds)) if kinds else np.ones(len(table.flat), bool)
    outputs = cache(lambda: _outputs(y, are_classes)[0])
    return Bounds.learn(table.values, table.flat, is_number, outputs, are_classes)


def wild_cells(table: Table, y: np.ndarray, are_classes: bool) -> tuple[np.ndarray, ...]:
    """The rows and flat columns of the cells that are far out of line, where the target is not."""
    if table.is_sparse or not len(table.flat):
        return np.arange(0), np.arange(0)
    return _learn_bounds(table, y, are_classes).outside(table.values)


def report_wild_cells(table: Table, y: np.ndarray, are_classes: bool, numbers: np.ndarray) -> None:
    """For training rows, whose `numbers` are their places among the user's."""
    rows, columns = wild_cells(table, y, are_classes)
    _report_wild(table, rows, columns, numbers)


@contextmanager
def wild_cells_reported() -> Iterator[None]:
    """Fits inside it do not repeat what `report_wild_cells` has said."""
    token = _is_reported.set(True)
    try:
        yield
    finally:
        _is_reported.reset(token)


def _report_wild(
    table: Table, rows: np.ndarray, columns: np.ndarray, numbers: np.ndarray | None = None
) -> None:
    if len(rows) and not _is_reported.get():
        row, name = (
            row_label(int(rows[0] if numbers is None else numbers[rows[0]])),
            table.flat_name(columns[0]),
        )
        more = f", as {'is' if len(rows) == 2 else 'are'} {counted(len(rows) - 1, 'other cell')}"
        notify(
            f"{row} has {table.values[rows[0], columns[0]]:g} in column {quoted(name)}, which is far out of "
            f"line{more * (len(rows) > 1)}; the named learners limit its effect, but check it"
        )


def preprocess_training(
    table: Table, y: np.ndarray, weights: np.ndarray, are_classes: bool, form: Form
) -> Table:
    """The table under a schema that preprocesses later rows too, or itself if there is nothing to do."""
    if table.is_sparse or table.is_compact or table.schema.preprocessing is not None:
        return table
    texts = text_positions(table) if y.ndim == 1 else []
    if form.compares_items and not len(table.flat):
        has_structures = any(table.schema.kind(position) in STRUCTURED_KINDS for position in table.items)
        texts = texts if len(texts) > 1 and not has_structures else []
    is_present = weights > 0
    present = table if is_present.all() else table.take(np.flatnonzero(is_present))
    bounds = (
        _learn_bounds(present, y[is_present], are_classes) if form.has_bounds and len(table.flat) else None
    )
    kinds = table.schema.kinds
    dates = [position for position, kind in kinds.items() if kind is Kind.DATE and position in table.flat]
    if not dates and not texts:
        return table if bounds is None else preprocess(table, Preprocessing(bounds, (), ()), scores=[])
    outputs, labels = _outputs(y[is_present], are_classes)
    calendar = [column for date in sorted(dates) for column in _calendar(present, date, outputs, form)]
    models, scores = [], []
    for position in texts:
        model, held_out = _text_scores(present, position, outputs, labels, weights[is_present])
        if not form.has_words:
            model, held_out = replace(model, words=()), held_out[:, : len(labels)]
        models.append(model)
        scores.append(held_out if present is table else model.columns(table.items[position]))
        if present is not table:
            scores[-1][is_present] = held_out
    return preprocess(table, Preprocessing(bounds, tuple(calendar), tuple(models)), scores)


def _outputs(y: np.ndarray, are_classes: bool) -> tuple[np.ndarray, list[str]]:
    """The target as columns of numbers, and what a text's score for each is called."""
    if not are_classes:
        return numeric_target(y).reshape(len(y), -1), ["score"]
    classes, codes = encode_classes(y.reshape(len(y), -1)[:, 0])
    commonest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_SCORES])
    scored = commonest[-1:] if len(classes) <= 2 else commonest
    return (codes[:, None] == scored) * 1.0, [*map(score_label, classes[scored])]


def _calendar(table: Table, position: int, outputs: np.ndarray, form: Form) -> list[CalendarColumn]:
    outputs = outputs / (np.abs(outputs).max() or 1)
    parts = useful_parts(_column(table, position), outputs, form.needs_evidence)
    if form.calendar == "cycle":
        return [CalendarColumn(position, part, wave) for part in parts for wave in ("sine", "cosine")]
    return [
        CalendarColumn(position, part, "category" if part == "weekday" else form.calendar) for part in parts
    ]


def _column(table: Table, position: int) -> np.ndarray:
    return table.select([position]).dense()[:, 0]


def _text_scores(
    table: Table, position: int, outputs: np.ndarray, labels: list[str], weights: np.ndarray
) -> tuple[TextScores, np.ndarray]:
    texts, shared = table.items[position], {} if table.text_fits is None else table.text_fits
    key = position, tuple(texts), outputs.tobytes(), weights.tobytes()
    if (found := shared.get(key)) is None:
        random = np.random.default_rng(0)
        if table.groups is None:
            folds = stratified_folds(outputs @ np.arange(1, len(labels) + 1), _TEXT_FOLDS, random)
        else:
            groups = np.unique(table.groups, return_inverse=True)[1]
            folds = random.permutation(groups.max() + 1)[groups] % _TEXT_FOLDS
        found = TextScores.learn(position, texts, outputs, labels, weights, folds)
        if len(shared) < _MOST_SHARED_FITS:
            shared[key] = found
    return found


def preprocess(table: Table, steps: Preprocessing, scores: list[np.ndarray] | None = None) -> Table:
    """The user's columns within their limits, and then the derived ones in place of the text.

    Training rows bring the columns of each text as `scores`.
    """
    values, items = table.values, table.items
    if steps.bounds is not None:
        values, bounds = table.dense(), steps.bounds.of_columns(table.flat)
        rows, columns = bounds.outside(values)
        if len(rows) and scores is None and not far_columns(table):
            _report_limited(table, bounds, columns)
        elif scores is not None:
            _report_wild(table, rows, columns)
        values = bounds.limited(values, rows, columns) if len(rows) else values
    schema, flat = table.schema.with_preprocessing(steps), table.flat
    if steps.columns:
        if scores is None:
            scores = [text.columns(items[text.source]) for text in steps.texts]
        calendar = [each.values(_column(table, each.source)) for each in steps.calendar]
        values = np.column_stack([values if steps.bounds else table.dense(), *calendar, *scores])
        flat = np.append(flat, np.arange(table.schema.width, schema.width))
        used = {text.source for text in steps.texts}
        items = {position: cells for position, cells in items.items() if position not in used}
    values = np.ascontiguousarray(values) if steps.columns else values
    return Table(schema, flat, values, items, (), None, table.shared_values, table.groups, table.times)


def _report_limited(table: Table, bounds: Bounds, columns: np.ndarray) -> None:
    """A column that was constant in training had no effect anyway."""
    if names := [table.flat_name(c) for c in np.unique(columns) if bounds.lowest[c] < bounds.highest[c]]:
        notify(
            f"some values of {listing(names)} are far outside the training rows' range, so the model limits "
            "them, or reads an absurd one as the median; check them, or train with "
            f"{setting('preprocess', False)} to extrapolate freely"
        )
