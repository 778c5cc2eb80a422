"""One cross-validated pass over all learners, which drops the hopeless ones on the way.

This is racing (Maron and Moore 1997). Without a budget, nothing that it decides depends on the clock.
"""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from nearkin._runtime import NearkinError, OutOfTime, announce, counted, listing, time_limit, track, worded
from nearkin.selection import Estimate, Predictor
from nearkin.workflow._budget import Budget
from nearkin.workflow._contenders import BASELINE, Contender
from nearkin.workflow._judge import Choice, Judge, Scored, Verdict
from nearkin.workflow._stages import Plan, Stage
from nearkin.workflow._trials import Trials

# A learner or a setting is clearly behind from this many standard errors on.
_CLEARLY = 2.5
# A learner that is behind goes on if the blend's loss would rise by this share without it.
_USEFUL_GAIN = 0.001
_CLOSE_RIVALS, _CHEAP_SETTINGS_KEPT = 3, 3
# Of a budget: the first stage may take the first share, and the comparing is always allowed the second.
_FIRST_STAGE_SHARE, _COMPARING_SHARE = 0.5, 0.45
# Forecasts of time are rough.
MARGIN = 1.25
_WORTH_ANNOUNCING = 5


@dataclass(frozen=True, eq=False)
class Dropped:
    """A learner as it stood when it was given up, and the one that led then."""

    contender: Contender
    choice: Choice
    estimate: Estimate
    leader: str
    leader_estimate: Estimate
    overlap: float
    when: str


