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
    as_target,
    as_text,
    category_text,
    distinct_places,
    infer_task,
    kind_text,
    looks_like_trees,
    match,
    object_array,
)
from nearkin.readers._formats import read_contents
from nearkin.readers._settling import as_frames, with_settled_kinds
from nearkin.readers._source import Contents, ReadOptions, Target, batch_rows


@dataclass(frozen=True)
class Dataset:
    """A file's features (a frame or a CSR matrix), target and weights."""

    X: Any
    y: np.ndarray | None
    weights: np.ndarray | None
    target: str | None
    # All the file's columns in order; empty if it names none.
    layout: Sequence[str]
    features: Sequence[str]
    # The kinds that a feature's type alone would not tell a learner.
    kinds: dict[str, str]
    declares_kinds: bool
    zero_based: bool | None
    # The format says that the target's numbers are classes.
    has_classes: bool = False
    # In a batch, how many rows of the file come before it.
    start: int = 0
    # The target's categories in the order that the format declares, used or not.
    declared_classes: Sequence[str] = ()
    # The marks of a gap, if the user named them.
    gaps: Sequence[str] | None = None
    # How its numbers were written, and "dmy" or "mdy" for each column of dates that showed an order.
    has_decimal_comma: bool = False
    date_orders: Mapping[str, str] = field(default_factory=dict)

    @property
    def rows(self) -> Any:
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
    """Read a data file as `X, y`, or as `X, y, weights` with `return_weights=True`.

    X is a Polars frame, or a CSR matrix for sparse formats; y is a NumPy array. `target` is a column's
    name or position: by default the format's label, else the last column. With `target=False` every column
    stays in X and y is None. `kinds` maps columns to "number", "category", "date", "text", "identifier",
    "series", "set" or "tree", and `ignore` drops columns. `gaps` names the marks of a missing value, in
    place of the usual ones such as "NA". The other options settle what a file leaves open; see docs/data.md.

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
    # A frame has no type for an identifier, but learners leave out text that is all different.
    for name in [name for name, kind in data.kinds.items() if kind == Kind.IDENTIFIER]:
        if data.X[name].dtype.is_numeric():
            data = replace(data, X=data.X.with_columns(category_text(data.X[name])))
    if data.y is not None and (problem := _unusable_target(data.target, data.y)):
        notify(problem)
    if return_weights:
        return data.X, data.y, np.ones(data.X.shape[0]) if data.weights is None else data.weights
    if data.weights is not None:
        notify(f"{path} has row weights, which were dropped; read them with return_weights=True")
    return data.X, data.y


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
            stays = contents.names is None or _stays_sparse(contents, target, options)
            yield from [contents] if stays else as_frames(contents, batch_rows(rows, contents.cells.shape[1]))

    try:
        start, is_first = 0, True
        for contents in with_settled_kinds(shaped, options, rereads=rows is not None):
            split = _split_frame if isinstance(contents.cells, pl.DataFrame) else _split_matrix
            _refuse_infinity(contents.cells, options, start)
            if contents.cells.shape[0] or is_first:
                yield replace(split(contents, target, options), start=start, gaps=options.gaps)
            start, is_first = start + contents.cells.shape[0], False
    except NearkinError as error:
        raise NearkinError(f"{path}: {error}") from None


def _refuse_infinity(cells: Any, options: ReadOptions, start: int) -> None:
    """A model refuses it too, but would count the rows from the start of the batch."""
    if options.expected is None or not isinstance(cells, pl.DataFrame):
        return
    for column in map(cells.to_series, options.settled(cells.columns)):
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


def _places(
    contents: Contents, names: Sequence[str], target: Target, options: ReadOptions
) -> tuple[int | None, list[int]]:
    """The target's place among the columns, and the features' places."""
    ignored = options.ignored(names)
    kept = [j for j in range(len(names)) if j not in ignored]
    last = max((j for j in kept if names[j] not in contents.identifiers), default=None)
    if isinstance(target, str) and options.expected is not None and match([target], names) == [None]:
        # The formats of series and graphs do not share their names.
        target = None if len(names) == 2 and _holds_items(contents) else target
    if target is False or (
        target is None and len(names) == 1 and (contents.declared or _holds_items(contents))
    ):
        place = None
    elif target is None:
        place = names.index(contents.target) if contents.target else last
    else:
        place = options.find_column(target, names)
        if str(target).lower() in ("last", "-1") and match([str(target)], names) == [None]:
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


def _holds_items(contents: Contents) -> bool:
    frame = contents.cells
    return isinstance(frame, pl.DataFrame) and any(dtype in (pl.List, pl.Object) for dtype in frame.dtypes)


def _stays_sparse(contents: Contents, target: Target, options: ReadOptions) -> bool:
    """Whether all features are numbers; one that a trained model does not read is no feature."""
    names = list(contents.names or ())
    features = _sparse_places(contents, target, options)[1]
    return contents.others.keys().isdisjoint(features) and not options.chosen(names)


def _sparse_places(contents: Contents, target: Target, options: ReadOptions) -> tuple[int | None, list[int]]:
    names = list(contents.names or ())
    place, features = _places(contents, names, target, options)
    if options.expected is not None:
        needed = options.settled(names)
        features = [j for j in features if j in needed or j not in contents.others]
    return place, features


def _split_frame(contents: Contents, target: Target, options: ReadOptions) -> Dataset:
    columns, names = contents.cells.get_columns(), contents.cells.columns
    place, features = _places(contents, names, target, options)
    kinds = {
        names[j]: Kind.TEXT.value
        for j in features
        if contents.declared.get(names[j]) is Kind.TEXT
        and columns[j].dtype == pl.String
        and not looks_like_trees(columns[j].drop_nulls())
    }
    settled = options.settled(names)
    for j in (j for j in features if j not in settled):
        if names[j] in contents.identifiers:
            kinds[names[j]] = Kind.IDENTIFIER.value
        elif names[j] in contents.coded:
            columns[j] = category_text(columns[j]).cast(pl.Categorical)
    for j, (kind, layout) in options.chosen(names).items():
        if j in features:
            kinds[names[j]] = kind_text(kind, (contents.layouts or {})[j] if kind is Kind.SET else layout)
    X = pl.DataFrame([columns[j] for j in features])
    y, name = (None, None) if place is None else (_target_values(columns[place]), names[place])
    has_classes = (contents.has_classes and name == contents.target) or (
        name in contents.coded and place not in settled
    )
    data = Dataset(
        X, y, contents.weights, name, names, X.columns, kinds, bool(contents.declared), None, has_classes
    )
    orders = {names[j]: order for j, order in (contents.layouts or {}).items() if order in ("dmy", "mdy")}
    data = replace(data, has_decimal_comma=contents.has_decimal_comma, date_orders=orders)
    return _with_declared_classes(data, None if place is None else columns[place])


def _target_values(column: pl.Series) -> np.ndarray:
    if column.dtype in (pl.Time, pl.Duration):
        return as_target(column.cast(pl.Duration("us")).cast(pl.Int64) / 1e6)
    if column.dtype not in (pl.Categorical, pl.Enum) or column.is_empty():
        return as_target(column)
    # Rows of one class share one string.
    classes, places = distinct_places(column)
    return object_array([*classes, None])[places.fill_null(len(classes)).to_numpy()]


def _with_declared_classes(data: Dataset, target: pl.Series | None) -> Dataset:
    if target is None or not isinstance(target.dtype, pl.Enum):
        return data
    return replace(data, declared_classes=target.dtype.categories.to_list())


def _split_matrix(contents: Contents, target: Target, options: ReadOptions) -> Dataset:
    matrix = contents.cells
    if contents.names is None:
        if not (target is False or target in (None, "label")) or options.ignore or options.kinds:
            raise NearkinError(
                "a LIBSVM file has no named columns to choose from: its first field is the target"
            )
        y = None if target is False else as_target(contents.label)
        return Dataset(matrix, y, None, "label", (), (), {}, False, contents.zero_based)
    names = list(contents.names)
    place, features = _sparse_places(contents, target, options)
    y, name = None, None
    if place is not None:
        y = as_target(
            contents.others[place] if place in contents.others else matrix[:, place].toarray()[:, 0]
        )
        name = names[place]
    X = matrix[:, features].sorted_indices()
    data = Dataset(X, y, contents.weights, name, names, [names[j] for j in features], {}, True, None)
    return _with_declared_classes(data, None if place is None else contents.others.get(place))
