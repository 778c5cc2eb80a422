"""Score subsets of the columns by cross-validation, and walk from one subset to the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, cached_property, checkpoint
from nearkin.data import Learner, Schema, Table
from nearkin.selection import _responses as responses
from nearkin.selection._estimate import Estimate
from nearkin.selection._estimators import fit_weighted
from nearkin.selection._exact import takes_tables
from nearkin.selection._fold import report_failed_sweep
from nearkin.selection._gain import information_gains
from nearkin.selection._jobs import run_jobs, safe_jobs
from nearkin.selection._metrics import Metric
from nearkin.selection._protocols import Estimator, EstimatorT, Split
from nearkin.selection._responses import Response, decision_method
from nearkin.selection._rows import joined_rows, take_columns
from nearkin.selection._samples import Samples

T = TypeVar("T")
# A subset's responses on one fold, or why the learner refused it.
_Responses = np.ndarray | NearkinError

_VALUES_AT_A_TIME = 1 << 23


@dataclass(frozen=True, eq=False)
class Step:
    """A subset, as ascending positions, and its score."""

    positions: np.ndarray
    estimate: Estimate


def clone_for_columns(learner: EstimatorT, schema: Schema, positions: np.ndarray) -> EstimatorT:
    """An unfitted copy for `take_columns` of the user's X, in which the columns of `kinds` have moved."""
    model = clone(learner)
    if takes_tables(model):
        return model
    moved = {position: index for index, position in enumerate(positions.tolist())}
    for name, kinds in model.get_params().items():
        owner, _, own = name.rpartition("__")
        if own == "kinds" and kinds and _reads_the_input(model, owner):
            found = {schema.locate(column): kind for column, kind in kinds.items()}
            model.set_params(**{name: {moved[p]: kind for p, kind in found.items() if p in moved}})
    return model


def _reads_the_input(model: object, path: str) -> bool:
    """Whether only our own wrappers, which pass the columns on as they are, lie around this part."""
    for name in filter(None, path.split("__")):
        if not isinstance(model, Learner):
            return False
        model = getattr(model, name)
    return isinstance(model, Learner)


