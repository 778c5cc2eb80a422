"""Train, tune and test a recommender, starting from settings that predict well."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, counted, notify, option, quietly, track, unknown
from nearkin.data import Data, Params, Vector, check_number
from nearkin.recommend import NeighborRecommender, Ratings, as_pairs, check_params, top_lists
from nearkin.selection import METRICS, HeldOut, Samples, Split, Splitting, Tuner, tested_rows
from nearkin.workflow._result import Result

SETTINGS: Params = {
    "by": "item",
    "center": "bias",
    "n_neighbors": 30,
    "shrinkage": 50,
    "negative": False,
    "damping": 0.25,
}

# In a smaller table those settings would shrink every prediction to the mean, so it gets the plain formula.
_FEWEST_TO_SHRINK = 100
# Enough held-out ratings to tell settings apart, and the most that are worth five folds of testing.
_TUNING_RATINGS, _MOST_FOR_FOLDS = 50_000, 1_000_000
# A list needs a prediction for every item, so lists are made for a sample of the users.
_MOST_LISTS, _FEWEST_LISTS, _LISTED_PAIRS = 1000, 100, 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class RatingsEvaluation(Result):
    """The result of `evaluate_recommender`: how well a recommender predicts and lists. Print it to read it.

    Attributes
    ----------
    method : str
        How the ratings were split, in words.
    n_ratings, n_users, n_items : int
        The size of the given ratings, after repeated pairs are merged.
    n_tested : int
        The number of held-out ratings.
    tuned : bool
        Whether the settings were searched.
    params : dict
        The settings; with tuning in each fold, those that were chosen most often.
    rmse, std_error, mae : float
        The root mean squared error, its standard error, and the mean absolute error.
    baseline_rmse, baseline_mae : float
        The errors of the fitted user and item biases alone.
    coverage : float
        The share of the tested ratings that neighbours predicted.
    fallbacks : dict
        The number of the other ratings, by reason.
    top, liked, n_lists
        The length of a list, the least held-out rating that counts as a hit, and the number of lists.
    precision, recall : float
        The means over those lists.
    popular_precision, popular_recall : float
        The same for lists of the most-rated items.
    item_coverage : float
        The share of all items that are in some list.

    Examples
    --------
    >>> pairs = [(user, item) for user in range(8) for item in range(5)]
    >>> ratings = [1 + (user + item) % 5 for user, item in pairs]
    >>> evaluate_recommender(pairs, ratings).method
    '5-fold cross-validation'
    """

    method: str
    n_ratings: int
    n_users: int
    n_items: int
    n_tested: int
    tuned: bool
    params: Params
    rmse: float
    std_error: float
    mae: float
    baseline_rmse: float
    baseline_mae: float
    coverage: float
    fallbacks: dict[str, int]
    top: int
    liked: float
    n_lists: int
    precision: float
    recall: float
    popular_precision: float
    popular_recall: float
    item_coverage: float

    _shown_as = "ratings"


def recommender(n_ratings: float = np.inf, /, **params: Any) -> NeighborRecommender:
    """The unfitted recommender that the command line uses for so many ratings, with `params` changed."""
    known = NeighborRecommender().get_params()
    for name in sorted(params.keys() - known.keys()):
        raise unknown("parameter of the recommender:", name, known)
    model = NeighborRecommender(**(SETTINGS if n_ratings >= _FEWEST_TO_SHRINK else {}) | params)
    check_params(model)
    return model


def train_recommender(
    pairs: Any, ratings: Vector, *, tune: bool = False, seed: int = 0, **params: object
) -> NeighborRecommender:
    """Fit a recommender with the settings that the command line uses, after tuning them if asked.

    Parameters
    ----------
    pairs : table of shape (n_ratings, 2)
        The user and the item of each rating.
    ratings : array-like of shape (n_ratings,)
        The ratings.
    tune : bool, default=False
        Whether to search the settings on held-out ratings first.
    seed : int, default=0
        The seed for the folds.
    **params
        Parameters of `NeighborRecommender`. Tuning leaves them as they are.

    Returns
    -------
    NeighborRecommender
        The fitted model.

    Examples
    --------
    >>> pairs = [(user, item) for user in range(8) for item in range(5)]
    >>> ratings = [1 + (user + item) % 5 for user, item in pairs]
    >>> train_recommender(pairs, ratings).n_ratings_
    40
    """
    pairs = as_pairs(pairs)
    model = recommender(len(pairs), **params)
    if tune:
        with quietly():
            model = _tuned(model, *_numbered(Ratings.learn(pairs, ratings)), params, seed)
    return model.fit(pairs, ratings)


def _numbered(ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, so that no split has it on both sides, and in an order of their own."""
    cells = ratings.matrix.tocoo()
    return np.column_stack([cells.row, cells.col]), cells.data


