"""Put numeric columns on comparable scales, learned on training rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearkin._runtime import NearkinError, cached_property
from nearkin.data._state import Saved
from nearkin.data._statistics import ColumnStatistics
from nearkin.data._table import Table
from nearkin.symbolic import Expression

SCALES = (None, "range", "zscore")


@dataclass(frozen=True)
class Scaling:
    """x becomes (x - offset) / unit, for each flat column."""

    offset: Annotated[np.ndarray, Saved(shape=("flat columns",), finite=True)]
    unit: Annotated[np.ndarray, Saved(shape=("flat columns",), finite=True, above=0)]

    @classmethod
    def learn(cls, table: Table, scale: str | None, stats: ColumnStatistics | None = None) -> "Scaling":
        """Categories stay as they are, and sparse columns are not shifted, which would fill them."""
        check_scale(scale)
        if scale is None:
            return cls(np.zeros(len(table.flat)), np.ones(len(table.flat)))
        stats = stats or table.statistics
        if scale == "range":
            offset, unit = stats.lowest, stats.highest - stats.lowest
        else:
            offset, unit = stats.mean, stats.deviation
        if not table.schema.categories and not table.is_sparse:
            return cls(offset.copy(), np.where(unit == 0, 1, unit))
        fixed = table.is_category
        return cls(np.where(fixed | table.is_sparse, 0, offset), np.where(fixed | (unit == 0), 1, unit))

    @cached_property
    def _shifts(self) -> bool:
        return bool(np.count_nonzero(self.offset))

    @cached_property
    def _stretches(self) -> bool:
        return bool(np.count_nonzero(self.unit != 1))

    def symbolic(self, values: Expression) -> Expression:
        return (values - self.offset) / self.unit if self._shifts or self._stretches else values

    def apply(self, table: Table) -> Table:
        shifts = self._shifts
        if not shifts and not self._stretches:
            return table
        if table.is_sparse and not shifts:
            values = table.values.copy()
            values.data /= self.unit[values.indices]
        else:
            values = table.dense() - self.offset
            values /= self.unit
        return table.with_values(values)


def check_scale(scale: object) -> None:
    if not isinstance(scale, str | None) or scale not in SCALES:
        raise NearkinError(f"scale must be None, 'range' or 'zscore', not {scale!r}")


def dominant_column(parts: np.ndarray) -> tuple[int, float] | None:
    """The column that makes up nearly all of a distance, and its share, given what each column adds."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.count_nonzero(parts) > 1 and (share := float(parts.max() / parts.sum())) >= 0.95:
            return int(parts.argmax()), share
    return None
