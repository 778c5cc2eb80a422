"""The learners that have a name. One line here adds a learner to the command line, `nk.learner`, `compare`,
model files and the contract tests.

Classes are named as text and imported on demand, so a command loads only the family that it uses.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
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

    def import_class(self) -> "type[Learner]":
        return getattr(import_module(f"nearkin.{self.package}"), self.class_name)


_LIKE_C45: dict[str, object] = {
    "criterion": "gain_ratio",
    "categorical_split": "multiway",
    "min_samples_leaf": 2,
    "pruning": "pessimistic",
}
_SCALED_SVM: dict[str, object] = {"scale": "zscore", "landmarks": "auto"}

CATALOGUE = {
    "classification": {
        "baseline": Entry("baseline", "BaselineClassifier", needs_flat_columns=False),
        "knn": Entry("neighbors", "KNeighborsClassifier", {"scale": "range"}, needs_flat_columns=False),
        "tree": Entry("trees", "DecisionTreeClassifier", _LIKE_C45),
        "rules": Entry("rules", "RuleClassifier"),
        "forest": Entry("forests", "RandomForestClassifier"),
        "bayes": Entry("bayes", "NaiveBayes"),
        "logistic": Entry("linear", "LogisticRegression", {"scale": "zscore"}),
        "svm": Entry("svm", "SVC", _SCALED_SVM, needs_flat_columns=False),
        "kernel": Entry("svm", "LearnedKernelClassifier", needs_few_sparse_columns=True),
        "boosting": Entry("boosting", "BoostedTreesClassifier"),
        "version-space": Entry("concepts", "VersionSpace", is_compared=False),
    },
    "regression": {
        "baseline": Entry("baseline", "BaselineRegressor", needs_flat_columns=False),
        "knn": Entry("neighbors", "KNeighborsRegressor", {"scale": "range"}, needs_flat_columns=False),
        "tree": Entry("trees", "DecisionTreeRegressor", {"min_samples_leaf": 4, "pruning": "validation"}),
        "forest": Entry("forests", "RandomForestRegressor"),
        "linear": Entry("linear", "LinearRegression"),
        "ridge": Entry("linear", "Ridge", {"scale": "zscore"}),
        "lasso": Entry("linear", "Lasso", {"scale": "zscore"}),
        "svm": Entry("svm", "SVR", _SCALED_SVM | {"scale_target": True}, needs_flat_columns=False),
        "kernel": Entry("svm", "LearnedKernelRegressor", needs_few_sparse_columns=True),
        "boosting": Entry("boosting", "BoostedTreesRegressor"),
    },
}

NAMES = list(dict.fromkeys(name for entries in CATALOGUE.values() for name in entries))
BY_CLASS_NAME = {entry.class_name: entry for entries in CATALOGUE.values() for entry in entries.values()}

# Strong on most data, so it wins a comparison unless another is clearly ahead.
FAVOURITES = {"classification": "svm", "regression": "ridge"}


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
        Parameters to set, on top of those that the name stands for.

    Returns
    -------
    estimator
        A scikit-learn estimator, ready for `fit`.

    Examples
    --------
    >>> learner("knn", n_neighbors=3)
    KNeighborsClassifier(n_neighbors=3, scale='range')
    """
    entry = _find_entry(name, task)
    estimator = entry.import_class()(**entry.params)
    # Whole parameters first, so that `kernel__length_scale` finds the kernel that is given with it.
    for key in sorted(params, key=lambda key: key.count("__")):
        if key not in estimator.get_params():
            raise unknown(f"parameter of {name}:", key, estimator.get_params())
        estimator.set_params(**{key: params[key]})
    return estimator
