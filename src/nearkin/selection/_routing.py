"""Send a caller's metadata, such as weights and groups, to the fit, the splitter and the scorers."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field

from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from nearkin._runtime import notify
from nearkin.data import Params, Vector
from nearkin.selection._estimators import routing_is_enabled, weight_parameter
from nearkin.selection._protocols import Estimator, Folds, Scorer, Scoring, SingleScoring

_ACCURACY = get_scorer("accuracy")


def is_multimetric(scoring: Scoring) -> bool:
    return isinstance(scoring, Mapping | list | tuple | set)


def named_scorings(scoring: Scoring) -> dict[str, SingleScoring]:
    """Several scorers by their names; a single one is called "score"."""
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return {"score": scoring}


def reads_only_outputs(scoring: Scoring) -> bool:
    """A scorer's name, or the work of `make_scorer`: it shows its metric neither the model nor X."""
    return isinstance(scoring, str) or type(scoring) is type(_ACCURACY)


def is_users_splitter(cv: Folds) -> bool:
    """scikit-learn's own splitters only count the rows of X."""
    return hasattr(cv, "split") and not isinstance(cv, str) and not type(cv).__module__.startswith("sklearn.")


@dataclass(frozen=True)
class Routes:
    """The arguments of the estimator's fit, of the splitter's `split`, and of each scorer by its name."""

    fit: Params
    split: Params
    score: dict[str, Params] = field(default_factory=dict)


def _scorer(estimator: Estimator, scoring: Scoring) -> Scorer:
    return check_scoring(estimator, named_scorings(scoring) if is_multimetric(scoring) else scoring)


def router(
    owner: str, estimator: Estimator, cv: Folds, scoring: Scoring, fit_method: str = "fit"
) -> MetadataRouter:
    def calls(*pairs: tuple[str, str]) -> MethodMapping:
        mapping = MethodMapping()
        for caller, callee in pairs:
            mapping.add(caller=caller, callee=callee)
        return mapping

    return (
        MetadataRouter(owner=owner)
        .add(estimator=estimator, method_mapping=calls(("fit", fit_method)))
        .add(scorer=_scorer(estimator, scoring), method_mapping=calls(("score", "score"), ("fit", "score")))
        .add(splitter=cv, method_mapping=calls(("fit", "split")))
    )


def by_scorer(estimator: Estimator, scoring: Scoring, metadata: Params) -> dict[str, Params]:
    """Share out what a `router` sent to the scoring as a whole."""
    if not is_multimetric(scoring):
        return {"score": dict(metadata)}
    routed = process_routing(_scorer(estimator, scoring), "score", **metadata)
    return {name: dict(routed[name]["score"]) for name in named_scorings(scoring)}


def requested_routes(
    routing: MetadataRouter, estimator: Estimator, scoring: Scoring, metadata: Params, fit_method: str = "fit"
) -> Routes:
    """With metadata routing: each gets what it asked the `router` for."""
    routed = process_routing(routing, "fit", **metadata)
    return Routes(
        dict(routed["estimator"][fit_method]),
        dict(routed["splitter"]["split"]),
        by_scorer(estimator, scoring, routed["scorer"]["score"]),
    )


def search_routes(
    search: BaseEstimator, weights: Vector | None, groups: Vector | None, params: Params
) -> Routes:
    """Without metadata routing, weights count in the fits and in every score that takes them."""
    estimator, scoring = search.estimator, search.scoring
    if routing_is_enabled():
        named = {"sample_weight": weights, "groups": groups}
        given = {name: value for name, value in named.items() if value is not None}
        return requested_routes(search, estimator, scoring, params | given)
    if weights is None:
        return Routes(params, {"groups": groups})
    scores = {}
    for name, each in named_scorings(scoring).items():
        if _takes_weights(estimator, each):
            scores[name] = {"sample_weight": weights}
        else:
            which = f"the scorer {name!r}" if is_multimetric(scoring) else "the scorer"
            notify(f"{which} does not take sample_weight, so the fits are weighted and its scores are not")
    return Routes(params | {weight_parameter(estimator): weights}, {"groups": groups}, scores)


def _takes_weights(estimator: Estimator, scoring: SingleScoring) -> bool:
    scorer = check_scoring(estimator, scoring)
    if not reads_only_outputs(scoring):
        function = getattr(estimator, "score", scorer) if scoring is None else scorer
        return "sample_weight" in inspect.signature(function).parameters
    own, usual = (get_routing_for_object(each).score.requests for each in (scorer, _ACCURACY))
    # An older scikit-learn does not list a metric's parameters, so there only the call can tell.
    return "sample_weight" in own or "sample_weight" not in usual
