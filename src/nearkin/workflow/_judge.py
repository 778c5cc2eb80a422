"""Choose settings, a blend and a winner from held-out predictions, and estimate how good the choice is.

Whatever is chosen is also chosen for each fold from the other folds alone, and scored on that fold. So the
estimates count the choosing, without any further fit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nearkin import selection  # whose calibration and blending are loaded only if they are used
from nearkin._runtime import NearkinError, cached_property
from nearkin.data import Params
from nearkin.selection import (
    PREDICTIONS,
    PROBABILITIES,
    Estimate,
    Split,
    best_or_default,
    is_exact,
    scoring_response,
    tested_rows,
)
from nearkin.workflow._contenders import BASELINE, LOG_TARGET, Contender
from nearkin.workflow._experiment import Experiment

BLEND = "blend"
_MOST_BLOCKS, _FEWEST_BLOCKS = 20, 5
# A blend that lowers a loss by this share wins, whatever the standard error.
_WORTHWHILE = 0.005
# Keeps the log loss of a vote finite, where settings are compared without calibration.
_SMOOTHING = 1e-3


@dataclass(frozen=True, eq=False)
class Scored:
    """Held-out predictions and their score. `values` are probabilities, or for regression the predictions."""

    predicted: np.ndarray
    values: np.ndarray
    estimate: Estimate


class Choice(NamedTuple):
    """How to make a learner's model. With `agrees`, its probabilities are to favour its own predictions."""

    params: Params
    calibration: "selection.Calibration | None" = None
    agrees: bool = False


@dataclass(frozen=True, eq=False)
class Verdict:
    """`scored` has each learner and any blend. `picked` joins what was picked for each fold."""

    scored: dict[str, Scored]
    choices: dict[str, Choice]
    blend: dict[str, float]
    winner: str
    picks: list[str]
    picked: Scored

    @property
    def members(self) -> dict[str, float]:
        """The learners of the winning model, with their weights."""
        return self.blend if self.winner == BLEND and self.blend else {self.winner: 1.0}


class _Part(NamedTuple):
    """Which of the tested rows it has, and which of the blocks."""

    rows: np.ndarray
    blocks: np.ndarray


@dataclass(frozen=True, eq=False)
class _Setting:
    choice: Choice
    scored: Scored


