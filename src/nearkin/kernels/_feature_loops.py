"""Inner products of sparse rows."""

import numpy as np

from nearkin._runtime import jit


@jit()
def add_products(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    their_starts: np.ndarray,
    their_rows: np.ndarray,
    their_values: np.ndarray,
    block: np.ndarray,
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
