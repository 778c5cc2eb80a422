"""What the neighbour classifier and regressor share: votes, the sweep and the explanation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, is_classifier

from nearkin._runtime import NearkinError, row_label, setting
from nearkin.data import (
    ComplexityParameter,
    Data,
    Explanation,
    Params,
    SymbolicRow,
    Table,
    Vector,
    cannot_export,
    check_choice,
    checked_target,
    checked_weights,
    group_candidates,
    log_spaced_integers,
    to_jsonable,
)
from nearkin.neighbors._base import NeighborsBase
from nearkin.neighbors._explain import column_details
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._relevance import learning_may_pay
from nearkin.neighbors._subsets import SubsetVotes
from nearkin.neighbors._symbolic import SymbolicVotes
from nearkin.neighbors._training import LabelledRows
from nearkin.neighbors._vote_loops import share_votes

EXPONENTS = {"uniform": 0, "distance": 1, "inverse_square": 2}
_GRID_NEIGHBORS = (65, 45, 31, 21, 15, 11, 9, 7, 5, 3, 1)

# From neighbourhoods and each neighbour's vote, arrays with one entry a query.
Decide = Callable[[Neighborhoods, np.ndarray], Sequence[np.ndarray]]
# The `weights` parameter: a name, or a function from distances to weights.
Weighting = str | Callable[[np.ndarray], np.ndarray] | None
# The prediction, the score and its meaning; the neighbours' targets, and what a whole vote of each adds.
ExplainedTargets = tuple[object, float, str, np.ndarray, np.ndarray]


def _odd_counts(table: Table, rows: int, tried: list[float]) -> list[int]:
    """Odd, so that two classes cannot tie."""
    return list(dict.fromkeys((k - 1) | 1 for k in log_spaced_integers(min(max(rows // 2, 3), 201), 1)))


@dataclass(eq=False, repr=False, kw_only=True)
class NeighborsPredictor(MultiOutputMixin, NeighborsBase):
    """The base of the learners that predict a row's target from those of its neighbours."""

    n_neighbors: int | None = field(default=5, kw_only=False)
    weights: Weighting = "uniform"
    preprocess: bool = False

    complexity_parameters: ClassVar = {
        "n_neighbors": ComplexityParameter(
            "larger", "number of neighbours", _odd_counts, aliases=("k",), at_most_rows=True
        )
    }

    def _check_params(self) -> None:
        super()._check_params()
        if not callable(self.weights) and self.weights is not None:
            check_choice("weights", self.weights, list(EXPONENTS))

    def _learn_rows(self, X: Data, y: Vector, sample_weight: Vector | None, adding: bool) -> Self:
        table = self._read_rows(X, adding)
        target = checked_target(y, len(table), several=True)
        weights = checked_weights(sample_weight, len(table))
        targets, attributes = self._encode_targets(target, adding)
        self._keep_rows(LabelledRows(table, targets, weights, weights > 0), adding)
        self.__dict__.update(attributes)
        return self

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Keep the rows. A row's `sample_weight` multiplies its vote, and a row of weight 0 is absent."""
        return self._learn_rows(X, y, sample_weight, adding=False)

    def _encode_targets(self, target: np.ndarray, adding: bool) -> tuple[np.ndarray, dict[str, object]]:
        """The (rows, outputs) targets to keep, and the attributes to set once the rows are accepted."""
        raise NotImplementedError

    def _decider(self, method: str) -> Decide:
        """For "predict" it gives one array, for `_predictions`; else an array for each target."""
        raise NotImplementedError

    def _predictions(self, decided: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: Data | None) -> np.ndarray:
        """Predict each row of X. With `X=None`, predict each training row from the others."""
        return self._answers(self._queries(X), [self], "predict")[0]

    def _decide(
        self, queries: Table | None, settings: Sequence["NeighborsPredictor"], decide: Decide
    ) -> list[np.ndarray]:
        """One search, and `decide` under each setting's number of neighbours and weighting."""
        _, present, search, _ = self._training.current()
        counts = self._checked_counts(settings, queries is None)
        # If all rows vote and no function needs them in order, there is nothing to search for.
        takes_all = all(setting.n_neighbors is None and not callable(setting.weights) for setting in settings)
        counts = [0] * len(counts) if takes_all else counts

        def reducer(found: Neighborhoods) -> list[np.ndarray]:
            votes = (_votes(found, k, s.weights, present.weights) for s, k in zip(settings, counts))
            return [array for shares in votes for array in decide(found, shares)]

        n_jobs = 1 if any(callable(setting.weights) for setting in settings) else self.n_jobs
        return search.run(queries, max(counts), reducer, n_jobs)

    def _checked_counts(self, settings: Sequence["NeighborsPredictor"], excludes_self: bool) -> list[int]:
        """Each setting's number of neighbours. Plain ones that are in range need no check of their own."""
        most = len(self._training.current().present.table) - excludes_self
        wanted = [setting.n_neighbors for setting in settings]
        return [k if type(k) is int and 0 < k <= most else self._checked_k(k, excludes_self) for k in wanted]

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        counts = [k for k in _GRID_NEIGHBORS if k == 1 or 2 * k <= len(table)]
        weightings = {k: ("uniform", "distance") if k > 1 else ("uniform",) for k in counts}
        grid: list[Params] = [{"n_neighbors": k, "weights": w} for k in counts for w in weightings[k]]
        is_default = self.metric == "minkowski" and self.p == 2 and not self.metric_params
        if is_default and learning_may_pay(table, y, is_classifier(self)):
            grid += [candidate | {"metric": "learned"} for candidate in grid]
        return grid

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One search serves all candidates that differ only in the number of neighbours and the weighting."""
        predictions: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, ("n_neighbors", "weights")):
            model = self.with_params(shared).fit(train, y, weights)
            settings = [self.shallow_copy(candidates[member]) for member in members]
            predictions |= zip(members, model._answers(model.encode_rows(test), settings, method))
        return [predictions[index] for index in range(len(candidates))]

    def subset_sweep(
        self, train: Table, y: np.ndarray, weights: np.ndarray | None, test: Table
    ) -> SubsetVotes | None:
        """For feature selection: answers under many subsets of the columns, if the distance allows."""
        model = self.with_params({}).fit(train, y, weights)
        reads_all = len(model.positions_) == len(train.positions)
        return SubsetVotes.of(model, model.encode_rows(test)) if reads_all else None

    def _decide_among(self, found: Neighborhoods, k: int, method: str) -> np.ndarray:
        votes = _votes(found, k, self.weights, self._training.current().present.weights)
        return self._decider(method)(found, votes)[0]

    def _answers(
        self, queries: Table | None, settings: Sequence["NeighborsPredictor"], method: str
    ) -> list[Any]:
        return [self._predictions(array) for array in self._decide(queries, settings, self._decider(method))]

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """List the neighbours behind one row's prediction.

        Each part is one neighbour's share of the score. Its details give its row number, distance, vote,
        target and values, its distance in each column alone, and the columns that it is `near_in`.
        """
        query = self._one_row(X, row)
        _, present, search, _ = self._training.current()
        if present.targets.shape[1] > 1:
            raise NearkinError("explain needs a model with one target")

        def with_votes(found: Neighborhoods, votes: np.ndarray) -> Sequence[np.ndarray]:
            order = np.lexsort((found.rows, found.distances))
            return [array[None, order[votes[order] > 0]] for array in (found.rows, found.distances, votes)]

        rows, distances, votes = (array[0] for array in self._decide(query, [self], with_votes))
        prediction, score, meaning, targets, unit_parts = self._explain_targets(
            query, present.targets[rows, 0]
        )
        numbers, neighbours = search.numbers[rows], present.table.take(rows)
        labels = [row_label(number) for number in numbers]
        has_values = not (neighbours.is_sparse or neighbours.is_compact or self._is_precomputed)
        shown = neighbours.positions.tolist() if has_values else []
        cells = {self.schema_.name(position): neighbours.cells(position) for position in shown}
        columns = column_details(search, query, rows)
        details = {
            label: to_jsonable(
                {"row": numbers[i], "distance": distances[i], "vote": votes[i], "target": targets[i]}
            )
            | columns[i]
            | {"values": {name: column[i] for name, column in cells.items()}}
            for i, label in enumerate(labels)
        }
        parts = dict(zip(labels, (votes * unit_parts).tolist()))
        return Explanation(prediction, score, meaning, 0.0 if parts else score, parts, details)

    def _explain_targets(self, query: Table, kept: np.ndarray) -> ExplainedTargets:
        raise NotImplementedError

    def _symbolic_votes(self, row: SymbolicRow) -> SymbolicVotes:
        _, present, search, _ = self._training.current()
        distances = search.symbolic(row.read_by(self))
        if callable(self.weights):
            raise cannot_export("a function for the weights", setting("weights", "distance"))
        k, exponent = self._checked_k(self.n_neighbors), EXPONENTS[self.weights or "uniform"]
        return SymbolicVotes.of(distances, k, exponent, present.weights)

    def _settings_lines(self) -> list[str]:
        return [f"weights: {getattr(self.weights, '__name__', self.weights or 'uniform')}"]


def _votes(found: Neighborhoods, k: int, weights: Weighting, row_weights: np.ndarray) -> np.ndarray:
    slots, exponent = np.empty((0, 0)), 0
    if callable(weights):
        with np.errstate(divide="ignore"):
            slots = np.array(weights(found.distances[found.first(k)]), dtype=np.float64, order="C")
        if slots.shape != (len(found), k) or not (slots >= 0).all():
            raise NearkinError("the weights function must give a number, zero or more, for each distance")
    elif weights is not None:
        check_choice("weights", weights, list(EXPONENTS))
        exponent = EXPONENTS[weights]
    votes = np.empty(len(found.rows))
    share_votes(found.starts, found.rows, found.distances, k, exponent, slots, row_weights, votes)
    return votes
