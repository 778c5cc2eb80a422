"""LIBSVM's sparse text: a label, then index:value pairs."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from nearkin._runtime import NearkinError, counted, notify, option
from nearkin.data import REGRESSION, SparseMatrix
from nearkin.readers._codes import as_classes, as_names, label_column
from nearkin.readers._source import Contents, ReadOptions, SkippedLines, in_batches, open_text

MAX_FEATURES = 1 << 26

_NO_LABEL = re.compile(r"\s*(\d+|qid):")
_FIRST_WORD = re.compile(r"\s*[^\s#]+")
_PADDED_WITH_ZEROS = r"^0\d|\.\d*[1-9]0+$"
_SEVERAL_LABELS = re.compile(r"\s*[-+.\d]+(,[-+.\d]+)+(\s|$)")


def read_libsvm(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    skipped = SkippedLines()
    whole = None if rows else list(_batches(path, options, None, skipped))
    zero_based, width = options.zero_based, options.n_features
    if zero_based is None or width is None:
        uses_zero, used = False, 0
        for matrix, _ in whole or _batches(path, options, rows, SkippedLines()):
            uses_zero, used = uses_zero or 0 in matrix.indices, max(used, matrix.shape[1])
        if zero_based is None and not uses_zero and width is not None and 0 < used <= width:
            notify(
                f"it has neither a feature 0 nor a feature {width}, and is taken to count from 1; "
                f"if the training file counts from 0, give {option('zero_based', True)}"
            )
        zero_based = uses_zero if zero_based is None else zero_based
        width = used - (not zero_based) if width is None else width
    if not 0 <= width <= MAX_FEATURES:
        raise NearkinError(f"features are numbered up to {MAX_FEATURES:,}, not {width:,}; number them afresh")
    if not width:
        raise NearkinError("it has no features; a line is a label and index:value pairs")
    extra = 0
    for matrix, label in whole or _batches(path, options, rows, skipped):
        if not zero_based and 0 in matrix.indices:
            flag = option("zero_based", True)
            raise NearkinError(
                "it has a feature 0, but the training file was taken to count from 1; "
                f"if both count from 0, train again with {flag}"
                if options.is_new
                else f"it has a feature 0, but features count from 1; give {flag}"
            )
        matrix = matrix if zero_based else matrix[:, 1:]
        extra += int((matrix.indices >= width).sum())
        matrix.resize(matrix.shape[0], width)
        yield Contents(sparse.csr_matrix(matrix), label=label, zero_based=zero_based)
    if options.is_new:
        skipped.report()
    if extra:
        notify(f"left out {counted(extra, 'value')} of features past the first {width}")


def _batches(
    path: Path, options: ReadOptions, rows: int | None, skipped: SkippedLines
) -> Iterator[tuple[SparseMatrix, pl.Series]]:
    with open_text(path, options, streaming=rows is not None) as text:
        start = 0
        for lines in in_batches(text, rows):
            try:
                matrix, numbers = _parse(lines)
            except (ValueError, OverflowError) as error:
                bad = _first_bad_line(lines)
                if _SEVERAL_LABELS.match(lines[bad - 1]):
                    raise NearkinError(
                        f"line {start + bad} has several labels, and multilabel LIBSVM files are not read; "
                        "write a file for each label, with one label on each line"
                    ) from None
                raise NearkinError(
                    f"line {start + bad}: {str(error).rstrip('.')}; "
                    "a line is a label and index:value pairs in rising order"
                ) from None
            for number, line in enumerate(lines, start + 1):
                if line.isspace():
                    skipped.add(number)
            yield matrix, _labels(numbers, lines, options)
            start += len(lines)


def _labels(numbers: np.ndarray, lines: list[str], options: ReadOptions) -> pl.Series:
    """Numbers, unless they are classes that a number would spell otherwise, like 0042 and 4.10."""
    labels = label_column(numbers)
    if options.target is False or options.task == REGRESSION:
        return labels
    firsts = (found[0] for found in map(_FIRST_WORD.match, lines) if found)
    cells = pl.Series("label", [None if ":" in word else word.strip() for word in firsts], pl.String)
    if len(cells) != len(labels) or not cells.str.contains(_PADDED_WITH_ZEROS).any():
        return labels
    names = as_names(cells, "target", options)
    if names is None and labels.dtype.is_integer():
        names = as_classes(cells, labels, options)
    return labels if names is None else names


def _parse(lines: list[str]) -> tuple[SparseMatrix, np.ndarray]:
    text = "".join(f"nan {line}" if _NO_LABEL.match(line) else line for line in lines)
    return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)


def _first_bad_line(lines: list[str]) -> int:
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
