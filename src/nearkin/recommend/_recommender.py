"""The estimator."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, counted, listing, notify, quoted, row_label, thread_count
from nearkin.data import (
    Candidate,
    ComplexityParameter,
    Explanation,
    Learner,
    Schema,
    check_choice,
    check_number,
    group_candidates,
)
from nearkin.recommend._baseline import Baseline
from nearkin.recommend._explain import neighbor_parts
from nearkin.recommend._grid import default_grid
from nearkin.recommend._identifiers import Pairs, as_pairs, identifier
from nearkin.recommend._neighborhood import Neighborhood
from nearkin.recommend._people import People
from nearkin.recommend._ranking import Ranking
from nearkin.recommend._ratings import Ratings, checked_ratings
from nearkin.recommend._results import Predictions, Recommendation, fallbacks
from nearkin.recommend._weight_loops import Rule

_WEIGHING = ("min_overlap", "shrinkage", "negative")
_VOTING = ("n_neighbors", "damping", "clip")
_MOST_PAIRS_AT_ONCE = 1 << 21


class NeighborRecommender(RegressorMixin, Learner):
    """Predict a user's rating of an item as their mean plus the weighted deviations of similar users.

        prediction = baseline + sum(weight * deviation) / (sum(|weight|) + damping)

    n_neighbors: how many of the strongest weights count; None for all, and 0 for the baseline alone.
    by: "user", or "item" to ask the user's own ratings of similar items.
    similarity: "pearson" compares deviations from the baseline, and "cosine" the ratings themselves.
    min_overlap: the ratings in common that a weight needs.
    shrinkage: a weight from n ratings in common is multiplied by n / (n + shrinkage).
    negative: whether opposite tastes count.
    damping: keeps a prediction with few or weak neighbours near the baseline.
    center: the baseline; "mean" (the user's, or the item's), or "bias" for fitted user and item biases.
    bias_penalty: the ridge penalty on those biases.
    clip: keep predictions within the range of the training ratings.

    >>> pairs = [("Ann", "Up"), ("Ann", "Heat"), ("Bo", "Up"), ("Bo", "Heat"), ("Bo", "Jaws")]
    >>> NeighborRecommender().fit(pairs, [4, 2, 5, 3, 1]).predict([("Ann", "Jaws")])
    array([1.])
    """

    takes_tables = False
    complexity_parameters: ClassVar = dict.fromkeys(
        ("n_neighbors", "shrinkage"), ComplexityParameter("larger")
    )

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        by: str = "user",
        similarity: str = "pearson",
        min_overlap: int = 2,
        shrinkage: float = 0,
        negative: bool = True,
        damping: float = 0,
        center: str = "mean",
        bias_penalty: float = 3,
        clip: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.by = by
        self.similarity = similarity
        self.min_overlap = min_overlap
        self.shrinkage = shrinkage
        self.negative = negative
        self.damping = damping
        self.center = center
        self.bias_penalty = bias_penalty
        self.clip = clip
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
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
        for name in ("negative", "clip"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise NearkinError(f"{name} must be True or False, not {getattr(self, name)!r}")
        thread_count(self.n_jobs)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the ratings `y` of the (user, item) pairs `X`. A repeated pair gets its mean rating."""
        self._check_params()
        pairs = as_pairs(X)
        self._start(Ratings.learn(pairs, y, sample_weight))
        self._remember(Schema(2, pairs.names), np.arange(2))
        return self

    def _start(self, ratings: Ratings) -> Self:
        self._baseline = Baseline(ratings, "bias" if self.center == "bias" else self.by, self.bias_penalty)
        self._space = Neighborhood(ratings, self._baseline, self.by, self.similarity)
        self._ratings, self._people = ratings, People(ratings, self._baseline)
        self.users_, self.items_ = ratings.users.as_array(), ratings.items.as_array()
        self.n_ratings_, self.rating_range_ = ratings.matrix.nnz, ratings.scale
        self.mean_rating_ = self._baseline.mean
        return self

    def fold_in(self, user: Any, ratings: Mapping[Any, float]) -> Self:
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
        strangers = [name for name, item in zip(names, items) if item < 0]
        if len(strangers) == len(names):
            unknown = f"unknown item {listing(strangers)}; " if strangers else ""
            raise NearkinError(
                f"{unknown}rate an item that the model knows, such as {listing(self.items_[:3])}"
            )
        if strangers:
            notify(f"left out {counted(len(strangers), 'unknown item')}: {listing(strangers)}")
        lowest, highest = self.rating_range_
        if values.min() < lowest or values.max() > highest:
            notify(f"some of the new ratings lie outside the model's scale of {lowest:g} to {highest:g}")
        self._people.add(user, items[items >= 0], values[items >= 0])
        return self

    def predict(self, X: Any) -> np.ndarray:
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

    def predict_details(self, X: Any) -> Predictions:
        """As `predict`, with the number of neighbours behind each rating and the reason for any fallback."""
        users, items = self._numbers(self._pairs(X))
        scores, counts = next(self._scores(users, items, [self]))
        return Predictions(self._clipped(scores), counts, fallbacks(users, items, counts))

    def recommend(
        self, user: Any, top: int = 10, *, min_neighbors: int | None = None, min_ratings: int | None = None
    ) -> list[Recommendation]:
        """The best items that the user has not rated.

        Items with fewer than `min_neighbors` neighbours or `min_ratings` ratings come after all others. The
        defaults are 5 and 50, or fewer in small data, but at least 2.
        """
        check_is_fitted(self)
        number = self._people.number(identifier(user, "user"))
        [found] = self._recommend(np.array([number]), top, min_neighbors, min_ratings)
        if number < 0:
            notify(f"user {quoted(user)} is unknown, so these are the items that others rate best")
        return found

    def neighbors(self, of: Any, top: int = 10) -> list[tuple[Any, float]]:
        """The users most like a user (with `by="item"`, the items most like an item), and their weights."""
        check_is_fitted(self)
        self._check_params()
        check_number("top", top, 1, whole=True)
        by, of = self._space.by, identifier(of, self._space.by)
        number = self._people.number(of) if by == "user" else self._ratings.items.place(of)
        if number < 0:
            raise NearkinError(f"the model compares {by}s, and knows no {by} {quoted(of)}")
        person = self._people.person(number) if by == "user" else None
        weights = self._space.weights(number, self._rule(), person)
        rows, names = np.flatnonzero(weights), (self._ratings.users if by == "user" else self._ratings.items)
        best = rows[np.argsort(-weights[rows], kind="stable")[:top]]
        return [(names.values[row], float(weights[row])) for row in best]

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The neighbours behind one pair's prediction, strongest first.

        The base is the baseline, and the score the prediction before clipping. Each part's details give the
        neighbour, its weight, rating and deviation, and how much of a place it holds (under 1 in a tie).
        """
        pairs = self._pairs(X)
        if not isinstance(row, Integral) or not -len(pairs) <= row < len(pairs):
            raise NearkinError(f"there is no such row; the last is {row_label(len(pairs) - 1)}")
        users, items = self._numbers(pairs.take(np.array([row])))
        scores, counts = next(self._scores(users, items, [self]))
        [base] = self._baseline.expected_or_fallback(self._people.levels(users), items).tolist()
        prediction, [fallback] = self._clipped(scores).item(), fallbacks(users, items, counts)
        if fallback:
            return Explanation(prediction, scores.item(), f"fallback rating ({fallback})", base, {})
        person, k = self._people.person(users[0]), self._k(self.n_neighbors)
        parts = neighbor_parts(self._ratings, self._space, person, items[0], self._rule(), k, self.damping)
        return Explanation(prediction, scores.item(), "predicted rating before clipping", base, *parts)

    def _pairs(self, X: Any) -> Pairs:
        check_is_fitted(self)
        return as_pairs(X, self.schema_.names)

    def _numbers(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        users = np.fromiter(map(self._people.number, pairs.users.distinct), np.int64)
        return users[pairs.users.codes], self._ratings.items.places(pairs.items.distinct)[pairs.items.codes]

    def _rule(self) -> Rule:
        # One rating in common has no variance to correlate.
        overlap = max(self.min_overlap, 2 if self._space.similarity == "pearson" else 1)
        return Rule(float(overlap), float(self.shrinkage), -np.inf if self.negative else 0.0)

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
        tallies, people = np.zeros((len(users), len(ks), 3)), self._people
        shared = (self._rule(), np.array(ks, dtype=np.int64), self.n_jobs)
        is_asked, is_guest = (users >= 0) & (items >= 0) & bool(ks), users >= people.n_trained
        if len(rows := np.flatnonzero(is_asked & ~is_guest)):
            tallies[rows] = self._space.tally(users[rows], items[rows], *shared)
        if len(rows := np.flatnonzero(is_asked & is_guest)):
            guests, places = np.unique(users[rows], return_inverse=True)
            tallies[rows] = self._space.tally(places, items[rows], *shared, [*map(people.person, guests)])
        base = self._baseline.expected_or_fallback(people.levels(users), items)
        for setting in settings:
            k = self._k(setting.n_neighbors)
            votes, totals, counts = tallies[:, ks.index(k)].T if k else np.zeros((3, len(users)))
            yield base + votes / np.where(counts > 0, totals + setting.damping, 1), counts.astype(np.int64)

    def _recommend(
        self, users: np.ndarray, top: int, min_neighbors: int | None = None, min_ratings: int | None = None
    ) -> list[list[Recommendation]]:
        """Several users at once, so that neighbouring items are weighed once for all of them."""
        check_number("top", top, 1, whole=True)
        names, ranking = self._ratings.items.values, Ranking(self._baseline, min_neighbors, min_ratings)
        everything, step, lists = np.arange(len(names)), max(1, _MOST_PAIRS_AT_ONCE // len(names)), []
        for group in np.split(users, range(step, len(users), step)):
            unrated = [np.delete(everything, self._people.person(u).items if u >= 0 else []) for u in group]
            lengths = [len(items) for items in unrated]
            answers = next(self._scores(np.repeat(group, lengths), np.concatenate(unrated), [self]))
            for items, scores, counts in zip(unrated, *(np.split(a, np.cumsum(lengths)) for a in answers)):
                best = ranking.order(items, scores, counts)[:top]
                found = zip(items[best], self._clipped(scores[best]).tolist(), counts[best].tolist())
                lists.append([Recommendation(names[item], *rest) for item, *rest in found])
        return lists

    def default_grid(self, table: Any, y: np.ndarray) -> list[Candidate]:
        return default_grid(as_pairs(table))

    def sweep(
        self,
        candidates: Sequence[Candidate],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """The ratings are sorted once, and one pass of weights serves every `n_neighbors` and `damping`."""
        check_choice("method", method, ("predict",))
        pairs = as_pairs(train)
        ratings, queries = Ratings.learn(pairs, y, weights), as_pairs(test, pairs.names)
        predictions: dict[int, np.ndarray] = {}
        for fitted, family in group_candidates(candidates, _WEIGHING + _VOTING):
            model = self.with_params(fitted)
            model._check_params()
            users, items = model._start(ratings)._numbers(queries)
            for weighing, members in group_candidates([candidates[index] for index in family], _VOTING):
                settings = [model.shallow_copy(candidates[family[member]]) for member in members]
                answers = model.shallow_copy(weighing)._scores(users, items, settings)
                for member, setting, (scores, _) in zip(members, settings, answers):
                    predictions[family[member]] = setting._clipped(scores)
        return [predictions[index] for index in range(len(candidates))]

    def model_size(self) -> tuple[int, str]:
        return self.n_ratings_, "ratings"

    def summary(self) -> str:
        by, (lowest, highest), guests = self._space.by, self.rating_range_, self._people.n_guests
        is_bias = self._baseline.kind == "bias"
        tastes = "opposite tastes too" if self.negative else "similar ones only"
        neighbors = "all" if self.n_neighbors is None else f"up to {self.n_neighbors}"
        return "\n".join(
            [
                f"Neighbourhood recommender: {counted(self.n_ratings_, 'rating')} from {lowest:g} to "
                f"{highest:g}, by {counted(len(self.users_), 'user')} of {counted(len(self.items_), 'item')}"
                + (f"; {guests:,} folded in" if guests else ""),
                "baseline: "
                + (f"user and item biases, penalty {self.bias_penalty:g}" if is_bias else f"the {by}'s mean"),
                f"neighbours: {neighbors} {by}s, {tastes}, damping {self.damping:g}",
                f"weights: {self._space.similarity}, from {self._rule().min_overlap:g} or more ratings in "
                f"common, shrinkage {self.shrinkage:g}",
            ]
        )

    def _export(self) -> dict[str, Any]:
        return super()._export() | self._ratings.export() | {"folded_in": self._people.export()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._check_params()
        self._start(Ratings.restore(state))
        self._people.restore(state["folded_in"])
