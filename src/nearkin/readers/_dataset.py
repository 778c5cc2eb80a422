"""Choose a file's reader, and split what it gives into features and target."""

import errno
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from nearkin._runtime.errors import NearkinError, notify, option, quoted, unknown
from nearkin._runtime.files import PathLike
from nearkin.data._inputs import Input, category_text
from nearkin.data._kinds import Kind, KindOptions, infer_kind
from nearkin.data._numbers import without_gaps
from nearkin.data._targets import CLASSIFICATION, REGRESSION, as_target, infer_task
from nearkin.readers._columns import convert
from nearkin.readers._source import COMPRESSIONS, Contents, ReadOptions, check_cells, find_column

_MODULES = {
    "csv": "delimited",
    "tsv": "delimited",
    **{name: name for name in ("arff", "libsvm", "parquet", "xlsx")},
}
_SUFFIXES = {"svm": "libsvm", "svmlight": "libsvm", "pq": "parquet", "xlsm": "xlsx"}
_NOT_READ = ("xls", "ods", "json", "jsonl", "xml", "zip", "nk", "npy", "npz", "pkl", "feather", "pdf")

Target = str | int | Literal[False] | None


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

    @property
    def rows(self) -> Any:
        """X for a learner: a sparse matrix keeps its column names."""
        named_matrix = self.features and not isinstance(self.X, pl.DataFrame)
        return Input(tuple(self.features), self.X) if named_matrix else self.X

    def task(self) -> tuple[str, str]:
        """The task that the target suggests, and why."""
        assert self.y is not None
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
    ignore: str | Sequence[str | int] = (),
    return_weights: bool = False,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
) -> tuple[Any, ...]:
    """Read a data file as `X, y`, or as `X, y, weights` with `return_weights=True`.

    X is a Polars frame, or a CSR matrix for sparse formats; y is a NumPy array. `target` is a column's
    name or position: by default the format's label, else the last column. With `target=False` every column
    stays in X and y is None. `kinds` maps columns to "number", "category", "date", "text" or "identifier",
    and `ignore` drops columns. The other options settle what a file leaves open; see docs/data.md.

    >>> X, y = read("sample:iris")
    >>> X.shape, y[0]
    ((150, 4), 'setosa')
    """
    ignore = [ignore] if isinstance(ignore, str) else ignore
    options = ReadOptions(
        kinds, ignore, format, separator, decimal, encoding, header, sheet, n_features, zero_based
    )
    data = read_dataset(path, target, options)
    if return_weights:
        return data.X, data.y, np.ones(data.X.shape[0]) if data.weights is None else data.weights
    if data.weights is not None:
        notify(f"{path} has row weights, which were dropped; read them with return_weights=True")
    return data.X, data.y


def read_dataset(path: PathLike, target: Target, options: ReadOptions) -> Dataset:
    try:
        contents = _contents(os.fspath(path), options)
        split = _split_frame if isinstance(contents.cells, pl.DataFrame) else _split_matrix
        return split(contents, target, options)
    except NearkinError as error:
        raise NearkinError(f"{path}: {error}") from None


def _contents(location: str, options: ReadOptions) -> Contents:
    if location.lower().startswith("sample:"):
        return _reader("samples", "sample")(location.partition(":")[2])
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "no such file; check its name and folder", location)
    if path.is_dir():
        raise NearkinError("it is a folder; name a data file in it")
    unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    suffix = unpacked.suffix.lower().lstrip(".")
    if options.format is None and suffix in _NOT_READ:
        raise NearkinError(f".{suffix} files are not read as data; save the table as CSV, xlsx or Parquet")
    name = options.format or (suffix if suffix in _MODULES else _SUFFIXES.get(suffix, "csv"))
    if name.lower() not in _MODULES:
        raise unknown("format", name, _MODULES)
    module = _MODULES[name.lower()]
    return _reader(module, module)(path, options)


def _reader(module: str, name: str) -> Callable[..., Contents]:
    # Imported on demand: each format brings a library of its own.
    return getattr(import_module(f"nearkin.readers._{module}"), f"read_{name}")


def _target_place(target: Target, names: Sequence[str], ignored: set[int]) -> int | None:
    kept = [j for j in range(len(names)) if j not in ignored]
    if len(kept) < (1 if target is False else 2):
        raise NearkinError(
            f"it has {len(kept)} column to use, and learning needs a target and a feature; if its columns ran "
            f"together, name the separator or format, as in {option('separator', 'space')} or "
            f"{option('format', 'libsvm')}"
        )
    if target is False:
        return None
    place = kept[-1] if target is None else find_column(target, names)
    if place in ignored:
        raise NearkinError(f"the target {quoted(names[place])} is also ignored; choose one or the other")
    return place


def _as_kind(column: pl.Series, kind: Kind, date_format: str | None) -> pl.Series:
    if infer_kind(column) is kind and column.dtype != pl.String:
        return column
    text = category_text(column)
    return convert(without_gaps(text) if kind in (Kind.NUMBER, Kind.DATE) else text, kind, date_format)


def _split_frame(contents: Contents, target: Target, options: ReadOptions) -> Dataset:
    columns, names = contents.cells.get_columns(), contents.cells.columns
    ignored, chosen = options.ignored(names), options.chosen(names)
    place = _target_place(target, names, ignored)
    kinds = {name: kind for name, kind in contents.declared.items() if kind is Kind.TEXT}
    for j, (kind, date_format) in chosen.items():
        columns[j], kinds[names[j]] = _as_kind(columns[j], kind, date_format), kind
    y = None
    if place is not None:
        if infer_kind(columns[place]) in (Kind.DATE, Kind.OTHER):
            raise NearkinError(
                f"the target {quoted(names[place])} holds neither numbers nor categories; "
                f"choose another with {option('target', 'NAME')}"
            )
        y = as_target(columns[place])
    X = pl.DataFrame([column for j, column in enumerate(columns) if j != place and j not in ignored])
    features = X.columns
    told = {name: kinds[name].value for name in features if name in kinds}
    target_name = None if place is None else names[place]
    return Dataset(X, y, contents.weights, target_name, names, features, told, bool(contents.declared), None)


def _split_matrix(contents: Contents, target: Target, options: ReadOptions) -> Dataset:
    matrix, label = contents.cells, contents.label
    if contents.names is None:
        if not (target is False or target in (None, "label")) or options.ignore or options.kinds:
            raise NearkinError(
                "a LIBSVM file has no named columns to choose from: its first field is the target"
            )
        y = None if target is False else as_target(label)
        return Dataset(matrix, y, None, "label", (), (), {}, False, contents.zero_based)
    names = list(contents.names)
    other_target = target is not None and target is not False and find_column(target, names) < len(names) - 1
    if (
        options.kinds
        or options.ignore
        or other_target
        or (target is False and names[-1] in (options.expected or ()))
    ):
        check_cells(*matrix.shape)
        frame = pl.DataFrame(matrix.toarray(), schema=names[:-1], orient="row").fill_nan(None)
        return _split_frame(replace(contents, cells=frame.with_columns(label)), target, options)
    y = None if target is False else as_target(label)
    return Dataset(matrix, y, contents.weights, names[-1], names, names[:-1], {}, True, None)