@dataclass(eq=False)
class Judge:
    """Scores predictions for the test rows of `splits`."""

    experiment: Experiment
    splits: Sequence[Split]
    _estimates: dict[str, list[Estimate]] = field(default_factory=dict)
    _settings: dict[tuple[str, int], _Setting] = field(default_factory=dict)

    def __post_init__(self) -> None:
        splits, self.metric = list(self.splits), self.experiment.metric
        self.rows, (blocks, self._parts) = tested_rows(splits), self._blocks_and_parts(splits)
        self.held_out = self.experiment.samples.held_out(splits, blocks)
        self._part_of_block = self._parts[np.unique(blocks, return_index=True)[1]]
        self._is_classes = self.experiment.samples.classes is not None
        self.overlap = float(len(self.rows) / np.mean([len(train) for train, _ in splits]))

    def _blocks_and_parts(self, splits: list[Split]) -> tuple[np.ndarray, np.ndarray]:
        """For each tested row its block, for standard errors, and its part, for which a choice is made apart.

        A part is a fold, or a fifth of the only fold. A block lies within one part.
        """
        splitting = self.experiment.splitting
        if len(splits) >= _FEWEST_BLOCKS:
            return (splitting.blocks(splits),) * 2
        within = np.concatenate([splitting.blocks([split]) for split in splits])
        if len(splits) == 1:
            return within, within * _FEWEST_BLOCKS // _MOST_BLOCKS
        each, folds = (
            _MOST_BLOCKS // len(splits),
            np.repeat(np.arange(len(splits)), [len(t) for _, t in splits]),
        )
        within = within % each if splitting.times is None else within * each // _MOST_BLOCKS
        return folds * each + within, folds

    def _each_part(self) -> list[_Part]:
        return [_Part(self._parts == part, self._part_of_block == part) for part in np.unique(self._parts)]

    def _response(self, predicted: np.ndarray, values: np.ndarray) -> np.ndarray:
        if self.metric.response == PREDICTIONS:
            return predicted
        return values if self.metric.response == PROBABILITIES else np.log(np.maximum(values, 1e-300))

    def score(self, predicted: np.ndarray, values: np.ndarray) -> Scored:
        return Scored(
            predicted, values, self.held_out.estimate(self.metric, self._response(predicted, values))
        )

    def decide(self, values: np.ndarray) -> np.ndarray:
        """The predictions that follow from probabilities, or from the values of a regression."""
        if not self._is_classes:
            return values
        costs = self.experiment.costs
        return values.argmax(axis=1) if costs is None else selection.cheapest(values, costs)

    def setting_estimates(self, contender: Contender) -> list[Estimate]:
        """To compare one learner's settings. Only decision values are calibrated for this."""
        if contender.name not in self._estimates:
            responses = [self._rough_response(contender, index) for index in range(len(contender.settings))]
            found = self.held_out.estimates(self.metric, responses)
            self._estimates[contender.name] = [each for each in found if each is not None]
        return self._estimates[contender.name]

    def _rough_response(self, contender: Contender, index: int) -> np.ndarray:
        predicted, scores = contender.outputs[index]
        if scores is None:
            return self.restored(predicted, self._with_target_params(contender, index))
        if self.experiment.scores_own_predictions:
            return predicted
        if scoring_response(contender.estimator) == PROBABILITIES:
            values = (1 - _SMOOTHING) * scores + _SMOOTHING / scores.shape[1]
        elif self.metric.response == selection.DECISION_VALUES:
            return scores
        else:
            values = self.setting(contender, index).scored.values
        return self._response(self.decide(values), values)

    @cached_property
    def _target_ranges(self) -> np.ndarray:
        """For each tested row, the least and the greatest target that its model was trained on."""
        truth = self.experiment.samples.truth
        ranges = [(truth[train].min(), truth[train].max()) for train, _ in self.splits]
        return np.repeat(ranges, [len(test) for _, test in self.splits], axis=0).T

    def restored(self, predicted: np.ndarray, params: Params) -> np.ndarray:
        """What a regressor with these parameters predicts, given what it did in the pass."""
        if LOG_TARGET not in params:
            return predicted
        limited = predicted if params.get("extrapolate") else predicted.clip(*self._target_ranges)
        return limited * params.get("smearing", 1.0)

    def _with_target_params(self, contender: Contender, index: int) -> Params:
        """A model of the logarithm may extrapolate if that helps, and gets the factor for the right mean."""
        params, predicted = contender.settings[index], contender.outputs[index].predicted
        if LOG_TARGET not in params:
            return params
        truth, weights = self.held_out.truth, self.held_out.weights
        free, held = (
            self.metric(truth, each, weights) for each in (predicted, self.restored(predicted, params))
        )
        params = params | {"extrapolate": True} if self.metric.sign * (free - held) > 0 else params
        total = weights @ self.restored(predicted, params)
        factor = float(f"{weights @ truth / total:.3g}") if total > 0 and self.metric.name != "mae" else 1
        return params if factor == 1 else params | {"smearing": factor}

    def best_setting(self, contender: Contender, left_out: np.ndarray | None = None) -> int:
        """The first setting, unless another is ahead by a standard error on the blocks not left out."""
        if len(contender.settings) == 1:
            return 0
        estimates = self.setting_estimates(contender)
        if left_out is not None:
            estimates = [each.without(left_out) for each in estimates]
        is_defined = any(not np.isnan(each.value) for each in estimates)
        return best_or_default(estimates, 0, self.metric.sign) if is_defined else 0

    def setting(self, contender: Contender, index: int) -> _Setting:
        """One setting, with the calibration or the smearing that its model would have."""
        if (contender.name, index) not in self._settings:
            self._settings[contender.name, index] = self._adjusted(contender, index)
        return self._settings[contender.name, index]

    def _adjusted(self, contender: Contender, index: int) -> _Setting:
        (predicted, scores), params = contender.outputs[index], contender.settings[index]
        if scores is None:
            params = self._with_target_params(contender, index)
            predicted = self.restored(predicted, params)
            return _Setting(Choice(params), self.score(predicted, predicted))
        truth, weights, response = (
            self.held_out.truth,
            self.held_out.weights,
            scoring_response(contender.estimator),
        )
        has_costs = self.experiment.costs is not None
        # An estimator from elsewhere is handed back as it is, if it can be.
        may_calibrate = response != PROBABILITIES or has_costs or is_exact(contender.estimator)
        calibration = (
            selection.find_flexible_calibration(truth, scores, weights, response)
            if may_calibrate and weights.any()
            else None
        )
        predicted, values = self.calibrated(predicted, scores, calibration)
        agrees = calibration is not None and self.experiment.scores_own_predictions
        agrees = agrees and selection.can_agree(truth, values, predicted, weights)
        return _Setting(Choice(params, calibration, agrees), self.score(predicted, values))

    def calibrated(
        self, predicted: np.ndarray, scores: np.ndarray, calibration: "selection.Calibration | None"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions and the probabilities of the model that would be saved."""
        values = scores if calibration is None else calibration.probabilities(scores)
        is_recalibrated = calibration is not None and not self.experiment.scores_own_predictions
        return self.decide(
            values
        ) if is_recalibrated or self.experiment.costs is not None else predicted, values

    def tuned(self, contender: Contender) -> Scored:
        """Each part's predictions are those of the setting that the other parts chose."""
        chosen = [self.best_setting(contender, blocks) for _, blocks in self._each_part()]
        return self._joined([self.setting(contender, index).scored for index in chosen])

    def _joined(self, by_part: Sequence[Scored]) -> Scored:
        if all(each is by_part[0] for each in by_part):
            return by_part[0]
        predicted, values = by_part[0].predicted.copy(), by_part[0].values.copy()
        for (rows, _), each in zip(self._each_part(), by_part):
            predicted[rows], values[rows] = each.predicted[rows], each.values[rows]
        return self.score(predicted, values)

    @property
    def _loss(self) -> str:
        """A smooth loss that stands in for the metric where weights are chosen."""
        return "log" if self._is_classes else "absolute" if self.metric.name == "mae" else "squared"

    def _averageable(self, scored: Sequence[Scored]) -> np.ndarray:
        truth = self.held_out.truth
        if self._is_classes:
            return np.array([each.values[np.arange(len(truth)), truth] for each in scored])
        return np.array([each.values - truth for each in scored]) / (np.abs(truth).max() or 1)

    def blend_gains(self, scored: Mapping[str, Scored]) -> dict[str, float]:
        """For each member of the best blend, by what share its loss would rise without that member."""
        values, weights = self._averageable([*scored.values()]), self.held_out.weights

        def best(some: np.ndarray) -> tuple[float, np.ndarray]:
            shares = selection.greedy_weights(some, weights, self._loss)
            loss = float(selection.blend_loss(np.einsum("m,mi->i", shares, some), weights, self._loss))
            return np.sqrt(loss) if self._loss == "squared" else loss, shares

        if len(scored) < 2 or not weights.any():
            return {}
        loss, shares = best(values)
        return {
            name: best(np.delete(values, place, axis=0))[0] / max(loss, 1e-300) - 1
            for place, name in enumerate(scored)
            if shares[place]
        }

    def _blend(self, scored: Mapping[str, Scored]) -> tuple[dict[str, float], Scored | None]:
        """The weights from all rows, and the predictions with weights from the other parts."""
        if len(scored) < 2 or len(parts := self._each_part()) < 2:
            return {}, None
        own, weights = [*scored.values()], self.held_out.weights
        averageable, values = self._averageable(own), np.zeros_like(own[0].values)
        if not all((weights * ~rows).any() for rows, _ in parts):
            return {}, None
        shares = selection.greedy_weights(averageable, weights, self._loss)
        if np.count_nonzero(shares) < 2:
            return {}, None
        for rows, _ in parts:
            found = selection.greedy_weights(averageable, weights * ~rows, self._loss)
            values[rows] = sum(share * each.values[rows] for share, each in zip(found, own) if share)
        members = sorted(
            ((name, share) for name, share in zip(scored, shares.tolist()) if share),
            key=lambda each: -each[1],
        )
        return dict(members), self.score(self.decide(values), values)

    def _estimate(self, scored: Scored, left_out: _Part | None) -> Estimate:
        return scored.estimate if left_out is None else scored.estimate.without(left_out.blocks)

    def _smooth_losses(self, scored: Mapping[str, Scored], left_out: _Part | None) -> np.ndarray:
        weights = self.held_out.weights if left_out is None else self.held_out.weights * ~left_out.rows
        with np.errstate(all="ignore"):
            return selection.blend_loss(self._averageable([*scored.values()]), weights, self._loss)

    def ranked(self, scored: Mapping[str, Scored], left_out: _Part | None = None) -> list[str]:
        """Best first. The smooth loss breaks ties."""
        values = [-self.metric.sign * self._estimate(each, left_out).value for each in scored.values()]
        worse = [np.inf if np.isnan(value) else float(f"{value:.11g}") for value in values]
        return [
            list(scored)[place]
            for place in np.lexsort((self._smooth_losses(scored, left_out), np.array(worse)))
        ]

    def _is_ahead(self, scored: Scored, other: Scored, left_out: _Part | None, errors: float = 1) -> bool:
        """By more than so many standard errors of the difference."""
        first, second = self._estimate(scored, left_out), self._estimate(other, left_out)
        lead = self.metric.sign * (first.value - second.value)
        return bool(lead > errors * first.paired_error(second) + 1e-12 * abs(second.value))

    def _blend_is_better(self, blend: Scored, best: Scored, left_out: _Part | None) -> bool:
        """A few large errors can hide any lead in noise, and those are what a blend guards against."""
        own, other = self._estimate(blend, left_out).value, self._estimate(best, left_out).value
        is_loss = self.metric.sign < 0 and self.experiment.costs is None
        return self._is_ahead(blend, best, left_out) or (is_loss and own < (1 - _WORTHWHILE) * other - 1e-12)

    def _pick(
        self,
        scored: Mapping[str, Scored],
        blend: Scored | None,
        favoured: Sequence[str],
        left_out: _Part | None = None,
    ) -> str:
        best = self.ranked(scored, left_out)[0]
        if blend is not None and self._blend_is_better(blend, scored[best], left_out):
            return BLEND
        for name in favoured:
            if not self._is_ahead(scored[best], scored[name], left_out, 2):
                return name
        if not self._is_classes or self.metric.response != PREDICTIONS:
            return best
        # A count of errors is noisy, so between close learners the log loss is the better guide to it.
        rivals, errors = dict(scored), 1
        if self.experiment.costs is not None:
            # A few costly errors are noisier still, and the decisions rest wholly on the probabilities.
            rivals, errors = rivals | ({BLEND: blend} if blend else {}), 2
        close = {
            n: each for n, each in rivals.items() if not self._is_ahead(scored[best], each, left_out, errors)
        }
        return list(close)[int(np.nan_to_num(self._smooth_losses(close, left_out), nan=np.inf).argmin())]

    def verdict(
        self, contenders: Sequence[Contender], may_blend: Sequence[str], favoured: Sequence[str] = ()
    ) -> Verdict:
        """Only those in `may_blend` can join a blend. A `favoured` one wins unless it is clearly behind."""
        scored = {each.name: self.tuned(each) for each in contenders}
        if all(np.isnan(each.estimate.value) for each in scored.values()):
            raise NearkinError("the metric is not defined on these rows; choose another, or add rows")
        members = {name: scored[name] for name in may_blend if name != BASELINE and BLEND not in scored}
        weights, blend = self._blend(members)
        picks = [self._pick(scored, blend, favoured, part) for part in self._each_part()]
        winner, scored = self._pick(scored, blend, favoured), scored | ({BLEND: blend} if blend else {})
        choices = {each.name: self.setting(each, self.best_setting(each)).choice for each in contenders}
        verdict = Verdict(
            scored, choices, weights, winner, picks, self._joined([scored[name] for name in picks])
        )
        by_fold = [picks[index % len(picks)] for index in range(len(self.splits))]
        return verdict if len(self.splits) == 1 else replace(verdict, picks=by_fold)
