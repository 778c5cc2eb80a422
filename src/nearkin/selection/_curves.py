"""Training and test score against complexity, and against the number of rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from nearkin._runtime import NearkinError
from nearkin.data import Data, Params, Vector
from nearkin.selection._estimators import clone_with, routing_is_enabled
from nearkin.selection._protocols import Cluster, Estimator, Folds, SingleScoring
from nearkin.selection._routing import Routes, is_multimetric, requested_routes, router
from nearkin.selection._scoring import CandidateScorer, checked_samples


def _routes(
    owner: str,
    estimator: Estimator,
    cv: Folds,
    scoring: SingleScoring,
    groups: Vector | None,
    params: Params | None,
    fit_method: str = "fit",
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
    estimator: Estimator,
    X: Data,
    y: Vector | None,
    *,
    param_name: str,
    param_range: Iterable[object],
    groups: Vector | None = None,
    cv: Folds = None,
    scoring: SingleScoring = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: Params | None = None,
    cluster: Cluster = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute training and test scores for several values of one parameter.

    The results are those of scikit-learn's function, but nearkin's learners share work between the values.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    X : table or list of items
        The rows to learn from.
    y : array-like of shape (n_rows,)
        The target of each row.
    param_name : str
        The parameter to vary.
    param_range : iterable
        The values to try.
    groups : array-like of shape (n_rows,), optional
        The group of each row, for a splitter such as `GroupKFold`.
    cv : int, splitter or iterable of splits, optional
        The cross-validation folds. The default is five, stratified for a classifier.
    scoring : str or callable, optional
        One scikit-learn scorer or its name. The default is the estimator's `score`.
    n_jobs : int, optional
        The number of threads. The default is one for each core.
    pre_dispatch : int or str
        Accepted for compatibility with scikit-learn, and ignored.
    verbose : int
        Accepted for compatibility with scikit-learn, and ignored.
    error_score : float or "raise", default=nan
        The score of a fit that fails, or "raise" to stop at it.
    params : dict, optional
        Further arguments for `fit`. With metadata routing enabled, each goes wherever it was requested.
    cluster : str or Dask client, optional
        Run the fits on a Dask cluster: a scheduler's address, a client, or "local".

    Returns
    -------
    train_scores : ndarray of shape (n_values, n_folds)
        The scores on the training rows.
    test_scores : ndarray of shape (n_values, n_folds)
        The scores on the held-out rows.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> knn = nk.KNeighborsClassifier()
    >>> train, test = validation_curve(knn, X, y, param_name="n_neighbors", param_range=[1, 11])
    >>> test.mean(axis=1).round(2)
    array([0.96, 0.98])
    """
    routes = _routes("validation_curve", estimator, cv, scoring, groups, params)
    samples = checked_samples(estimator, X, y)
    scorer = CandidateScorer(estimator, samples, cv, scoring, routes, True, error_score)
    candidates = [{param_name: value} for value in param_range]
    for candidate in candidates[:1]:
        clone_with(estimator, candidate)
    scores = scorer.run(candidates, n_jobs, cluster).values
    return scores["train_score"], scores["test_score"]


def learning_curve(
    estimator: Estimator,
    X: Data,
    y: Vector | None,
    *,
    groups: Vector | None = None,
    train_sizes: ArrayLike = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Folds = None,
    scoring: SingleScoring = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: int | np.random.RandomState | None = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: Params | None = None,
    cluster: Cluster = None,
) -> tuple[np.ndarray, ...]:
    """Compute training and test scores for growing numbers of training rows, as scikit-learn does.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    X : table or list of items
        The rows to learn from.
    y : array-like of shape (n_rows,)
        The target of each row.
    train_sizes : array-like, default=(0.1, 0.325, 0.55, 0.775, 1.0)
        Shares of the training rows, or whole numbers of rows.
    exploit_incremental_learning : bool, default=False
        Whether to train with `partial_fit`, if the estimator has it.
    shuffle : bool, default=False
        Whether to shuffle the training rows. Each fit takes the first rows of its fold, so set this if the
        rows are sorted.
    random_state : int or RandomState, optional
        The seed for `shuffle`.
    return_times : bool, default=False
        Whether to return the times too.
    groups : array-like of shape (n_rows,), optional
        The group of each row, for a splitter such as `GroupKFold`.
    cv : int, splitter or iterable of splits, optional
        The cross-validation folds. The default is five, stratified for a classifier.
    scoring : str or callable, optional
        One scikit-learn scorer or its name. The default is the estimator's `score`.
    n_jobs : int, optional
        The number of threads. The default is one for each core.
    pre_dispatch : int or str
        Accepted for compatibility with scikit-learn, and ignored.
    verbose : int
        Accepted for compatibility with scikit-learn, and ignored.
    error_score : float or "raise", default=nan
        The score of a fit that fails, or "raise" to stop at it.
    params : dict, optional
        Further arguments for `fit`. With metadata routing enabled, each goes wherever it was requested.
    cluster : str or Dask client, optional
        Run the fits on a Dask cluster: a scheduler's address, a client, or "local".

    Returns
    -------
    sizes : ndarray of shape (n_sizes,)
        The numbers of training rows.
    train_scores : ndarray of shape (n_sizes, n_folds)
        The scores on the training rows.
    test_scores : ndarray of shape (n_sizes, n_folds)
        The scores on the held-out rows.
    fit_times, score_times : ndarray of shape (n_sizes, n_folds)
        Only with `return_times`. The fit times include the scoring, so the score times are zero.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> sizes, train, test = learning_curve(nk.KNeighborsClassifier(), X, y, shuffle=True, random_state=0)
    >>> sizes.tolist(), test.shape
    ([12, 39, 66, 93, 120], (5, 5))
    """
    is_incremental = exploit_incremental_learning and hasattr(estimator, "partial_fit")
    fit_method = "partial_fit" if is_incremental else "fit"
    routes = _routes("learning_curve", estimator, cv, scoring, groups, params, fit_method)
    samples = checked_samples(estimator, X, y)
    scorer = CandidateScorer(estimator, samples, cv, scoring, routes, True, error_score)
    splits = scorer.splits
    sizes = _row_counts(np.asarray(train_sizes), len(splits[0][0]))
    if shuffle:
        random = check_random_state(random_state)
        splits = [(random.permutation(train), test) for train, test in splits]
    scorer.splits = [(train[:size], test) for size in sizes for train, test in splits]
    scores = scorer.run([{}], n_jobs, cluster, sizes if is_incremental else None)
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
