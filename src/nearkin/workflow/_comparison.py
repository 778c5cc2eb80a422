"""The result of a comparison."""

from dataclasses import asdict, dataclass, field
from typing import Any

from nearkin.data import Params, to_jsonable
from nearkin.workflow._cautions import DominantRow, RareClass, caution_fields
from nearkin.workflow._finding import Finding
from nearkin.workflow._importance import Importance
from nearkin.workflow._outcomes import Outcomes
from nearkin.workflow._result import Result


@dataclass(frozen=True)
class RankedLearner:
    """One learner's place in a `Comparison`.

    Attributes
    ----------
    learner : str
        The learner's name, or "blend".
    score, std_error : float
        Its score on the held-out rows, and the standard error of that score. A learner that was dropped is
        placed by how far it was behind on the rows that it did predict.
    params : dict
        The settings that were chosen for it. For a blend, the weight of each member.
    size : float or None
        The mean size of the folds' models, or None for an estimator from another library.
    size_unit : str or None
        What `size` counts, such as "leaves".
    seconds : float
        The time of all its tuning, fitting and predicting.
    within_noise : bool
        Whether its difference from the first in the ranking is too small to be significant.
    p_value : float
        The p-value of that difference. It is 1 for the first itself.
    dropped : str or None
        When it was given up, such as "after 4 folds", or None if it ran to the end.
    target_params : dict
        If it did best on the logarithm of the target, the further settings that `nearkin.learner` takes.
    """

    learner: str
    score: float
    std_error: float
    params: Params
    size: float | None
    size_unit: str | None
    seconds: float
    within_noise: bool
    p_value: float = 1.0
    dropped: str | None = None
    target_params: Params = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The result of `compare`: how the learners rank, and the chosen model. Print it to read it.

    Attributes
    ----------
    task : str
        "classification" or "regression".
    metric : str
        The name of the score.
    higher_is_better : bool
        The direction of the score.
    n_rows : int
        The number of rows that have a target.
    method : str
        How the rows were split, in words.
    effort : str
        How time was saved, or an empty string.
    ranking : list
        The learners, best first. Each has `learner`, `score`, `std_error`, `params`, `size`, `size_unit`,
        `seconds`, `dropped`, `p_value`, and `within_noise`, which says that it is not significantly behind
        the first.
    winner : str
        The name of the chosen learner, or "blend".
    best_estimator_ : estimator
        That model, with its tuned settings, fitted on all rows. A classifier's probabilities are calibrated.
    score, std_error : float
        The score to expect of the winner on new rows, and its standard error. It counts the choosing: the
        model that is scored on a fold was picked without that fold's results.
    picks : dict
        The number of folds for which each learner was picked. A lone fold counts as five parts.
    beats_baseline : bool
        Whether `score` is significantly better than that of a model that ignores the columns.
    failed : dict
        The reason for each learner that could not be fitted, and so is not in the ranking.
    seed : int
        The seed that was used.
    nested : bool
        Whether the scores come from nested cross-validation.
    readable : str or None
        The best learner whose model is small enough for a person to read.
    rare_class : object or None
        If a class is rare, its `label`, `share`, `recall` and `precision`, with `baseline_recall` and
        `baseline_precision`.
    dominant_row : object or None
        If one row makes up most of a regression's error, its `row`, `share`, `actual` and `predicted` value,
        and the `score_without` it.
    importance : Importance or None
        How much each column matters to the winner, on some of the held-out rows. It is None if that would
        take too long.
    cutoff, interval : dict or None
        What was asked of a cut-off or of intervals, and what they reached on held-out rows.
    warnings : list
        Those warnings of `describe` whose mends would change this result.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> [entry.learner for entry in nk.compare(X, y, learners=["knn"], folds=3).ranking]
    ['knn', 'baseline']
    """

    task: str
    metric: str
    higher_is_better: bool
    n_rows: int
    method: str
    effort: str
    ranking: list[RankedLearner]
    winner: str
    best_estimator_: Any
    score: float
    std_error: float
    picks: dict[str, int]
    beats_baseline: bool
    failed: dict[str, str]
    seed: int
    nested: bool = False
    readable: str | None = None
    rare_class: RareClass | None = None
    dominant_row: DominantRow | None = None
    importance: Importance | None = None
    cutoff: Params | None = None
    interval: Params | None = None
    warnings: list[Finding] = field(default_factory=list)
    _outcomes: Outcomes | None = None

    _shown_as = "comparison"

    def to_dict(self) -> Params:
        fields = {name: value for name, value in vars(self).items() if "_" not in (name[0], name[-1])}
        fields["warnings"] = [*map(asdict, self.warnings)]
        fields |= {name: caution_fields(fields[name]) for name in ("rare_class", "dominant_row")}
        fields["importance"] = self.importance and self.importance.to_dict()
        return to_jsonable(fields | {"ranking": [asdict(entry) for entry in self.ranking]})


@dataclass(frozen=True, eq=False, repr=False)
class Standings(Result):
    """The ranking of a comparison that was interrupted."""

    metric: str
    method: str
    ranking: list[RankedLearner]

    _shown_as = "standings"