def _tuned(
    model: NeighborRecommender, pairs: np.ndarray, values: np.ndarray, fixed: Params, seed: int
) -> NeighborRecommender:
    # Never on a sample of the ratings: thinner data wants other settings.
    share = _TUNING_RATINGS / len(values)
    splitting = Splitting(5, min(share, 0.1) if share < 0.5 else None, seed + 1)
    tuner = Tuner(Samples(model, pairs, values), splitting, METRICS["rmse"], len(values), model.n_jobs)
    return clone(model).set_params(**tuner.tune(model, np.arange(len(values)), [*fixed]))


def evaluate_recommender(
    pairs: Data,
    ratings: Vector,
    *,
    folds: int | None = None,
    holdout: float | None = None,
    test: tuple[Data, Vector] | None = None,
    tune: bool = False,
    top: int = 10,
    liked: float | None = None,
    min_neighbors: int | None = None,
    min_ratings: int | None = None,
    seed: int = 0,
    **params: object,
) -> RatingsEvaluation:
    """Test a recommender's predicted ratings, and its lists of top items, on ratings that it has not seen.

    Give at most one of `folds`, `holdout` and `test`. The default is five folds, or 10% held out from more
    than a million ratings.

    Parameters
    ----------
    pairs : table of shape (n_ratings, 2)
        The user and the item of each rating.
    ratings : array-like of shape (n_ratings,)
        The ratings.
    folds : int, optional
        The number of cross-validation folds.
    holdout : float, optional
        The share of the ratings to test on.
    test : tuple, optional
        Separate test ratings, as `(pairs, ratings)`.
    tune : bool, default=False
        Whether to search the settings within each training part.
    top : int, default=10
        The length of each list.
    liked : float, optional
        The least rating that makes a listed item a hit. The default is three quarters up the scale.
    min_neighbors : int, optional
        As in `NeighborRecommender.recommend`.
    min_ratings : int, optional
        As in `NeighborRecommender.recommend`.
    seed : int, default=0
        The seed for the folds.
    **params
        Parameters of `NeighborRecommender`. Tuning leaves them as they are.

    Returns
    -------
    RatingsEvaluation
        The errors of the predictions, and the precision and recall of the lists.

    Examples
    --------
    >>> pairs = [(user, item) for user in range(8) for item in range(5)]
    >>> ratings = [1 + (user + item) % 5 for user, item in pairs]
    >>> evaluate_recommender(pairs, ratings, holdout=0.25).n_tested
    10
    """
    if sum(way is not None for way in (folds, holdout, test)) > 1:
        raise NearkinError(f"give only one of {option('folds', 5)}, {option('holdout', 0.1)} and a test file")
    if test is not None and (not isinstance(test, list | tuple) or len(test) != 2):
        raise NearkinError("test must be (pairs, ratings)")
    check_number("top", top, 1, whole=True)
    given = as_pairs(pairs)
    estimator, known = recommender(len(given), **params), Ratings.learn(given, ratings)
    liked = 0.25 * known.scale[0] + 0.75 * known.scale[1] if liked is None else liked
    check_number("liked", liked, -np.inf)
    X, y = _numbered(known)
    if folds is None and holdout is None and len(y) > _MOST_FOR_FOLDS:
        holdout = 0.1
    splitting = Splitting(5 if folds is None else folds, holdout, seed)
    if test is None:
        splits = splitting.split(np.arange(len(y)))
        method = splitting.describe(splits).replace(" row", " rating")
    else:
        X, y, splits = _with_test_part(known, Ratings.learn(as_pairs(test[0], given.names), test[1]))
        method = counted(len(splits[0][1]), "test rating")
    lists = _TopListScores(top, liked, (min_neighbors, min_ratings), len(known.items), len(splits), seed)
    predicted, baseline, reasons, chosen = [], [], Counter[str](), []
    with quietly(), track("Testing", len(splits)) as advance:
        for train, tested in splits:
            model = _tuned(estimator, X[train], y[train], params, seed) if tune else clone(estimator)
            found = model.fit(X[train], y[train]).predict_details(X[tested])
            predicted.append(found.ratings)
            reasons.update(found.fallback[found.n_neighbors == 0].tolist())
            chosen.append({name: value for name, value in model.get_params().items() if name != "n_jobs"})
            lists.add(model, X[tested], y[tested])
            if model.center != "bias":
                model.set_params(center="bias").fit(X[train], y[train])
            baseline.append(model.set_params(n_neighbors=0).predict(X[tested]))
            advance()
    truth = y[tested_rows(splits)]
    rmse = HeldOut(truth, None, splitting.blocks(splits)).estimate(METRICS["rmse"], np.concatenate(predicted))
    return RatingsEvaluation(
        method=method,
        n_ratings=known.matrix.nnz,
        n_users=len(known.users),
        n_items=len(known.items),
        n_tested=len(truth),
        tuned=bool(tune),
        params=max(chosen, key=chosen.count),
        rmse=rmse.value,
        std_error=rmse.std_error,
        mae=METRICS["mae"](truth, np.concatenate(predicted)),
        baseline_rmse=METRICS["rmse"](truth, np.concatenate(baseline)),
        baseline_mae=METRICS["mae"](truth, np.concatenate(baseline)),
        coverage=1 - reasons.total() / len(truth),
        fallbacks=dict(reasons.most_common()),
        **lists.scores(),
    )


