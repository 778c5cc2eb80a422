"""`nk.read`, and reading a file whole or in batches for the command line."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, PathLike, notify, quoted
from nearkin.data import Kind, KindOptions, as_text, category_text
from nearkin.readers._cleaning import without_duplicates, without_gap_values
from nearkin.readers._dataset import Dataset, sparse_places, split_target, unusable_target
from nearkin.readers._formats import read_contents
from nearkin.readers._source import Cells, Contents, ReadOptions, Target, errors_at
from nearkin.readers._typed_table import as_frames, with_known_kinds


def read(
    path: PathLike,
    target: Target = None,
    *,
    kinds: KindOptions | None = None,
    ignore: str | int | Sequence[str | int] = (),
    return_weights: bool = False,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
    gaps: str | float | Sequence[str | float] | None = None,
    multiline: bool | None = None,
    drop_duplicates: bool = False,
) -> tuple[Any, ...]:
    """Read a data file as features `X` and a target `y`, ready for any learner.

    It reads CSV and other delimited text, Excel workbooks, Parquet, ARFF, LIBSVM, the .ts and UCR formats
    for time series, and TUDataset folders of graphs. The format, the separator, the header and each
    column's kind are detected. Where a file can be read in two ways, the error names the option to give.

    Parameters
    ----------
    path : str or path
        The file or folder. Text formats may be compressed (.gz, .bz2, .xz). "sample:iris", "sample:wine",
        "sample:digits", "sample:breast_cancer" and "sample:diabetes" are small built-in data sets.
    target : str, int or False, optional
        The name or position of the column to predict. The default is the column that the format marks as
        the label, or else the last. With False, every column stays in `X` and `y` is None.
    kinds : dict, optional
        Maps names or positions of columns to "number", "category", "date", "text", "identifier",
        "series", "set" or "tree". A date may have its layout, as in "date:dmy" or "date:%Y%m%d".
    ignore : str, int or a list of them, optional
        The columns to leave out.
    return_weights : bool, default=False
        Whether to return the rows' weights too. Only ARFF files hold weights.
    format : str, optional
        "csv", "tsv", "arff", "libsvm", "parquet", "xlsx", "ts", "ucr" or "tudataset", for a file whose
        name hides its format.
    separator : str, optional
        What separates the cells of a text file: one character, "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The encoding of a text file, if it is not UTF-8. Excel writes "cp1252" or "utf-16".
    header : bool, optional
        Whether a row names the columns. Without one they are called "column_1", "column_2" and so on.
    sheet : str, optional
        The sheet of an Excel workbook. The default is the first that holds a table.
    n_features : int, optional
        The number of columns of a LIBSVM file, to make a test file as wide as its training file.
    zero_based : bool, optional
        Whether a LIBSVM file counts its features from 0. By default it does if a feature 0 occurs.
    gaps : str, float or a list of them, optional
        The marks of a missing value, in place of the usual ones such as "?" and "NA". An empty cell is
        always a missing value. A mark such as "age=0" makes a number a missing value in one column, or with
        ``"*=-999"`` in all, and leaves the usual marks in force.
    multiline : bool, optional
        Whether a quoted value may run over several lines. By default it may, unless those lines look
        like rows of their own.
    drop_duplicates : bool, default=False
        Whether to leave out each row that repeats an earlier one in the target and in all features but
        identifiers.

    Returns
    -------
    X : polars.DataFrame or scipy.sparse.csr_matrix
        The features: a matrix for sparse formats, and a frame otherwise.
    y : ndarray of shape (n_rows,) or None
        The target.
    weights : ndarray of shape (n_rows,)
        Only with `return_weights=True`. They are all 1 if the file has none.

    Raises
    ------
    NearkinError
        If the file is damaged or ambiguous. The message names the row or column, and what to do.

    Examples
    --------
    >>> X, y = read("sample:iris")
    >>> X.shape, y[0]
    ((150, 4), 'setosa')
    """
    options = ReadOptions(
        kinds, _listed(ignore), format, separator, decimal, encoding, header, sheet, n_features, zero_based
    )
    options = replace(options, multiline=multiline, drop_duplicates=drop_duplicates)
    if gaps is not None:
        options = options.with_gaps([as_text(mark).strip() for mark in _listed(gaps)])
    data = read_dataset(path, target, options)
    X = data.X
    # A frame has no type for an identifier, but learners leave out text that is all different.
    for name, kind in data.kinds.items():
        if kind == Kind.IDENTIFIER and isinstance(X, pl.DataFrame) and X[name].dtype.is_numeric():
            X = X.with_columns(category_text(X[name]))
    if data.y is not None and (problem := unusable_target(data.target, data.y)):
        notify(problem)
    if return_weights:
        return X, data.y, np.ones(X.shape[0]) if data.weights is None else data.weights
    if data.weights is not None:
        notify(f"{path} has row weights, which were dropped; read them with return_weights=True")
    return X, data.y


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | Number) else list(values)


def read_dataset(path: PathLike, target: Target, options: ReadOptions) -> Dataset:
    [data] = _datasets(path, target, options, None)
    return without_duplicates(data) if options.drop_duplicates else data


def read_batches(path: PathLike, options: ReadOptions, rows: int = 50_000) -> Iterator[Dataset]:
    """What `read_dataset(path, False, options)` gives, at most `rows` rows at a time, from any size of file.

    CSV and TSV (given `options.expected`), ARFF, LIBSVM and Parquet are read piece by piece; other formats
    and pipes come as one batch. A file without rows gives one empty batch.
    """
    if rows < 1:
        raise NearkinError(f"a batch needs at least one row, not {rows}")
    return _datasets(path, False, options, rows)


def _datasets(path: PathLike, target: Target, options: ReadOptions, rows: int | None) -> Iterator[Dataset]:
    options = replace(options, target=target)

    def shaped() -> Iterator[Contents]:
        for contents in read_contents(os.fspath(path), options, rows):
            cells = contents.cells
            if isinstance(cells, pl.DataFrame) or contents.names is None or _stays_sparse(contents, options):
                yield contents
            else:
                yield from as_frames(cells, contents, rows)

    with errors_at(path):
        start, is_first = 0, True
        for contents in with_known_kinds(shaped, options, rereads=rows is not None):
            cells = contents.cells
            _refuse_infinity(cells, options, start)
            if cells.shape[0] or is_first:
                data = split_target(without_gap_values(contents, options), options)
                yield replace(data, start=start, gaps=options.gaps, gap_values=options.gap_values)
            start, is_first = start + cells.shape[0], False


def _refuse_infinity(cells: Cells, options: ReadOptions, start: int) -> None:
    """A model refuses it too, but would count the rows from the start of the batch."""
    if options.expected is None or not isinstance(cells, pl.DataFrame):
        return
    for column in map(cells.to_series, options.known_kinds(cells.columns)):
        if column.dtype.is_float() and (found := column.is_infinite()).any():
            raise NearkinError(
                f"column {quoted(column.name)}, row {start + found.arg_true()[0] + 1} holds infinity; "
                "make it a number or a gap"
            )


def _stays_sparse(contents: Contents, options: ReadOptions) -> bool:
    """Whether all features are numbers; one that a trained model does not read is no feature."""
    features = sparse_places(contents, options)[1]
    is_plain = (
        not options.given_kinds(contents.names or ()) and not options.wants_copies and not options.gap_values
    )
    return is_plain and contents.others.keys().isdisjoint(features)
