"""Fit the model that a verdict describes."""

from collections.abc import Mapping

import numpy as np

from nearkin import selection  # whose wrappers are loaded only if they are used
from nearkin._runtime import time_limit
from nearkin.selection import PREDICTIONS, Predictor, clone_with, is_exact
from nearkin.workflow._contenders import LOG_TARGET, Contender, split_params
from nearkin.workflow._experiment import Experiment
from nearkin.workflow._judge import Choice, Judge, Scored, Verdict
from nearkin.workflow._race import MARGIN, Race

# What is left of a budget is for saving and printing.
_FITTING_SHARE = 0.97


def affordable_rows(race: Race, members: Mapping[str, float], fits: int = 1) -> np.ndarray | None:
    """The rows of the last fit: None for all of them, or as large a sample as the budget has time for."""
    experiment, contenders = race.experiment, [race.contenders[name] for name in members]
    seconds, left = fits * sum(map(race.final_seconds, contenders)), race.budget.left(_FITTING_SHARE)
    if MARGIN * seconds <= left:
        return None
    share = (max(left, 0) / (MARGIN * seconds or 1)) ** (1 / min(each.entry.growth for each in contenders))
    count, every = max(round(share * experiment.samples.count), len(race.stage.rows)), experiment.all_rows
    if count >= 0.9 * len(every):
        return None
    sample, strata = experiment.splitting.sample(every, count), experiment.samples.strata
    # Every class must be in the model.
    return sample if strata is None else np.union1d(sample, np.unique(strata, return_index=True)[1])


def fit_winner(race: Race, verdict: Verdict, rows: np.ndarray | None) -> Predictor:
    experiment, members = race.experiment, verdict.members
    # Boosting can stop at the deadline with the trees that it has, so it goes last.
    order = sorted(members, key=lambda name: race.contenders[name].entry.package == "boosting")
    with time_limit(race.budget.left(_FITTING_SHARE), gives_up=False):
        models = {
            name: fit_choice(experiment, race.contenders[name], verdict.choices[name], rows) for name in order
        }
    return assembled(experiment, verdict, models)


def assembled(experiment: Experiment, verdict: Verdict, models: Mapping[str, Predictor]) -> Predictor:
    """The winner, from a fit of each of its members."""
    if len(members := verdict.members) == 1:
        [(name, model)] = models.items()
        return _alone(experiment, model, verdict.choices[name])
    fitted = [_calibrated(experiment, models[name], verdict.choices[name], False) for name in members]
    unfitted = {name: clone_with(model, {}) for name, model in zip(members, fitted)}
    blend = selection.Blend(unfitted, [*members.values()], random_state=experiment.splitting.seed)
    return _with_costs(experiment, selection.blend_of(blend, fitted, experiment.samples.X), None)


def answers_in_pass(race: Race, judge: Judge, verdict: Verdict) -> Scored:
    """What the model of a verdict predicted in the comparison's own pass."""
    members = []
    for name, weight in verdict.members.items():
        contender, choice = race.contenders[name], verdict.choices[name]
        setting = split_params(choice.params)[0] | ({LOG_TARGET: True} if LOG_TARGET in choice.params else {})
        predicted, scores = contender.outputs[[*map(repr, contender.settings)].index(repr(setting))]
        if scores is None:
            predicted = values = judge.restored(predicted, choice.params)
        else:
            predicted, values = judge.calibrated(predicted, scores, choice.calibration)
        members.append(weight * values)
    values = np.sum(members, axis=0)
    return judge.score(predicted if len(members) == 1 else judge.decide(values), values)


def fit_choice(
    experiment: Experiment, contender: Contender, choice: Choice, rows: np.ndarray | None
) -> Predictor:
    """The learner itself, without calibration or costs."""
    estimator = contender.unfitted(choice.params)
    return experiment.fit_as_given(estimator, experiment.metadata(estimator), rows)


def _alone(experiment: Experiment, model: Predictor, choice: Choice) -> Predictor:
    if experiment.costs is not None:
        return _with_costs(experiment, model, choice.calibration)
    # An estimator from elsewhere is handed back as it is, unless the metric rests on its calibration.
    if experiment.metric.response == PREDICTIONS and not is_exact(model):
        return model
    return _calibrated(experiment, model, choice, experiment.scores_own_predictions)


def _calibrated(
    experiment: Experiment, model: Predictor, choice: Choice, keeps_predictions: bool
) -> Predictor:
    if choice.calibration is None:
        return model
    wrapper = selection.Calibrated(
        clone_with(model, {}),
        keep_predictions=keeps_predictions,
        agree=keeps_predictions and choice.agrees,
        random_state=experiment.splitting.seed,
    )
    return selection.with_calibration(wrapper, model, choice.calibration)


def _with_costs(
    experiment: Experiment, model: Predictor, calibration: "selection.Calibration | None"
) -> Predictor:
    if experiment.costs is None or experiment.samples.classes is None:
        return model
    wrapper = experiment.cost_sensitive(clone_with(model, {}))
    return selection.with_costs(wrapper, model, calibration, experiment.samples.classes)
