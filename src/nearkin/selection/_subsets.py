"""Score subsets of the columns by cross-validation, and walk from one subset to the next."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import clone

from nearkin._runtime import NearkinError, checkpoint
from nearkin.data import Learner, Schema, Table
from nearkin.selection._estimate import Estimate
from nearkin.selection._examples import Examples, fit_weighted, takes_tables
from nearkin.selection._fold import (
    _METHODS,
    _as_numbers,
    evidence_method,
    only_class,
    read_model,
    report_failed_sweep,
    widened,
)
from nearkin.selection._gain import information_gains
from nearkin.selection._jobs import run_jobs, safe_jobs
from nearkin.selection._metrics import Metric
from nearkin.selection._splits import Split

_MOST_BLOCKS = 20
_ANSWERS_AT_A_TIME = 1 << 23


@dataclass(frozen=True, eq=False)
class Step:
    """A subset, as ascending positions, and its score."""

    positions: np.ndarray
    estimate: Estimate


def take_columns(X: Any, positions: np.ndarray, width: int) -> Any:
    """Some of the `width` columns of X, in X's own form."""
    if isinstance(X, Table):
        return X.select(positions)
    if width == 1:  # which may be a list of strings, series or other items
        return X
    if sparse.issparse(X):
        return X.tocsr()[:, positions]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame[:, positions.tolist()].to_native()
    is_mixed = isinstance(X, list | tuple) and any(isinstance(cell, str) for row in X for cell in row)
    return np.asarray(X, object if is_mixed else None)[:, positions]


def narrowed(learner: Any, schema: Schema, positions: np.ndarray) -> Any:
    """An unfitted copy for `take_columns` of the user's X, in which the columns of `kinds` have moved."""
    model = clone(learner)
    if takes_tables(model):
        return model
    places = {position: place for place, position in enumerate(positions.tolist())}
    for name, kinds in model.get_params().items():
        owner, _, own = name.rpartition("__")
        if own == "kinds" and kinds and _reads_the_input(model, owner):
            found = {schema.locate(column): kind for column, kind in kinds.items()}
            model.set_params(**{name: {places[p]: kind for p, kind in found.items() if p in places}})
    return model


def _reads_the_input(model: Any, path: str) -> bool:
    """Whether only our own wrappers, which pass the columns on as they are, lie around this part."""
    for name in filter(None, path.split("__")):
        if not isinstance(model, Learner):
            return False
        model = getattr(model, name)
    return isinstance(model, Learner)


