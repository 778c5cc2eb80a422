"""The groups or times by which rows are held out, as whole numbers for some `rows` of `count`."""

import numpy as np

from nearkin._runtime import NearkinError, counted, quoted, row_label
from nearkin.data._encoding import learn_table
from nearkin.data._kinds import Kind
from nearkin.data._targets import as_target, missing_targets
from nearkin.data._types import Vector


def _check_complete(what: str, is_missing: np.ndarray, rows: np.ndarray, count: int) -> None:
    if len(is_missing) != count:
        raise NearkinError(f"give one {what} for each of {counted(count, 'row')}, not {len(is_missing):,}")
    for row in rows[is_missing[rows]][:1]:
        raise NearkinError(f"{row_label(row)} has no {what}; fill it in or drop the row")


def group_numbers(groups: Vector, rows: np.ndarray, count: int) -> np.ndarray:
    values = as_target(groups)
    _check_complete("group", missing_targets(values), rows, count)
    values = values[rows].astype(str) if values.dtype == object else values[rows]
    return np.unique(values, return_inverse=True)[1]


def time_ranks(time: Vector, rows: np.ndarray, count: int) -> np.ndarray:
    values = as_target(time)
    _check_complete("time", missing_targets(values), rows, count)
    if values.dtype.kind not in "iufM":
        table = learn_table(values[:, None])
        if table.schema.kind(0) is not Kind.DATE:
            raise NearkinError(f"times must be dates or numbers, not text such as {quoted(values[0])}")
        values = table.dense()[:, 0]
    return np.unique(values[rows], return_inverse=True)[1]
