"""Terms made from the columns of numbers: polynomials, or the user's functions."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nearkin._runtime import NearkinError, cached_property, counted, quoted, row_label, setting, unknown
from nearkin.data import Saved, SparseMatrix
from nearkin.symbolic import Expression, constant, join

MAX_TERMS = 50_000
MAX_DEGREE = 100

_Function = str | Callable[[np.ndarray], ArrayLike]
# The parameter `basis`: the degree of a polynomial, or functions of the columns of numbers.
Basis = int | Sequence[_Function]
_ELEMENTWISE = str | np.ufunc

_NAMED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.positive,
    "square": np.square,
    "sqrt": np.sqrt,
    "reciprocal": np.reciprocal,
    "abs": np.abs,
    "log": np.log,
    "log1p": np.log1p,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
}


def check_basis(basis: object) -> None:
    if basis is None or (isinstance(basis, Integral) and 0 <= int(basis) <= MAX_DEGREE):
        return
    if not (isinstance(basis, list | tuple) and basis):
        raise NearkinError(
            f"basis must be a degree from 0 to {MAX_DEGREE} or a list of functions, not {basis!r}"
        )
    for function in basis:
        if not callable(function) and str(function) not in _NAMED:
            raise unknown("basis function", function, _NAMED)


def polynomial_width(degree: int, columns: int) -> int:
    """The number of terms, which is refused past the limit."""
    width = math.comb(columns + degree, degree) - 1
    if width > MAX_TERMS:
        raise NearkinError(
            f"{setting('basis', degree)} on {counted(columns, 'column')} makes more than "
            f"{MAX_TERMS:,} terms; lower the degree, or use a kernel"
        )
    return width


@dataclass(frozen=True, eq=False)
class PolynomialBasis:
    """All products of 1 to `degree` of the variables (x - origin) / step, lowest degree first."""

    degree: Annotated[int, Saved(low=0, high=MAX_DEGREE)]
    origin: Annotated[np.ndarray, Saved(shape=("variables",))]
    step: Annotated[np.ndarray, Saved(shape=("variables",), above=0)]

    @cached_property
    def width(self) -> int:
        return polynomial_width(self.degree, len(self.origin))

    @cached_property
    def factors(self) -> list[tuple[int, ...]]:
        """The variables that each term multiplies."""
        variables, degrees = range(len(self.origin)), range(1, self.degree + 1)
        return [term for n in degrees for term in itertools.combinations_with_replacement(variables, n)]

    @cached_property
    def _places(self) -> dict[tuple[int, ...], int]:
        """Counting the constant as term 0."""
        return {term: place for place, term in enumerate([(), *self.factors])}

    def expand(self, numbers: np.ndarray) -> np.ndarray:
        variables = np.ascontiguousarray(((numbers - self.origin) / self.step).T)
        terms = np.ones((self.width + 1, len(numbers)))
        with np.errstate(over="ignore", invalid="ignore"):
            for place, term in enumerate(self.factors, 1):
                np.multiply(terms[self._places[term[:-1]]], variables[term[-1]], out=terms[place])
        return terms[1:].T

    def symbolic(self, numbers: Expression) -> Expression:
        """As `expand`, a degree at a time."""
        variables, terms = (numbers - self.origin) / self.step, constant(1.0)
        for _, group in itertools.groupby(self.factors, len):
            lower, last = zip(*((self._places[term[:-1]], term[-1]) for term in group))
            terms = join([terms, terms[list(lower)] * variables[list(last)]])
        return terms[1:]

    def names(self, columns: Sequence[str]) -> list[str]:
        return [
            " * ".join(columns[v] + (f"^{power}" if power > 1 else "") for v, power in Counter(term).items())
            for term in self.factors
        ]

    @cached_property
    def multiplied_out(self) -> SparseMatrix:
        """The matrix that turns the constant and coefficients into those of plain powers of x."""
        expansions: list[dict[tuple[int, ...], float]] = [{(): 1.0}]
        for term in self.factors:
            last, expansion = term[-1], dict[tuple[int, ...], float]()
            origin, step = float(self.origin[last]), float(self.step[last])
            for plain, share in expansions[self._places[term[:-1]]].items():
                raised = (*plain, last)
                expansion[raised] = expansion.get(raised, 0.0) + share / step
                expansion[plain] = expansion.get(plain, 0.0) - share * origin / step
            expansions.append(expansion)
        rows = [self._places[plain] for expansion in expansions for plain in expansion]
        shares = [share for expansion in expansions for share in expansion.values()]
        return sparse.csc_matrix((shares, rows, np.cumsum([0, *map(len, expansions)])))


@dataclass(frozen=True, eq=False)
class FunctionBasis:
    """Each function takes the (rows, columns) array of numbers and gives `widths[i]` terms."""

    functions: Sequence[_Function]
    widths: Annotated[list[int], Saved(low=0)]
    columns: int

    @classmethod
    def learn(cls, functions: Sequence[_Function], numbers: np.ndarray) -> Self:
        return cls(tuple(functions), [_called(f, numbers).shape[1] for f in functions], numbers.shape[1])

    @property
    def width(self) -> int:
        return sum(self.widths)

    def expand(self, numbers: np.ndarray) -> np.ndarray:
        blocks = [_called(function, numbers) for function in self.functions]
        if [block.shape[1] for block in blocks] != self.widths:
            raise NearkinError("each basis function must give the same number of terms on every call")
        return np.hstack(blocks)

    def names(self, columns: Sequence[str]) -> list[str]:
        titles = [f if isinstance(f, str) else getattr(f, "__name__", "") for f in self.functions]
        names: list[str] = []
        for index, (function, title, width) in enumerate(zip(self.functions, titles, self.widths)):
            title = title if title.isidentifier() and titles.count(title) == 1 else f"f{index + 1}"
            if isinstance(function, _ELEMENTWISE):
                names += columns if title == "identity" else [f"{title}({column})" for column in columns]
            else:
                names += [title] if width == 1 else [f"{title}[{term}]" for term in range(width)]
        return names

    @cached_property
    def factors(self) -> list[tuple[int, ...]]:
        """The column behind each term, or none where the function may have read any."""
        return [
            (term % self.columns,) if isinstance(function, _ELEMENTWISE) else ()
            for function, width in zip(self.functions, self.widths)
            for term in range(width)
        ]


def _called(function: _Function, numbers: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        terms = np.asarray(
            (_NAMED[function] if isinstance(function, str) else function)(numbers.copy()), float
        )
    if terms.ndim == 0:
        return np.full((len(numbers), 1), terms)
    if terms.ndim > 2 or len(terms) != len(numbers):
        raise NearkinError(
            f"a basis function gave shape {terms.shape} for {counted(len(numbers), 'row')}; "
            "it gets all rows at once, and must give one value or one row of values for each"
        )
    return terms if terms.ndim == 2 else terms[:, None]


def refuse_undefined(terms: np.ndarray, names: Callable[[], list[str]], rows: np.ndarray) -> None:
    if not np.isfinite(terms).all():
        row, term = np.argwhere(~np.isfinite(terms))[0]
        raise NearkinError(
            f"the term {quoted(names()[term])} is {terms[row, term]} in {row_label(rows[row])}; "
            "choose a basis that is finite on every row"
        )
