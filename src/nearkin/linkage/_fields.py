"""How far two cells of a column agree, from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from nearkin.data import SparseMatrix, as_text, category_text
from nearkin.distances import GramWeights, gram_counts
from nearkin.linkage._index import products

# Unequal amounts agree by at most a half, and not at all beyond this share of the column's spread.
_MOST_IF_UNEQUAL, _NEAR = 0.5, 0.1
_SMALLEST_CODE = 1000
# Digits in three or more groups, as in (415) 555-1234. Each writer groups them differently.
_PHONE = r"^[+(]*\d+([ ()./-]+\d+){2,}$"


@dataclass(frozen=True)
class Field:
    """A column of both tables. Each row has the place of its cell among the `texts`, or -1 for a gap."""

    places: np.ndarray
    texts: list[str]
    # A column is compared either by the vectors of its texts, or by its amounts.
    vectors: SparseMatrix | None
    amounts: np.ndarray | None = None
    reach: float = 0.0

    @classmethod
    def of(cls, parts: Sequence[pl.Series]) -> "Field":
        texts = pl.concat([_as_texts(part).alias("") for part in parts]).str.to_lowercase()
        texts = pl.select(
            pl.when(texts.str.contains(_PHONE)).then(texts.str.replace_all(r"\D", "")).otherwise(texts)
        ).to_series()
        if any(part.dtype.is_numeric() for part in parts):  # which has lost any leading zeros
            texts = texts.str.replace(r"^0+(\d+)$", "$1")
        distinct = texts.drop_nulls().unique(maintain_order=True)
        counts = gram_counts(listed := distinct.to_list())
        places = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        # A cell of nothing but punctuation, such as "-", is as good as missing.
        is_blank = np.append(counts.indices[counts.indptr[:-1]] == 0, True)
        places = np.where(is_blank[places], -1, places)
        if (amounts := _amounts(parts)) is not None:
            spread = np.ptp(np.quantile(amounts[np.isfinite(amounts)], [0.25, 0.75]))
            return cls(places, listed, None, amounts, _NEAR * float(spread))
        return cls(
            places, listed, GramWeights.of(counts[places[places >= 0]]).vectors(counts).astype(np.float32)
        )

    def agreement(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For pairs of rows. It is NaN where either cell is missing."""
        first, second = self.places[left], self.places[right]
        found = np.where((first < 0) | (second < 0), np.float32(np.nan), np.float32(1))
        differ = np.flatnonzero((first != second) & (found == 1))
        if self.vectors is not None:
            found[differ] = products(self.vectors, first[differ], second[differ]).clip(0, 1)
        else:
            assert self.amounts is not None
            apart = np.abs(self.amounts[left[differ]] - self.amounts[right[differ]])
            found[differ] = _MOST_IF_UNEQUAL * np.fmax(1 - apart / max(self.reach, 1e-200), 0)
        return found

    def information(self) -> float:
        """In bits: how surprising it is that two rows have the same value."""
        sizes = np.bincount(self.places[self.places >= 0]).astype(np.float64)
        return float(np.log2((sizes.sum() * (sizes.sum() - 1) + 2) / (sizes @ (sizes - 1) + 1)))

    def search_terms(self, weight: float, is_large: bool) -> list[SparseMatrix]:
        """A row for each row, empty for a gap. An amount is one term, since its digits tell nothing.

        In a large table, no run of three letters is rare enough to search by, so longer ones are added.
        """
        rows, shape = np.flatnonzero(self.places >= 0), (len(self.places), len(self.texts))
        chosen = sparse.csr_matrix(
            (np.full(len(rows), weight**0.5, np.float32), (rows, self.places[rows])), shape
        )
        if self.vectors is None:
            return [chosen]
        terms = [self.vectors]
        if is_large:
            counts = gram_counts(self.texts, are_long=True)
            terms.append(GramWeights.of(counts).vectors(counts).astype(np.float32))
        return [chosen @ each for each in terms]


def _amounts(parts: Sequence[pl.Series]) -> np.ndarray | None:
    """The cells as numbers, or None if they are better compared as text."""
    if not all(part.dtype.is_numeric() for part in parts):
        return None
    amounts = np.concatenate([part.cast(pl.Float64).to_numpy() for part in parts])
    if not len(known := amounts[np.isfinite(amounts)]):
        return None
    # Long whole numbers are codes or dates, in which a wrong digit is likelier than a small difference.
    are_codes = (known % 1 == 0).all() and known.min() >= 0 and np.median(known) >= _SMALLEST_CODE
    return None if are_codes else amounts


def _as_texts(column: pl.Series) -> pl.Series:
    """5.0 is "5", and a date has no time of day unless it is past midnight."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(
            [None if cell is None else as_text(cell) for cell in column.to_list()], dtype=pl.String
        )
    if column.dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime).dt.to_string("%Y%m%d %H%M%S").str.strip_suffix(" 000000")
    return category_text(column).cast(pl.String)
