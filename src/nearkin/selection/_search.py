"""Grid search from shared work."""

import time
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if

from nearkin._runtime import NearkinError, listing, notify
from nearkin.data import Candidate, checked_weights, object_array
from nearkin.measures import literal
from nearkin.selection._estimate import standard_error
from nearkin.selection._exact import has_sweep
from nearkin.selection._examples import Examples, call_with_target, fit_weighted, is_per_row, takes_tables
from nearkin.selection._fold import configured
from nearkin.selection._meta import MetaLearner, inner_has
from nearkin.selection._pipelines import final_step, routing_is_enabled
from nearkin.selection._routing import by_scorer, is_users_splitter, named_scorings, router, search_routes
from nearkin.selection._scoring import Scores, Scoring
from nearkin.selection._simplicity import complexity
from nearkin.selection._splits import Split
from nearkin.selection._tuning import held_out_answers, own_grid

_ONE_SE = "one_se"


def examples_for(estimator: Any, X: Any, y: Any) -> Examples:
    examples = Examples(estimator, X, y, any_target=not has_sweep(estimator))
    if takes_tables(estimator):
        examples.table(estimator)  # so that a fault in the data is raised as such, not as failed fits
    return examples


def checked_splits(cv: Any, estimator: Any, examples: Examples, metadata: dict[str, Any]) -> list[Split]:
    """The splits that scikit-learn makes of `cv`."""
    rows = np.arange(examples.count)
    if is_users_splitter(cv):
        X, y = examples.X, examples.given_y
    else:
        X, y = rows, examples.y if examples.classes is None else examples.truth
        y = examples.given_y if y is None else y
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    return [(rows[train], rows[test]) for train, test in splitter.split(X, y, **metadata)]


def _delegate(method: str) -> Any:
    def call(self: "GridSearchCV", X: Any) -> Any:
        return getattr(self._model, method)(X)

    call.__name__, call.__doc__ = method, f"`{method}` of the best estimator."
    return available_if(lambda self: bool(self.refit) and inner_has(method)(self))(call)


