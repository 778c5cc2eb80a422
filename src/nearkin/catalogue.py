"""The learners that have a name. One line here adds a learner to the command line, `nk.learner`, `compare`,
model files and the contract tests.

Classes are named as text and imported on demand, so a command loads only the family that it uses.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from nearkin._runtime import NearkinError, import_module, listing, unknown

if TYPE_CHECKING:
    from nearkin.data import Learner


@dataclass(frozen=True)
class Entry:
    """A class that the package `nearkin.<package>` exports, with the parameters that its name stands for."""

    package: str
    class_name: str
    params: dict[str, object] = field(default_factory=dict)
    # It reads only numbers, dates and categories.
    needs_flat_columns: bool = True
    # `compare` includes it unless told which learners to try.
    is_compared: bool = True
    # It reads only some columns of wide sparse rows, so `compare` leaves it out there.
    needs_few_sparse_columns: bool = False
    # A comparison runs the learners in this order, cheapest first.
    turn: int = 9
    # Its time grows about as this power of the rows.
    growth: float = 1.1
    # It gains more than others from further rows, so its place on a sample tells little.
    needs_many_rows: bool = False
    # Up to this `model_size`, a person can read the printed model.
    readable_size: int = 0
    # About how many rows it predicts in the time that a fit takes for each training row.
    predictions_per_fit: float = 1

    def import_class(self) -> "type[Learner]":
        return getattr(import_module(f"nearkin.{self.package}"), self.class_name)


_RAW: dict[str, object] = {"preprocess": True}
_SCALED = _RAW | {"scale": "zscore"}
_LIKE_C45 = _RAW | {
    "criterion": "gain_ratio",
    "categorical_split": "multiway",
    "min_samples_leaf": 2,
    "pruning": "pessimistic",
}
_PRUNED = _RAW | {"min_samples_leaf": 4, "pruning": "validation"}
_SVM = _SCALED | {"landmarks": "auto"}

_baseline = partial(Entry, "baseline", needs_flat_columns=False, turn=0)
_linear = partial(Entry, "linear", turn=1, readable_size=300, predictions_per_fit=2)
_tree = partial(Entry, "trees", turn=2, readable_size=100, predictions_per_fit=4)
_boosting = partial(
    Entry, "boosting", params=_RAW, turn=4, growth=1.0, needs_many_rows=True, predictions_per_fit=30
)
_forest = partial(Entry, "forests", params=_RAW, turn=5, predictions_per_fit=2.5)
_kernel = partial(
    Entry, "svm", params=_RAW, needs_few_sparse_columns=True, turn=6, growth=1.0, predictions_per_fit=10
)
_knn = partial(
    Entry,
    "neighbors",
    params=_RAW | {"scale": "range"},
    needs_flat_columns=False,
    turn=7,
    predictions_per_fit=0,
)
_svm = partial(Entry, "svm", needs_flat_columns=False, turn=8, growth=1.7)

CATALOGUE = {
    "classification": {
        "baseline": _baseline("BaselineClassifier"),
        "knn": _knn("KNeighborsClassifier"),
        "tree": _tree("DecisionTreeClassifier", _LIKE_C45),
        "rules": Entry("rules", "RuleClassifier", _RAW, turn=3, readable_size=50, predictions_per_fit=20),
        "forest": _forest("RandomForestClassifier"),
        "bayes": Entry("bayes", "NaiveBayes", _RAW, turn=1),
        "logistic": _linear("LogisticRegression", _SCALED),
        "svm": _svm("SVC", _SVM),
        "kernel": _kernel("LearnedKernelClassifier"),
        "boosting": _boosting("BoostedTreesClassifier"),
        "version-space": Entry("concepts", "VersionSpace", is_compared=False),
    },
    "regression": {
        "baseline": _baseline("BaselineRegressor"),
        "knn": _knn("KNeighborsRegressor"),
        "tree": _tree("DecisionTreeRegressor", _PRUNED),
        "forest": _forest("RandomForestRegressor"),
        "linear": _linear("LinearRegression", _RAW),
        "ridge": _linear("Ridge", _SCALED),
        "lasso": _linear("Lasso", _SCALED),
        "svm": _svm("SVR", _SVM | {"scale_target": True}),
        "kernel": _kernel("LearnedKernelRegressor"),
        "boosting": _boosting("BoostedTreesRegressor"),
    },
}

# What a named regressor takes on top of its own parameters.
TARGET_PARAMS = ("log_target", "smearing", "extrapolate")
NAMES = list(dict.fromkeys(name for entries in CATALOGUE.values() for name in entries))
BY_CLASS_NAME = {entry.class_name: entry for entries in CATALOGUE.values() for entry in entries.values()}


def packages_of(learners: Iterable[object] | None) -> list[str]:
    """The packages that hold these names or estimators; None stands for those that `compare` tries."""
    entries = [item for entries in CATALOGUE.values() for item in entries.items()]
    if learners is None:
        return [entry.package for _, entry in entries if entry.is_compared]
    names = {each.lower() if isinstance(each, str) else type(each).__name__ for each in learners}
    return [entry.package for name, entry in entries if names & {name, entry.class_name}]


def _find_entry(name: str, task: str) -> Entry:
    if task not in list(CATALOGUE):
        raise unknown("task", task, CATALOGUE)
    entries, key = CATALOGUE[task], str(name).lower()
    if key in entries:
        return entries[key]
    for other in CATALOGUE:
        if key in CATALOGUE[other]:
            raise NearkinError(
                f"{key} is a learner for {other}; for {task} choose from {listing(entries, 12)}"
            )
    raise unknown("learner", name, entries)


def learner(name: str, task: str = "classification", **params: object) -> "Learner":
    """Make the unfitted estimator that the command line uses under a name.

    Parameters
    ----------
    name : str
        A value of `--learner`, such as "knn", "tree" or "svm".
    task : {"classification", "regression"}, default="classification"
        What the estimator is to predict.
    **params
        Parameters to set, on top of those that the name stands for. For regression, `log_target=True` makes
        the learner fit the logarithm of the target, with `smearing` and `extrapolate` as in the manual.

    Returns
    -------
    estimator
        A scikit-learn estimator, ready for `fit`.

    Examples
    --------
    >>> learner("knn", n_neighbors=3)
    KNeighborsClassifier(n_neighbors=3, preprocess=True, scale='range')
    """
    entry = _find_entry(name, task)
    estimator = entry.import_class()(**entry.params)
    logs = {key: params.pop(key) for key in TARGET_PARAMS if key in params and task == "regression"}
    # Whole parameters first, so that `kernel__length_scale` finds the kernel that is given with it.
    for key in sorted(params, key=lambda key: key.count("__")):
        if key not in estimator.get_params():
            raise unknown(f"parameter of {name}:", key, estimator.get_params())
        estimator.set_params(**{key: params[key]})
    if logs.pop("log_target", False):
        return import_module("nearkin.selection").LogTarget(estimator, **logs)
    if logs:
        raise NearkinError(f"{listing(logs)} applies to a model of the logarithm; set log_target too")
    return estimator
