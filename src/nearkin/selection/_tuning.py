"""Choose a learner's settings from training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.data import Learner, Params, as_target, learn_table
from nearkin.selection._engine import held_out_responses
from nearkin.selection._estimate import best_or_default
from nearkin.selection._estimators import final_step, fit_transformers, prefixed
from nearkin.selection._fold import CandidateSet
from nearkin.selection._metrics import Metric
from nearkin.selection._protocols import Estimator
from nearkin.selection._samples import Samples
from nearkin.selection._splits import Splitting


def default_candidates(estimator: Estimator, samples: Samples, rows: np.ndarray) -> list[Params]:
    """The default grid for these rows, simplest first; for a pipeline, that of its last step."""
    prefix, learner = final_step(estimator)
    if not isinstance(learner, Learner):
        return [{}]
    if samples.weights is not None and samples.weights[rows].any():
        rows = rows[samples.weights[rows] > 0]
    # A learner that takes no tables, or no targets, gets what it was given.
    X: Any = samples.features(estimator, rows, rows)
    y: Any = None if samples.y is None else samples.y[rows]
    if prefix:
        X, y, _ = fit_transformers(estimator, X, samples.given_targets(rows))
        y = None if y is None else as_target(y)
    if learner.takes_tables:
        X = learn_table(X, getattr(learner, "kinds", None))
    return prefixed(prefix, learner.default_grid(X, y))


def settings_to_try(
    estimator: Estimator, samples: Samples, rows: np.ndarray, fixed: Sequence[str] = ()
) -> list[Params]:
    """The estimator's own settings and then its default grid, without the parameters named in `fixed`."""
    grid = [
        {name: value for name, value in candidate.items() if name not in fixed}
        for candidate in default_candidates(estimator, samples, rows)
    ]
    own = estimator.get_params()
    as_given = {name: own[name] for candidate in grid for name in candidate}
    complete = [as_given | candidate for candidate in [{}, *grid]]
    return list({repr(each): each for each in complete}.values())


@dataclass(frozen=True, eq=False)
class Tuner:
    """Searches a learner's default grid on at most `most_rows` rows."""

    samples: Samples
    splitting: Splitting
    metric: Metric
    most_rows: int
    n_jobs: int | None = None

    def tune(self, estimator: Estimator, rows: np.ndarray, fixed: Sequence[str] = ()) -> Params:
        """The parameters named in `fixed` are left as they are."""
        sample = self.splitting.sample(rows, self.most_rows)
        params, splits = settings_to_try(estimator, self.samples, sample, fixed), self.splitting.split(sample)
        held_out = self.samples.held_out(splits, self.splitting.blocks(splits))
        candidates = CandidateSet(estimator, self.samples, params)
        responses = held_out_responses(candidates, splits, self.metric.response, self.n_jobs)
        return params[best_or_default(held_out.estimates(self.metric, responses), 0, self.metric.sign)]
