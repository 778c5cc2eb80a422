"""Neighbour search without a target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Data, SparseMatrix, Vector, check_number, object_array
from nearkin.distances import FittedDistance
from nearkin.measures import Packed, Target, traits_of
from nearkin.neighbors._base import NeighborsBase, unless_precomputed
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._training import LabelledRows


@dataclass(eq=False, repr=False, kw_only=True)
class NearestNeighbors(NeighborsBase):
    """Find each row's nearest training rows, or all that lie within a radius.

    Parameters
    ----------
    n_neighbors : int or None, default=5
        The number of neighbours that `kneighbors` finds by default. None finds all rows.
    radius : float, default=1.0
        The distance within which `radius_neighbors` searches by default.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        How neighbours are searched for. All choices find the same neighbours.
    leaf_size : int, default=30
        The number of rows in a search tree's leaf. It affects only speed.
    metric : str, Distance or callable, default="minkowski"
        A `nearkin.distances` object, a function of two rows, or a name as in scikit-learn. The default
        follows the columns: Euclidean distance on numbers, `Mixed` where there are categories or missing
        values, edit distance on strings, `DTW` on series, and so on. "learned" learns from the targets which
        columns count.
    p : float, default=2
        The power of the "minkowski" metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric_params : dict or None, default=None
        Further keyword arguments for the metric.
    scale : {None, "range", "zscore"}, default=None
        How numeric columns are scaled: not at all, by their range, or by their standard deviation. The
        scaling is learned on the training rows.
    kinds : dict or None, default=None
        The kinds of columns that the data does not reveal, such as `{"zip": "category"}`.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    distance_ : Distance
        The fitted distance.
    effective_metric_ : str, Distance or callable
        The metric that is used, such as "euclidean" for "minkowski" with p = 2.
    effective_metric_params_ : dict
        That metric's arguments.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
    >>> search.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    radius: float = 1.0

    def fit(self, X: Data, y: Vector | None = None) -> Self:
        """Keep the rows of X. Only a learned metric reads `y`, from the rows where it is not missing."""
        return self._learn_rows(X, y, adding=False)

    @unless_precomputed
    def partial_fit(self, X: Data, y: Vector | None = None) -> Self:
        """Add rows. The model is then the one that `fit` gives on all rows so far."""
        return self._learn_rows(X, y, adding=self.__sklearn_is_fitted__())

    def _learn_rows(self, X: Data, y: Vector | None, adding: bool) -> Self:
        table = self._read_rows(X, adding)
        weights, targets = np.ones(len(table)), np.empty((len(table), 0))
        if traits_of(distance := self._new_distance(table)).is_supervised:
            if adding:
                raise NearkinError(
                    f"rows cannot be added to a search under {distance!r}; fit on all the rows"
                )
            targets = targets if y is None else Target.inferred(y, len(table)).values
        self._keep_rows(LabelledRows(table, targets, weights, weights > 0), adding)
        return self

    def radius_neighbors(
        self,
        X: Data | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Find the training rows within `radius` of each row of X, those at exactly `radius` included.

        Returns the distances and the row numbers, or without `return_distance` only the row numbers. Each has
        an array for every row of X, always sorted nearest first. Without X, the queries are the training
        rows, and none is its own neighbour.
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
        X: Data | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> SparseMatrix:
        """Return `radius_neighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        return self._graph(self.radius_neighbors(X, radius), mode)


def fitted_search(model: NearestNeighbors) -> tuple[FittedDistance, Packed]:
    """Its distance, and its training rows as that distance reads them."""
    return model._search.distance, model._search.packed
