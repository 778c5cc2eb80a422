"""Bind a measure to a table: read X its way, choose its columns, scale them, and fit it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
import polars as pl
from sklearn.base import clone

from nearkin._runtime import NearkinError, listing, notify
from nearkin.data import (
    Data,
    Kind,
    KindOptions,
    Scaling,
    Schema,
    Table,
    as_input,
    column_statistics,
    is_identifier,
    learn_table,
    object_array,
    report_left_out,
)
from nearkin.measures._fitted import FitOptions, FittedMeasure
from nearkin.measures._traits import Traits

if TYPE_CHECKING:
    from nearkin.measures._measure import Measure

F = TypeVar("F", bound=FittedMeasure)
M = TypeVar("M", bound="Measure")


def traits_of(measure: "Measure") -> Traits:
    return measure._traits


def columns_read(measure: "Measure", table: Table) -> Table:
    """The table in the columns that the measure can use."""
    return table.select(measure._columns(table), table.is_compact and measure._traits.reads_rest)


def fit_measure(measure: "Measure[F]", table: Table, options: FitOptions | None = None) -> F:
    """Fit on rows that have been scaled already. The measure itself does not change."""
    table, options = columns_read(measure, table), options or FitOptions()
    if options.shared is None or measure._shares_parts or len(table.items) != 1 or len(table.flat):
        return measure._fit(table, options)
    fitted = measure._fit(table, replace(options, shared=None))
    matrix = options.shared.matrix(fitted, table)
    return fitted if matrix is None else cast(F, fitted.with_shared(options.shared, matrix))


def fitted_copy(measure: M, fitted: FittedMeasure) -> M:
    """A measure for the user that answers as `fitted` does."""
    copy: M = clone(measure)
    copy.__dict__["_fitted"] = fitted
    return copy


def learn_table_for(
    measure: "Measure | None", X: Data, kinds: KindOptions | None = None, copy: bool = False
) -> Table:
    """`learn_table`, with what this measure compares kept as it is.

    So later series may be of any length, strings with brackets are not trees, and a later "ANN" is not taken
    for the category "Ann". Without a measure it is `learn_table`.
    """
    if measure is None:
        return learn_table(X, kinds, copy)
    if isinstance(X, Table):
        return with_columns_listed(measure, learn_table(X))
    if kinds is None and (kind := measure._traits.row_kind):
        X, kinds = _as_items(X, kind, copy)
    table = with_columns_listed(measure, learn_table(X, kinds, copy))
    if table.schema.categories and table.is_category.any() and len(texts := _read_as_text(measure, table)):
        return learn_table(X, {**(kinds or {}), **dict.fromkeys(texts.tolist(), Kind.TEXT)}, copy)
    return table


def _as_items(X: Data, kind: Kind, copy: bool) -> tuple[Data, KindOptions | None]:
    """A bare list holds items of this kind, also where they could pass for something else.

    Text is not split into sets unasked, nor a matrix of numbers read as sets, which might be indicators.
    """
    source = as_input(X, copy)
    is_text = bool(source.columns) and all(column.dtype == pl.String for column in source.columns)
    if kind is Kind.SERIES:
        return (source.matrix, {0: kind}) if isinstance(source.matrix, np.ndarray) else (source, None)
    if kind is Kind.SET and is_text:
        return object_array(X) if isinstance(X, list) and not source.is_list else source, None
    return source, {0: kind} if source.is_list and (is_text or kind is not Kind.TEXT) else None


def _read_as_text(measure: "Measure", table: Table) -> np.ndarray:
    """The columns of categories that some part compares as strings, and none needs as categories."""
    strings, others = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for leaf, given in measure._leaves(table):
        read, traits = leaf._columns(given), leaf._traits
        takes_items = traits.is_custom and not traits.calls_python and len(read) == 1
        (strings if traits.row_kind is Kind.TEXT or takes_items else others).append(read)
    categories = np.intersect1d(np.concatenate(strings), table.flat[table.is_category])
    return np.setdiff1d(categories, np.concatenate(others))


def with_columns_listed(measure: "Measure", table: Table) -> Table:
    if not table.is_compact or (named := measure._traits.listed_columns) == ():
        return table
    listed = np.arange(table.schema.width) if named is None else [*map(table.schema.locate, named)]
    return table.select(np.union1d(table.flat, listed), compact=True)


def used_columns(measure: "Measure", table: Table) -> Table:
    """`columns_read`, with a notice of the columns that are passed over, unless `.on()` chose the others."""
    table = with_columns_listed(measure, table)
    own = columns_read(measure, table)
    if measure._traits.names_columns:
        return own
    if len(used := own.positions) == 1 and is_identifier(table, int(used[0])):
        notify(
            f"it learns only from the identifier {listing([table.schema.name(int(used[0]))])}, "
            "so a good score may reflect how the rows were numbered; add columns that describe them"
        )
    if len(used) < len(table.positions):
        report_left_out(table, used)
        if names := [table.schema.name(position) for position in np.setdiff1d(table.flat, used)]:
            notify(f"left out {listing(names)}, which {measure!r} cannot use; add a measure .on() them")
    return own


def as_learned(X: Data, schema: Schema) -> Data:
    """Later rows for a schema from `learn_table_for`, if they come as a frame or a table with other kinds."""
    if schema.width == 1 and schema.names is None and schema.kind(0) is Kind.SERIES:
        is_frame = len(getattr(X, "columns", ())) > 1
        table = learn_table(X) if is_frame else X
        if isinstance(table, Table) and not table.items and not table.is_category.any():
            return table.in_full().dense()
    if isinstance(X, Table) and (texts := [p for p in X.schema.categories if schema.kind(p) is Kind.TEXT]):
        items = {**X.items, **{p: X.cells(p) for p in texts if p in X.flat}}
        return replace(X.select(np.setdiff1d(X.flat, texts)), items=items)
    return X


def check_square(table: Table) -> None:
    rows, width = table.values.shape
    if rows != width:
        raise NearkinError(f"a precomputed training matrix must be square, not {rows} x {width}")


@dataclass(frozen=True)
class Binding:
    """A learner's training rows as its measure sees them.

    `given` has all rows, in the columns that the measure reads. `table` has those that take part in the fit,
    and `numbers` their places among the given ones.
    """

    given: Table
    numbers: np.ndarray
    table: Table
    scaling: Scaling

    def scale(self, table: Table) -> Table:
        """Rows in the same columns and units."""
        return self.scaling.apply(table.like(self.table))


def bind(
    measure: "Measure",
    given: Table,
    is_present: np.ndarray,
    scale: str | None,
    weights: np.ndarray | None = None,
) -> Binding:
    """Keep the rows that are present, and learn their scaling, with `weights` for all given rows if any."""
    table, numbers, is_precomputed = given, is_present.nonzero()[0], measure._traits.is_precomputed
    if len(numbers) < len(given):
        table = given.take(numbers)
        if is_precomputed:
            check_square(given)
            table = table.select(given.flat[numbers])
    if scale is None or is_precomputed:
        return Binding(given, numbers, table, Scaling.learn(table, None))
    statistics = None if weights is None else column_statistics(table.values, weights[numbers])
    scaling = Scaling.learn(table, scale, statistics)
    # Columns that are the steps of a series stay as they are.
    for leaf, own in measure._leaves(table):
        if leaf._traits.row_kind is Kind.SERIES:
            is_step = np.isin(table.flat, leaf._columns(own))
            scaling = Scaling(np.where(is_step, 0, scaling.offset), np.where(is_step, 1, scaling.unit))
    return Binding(given, numbers, table, scaling)
