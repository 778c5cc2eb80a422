"""scikit-learn's ways to name a metric, as distances."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, update_wrapper

import numpy as np
from sklearn.base import clone

from nearkin._runtime import NearkinError, listing, unknown
from nearkin.data import Kind, Params, Table
from nearkin.distances._custom import Function, Precomputed
from nearkin.distances._distance import Distance
from nearkin.distances._graphs import GraphEdit
from nearkin.distances._learned import Learned
from nearkin.distances._mixed import FittedHamming, Gower, Hamming, Mixed
from nearkin.distances._series import DTW
from nearkin.distances._sets import Jaccard
from nearkin.distances._strings import Levenshtein
from nearkin.distances._text import Text
from nearkin.distances._trees import TreeEdit
from nearkin.distances._vectors import Chebyshev, Cosine, Euclidean, FittedPNorm, Manhattan, Minkowski
from nearkin.measures import FitOptions, Measure, PairFunction, measure_for_columns

# What a learner takes as its `metric`.
Metric = str | Distance | PairFunction


class HammingFraction(Hamming):
    """The share of columns that differ: scikit-learn's "hamming"."""

    def _fit(self, table: Table, options: FitOptions) -> FittedHamming:
        fitted = super()._fit(table, options)
        fitted.set_formula(replace(fitted.formula, factor=1 / (fitted.total_weight or 1)))
        return fitted


class SquaredEuclidean(Euclidean):
    is_metric = False

    def _fit(self, table: Table, options: FitOptions) -> FittedPNorm:
        fitted = super()._fit(table, options)
        fitted.set_formula(replace(fitted.formula, takes_root=False, factor=fitted.unit * fitted.unit))
        return fitted


_NAMED: dict[str, Callable[..., Distance]] = {
    **dict.fromkeys(["euclidean", "l2"], Euclidean),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], Manhattan),
    **dict.fromkeys(["chebyshev", "infinity"], Chebyshev),
    "cosine": Cosine,
    "hamming": HammingFraction,
    "sqeuclidean": SquaredEuclidean,
    "mixed": Mixed,
    "gower": Gower,
}
_UNWEIGHTED: dict[str, Callable[[], Distance]] = {
    "precomputed": Precomputed,
    "levenshtein": Levenshtein,
    "text": Text,
    "dtw": DTW,
    "learned": Learned,
}
_OTHERS = ["minkowski", "p", "seuclidean", *_UNWEIGHTED]
_FOR_KIND: dict[Kind, Callable[[], Distance]] = {
    Kind.TEXT: Levenshtein,
    Kind.SERIES: DTW,
    Kind.SET: Jaccard,
    Kind.TREE: TreeEdit,
    Kind.GRAPH: GraphEdit,
}


def as_distance(
    metric: Metric, p: float | None = 2, metric_params: Params | None = None, table: Table | None = None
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
            for_flat: Distance = Mixed()
            distance = measure_for_columns(table, for_flat, _FOR_KIND)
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
