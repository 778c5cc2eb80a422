"""The base of the learners that have the parameter `preprocess`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import quietly
from nearkin.data._checks import check_flag
from nearkin.data._deriving import Form, preprocess_training
from nearkin.data._encoding import encode_table, learn_table
from nearkin.data._explanation import Explanation
from nearkin.data._learner import Learner
from nearkin.data._table import Table
from nearkin.data._targets import checked_target, checked_weights
from nearkin.data._telling_words import text_lines, with_words
from nearkin.data._types import Data, Params, Vector


class PreprocessingLearner(Learner):
    """With `preprocess=True`, its training rows are preprocessed before its own methods see them.

    The table's schema records how, so `encode_rows` does the same to later rows. The methods in `_WRAPPERS`
    are wrapped in each of nearkin's subclasses that defines them.
    """

    _form: ClassVar[Form]

    def __init_subclass__(cls, **options: Any) -> None:
        for name, wrapper in _WRAPPERS.items() if cls.__module__.startswith("nearkin.") else ():
            if inspect.isfunction(method := vars(cls).get(name)):
                setattr(cls, name, _wrapped(method, wrapper))
        super().__init_subclass__(**options)

    @property
    def _names_columns(self) -> bool:
        """Whether a parameter, such as a measure of the user's, is meant for the columns as they are."""
        return False

    @property
    def _preprocesses(self) -> bool:
        return getattr(self, "preprocess", False) is not False and not self._names_columns

    def _preprocessed(self, X: Data, y: Vector, sample_weight: Vector | None) -> Data:
        check_flag("preprocess", self.preprocess)
        if not self.preprocess:
            return X
        table = learn_table(X, getattr(self, "kinds", None), copy=True)
        target, weights = (
            checked_target(y, len(table), several=True),
            checked_weights(sample_weight, len(table)),
        )
        found = preprocess_training(table, target, weights, is_classifier(self), self._form)
        return X if found is table and not len(table.flat) else found

    def _like(self, train: Data, test: Data) -> Data:
        if not isinstance(train, Table) or train.schema.preprocessing is None:
            return test
        return encode_table(test, train.schema, train.positions, type(self).__name__)

    def _input_shares(self, shares: np.ndarray) -> np.ndarray:
        """From a number for each column that the model reads, the sum for each of the user's columns."""
        return np.bincount(self.schema_.sources(self.positions_), shares, self.n_features_in_)

    def __str__(self) -> str:
        lines = text_lines(self.schema_) if self.__sklearn_is_fitted__() else []
        return "\n".join([super().__str__(), *lines])


def _wrapped(method: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: PreprocessingLearner, *args: Any, **options: Any) -> Any:
        # Candidates may switch it on.
        if wrapper is _sweep or self._preprocesses:
            return wrapper(self, method, *args, **options)
        return method(self, *args, **options)

    return call


def _fit(
    self: PreprocessingLearner,
    method: Callable[..., Any],
    X: Data,
    y: Vector,
    sample_weight: Vector | None = None,
    *args: Any,
    **options: Any,
) -> Any:
    return method(self, self._preprocessed(X, y, sample_weight), y, sample_weight, *args, **options)


def _default_grid(self: PreprocessingLearner, method: Callable[..., Any], table: Table, y: np.ndarray) -> Any:
    with quietly():
        table = table if y is None else learn_table(self._preprocessed(table, y, None))
    return method(self, table, y)


def _sweep(
    self: PreprocessingLearner,
    sweep: Callable[..., list[np.ndarray]],
    candidates: Sequence[Params],
    train: Data,
    y: np.ndarray,
    weights: np.ndarray | None,
    test: Data,
    method: str = "predict",
) -> list[np.ndarray]:
    if getattr(self, "preprocess", False) is False and not any("preprocess" in each for each in candidates):
        return sweep(self, candidates, train, y, weights, test, method)
    variants = [self.shallow_copy(each) for each in candidates]
    wanted = {each._preprocesses for each in variants}
    if len(wanted) > 1:
        return Learner.sweep(self, candidates, train, y, weights, test, method)
    if True in wanted:
        train = variants[0]._preprocessed(train, y, weights)
        test = self._like(train, test)
    return sweep(self, candidates, train, y, weights, test, method)


def _subset_sweep(
    self: PreprocessingLearner,
    method: Callable[..., Any],
    train: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    test: Table,
) -> Any:
    """Limits hold column by column. Derived columns come and go with their source, which takes refits."""
    found = self._preprocessed(train, y, weights)
    if not isinstance(found, Table) or found.schema.width > train.schema.width:
        return None
    return method(self, found, y, weights, self._like(found, test))


def _explain(
    self: PreprocessingLearner, method: Callable[..., Explanation], X: Data, row: int = 0
) -> Explanation:
    """Adds the words that moved each text's score most."""
    why = method(self, X, row)
    schema, steps = self.schema_, self.schema_.preprocessing
    if steps is None or not steps.texts or (isinstance(X, Table) and X.schema.preprocessing):
        return why
    sources = np.array([text.source for text in steps.texts])
    with quietly():
        given = encode_table(X, schema.inputs, sources, type(self).__name__)
    return with_words(why, schema, given, row)


_WRAPPERS: dict[str, Callable[..., Any]] = {
    "fit": _fit,
    "default_grid": _default_grid,
    "sweep": _sweep,
    "subset_sweep": _subset_sweep,
    "explain": _explain,
}