class Race:
    """Runs the stages of a plan.

    Attributes
    ----------
    contenders : dict
        The learners that are still in, all with outputs for the same splits.
    stage : Stage
        The last stage that they finished.
    dropped, failed : dict
        The learners that were given up, and why each other one has no result.
    sample_estimates : dict
        For each learner, the training rows of its last sample and its score there.
    is_cut_short : bool
        Whether the budget changed what was tried.
    """

    def __init__(
        self, trials: Trials, estimators: Mapping[str, Predictor], plan: Plan, budget: Budget
    ) -> None:
        self.trials, self.experiment, self.plan, self.budget = trials, trials.experiment, plan, budget
        self._entrants = [*map(Contender, estimators, estimators.values())]
        self.contenders: dict[str, Contender] = {}
        self.dropped: dict[str, Dropped] = {}
        self.failed: dict[str, str] = {}
        self.sample_estimates: dict[str, tuple[float, Estimate]] = {}
        self.stage, self.is_cut_short = plan.stages[0], False

    def run(self, announces: bool = False) -> None:
        self._run_first(self.stage)
        for place, stage in enumerate(self.plan.stages[1:], 1):
            start, judge = time.perf_counter(), self.judge()
            scored = {
                name: judge.setting(e, judge.best_setting(e)).scored for name, e in self.contenders.items()
            }
            going_on = [self.contenders[name] for name in judge.ranked(scored)]
            if not self._has_time_for_all(stage):
                going_on = [
                    self._pruned(judge, self.contenders[name]) for name in self._promising(judge, scored)
                ]
            # The next stage will have to be judged too.
            spare = self._spare_seconds(going_on) - (time.perf_counter() - start)
            going_on, affordable = self._affordable(going_on, stage, spare)
            if announces and place == 1 and not self.budget.is_limited:
                self._announce(going_on)
            found = None if affordable is None else self._run_later(going_on, affordable, spare)
            if affordable is None or found is None:
                self.is_cut_short = True
                return
            self._advance(judge, scored, found, affordable)

    @property
    def all_contenders(self) -> dict[str, Contender]:
        """Those that were dropped too."""
        return {name: each.contender for name, each in self.dropped.items()} | self.contenders

    def all_choices(self, verdict: Verdict) -> dict[str, Choice]:
        return {name: each.choice for name, each in self.dropped.items()} | verdict.choices

    def judge(self) -> Judge:
        return Judge(self.experiment, next(iter(self.contenders.values())).splits)

    def _batches(self, contenders: Sequence[Contender]) -> list[list[Contender]]:
        """Each learner has the cores to itself in turn, but a cluster has room for all."""
        ordered = sorted(contenders, key=lambda each: each.entry.turn)
        return [[each] for each in ordered] if self.trials.cluster is None else [ordered]

    def _label(self, stage: Stage) -> str:
        return f"Comparing on {len(stage.rows):,} rows"

    def _run_first(self, stage: Stage) -> None:
        batches = self._batches(self._entrants)
        with track(self._label(stage), len(batches)) as advance:
            for batch in batches:
                # Whatever the budget, there has to be one model.
                is_limited = self.budget.is_limited and bool(self.contenders.keys() - {BASELINE})
                try:
                    with time_limit(self.budget.left(_FIRST_STAGE_SHARE)) if is_limited else nullcontext():
                        found = self.trials.run(batch, stage.splits, False, stage.rows)
                except OutOfTime:
                    if not is_limited:  # the limit is a caller's
                        raise
                    found, self.is_cut_short = ["the budget left no time for it"] * len(batch), True
                self.contenders = self.contenders | self._without_failures(batch, found)
                advance()
        self._require_a_learner()

    def _without_failures(
        self, given: Sequence[Contender], found: Sequence[Contender | str]
    ) -> dict[str, Contender]:
        self.failed |= {each.name: result for each, result in zip(given, found) if isinstance(result, str)}
        return {each.name: each for each in found if isinstance(each, Contender)}

    def _require_a_learner(self) -> None:
        if self.failed and self.contenders.keys() <= {BASELINE}:
            reason = next(iter(self.failed.values()))
            raise NearkinError(f"no learner could be fitted ({listing(self.failed)}): {reason}")

    def _run_later(
        self, going_on: list[Contender], stage: Stage, spare: float
    ) -> dict[str, Contender] | None:
        """None if the time ran out, since only whole stages can be compared."""
        batches, found = self._batches(going_on), dict[str, Contender]()
        try:
            with (
                time_limit(MARGIN * spare),
                track(self._label(stage), len(batches)) as advance,
            ):
                for batch in batches:
                    found |= self._without_failures(
                        batch, self.trials.run(batch, stage.splits, stage.continues, stage.rows)
                    )
                    advance()
        except OutOfTime:
            if not self.budget.is_limited:
                raise
            self.contenders = {name: e for name, e in self.contenders.items() if name not in self.failed}
            self._require_a_learner()
            return None
        return found

    def _advance(
        self, judge: Judge, scored: dict[str, Scored], found: dict[str, Contender], stage: Stage
    ) -> None:
        leader = next((name for name in judge.ranked(scored) if name in found), None)
        when = f"after {counted(len(judge.splits), 'fold')}"
        when = "on a sample" if self.stage.is_sample else when
        dropped = {
            name: Dropped(
                each,
                judge.setting(each, judge.best_setting(each)).choice,
                scored[name].estimate,
                leader,
                scored[leader].estimate,
                judge.overlap,
                when,
            )
            for name, each in self.contenders.items()
            if leader is not None and name not in found and name not in self.failed
        }
        if self.stage.is_sample:
            self.sample_estimates = {
                name: (self.stage.training_rows, e.estimate) for name, e in scored.items()
            }
        self.contenders, self.dropped, self.stage = found, self.dropped | dropped, stage
        self._require_a_learner()

    def _has_time_for_all(self, stage: Stage) -> bool:
        """A budget's first sample is too small to judge by, unless time is short."""
        seconds = sum(each.expected_seconds(stage.training_rows) for each in self.contenders.values())
        return self.stage.is_hurried and seconds < self.budget.left(_COMPARING_SHARE / 2)

    def _promising(self, judge: Judge, scored: dict[str, Scored]) -> list[str]:
        """The learners that may yet win or help a blend, and the best of each readable family."""
        ranked = judge.ranked(scored)
        gains = judge.blend_gains({name: each for name, each in scored.items() if name != BASELINE})
        learners, leader = [name for name in ranked if name != BASELINE], scored[ranked[0]].estimate
        # A sample may rank the first few otherwise than all rows would.
        kept = {BASELINE, *learners[: _CLOSE_RIVALS if self.stage.is_sample else 1]}
        kept |= {name for name, gain in gains.items() if gain > _USEFUL_GAIN}
        kept |= {max(gains, key=gains.__getitem__)} if gains else set()
        entries = {name: self.contenders[name].entry for name in reversed(learners)}
        kept |= set({entry.package: name for name, entry in entries.items() if entry.readable_size}.values())
        rising = [name for name, entry in entries.items() if entry.needs_many_rows and self.stage.is_sample]
        rivals = learners[:_CLOSE_RIVALS] if self.plan.is_large else learners
        kept |= {name for name in rivals if not self._is_behind(scored[name].estimate, leader)}
        # If time is short, only the first few of these go on.
        first = [name for name in rising if not self._is_behind(scored[name].estimate, leader)]
        return list(
            dict.fromkeys([*first, *learners[:1], *rising, *(name for name in ranked if name in kept)])
        )

    def _is_behind(self, estimate: Estimate, leader: Estimate) -> bool:
        lead = self.experiment.metric.sign * (leader.value - estimate.value)
        return bool(lead > _CLEARLY * leader.paired_error(estimate))

    def _pruned(self, judge: Judge, contender: Contender) -> Contender:
        """On a large table only the best setting goes on, or a few where they cost almost nothing."""
        if len(contender.settings) == 1:
            return contender
        estimates, best = judge.setting_estimates(contender), judge.best_setting(contender)
        close = [index for index, each in enumerate(estimates) if not self._is_behind(each, estimates[best])]
        if not self.plan.is_large:
            return contender.with_settings(close if close[0] == 0 else list(dict.fromkeys([best, *close])))
        close.sort(key=lambda index: np.nan_to_num(-self.experiment.metric.sign * estimates[index].value))
        count = _CHEAP_SETTINGS_KEPT if contender.entry.readable_size else 1
        return contender.with_settings(list(dict.fromkeys([best, *close]))[:count])

    def final_seconds(self, contender: Contender) -> float:
        """The forecast for a fit of one setting on all rows."""
        return contender.with_settings([0]).expected_seconds(self.plan.rows)

    def _spare_seconds(self, going_on: list[Contender]) -> float:
        leader = next((each for each in going_on if each.name != BASELINE), going_on[0])
        return max(
            self.budget.left() - MARGIN * self.final_seconds(leader), self.budget.left(_COMPARING_SHARE)
        )

    def _affordable(
        self, going_on: list[Contender], stage: Stage, spare: float
    ) -> tuple[list[Contender], Stage | None]:
        """What there is time for: fewer folds of the same learners, or else fewer learners."""
        if math.isinf(spare):
            return going_on, stage
        # The leader is to have time for its last fit, and so are the others, if they are to be of any use.
        reserved = sum(map(self.final_seconds, going_on[1:])) if stage.continues else 0
        for count in range(len(stage.splits), 0, -1):
            costs = [MARGIN * each.expected_seconds(stage.training_rows, count) for each in going_on]
            if sum(costs) + reserved <= spare:
                self.is_cut_short |= count < len(stage.splits)
                return going_on, replace(stage, splits=stage.splits[:count])
        # Folds are worth less than the rivals that they would cost.
        leader = next((cost for each, cost in zip(going_on, costs) if each.name != BASELINE), 0)
        if stage.continues or leader > spare:
            return going_on, None
        kept, self.is_cut_short = list[Contender](), True
        for contender, cost in zip(going_on, costs):
            if cost <= spare or contender.name == BASELINE:
                kept, spare = [*kept, contender], spare - cost
        is_worthwhile = any(each.name != BASELINE for each in kept)
        return kept, replace(stage, splits=stage.splits[:1]) if is_worthwhile else None

    def _announce(self, going_on: list[Contender]) -> None:
        """Samples seldom leave more than the first two learners, and the cheap ones."""
        likely = [each for place, each in enumerate(going_on) if place < 2 or each.entry.readable_size]
        seconds = sum(map(self.final_seconds, going_on[:2]))
        for place, stage in enumerate(self.plan.stages[1:]):
            running = likely if place and self.plan.is_large else going_on
            seconds += sum(each.expected_seconds(stage.training_rows, len(stage.splits)) for each in running)
        if seconds >= _WORTH_ANNOUNCING:
            rough = float(f"{seconds:.1g}")
            amount = counted(round(rough), "second") if rough < 120 else counted(round(rough / 60), "minute")
            limit = worded(command="--budget SECONDS", python="budget=")
            announce(f"Expect this to take about {amount} more; {limit} sets a limit.")

    def verdict(self, judge: Judge, blends: bool = True) -> Verdict:
        """A blend may have only as many learners as there is time to fit, best first."""
        names = list(self.contenders)
        if self.budget.is_limited:
            ranked, names = (
                judge.ranked({name: judge.tuned(each) for name, each in self.contenders.items()}),
                [],
            )
            left = self.budget.left()
            for name in ranked:
                cost = MARGIN * self.final_seconds(self.contenders[name])
                names, left = ([*names, name], left - cost) if cost <= left else (names, left if names else 0)
        rising = [name for name, each in self.contenders.items() if each.entry.needs_many_rows]
        favoured = rising if len(self.stage.rows) < self.plan.rows / 2 else []
        return judge.verdict([*self.contenders.values()], names if blends else [], favoured)