class GridSearchCV(MetaLearner):
    """Try each candidate by cross-validation and refit the best, as scikit-learn's class does.

    nearkin's learners share work between candidates, also as the last step of a pipeline; any other
    estimator, a subclass included, is refitted for each.

    Parameters beyond scikit-learn's
    --------------------------------
    param_grid : None tries the learner's own grid.
    refit : "one_se" picks the simplest candidate within one standard error of the best.
    n_jobs : threads; None for every core.
    cluster : a Dask scheduler's address, a Dask client, or "local".

    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> GridSearchCV(nk.KNeighborsClassifier(), {"n_neighbors": [1, 11, 99]}).fit(X, y).best_params_
    {'n_neighbors': 11}
    """

    _template_name, _model_name = "estimator", "best_estimator_"

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        cluster: Any = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.cluster = cluster

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    @property
    def _shows_rows(self) -> bool:
        are_named = all(isinstance(each, str | None) for each in named_scorings(self.scoring).values())
        return not are_named or is_users_splitter(self.cv)

    def get_metadata_routing(self) -> Any:
        """`fit` routes to the estimator, the scorers and the splitter; `score` routes to the scorers."""
        return router(type(self).__name__, self.estimator, self.cv, self.scoring)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """`sample_weight` counts in fits and in scores; `params` go to the estimator's `fit`.

        With scikit-learn's metadata routing enabled, each goes wherever it was requested.
        """
        examples = examples_for(self.estimator, X, y)
        if sample_weight is not None and has_sweep(self.estimator):
            checked = checked_weights(sample_weight, examples.count)
            sample_weight = sample_weight if is_per_row(sample_weight, examples.count) else checked
        routes = search_routes(self, sample_weight, groups, params)
        splits = checked_splits(self.cv, self.estimator, examples, routes.split)
        candidates = self._candidates(examples, routes.fit.get("sample_weight"))
        options = {"with_train": self.return_train_score, "error_score": self.error_score}
        scoring = Scoring(self.estimator, examples, self.scoring, routes, **options)
        scores = scoring.run(candidates, splits, self.n_jobs, self.cluster)
        for name in [name for name in self.__dict__ if name.startswith("best_")]:
            delattr(self, name)
        self._keep_results(self._results(candidates, splits, scoring, scores))
        if self.refit or not self.multimetric_:
            self._keep_choice(self._best_index())
        if self.refit:
            start, model = time.perf_counter(), configured(self.estimator, self.best_params_)
            fit_weighted(model, X, y, None, **routes.fit)
            self._adopt(model)
            self.refit_time_ = time.perf_counter() - start
        return self

    def _candidates(self, examples: Examples, weights: Any) -> list[Candidate]:
        if self.param_grid is None:
            if not hasattr(final_step(self.estimator)[1], "default_grid"):
                raise NearkinError(
                    f"{type(self.estimator).__name__} has no grid of its own; give a param_grid"
                )
            return own_grid(
                self.estimator, examples, np.flatnonzero(checked_weights(weights, examples.count))
            )
        candidates = list(ParameterGrid(self.param_grid))
        for candidate in {tuple(candidate): candidate for candidate in candidates}.values():
            configured(self.estimator, candidate)  # an unknown name is a mistake, not a failed fit
        return candidates

    def _results(
        self, candidates: list[Candidate], splits: list[Split], scoring: Scoring, scores: Scores
    ) -> dict[str, Any]:
        # Shared work cannot be told apart: each candidate gets an even share, scoring included.
        results: dict[str, Any] = {
            "mean_fit_time": scores.seconds.mean(axis=1),
            "std_fit_time": scores.seconds.std(axis=1),
        }
        results |= {name: np.zeros(len(candidates)) for name in ("mean_score_time", "std_score_time")}
        results |= _parameter_columns(candidates) | {"params": candidates}
        for name, matrix in scores.values.items():
            results |= {f"split{index}_{name}": column for index, column in enumerate(matrix.T)}
            has_value, failed = ~np.isnan(matrix), scores.failed[name]
            defined = (has_value | failed).all(axis=0) | (has_value & ~failed).any(axis=0)
            kept = matrix[:, defined] if defined.any() else matrix
            mean = kept.mean(axis=1)
            if name.startswith("test_") and not defined.all():
                mean = self._without_gaps(name.removeprefix("test_"), mean, candidates, splits, scoring)
            with np.errstate(invalid="ignore"):
                results |= {f"mean_{name}": mean, f"std_{name}": kept.std(axis=1)}
            if name.startswith("test_"):
                worse = -np.where(np.isnan(mean), -np.inf, mean)
                results[f"rank_{name}"] = (1 + np.searchsorted(np.sort(worse), worse)).astype(np.int32)
        return results

    def _without_gaps(
        self, name: str, mean: np.ndarray, candidates: list[Candidate], splits: list[Split], scoring: Scoring
    ) -> np.ndarray:
        """Where a fold does not define the score, as one row does not define R^2, pool the predictions."""
        metric, examples = scoring.metrics.get(name), scoring.examples
        if metric is None:
            notify("the score is not defined on some folds, which are left out of its mean")
            return mean
        tested = np.concatenate([test for _, test in splits])
        answers = held_out_answers(
            self.estimator, candidates, examples, splits, metric.reads, self.n_jobs, scoring.routes.fit
        )
        truth, weights = examples.truth[tested], scoring.weights_of(name, tested)
        return np.array([np.nan if a is None else metric.sign * metric(truth, a, weights) for a in answers])

    def _keep_results(self, results: dict[str, Any]) -> None:
        self.cv_results_ = results
        self._score_names = [
            key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")
        ]
        self.multimetric_ = self._score_names != ["score"]
        self.n_splits_ = sum(
            key.startswith("split") and key.endswith(f"_test_{self._score_names[0]}") for key in results
        )
        scorers = {
            name: check_scoring(self.estimator, each) for name, each in named_scorings(self.scoring).items()
        }
        self.scorer_ = scorers.get("score", scorers)

    @property
    def _deciding(self) -> str:
        return self.refit if self.multimetric_ and self.refit in self._score_names else self._score_names[0]

    def _best_index(self) -> int:
        results = self.cv_results_
        if callable(self.refit):
            index = self.refit(results)
            if not isinstance(index, Integral) or not 0 <= int(index) < len(results["params"]):
                raise NearkinError(f"refit must give the number of a candidate, not {index!r}")
            return int(index)
        if self.multimetric_ and self.refit not in [*self._score_names, _ONE_SE]:
            raise NearkinError(
                f"with several scores, refit must be False or one of {listing(self._score_names)}"
            )
        mean = results[f"mean_test_{self._deciding}"]
        if np.isnan(mean).all():
            raise NearkinError("no candidate has a score on these folds; use fewer folds or another scoring")
        best = int(np.nanargmax(mean))
        if self.refit != _ONE_SE:
            return best
        by_split = np.array([results[f"split{i}_test_{self._deciding}"][best] for i in range(self.n_splits_)])
        noise = np.nan_to_num(standard_error(by_split[np.isfinite(by_split)]))
        close = np.flatnonzero(mean >= mean[best] - noise)
        if self.param_grid is None:
            return int(close[0])
        return int(close[np.lexsort((-mean[close], complexity(self.estimator, results["params"])[close]))[0]])

    def _keep_choice(self, index: int) -> None:
        self.best_index_, self.best_params_ = index, self.cv_results_["params"][index]
        self.best_score_ = float(self.cv_results_[f"mean_test_{self._deciding}"][index])

    predict = _delegate("predict")
    predict_proba = _delegate("predict_proba")
    predict_log_proba = _delegate("predict_log_proba")
    decision_function = _delegate("decision_function")
    score_samples = _delegate("score_samples")
    transform = _delegate("transform")
    inverse_transform = _delegate("inverse_transform")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The search's own score of the best estimator. `params` need metadata routing."""
        model, metadata = self._model, {}
        name = self._deciding if isinstance(self.scorer_, dict) else "score"
        if params and not routing_is_enabled():
            raise NearkinError(
                f"score takes {listing(params)} only after sklearn.set_config(enable_metadata_routing=True)"
            )
        if params:
            routed = process_routing(self, "score", **params)["scorer"]["score"]
            metadata = by_scorer(self.estimator, self.scoring, routed)[name]
        scorer = self.scorer_[name] if isinstance(self.scorer_, dict) else self.scorer_
        score = call_with_target(scorer, [model, X], y, metadata)
        return score[self._deciding] if isinstance(score, dict) else score

    def summary(self) -> str:
        tried = f"Searched {len(self.cv_results_['params'])} candidates on {self.n_splits_} folds"
        if not self.refit:
            return tried
        chosen = ", ".join(f"{name}={literal(value)}" for name, value in self.best_params_.items())
        return f"{tried}; chose {chosen or 'the defaults'}\n{self._model}"

    def _export(self) -> dict[str, Any]:
        if not self.refit:
            raise NearkinError("a search with refit=False has no model to save")
        results = {name: value for name, value in self.cv_results_.items() if not name.startswith("param_")}
        return super()._export() | {
            "results": results,
            "best": self.best_index_,
            "refit_time": self.refit_time_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        if not all(isinstance(candidate, dict) for candidate in state["results"]["params"]):
            raise ValueError("a candidate is not a set of parameters")
        self._keep_results(state["results"] | _parameter_columns(state["results"]["params"]))
        self._keep_choice(state["best"])
        self.refit_time_ = float(state["refit_time"])
        super()._restore(state)


def _parameter_columns(candidates: list[Candidate]) -> dict[str, np.ndarray]:
    columns = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        is_set = np.array([name in candidate for candidate in candidates])
        values = [candidate[name] for candidate in candidates if name in candidate]
        are_numbers = all(isinstance(value, int | float | np.number) for value in values)
        known = np.array(values) if are_numbers else object_array(values)
        columns[f"param_{name}"] = np.ma.masked_all(len(candidates), known.dtype)
        columns[f"param_{name}"][is_set] = known
    return columns