def rank_by_gain(table: Table, samples: Samples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions, best first, and the flat columns' gains. The other columns have none, and come last."""
    weights, has_classes = samples.weights_of(rows), samples.classes is not None
    gains = information_gains(table.take(rows), samples.truth[rows], weights, has_classes)
    return np.array([*table.flat[np.argsort(-gains, kind="stable")], *table.items], dtype=np.int64), gains


class _SubsetFold:
    """One split, kept for the whole search, since each step reuses what the learner has prepared on it."""

    def __init__(
        self, learner: Estimator, samples: Samples, table: Table, response: Response, split: Split
    ) -> None:
        self.learner, self.samples, self.table, self.response = learner, samples, table, response
        self.train, self.test = split
        self.is_encoded = takes_tables(learner)
        self.y = (samples.targets if self.is_encoded else samples.given_targets)(self.train)
        self.weights, self.seen = samples.weights_of(self.train), samples.classes_in(self.train)
        self.parts = [
            table.take(rows) if self.is_encoded else samples.as_given(learner, rows, self.train)
            for rows in split
        ]

    @cached_property
    def order(self) -> np.ndarray:
        return rank_by_gain(self.table, self.samples, self.train)[0]

    @cached_property
    def sweep(self) -> Callable[[np.ndarray, np.ndarray, str], list[np.ndarray]] | None:
        train, test = self.parts
        if not (self.is_encoded and isinstance(self.learner, Learner)):
            return None
        assert isinstance(train, Table)
        assert isinstance(test, Table)
        try:
            return self.learner.subset_sweep(train, self.samples.targets(self.train), self.weights, test)
        except NearkinError as error:
            # A learner that refuses these columns too may still cope with some of them.
            if not isinstance(self.refit(self.table.positions), NearkinError):
                report_failed_sweep(self.learner, error)
            return None

    def refit(self, positions: np.ndarray) -> _Responses:
        checkpoint()
        classes = self.samples.classes
        if classes is not None and len(self.seen) == 1 < len(classes):
            if not self.is_encoded:
                with suppress(ValueError):  # which is how a classifier refuses a single class
                    return self._refitted(np.sort(positions))
            method = responses.RESPONSE_METHODS.get(self.response, "predict_proba")
            output = responses.single_class_output(self.seen, len(self.test), method, classes)
            return responses.as_response(output, method, self.response, classes)
        try:
            return self._refitted(np.sort(positions))
        except NearkinError as error:  # as on a column of a kind that the learner cannot use
            return error

    def refit_top(self, size: int) -> _Responses:
        return self.refit(self.order[:size])

    def _refitted(self, positions: np.ndarray) -> np.ndarray:
        schema = self.table.schema
        train, test = (take_columns(part, positions, schema.width) for part in self.parts)
        model = fit_weighted(clone_for_columns(self.learner, schema, positions), train, self.y, self.weights)
        return responses.model_response(model, test, self.response, self.samples.classes)

    def toggled(self, kept: np.ndarray, changed: np.ndarray) -> Sequence[_Responses]:
        """The responses with each of the `changed` positions added to `kept`, or removed from it."""
        if self.sweep is None:
            return [self.refit(np.setxor1d(kept, [position])) for position in changed]
        method = responses.RESPONSE_METHODS.get(self.response) or decision_method(self.learner)
        classes, swept = self.samples.classes, self.sweep(kept, changed, method)
        outputs = (responses.with_all_classes(each, method, self.seen, classes) for each in swept)
        return [responses.as_response(each, method, self.response, classes) for each in outputs]


def _pooled(parts: Sequence[_Responses]) -> np.ndarray:
    for part in parts:
        if isinstance(part, NearkinError):
            raise part
    return joined_rows(parts)


class SubsetSearch:
    """Greedy searches, each of which yields one scored subset for each step."""

    def __init__(
        self,
        learner: Estimator,
        samples: Samples,
        table: Table,
        splits: list[Split],
        metric: Metric,
        n_jobs: int | None,
    ) -> None:
        self._folds = [_SubsetFold(learner, samples, table, metric.response, split) for split in splits]
        self._positions, self._metric, self._n_jobs = table.positions, metric, safe_jobs([learner], n_jobs)
        self._held_out = samples.held_out(splits)
        self._response_size = len(self._held_out.truth) * max(samples.n_classes, 1)

    def _on_folds(self, work: Callable[[_SubsetFold], T]) -> list[T]:
        return run_jobs(work, self._folds, self._n_jobs, label="Trying columns")

    def _estimate(self, parts: Sequence[_Responses]) -> Estimate:
        return self._held_out.estimate(self._metric, _pooled(parts))

    def _quick_score(self, parts: Sequence[_Responses]) -> float:
        """Higher is better. It skips the standard error, which only a step's winner needs, and rounds
        so that the order of a sum decides no tie."""
        metric = self._metric
        if any(isinstance(part, NearkinError) for part in parts):
            return -np.inf
        if metric.prepare or metric.within_folds:
            value = self._estimate(parts).value
        else:
            value = metric(self._held_out.truth, _pooled(parts), self._held_out.weights)
        return -np.inf if np.isnan(value) else float(f"{metric.sign * value:.12g}")

    def _best_change(self, kept: np.ndarray, changed: np.ndarray) -> Step | NearkinError:
        best: tuple[float, int, Sequence[_Responses]] | None = None
        at_a_time = max(_VALUES_AT_A_TIME // self._response_size, 1)
        for some in np.split(changed, range(at_a_time, len(changed), at_a_time)):
            by_fold = self._on_folds(partial(_SubsetFold.toggled, kept=kept, changed=some))
            for position, parts in zip(some, zip(*by_fold)):
                score = self._quick_score(parts)
                if best is None or score > best[0]:
                    best = score, position, parts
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

    def by_ranking(self, order: np.ndarray, sizes: Sequence[int]) -> Iterator[Step]:
        """Each fold ranks the columns on its own training rows, or the scores would favour a long list."""
        for size in sizes:
            parts = self._on_folds(partial(_SubsetFold.refit_top, size=size))
            yield Step(np.sort(order[:size]), self._estimate(parts))
