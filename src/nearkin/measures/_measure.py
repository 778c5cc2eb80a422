"""The object that users hold: a measure's parameters, and the public methods of distances and kernels."""

import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Generic, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from nearkin._runtime import NearkinError, listing, unknown
from nearkin.data import (
    Data,
    Kind,
    Params,
    Table,
    Vector,
    concatenate_tables,
    encode_table,
    require_flat_columns,
)
from nearkin.measures._binding import as_learned, fit_measure, learn_table_for, used_columns
from nearkin.measures._fitted import FitOptions, FittedMeasure, SymmetricMatrix
from nearkin.measures._target import Target
from nearkin.measures._traits import Traits

F = TypeVar("F", bound=FittedMeasure)


class Measure(Generic[F]):
    """A number for each pair of items. It holds parameters only; fitting makes a `FittedMeasure`.

    A user's measure writes `block`. A built-in one writes `_fit`, and may change `_traits` and `_columns`.
    Learners reach those three through `fit_measure`, `traits_of` and `columns_read`.
    """

    __array_ufunc__ = None  # so that a NumPy number times a measure is a measure

    # Set by the public `fit` alone.
    _fitted: F | None = None
    # Whether folds share the values of its parts, and not its own.
    _shares_parts = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Only `Distance._fit` and `Kernel._fit` call `block`, so any other would ignore it.
        if writes_block(cls) and sum("_fit" in vars(parent) for parent in cls.__mro__) > 2:
            raise TypeError(f"{cls.__name__} writes block, so it must subclass Distance or Kernel directly")

    @property
    def _traits(self) -> Traits:
        return Traits(is_custom=writes_block(type(self)))

    def _columns(self, table: Table) -> np.ndarray:
        """The ascending positions of the columns that it can use. Raises if it can use none."""
        if writes_block(type(self)):
            return _block_columns(self, table)
        require_flat_columns(table, repr(self), "choose another measure")
        return table.flat

    def _fit(self, table: Table, options: FitOptions) -> F:
        """Check the parameters, and learn from training rows in those columns."""
        raise NotImplementedError

    def _leaves(self, table: Table) -> Iterator[tuple["Measure", Table]]:
        """The simple measures that it is made of, each with the table that it chooses its columns from."""
        yield self, table

    def block(self, A: Any, B: Any) -> ArrayLike:
        """Write this one method in a subclass to define a measure of your own.

        Parameters
        ----------
        A, B : float64 arrays of rows, or lists of items
            They are arrays if the columns hold numbers, with NaN for a missing value. They are lists if the
            one column holds strings, series, sets, trees or graphs, with None for a missing value.

        Returns
        -------
        array of shape (len(A), len(B))
            The value for each row of A against each row of B. Several threads may call the method at once.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no block method; write one in a measure of your own, "
            "and call pairwise on a built-in one"
        )

    def on(self, *columns: str | int | Sequence[str | int]) -> "Measure":
        """This measure on some columns only, given by name or position."""
        raise NotImplementedError

    @classmethod
    @functools.cache
    def _defaults(cls) -> Params:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> Params:
        """The arguments of the constructor, by name."""
        for name in self._defaults():
            if not hasattr(self, name):
                raise NearkinError(f"{type(self).__name__} must keep its argument {name} as self.{name}")
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: object) -> Self:
        """Change parameters in place, and forget any fit."""
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise unknown(f"parameter of {self!r}:", name, known)
        self.__dict__.pop("_fitted", None)
        self._assign(params)
        return self

    def _assign(self, params: Params) -> None:
        if writes_block(type(self)):  # a user's constructor may derive other values from its arguments
            type(self).__init__(self, **self.get_params(deep=False) | params)
        else:
            self.__dict__.update(params)

    def __repr__(self) -> str:
        shown = [
            f"{name}={literal(value)}"
            for name, value in Measure.get_params(self).items()
            if not _is_same(value, self._defaults()[name])
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Measure) or repr(self) != repr(other):
            return False
        ours, theirs = self.get_params(), other.get_params()
        return all(value == theirs[name] for name, value in ours.items() if callable(value))

    def __hash__(self) -> int:
        return hash(type(self))

    def __str__(self) -> str:
        return "\n".join([repr(self), *(self._fitted.describe() if self._fitted else ())])

    def fit(self, X: Data, y: Vector | None = None) -> Self:
        """Learn what depends on the data, such as ranges, from the rows of X. Only `Learned` reads `y`."""
        table = used_columns(self, learn_table_for(self, X))
        target = Target.inferred(y, len(table)) if y is not None and self._traits.is_supervised else None
        self.__dict__["_fitted"] = fit_measure(self, table, FitOptions(target=target))
        return self

    def __call__(self, a: Any, b: Any) -> float:
        """The value for one pair of rows or items."""
        if sparse.issparse(a) or hasattr(a, "columns"):
            return float(self.pairwise(a, b).item())
        if isinstance(a, Mapping):
            return float(self.pairwise(pl.DataFrame([a, b], strict=False))[0, 1])
        return float(self.pairwise([[a], [b]] if isinstance(a, Real) else [a, b])[0, 1])

    def pairwise(self, A: Data, B: Data | None = None, *, n_jobs: int | None = None) -> np.ndarray:
        """The matrix of A's rows against B's, or against A's own.

        A measure that was not fitted learns from A and B together, for this call only.
        """
        fitted, second = self._fitted, None
        if fitted is None:
            first = used_columns(self, learn_table_for(self, A))
        else:
            first = encode_table(as_learned(A, fitted.schema), fitted.schema, fitted.positions, repr(self))
        if B is not None:
            B = as_learned(B, first.schema)
            second = encode_table(B, first.schema, first.positions, repr(self), learning=fitted is None)
        if fitted is None or fitted.traits.has_vocabulary:
            both = first if second is None else concatenate_tables([first, second])
            fitted = fit_measure(self, both, FitOptions(fitted.learned if fitted else None))
        rows = fitted.pack(first)
        if second is None and fitted.traits.is_costly:
            return SymmetricMatrix(fitted.block, rows, stripe=16).filled(n_jobs)
        return fitted.matrix(rows, rows if second is None else fitted.pack(second), n_jobs)


def writes_block(cls: type[Measure]) -> bool:
    """Whether this is a user's measure, defined by its `block`."""
    return cls.block is not Measure.block


def _is_same(value: object, default: object) -> bool:
    return value is default or (isinstance(value, Real | str | np.generic) and bool(value == default))


def literal(value: object) -> str:
    """A parameter as the text that reads back as it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
    return getattr(value, "__name__", None) or repr(value)


def without_identifiers(table: Table) -> np.ndarray:
    identifiers = [position for position in table.items if table.schema.kind(position) is Kind.IDENTIFIER]
    return np.setdiff1d(table.positions, identifiers if len(identifiers) < len(table.positions) else [])


def _block_columns(measure: Measure, table: Table) -> np.ndarray:
    """What a user's `block` reads: the flat columns or, failing that, one column of items."""
    positions = table.flat if len(table.flat) else without_identifiers(table)
    if len(positions) > 1 and (table.is_category.any() or not len(table.flat)):
        others = table.flat[table.is_category] if len(table.flat) else positions
        raise NearkinError(
            f"{measure!r} reads columns of numbers or one column of anything else, so it cannot use "
            f"{listing(map(table.schema.name, others))} here; choose columns with .on()"
        )
    return positions
