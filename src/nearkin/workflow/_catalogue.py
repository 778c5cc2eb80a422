"""The learners that the command line knows by name."""

from dataclasses import dataclass, field
from typing import Any

from nearkin._runtime import NearkinError, import_module, listing, unknown
from nearkin.data import CLASSIFICATION, REGRESSION, check_task


@dataclass(frozen=True)
class Recipe:
    # Imported on demand: a command pays only for the family that it uses.
    package: str
    class_name: str
    params: dict[str, Any] = field(default_factory=dict)
    # It reads only numbers, dates and categories.
    needs_flat_columns: bool = True
    is_compared: bool = True


_LIKE_C45 = {
    "criterion": "gain_ratio",
    "categorical_split": "multiway",
    "min_samples_leaf": 2,
    "pruning": "pessimistic",
}

CATALOGUE = {
    CLASSIFICATION: {
        "baseline": Recipe("baseline", "BaselineClassifier", needs_flat_columns=False),
        "knn": Recipe("neighbors", "KNeighborsClassifier", {"scale": "range"}, needs_flat_columns=False),
        "tree": Recipe("trees", "DecisionTreeClassifier", _LIKE_C45),
        "rules": Recipe("rules", "RuleClassifier"),
        "logistic": Recipe("linear", "LogisticRegression", {"scale": "zscore"}),
        "svm": Recipe("svm", "SVC", {"scale": "zscore"}, needs_flat_columns=False),
        "version-space": Recipe("concepts", "VersionSpace", is_compared=False),
    },
    REGRESSION: {
        "baseline": Recipe("baseline", "BaselineRegressor", needs_flat_columns=False),
        "knn": Recipe("neighbors", "KNeighborsRegressor", {"scale": "range"}, needs_flat_columns=False),
        "tree": Recipe("trees", "DecisionTreeRegressor", {"min_samples_leaf": 4, "pruning": "validation"}),
        "linear": Recipe("linear", "LinearRegression"),
        "ridge": Recipe("linear", "Ridge", {"scale": "zscore"}),
        "lasso": Recipe("linear", "Lasso", {"scale": "zscore"}),
        "svm": Recipe("svm", "SVR", {"scale": "zscore", "scale_target": True}, needs_flat_columns=False),
    },
}

# Strong on most data, so it wins a comparison unless another is clearly ahead.
FAVOURITES = {CLASSIFICATION: "svm", REGRESSION: "ridge"}


def find_recipe(name: str, task: str) -> Recipe:
    recipes, key = CATALOGUE[check_task(task)], str(name).lower()
    if key in recipes:
        return recipes[key]
    for other in CATALOGUE:
        if key in CATALOGUE[other]:
            raise NearkinError(
                f"{key} is a learner for {other}; for {task} choose from {listing(recipes, 12)}"
            )
    raise unknown("learner", name, recipes)


def learner(name: str, task: str = CLASSIFICATION, **params: Any) -> Any:
    """The unfitted estimator that the command line uses under `name`, with `params` changed.

    >>> learner("knn", n_neighbors=3)
    KNeighborsClassifier(n_neighbors=3, scale='range')
    """
    recipe = find_recipe(name, task)
    estimator = getattr(import_module(f"nearkin.{recipe.package}"), recipe.class_name)(**recipe.params)
    # Whole parameters first, so that `kernel__length_scale` finds the kernel that is given with it.
    for key in sorted(params, key=lambda key: key.count("__")):
        if key not in estimator.get_params():
            raise unknown(f"parameter of {name}:", key, estimator.get_params())
        estimator.set_params(**{key: params[key]})
    return estimator
