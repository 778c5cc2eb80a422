"""How an ensemble of trees shows what each column contributes, to one prediction or to the whole model."""

import numpy as np

from nearkin._runtime import counted
from nearkin.data import Params, Schema, Table, to_jsonable
from nearkin.trees._conditions import printable

_SHOWN_COLUMNS, _BAR_WIDTH = 15, 30


def _largest_first(shares: np.ndarray) -> list[int]:
    return np.argsort(-np.abs(shares), kind="stable")[: np.count_nonzero(shares)].tolist()


def explained_parts(row: Table, shares: np.ndarray) -> tuple[dict[str, float], dict[str, Params]]:
    """The `parts` and `details` of an explanation, from a share for each flat column. Zeros are left out."""
    cells, parts, details = row.dense()[0], {}, {}
    for column in _largest_first(shares):
        name, position = row.flat_name(column), int(row.flat[column])
        value = row.cells(position)[0] if position in row.schema.kinds else cells[column]
        parts[name], details[name] = float(shares[column]), {"value": to_jsonable(value)}
    return parts, details


def importance_lines(title: str, schema: Schema, positions: np.ndarray, shares: np.ndarray) -> list[str]:
    """A bar chart of the largest shares, of which there is one for each of the schema's `positions`."""
    used = _largest_first(shares)
    names = [printable(schema.name(int(positions[column]))) for column in used[:_SHOWN_COLUMNS]]
    lines = ["", title] if used else []
    for name, share in zip(names, shares[used]):
        bar = "#" * round(_BAR_WIDTH * share / shares.max())
        lines.append(f"  {name:<{max(map(len, names))}}  {share:6.1%}  {bar}".rstrip())
    if len(used) > len(names):
        lines.append(f"  ... and {counted(len(used) - len(names), 'more column')}")
    return lines
