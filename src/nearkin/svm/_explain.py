"""Split one value of a kernel model among the row's columns, or among the training rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearkin._runtime import counted, row_label
from nearkin.data import Explanation, Table, plain, spread_columns
from nearkin.svm._expansion import Expansion

_MOST_ORDERS, _MOST_PATH_ROWS = 32, 2048
_ROWS_SHOWN = 10
WEIGHTIEST = "support vectors that weigh most"


def typical_row(table: Table) -> np.ndarray:
    """Each column's mean or commonest category; zeros if the rows are sparse."""
    if table.is_sparse:
        return np.zeros(len(table.flat))
    typical = table.statistics.mean.copy()
    for column in np.flatnonzero(table.is_category):
        counts = np.bincount(np.nan_to_num(table.values[:, column] + 1).astype(np.int64))[1:]
        typical[column] = counts.argmax() if counts.any() else np.nan
    return typical


def explain_output(
    model: Expansion, query: Table, typical: np.ndarray, mix: np.ndarray, prediction: object, meaning: str
) -> Explanation:
    """The score is the model's outputs times `mix`."""
    score = float(_scores(model, query, mix)[0])
    has_columns = not (query.items or model.is_precomputed)
    base, parts, details = _by_rows(model, query, mix, score, with_values=not has_columns)
    if has_columns:
        weightiest = {name: {"adds": parts[name], "kernel": row["kernel"]} for name, row in details.items()}
        base, parts, details = by_columns(
            lambda table: _scores(model, table, mix), query, typical, model.rows.is_sparse
        )
        if weightiest:
            details.setdefault(WEIGHTIEST, weightiest)
    return Explanation(plain(prediction), score, meaning, base, parts, plain(details))


def _scores(model: Expansion, table: Table, mix: np.ndarray) -> np.ndarray:
    return model.answer(table, lambda values: [values @ mix], None)


def by_columns(
    scores: Callable[[Table], np.ndarray], query: Table, typical: np.ndarray, was_sparse: bool
) -> tuple[float, dict, dict]:
    """Shapley values by sampling (Strumbelj and Kononenko 2014), exact for a sum over columns.

    Turn the typical row into this one a column at a time, and average each change over several orders.
    """
    if query.rest is not None:
        listed, query = query.flat, query.with_rest_listed()
        typical = spread_columns(
            typical[None], np.searchsorted(query.flat, listed), len(query.flat)
        ).toarray()[0]
    row = query.dense()[0]
    changed = np.flatnonzero((row != typical) & ~(np.isnan(row) & np.isnan(typical)))
    base = float(scores(query.with_values(typical[None].copy()))[0])
    random, effects = np.random.default_rng(0), np.zeros(len(row))
    pairs = max(min(_MOST_ORDERS, _MOST_PATH_ROWS // max(len(changed), 1)) // 2, 1) if len(changed) else 0
    for _ in range(pairs):
        shuffled = random.permutation(changed)
        for order in (shuffled, shuffled[::-1]):
            lengths = np.array_split(np.arange(1, len(order) + 1), -(-len(order) // 256))
            path = [scores(_on_the_way(query, row, typical, order, some)) for some in lengths]
            effects[order] += np.diff(np.concatenate(path), prepend=base) / (2 * pairs)
    shown = changed if query.is_sparse or query.is_compact or was_sparse else np.arange(len(row))
    shown = shown[np.argsort(-np.abs(effects[shown]), kind="stable")]
    both = Table(query.schema, query.flat[np.sort(shown)], np.array([row, typical])[:, np.sort(shown)])
    details = {
        query.flat_name(c): dict(zip(("value", "typical"), both.cells(query.flat[c]))) for c in shown.tolist()
    }
    return base, dict(zip(details, effects[shown].tolist())), details


def _on_the_way(
    query: Table, row: np.ndarray, typical: np.ndarray, order: np.ndarray, lengths: np.ndarray
) -> Table:
    """Typical rows in which the first columns of `order` hold the query's values."""
    cells = np.where(np.arange(len(order)) < lengths[:, None], row[order], typical[order])
    if query.is_sparse and not typical.any():
        places, steps = np.nonzero(cells)[::-1]
        matrix = sparse.csr_matrix(
            (cells[steps, places], (steps, order[places])), shape=(len(cells), len(row))
        )
        return query.with_values(matrix)
    values = np.tile(typical, (len(lengths), 1))
    values[:, order] = cells
    return query.with_values(values)


def _by_rows(
    model: Expansion, query: Table, mix: np.ndarray, score: float, with_values: bool
) -> tuple[float, dict, dict]:
    coefficients = mix @ model.coefficients
    used = np.flatnonzero(coefficients)
    if not len(used):
        return score, {}, {}
    values = model.fitted_kernel._block(model.pack(query), model.packed[used])[0]
    effects = coefficients[used] * values
    order = np.argsort(-np.abs(effects), kind="stable")
    shown, rest = order[:_ROWS_SHOWN], order[_ROWS_SHOWN:]
    rows = model.rows.take(used[shown])
    positions = rows.positions.tolist() if with_values else []
    cells = {rows.schema.name(position): rows.cells(position) for position in positions}
    details = {
        row_label(number): {"row": number, "coefficient": coefficients[used[k]], "kernel": values[k]}
        | {"values": {name: column[place] for name, column in cells.items()}}
        for place, (k, number) in enumerate(zip(shown, model.numbers[used[shown]].tolist()))
    }
    parts = dict(zip(details, effects[shown].tolist()))
    if len(rest):
        parts[counted(len(rest), "other row")] = float(effects[rest].sum())
    return float(mix @ model.intercept), parts, details