def ranking(table: Table, examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions, best first, and the flat columns' gains. The other columns have none, and come last."""
    gains = information_gains(
        table.take(rows), examples.truth[rows], examples.weights_of(rows), examples.classes is not None
    )
    return np.array([*table.flat[np.argsort(-gains, kind="stable")], *table.items], dtype=np.int64), gains


class _SubsetFold:
    def __init__(self, learner: Any, examples: Examples, table: Table, what: str, split: Split) -> None:
        self.learner, self.examples, self.table, self.what = learner, examples, table, what
        self.train, self.test = split
        self.y = (examples.targets if takes_tables(learner) else examples.given_targets)(self.train)
        self.weights = examples.weights_of(self.train)
        self.seen = np.arange(0) if examples.classes is None else np.unique(examples.truth[self.train])
        self.parts = [
            table.take(rows) if takes_tables(learner) else examples.as_given(learner, rows, self.train)
            for rows in split
        ]

    @cached_property
    def order(self) -> np.ndarray:
        return ranking(self.table, self.examples, self.train)[0]

    @cached_property
    def sweep(self) -> Any:
        if not takes_tables(self.learner):
            return None
        try:
            return self.learner.subset_sweep(self.parts[0], self.y, self.weights, self.parts[1])
        except NearkinError as error:
            # A learner that refuses these columns too may still cope with some of them.
            if not isinstance(self.refit(self.table.positions), NearkinError):
                report_failed_sweep(self.learner, error)
            return None

    def refit(self, positions: np.ndarray) -> np.ndarray | NearkinError:
        checkpoint()
        if len(self.seen) == 1 < len(self.examples.classes):
            if not takes_tables(self.learner):
                with suppress(ValueError):  # which is how a classifier refuses a single class
                    return self._refitted(np.sort(positions))
            return self._of_the_only_class()
        try:
            return self._refitted(np.sort(positions))
        except NearkinError as error:  # as on a column of a kind that the learner cannot use
            return error

    def _refitted(self, positions: np.ndarray) -> np.ndarray:
        schema = self.table.schema
        train, test = (take_columns(part, positions, schema.width) for part in self.parts)
        model = fit_weighted(narrowed(self.learner, schema, positions), train, self.y, self.weights)
        return read_model(model, test, self.what, self.examples.classes)

    def _of_the_only_class(self) -> np.ndarray:
        classes, method = self.examples.classes, _METHODS.get(self.what, "predict_proba")
        return _as_numbers(only_class(self.seen, len(self.test), method, classes), method, self.what, classes)

    def toggled(self, kept: np.ndarray, changed: np.ndarray) -> Sequence[np.ndarray | NearkinError]:
        if self.sweep is None:
            return [self.refit(np.setxor1d(kept, [position])) for position in changed]
        method, classes = _METHODS.get(self.what) or evidence_method(self.learner), self.examples.classes
        return [
            _as_numbers(widened(answer, method, self.seen, classes), method, self.what, classes)
            for answer in self.sweep(kept, changed, method)
        ]


class SubsetSearch:
    def __init__(
        self,
        learner: Any,
        examples: Examples,
        table: Table,
        splits: list[Split],
        metric: Metric,
        n_jobs: int | None,
    ) -> None:
        self._folds = [_SubsetFold(learner, examples, table, metric.reads, split) for split in splits]
        self._positions, self._metric, self._n_jobs = table.positions, metric, safe_jobs([learner], n_jobs)
        tested = np.concatenate([test for _, test in splits])
        self._truth = examples.truth[tested]
        self._weights = np.ones(len(tested)) if examples.weights is None else examples.weights[tested]
        self._blocks = np.repeat(np.arange(len(splits)) % _MOST_BLOCKS, [len(test) for _, test in splits])
        self._answer_size = len(tested) * (1 if examples.classes is None else len(examples.classes))

    def _on_folds(self, work: Any) -> list[Any]:
        return run_jobs(work, self._folds, self._n_jobs, label="Trying columns")

    def _estimate(self, parts: Sequence[Any]) -> Estimate:
        for part in parts:
            if isinstance(part, NearkinError):
                raise part
        return Estimate.of(self._metric, self._truth, np.concatenate(parts), self._weights, self._blocks)

    def _merit(self, parts: Sequence[Any]) -> float:
        """Higher is better. It skips the standard error, which only a step's winner needs, and rounds
        so that the order of a sum decides no tie."""
        metric = self._metric
        if any(isinstance(part, NearkinError) for part in parts):
            return -np.inf
        if metric.prepare or metric.within_folds:
            value = self._estimate(parts).value
        else:
            value = metric(self._truth, np.concatenate(parts), self._weights)
        return -np.inf if np.isnan(value) else float(f"{metric.sign * value:.12g}")

    def _best_change(self, kept: np.ndarray, changed: np.ndarray) -> Step | NearkinError:
        best: tuple[float, int, Sequence[Any]] | None = None
        at_a_time = max(_ANSWERS_AT_A_TIME // self._answer_size, 1)
        for some in np.split(changed, range(at_a_time, len(changed), at_a_time)):
            by_fold = self._on_folds(partial(_SubsetFold.toggled, kept=kept, changed=some))
            for position, parts in zip(some, zip(*by_fold)):
                merit = self._merit(parts)
                if best is None or merit > best[0]:
                    best = merit, position, parts
        assert best is not None
        try:
            return Step(np.setxor1d(kept, [best[1]]), self._estimate(best[2]))
        except NearkinError as error:
            return error

    def forward(self) -> Iterator[Step]:
        kept = self._positions[:0]
        while len(kept) < len(self._positions):
            step = self._best_change(kept, np.setdiff1d(self._positions, kept))
            if isinstance(step, NearkinError):
                if not len(kept):
                    raise step
                return
            yield step
            kept = step.positions

    def backward(self) -> Iterator[Step]:
        kept = self._positions
        yield Step(kept, self._estimate(self._on_folds(partial(_SubsetFold.refit, positions=kept))))
        while len(kept) > 1:
            # Of equals the last goes, as in a forward search the first comes.
            step = self._best_change(kept, kept[::-1])
            if isinstance(step, NearkinError):
                return
            yield step
            kept = step.positions

    def down_the_ranking(self, order: np.ndarray, sizes: Sequence[int]) -> Iterator[Step]:
        """Each fold ranks the columns on its own training rows, or the scores would flatter a long list."""
        for size in sizes:
            parts = self._on_folds(lambda fold, size=size: fold.refit(fold.order[:size]))
            yield Step(np.sort(order[:size]), self._estimate(parts))
