"""Allow for the rows that the last fit has, and the folds' fits lack."""

import numpy as np

from nearkin.selection import Estimate
from nearkin.workflow._judge import Judge, Verdict
from nearkin.workflow._race import Race

# A learning curve flattens: on the tuning tables, its last tenth had three quarters of the slope before.
_FLATTENING = 0.75
_STEEPEST, _LEAST_GROWTH = 0.5, 1.3


def expected_score(race: Race, judge: Judge, verdict: Verdict) -> float:
    """The picks' score, with the error scaled along a power law of the rows.

    The law goes through the main learner's errors on the last sample and on the folds. Without a sample, or
    without a clear fall between the two, the score stays as it is.
    """
    name, score = next(iter(verdict.members)), verdict.picked.estimate.value
    if (
        race.stage.is_sample
        or name not in race.sample_estimates
        or race.experiment.splitting.times is not None
    ):
        return score
    fold_rows = float(np.mean([len(train) for train, _ in judge.splits]))
    (sample_rows, before), after = race.sample_estimates[name], verdict.scored[name].estimate

    def error(estimate: Estimate) -> float:
        """The best score of a metric for which higher is better is 1."""
        return estimate.value if judge.metric.sign < 0 else 1 - estimate.value

    is_clear = error(before) - error(after) > np.hypot(before.std_error, after.std_error)
    if not is_clear or not error(after) > 0 or fold_rows < _LEAST_GROWTH * sample_rows:
        return score
    slope = min(np.log(error(before) / error(after)) / np.log(fold_rows / sample_rows), _STEEPEST)
    expected = float(error(verdict.picked.estimate) * (fold_rows / race.plan.rows) ** (_FLATTENING * slope))
    return expected if judge.metric.sign < 0 else 1 - expected
