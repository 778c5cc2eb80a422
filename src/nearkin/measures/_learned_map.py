"""A map from rows of numbers, dates, categories and gaps into Euclidean space, whose factors are learned.

A column of numbers is one axis. Its values are standardised, softly clipped, and cut into segments that each
have a slope of their own. A frequent category, or a gap, is an axis that indicates it. A column with more
categories than that is also compared by its codes, which stands for an axis for each. A matrix may then mix
all axes but the codes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Annotated, NamedTuple

import numpy as np

from nearkin._runtime import batches, counted, notify
from nearkin.data import RowIndex, Saved, Schema, Table, importance_lines
from nearkin.measures._columns import FEW_SPARSE_COLUMNS, has_many_sparse_columns
from nearkin.symbolic import Expression, clip, join

_CLIP = 3.0
# Segments multiply the work, so a table with more columns of numbers than this has none.
_INNER_SEGMENTS, _MOST_SEGMENTED_COLUMNS = 6, 200
# The segments start halfway between the values' own spacing and that of their ranks.
_RANK_SHARE = 0.5
# A column with more categories than the first number gets axes only for as many as the second.
_FEW_CATEGORIES, _FREQUENT_CATEGORIES = 32, 12
_CELLS_AT_ONCE = 1 << 20
# Stands for a gap among values that are compared for equality. No cell holds infinity.
_GAP = -np.inf


class Coordinates(NamedTuple):
    """Mapped rows. A difference in a column of `codes` adds that column's cost to the squared distance."""

    axes: np.ndarray
    codes: np.ndarray
    costs: np.ndarray

    def take(self, rows: RowIndex) -> "Coordinates":
        return Coordinates(self.axes[rows], self.codes[rows], self.costs)

    def mismatches(self, other: "Coordinates") -> Iterator[np.ndarray]:
        return (ours[:, None] != theirs for ours, theirs in zip(self.codes.T, other.codes.T.copy()))

    def distances(self, other: "Coordinates") -> np.ndarray:
        """By a matrix product, which is exact enough to learn from."""
        squares = self.axes @ (-2 * other.axes.T)
        squares += np.einsum("ij,ij->i", self.axes, self.axes)[:, None]
        squares += np.einsum("ij,ij->i", other.axes, other.axes)
        for cost, differs in zip(self.costs, self.mismatches(other)):
            squares += cost * differs
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def code_spreads(self) -> np.ndarray:
        """What each coded column adds, on average, to the squared distance between two rows."""
        shares = (np.unique(codes, return_counts=True)[1] / len(codes) for codes in self.codes.T)
        return self.costs * [1 - each @ each for each in shares]

    def width(self) -> float:
        """The root mean square distance between two rows."""
        return float(np.sqrt(2 * self.axes.var(axis=0).sum() + self.code_spreads().sum()))