def _with_test_part(known: Ratings, new: Ratings) -> tuple[np.ndarray, np.ndarray, list[Split]]:
    """The training ratings and then the test ratings, whose new users and items get numbers below 0."""
    (X, y), (new_X, new_y) = _numbered(known), _numbered(new)
    for side, (ours, theirs) in enumerate(((known.users, new.users), (known.items, new.items))):
        indices = ours.places(theirs.values)
        new_X[:, side] = np.where(indices < 0, -1 - np.arange(len(indices)), indices)[new_X[:, side]]
    key = np.array([len(known.items), 1], dtype=np.int64)
    if repeated := int(np.isin(new_X[(new_X >= 0).all(axis=1)] @ key, X @ key).sum()):
        notify(f"the training ratings hold {counted(repeated, 'test pair')} too, which flatters the scores")
    train, tested = np.split(np.arange(len(y) + len(new_y)), [len(y)])
    return np.vstack([X, new_X]), np.append(y, new_y), [(train, tested)]


class _TopListScores:
    """Scores the lists that `recommend` gives to users who liked a held-out item."""

    def __init__(
        self,
        top: int,
        liked: float,
        support: tuple[int | None, int | None],
        n_items: int,
        n_splits: int,
        seed: int,
    ) -> None:
        self._top, self._liked, self._support, self._n_items = top, liked, support, n_items
        self._most = max(1, min(_MOST_LISTS, max(_FEWEST_LISTS, _LISTED_PAIRS // n_items)) // n_splits)
        self._random = np.random.default_rng(seed)
        self._listed: set[object] = set()
        # For each list: precision and recall, then the same for the most-rated items.
        self._rows: list[list[float]] = []

    def add(self, model: NeighborRecommender, pairs: np.ndarray, values: np.ndarray) -> None:
        wanted = defaultdict(set)
        for user, item in pairs[values >= self._liked].tolist():
            wanted[user].add(item)
        users = self._random.permutation(sorted(wanted))[: self._most].tolist()
        if not users:
            return
        for user, (ours, theirs) in zip(users, top_lists(model, users, self._top, *self._support)):
            hits = [len(wanted[user].intersection(items)) for items in (ours, theirs)]
            self._rows.append([n / total for n in hits for total in (self._top, len(wanted[user]))])
            self._listed.update(ours)

    def scores(self) -> Params:
        names = ("precision", "recall", "popular_precision", "popular_recall")
        means = np.mean(self._rows, axis=0).tolist() if self._rows else [np.nan] * len(names)
        return dict(zip(names, means)) | {
            "top": self._top,
            "liked": float(self._liked),
            "n_lists": len(self._rows),
            "item_coverage": len(self._listed) / self._n_items if self._rows else np.nan,
        }
