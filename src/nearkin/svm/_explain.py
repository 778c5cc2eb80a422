"""Split one value of a kernel model among the row's columns, or among the training rows."""

import numpy as np

from nearkin._runtime import counted, row_label
from nearkin.data import Explanation, Table, to_jsonable
from nearkin.svm._expansion import Expansion
from nearkin.svm._shapley import shapley_values

_ROWS_SHOWN = 10
_TOP_SUPPORT = "support vectors that weigh most"


def explain_output(
    model: Expansion, query: Table, contrast: np.ndarray, prediction: object, meaning: str
) -> Explanation:
    """The score is the model's outputs times `contrast`."""

    def scores(table: Table) -> np.ndarray:
        return model.answer(table, None, lambda values: [values @ contrast])

    score = float(scores(query)[0])
    has_columns = not (query.items or model.is_precomputed)
    base, parts, details = _by_rows(model, query, contrast, score, with_values=not has_columns)
    if has_columns:
        top_support = {name: {"adds": parts[name], "kernel": row["kernel"]} for name, row in details.items()}
        base, parts, details = shapley_values(scores, query, model.typical, model.rows.is_sparse)
        if top_support:
            details.setdefault(_TOP_SUPPORT, top_support)
    return Explanation(to_jsonable(prediction), score, meaning, base, parts, to_jsonable(details))


def _by_rows(
    model: Expansion, query: Table, contrast: np.ndarray, score: float, with_values: bool
) -> tuple[float, dict, dict]:
    coefficients = contrast @ model.coefficients
    used = np.flatnonzero(coefficients)
    if not len(used):
        return score, {}, {}
    values = model.fitted_kernel.block(model.pack(query), model.packed[used])[0]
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
    return float(contrast @ model.intercept), parts, details
