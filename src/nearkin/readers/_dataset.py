"""A file's contents, split into X and a target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, option, quoted
from nearkin.data import (
    CLASSIFICATION,
    REGRESSION,
    Input,
    Kind,
    SparseMatrix,
    as_target,
    category_text,
    distinct_codes,
    format_kind,
    infer_task,
    looks_like_trees,
    match_names,
    object_array,
)
from nearkin.readers._source import Cells, Contents, ReadOptions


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
    gap_values : list of str
        The numbers that the user named as missing values of a column.
    has_decimal_comma : bool
        Whether the numbers were written with decimal commas.
    date_orders : dict
        "dmy" or "mdy" for each column of dates that showed its order of day and month.
    copies : polars.DataFrame or None
        With `wants_copies`, all named columns as they were written.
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
    gap_values: Sequence[str] = ()
    has_decimal_comma: bool = False
    date_orders: Mapping[str, str] = field(default_factory=dict)
    copies: pl.DataFrame | None = None

    @property
    def rows(self) -> Cells | Input:
        """X for a learner: a sparse matrix keeps its column names."""
        named_matrix = self.features and not isinstance(self.X, pl.DataFrame)
        return Input(tuple(self.features), self.X) if named_matrix else self.X

    @property
    def has_usable_target(self) -> bool:
        return self.y is not None and not unusable_target(self.target, self.y)

    def task(self) -> tuple[str, str]:
        """The task that the target suggests, and why."""
        if self.y is None:
            raise NearkinError("the file has no target to learn; add a column of classes or numbers")
        if problem := unusable_target(self.target, self.y):
            raise NearkinError(problem)
        if self.has_classes:
            return CLASSIFICATION, "it holds classes"
        if not self.declares_kinds:
            return infer_task(self.y)
        if self.y.dtype.kind in "iuf":
            return REGRESSION, "it is declared numeric"
        return CLASSIFICATION, "it holds categories"


def unusable_target(name: str | None, y: np.ndarray) -> str | None:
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
        is_labelled = len(names) == 2 and _holds_structured_items(contents)
        target = None if is_labelled else False if options.may_lack_target else target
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


def sparse_places(contents: Contents, options: ReadOptions) -> tuple[int | None, list[int]]:
    names = list(contents.names or ())
    place, features = _places(contents, names, options)
    if options.expected is not None:
        needed = options.known_kinds(names)
        features = [j for j in features if j in needed or j not in contents.others]
    return place, features


def split_target(contents: Contents, options: ReadOptions) -> Dataset:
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
        copies=contents.copies,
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
    place, features = sparse_places(contents, options)
    X, kept = matrix[:, features].sorted_indices(), [names[j] for j in features]
    data = Dataset(X, None, contents.weights, None, names, kept, declares_kinds=True)
    if place is None:
        return data
    if (column := contents.others.get(place)) is None:
        return replace(data, y=as_target(matrix[:, place].toarray()[:, 0]), target=names[place])
    return replace(data, y=as_target(column), target=names[place], declared_classes=_declared_classes(column))
