"""The base of every estimator."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, listing, row_label, unknown
from nearkin.data._complexity import ComplexityParameter
from nearkin.data._encoding import encode
from nearkin.data._schema import Schema
from nearkin.data._state import Saved, export_state, restore_state
from nearkin.data._table import Table

Candidate = dict[str, Any]


class Learner(BaseEstimator):
    """Keeps the schema, and answers what the layers above ask of any learner.

    A learner overrides `default_grid` and `sweep` to be tuned quickly, `_export` and `_restore` to be saved,
    `model_size` and `summary` to be shown, and has a public `explain`.
    """

    schema_: Annotated[Schema, Saved()]
    positions_: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("columns",), low=0, increasing=True)]
    # What the command line knows of the training file, so that it reads new files alike.
    origin_: dict[str, Any] | None = None
    # Cross-validation encodes X once and passes Tables, unless a learner needs the rows as they came.
    takes_tables = True
    # The parameters that trade fit against simplicity. The lab sweeps the first that has `values`.
    complexity_parameters: ClassVar[Mapping[str, ComplexityParameter]] = {}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """A notebook shows a fitted model's own text, not scikit-learn's diagram of its parameters."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_()
        return {"text/plain": str(self), "text/html": f"<pre>{html.escape(str(self))}</pre>"}

    def _remember(self, schema: Schema, positions: np.ndarray) -> None:
        """Keep the training columns, of which the model reads those at `positions`. Ends a fit."""
        self.schema_, self.positions_ = schema, positions
        self.n_features_in_ = schema.width
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("origin_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def encode_rows(self, X: Any, learning: bool = False) -> Table:
        """New rows, in the columns that the model reads."""
        check_is_fitted(self)
        return encode(X, self.schema_, self.positions_, type(self).__name__, learning=learning)

    @property
    def _width(self) -> int:
        """How many columns the model reads."""
        return self.schema_.width if self.schema_.is_compact else len(self.positions_)

    def _columns_text(self) -> str:
        first = range(self._width) if self.schema_.is_compact else self.positions_
        more = f" and {self._width - 12:,} more" if self._width > 12 else ""
        return f"columns: {listing(map(self.schema_.name, first[:12]), 12)}{more}"

    def _one_row(self, X: Any, row: int) -> Table:
        table = self.encode_rows(X)
        if not isinstance(row, Integral) or not -len(table) <= row < len(table):
            raise NearkinError(f"there is no such row; the last is {row_label(len(table) - 1)}")
        return table.take(np.array([row]))

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        """What `predict` and `predict_proba` give for these rows, from shared work where there is any."""
        return self.predict(table), self.predict_proba(table)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        """Settings worth trying on training data like `table` and `y`, simplest first."""
        return [{}]

    def sweep(
        self,
        candidates: Sequence[Candidate],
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

    def with_params(self, candidate: Candidate) -> Self:
        return clone(self).set_params(**clone(candidate, safe=False))

    def shallow_copy(self, candidate: Candidate) -> Self:
        """A quick, shallow copy with other values for some plain parameters."""
        variant = object.__new__(type(self))
        variant.__dict__.update(self.__dict__ | candidate)
        return variant

    def model_size(self) -> tuple[int, str]:
        """How much the model holds, and of what."""
        raise NotImplementedError

    def summary(self) -> str:
        raise NotImplementedError

    def _export(self) -> dict[str, Any]:
        return export_state(self)

    def _restore(self, state: dict[str, Any]) -> None:
        restore_state(self, state)

    def _after_load(self) -> None:
        """Check what the declarations cannot state, and rebuild derived values. Call `super()` first."""
        schema, positions = self.schema_, self.positions_
        if (positions >= schema.width).any():
            raise ValueError("the model's columns are not in its schema")
        if schema.is_compact and not (len(positions) and np.isin(list(schema.kinds), positions).all()):
            raise ValueError("the model leaves out columns that it must list")
        self._remember(schema, positions)


def group_candidates(
    candidates: Sequence[Candidate], cheap: Sequence[str]
) -> list[tuple[Candidate, list[int]]]:
    """The candidates, by number, that agree on all but the `cheap` parameters, with what they agree on."""
    groups: dict[str, tuple[Candidate, list[int]]] = {}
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


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def check_number(name: str, value: Any, lowest: float, *, whole: bool = False, above: bool = False) -> None:
    """Require a number of at least `lowest`, or `above` it."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and (value > lowest if above else value >= lowest)):
        bound = f"above {lowest}" if above else f"of at least {lowest}"
        raise NearkinError(f"{name} must be a {'whole ' if whole else ''}number {bound}, not {value!r}")


def check_finite(name: str, value: Any, lowest: float = -math.inf, *, above: bool = False) -> None:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise NearkinError(f"{name} must be a finite number, not {value!r}")
    check_number(name, value, lowest, above=above)
