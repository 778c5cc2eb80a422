"""The base of every estimator."""

import functools
import html
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Annotated, Any, ClassVar, Self, cast
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import listing, quoted
from nearkin.data._checks import check_row
from nearkin.data._complexity import ComplexityParameter
from nearkin.data._conventions import USUAL, Conventions
from nearkin.data._encoding import encode_table, learn_table
from nearkin.data._explanation import Explanation
from nearkin.data._kinds import FLAT_KINDS
from nearkin.data._left_out import report_left_out, require_flat_columns
from nearkin.data._record import Record
from nearkin.data._schema import Schema
from nearkin.data._state import Saved, State, export_state
from nearkin.data._symbolic import SymbolicRow, cannot_export
from nearkin.data._table import Table
from nearkin.data._targets import checked_target, checked_weights, numeric_target
from nearkin.data._types import Data, Params, Vector
from nearkin.symbolic import Answers

# Values of these types cannot change and hold no estimator, so copies of a learner may share them.
PLAIN_TYPES = frozenset({type(None), bool, int, float, str})
_parameter_names: WeakKeyDictionary[type, tuple[str, ...]] = WeakKeyDictionary()


class Learner(BaseEstimator):
    """The base class of every estimator in nearkin.

    A new learner inherits from scikit-learn's `ClassifierMixin` or `RegressorMixin` and then from this class.
    It needs four things:

    - `__init__`, which stores each argument under its own name. Include `kinds=None`, through which the
      command line passes the kinds of a file's columns.
    - `fit`, which starts with `_training_data` and ends with `_set_columns`.
    - `predict`, which starts with `encode_rows`.
    - An annotation with `Saved` on each fitted attribute, so that model files keep it.

    Everything else has a default. Override `_check_params` to validate parameters, `_after_load` to check
    how loaded values relate, `default_grid` to be tuned, `sweep` to be tuned quickly, and `summary`,
    `model_size` and `explain` to say more about a fitted model. One line in `nearkin.catalogue` gives the
    learner its name on the command line and in model files, and has the contract tests run on it.
    docs/extending.md builds a whole learner in this way.

    Attributes
    ----------
    schema_ : Schema
        The names, kinds and categories of the training columns.
    positions_ : ndarray of int
        The training columns that the model reads, in increasing order.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.
    """

    schema_: Annotated[Schema, Saved()]
    positions_: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("columns",), low=0, increasing=True)]
    # What the command line knows of the training file, so that it reads new files alike.
    origin_: State | None = None
    # The same for frames, dicts and exports. A wrapper hands it on to the models inside it.
    _conventions = USUAL
    # What `evaluate`, `compare` or `train` found out about the model.
    record_: Record | None = None
    # Cross-validation encodes X once and passes Tables, unless a learner needs the rows as they came.
    takes_tables = True
    # A fit on a small table is mostly Python, so cross-validation does not spread such fits over threads.
    is_light: ClassVar[bool] = False
    # The parameters that trade fit against simplicity. The lab sweeps the first that has `values`.
    complexity_parameters: ClassVar[Mapping[str, ComplexityParameter]] = {}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def _check_fitted(self) -> None:
        """`check_is_fitted`, without building the tags each time."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def get_params(self, deep: bool = True) -> Params:
        """Return the arguments of the constructor by name; with `deep`, those of inner estimators too."""
        names = _parameter_names.get(type(self))
        if names is None:  # scikit-learn reads the constructor's signature on every call
            names = _parameter_names[type(self)] = tuple(super().get_params(deep=False))
        params = {name: getattr(self, name) for name in names}
        is_flat = not deep or PLAIN_TYPES.issuperset(map(type, params.values()))
        return params if is_flat else super().get_params()

    @property
    def is_plain(self) -> bool:
        """Whether it is an unfitted learner of nearkin's own, which holds nothing but plain parameters."""
        state = self.__dict__
        return state.keys() == _own_parameters(cast(type, type(self))) and PLAIN_TYPES.issuperset(
            map(type, state.values())
        )

    def __sklearn_clone__(self) -> Self:
        return self.shallow_copy({}) if self.is_plain else super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """A notebook shows a fitted model's own text, not scikit-learn's diagram of its parameters."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_()
        return {"text/plain": str(self), "text/html": f"<pre>{html.escape(str(self))}</pre>"}

    def _check_params(self) -> None:
        """Raise `NearkinError` for a parameter that is not valid. Runs before fitting and on loading."""

    def _training_data(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, flat_only: bool = True
    ) -> tuple[Table, np.ndarray, np.ndarray]:
        """Start a fit: check the parameters and arguments, and give the table, the target and the weights.

        The target is one label or one float for each row, and the weights are all 1 if none are given. With
        `flat_only`, columns other than numbers, dates and categories are left out, with a notice.
        """
        self._check_params()
        table = learn_table(X, getattr(self, "kinds", None))
        target, weights = checked_target(y, len(table)), checked_weights(sample_weight, len(table))
        if flat_only:
            require_flat_columns(table, type(self).__name__)
            report_left_out(table, table.flat)
            table = table.without_items()
        return table, target if is_classifier(self) else numeric_target(target), weights

    def _set_columns(self, schema: Schema, positions: np.ndarray) -> None:
        """End a fit: keep the training columns, of which the model reads those at `positions`."""
        self.schema_, self.positions_ = schema, positions
        self.n_features_in_ = schema.input_width
        self._forget_earlier_fit()
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _forget_earlier_fit(self) -> None:
        for name in ("feature_names_in_", "origin_", "_conventions", "record_"):
            self.__dict__.pop(name, None)

    def _follow(self, conventions: Conventions) -> None:
        self._conventions = conventions

    def encode_rows(self, X: Data, learning: bool = False) -> Table:
        """Encode new rows like the training rows, in the columns that the model reads.

        With `learning`, as in `partial_fit`, unseen categories and sparse columns join without a notice.
        """
        self._check_fitted()
        return encode_table(
            X,
            self.schema_,
            self.positions_,
            type(self).__name__,
            learning=learning,
            conventions=self._conventions,
        )

    @property
    def _width(self) -> int:
        """How many columns the model reads."""
        return self.schema_.width if self.schema_.is_compact else len(self.positions_)

    def _columns_text(self) -> str:
        first = range(self._width) if self.schema_.is_compact else self.positions_
        more = f" and {self._width - 12:,} more" if self._width > 12 else ""
        return f"columns: {listing(map(self.schema_.name, first[:12]), 12)}{more}"

    def _one_row(self, X: Data, row: int) -> Table:
        table = self.encode_rows(X)
        check_row(row, len(table))
        return table.take(np.array([row]))

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        """What `predict` and `predict_proba` give for these rows, from shared work where there is any."""
        return self.predict(table), self.predict_proba(table)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        """Settings worth trying on training data like `table` and `y`, simplest first."""
        return [{}]

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """For each candidate, what its `method` would give for `test` after a fit on `train`.

        The method is "predict", "predict_proba" or "decision_function".
        """
        models = (self.with_params(candidate).fit(train, y, weights) for candidate in candidates)
        return [getattr(model, method)(test) for model in models]

    def subset_sweep(
        self, train: Table, y: np.ndarray, weights: np.ndarray | None, test: Table
    ) -> Callable[[np.ndarray, np.ndarray, str], list[np.ndarray]] | None:
        """A quick way for feature selection to try many subsets of the columns, or None to be refitted.

        The function takes the positions kept, the positions to add or remove one at a time, and a method's
        name. It gives that method's output on `test` after each change.
        """
        return None

    @property
    def _reads_only_flat_columns(self) -> bool:
        """For `_after_load`. A column that the schema does not list holds numbers."""
        listed = self.positions_[np.isin(self.positions_, list(self.schema_.kinds))]
        return all(self.schema_.kind(position) in FLAT_KINDS for position in listed.tolist())

    def with_params(self, candidate: Params) -> Self:
        """An unfitted copy with these parameters changed."""
        is_known = candidate.keys() <= self.__dict__.keys()
        if is_known and self.is_plain and PLAIN_TYPES.issuperset(map(type, candidate.values())):
            return self.shallow_copy(candidate)
        return clone(self).set_params(**clone(candidate, safe=False))

    def shallow_copy(self, candidate: Params) -> Self:
        """A quick, shallow copy with other values for some plain parameters."""
        variant = object.__new__(type(self))
        variant.__dict__ = self.__dict__ | candidate
        return variant

    @available_if(lambda self: hasattr(self, "predict"))
    def explain(self, X: Data, row: int = 0) -> Explanation:
        """The prediction for one row of `X`, and its score. By default the score is not split into parts."""
        query = self._one_row(X, row)
        prediction = self.predict(query).item()
        if not is_classifier(self):
            return Explanation(prediction, prediction, "predicted value", prediction, {})
        if not hasattr(self, "predict_proba"):
            return Explanation(prediction, 1.0, f"vote for {quoted(prediction)}", 1.0, {})
        share = float(self.predict_proba(query)[0, self.classes_.tolist().index(prediction)])
        return Explanation(prediction, share, f"probability of {quoted(prediction)}", share, {})

    def _symbolic(self, row: SymbolicRow) -> Answers:
        """The fitted model's answers as expressions, for an export. Others call `symbolic_answers`."""
        raise cannot_export(f"a {type(self).__name__}")

    def model_size(self) -> tuple[int, str]:
        """How much the model holds, and of what. By default, the numbers among its saved attributes."""
        own = (value for key, value in export_state(self).items() if key not in ("positions", "classes"))
        return sum(np.size(value) for value in own if isinstance(value, np.ndarray | float)), "values"

    def summary(self) -> str:
        """The fitted model as text, which `print` and `nearkin show` give."""
        return f"{self!r}\n{self._columns_text()}"

    def _after_load(self) -> None:
        """Check what the declarations cannot state, and rebuild derived values. Call `super()` first."""
        schema, positions = self.schema_, self.positions_
        if (positions >= schema.width).any():
            raise ValueError("the model's columns are not in its schema")
        if schema.is_compact and not (len(positions) and np.isin(list(schema.kinds), positions).all()):
            raise ValueError("the model leaves out columns that it must list")
        self._set_columns(schema, positions)


