"""Kernels between time series."""

import math

import numpy as np

from nearkin._runtime import NearkinError, quietly
from nearkin.data import Kind, Table, check_number
from nearkin.kernels._fitted import FittedKernel
from nearkin.kernels._kernel import Kernel
from nearkin.kernels._sequence_loops import sum_alignments
from nearkin.measures import (
    FitOptions,
    PackedWith,
    Sequences,
    SeriesMeasure,
    SeriesReader,
    Traits,
    tiled_block,
)


def _log_sums(rows: Sequences, columns: Sequences) -> np.ndarray:
    return tiled_block(rows, columns, 0, sum_alignments, 2)


class GlobalAlignment(SeriesMeasure, Kernel):
    """A kernel between series that sums over all their alignments (Cuturi 2011).

    It is M(a, b) / sqrt(M(a, a) M(b, b)), where M is that sum. An alignment is worth the product, over its
    pairs of steps, of g / (2 - g), where g is the RBF kernel of the two steps.

    Parameters
    ----------
    length_scale : float, optional
        The length scale of g. By default it is the root mean square distance between two steps of the
        training series, times the root of their median length, to two digits.

    Examples
    --------
    >>> round(GlobalAlignment(length_scale=2)([1, 2, 3], [1, 2, 2, 3]), 3)
    0.839
    """

    _traits = Traits(row_kind=Kind.SERIES, is_costly=True)
    is_psd = True

    def __init__(self, length_scale: float | None = None) -> None:
        self.length_scale = length_scale

    def _fit(self, table: Table, options: FitOptions) -> FittedKernel:
        return _FittedGlobalAlignment(self, table, options)


def _usual_length_scale(series: Sequences) -> float:
    values = series.values - series.values[0]
    unit = np.abs(values).max() or 1.0
    spread = unit * math.sqrt(2 * (values / unit).var(axis=0).sum() * np.median(series.lengths))
    # Two digits, so that folds mostly agree on it and can share their values.
    return float(f"{spread:.2g}") or 1.0


class _FittedGlobalAlignment(FittedKernel[PackedWith[Sequences]]):
    def __init__(self, kernel: GlobalAlignment, table: Table, options: FitOptions) -> None:
        super().__init__(kernel, table, options.learned)
        self._series = SeriesReader(table)
        if options.learned is None:
            with quietly():
                self.learned = {"length_scale": _usual_length_scale(self._series(table))}
        self._scale = self.learned["length_scale"] if kernel.length_scale is None else kernel.length_scale
        check_number("length_scale", self._scale, 0, above=True)

    def _pack(self, table: Table) -> PackedWith[Sequences]:
        series = self._series(table)
        with np.errstate(over="ignore"):
            series.values /= self._scale
        if np.isinf(series.values).any():
            raise NearkinError(f"the length_scale of {self!r} is too small for values this large; raise it")
        singles = (series[row : row + 1] for row in range(len(series)))
        return PackedWith(series, np.array([_log_sums(single, single).item() / 2 for single in singles]))

    def block(self, rows: PackedWith[Sequences], columns: PackedWith[Sequences]) -> np.ndarray:
        block = _log_sums(rows.rows, columns.rows)
        block -= np.add.outer(rows.numbers, columns.numbers)
        return np.exp2(block, out=block)

    def diagonal(self, packed: PackedWith[Sequences]) -> np.ndarray:
        return np.ones(len(packed))
