"""The learners of a comparison, with the settings to try and what each setting gave on held-out rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin import selection  # whose wrappers are loaded only if they are used
from nearkin.catalogue import BY_CLASS_NAME, CATALOGUE, TARGET_PARAMS, Entry
from nearkin.data import KindOptions, Params, Table, learn_table, text_positions
from nearkin.measures import has_many_sparse_columns
from nearkin.selection import Predictor, Split, clone_with, is_built_in, unwrapped
from nearkin.workflow._problem import NameOrEstimator, Problem, as_estimator, task_of

BASELINE, LOG_TARGET = "baseline", "log_target"
# For an estimator of which nothing is known.
_UNKNOWN = Entry("", "", growth=1.5)

Learners: TypeAlias = NameOrEstimator | Iterable[NameOrEstimator] | Mapping[str, NameOrEstimator] | None


class Outputs(NamedTuple):
    """Predicted classes by index or values, and a classifier's probabilities or else its decision values."""

    predicted: np.ndarray
    scores: np.ndarray | None = None

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([part.predicted for part in parts]), np.concatenate(scores) if scores else None
        )


@dataclass(frozen=True, eq=False)
class Contender:
    """One learner in a comparison. The first of its `settings` is kept unless another is better."""

    name: str
    estimator: Predictor
    settings: Sequence[Params] = ()
    # For each setting, on the test rows of these splits in turn.
    outputs: Sequence[Outputs] = ()
    splits: Sequence[Split] = ()
    # The sizes of those models that were fitted on their own, and not in a sweep.
    sizes: Sequence[tuple[int, str]] = ()
    # While it has only one setting, the models of its first few splits, by their first test row.
    models: Mapping[int, Any] = field(default_factory=dict)
    seconds: float = 0.0
    # What one split took last time, as a job and as a share of the wait, and on how many training rows.
    job_seconds: float = 0.0
    wall_seconds: float = 0.0
    timed_rows: float = 1.0

    @property
    def entry(self) -> Entry:
        return entry_of(unwrapped(self.estimator))

    def unfitted(self, params: Params) -> Predictor:
        own, target = split_params(params)
        estimator = clone_with(self.estimator, own)
        return selection.LogTarget(estimator, **target) if target.pop(LOG_TARGET, False) else estimator

    def with_settings(self, kept: Sequence[int]) -> "Contender":
        """Settings share much of their work, so fewer of them save less than their share of the time."""
        saving = (len(kept) / len(self.settings)) ** 0.5
        return replace(
            self,
            settings=[self.settings[index] for index in kept],
            outputs=[self.outputs[index] for index in kept],
            sizes=self.sizes if len(self.settings) == 1 else (),
            job_seconds=saving * self.job_seconds,
            wall_seconds=saving * self.wall_seconds,
        )

    def expected_seconds(self, rows: float, splits: int = 1) -> float:
        """For its settings on so many splits with so many training rows each."""
        return (
            max(self.job_seconds, splits * self.wall_seconds) * (rows / self.timed_rows) ** self.entry.growth
        )


def entry_of(estimator: object) -> Entry:
    """What the catalogue knows of its class."""
    return BY_CLASS_NAME.get(type(estimator).__name__, _UNKNOWN) if is_built_in(estimator) else _UNKNOWN


def split_params(params: Params) -> tuple[Params, Params]:
    """The learner's own, and those for the logarithm of the target."""
    own = {
        name: value for name, value in params.items() if LOG_TARGET not in params or name not in TARGET_PARAMS
    }
    return own, {name: value for name, value in params.items() if name not in own}


def named_estimators(
    problem: Problem, learners: Learners, kinds: KindOptions | None, seed: int
) -> tuple[Problem, dict[str, Predictor]]:
    """The problem, with its rows encoded if the learners are ours, and the estimators by name."""
    if learners is None:
        table = learn_table(problem.X, kinds, copy=True)
        problem, entries = replace(problem, X=table), CATALOGUE[problem.task].items()
        learners = [name for name, entry in entries if entry.is_compared and _suits(entry, table)]
    if not isinstance(learners, Mapping):
        is_one = isinstance(learners, str) or hasattr(learners, "fit")
        listed: list = [learners] if is_one else list(learners)  # type: ignore[arg-type]
        names = [each.lower() if isinstance(each, str) else type(each).__name__ for each in listed]
        numbered = [
            f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name
            for i, name in enumerate(names)
        ]
        learners = dict(zip(numbered, listed))
    for learner in learners.values():
        task_of(learner, problem.task)
    estimators = {name: as_estimator(each, problem.task, kinds, seed) for name, each in learners.items()}
    if BASELINE not in estimators:
        estimators[BASELINE] = as_estimator(BASELINE, problem.task, kinds, seed)
    return problem, estimators


def _suits(entry: Entry, table: Table) -> bool:
    if entry.needs_few_sparse_columns and has_many_sparse_columns(table):
        return False
    return len(table.flat) > 0 or not entry.needs_flat_columns or bool(text_positions(table))
