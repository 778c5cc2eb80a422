"""After a race: fit the winner, set any cut-off or intervals, and find out which columns matter to it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import OutOfTime, quietly, time_limit
from nearkin.data import ColumnRanking
from nearkin.selection import PREDICTIONS, Predictor, Split, is_exact
from nearkin.workflow._contenders import BASELINE, LOG_TARGET
from nearkin.workflow._decisions import Responses, cut_by_others, decision_scores
from nearkin.workflow._final_model import answers_in_pass, assembled, fit_choice, fit_winner
from nearkin.workflow._importance_effort import affordable_predictions, plan_importance
from nearkin.workflow._judge import Judge, Verdict
from nearkin.workflow._race import Race
from nearkin.workflow._testing import note_result, shuffled
from nearkin.workflow._trials import KEPT_MODELS

_ENOUGH_ROWS = 1000
# A field of several learners takes so long that this many predictions are a small part of it.
_FULL_FIELD, _PREDICTIONS_IN_FULL_FIELD = 6, 40_000


@dataclass(frozen=True, eq=False)
class Winner:
    """The model for the user, with the scores of its intervals if it has any."""

    model: Predictor
    importance: ColumnRanking | None
    interval_scores: dict[str, float]

    @classmethod
    def fit(cls, race: Race, judge: Judge, verdict: Verdict, rows: np.ndarray | None) -> "Winner":
        experiment, model, scores = race.experiment, fit_winner(race, verdict, rows), dict[str, float]()
        held_out, decision = judge.held_out, experiment.decision
        if decision.wraps:
            values, seed = answers_in_pass(race, judge, verdict).values, experiment.splitting.seed
            model, own = decision.wrapped(
                model, experiment.samples, experiment.positive, judge.splits, held_out, values, seed
            )
            scores = decision_scores(model, None, held_out.truth, own, held_out.weights)
        importance = None
        with suppress(OutOfTime), time_limit(race.budget.left(0.97)), quietly():
            importance = _importance(race, judge, verdict) if verdict.winner != BASELINE else None
        return cls(model, importance, scores)

    def decided(self, judge: Judge, verdict: Verdict, score: float) -> tuple[np.ndarray, dict[str, float]]:
        """The picks' predictions under any cut-off, and the scores to expect, which the model then keeps."""
        experiment, held_out, picked = judge.experiment, judge.held_out, verdict.picked
        predicted, scores = picked.predicted, {judge.metric.name: score} | self.interval_scores
        if experiment.decision.goal and experiment.positive is not None:
            predicted = cut_by_others(self.model, experiment.positive, held_out, picked.values)
            own: Responses = {PREDICTIONS: predicted}
            scores |= decision_scores(
                self.model, experiment.samples.classes, held_out.truth, own, held_out.weights
            )
        note_result(self.model, experiment, scores, picked.estimate.std_error, self.importance)
        return predicted, scores


def _importance(race: Race, judge: Judge, verdict: Verdict) -> ColumnRanking | None:
    """On the first few folds, whose models are fitted again unless the race has kept them."""
    experiment, members = race.experiment, [race.contenders[name] for name in verdict.members]
    tested = np.cumsum([len(test) for _, test in judge.splits])
    splits = list(judge.splits[: min(int(np.searchsorted(tested, _ENOUGH_ROWS)) + 1, KEPT_MODELS)])
    if kept := [
        split for split in splits if all(int(split[1][0]) in each.models for each in members if each.models)
    ]:
        splits = kept
    splits = [
        each for each in splits if len(experiment.samples.classes_in(each[0])) == experiment.samples.n_classes
    ]
    fitted, count = sum(len(train) for train, _ in judge.splits) + race.plan.rows, len(race.all_contenders)
    effort = min(affordable_predictions(each.estimator, fitted, tested[-1]) for each in members)
    least = _PREDICTIONS_IN_FULL_FIELD * (count >= _FULL_FIELD)
    # Rows as they were given suit every member.
    reader = min((each.estimator for each in members), key=is_exact)
    if not splits or (shuffling := plan_importance(experiment, reader, splits, effort, least)) is None:
        return None

    def model_of(split: Split) -> Predictor:
        models = {}
        for each in members:
            choice, model = verdict.choices[each.name], each.models.get(int(split[1][0]))
            if model is None:
                model = fit_choice(experiment, each, choice, split[0])
            elif (
                LOG_TARGET in choice.params
            ):  # whose last settings were chosen after the pass, and need no fit
                own = each.unfitted(choice.params).get_params(deep=False)
                model = model.shallow_copy({name: own[name] for name in ("smearing", "extrapolate")})
            models[each.name] = model
        return assembled(experiment, verdict, models)

    return shuffling.ranking(
        [shuffled(shuffling, model_of(each), each[1]) for each in splits], experiment.positive
    )
