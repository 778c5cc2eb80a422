"""The result of testing one learner."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import CLASSIFICATION, Params, to_jsonable
from nearkin.selection import METRICS
from nearkin.workflow._cautions import DominantRow, caution_fields
from nearkin.workflow._importance import Importance
from nearkin.workflow._outcomes import Outcomes
from nearkin.workflow._result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The result of `evaluate`: how well one learner predicts held-out rows. Print it to read it.

    Each test score is also an attribute, such as `accuracy`, `kappa`, `rmse`, `mae` or `r2`. A cut-off
    adds `recall`, `precision` and `share`, and intervals add `coverage` and `width`.

    Attributes
    ----------
    learner : str
        The learner's name.
    task : str
        "classification" or "regression".
    method : str
        How the rows were split, in words.
    n_rows : int
        The number of rows of X that have a target.
    metric : str
        The name of the main score, which tuning went by.
    std_error : float
        The standard error of the main score.
    scores, train_scores : dict
        The scores on the held-out rows, and those of `model` on its own training rows.
    params : dict
        The settings that tuning chose for `model`.
    model : estimator
        The learner fitted on all rows, or on the training part of a hold-out.
    rows : ndarray
        The index of each tested row, in X or in the test rows.
    actual, weights, predicted : ndarray
        The target, weight and prediction of each tested row.
    seed : int
        The seed that was used.
    classes : ndarray or None
        The sorted class labels. This and the following attributes are None for regression.
    confusion : ndarray or None
        The confusion matrix, indexed as `[actual, predicted]`. It is None beyond 1,000 classes.
    per_class : dict or None
        For each class, its "precision", "recall", "f1" and number of "rows".
    dominant_row : object or None
        For regression, a row that makes up most of the error, as in `Comparison`.
    positive : class or None
        The class that `gains` and `calibration` are about.
    probabilities : ndarray of shape (n_tested, n_classes) or None
        The held-out probabilities, if the learner gives any.
    intervals : ndarray of shape (n_tested, 2) or None
        The low and high end of each tested row's interval.
    cutoff, interval : dict or None
        What was asked of a cut-off or of intervals, and what they reached.
    importance : Importance or None
        How much each column matters, on some of the held-out rows. It is None if that would take too long.
    selected : list of str or None
        The columns that `model` has chosen, if it selects any.
    baseline : float
        The main score of a model that ignores the columns. `beats_baseline` says whether `model` is ahead of
        it by more than two standard errors.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> nk.evaluate("knn", X, y).confusion.sum(axis=1).tolist()
    [50, 50, 50]
    """

    learner: str
    task: str
    method: str
    n_rows: int
    metric: str
    std_error: float
    scores: dict[str, float]
    train_scores: dict[str, float]
    params: Params
    model: Any
    rows: np.ndarray
    actual: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray
    seed: int
    classes: np.ndarray | None = None
    confusion: np.ndarray | None = None
    per_class: dict[Hashable, dict[str, float]] | None = None
    dominant_row: DominantRow | None = None
    positive: Hashable = None
    probabilities: np.ndarray | None = None
    intervals: np.ndarray | None = None
    cutoff: Params | None = None
    interval: Params | None = None
    importance: Importance | None = None
    selected: list[str] | None = None
    baseline: float = np.nan
    _outcomes: Outcomes | None = None

    _shown_as = "evaluation"

    @property
    def beats_baseline(self) -> bool:
        sign = METRICS[self.metric].sign if self.metric in METRICS else -1
        return bool(sign * (self.scores[self.metric] - self.baseline) > 2 * np.nan_to_num(self.std_error))

    @property
    def gains(self) -> pl.DataFrame | None:
        """The tested rows by tenths, from the likeliest to be `positive` down; None without scores.

        Its columns are `tenth`, its `rows`, the `positives` among them, their `rate`, its `lift` over the
        rate of all rows, and the `gain`: the share of all positives in this tenth and those above.
        """
        scores = self._outcomes and self._outcomes.class_scores
        return pl.DataFrame(scores.gains()) if scores and scores.has_both else None

    @property
    def calibration(self) -> pl.DataFrame | None:
        """Each `tenth` with its `predicted` and `actual` share of `positive`; None without probabilities."""
        scores = self._outcomes and self._outcomes.class_scores
        return (
            pl.DataFrame(scores.calibration())
            if scores and scores.has_both and scores.are_probabilities
            else None
        )

    def __getattr__(self, name: str) -> float:
        if name in self.__dict__.get("scores", ()):
            return self.scores[name]
        raise AttributeError(f"an evaluation has no {name!r}")

    def to_dict(self) -> Params:
        names = ("learner", "task", "method", "n_rows", "metric", "params")
        fields = {name: getattr(self, name) for name in names} | {"n_tested": len(self.rows), **self.scores}
        fields |= {"std_error": self.std_error, "train": self.train_scores, "baseline": self.baseline}
        if self.task == CLASSIFICATION:
            fields |= {"classes": self.classes, "per_class": self.per_class, "confusion": self.confusion}
        if self.dominant_row is not None:
            fields["dominant_row"] = caution_fields(self.dominant_row)
        for name in ("gains", "calibration"):
            if (table := getattr(self, name)) is not None:
                fields |= {"positive": self.positive, name: table.to_dicts()}
        fields |= {name: own for name in ("cutoff", "interval", "selected") if (own := getattr(self, name))}
        return to_jsonable(fields | {"importance": self.importance and self.importance.to_dict()})