@dataclass(frozen=True, eq=False)
class LearnedMap:
    """`columns` are places among a table's flat columns, and the other indices are places in `columns`.

    `factors` has a slope for each segment of each number, segment by segment, then the length of each
    indicator's axis, and last the distance between two different values of each coded column.
    """

    columns: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("read",), low=0, increasing=True)]
    numbers: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("numbers",), low=0, below="read")]
    centres: Annotated[np.ndarray, Saved(shape=("numbers",), finite=True)]
    spreads: Annotated[np.ndarray, Saved(shape=("numbers",), finite=True, above=0)]
    knots: Annotated[np.ndarray, Saved(shape=(None, "numbers"), low=-_CLIP, high=_CLIP)]
    indicated: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("indicators",), low=0, below="read")]
    indicated_values: Annotated[np.ndarray, Saved(shape=("indicators",))]
    coded: Annotated[np.ndarray, Saved(dtype=np.int64, shape=(None,), low=0, below="read")]
    factors: Annotated[np.ndarray, Saved(shape=(None,), low=0, below=1e50)]
    # Each column's part of the mean squared distance between training rows.
    shares: Annotated[np.ndarray, Saved(shape=("read",), low=0, high=1)]
    # Whether no learned weights predicted better than equal ones.
    is_equal: Annotated[bool, Saved()] = True
    mixing: Annotated[np.ndarray | None, Saved(shape=(None, None), above=-1e50, below=1e50)] = None

    @property
    def axis_count(self) -> int:
        return len(self.numbers) + len(self.indicated)

    @property
    def segment_count(self) -> int:
        return (len(self.knots) - 1) * len(self.numbers)

    @property
    def code_factors(self) -> np.ndarray:
        return self.factors[len(self.factors) - len(self.coded) :]

    @property
    def factor_axes(self) -> np.ndarray:
        """The axis of each factor but those of the codes."""
        segments = np.tile(np.arange(len(self.numbers)), len(self.knots) - 1)
        return np.concatenate([segments, np.arange(len(self.numbers), self.axis_count)])

    def features(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """What the factors multiply, and the codes."""
        cells = table.values[:, self.columns]
        cells = cells.toarray() if table.is_sparse else cells
        scores = _clipped_scores(cells[:, self.numbers], self.centres, self.spreads)
        low, high = self.knots[:-1], self.knots[1:]
        segments = np.minimum(np.maximum(scores[:, None], low), high) - np.clip(0, low, high)
        values = np.where(np.isnan(cells), _GAP, cells)
        indicators = values[:, self.indicated] == self.indicated_values
        features = np.hstack([segments.reshape(len(cells), self.segment_count), indicators])
        return features, values[:, self.coded].clip(min=-1)

    def summed(self, products: np.ndarray) -> np.ndarray:
        """The axes before mixing, from features times their factors."""
        shape = len(products), len(self.knots) - 1, len(self.numbers)
        numbers = products[:, : self.segment_count].reshape(shape).sum(axis=1)
        return np.hstack([numbers, products[:, self.segment_count :]]) if len(self.indicated) else numbers

    def apply(self, table: Table) -> Coordinates:
        axes, codes = np.empty((len(table), self.axis_count)), np.empty((len(table), len(self.coded)))
        for rows in batches(len(table), max(_CELLS_AT_ONCE // max(len(self.factors), 1), 1), 1):
            features, codes[rows] = self.features(table.take(rows))
            unmixed = self.summed(features * self.factors[: features.shape[1]])
            axes[rows] = unmixed if self.mixing is None else unmixed @ self.mixing
        return Coordinates(axes, codes, self.code_factors**2)

    def symbolic(self, cells: Expression) -> tuple[Expression, Expression]:
        """The axes and the codes, as `apply` gives them."""
        cells = cells[self.columns]
        scores = clip(((cells[self.numbers] - self.centres) / self.spreads).filled(0), -1e100, 1e100)
        scores = scores / (1 + (scores / _CLIP).square()).sqrt()
        slopes = self.factors[: self.segment_count].reshape(len(self.knots) - 1, len(self.numbers))
        segments = (
            (clip(scores, low, high) - np.clip(0, low, high)) * own
            for low, high, own in zip(self.knots[:-1], self.knots[1:], slopes)
        )
        indicators = cells[self.indicated].filled(_GAP).equals(self.indicated_values).as_number()
        lengths = self.factors[self.segment_count :][: len(self.indicated)]
        axes = join([reduce(add, segments), indicators * lengths])
        return axes if self.mixing is None else axes @ self.mixing, cells[self.coded].filled(-1)

    def describe(self, schema: Schema, flat: np.ndarray) -> list[str]:
        """Which of the `flat` columns count, and how much."""
        form = "a weight for each column" if self.mixing is None else "a linear map of the columns"
        form = "equal weights, as no others did better" if self.is_equal else form
        title = f"Share of the learned distance ({form}):"
        return importance_lines(title, schema, flat[self.columns], self.shares)

    def _after_load(self) -> None:
        has_factors = len(self.factors) == self.segment_count + len(self.indicated) + len(self.coded)
        if (
            len(self.knots) < 2
            or not has_factors
            or (self.mixing is not None and self.mixing.shape != (self.axis_count,) * 2)
        ):
            raise ValueError("the learned factors do not fit their columns")


def _clipped_scores(values: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Z-scores that bend towards +-3 and never cross. A gap is at the centre."""
    with np.errstate(over="ignore"):
        scores = ((values - centres) / spreads).clip(-1e100, 1e100)
    scores[np.isnan(scores)] = 0
    return scores / np.sqrt(1 + np.square(scores / _CLIP))


def winsorised(values: np.ndarray) -> np.ndarray:
    """With the most extreme half percent of each column pulled in, and at least one value at each end.

    A column is left as it is if that would make it constant.
    """
    ordered, counts, columns = (
        np.sort(values, axis=0),
        (~np.isnan(values)).sum(axis=0),
        np.arange(values.shape[1]),
    )
    cut = np.minimum(np.maximum(counts // 200, 1), np.maximum(counts - 1, 0) // 2)
    low, high = ordered[cut, columns], ordered[counts - 1 - cut, columns]
    return np.where(low < high, np.minimum(np.maximum(values, low), high), values)


def centres_and_spreads(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and standard deviations of columns with gaps, in which a square might overflow."""
    is_known = ~np.isnan(values)
    known, counts = np.where(is_known, values, 0), is_known.sum(axis=0)
    units = np.abs(known).max(axis=0, initial=1e-300)
    known /= units
    means = known.sum(axis=0) / counts
    return means * units, np.sqrt((np.square(known - means) * is_known).sum(axis=0) / counts) * units


def equal_map(table: Table) -> LearnedMap:
    """The map in which every column that varies counts about equally."""
    columns = _columns_to_read(table)
    cells = table.values[:, columns]
    cells = cells.toarray() if table.is_sparse else cells
    is_category, gaps = table.is_category[columns], np.isnan(cells).sum(axis=0)
    numbers = np.flatnonzero(~is_category & (np.fmin.reduce(cells) < np.fmax.reduce(cells)))
    values = cells[:, numbers]
    centres, spreads = centres_and_spreads(winsorised(values))
    spreads = np.maximum(spreads, 1e-300)
    knots, slopes = _segments(np.where(np.isnan(values), np.nan, _clipped_scores(values, centres, spreads)))
    indicated = np.flatnonzero(~is_category & (gaps > 0) & (gaps < len(cells))).tolist()
    indicated_values, coded = [_GAP] * len(indicated), []
    for column in np.flatnonzero(is_category).tolist():
        seen, counts = np.unique(np.nan_to_num(cells[:, column], nan=_GAP), return_counts=True)
        if len(seen) > _FEW_CATEGORIES:
            coded.append(column)
            frequent = np.argsort(-counts, kind="stable")[:_FREQUENT_CATEGORIES]
            seen = seen[frequent[counts[frequent] >= 0.01 * len(cells)]]
        if len(counts) > 1:
            indicated += [column] * len(seen)
            indicated_values += seen.tolist()
    factors = np.concatenate([slopes.ravel(), np.ones(len(indicated) + len(coded))])
    categories = np.array(indicated, np.int64), np.array(indicated_values), np.array(coded, np.int64)
    return LearnedMap(columns, numbers, centres, spreads, knots, *categories, factors, np.zeros(len(columns)))


def _columns_to_read(table: Table) -> np.ndarray:
    """Sparse rows are mapped to dense ones, so only their fullest columns are read."""
    if not has_many_sparse_columns(table):
        return np.arange(len(table.flat))
    entries = np.asarray((table.values != 0).sum(axis=0)).ravel()
    notify(
        f"the learned measure reads only the {FEW_SPARSE_COLUMNS} fullest of "
        f"{counted(table.width, 'sparse column')}; a linear model or the cosine distance reads them all"
    )
    return np.sort(np.argsort(-entries, kind="stable")[:FEW_SPARSE_COLUMNS])


def _segments(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots at each column's quantiles and at the clipping's bounds, and the first slopes between them."""
    counts, bound = (~np.isnan(scores)).sum(axis=0), np.full((1, scores.shape[1]), _CLIP)
    if scores.shape[1] > _MOST_SEGMENTED_COLUMNS:
        return np.vstack([-bound, bound]), np.ones(bound.shape)
    places = np.rint(np.linspace(0, 1, _INNER_SEGMENTS + 1)[:, None] * (counts - 1)).astype(np.int64)
    inner = np.take_along_axis(np.sort(scores, axis=0), places, axis=0)
    ranks = np.array([(scores < knot).sum(axis=0) + (scores <= knot).sum(axis=0) for knot in inner])
    # Uniform ranks from 0 to 1 have a variance of 1 / 12.
    rises, lengths = np.diff(ranks / (2 * counts), axis=0) * np.sqrt(12), np.diff(inner, axis=0)
    by_rank = np.vstack([0 * bound, rises / np.maximum(lengths, 1e-9), 0 * bound])
    return np.vstack([-bound, inner, bound]).clip(-_CLIP, _CLIP), 1 - _RANK_SHARE + _RANK_SHARE * by_rank
