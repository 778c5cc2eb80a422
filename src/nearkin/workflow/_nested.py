"""Nested cross-validation: run the whole procedure on each fold's training rows, and test on the rest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from nearkin._runtime import OutOfTime, quietly, time_limit, track
from nearkin.selection import PREDICTIONS, Predictor, Split, model_response, scoring_response
from nearkin.workflow._budget import Budget
from nearkin.workflow._contenders import Contender
from nearkin.workflow._final_model import fit_choice
from nearkin.workflow._judge import BLEND, Choice, Judge, Verdict
from nearkin.workflow._race import MARGIN, Race
from nearkin.workflow._stages import Plan
from nearkin.workflow._trials import Trials, failure_reason, size_of

# Predictions, and probabilities or again the predictions.
_Answers = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False)
class NestedTest:
    """Tests each learner, the blend and the pick on the outer folds that there is time for."""

    race: Race
    splits: list[Split] = field(default_factory=list)
    sizes: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    _answers: list[dict[str, _Answers]] = field(default_factory=list)
    _picks: list[str] = field(default_factory=list)

    def run(self, splits: Sequence[Split], budget: Budget) -> None:
        with (
            suppress(OutOfTime),
            time_limit(budget.left(0.95)),
            track("Testing on outer folds", len(splits)) as advance,
            quietly(),
        ):
            for split in splits:
                if budget.is_limited and MARGIN * self._expected_seconds(split[0]) > budget.left():
                    break
                self._test(split)
                advance()

    def _expected_seconds(self, train: np.ndarray) -> float:
        """For one outer fold, if the same learners are dropped as on all rows."""
        stages = inner_race(self.race.trials, {}, train, Budget()).plan.stages
        return sum(
            each.expected_seconds(len(train))
            + sum(
                each.expected_seconds(stage.training_rows, len(stage.splits))
                for stage in (stages if name in self.race.contenders else stages[:1])
            )
            for name, each in self.race.all_contenders.items()
        )

    def _test(self, split: Split) -> None:
        entrants = {name: each.estimator for name, each in self.race.all_contenders.items()}
        inner = inner_race(self.race.trials, entrants, split[0], Budget())
        inner.run()
        judge = inner.judge()
        verdict, answers = inner.verdict(judge), dict[str, _Answers]()
        choices = inner.all_choices(verdict)
        self.failed |= inner.failed
        for name, contender in inner.all_contenders.items():
            self.seconds[name] = self.seconds.get(name, 0) + contender.seconds
            try:
                answers[name] = self._answers_of(judge, contender, choices[name], split)
            except Exception as error:  # one learner's fault must not end the comparison
                if name in verdict.members:
                    raise
                self.failed[name] = failure_reason(error)
        if BLEND not in answers and answers.keys() >= (members := verdict.blend or verdict.members).keys():
            values = np.sum([weight * answers[name][1] for name, weight in members.items()], axis=0)
            answers[BLEND] = judge.decide(values), values
        self._answers.append(answers)
        self._picks.append(verdict.winner)
        self.splits.append(split)

    def _answers_of(self, judge: Judge, contender: Contender, choice: Choice, split: Split) -> _Answers:
        experiment, (train, test) = self.race.experiment, split
        samples = experiment.samples
        if len(seen := samples.classes_in(train)) == 1:
            return seen.repeat(len(test)), np.eye(samples.n_classes)[seen.repeat(len(test))]
        model = fit_choice(experiment, contender, choice, train)
        if size := size_of(model):
            self.sizes.setdefault(contender.name, []).append(size)
        X = samples.features(model, test, train)
        predicted = model_response(model, X, PREDICTIONS, samples.classes)
        if samples.classes is None:
            return predicted, predicted
        scores = model_response(model, X, scoring_response(model), samples.classes)
        return judge.calibrated(predicted, scores, choice.calibration)

    def verdict(self, chosen: Verdict) -> tuple[Judge, Verdict]:
        """What was `chosen` on all rows, with the scores from the outer folds."""
        judge, answers, picks = Judge(self.race.experiment, self.splits), self._answers, self._picks
        names = [*self.race.all_contenders, *([BLEND] if chosen.blend else [])]
        scored = {
            name: judge.score(*map(np.concatenate, zip(*(each[name] for each in answers))))
            for name in names
            if all(name in each for each in answers)
        }
        picked = judge.score(*map(np.concatenate, zip(*(each[name] for each, name in zip(answers, picks)))))
        return judge, replace(chosen, scored=scored, picks=picks, picked=picked)


def inner_race(trials: Trials, estimators: Mapping[str, Predictor], rows: np.ndarray, budget: Budget) -> Race:
    """A race on the inner folds. Only on a large table does it drop anything."""
    experiment = trials.experiment
    splitting = experiment.splitting.inner(experiment.effort.inner_folds)
    return Race(trials, estimators, Plan.of(splitting, rows, False, False, budget.is_limited), budget)
