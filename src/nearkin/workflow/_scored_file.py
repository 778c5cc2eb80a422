"""The predictions for a file, a batch at a time, with what it takes to deliver them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearkin._runtime import (
    NearkinError,
    PathLike,
    announce,
    counted,
    notify,
    option,
    quietly,
    quoted,
    read_ahead,
    single_threaded_blas,
)
from nearkin.data import Kind, Learner, Table, as_text, is_identifier_name, match_names, split_names
from nearkin.readers import Dataset, ReadOptions, read_batches
from nearkin.selection import class_indices, predict_with_proba
from nearkin.workflow._decisions import has_intervals
from nearkin.workflow._mixing import answers_of, check_fitted, input_table
from nearkin.workflow._new_rows import known_positive
from nearkin.workflow._predict import options_for
from nearkin.workflow._reasons import Reasons

ALL = "all"
# Three batches are in memory at once: one is read while one is predicted and one is written.
_BATCH_ROWS = 25_000


class _Rows(NamedTuple):
    """Some rows of a file: their numbers from 0, the model's columns, and the columns to copy."""

    numbers: np.ndarray
    table: Table
    copies: pl.DataFrame | None

    def take(self, rows: np.ndarray) -> "_Rows":
        return _Rows(
            self.numbers[rows], self.table.take(rows), None if self.copies is None else self.copies[rows]
        )


def predict_file(
    model: Learner,
    path: PathLike,
    options: ReadOptions,
    keep: Sequence[str] = (),
    top: int | None = None,
    reasons: int = 0,
    positive: Hashable = None,
) -> Iterator[pl.DataFrame]:
    """The columns to `keep`; `prediction`; `p_<class>`, or `low` and `high`; and `reason_1` and so on.

    With `top`, only so many rows, from the likeliest to be `positive` or the highest prediction down.
    """
    options = replace(options_for(model, options), wants_copies=bool(keep))
    if top or reasons:
        check_fitted(model)
    batches = read_ahead(_batches(model, path, options, keep))
    scorer = _Scorer(model, known_positive(model, positive), reasons, bool(top))
    # BLAS's idle threads would spin on the cores that the reading needs.
    with single_threaded_blas():
        yield from [scorer.top_rows(batches, top)] if top else read_ahead(map(scorer.frame, batches))


def _batches(model: Learner, path: PathLike, options: ReadOptions, keep: Sequence[str]) -> Iterator[_Rows]:
    kept = None
    for batch in read_batches(path, options, _BATCH_ROWS):
        if (count := batch.X.shape[0]) == 0:
            raise NearkinError(f"{path}: it has no rows to predict; add some")
        try:
            table = input_table(model, batch.rows)
            kept = _kept_columns(batch, table, keep, options) if kept is None else kept
        except NearkinError as error:
            place = f", after its first {counted(batch.start, 'row')}" if batch.start else ""
            raise NearkinError(f"{path}{place}: {error}") from None
        copies = None if batch.copies is None else batch.copies[:, kept]
        yield _Rows(batch.start + np.arange(count), table, copies)


def _kept_columns(batch: Dataset, table: Table, keep: Sequence[str], options: ReadOptions) -> list[int]:
    names = list(batch.columns)
    if not keep:
        schema = table.schema
        known = [schema.name(each) for each, kind in schema.kinds.items() if kind is Kind.IDENTIFIER]
        used = [schema.name(each) for each in table.flat.tolist()] if schema.names else names
        for name in [n for n in names if n in known or (is_identifier_name(n) and n not in used)][:1]:
            notify(f"to copy {quoted(name)} into the output, give {option('keep', name)}")
        return []
    if batch.copies is None:
        raise NearkinError(f"it has no named columns to copy; leave out {option('keep', keep[0])}")
    places: list[int] = []
    for text in keep:
        for name in split_names(text, names):
            is_all = name.strip().lower() == ALL and match_names([name], names) == [None]
            places += range(len(names)) if is_all else [options.find_column(name.strip(), names)]
    return list(dict.fromkeys(places))


