"""The table of a comparison: each learner's score, size and distance from the leader."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from nearkin._runtime import quietly
from nearkin.selection import Estimate, Metric
from nearkin.workflow._comparison import RankedLearner
from nearkin.workflow._contenders import Contender, split_params
from nearkin.workflow._final_model import fit_choice
from nearkin.workflow._judge import BLEND, Judge, Verdict
from nearkin.workflow._nested import NestedTest
from nearkin.workflow._race import MARGIN, Dropped, Race
from nearkin.workflow._trials import size_of

SIGNIFICANCE = 0.05
Sizes = Mapping[str, Sequence[tuple[int, str]]]


def measure_sizes(race: Race, verdict: Verdict) -> Sizes:
    """A sweep makes no model, so such a learner is fitted once more, on one fold, if there is time."""
    sizes, choices = {}, race.all_choices(verdict)
    for name, each in sorted(race.all_contenders.items(), key=lambda item: item[1].entry.turn):
        train, has_time = each.splits[0][0], MARGIN * each.job_seconds < race.budget.left()
        if not each.sizes and len(each.settings) > 1 and has_time:
            # Such as a fold with one class.
            with quietly(), suppress(ValueError):
                size = size_of(fit_choice(race.experiment, each, choices[name], train))
                sizes[name] = [size] if size else []
    return sizes


def ranking(
    race: Race, judge: Judge, verdict: Verdict, test: NestedTest | None, sizes: Sizes
) -> list[RankedLearner]:
    """Best first. With outer folds every learner is scored on them, so none counts as dropped."""
    contenders, choices, metric = race.all_contenders, race.all_choices(verdict), judge.metric
    order = judge.ranked(verdict.scored)
    # A blend has to be ahead to come first.
    if verdict.blend and BLEND in order[:-1]:
        place = order.index(BLEND)
        if verdict.scored[BLEND].estimate.value == verdict.scored[order[place + 1]].estimate.value:
            order[place : place + 2] = order[place + 1], BLEND
    leader, entries = verdict.scored[order[0]].estimate, dict[str, RankedLearner]()

    def add(
        name: str, score: float, own: Estimate, other: Estimate, overlap: float, when: str | None
    ) -> None:
        p_value, contender = own.p_value(other, overlap), contenders.get(name)
        found = (
            [(len(verdict.blend), "models")]
            if contender is None
            else (test.sizes if test else sizes).get(name, contender.sizes)
        )
        params, target_params = (
            (dict(verdict.blend), {}) if contender is None else split_params(choices[name].params)
        )
        entries[name] = RankedLearner(
            learner=name,
            score=score,
            std_error=own.std_error,
            params=params,
            target_params=target_params,
            size=float(np.mean([count for count, _ in found])) if found else None,
            size_unit=found[0][1] if found else None,
            seconds=sum(
                _seconds(contenders[each], test) for each in (verdict.blend if contender is None else [name])
            ),
            within_noise=p_value >= SIGNIFICANCE and not _is_far_worse(metric, own.value, other.value),
            p_value=p_value,
            dropped=when,
        )

    for name in order:
        add(
            name,
            verdict.scored[name].estimate.value,
            verdict.scored[name].estimate,
            leader,
            judge.overlap,
            None,
        )
    # A learner's leader was dropped after it, if at all.
    for name, each in [] if test else reversed(race.dropped.items()):
        anchor = entries[each.leader].score if each.leader in entries else leader.value
        add(name, _placed(metric, each, anchor), each.estimate, each.leader_estimate, each.overlap, each.when)
    return sorted(entries.values(), key=lambda each: _order_of(metric, each.score))


def _order_of(metric: Metric, score: float) -> float:
    return np.inf if np.isnan(score) else -metric.sign * score


def _seconds(contender: Contender, test: NestedTest | None) -> float:
    return contender.seconds + (test.seconds.get(contender.name, 0) if test else 0)


def _placed(metric: Metric, dropped: Dropped, leaders_score: float) -> float:
    """As far behind the leader's last score as it was when it was dropped, since some folds are easier."""
    own, other = dropped.estimate.value, dropped.leader_estimate.value
    if metric.sign < 0 and min(own, other, leaders_score) > 0:
        return leaders_score * max(own / other, 1)
    return leaders_score - metric.sign * max(metric.sign * (other - own), 0)


def _is_far_worse(metric: Metric, own: float, leader: float) -> bool:
    """An error that comes from one row is never significant, however large it is."""
    if metric.name == "r2":
        return 1 - own > 4 * (1 - leader) + 1e-12
    factor = {"rmse": 2, "mae": 2, "mse": 4}.get(metric.name, np.inf)
    return bool(own / factor > leader + 1e-12) if np.isfinite(factor) else False


def best_readable(race: Race, entries: Sequence[RankedLearner]) -> str | None:
    limits = {name: each.entry.readable_size for name, each in race.all_contenders.items()}
    is_small = (
        each for each in entries if each.size is not None and 0 < each.size <= limits.get(each.learner, 0)
    )
    return next((each.learner for each in is_small), None)
