"""Grid search from shared work."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Annotated, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from nearkin._runtime import NearkinError, listing, notify
from nearkin.data import Data, Learner, Params, Saved, Vector, checked_weights, object_array
from nearkin.measures import literal
from nearkin.selection._estimate import standard_error
from nearkin.selection._estimators import (
    call_with_target,
    clone_with,
    final_step,
    fit_weighted,
    routing_is_enabled,
)
from nearkin.selection._exact import has_sweep
from nearkin.selection._meta import MetaLearner, delegate
from nearkin.selection._protocols import Cluster, Estimator, Folds, Scoring
from nearkin.selection._routing import by_scorer, is_users_splitter, named_scorings, router, search_routes
from nearkin.selection._rows import is_per_row
from nearkin.selection._samples import Samples
from nearkin.selection._scoring import CandidateScorer, Scores, checked_samples
from nearkin.selection._simplicity import complexity
from nearkin.selection._tuning import default_candidates

_ONE_SE = "one_se"


@dataclass(eq=False, repr=False)
class GridSearchCV(MetaLearner):
    """Try each combination of parameters by cross-validation, and refit the best on all rows.

    The results are those of scikit-learn's class. nearkin's learners share work between the candidates, also
    as the last step of a pipeline. Any other estimator, a subclass included, is refitted for each candidate.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict or list of dict, optional
        The values to try for each parameter. By default, one of nearkin's learners proposes its own grid.
    scoring : str, callable, list or dict, optional
        One or several scikit-learn scorers or their names. The default is the estimator's `score`.
    n_jobs : int, optional
        The number of threads. The default is one for each core.
    refit : bool, str or callable, default=True
        Whether to fit the chosen candidate on all rows. With several scorers, it is the name of the one that
        decides. "one_se" chooses the simplest candidate within one standard error of the best. A function is
        given `cv_results_` and returns the index of its choice.
    cv : int, splitter or iterable of splits, optional
        The cross-validation folds. The default is five, stratified for a classifier.
    verbose : int, default=0
        Accepted for compatibility with scikit-learn, and ignored.
    pre_dispatch : int or str
        Accepted for compatibility with scikit-learn, and ignored.
    error_score : float or "raise", default=nan
        The score of a fit that fails, or "raise" to stop at it.
    return_train_score : bool, default=False
        Whether `cv_results_` also has the scores on the training rows.
    cluster : str or Dask client, optional
        Run the fits on a Dask cluster: a scheduler's address, a client, or "local".

    Attributes
    ----------
    cv_results_ : dict
        The parameters, scores and ranks of all candidates, under scikit-learn's keys. Candidates that share
        work get an even share of its time, which includes the scoring.
    best_estimator_ : estimator
        The chosen candidate, fitted on all rows.
    best_params_ : dict
        The parameters of the chosen candidate.
    best_score_ : float
        Its mean score on the held-out rows.
    best_index_ : int
        Its index in `cv_results_`.
    scorer_ : callable or dict
        The scorer, or the scorers by name.
    multimetric_ : bool
        Whether there are several scores.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that the final fit took.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> GridSearchCV(nk.KNeighborsClassifier(), {"n_neighbors": [1, 11, 99]}).fit(X, y).best_params_
    {'n_neighbors': 11}
    """

    estimator: Estimator
    param_grid: Mapping[str, Iterable[object]] | Sequence[Mapping[str, Iterable[object]]] | None = None
    _: KW_ONLY
    scoring: Scoring = None
    n_jobs: int | None = None
    refit: bool | str | Callable[[Params], int] = True
    cv: Folds = None
    verbose: int = 0
    pre_dispatch: int | str = "2*n_jobs"
    error_score: float | str = np.nan
    return_train_score: bool = False
    cluster: Cluster = None

    _template_name, _model_name = "estimator", "best_estimator_"

    best_index_: Annotated[int, Saved("best")] = field(init=False)
    refit_time_: Annotated[float, Saved()] = field(init=False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    def _offers(self, method: str) -> bool:
        return bool(self.refit) and super()._offers(method)

    @property
    def _exposes_rows(self) -> bool:
        are_named = all(isinstance(each, str | None) for each in named_scorings(self.scoring).values())
        return not are_named or is_users_splitter(self.cv)

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit` routes to the estimator, the scorers and the splitter; `score` routes to the scorers."""
        return router(type(self).__name__, self.estimator, self.cv, self.scoring)

    def fit(
        self,
        X: Data,
        y: Vector | None = None,
        sample_weight: Vector | None = None,
        *,
        groups: Vector | None = None,
        **params: object,
    ) -> Self:
        """Score every candidate, and refit the best.

        Parameters
        ----------
        X : table or list of items
            The rows to learn from.
        y : array-like of shape (n_rows,)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which counts in the fits and in the scores.
        groups : array-like of shape (n_rows,), optional
            The group of each row, for a splitter such as `GroupKFold`.
        **params
            Further arguments for the estimator's `fit`. With scikit-learn's metadata routing enabled, each
            argument goes wherever it was requested.

        Returns
        -------
        self
        """
        samples = checked_samples(self.estimator, X, y)
        if sample_weight is not None and has_sweep(self.estimator):
            checked = checked_weights(sample_weight, samples.count)
            sample_weight = sample_weight if is_per_row(sample_weight, samples.count) else checked
        routes = search_routes(self, sample_weight, groups, params)
        scorer = CandidateScorer(
            self.estimator, samples, self.cv, self.scoring, routes, self.return_train_score, self.error_score
        )
        candidates = self._candidates(samples, routes.fit.get("sample_weight"))
        scores = scorer.run(candidates, self.n_jobs, self.cluster)
        for name in [name for name in self.__dict__ if name.startswith("best_")]:
            delattr(self, name)
        self._keep_results(self._results(candidates, scorer, scores))
        if self.refit or not self.multimetric_:
            self._keep_choice(self._best_index())
        if self.refit:
            start, model = time.perf_counter(), clone_with(self.estimator, self.best_params_)
            self._adopt(fit_weighted(model, X, y, None, **routes.fit))
            self.refit_time_ = time.perf_counter() - start
        return self

    def _candidates(self, samples: Samples, weights: Vector | None) -> list[Params]:
        if self.param_grid is None:
            if not isinstance(final_step(self.estimator)[1], Learner):
                name = type(self.estimator).__name__
                raise NearkinError(f"{name} has no grid of its own; give a param_grid")
            rows = np.flatnonzero(checked_weights(weights, samples.count))
            return default_candidates(self.estimator, samples, rows)
        candidates = list(ParameterGrid(self.param_grid))
        for candidate in {tuple(candidate): candidate for candidate in candidates}.values():
            clone_with(self.estimator, candidate)  # an unknown name is a mistake, not a failed fit
        return candidates

    def _results(self, candidates: list[Params], scorer: CandidateScorer, scores: Scores) -> Params:
        # Shared work cannot be told apart: each candidate gets an even share, scoring included.
        results: Params = {"mean_fit_time": scores.seconds.mean(1), "std_fit_time": scores.seconds.std(1)}
        results |= {name: np.zeros(len(candidates)) for name in ("mean_score_time", "std_score_time")}
        results |= _parameter_columns(candidates) | {"params": candidates}
        for name, matrix in scores.values.items():
            results |= {f"split{index}_{name}": column for index, column in enumerate(matrix.T)}
            has_value, failed = ~np.isnan(matrix), scores.failed[name]
            defined = (has_value | failed).all(axis=0) | (has_value & ~failed).any(axis=0)
            kept = matrix[:, defined] if defined.any() else matrix
            mean = kept.mean(axis=1)
            if name.startswith("test_") and not defined.all():
                if (own := name.removeprefix("test_")) in scorer.metrics:
                    mean = scorer.pooled(own, candidates, self.n_jobs)
                else:
                    notify("the score is not defined on some folds, which are left out of its mean")
            with np.errstate(invalid="ignore"):
                results |= {f"mean_{name}": mean, f"std_{name}": kept.std(axis=1)}
            if name.startswith("test_"):
                worse = -np.where(np.isnan(mean), -np.inf, mean)
                results[f"rank_{name}"] = (1 + np.searchsorted(np.sort(worse), worse)).astype(np.int32)
        return results

    def _keep_results(self, results: Params) -> None:
        self.cv_results_ = results
        self._score_names = [
            key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")
        ]
        self.multimetric_ = self._score_names != ["score"]
        ending = f"_test_{self._score_names[0]}"
        self.n_splits_ = sum(key.startswith("split") and key.endswith(ending) for key in results)
        scorings = named_scorings(self.scoring)
        scorers = {name: check_scoring(self.estimator, each) for name, each in scorings.items()}
        self.scorer_ = scorers.get("score", scorers)

    @property
    def _refit_score(self) -> str:
        """The name of the score that chooses the best candidate."""
        return next((name for name in self._score_names if name == self.refit), self._score_names[0])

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
        name = self._refit_score
        mean = results[f"mean_test_{name}"]
        if np.isnan(mean).all():
            raise NearkinError("no candidate has a score on these folds; use fewer folds or another scoring")
        best = int(np.nanargmax(mean))
        if self.refit != _ONE_SE:
            return best
        by_split = np.array([results[f"split{i}_test_{name}"][best] for i in range(self.n_splits_)])
        noise = np.nan_to_num(standard_error(by_split[np.isfinite(by_split)]))
        close = np.flatnonzero(mean >= mean[best] - noise)
        if self.param_grid is None:
            return int(close[0])
        return int(close[np.lexsort((-mean[close], complexity(self.estimator, results["params"])[close]))[0]])

    def _keep_choice(self, index: int) -> None:
        self.best_index_, self.best_params_ = index, self.cv_results_["params"][index]
        self.best_score_ = float(self.cv_results_[f"mean_test_{self._refit_score}"][index])

    predict = delegate("predict")
    predict_proba = delegate("predict_proba")
    predict_log_proba = delegate("predict_log_proba")
    decision_function = delegate("decision_function")
    score_samples = delegate("score_samples")
    transform = delegate("transform")
    inverse_transform = delegate("inverse_transform")

    def score(self, X: Data, y: Vector | None = None, **params: object) -> float:
        """Score the best estimator with the search's own scorer. `params` need metadata routing."""
        model, metadata = self._model, Params()
        name = self._refit_score if isinstance(self.scorer_, dict) else "score"
        if params and not routing_is_enabled():
            raise NearkinError(
                f"score takes {listing(params)} only after sklearn.set_config(enable_metadata_routing=True)"
            )
        if params:
            routed = process_routing(self, "score", **params)["scorer"]["score"]
            metadata = by_scorer(self.estimator, self.scoring, routed)[name]
        scorer = self.scorer_[name] if isinstance(self.scorer_, dict) else self.scorer_
        score = call_with_target(scorer, [model, X], y, metadata)
        return score[self._refit_score] if isinstance(score, dict) else score

    def summary(self) -> str:
        tried = f"Searched {len(self.cv_results_['params'])} candidates on {self.n_splits_} folds"
        if not self.refit:
            return tried
        chosen = ", ".join(f"{name}={literal(value)}" for name, value in self.best_params_.items())
        return f"{tried}; chose {chosen or 'the defaults'}\n{self._model}"

    @property
    def _saved_results(self) -> Annotated[Params, Saved("results")]:
        return {name: value for name, value in self.cv_results_.items() if not name.startswith("param_")}

    @_saved_results.setter
    def _saved_results(self, results: Params) -> None:
        if not all(isinstance(candidate, dict) for candidate in results["params"]):
            raise ValueError("a candidate is not a set of parameters")
        self._keep_results(results | _parameter_columns(results["params"]))
        self._keep_choice(self.best_index_)

    def _before_save(self) -> None:
        if not self.refit:
            raise NearkinError("a search with refit=False has no model to save")


def _parameter_columns(candidates: list[Params]) -> dict[str, np.ndarray]:
    columns = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        is_set = np.array([name in candidate for candidate in candidates])
        values = [candidate[name] for candidate in candidates if name in candidate]
        are_numbers = all(isinstance(value, int | float | np.number) for value in values)
        known = np.array(values) if are_numbers else object_array(values)
        columns[f"param_{name}"] = np.ma.masked_all(len(candidates), known.dtype)
        columns[f"param_{name}"][is_set] = known
    return columns
