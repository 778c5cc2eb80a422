"""scikit-learn's ways to name a metric, as distances."""

import operator
from dataclasses import replace
from functools import partial, reduce, update_wrapper
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime.errors import NearkinError, listing, unknown
from nearkin.data._kinds import Kind
from nearkin.data._table import Table
from nearkin.distances._custom import Function, Precomputed
from nearkin.distances._distance import Distance
from nearkin.distances._graphs import GraphEdit
from nearkin.distances._measure import Measure
from nearkin.distances._mixed import Gower, Hamming, Mixed
from nearkin.distances._series import DTW
from nearkin.distances._sets import Jaccard
from nearkin.distances._strings import Levenshtein
from nearkin.distances._trees import TreeEdit
from nearkin.distances._vectors import Chebyshev, Cosine, Euclidean, Manhattan, Minkowski


class HammingFraction(Hamming):
    """The share of columns that differ: scikit-learn's "hamming"."""

    def _prepare(self, table: Table) -> None:
        super()._prepare(table)
        self._formula = replace(self._formula, factor=1 / (self._formula.weights.sum() or 1))


class SquaredEuclidean(Euclidean):
    @property
    def is_metric(self) -> bool:
        return False

    def _prepare(self, table: Table) -> None:
        super()._prepare(table)
        self._formula = replace(self._formula, takes_root=False, factor=self._unit * self._unit)


_NAMED: dict[str, Any] = {
    **dict.fromkeys(["euclidean", "l2"], Euclidean),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], Manhattan),
    **dict.fromkeys(["chebyshev", "infinity"], Chebyshev),
    "cosine": Cosine,
    "hamming": HammingFraction,
    "sqeuclidean": SquaredEuclidean,
    "mixed": Mixed,
    "gower": Gower,
}
_UNWEIGHTED: dict[str, Any] = {"precomputed": Precomputed, "levenshtein": Levenshtein, "dtw": DTW}
_OTHERS = ["minkowski", "p", "seuclidean", *_UNWEIGHTED]
_FOR_KIND: dict[Kind, type[Distance]] = {
    Kind.SERIES: DTW,
    Kind.SET: Jaccard,
    Kind.TREE: TreeEdit,
    Kind.GRAPH: GraphEdit,
}


def default_distance(table: Table) -> Distance:
    """The sum of a distance for the flat columns and one for each structured column; else, on the text."""
    schema, parts = table.schema, list[Distance]([Mixed()] if len(table.flat) else [])
    items = {p: _FOR_KIND[schema.kind(p)] for p in sorted(table.items) if schema.kind(p) in _FOR_KIND}
    if not parts and not items:
        items = {p: Levenshtein for p in sorted(table.items) if schema.kind(p) is Kind.TEXT}
    if len(items) == 1 and not parts:
        return items.popitem()[1]()
    parts += [distance().on(schema.name(p) if schema.names else p) for p, distance in items.items()]
    return reduce(operator.add, parts or [Mixed()])


def as_distance(
    metric: Any, p: float | None = 2, metric_params: dict[str, Any] | None = None, table: Table | None = None
) -> Distance:
    """A new, unfitted distance. The default, "minkowski" with p = 2, follows the columns of `table`."""
    params = dict(metric_params or {})
    distance: Distance
    if isinstance(metric, Distance):
        return clone(metric).set_params(**params)
    if isinstance(metric, Measure):
        raise NearkinError(f"{metric!r} is a kernel; give its .distance() as the metric")
    if callable(metric) and not isinstance(metric, type):
        function = update_wrapper(partial(metric, **params), metric) if params else metric
        return Function(function, bool(getattr(metric, "is_metric", False)))
    if not isinstance(metric, str):
        raise NearkinError(
            f"metric must be a name, a distance such as Euclidean() or a function, not {metric!r}"
        )
    name, weights = metric.lower(), params.pop("w", None)
    if name in ("minkowski", "p"):
        power = params.pop("p", p)
        distance = Mixed(weights) if power == 2 else Minkowski(power, weights)
        if power == 2 and weights is None and table is not None:
            distance = default_distance(table)
    elif name == "seuclidean":
        if "V" not in params:
            raise NearkinError("'seuclidean' needs metric_params={'V': variances}; or use scale='zscore'")
        distance = Euclidean(1 / np.asarray(params.pop("V"), dtype=np.float64))
    elif name in _UNWEIGHTED:
        distance = _UNWEIGHTED[name]().set_params(**(metric_params or {}))
        params.clear()
    elif name in _NAMED:
        distance = _NAMED[name](weights=weights)
    else:
        raise unknown("metric", metric, [*_NAMED, *_OTHERS])
    if params:
        raise NearkinError(f"the metric {metric!r} does not take {listing(params)} in metric_params")
    return distance