@dataclass(eq=False)
class _Scorer:
    model: Any
    positive: int | None
    reason_count: int
    ranks: bool
    _reasons: Reasons | None = None

    def _start(self, table: Table) -> None:
        """The first rows settle what a model from an earlier release has no record of."""
        if self._reasons is not None or not (self.ranks or self.reason_count):
            return
        classes = getattr(self.model, "classes_", None)
        if classes is not None and self.positive is None:
            with quietly():
                self.positive = int(answers_of(self.model, table, classes).scores.mean(axis=0).argmin())
        self._reasons = Reasons(self.model, self.reason_count, self.positive)
        if self.reason_count:
            self._reasons.learn_usual(table)

    def frame(self, rows: _Rows) -> pl.DataFrame:
        self._start(rows.table)
        own = _predictions(self.model, rows.table)
        own += self._reasons.columns(rows.table) if self._reasons and self.reason_count else []
        if rows.copies is None:
            return pl.DataFrame([pl.Series("row", rows.numbers + 1)] * self.ranks + own)
        taken, names = {each.name for each in own}, {}
        for name in taken.intersection(rows.copies.columns):
            names[name] = f"{name} (input)"
            while names[name] in taken.union(rows.copies.columns):
                names[name] += "*"
            notify(f"the copy of the column {quoted(name)} is called {quoted(names[name])}")
        return rows.copies.rename(names).hstack(own)

    def top_rows(self, batches: Iterable[_Rows], count: int) -> pl.DataFrame:
        """Of equal rows, the earlier ones. Batches stay apart, since each has category codes of its own."""
        classes, best = getattr(self.model, "classes_", None), list[tuple[_Rows, np.ndarray]]()
        lowest, tied = np.nan, 0
        for rows in batches:
            self._start(rows.table)
            best.append(
                (rows, _ranking_scores(answers_of(self.model, rows.table, classes).scores, self.positive))
            )
            scores = np.concatenate([own for _, own in best])
            is_kept = np.zeros(len(scores), bool)
            is_kept[np.argsort(-scores, kind="stable")[:count]] = True
            last = scores[is_kept].min()
            tied = (tied if last == lowest else 0) + int(np.count_nonzero(scores[~is_kept] == last))
            lowest = last
            kept = np.split(is_kept, np.cumsum([len(own) for _, own in best])[:-1])
            best = [
                (each, own) if keeps.all() else (each.take(np.flatnonzero(keeps)), own[keeps])
                for (each, own), keeps in zip(best, kept)
                if keeps.any()
            ]
        if tied:
            notify(
                f"left out {counted(tied, 'later row')} with the same score as the last one that is listed"
            )
        if classes is not None:
            announce(f"The rows are in order of how likely {quoted(classes[self.positive])} is.")
        order = np.argsort(-np.concatenate([own for _, own in best]), kind="stable")
        return pl.concat([self.frame(each) for each, _ in best], how="vertical_relaxed")[order]


def _ranking_scores(scores: np.ndarray, positive: int | None) -> np.ndarray:
    """Odds keep their order where a probability rounds to one."""
    if positive is None:
        return scores[:, 0]
    with np.errstate(divide="ignore", over="ignore"):
        return scores[:, positive] / np.delete(scores, positive, axis=1).sum(axis=1)


def _predictions(model: Any, table: Table) -> list[pl.Series]:
    if has_intervals(model):
        predictions, intervals = model.predict_with_interval(table)
        return [*map(pl.Series, ("prediction", "low", "high"), (predictions, *intervals.T))]
    classes = getattr(model, "classes_", None)
    predictions, probabilities = predict_with_proba(model, table)
    columns = np.asarray(predictions).reshape(len(table), -1).T
    names = ["prediction"] if len(columns) == 1 else [f"prediction_{i + 1}" for i in range(len(columns))]
    if classes is None:
        return [*map(pl.Series, names, columns)]
    own = [
        pl.Series(name, [*map(as_text, known.tolist())], pl.String).gather(class_indices(column, known))
        for name, column, known in zip(names, columns, classes if isinstance(classes, list) else [classes])
    ]
    if len(columns) == 1 and probabilities is not None:
        own += [pl.Series(f"p_{as_text(label)}", column) for label, column in zip(classes, probabilities.T)]
    return own
