"""LIBSVM's sparse text: a label, then index:value pairs."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_file

from nearkin._runtime.errors import NearkinError, counted, notify, option
from nearkin.readers._source import Contents, ReadOptions, open_text

MOST_FEATURES = 1 << 26


def read_libsvm(path: Path, options: ReadOptions) -> Contents:
    with open_text(path, options) as text:
        lines = [line.encode() for line in text]
    try:
        matrix, label = _parse(lines)
    except (ValueError, OverflowError) as error:
        raise NearkinError(
            f"line {_first_bad_line(lines)}: {str(error).rstrip('.')}; "
            "a line is a label and index:value pairs in rising order"
        ) from None
    if max(matrix.shape[1], options.n_features or 0) > MOST_FEATURES:
        raise NearkinError(f"it has more than {MOST_FEATURES:,} features; number them from 1 without holes")
    uses_zero = bool((matrix.indices == 0).any())
    zero_based = uses_zero if options.zero_based is None else options.zero_based
    if not zero_based:
        if uses_zero:
            raise NearkinError(
                f"it has a feature 0, but features count from 1; give {option('zero_based', True)}"
            )
        matrix = matrix[:, 1:]
    if options.n_features is not None:
        if extra := matrix[:, options.n_features :].nnz:
            notify(f"left out {counted(extra, 'value')} of features past the first {options.n_features}")
        matrix.resize(matrix.shape[0], options.n_features)
    if (np.abs(label) < 2**53).all() and (label % 1 == 0).all():
        label = label.astype(np.int64)
    return Contents(matrix, label=pl.Series(label), zero_based=zero_based)


def _parse(lines: list[bytes]) -> tuple[Any, np.ndarray]:
    return load_svmlight_file(io.BytesIO(b"".join(lines)), zero_based=True)


def _first_bad_line(lines: list[bytes]) -> int:
    """The parser does not say where it failed, so bisect."""
    start, stop = 0, len(lines)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            _parse(lines[start:middle])
            start = middle
        except (ValueError, OverflowError):
            stop = middle
    return stop
