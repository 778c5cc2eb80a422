"""The estimator."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, counted, listing, notify, quoted, thread_count
from nearkin.data import (
    ComplexityParameter,
    Data,
    Explanation,
    Learner,
    Params,
    RecordColumns,
    Saved,
    Schema,
    Vector,
    as_records,
    check_choice,
    check_flag,
    check_number,
    check_row,
    group_candidates,
)
from nearkin.recommend._baseline import RatingBaseline
from nearkin.recommend._explain import neighbor_parts
from nearkin.recommend._grid import default_grid
from nearkin.recommend._identifiers import UserItemPairs, as_pairs, identifier
from nearkin.recommend._neighborhood import Neighborhood
from nearkin.recommend._ranking import ItemRanking
from nearkin.recommend._ratings import Ratings, checked_ratings
from nearkin.recommend._results import Predictions, Recommendation, fallbacks
from nearkin.recommend._users import FoldedInUsers, UserIndex
from nearkin.recommend._weight_loops import Weighting

_WEIGHT_PARAMS = ("min_overlap", "shrinkage", "negative")
_VOTE_PARAMS = ("n_neighbors", "damping", "clip")
_MOST_PAIRS_AT_ONCE = 1 << 21


@dataclass(eq=False, repr=False)
class NeighborRecommender(RegressorMixin, Learner):
    """Predict a user's rating of an item from the ratings of similar users, or of similar items.

    This is neighbourhood collaborative filtering. `X` holds (user, item) pairs and `y` their ratings. A
    neighbour's deviation is its rating less its own baseline, and the prediction is::

        baseline + sum(weight * deviation) / (sum(|weight|) + damping)

    Parameters
    ----------
    n_neighbors : int or None, default=None
        How many of the strongest weights count. None takes all, and 0 gives the baseline alone.
    by : {"user", "item"}, default="user"
        Whether the neighbours are similar users who rated the item, or similar items that the user rated.
    similarity : {"pearson", "cosine"}, default="pearson"
        "pearson" compares deviations from the baseline, and "cosine" compares the ratings themselves.
    min_overlap : int, default=2
        The number of ratings in common that a weight needs. With fewer, the weight is 0.
    shrinkage : float, default=0
        A weight from n ratings in common is multiplied by n / (n + shrinkage).
    negative : bool, default=True
        Whether neighbours with opposite tastes, and so negative weights, count.
    damping : float, default=0
        Keeps a prediction with few or weak neighbours near the baseline.
    center : {"mean", "bias"}, default="mean"
        The baseline: the user's mean rating (the item's, with ``by="item"``), or the overall mean plus fitted
        user and item biases.
    bias_penalty : float, default=3
        The ridge penalty on those biases.
    clip : bool, default=True
        Whether to keep predictions within the range of the training ratings.
    n_jobs : int, optional
        The number of threads. It does not change the predictions.

    Attributes
    ----------
    users_ : ndarray of shape (n_users,)
        The users of the training ratings, sorted.
    items_ : ndarray of shape (n_items,)
        The items of the training ratings, sorted.
    n_ratings_ : int
        The number of distinct pairs that were rated.
    rating_range_ : tuple of float
        The lowest and the highest training rating.
    mean_rating_ : float
        The mean of the training ratings.

    Examples
    --------
    >>> pairs = [("Ann", "Up"), ("Ann", "Heat"), ("Bo", "Up"), ("Bo", "Heat"), ("Bo", "Jaws")]
    >>> NeighborRecommender().fit(pairs, [4, 2, 5, 3, 1]).predict([("Ann", "Jaws")])
    array([1.])
    """

    n_neighbors: int | None = None
    _: KW_ONLY
    by: str = "user"
    similarity: str = "pearson"
    min_overlap: int = 2
    shrinkage: float = 0
    negative: bool = True
    damping: float = 0
    center: str = "mean"
    bias_penalty: float = 3
    clip: bool = True
    n_jobs: int | None = None

    _ratings: Annotated[Ratings, Saved(inline=True)] = field(init=False)

    takes_tables = False
    complexity_parameters: ClassVar = dict.fromkeys(
        ("n_neighbors", "shrinkage"), ComplexityParameter("larger")
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = False
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _check_params(self) -> None:
        if self.n_neighbors is not None:
            check_number("n_neighbors", self.n_neighbors, 0, whole=True)
        check_choice("by", self.by, ("user", "item"))
        check_choice("similarity", self.similarity, ("pearson", "cosine"))
        check_choice("center", self.center, ("mean", "bias"))
        check_number("min_overlap", self.min_overlap, 1, whole=True)
        for name in ("shrinkage", "damping", "bias_penalty"):
            check_number(name, getattr(self, name), 0, above=name == "bias_penalty")
            if getattr(self, name) == np.inf:
                raise NearkinError(f"{name} must be a finite number")
        check_flag("negative", self.negative)
        check_flag("clip", self.clip)
        thread_count(self.n_jobs)

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Keep the ratings `y` of the (user, item) pairs `X`. A repeated pair gets its mean rating."""
        self._check_params()
        pairs = as_pairs(X)
        self._index_ratings(Ratings.learn(pairs, y, sample_weight))
        self._set_columns(Schema(2, pairs.names), np.arange(2))
        return self

    def _index_ratings(self, ratings: Ratings) -> Self:
        self._baseline = RatingBaseline(
            ratings, "bias" if self.center == "bias" else self.by, self.bias_penalty
        )
        self._neighborhood = Neighborhood(ratings, self._baseline, self.by, self.similarity)
        self._ratings, self._users = ratings, UserIndex(ratings, self._baseline)
        self.users_, self.items_ = ratings.users.as_array(), ratings.items.as_array()
        self.n_ratings_, self.rating_range_ = ratings.matrix.nnz, ratings.scale
        self.mean_rating_ = self._baseline.mean
        return self

    def fold_in(self, user: Hashable, ratings: Mapping[Any, float]) -> Self:
        """Take a user's `{item: rating}` without refitting, so that the model can answer for them.

        The ratings join any that the user has. They change nobody else's predictions.
        """
        check_is_fitted(self)
        user = identifier(user, "user")
        if not hasattr(ratings, "items"):
            raise NearkinError(f"give the ratings as {{item: rating}}, not as {type(ratings).__name__}")
        given = dict(ratings.items())
        names = [identifier(item, "item") for item in given]
        items, values = self._ratings.items.places(names), checked_ratings(list(given.values()), len(given))
        unknown_items = [name for name, item in zip(names, items) if item < 0]
        if len(unknown_items) == len(names):
            unknown = f"unknown item {listing(unknown_items)}; " if unknown_items else ""
            raise NearkinError(
                f"{unknown}rate an item that the model knows, such as {listing(self.items_[:3])}"
            )
        if unknown_items:
            notify(f"left out {counted(len(unknown_items), 'unknown item')}: {listing(unknown_items)}")
        lowest, highest = self.rating_range_
        if values.min() < lowest or values.max() > highest:
            notify(f"some of the new ratings lie outside the model's scale of {lowest:g} to {highest:g}")
        self._users.add(user, items[items >= 0], values[items >= 0])
        return self

    def predict(self, X: Data) -> np.ndarray:
        """The rating of each (user, item) pair, with a notice if a user or item is unknown."""
        pairs = self._pairs(X)
        users, items = self._numbers(pairs)
        for role, column, numbers in (("user", pairs.users, users), ("item", pairs.items, items)):
            if len(codes := column.codes[numbers < 0]):
                notify(
                    f"fell back to a mean for {counted(len(codes), 'pair')} with an unknown {role}, such as "
                    f"{quoted(column.distinct[codes[0]])}; predict_details tells which"
                )
        return self._clipped(next(self._scores(users, items, [self]))[0])

    def predict_details(self, X: Data) -> Predictions:
        """As `predict`, with the number of neighbours behind each rating and the reason for any fallback."""
        users, items = self._numbers(self._pairs(X))
        scores, counts = next(self._scores(users, items, [self]))
        return Predictions(self._clipped(scores), counts, fallbacks(users, items, counts))

    def recommend(
        self,
        user: Hashable,
        top: int = 10,
        *,
        min_neighbors: int | None = None,
        min_ratings: int | None = None,
    ) -> list[Recommendation]:
        """The best items that the user has not rated.

        Items with fewer than `min_neighbors` neighbours or `min_ratings` ratings come after all others. The
        defaults are 5 and 50, or fewer in small data, but at least 2.
        """
        check_is_fitted(self)
        number = self._users.number(identifier(user, "user"))
        [found] = self._recommend(np.array([number]), top, min_neighbors, min_ratings)
        if number < 0:
            notify(f"user {quoted(user)} is unknown, so these are the items that others rate best")
        return found

    def neighbors(self, of: Hashable, top: int = 10) -> list[tuple[Hashable, float]]:
        """The users most like a user (with `by="item"`, the items most like an item), and their weights."""
        check_is_fitted(self)
        self._check_params()
        check_number("top", top, 1, whole=True)
        by, of = self._neighborhood.by, identifier(of, self._neighborhood.by)
        number = self._users.number(of) if by == "user" else self._ratings.items.place(of)
        if number < 0:
            raise NearkinError(f"the model compares {by}s, and knows no {by} {quoted(of)}")
        profile = self._users.profile(number) if by == "user" else None
        weights = self._neighborhood.weights(number, self._weighting(), profile)
        rows, names = np.flatnonzero(weights), (self._ratings.users if by == "user" else self._ratings.items)
        best = rows[np.argsort(-weights[rows], kind="stable")[:top]]
        return [(names.values[row], float(weights[row])) for row in best]

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """The neighbours behind one pair's prediction, strongest first.

        The base is the baseline, and the score the prediction before clipping. Each part's details give the
        neighbour, its weight, rating and deviation, and how much of a place it holds (under 1 in a tie).
        """
        pairs = self._pairs(X)
        check_row(row, len(pairs))
        users, items = self._numbers(pairs.take(np.array([row])))
        scores, counts = next(self._scores(users, items, [self]))
        [base] = self._baseline.expected_or_fallback(self._users.levels(users), items).tolist()
        prediction, [fallback] = self._clipped(scores).item(), fallbacks(users, items, counts)
        if fallback:
            return Explanation(prediction, scores.item(), f"fallback rating ({fallback})", base, {})
        profile, k = self._users.profile(users[0]), self._k(self.n_neighbors)
        parts = neighbor_parts(
            self._ratings, self._neighborhood, profile, items[0], self._weighting(), k, self.damping
        )
        return Explanation(prediction, scores.item(), "predicted rating before clipping", base, *parts)

    def _pairs(self, X: Data) -> UserItemPairs:
        self._check_fitted()
        if records := as_records(X, self.schema_):
            schema = Schema(2, self.schema_.names or ("user", "item"))
            X = [*zip(*RecordColumns.of(records, schema, np.arange(2)).cells)]
        return as_pairs(X, self.schema_.names)

    def _numbers(self, pairs: UserItemPairs) -> tuple[np.ndarray, np.ndarray]:
        users = np.fromiter(map(self._users.number, pairs.users.distinct), np.int64)
        return users[pairs.users.codes], self._ratings.items.places(pairs.items.distinct)[pairs.items.codes]

    def _weighting(self) -> Weighting:
        # One rating in common has no variance to correlate.
        overlap = max(self.min_overlap, 2 if self._neighborhood.similarity == "pearson" else 1)
        return Weighting(float(overlap), float(self.shrinkage), -np.inf if self.negative else 0.0)

    def _k(self, n_neighbors: int | None) -> int:
        return self.n_ratings_ if n_neighbors is None else min(int(n_neighbors), self.n_ratings_)

    def _clipped(self, scores: np.ndarray) -> np.ndarray:
        return np.clip(scores, *self.rating_range_) if self.clip else scores

    def _scores(
        self, users: np.ndarray, items: np.ndarray, settings: Sequence["NeighborRecommender"]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Unclipped ratings and neighbour counts for each setting's way to vote, from one pass of weights."""
        for setting in settings:
            setting._check_params()
        ks = sorted({self._k(setting.n_neighbors) for setting in settings} - {0}, reverse=True)
        tallies, index = np.zeros((len(users), len(ks), 3)), self._users
        shared = (self._weighting(), np.array(ks, dtype=np.int64), self.n_jobs)
        is_asked, is_folded_in = (users >= 0) & (items >= 0) & bool(ks), users >= index.n_trained
        if len(rows := np.flatnonzero(is_asked & ~is_folded_in)):
            tallies[rows] = self._neighborhood.tally(users[rows], items[rows], *shared)
        if len(rows := np.flatnonzero(is_asked & is_folded_in)):
            folded_in, places = np.unique(users[rows], return_inverse=True)
            tallies[rows] = self._neighborhood.tally(
                places, items[rows], *shared, [*map(index.profile, folded_in)]
            )
        base = self._baseline.expected_or_fallback(index.levels(users), items)
        for setting in settings:
            k = self._k(setting.n_neighbors)
            votes, totals, counts = tallies[:, ks.index(k)].T if k else np.zeros((3, len(users)))
            yield base + votes / np.where(counts > 0, totals + setting.damping, 1), counts.astype(np.int64)

    def _recommend(
        self, users: np.ndarray, top: int, min_neighbors: int | None = None, min_ratings: int | None = None
    ) -> list[list[Recommendation]]:
        """Several users at once, so that neighbouring items are weighed once for all of them."""
        check_number("top", top, 1, whole=True)
        names, ranking = self._ratings.items.values, ItemRanking(self._baseline, min_neighbors, min_ratings)
        everything, step, lists = np.arange(len(names)), max(1, _MOST_PAIRS_AT_ONCE // len(names)), []
        for group in np.split(users, range(step, len(users), step)):
            unrated = [np.delete(everything, self._users.profile(u).items if u >= 0 else []) for u in group]
            lengths = [len(items) for items in unrated]
            answers = next(self._scores(np.repeat(group, lengths), np.concatenate(unrated), [self]))
            for items, scores, counts in zip(unrated, *(np.split(a, np.cumsum(lengths)) for a in answers)):
                best = ranking.order(items, scores, counts)[:top]
                found = zip(items[best], self._clipped(scores[best]).tolist(), counts[best].tolist())
                lists.append([Recommendation(names[item], *rest) for item, *rest in found])
        return lists

    def default_grid(self, table: Data, y: np.ndarray) -> list[Params]:
        return default_grid(as_pairs(table))

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """The ratings are sorted once, and one pass of weights serves every `n_neighbors` and `damping`."""
        check_choice("method", method, ("predict",))
        pairs = as_pairs(train)
        ratings, queries = Ratings.learn(pairs, y, weights), as_pairs(test, pairs.names)
        predictions: dict[int, np.ndarray] = {}
        for fitted, family in group_candidates(candidates, _WEIGHT_PARAMS + _VOTE_PARAMS):
            model = self.with_params(fitted)
            model._check_params()
            users, items = model._index_ratings(ratings)._numbers(queries)
            for weight_params, members in group_candidates(
                [candidates[index] for index in family], _VOTE_PARAMS
            ):
                settings = [model.shallow_copy(candidates[family[member]]) for member in members]
                answers = model.shallow_copy(weight_params)._scores(users, items, settings)
                for member, setting, (scores, _) in zip(members, settings, answers):
                    predictions[family[member]] = setting._clipped(scores)
        return [predictions[index] for index in range(len(candidates))]

    def model_size(self) -> tuple[int, str]:
        return self.n_ratings_, "ratings"

    def summary(self) -> str:
        by, (lowest, highest), folded_in = self._neighborhood.by, self.rating_range_, self._users.n_folded_in
        is_bias = self._baseline.kind == "bias"
        tastes = "opposite tastes too" if self.negative else "similar ones only"
        neighbors = "all" if self.n_neighbors is None else f"up to {self.n_neighbors}"
        return "\n".join(
            [
                f"Neighbourhood recommender: {counted(self.n_ratings_, 'rating')} from {lowest:g} to "
                f"{highest:g}, by {counted(len(self.users_), 'user')} of {counted(len(self.items_), 'item')}"
                + (f"; {folded_in:,} folded in" if folded_in else ""),
                "baseline: "
                + (f"user and item biases, penalty {self.bias_penalty:g}" if is_bias else f"the {by}'s mean"),
                f"neighbours: {neighbors} {by}s, {tastes}, damping {self.damping:g}",
                f"weights: {self._neighborhood.similarity}, from {self._weighting().min_overlap:g} or more "
                f"ratings in common, shrinkage {self.shrinkage:g}",
            ]
        )

    @property
    def _folded_in(self) -> Annotated[FoldedInUsers, Saved()]:
        return self._users.folded_in()

    @_folded_in.setter
    def _folded_in(self, saved: FoldedInUsers) -> None:
        self._index_ratings(self._ratings)
        matrix = saved.ratings.as_matrix(len(saved.users), len(self.items_))
        for name, start, stop in zip(saved.users.values, matrix.indptr, matrix.indptr[1:]):
            self._users.add(name, matrix.indices[start:stop], matrix.data[start:stop])
