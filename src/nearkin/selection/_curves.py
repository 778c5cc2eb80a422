"""Training and test score against complexity, and against the number of rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from nearkin._runtime import NearkinError
from nearkin.selection._fold import configured
from nearkin.selection._pipelines import routing_is_enabled
from nearkin.selection._routing import Routes, is_multimetric, requested_routes, router
from nearkin.selection._scoring import Scoring
from nearkin.selection._search import checked_splits, examples_for


def _routes(
    owner: str, estimator: Any, cv: Any, scoring: Any, groups: Any, params: Any, fit_method: str = "fit"
) -> Routes:
    """Without metadata routing, `params` go to the fits alone."""
    if is_multimetric(scoring):
        raise NearkinError("a curve has one score; give one name or scorer")
    if not routing_is_enabled():
        return Routes(dict(params or {}), {"groups": groups})
    routing = router(owner, estimator, cv, scoring, fit_method)
    routes = requested_routes(routing, estimator, scoring, params or {}, fit_method)
    return routes if groups is None else replace(routes, split=routes.split | {"groups": groups})


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
    cluster: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Training and test scores, each (values, folds), as in scikit-learn but from one sweep a fold."""
    routes = _routes("validation_curve", estimator, cv, scoring, groups, params)
    examples = examples_for(estimator, X, y)
    judge = Scoring(estimator, examples, scoring, routes, with_train=True, error_score=error_score)
    candidates = [{param_name: value} for value in param_range]
    for candidate in candidates[:1]:
        configured(estimator, candidate)
    scores = judge.run(
        candidates, checked_splits(cv, estimator, examples, routes.split), n_jobs, cluster
    ).values
    return scores["train_score"], scores["test_score"]


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
    cluster: Any = None,
) -> tuple[np.ndarray, ...]:
    """The numbers of training rows, and training and test scores, each (sizes, folds), as in scikit-learn.

    Each fit takes the first rows of its fold, so give `shuffle=True` if the rows are sorted.
    """
    is_incremental = exploit_incremental_learning and hasattr(estimator, "partial_fit")
    fit_method = "partial_fit" if is_incremental else "fit"
    routes = _routes("learning_curve", estimator, cv, scoring, groups, params, fit_method)
    examples = examples_for(estimator, X, y)
    judge = Scoring(estimator, examples, scoring, routes, with_train=True, error_score=error_score)
    splits = checked_splits(cv, estimator, examples, routes.split)
    sizes = _row_counts(np.asarray(train_sizes), len(splits[0][0]))
    if shuffle:
        random = check_random_state(random_state)
        splits = [(random.permutation(train), test) for train, test in splits]
    shortened = [(train[:size], test) for size in sizes for train, test in splits]
    scores = judge.run([{}], shortened, n_jobs, cluster, sizes if is_incremental else None)
    tables = [scores.values["train_score"], scores.values["test_score"]]
    tables += [scores.seconds, np.zeros_like(scores.seconds)] if return_times else []
    return sizes, *(table.reshape(len(sizes), -1) for table in tables)


def _row_counts(sizes: np.ndarray, most: int) -> np.ndarray:
    are_shares = sizes.dtype.kind == "f"
    if not sizes.size or sizes.min() <= 0 or sizes.max() > (1 if are_shares else most):
        raise NearkinError(
            f"train_sizes must be shares above 0 and up to 1, or whole numbers from 1 to {most}"
        )
    return np.unique(np.maximum((sizes * most).astype(np.int64), 1) if are_shares else sizes)
