"""How much each column counts in a model, as text."""

import numpy as np

from nearkin._runtime import counted, printable
from nearkin.data._schema import Schema

_SHOWN_COLUMNS, _BAR_WIDTH = 15, 30


def largest_first(shares: np.ndarray) -> list[int]:
    """The places of the shares that are not zero."""
    return np.argsort(-np.abs(shares), kind="stable")[: np.count_nonzero(shares)].tolist()


def importance_lines(title: str, schema: Schema, positions: np.ndarray, shares: np.ndarray) -> list[str]:
    """A bar chart of the largest shares, of which there is one for each of the schema's `positions`."""
    used = largest_first(shares)
    names = [printable(schema.name(int(positions[column]))) for column in used[:_SHOWN_COLUMNS]]
    lines = ["", title] if used else []
    for name, share in zip(names, shares[used]):
        bar = "#" * round(_BAR_WIDTH * share / shares.max())
        lines.append(f"  {name:<{max(map(len, names))}}  {share:6.1%}  {bar}".rstrip())
    if len(used) > len(names):
        lines.append(f"  ... and {counted(len(used) - len(names), 'more column')}")
    return lines
