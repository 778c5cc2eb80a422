"""scikit-learn's ways to name a metric, as distances."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce, update_wrapper
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, listing, unknown
from nearkin.data import Kind, Table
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
        self._formula = replace(self._formula, factor=1 / (self._total_weight or 1))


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
_FOR_KIND: dict[Kind, Callable[[], Measure]] = {
    Kind.TEXT: Levenshtein,
    Kind.SERIES: DTW,
    Kind.SET: Jaccard,
    Kind.TREE: TreeEdit,
    Kind.GRAPH: GraphEdit,
}


def following_columns(table: Table, for_flat: Measure, for_kind: Mapping[Kind, Callable[[], Any]]) -> Any:
    """The sum of a measure for the flat columns and one for each structured column; else, on the text."""
    schema, parts = table.schema, [for_flat] if len(table.flat) else []
    items = {p: for_kind[schema.kind(p)]() for p in sorted(table.items) if schema.kind(p) in for_kind}
    structured = {p: measure for p, measure in items.items() if schema.kind(p) is not Kind.TEXT}
    items = structured if parts or structured else items
    if len(items) == 1 and not parts:
        return items.popitem()[1]
    parts += [measure.on(schema.name(p) if schema.names else p) for p, measure in items.items()]
    return reduce(operator.add, parts or [for_flat])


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
            distance = following_columns(table, Mixed(), _FOR_KIND)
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
