"""What all neighbour estimators share: fitting rows, and finding the nearest."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from nearkin._runtime import NearkinError, counted, notify, quoted, setting, thread_count
from nearkin.data import (
    FOR_DISTANCES,
    Data,
    KindOptions,
    Params,
    PreprocessingLearner,
    Saved,
    SparseMatrix,
    Table,
    check_choice,
    check_number,
    check_scale,
    dominant_column,
)
from nearkin.distances import (
    Cosine,
    Distance,
    Gower,
    Hamming,
    Learned,
    Metric,
    Mixed,
    Precomputed,
    as_distance,
)
from nearkin.measures import FitOptions, as_learned, fitted_copy, learn_table_for, used_columns
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._search import ALGORITHMS, Search
from nearkin.neighbors._training import LabelledRows, TrainingRows

_FLAT_METRICS = ("minkowski", "euclidean", "manhattan", "chebyshev", "mixed", "gower", "learned")


def other_neighbours(found: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Marks all but one of each query's neighbours: its `own` row or, if that is not among them, the last."""
    is_other = found != own[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return is_other


def _can_grow(model: "NeighborsBase") -> bool:
    if model._is_precomputed:
        raise AttributeError("rows cannot be added to a precomputed matrix; fit on the larger matrix")
    return True


unless_precomputed = available_if(_can_grow)


@dataclass(eq=False, repr=False, kw_only=True)
class NeighborsBase(PreprocessingLearner):
    """An estimator that keeps its training rows, and searches among them."""

    n_neighbors: int | None = 5
    algorithm: str = "auto"
    leaf_size: int = 30
    metric: Metric = "minkowski"
    p: float = 2
    metric_params: Params | None = None
    scale: str | None = None
    kinds: KindOptions | None = None
    n_jobs: int | None = None

    _training: TrainingRows = field(init=False)
    # The distance is fitted again at each load, so the model keeps how it treats missing values.
    _marks_gaps: Annotated[bool, Saved()] = field(init=False)
    # What a supervised distance has learned. It is current only while the model is saved or loaded.
    _learned: Annotated[Any, Saved(optional=True)] = field(init=False)
    is_light = True
    _form = FOR_DISTANCES

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_precomputed:
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.sparse = False
        tags.input_tags.allow_nan = (
            isinstance(self.metric, Mixed | Gower | Hamming | Learned)
            or self.metric in ("mixed", "gower", "hamming", "learned")
            or (self.metric == "minkowski" and self.p == 2)
        )
        return tags

    @property
    def _is_precomputed(self) -> bool:
        is_named = isinstance(self.metric, str) and self.metric == "precomputed"
        return is_named or isinstance(self.metric, Precomputed)

    def _check_params(self) -> None:
        if self.n_neighbors is not None:
            check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_number("leaf_size", self.leaf_size, 1, whole=True)
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_scale(self.scale)
        thread_count(self.n_jobs)
        if not isinstance(self.metric_params, dict | None):
            raise NearkinError(f"metric_params must be a dict or None, not {self.metric_params!r}")

    @property
    def _names_columns(self) -> bool:
        return bool(self.metric_params) or not (isinstance(self.metric, str) and self.metric in _FLAT_METRICS)

    def _new_distance(self, table: Table | None = None) -> Distance:
        return as_distance(self.metric, self.p, self.metric_params, table)

    def encode_rows(self, X: Data, learning: bool = False) -> Table:
        self._check_fitted()
        return super().encode_rows(as_learned(X, self.schema_), learning)

    def _start(self, rows: LabelledRows, marks_gaps: bool = True, learned: object = None) -> None:
        settings = (self._new_distance(rows.table), self.scale, self.algorithm, self.leaf_size)
        self._training = TrainingRows(rows, partial(Search, *settings), FitOptions(learned, marks_gaps))
        self.n_samples_fit_, self._marks_gaps = len(rows.table), marks_gaps
        present = self._training.current().present.table
        self.effective_metric_, self.effective_metric_params_ = self._effective_metric(present)
        self._set_columns(rows.table.schema, rows.table.positions)

    def _read_rows(self, X: Data, adding: bool) -> Table:
        """Training rows, in the columns that the distance reads."""
        if adding:
            return self.encode_rows(X, learning=True)
        self._check_params()
        table = learn_table_for(self._new_distance(), X, self.kinds, copy=True)
        return used_columns(self._new_distance(table), table)

    def _keep_rows(self, rows: LabelledRows, adding: bool) -> None:
        if adding:
            self._training.add(rows)
            self.n_samples_fit_ += len(rows.table)
            self._set_columns(rows.table.schema, rows.table.positions)
            return
        self._start(rows)
        if self.scale is None and not self._search.distance.traits.is_supervised:
            self._warn_if_swamped(self._search.table)

    def _effective_metric(self, table: Table) -> tuple[Metric, Params]:
        params = dict(self.metric_params or {})
        if not isinstance(self.metric, str) or self.metric != "minkowski":
            return self.metric, params
        if table.items:
            return self._new_distance(table), {}
        if table.is_category.any() or (table.statistics.count < len(table)).any():
            return "mixed", params
        power, weights = params.pop("p", self.p), params.pop("w", None)
        name = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(power) if weights is None else None
        return (name, params) if name else ("minkowski", params | {"p": power, "w": weights})

    def _warn_if_swamped(self, table: Table) -> None:
        distance, norm = self._search.measure, self._search.distance.norm
        if norm is None or norm.is_category.all() or isinstance(getattr(distance, "base", distance), Cosine):
            return
        spreads = table.statistics.deviation
        spreads = np.where(table.is_category, np.minimum(spreads, 0.5), spreads)
        if np.count_nonzero(spreads) < 2:
            return
        power = min(norm.power, 2)
        parts = norm.weights[: len(spreads)] * (spreads / spreads.max()) ** power
        if found := dominant_column(parts):
            column, share = found
            notify(
                f"column {quoted(table.flat_name(column))} swamps the distance ({share:.1%} of it); "
                f"give {setting('scale', 'range')} or {setting('scale', 'zscore')} so that the others count"
            )

    @property
    def _search(self) -> Search:
        self._check_fitted()
        return self._training.current().search

    @property
    def distance_(self) -> Distance:
        """The fitted distance. It applies to rows as `scale` leaves them."""
        return fitted_copy(self._search.measure, self._search.distance)

    def _queries(self, X: Data | None) -> Table | None:
        self._check_fitted()
        return None if X is None else self.encode_rows(X)

    def _checked_k(self, k: int | None, excludes_self: bool = False) -> int:
        present = len(self._training.current().present.table)
        available = present - excludes_self
        if k is None:
            k = max(available, 1)
        check_number("n_neighbors", k, 1, whole=True)
        if k > available:
            weightless = ", but those of weight 0 do not count" if present < self.n_samples_fit_ else ""
            raise NearkinError(
                f"n_neighbors = {k} is more than the {counted(available, 'training row')} to choose from "
                f"(n_samples_fit = {self.n_samples_fit_}{weightless}); "
                f"lower it, as in {setting('n_neighbors', 1)}"
            )
        return int(k)

    def kneighbors(
        self, X: Data | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Find the nearest training rows of each row of X.

        Returns their distances and their row numbers, two arrays of shape (rows, n_neighbors), or without
        `return_distance` only the row numbers. The nearest comes first, and equal distances are in row order.
        Without X, the queries are the training rows, and none is its own neighbour.
        """
        queries = self._queries(X)
        k = self._checked_k(self.n_neighbors if n_neighbors is None else n_neighbors, X is None)
        wanted, search = k + (X is None), self._search

        def nearest(found: Neighborhoods) -> Sequence[np.ndarray]:
            places = found.first(wanted)
            return found.distances[places], found.rows[places]

        asked = self._given.table if queries is None else queries
        distances, places = search.run(asked, wanted, nearest, self.n_jobs)
        rows = places if len(search.numbers) == self.n_samples_fit_ else search.numbers[places]
        if X is None:
            is_other = other_neighbours(rows, np.arange(len(rows)))
            distances, rows = distances[is_other].reshape(-1, k), rows[is_other].reshape(-1, k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Data | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> SparseMatrix:
        """Return `kneighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        return self._graph(self.kneighbors(X, n_neighbors), mode)

    def _graph(self, found: Iterable[np.ndarray], mode: str) -> SparseMatrix:
        distances, rows = found
        check_choice("mode", mode, ("connectivity", "distance"))
        starts, columns = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
        values = np.concatenate(distances) if mode == "distance" else np.ones(len(columns))
        return sparse.csr_matrix((values, columns, starts), shape=(len(rows), self.n_samples_fit_))

    def model_size(self) -> tuple[int, str]:
        return len(self._search.table), "rows"

    def summary(self) -> str:
        distance = "Euclidean()" if self.effective_metric_ == "euclidean" else repr(self._search.measure)
        scaling = f"{self.scale} scaling" if self.scale and len(self._search.table.flat) else "unscaled"
        title = f"Nearest neighbours: {self.n_neighbors or 'all'} of {counted(self.model_size()[0], 'row')}"
        lines = [title, f"distance: {distance}, {scaling}", self._columns_text(), *self._settings_lines()]
        return "\n".join([*lines, *self._search.distance.describe()])

    def _settings_lines(self) -> list[str]:
        return []

    @property
    def _given(self) -> Annotated[LabelledRows, Saved(inline=True)]:
        return self._training.current().given

    @_given.setter
    def _given(self, rows: LabelledRows) -> None:
        if not len(rows.table) or not np.array_equal(rows.table.positions, self.positions_):
            raise ValueError("the rows do not fit the model's columns")
        self._start(
            replace(rows, targets=self._loaded_targets(rows.targets)), self._marks_gaps, self._learned
        )

    def _before_save(self) -> None:
        distance = self._search.distance
        self._learned = distance.learned if distance.traits.is_supervised else None

    def _loaded_targets(self, targets: np.ndarray) -> np.ndarray:
        """Check the targets from a model file, and give them the type that compiled code takes."""
        return targets
