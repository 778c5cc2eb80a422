"""The base of estimators that are built around another."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError
from nearkin.data import Explanation, Learner
from nearkin.selection._exact import predict_with_proba


def inner_has(method: str) -> Callable[["MetaLearner"], bool]:
    """For `available_if`: the wrapped estimator has the method."""
    return lambda self: hasattr(getattr(self, self._model_name, self._template), method)


class MetaLearner(MetaEstimatorMixin, Learner):
    """The parameter called `_template_name` is cloned and fitted as the attribute called `_model_name`."""

    _template_name = "learner"
    _model_name = "learner_"

    @property
    def _template(self) -> Any:
        return getattr(self, self._template_name)

    @property
    def _model(self) -> Any:
        check_is_fitted(self)
        return getattr(self, self._model_name)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model_name in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self._template))
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "input_tags", "target_tags"):
            setattr(tags, name, getattr(inner, name))
        return tags

    @property
    def kinds(self) -> Any:
        return getattr(self._template, "kinds", None)

    @property
    def takes_tables(self) -> bool:  # type: ignore[override]
        return bool(getattr(self._template, "takes_tables", False))

    def _adopt(self, model: Any) -> None:
        """Ends a fit."""
        setattr(self, self._model_name, model)
        self.__dict__.pop("origin_", None)
        for name in ("classes_", "n_features_in_", "feature_names_in_", "schema_", "positions_"):
            self.__dict__.pop(name, None)
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        return predict_with_proba(self._model, table)

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The fitted learner's explanation."""
        if not hasattr(self._model, "explain"):
            raise NearkinError(f"{type(self._model).__name__} cannot explain itself; nearkin's learners can")
        return self._model.explain(X, row)

    def model_size(self) -> tuple[int, str]:
        return self._model.model_size() if isinstance(self._model, Learner) else (1, "models")

    def _export(self) -> dict[str, Any]:
        return {"model": self._model}

    def _restore(self, state: dict[str, Any]) -> None:
        check_is_fitted(state["model"])
        if not hasattr(self._template, "fit"):
            raise ValueError("it is not built around a learner")
        self._adopt(state["model"])
