"""Distances that the user supplies: as a function, or as a matrix."""

from nearkin._runtime import NearkinError
from nearkin.data import Table
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import CustomDistance, FittedDistance
from nearkin.measures import (
    FitOptions,
    FittedFunction,
    FittedPrecomputed,
    FunctionMeasure,
    MatrixRows,
    PairFunction,
    Traits,
)


class Function(FunctionMeasure, Distance):
    """A function of two rows as a distance.

    Parameters
    ----------
    function : callable
        It gets two rows as 1-D arrays, or two items if the one column holds text or other objects. Unless
        all columns are numbers, the arrays hold objects, with None for a missing value. A function that
        Numba compiled runs on all threads for rows of numbers; any other is called from Python, on one.
    is_metric : bool, default=False
        Whether the function obeys the triangle inequality.

    Examples
    --------
    >>> Function(lambda a, b: abs(len(a) - len(b)), is_metric=True)("cat", "horse")
    2.0
    """

    is_metric = False

    def __init__(self, function: PairFunction, is_metric: bool = False) -> None:
        self.function = function
        self.is_metric = is_metric

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedFunction(self, table)


class _FittedFunction(FittedFunction, CustomDistance):
    pass


class Precomputed(Distance):
    """X holds the distances: a square matrix for training, and a row of distances for each later query.

    Examples
    --------
    >>> import nearkin as nk
    >>> model = nk.KNeighborsClassifier(1, metric=Precomputed()).fit([[0, 5], [5, 0]], ["a", "b"])
    >>> model.predict([[4, 1]]).tolist()
    ['b']
    """

    _traits = Traits(is_precomputed=True, is_cheap=True)

    def _fit(self, table: Table, options: FitOptions) -> FittedDistance:
        return _FittedPrecomputed(self, table)


class _FittedPrecomputed(FittedPrecomputed, FittedDistance):
    def _pack(self, table: Table) -> MatrixRows:
        packed = super()._pack(table)
        if cell := table.first_cell(lambda values: values < 0):
            raise NearkinError(f"Negative values in data: {cell} of the precomputed distances is below zero")
        return packed
