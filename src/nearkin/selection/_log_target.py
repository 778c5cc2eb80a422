"""Learn a skewed, positive target through its logarithm."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, counted, notify, setting
from nearkin.data import (
    Data,
    Explanation,
    Learner,
    Params,
    Saved,
    SymbolicRow,
    Table,
    Vector,
    check_finite,
    check_flag,
    checked_target,
    numeric_target,
)
from nearkin.selection._estimators import fit_weighted, group_by_outer_params
from nearkin.selection._meta import TransparentWrapper
from nearkin.selection._protocols import Estimator
from nearkin.selection._rows import row_count
from nearkin.symbolic import Answers, clip

_LEAST_SKEW = 0.75
# As logarithms of a factor.
_NOTICEABLE, _FARTHEST = np.log(1.1), np.log(1000)


@dataclass(eq=False, repr=False)
class LogTarget(RegressorMixin, TransparentWrapper):
    """A regressor that is fitted on the logarithm of the target. It has the inner regressor's attributes.

    Parameters
    ----------
    learner : regressor
        A copy is fitted.
    smearing : float, default=1.0
        A factor on the predictions, which otherwise aim at the geometric mean (Duan 1983).
    extrapolate : bool, default=False
        Whether predictions may leave the range of the training targets, by up to a factor of 1,000. The
        exponential turns a small extrapolation into a large one, which suits only steady growth.
    """

    learner: Estimator
    _: KW_ONLY
    smearing: float = 1.0
    extrapolate: bool = False

    _limits: Annotated[np.ndarray, Saved(shape=(2,), finite=True)] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.positive_only = False, True
        return tags

    def _check_params(self) -> None:
        check_finite("smearing", self.smearing, 0, above=True)
        check_flag("extrapolate", self.extrapolate)

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Fit the learner on the logarithm of y, which must be above zero."""
        self._check_params()
        logs = _logarithm(y, row_count(X))
        self._limits = _limits_of(logs)
        self._adopt(fit_weighted(clone(self.learner), X, logs, sample_weight))  # type: ignore[arg-type]
        return self

    def predict(self, X: Data) -> np.ndarray:
        """Return the prediction for each row, in the target's own unit."""
        logs = self._model.predict(X)
        if count := np.count_nonzero(np.abs(logs - self._limited(logs, self._limits)) > _NOTICEABLE):
            advice = (
                "" if self.extrapolate else f"; to follow a trend, train with {setting('extrapolate', True)}"
            )
            notify(f"the prediction for {counted(int(count), 'row')} is held to the training range{advice}")
        return self._restored(logs, self._limits)

    def _limited(self, logs: np.ndarray, limits: np.ndarray) -> np.ndarray:
        slack = _FARTHEST * self.extrapolate
        return np.clip(logs, limits[0] - slack, limits[1] + slack)

    def _restored(self, logs: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return self.smearing * np.exp(self._limited(logs, limits))

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the logarithm that the learner predicts for one row."""
        own = super().explain(X, row)
        logs, meaning = np.array(own.prediction), f"{own.meaning}, as a natural logarithm"
        if self._limited(logs, self._limits) != logs:
            meaning += ", before it is held to the training targets' range"
        return replace(own, prediction=float(self._restored(logs, self._limits)), meaning=meaning)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        low, high = self._limited(np.array([-np.inf, np.inf]), self._limits)
        return Answers(self.smearing * clip(super()._symbolic(row).prediction, low, high).exp())

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        return super().default_grid(table, _logarithm(y, len(table)))

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        logs, outputs = _logarithm(y, len(y)), {}
        for outer, members, inner in group_by_outer_params(candidates, "learner__"):
            setting = self.with_params(outer)
            setting._check_params()
            assert isinstance(setting.learner, Learner)
            for member, output in zip(members, setting.learner.sweep(inner, train, logs, weights, test)):
                outputs[member] = setting._restored(output, _limits_of(logs))
        return [outputs[index] for index in range(len(candidates))]

    def summary(self) -> str:
        factor = "" if self.smearing == 1 else f"{self.smearing:g} * "
        return f"The prediction is {factor}exp(y), where y is what this model gives:\n{self._model}"


def _logarithm(y: Vector, count: int) -> np.ndarray:
    values = numeric_target(checked_target(y, count))
    if values.min() <= 0:
        raise NearkinError(f"log_target needs a target above zero, and it goes down to {values.min():g}")
    return np.log(values)


def _limits_of(logs: np.ndarray) -> np.ndarray:
    return np.array([logs.min(), logs.max()])


def is_skewed(y: np.ndarray) -> bool:
    """Whether the target is positive, and has a long tail that the logarithm would shorten."""
    if y.min() <= 0 or y.min() == y.max():
        return False
    own, of_logs = _skewness(y / y.max()), _skewness(np.log(y))
    return own > max(_LEAST_SKEW, abs(of_logs))


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
