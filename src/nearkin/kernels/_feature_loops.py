"""Inner products of sparse rows."""

import numpy as np

from nearkin._runtime import Floats, Floats2D, Ints, UInt32s, jit


@jit(needed="rarely")
def add_products(
    starts: Ints,
    features: UInt32s,
    values: Floats,
    their_starts: Ints,
    their_rows: UInt32s,
    their_values: Floats,
    block: Floats2D,
) -> None:
    """One side is stored by row and the other by feature, so only shared features cost anything."""
    for row in range(len(block)):
        out = block[row]
        for entry in range(starts[row], starts[row + 1]):
            feature, value = np.int64(features[entry]), values[entry]
            first, last = their_starts[feature], their_starts[feature + 1]
            holders, amounts = their_rows[first:last], their_values[first:last]
            for k in range(len(holders)):
                out[holders[k]] += value * amounts[k]
