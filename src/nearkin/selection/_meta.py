"""The base of estimators that are built around another."""

from collections.abc import Callable
from copy import deepcopy
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from nearkin._runtime import NearkinError
from nearkin.data import (
    NOT_SAVED,
    Conventions,
    Data,
    Explanation,
    KindOptions,
    Learner,
    Params,
    Saved,
    Schema,
    SymbolicRow,
    Table,
    symbolic_answers,
)
from nearkin.selection._estimators import prefixed
from nearkin.selection._exact import predict_with_proba
from nearkin.selection._protocols import Estimator
from nearkin.symbolic import Answers

T = TypeVar("T")


class MetaLearner(MetaEstimatorMixin, Learner):
    """The parameter called `_template_name` is cloned and fitted as the attribute called `_model_name`."""

    _template_name = "learner"
    _model_name = "learner_"

    # The inner model's own, which it saves itself.
    schema_: Annotated[Schema, NOT_SAVED]
    positions_: Annotated[np.ndarray, NOT_SAVED]

    @property
    def _template(self) -> Estimator:
        return getattr(self, self._template_name)

    @property
    def _model(self) -> Annotated[Learner, Saved()]:
        self._check_fitted()
        return getattr(self, self._model_name)

    @_model.setter
    def _model(self, model: Learner) -> None:
        self._adopt(model)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model_name in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self._template))
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "input_tags", "target_tags"):
            setattr(tags, name, getattr(inner, name))
        return tags

    @property
    def kinds(self) -> KindOptions | None:
        return getattr(self._template, "kinds", None)

    @property
    def takes_tables(self) -> bool:  # type: ignore[override]
        return bool(getattr(self._template, "takes_tables", False))

    def _adopt(self, model: Estimator) -> None:
        """Keep the fitted inner model and mirror its attributes. Ends a fit."""
        setattr(self, self._model_name, model)
        self._forget_earlier_fit()
        for name in ("classes_", "n_features_in_", "feature_names_in_", "schema_", "positions_"):
            self.__dict__.pop(name, None)
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))

    def _follow(self, conventions: Conventions) -> None:
        super()._follow(conventions)
        if isinstance(self._model, Learner):
            self._model._follow(conventions)

    def _offers(self, method: str) -> bool:
        """Whether a delegated method is available."""
        return hasattr(getattr(self, self._model_name, self._template), method)

    def _inner_input(self, X: Data) -> Data:
        """New rows as the inner model reads them."""
        return X

    def predict_with_proba(self, X: Data) -> tuple[np.ndarray, np.ndarray | None]:  # type: ignore[override]
        return predict_with_proba(self._model, self._inner_input(X))

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain one row's prediction as the fitted inner learner does.

        Parameters
        ----------
        X : table or list of items
            Rows like those given to `fit`.
        row : int, default=0
            The index of the row to explain.

        Returns
        -------
        Explanation
            A base value and the parts that add up to the row's score.
        """
        if not hasattr(self._model, "explain"):
            raise NearkinError(f"{type(self._model).__name__} cannot explain itself; nearkin's learners can")
        return self._model.explain(self._inner_input(X), row)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return symbolic_answers(self._model, row)

    def model_size(self) -> tuple[int, str]:
        return self._model.model_size() if isinstance(self._model, Learner) else (1, "models")

    def _after_load(self) -> None:
        if not hasattr(self._template, "fit"):
            raise ValueError("it is not built around a learner")


class TransparentWrapper(MetaLearner):
    """A wrapper that the user did not ask for, so it offers the inner model's attributes and methods too."""

    # Those that would bypass the wrapper.
    _hidden: ClassVar[tuple[str, ...]] = (
        "partial_fit",
        "predict_log_proba",
        "predict_proba",
        "decision_function",
    )

    def __getattr__(self, name: str) -> Any:
        model = self.__dict__.get(self._model_name)
        if model is None or name.startswith("_") or name in self._hidden:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(model, name)

    def get_params(self, deep: bool = True) -> Params:
        """With `deep`, the inner estimator's parameters also go by their own names."""
        params = super().get_params(deep)
        prefix = f"{self._template_name}__"
        return {name.removeprefix(prefix): value for name, value in params.items()} | params

    def set_params(self, **params: object) -> Self:
        own = self.get_params(deep=False)
        is_own = {name: name.partition("__")[0] in own for name in params}
        prefix = f"{self._template_name}__"
        return super().set_params(**{prefix * (not is_own[name]) + name: params[name] for name in params})

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        return inner_grid(self._template, table, y)


def unwrapped(model: T) -> T:
    """The model inside any wrappers that the user did not ask for."""
    while isinstance(model, TransparentWrapper):
        model = cast(T, model._model if model.__sklearn_is_fitted__() else model._template)
    return model


def delegate(method: str) -> Callable[..., np.ndarray]:
    """A method for a `MetaLearner` that calls the inner model's, and exists only where that does."""

    def call(self: MetaLearner, X: Data) -> np.ndarray:
        return getattr(self._model, method)(self._inner_input(X))

    call.__name__, call.__doc__ = method, f"Call `{method}` of the fitted inner estimator on the rows X."
    return available_if(lambda self: self._offers(method))(call)


def inner_grid(learner: Estimator, table: Table, y: np.ndarray) -> list[Params]:
    """The default grid of a wrapper's `learner`."""
    return prefixed("learner__", learner.default_grid(table, y)) if isinstance(learner, Learner) else [{}]


def inner_estimator(wrapper: MetaLearner) -> Estimator:
    """The unfitted estimator that the wrapper was given."""
    return wrapper._template


def inner_model(wrapper: MetaLearner) -> Learner:
    """The wrapper's fitted copy of that estimator, which need not be one of nearkin's."""
    return wrapper._model
