"""Neighbour search without a target."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nearkin.data import Table, check_number, object_array
from nearkin.neighbors._base import NeighborsBase, unless_precomputed
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._training import LabelledRows


def _unlabelled(table: Table) -> LabelledRows:
    return LabelledRows(table, np.empty((len(table), 0)), np.ones(len(table)), np.ones(len(table), bool))


class NearestNeighbors(NeighborsBase):
    """Find the nearest training rows, or all within a `radius`. Parameters as in `KNeighborsClassifier`.

    >>> search = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
    >>> search.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        scale: str | None = None,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.scale = scale
        self.kinds = kinds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_batch(_unlabelled(self._training_table(X)))
        return self

    @unless_precomputed
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows. The model is then the one that `fit` gives on all rows so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        self._add_batch(_unlabelled(self.encode_rows(X, learning=True)))
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each row, an array of the distances up to and including `radius`, and one of row numbers.

        They are always sorted, nearest first.
        """
        queries = self._queries(X)
        radius = self.radius if radius is None else radius
        check_number("radius", radius, 0)

        def each(found: Neighborhoods) -> Sequence[np.ndarray]:
            found = found if found.is_sorted else found.trimmed(0, math.inf)
            return [
                object_array(np.split(array, found.starts[1:-1])) for array in (found.distances, found.rows)
            ]

        distances, rows = self._search.run(queries, 0, each, self.n_jobs, float(radius))
        return (distances, rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        distances, rows = self.radius_neighbors(X, radius)
        return self._graph(distances, rows, mode)
