"""Train the model that a comparison would pick, or one learner within a budget."""

from dataclasses import replace

import numpy as np

from nearkin._runtime import notify, printed_on_interrupt, time_limit
from nearkin.data import Params
from nearkin.selection import Predictor
from nearkin.workflow._budget import Budget
from nearkin.workflow._compare import running, standings
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._extrapolation import expected_score
from nearkin.workflow._final_model import affordable_rows
from nearkin.workflow._finishing import Winner
from nearkin.workflow._race import Race
from nearkin.workflow._stages import Plan
from nearkin.workflow._strict_picks import may_flatter, with_strict_picks
from nearkin.workflow._trials import Trials


def train_best(trials: Trials, estimators: dict[str, Predictor], budget: Budget, is_plain: bool) -> Predictor:
    """A plain model is one learner, without a blend or a calibration around it."""
    experiment = trials.experiment
    plan = Plan.of(experiment.splitting, experiment.all_rows, False, True, budget.is_limited)
    with running(trials) as connected:
        race = Race(connected, estimators, plan, budget)
        with printed_on_interrupt(lambda: standings(race)):
            race.run(announces=True)
            judge = race.judge()
            verdict = race.verdict(judge, blends=not is_plain)
            if is_plain:
                estimator = experiment.for_metric(estimators[verdict.winner])
                return experiment.fit(estimator, verdict.choices[verdict.winner].params)
            rows = _noted(affordable_rows(race, verdict.members), experiment)
            winner = Winner.fit(race, judge, verdict, rows)
            verdict = (
                with_strict_picks(race, judge, verdict) if may_flatter(race, judge, verdict) else verdict
            )
    score = verdict.picked.estimate.value if rows is not None else expected_score(race, judge, verdict)
    winner.decided(judge, verdict, score)
    return winner.model


def train_within_budget(trials: Trials, estimators: dict[str, Predictor], budget: Budget) -> Predictor:
    """Fits on growing samples show how many rows there is time for."""
    experiment, [(name, estimator)] = trials.experiment, estimators.items()
    estimator = experiment.for_metric(estimator)
    plan = Plan.of(experiment.splitting, experiment.all_rows, False, True, hurries=True)
    # The folds of a large table would only estimate the score.
    stages = [stage for stage in plan.stages if stage.is_sample] or (plan.stages if trials.tunes else [])
    params, rows = Params(), None
    if stages:
        with running(trials) as connected:
            race = Race(connected, {name: estimator}, replace(plan, stages=stages), budget)
            race.run()
        contender = race.contenders[name]
        params = contender.settings[race.judge().best_setting(contender)]
        # Costs take a fit for each fold of their calibration.
        fits = 1 if experiment.costs is None else 1 + experiment.effort.inner_folds
        rows = _noted(affordable_rows(race, {name: 1.0}, fits), experiment)
    with time_limit(budget.left(), gives_up=False):
        return experiment.fit(estimator, params, rows)


def _noted(rows: np.ndarray | None, experiment: Experiment) -> np.ndarray | None:
    if rows is not None:
        share = f"{len(rows):,} of the {experiment.samples.count:,} rows"
        notify(f"to keep to the budget, the model is fitted on {share}")
    return rows
