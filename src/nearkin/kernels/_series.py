"""Kernels between time series."""

import math
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, quietly
from nearkin.data import Table, check_number
from nearkin.distances import Packed, Sequences, SeriesMeasure, Together, tiled_block
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._sequence_loops import sum_alignments


def _log_sums(rows: Sequences, columns: Sequences) -> np.ndarray:
    return tiled_block(rows, columns, 0, sum_alignments, 2)


class GlobalAlignment(SeriesMeasure, Kernel):
    """M(a, b) / sqrt(M(a, a) M(b, b)), where M sums over all alignments of two series (Cuturi 2011).

    An alignment is worth the product, over its pairs of steps, of g / (2 - g), with
    g = exp(-|a_i - b_j|^2 / (2 length_scale^2)). Without a `length_scale`, it is the root mean square
    distance between two steps of the training series, times the root of their median length, to two digits.

    >>> round(GlobalAlignment(length_scale=2)([1, 2, 3], [1, 2, 2, 3]), 3)
    0.839
    """

    def __init__(self, length_scale: float | None = None) -> None:
        self.length_scale = length_scale

    @property
    def is_psd(self) -> bool:
        return True

    @property
    def _is_costly(self) -> bool:
        return True

    def _learn(self, table: Table) -> Any:
        with quietly():
            series = self._series(table)
        values = series.values - series.values[0]
        unit = np.abs(values).max() or 1.0
        spread = unit * math.sqrt(2 * (values / unit).var(axis=0).sum() * np.median(series.lengths))
        # Two digits, so that folds mostly agree on it and can share their values.
        return {"length_scale": float(f"{spread:.2g}") or 1.0}

    def _prepare(self, table: Table) -> None:
        self._scale = self._learned["length_scale"] if self.length_scale is None else self.length_scale
        check_number("length_scale", self._scale, 0, above=True)

    def _pack_columns(self, table: Table) -> Packed:
        series = self._series(table)
        with np.errstate(over="ignore"):
            series.values /= self._scale
        if np.isinf(series.values).any():
            raise NearkinError(f"the length_scale of {self!r} is too small for values this large; raise it")
        singles = (series[row : row + 1] for row in range(len(series)))
        return Together([series, np.array([_log_sums(single, single).item() / 2 for single in singles])])

    def _block(self, rows: Packed, columns: Packed) -> np.ndarray:
        block = _log_sums(rows.parts[0], columns.parts[0])
        block -= np.add.outer(rows.parts[1], columns.parts[1])
        return np.exp2(block, out=block)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        return np.ones(len(packed))
