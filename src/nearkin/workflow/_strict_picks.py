"""Pick each fold's model with fits that never saw that fold, where the usual picks could flatter.

Usually a fold's model is picked by the other folds' predictions, which come from fits on that fold too. A
chance pattern in a small table then helps the same candidates in both places: on 60 rows with shuffled labels
the estimate would be five points too high. So the folds are joined into five parts, and the learners are
fitted without each two of them. Those ten fits give every part a cross-validation of the other four.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from nearkin._runtime import OutOfTime, time_limit
from nearkin.selection import Split, tested_rows
from nearkin.workflow._contenders import BASELINE, Contender, Outputs
from nearkin.workflow._final_model import answers_in_pass
from nearkin.workflow._judge import Judge, Verdict
from nearkin.workflow._race import Race

_PARTS = 5
# A lead over the baseline of this many standard errors is no chance pattern.
_SURE_LEAD = 5


def may_flatter(race: Race, judge: Judge, verdict: Verdict) -> bool:
    """In time order no fit sees a later fold, and on a large table chance patterns are too weak to matter."""
    has_choice = sum(len(each.settings) for each in race.contenders.values()) > 2
    is_partition = len(np.unique(judge.rows)) == len(judge.rows) and np.isscalar(
        race.experiment.splitting.folds
    )
    if race.plan.is_large or race.experiment.splitting.times is not None or BASELINE not in verdict.scored:
        return False
    picked, baseline = verdict.picked.estimate, verdict.scored[BASELINE].estimate
    is_sure = judge.metric.sign * (picked.value - baseline.value) > _SURE_LEAD * picked.paired_error(baseline)
    return has_choice and is_partition and len(judge.splits) > 2 and not is_sure


def with_strict_picks(race: Race, judge: Judge, verdict: Verdict) -> Verdict:
    """The same verdict with other picks, or as it is if the budget has no time for them."""
    count, rows = min(_PARTS, len(judge.splits)), race.stage.rows
    part_of_fold = np.arange(len(judge.splits)) % count
    part_of_row = np.repeat(part_of_fold, [len(test) for _, test in judge.splits])
    pairs = [judge.rows[np.isin(part_of_row, pair)] for pair in combinations(range(count), 2)]
    splits = [(np.setdiff1d(rows, test), test) for test in pairs]
    try:
        with time_limit(race.budget.left(0.95)):
            found = race.trials.run([*race.contenders.values()], splits, False, rows)
    except OutOfTime:
        return verdict
    # A learner that had to be encoded anew has other settings.
    refitted = [
        e for e in found if isinstance(e, Contender) and e.estimator is race.contenders[e.name].estimator
    ]
    if not refitted:
        return verdict
    picks, predicted, values = [], verdict.picked.predicted.copy(), verdict.picked.values.copy()
    for part in range(count):
        is_own = part_of_row == part
        inner = _verdict_without(judge, refitted, splits, judge.rows[is_own])
        own = answers_in_pass(race, judge, inner)
        predicted[is_own], values[is_own] = own.predicted[is_own], own.values[is_own]
        picks.append(inner.winner)
    return replace(
        verdict, picks=[picks[part] for part in part_of_fold], picked=judge.score(predicted, values)
    )


def _verdict_without(
    judge: Judge, refitted: Sequence[Contender], splits: list[Split], part: np.ndarray
) -> Verdict:
    """From the splits that left out this part, and without its own predictions."""
    is_used = [part[0] in test for _, test in splits]
    inner = [(train, test[~np.isin(test, part)]) for (train, test), used in zip(splits, is_used) if used]
    kept = np.repeat(is_used, [len(test) for _, test in splits]) & ~np.isin(tested_rows(splits), part)

    def cut(outputs: Outputs) -> Outputs:
        return Outputs(outputs.predicted[kept], None if outputs.scores is None else outputs.scores[kept])

    contenders = [replace(each, outputs=[*map(cut, each.outputs)], splits=inner) for each in refitted]
    return Judge(judge.experiment, inner).verdict(contenders, [each.name for each in contenders])
