"""Each row's largest reasons, in words, for any model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin._runtime import NearkinError, notify, readable
from nearkin.data import Schema, Table, as_text, concatenate_tables, midpoints, object_array, telling_words
from nearkin.selection import MetaLearner, inner_model
from nearkin.workflow._mixing import Answers, Mixer, Swap

_USUAL_VALUES, _FEWEST_USUAL_ROWS = 6, 20
_MOST_CELLS, _SPARSE_ROWS = 1 << 20, 200
# A probability of zero is a count that found nothing.
_FOR_ZERO = 1e-3


@dataclass(eq=False)
class Reasons:
    """A column's part is how far a row's score is from its mean with some usual values in that column.

    The score is the log odds of the `positive` one of two classes, or of the predicted one of more.
    """

    model: Any
    count: int
    positive: int | None
    _usual: np.ndarray | None = None

    def learn_usual(self, table: Table) -> None:
        """From the training rows. A model without their summary gets the first rows to predict."""
        if not len(table.flat) and not table.texts:
            raise NearkinError(
                "reasons are about columns of numbers, dates, categories or text, and this model reads none; "
                "to see the training rows behind a prediction, use nearkin explain"
            )
        if table.is_sparse:
            self._usual = np.zeros((1, len(table.flat)))
            return
        if (profile := table.schema.profile) is not None:
            ordered = profile.quantiles[:, table.flat]
        elif len(table) < _FEWEST_USUAL_ROWS:
            raise NearkinError(
                f"this model has no summary of its training rows, so its reasons need "
                f"{_FEWEST_USUAL_ROWS} rows or more to compare; add rows, or train it again"
            )
        else:
            notify("this model has no summary of its training rows, so reasons compare with the file's own")
            ordered = np.sort(table.values, axis=0)
            # Only the training categories have the same codes in every batch.
            for column in np.flatnonzero(table.is_category).tolist():
                known = len(self.model.schema_.categories[int(table.flat[column])])
                ordered[ordered[:, column] >= known, column] = np.nan
        self._usual = ordered[midpoints(len(ordered), _USUAL_VALUES)]

    def columns(self, table: Table) -> list[pl.Series]:
        """`reason_1` and so on. A row has fewer reasons if fewer columns move its score."""
        step = _SPARSE_ROWS if table.is_sparse else max(_MOST_CELLS // len(table.positions), 1)
        rows = [
            row
            for start in range(0, len(table), step)
            for row in self._of(table.take(slice(start, start + step)))
        ]
        return [
            pl.Series(
                f"reason_{place + 1}", [row[place] if place < len(row) else None for row in rows], pl.String
            )
            for place in range(self.count)
        ]

    def _of(self, table: Table) -> list[list[str]]:
        assert self._usual is not None
        usual, rows, classes = self._usual, np.arange(len(table)), getattr(self.model, "classes_", None)
        # A text is compared with none. Other items stay as they are, so any cell will do for them.
        items = {position: cells[:1].repeat(len(usual)) for position, cells in table.items.items()}
        items |= {position: object_array([""] * len(usual)) for position in table.texts}
        background = Table(
            table.schema, table.flat, sparse.csr_matrix(usual) if table.is_sparse else usual, items
        )
        joined = concatenate_tables([table, background])
        columns = np.unique(table.values.indices) if table.is_sparse else np.arange(len(table.flat))
        positions, swaps, shares = [*table.flat[columns].tolist(), *table.texts], [], []
        for place, position in enumerate(positions):
            cells = usual[:, columns[place]] if place < len(columns) else np.zeros(1)
            for donor, times in zip(*np.unique(cells, return_index=True, return_counts=True)[1:]):
                swaps.append(Swap([position], rows, np.full(len(rows), len(rows) + donor)))
                shares.append((place, times / len(cells)))
        answers = Mixer(joined, joined).answers(self.model, classes, rows, swaps)
        plain, parts = next(answers), np.zeros((len(rows), len(positions)))
        is_fixed = classes is not None and len(classes) == 2
        subjects = (
            None if classes is None else np.full(len(rows), self.positive) if is_fixed else plain.predicted
        )
        own = _scores(plain, subjects)
        for (place, share), each in zip(shares, answers):
            parts[:, place] += share * (own - _scores(each, subjects))
        largest = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, : self.count]
        labels = [None] * len(rows) if classes is None else classes[subjects].tolist()
        cells_of = {place: table.cells(positions[place]) for place in np.unique(largest).tolist()}
        return [
            [
                self._subject(table, positions[place], cells_of[place][row], label)
                + _push(parts[row, place], label)
                for place in largest[row].tolist()
                if abs(parts[row, place]) > 1e-9 * max(abs(own[row]), 1e-3)
            ]
            for row, label in enumerate(labels)
        ]

    def _subject(self, table: Table, position: int, cell: object, label: object) -> str:
        name = table.schema.name(position)
        if cell is None:
            return f"missing {name}"
        if position not in table.items:
            value = f"{cell:.10g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")
            return f"{name} = {value}"
        for schema in _schemas(self.model) if isinstance(cell, str) else ():
            if words := telling_words(schema, position, str(cell), label):
                return f"{name} (with {words.listed})"
        return name


def _schemas(model: Any) -> list[Schema]:
    """Of the models inside it."""
    while isinstance(model, MetaLearner):
        model = inner_model(model)
    return [each.schema_ for each in getattr(model, "learners_", [model])]


def _scores(answers: Answers, subjects: np.ndarray | None) -> np.ndarray:
    if subjects is None:
        return answers.predicted
    is_subject = np.arange(answers.scores.shape[1]) == subjects[:, None]
    own, rest = ((answers.scores * each).sum(axis=1) for each in (is_subject, ~is_subject))
    return np.log(np.where(own > 0, own, _FOR_ZERO)) - np.log(np.where(rest > 0, rest, _FOR_ZERO))


def _push(part: float, label: object) -> str:
    verb = "raises" if part > 0 else "lowers"
    if label is None:
        return f" {verb} the prediction by {readable(float(f'{abs(part):.2g}'))}"
    return f" {verb} the chance of {as_text(label)}"
