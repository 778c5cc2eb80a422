"""How an ensemble of trees shows what each column contributes to one prediction."""

import numpy as np

from nearkin.data import Params, Table, largest_first, to_jsonable


def explained_parts(row: Table, shares: np.ndarray) -> tuple[dict[str, float], dict[str, Params]]:
    """The `parts` and `details` of an explanation, from a share for each flat column. Zeros are left out."""
    cells, parts, details = row.dense()[0], {}, {}
    for column in largest_first(shares):
        name, position = row.flat_name(column), int(row.flat[column])
        value = row.cells(position)[0] if position in row.schema.kinds else cells[column]
        parts[name], details[name] = float(shares[column]), {"value": to_jsonable(value)}
    return parts, details
