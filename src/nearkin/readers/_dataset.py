"""Split what a reader gives into features and target."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, PathLike, notify, option, quoted
from nearkin.data import (
    CLASSIFICATION,
    REGRESSION,
    Input,
    Kind,
    KindOptions,
    SparseMatrix,
    as_target,
    as_text,
    category_text,
    distinct_codes,
    format_kind,
    infer_task,
    looks_like_trees,
    match_names,
    object_array,
)
from nearkin.readers._formats import read_contents
from nearkin.readers._source import Cells, Contents, ReadOptions, Target, errors_at
from nearkin.readers._typed_table import as_frames, with_known_kinds


@dataclass(frozen=True)
class Dataset:
    """A data file, or a batch of its rows, split into features and target.

    `read` returns its `X` and `y`. The command line also uses the rest, to choose the task and to read
    later files as this one was read.

    Attributes
    ----------
    X : polars.DataFrame or CSR matrix
        The features.
    y : ndarray or None
        The target, if one was asked for.
    weights : ndarray or None
        The rows' weights, if the file has any.
    target : str or None
        The name of the target column.
    columns : list of str
        The names of all the file's columns, in order. It is empty if the format names none.
    features : list of str
        The names of the columns of `X`.
    kinds : dict
        The kinds that a feature's type alone would not tell a learner, such as "identifier".
    declares_kinds : bool
        Whether the format declares its columns' kinds, as ARFF does.
    zero_based : bool or None
        Whether the features of a LIBSVM file count from 0.
    has_classes : bool
        Whether the format says that the target's numbers are classes.
    start : int
        In a batch, how many rows of the file come before it.
    declared_classes : list of str
        The target's categories in the order that the format declares them, whether used or not.
    gaps : list of str or None
        The marks of a missing value, if the user named them.
    has_decimal_comma : bool
        Whether the numbers were written with decimal commas.
    date_orders : dict
        "dmy" or "mdy" for each column of dates that showed its order of day and month.
    """

    X: Cells
    y: np.ndarray | None
    weights: np.ndarray | None
    target: str | None
    columns: Sequence[str] = ()
    features: Sequence[str] = ()
    kinds: dict[str, str] = field(default_factory=dict)
    declares_kinds: bool = False
    zero_based: bool | None = None
    has_classes: bool = False
    start: int = 0
    declared_classes: Sequence[str] = ()
    gaps: Sequence[str] | None = None
    has_decimal_comma: bool = False
    date_orders: Mapping[str, str] = field(default_factory=dict)

    @property
    def rows(self) -> Cells | Input:
        """X for a learner: a sparse matrix keeps its column names."""
        named_matrix = self.features and not isinstance(self.X, pl.DataFrame)
        return Input(tuple(self.features), self.X) if named_matrix else self.X

    @property
    def has_usable_target(self) -> bool:
        return self.y is not None and not _unusable_target(self.target, self.y)

    def task(self) -> tuple[str, str]:
        """The task that the target suggests, and why."""
        if self.y is None:
            raise NearkinError("the file has no target to learn; add a column of classes or numbers")
        if problem := _unusable_target(self.target, self.y):
            raise NearkinError(problem)
        if self.has_classes:
            return CLASSIFICATION, "it holds classes"
        if not self.declares_kinds:
            return infer_task(self.y)
        if self.y.dtype.kind in "iuf":
            return REGRESSION, "it is declared numeric"
        return CLASSIFICATION, "it holds categories"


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
        always a missing value.
    multiline : bool, optional
        Whether a quoted value may run over several lines. By default it may, unless those lines look
        like rows of their own.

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
    marks = None if gaps is None else [as_text(mark).strip() for mark in _listed(gaps)]
    options = replace(options, gaps=marks, multiline=multiline)
    data = read_dataset(path, target, options)
    X = data.X
    # A frame has no type for an identifier, but learners leave out text that is all different.
    for name, kind in data.kinds.items():
        if kind == Kind.IDENTIFIER and isinstance(X, pl.DataFrame) and X[name].dtype.is_numeric():
            X = X.with_columns(category_text(X[name]))
    if data.y is not None and (problem := _unusable_target(data.target, data.y)):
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
    return data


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
                yield replace(_split(contents, options), start=start, gaps=options.gaps)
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


def _unusable_target(name: str | None, y: np.ndarray) -> str | None:
    if y.dtype != object or isinstance(next((label for label in y if label is not None), ""), str | Number):
        return None
    return (
        f"the target {quoted(name)} holds neither numbers nor categories; "
        f"choose another with {option('target', 'NAME')}"
    )


def _places(contents: Contents, names: Sequence[str], options: ReadOptions) -> tuple[int | None, list[int]]:
    """The target's place among the columns, and the features' places."""
    target, ignored = options.target, options.ignored(names)
    kept = [j for j in range(len(names)) if j not in ignored]
    last = max((j for j in kept if names[j] not in contents.identifiers), default=None)
    if isinstance(target, str) and options.expected is not None and match_names([target], names) == [None]:
        # The formats of series and graphs do not share their names.
        target = None if len(names) == 2 and _holds_structured_items(contents) else target
    if target is False or (
        target is None and len(names) == 1 and (contents.declared or _holds_structured_items(contents))
    ):
        place = None
    elif target is None:
        place = names.index(contents.target) if contents.target else last
    else:
        place = options.find_column(target, names)
        if str(target).lower() in ("last", "-1") and match_names([str(target)], names) == [None]:
            place = last if names[place] in contents.identifiers else place
    if place is not None and place in ignored:
        raise NearkinError(f"the target {quoted(names[place])} is also ignored; choose one or the other")
    features = [j for j in kept if j != place]
    if not features:
        raise NearkinError(
            "it has no column left to learn from; ignore fewer"
            if ignored
            else "it has only one column, and learning needs a target and a feature; if its columns ran "
            f"together, name the separator or format, as in {option('separator', 'space')} or "
            f"{option('format', 'libsvm')}"
        )
    return place, features


def _holds_structured_items(contents: Contents) -> bool:
    frame = contents.cells
    return isinstance(frame, pl.DataFrame) and any(dtype in (pl.List, pl.Object) for dtype in frame.dtypes)


def _stays_sparse(contents: Contents, options: ReadOptions) -> bool:
    """Whether all features are numbers; one that a trained model does not read is no feature."""
    features = _sparse_places(contents, options)[1]
    return contents.others.keys().isdisjoint(features) and not options.given_kinds(contents.names or ())


def _sparse_places(contents: Contents, options: ReadOptions) -> tuple[int | None, list[int]]:
    names = list(contents.names or ())
    place, features = _places(contents, names, options)
    if options.expected is not None:
        needed = options.known_kinds(names)
        features = [j for j in features if j in needed or j not in contents.others]
    return place, features


def _split(contents: Contents, options: ReadOptions) -> Dataset:
    if not isinstance(contents.cells, pl.DataFrame):
        return _split_matrix(contents.cells, contents, options)
    columns, names = contents.cells.get_columns(), contents.cells.columns
    place, features = _places(contents, names, options)
    kinds = {
        names[j]: Kind.TEXT.value
        for j in features
        if contents.declared.get(names[j]) is Kind.TEXT
        and columns[j].dtype == pl.String
        and not looks_like_trees(columns[j].drop_nulls())
    }
    known, layouts = options.known_kinds(names), contents.layouts or {}
    for j in (j for j in features if j not in known):
        if names[j] in contents.identifiers:
            kinds[names[j]] = Kind.IDENTIFIER.value
        elif names[j] in contents.coded:
            columns[j] = category_text(columns[j]).cast(pl.Categorical)
    for j, (kind, layout) in options.given_kinds(names).items():
        if j in features:
            kinds[names[j]] = format_kind(kind, layouts[j] if kind is Kind.SET else layout)
    X = pl.DataFrame([columns[j] for j in features])
    y, name = (None, None) if place is None else (_target_values(columns[place]), names[place])
    is_coded = name in contents.coded and place not in known
    return Dataset(
        X,
        y,
        contents.weights,
        name,
        columns=names,
        features=X.columns,
        kinds=kinds,
        declares_kinds=bool(contents.declared),
        has_classes=is_coded or (contents.has_classes and name == contents.target),
        declared_classes=() if place is None else _declared_classes(columns[place]),
        has_decimal_comma=contents.has_decimal_comma,
        date_orders={names[j]: order for j, order in layouts.items() if order in ("dmy", "mdy")},
    )


def _target_values(column: pl.Series) -> np.ndarray:
    if column.dtype in (pl.Time, pl.Duration):
        return as_target(column.cast(pl.Duration("us")).cast(pl.Int64) / 1e6)
    if column.dtype not in (pl.Categorical, pl.Enum) or column.is_empty():
        return as_target(column)
    # Rows of one class share one string.
    classes, places = distinct_codes(column)
    return object_array([*classes, None])[places.fill_null(len(classes)).to_numpy()]


def _declared_classes(target: pl.Series) -> Sequence[str]:
    return target.dtype.categories.to_list() if isinstance(target.dtype, pl.Enum) else ()


def _split_matrix(matrix: SparseMatrix, contents: Contents, options: ReadOptions) -> Dataset:
    target = options.target
    if contents.names is None:
        if not (target is False or target in (None, "label")) or options.ignore or options.kinds:
            raise NearkinError(
                "a LIBSVM file has no named columns to choose from: its first field is the target"
            )
        y = None if target is False else as_target(contents.label)
        return Dataset(matrix, y, None, "label", zero_based=contents.zero_based)
    names = list(contents.names)
    place, features = _sparse_places(contents, options)
    X, kept = matrix[:, features].sorted_indices(), [names[j] for j in features]
    data = Dataset(X, None, contents.weights, None, names, kept, declares_kinds=True)
    if place is None:
        return data
    if (column := contents.others.get(place)) is None:
        return replace(data, y=as_target(matrix[:, place].toarray()[:, 0]), target=names[place])
    return replace(data, y=as_target(column), target=names[place], declared_classes=_declared_classes(column))