def set_origin(model: Learner, origin: State) -> None:
    model.origin_ = origin
    if hasattr(model, "schema_"):
        model._follow(Conventions.of(origin, model.schema_.inputs))


def conventions_of(model: object) -> Conventions:
    return model._conventions if isinstance(model, Learner) else USUAL


def symbolic_answers(model: object, row: SymbolicRow) -> Answers:
    """A subclass or another library's model may predict in any way, which only its code tells."""
    if not (isinstance(model, Learner) and is_own_class(type(model))):
        raise cannot_export(f"{type(model).__name__}, which is not one of nearkin's own classes,")
    return model._symbolic(row)


def is_own_class(cls: type) -> bool:
    """Whether nearkin defines it. A user's subclass may only claim one of its modules."""
    module = sys.modules.get(cls.__module__)
    return cls.__module__.startswith("nearkin.") and getattr(module, cls.__qualname__, None) is cls


@functools.lru_cache(256)
def _own_parameters(cls: type) -> frozenset[str] | None:
    """The names of the parameters, unless the class is a user's, which may do what it likes with them."""
    return frozenset(inspect.signature(cls).parameters) if is_own_class(cls) else None


def group_candidates(candidates: Sequence[Params], cheap: Sequence[str]) -> list[tuple[Params, list[int]]]:
    """The candidates, by number, that agree on all but the `cheap` parameters, with what they agree on."""
    if candidates and set(cheap).issuperset(chain(*candidates)):
        return [({}, list(range(len(candidates))))]
    groups: dict[str, tuple[Params, list[int]]] = {}
    for index, candidate in enumerate(candidates):
        shared = {name: value for name, value in sorted(candidate.items()) if name not in cheap}
        key = repr(
            {
                name: value if isinstance(value, str | Real | None) else id(value)
                for name, value in shared.items()
            }
        )
        groups.setdefault(key, (shared, []))[1].append(index)
    return list(groups.values())
