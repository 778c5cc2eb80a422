"""Choose a learner's settings, and choose among learners, from training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Candidate, Learner, as_target, learn_table
from nearkin.selection._estimate import Estimate, standard_error
from nearkin.selection._examples import Examples
from nearkin.selection._fold import Fold, outcome
from nearkin.selection._jobs import run_jobs, safe_jobs
from nearkin.selection._metrics import Metric
from nearkin.selection._pipelines import final_step, fit_head
from nearkin.selection._splits import Split, Splitting


def own_grid(estimator: Any, examples: Examples, rows: np.ndarray) -> list[Candidate]:
    """The default candidates for these rows, simplest first; for a pipeline, those of its last step."""
    prefix, learner = final_step(estimator)
    if not isinstance(learner, Learner):
        return [{}]
    if examples.weights is not None and examples.weights[rows].any():
        rows = rows[examples.weights[rows] > 0]
    X, y = examples.features(estimator, rows, rows), examples.targets(rows)
    if prefix:
        X, y, _ = fit_head(estimator, X, examples.given_targets(rows))
        y = None if y is None else as_target(y)
    if learner.takes_tables:
        X = learn_table(X, getattr(learner, "kinds", None))
    return [
        {prefix + name: value for name, value in candidate.items()}
        for candidate in learner.default_grid(X, y)
    ]


def _read_all(
    estimator: Any,
    candidates: Sequence[Candidate],
    examples: Examples,
    what: str,
    fit_params: dict[str, Any] | None,
    split: Split,
) -> list[np.ndarray | Exception]:
    fold = Fold(estimator, candidates, examples, *split, fit_params)
    return [outcome(fold.read, index, what) for index in range(len(candidates))]


def held_out_answers(
    estimator: Any,
    candidates: Sequence[Candidate],
    examples: Examples,
    splits: list[Split],
    what: str,
    n_jobs: int | None = None,
    fit_params: dict[str, Any] | None = None,
) -> list[np.ndarray | None]:
    """Each candidate's answers for the tested rows, fold after fold, or None if it failed; not all may."""
    work = partial(_read_all, estimator, candidates, examples, what, fit_params)
    by_candidate = list(zip(*run_jobs(work, splits, safe_jobs([estimator], n_jobs), label="Trying settings")))
    errors = [next((part for part in parts if isinstance(part, Exception)), None) for parts in by_candidate]
    if all(errors):
        raise errors[-1]  # type: ignore[misc]
    return [None if error else np.concatenate(parts) for error, parts in zip(errors, by_candidate)]


@dataclass(frozen=True, eq=False)
class Tuned:
    params: Candidate
    estimate: Estimate


def keep_unless_beaten(estimates: Sequence[Estimate | None], favourite: int | None, sign: int) -> int:
    """The best, if it leads the favourite by a standard error: the best of many is partly luck."""
    values = np.array([np.nan if each is None else sign * each.value for each in estimates])
    if np.isnan(values).all():
        raise NearkinError("the metric is not defined on these rows; choose another, or add rows")
    best = int(np.nanargmax(values))
    if favourite is None or np.isnan(values[favourite]):
        return best
    leader, kept = estimates[best], estimates[favourite]
    assert leader is not None
    assert kept is not None
    return (
        best
        if values[best] - values[favourite] > standard_error(leader.by_block - kept.by_block) + 1e-12
        else favourite
    )


@dataclass(frozen=True, eq=False)
class Tuner:
    """Searches a learner's own grid on at most `most_rows` rows, and scores the choice on all."""

    examples: Examples
    splitting: Splitting
    metric: Metric
    most_rows: int
    n_jobs: int | None = None

    def tune(self, estimator: Any, rows: np.ndarray, fixed: Sequence[str] = ()) -> Tuned:
        """The parameters named in `fixed` are left as they are."""
        sample = self.splitting.sample(rows, self.most_rows)
        grid = [
            {name: value for name, value in candidate.items() if name not in fixed}
            for candidate in own_grid(estimator, self.examples, sample)
        ]
        own = estimator.get_params()
        as_given = {name: own[name] for candidate in grid for name in candidate}
        candidates = list(
            {repr(each): each for each in (as_given | candidate for candidate in [{}, *grid])}.values()
        )
        if len(sample) < len(rows) and len(candidates) > 1:
            candidates = [self._choose(estimator, candidates, sample).params]
        return self._choose(estimator, candidates, rows)

    def _choose(self, estimator: Any, candidates: list[Candidate], rows: np.ndarray) -> Tuned:
        examples, splits = self.examples, self.splitting.split(rows)
        tested, blocks = np.concatenate([test for _, test in splits]), self.splitting.blocks(splits)
        truth, weights = examples.truth[tested], examples.weights_of(tested)
        answers = held_out_answers(estimator, candidates, examples, splits, self.metric.reads, self.n_jobs)
        estimates = [
            None if a is None else Estimate.of(self.metric, truth, a, weights, blocks) for a in answers
        ]
        chosen = keep_unless_beaten(estimates, 0, self.metric.sign)
        estimate = estimates[chosen]
        assert estimate is not None
        return Tuned(candidates[chosen], estimate)
