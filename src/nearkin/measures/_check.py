"""What the checks of a distance and of a kernel share."""

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import Data, Kind, encode_table
from nearkin.measures._binding import as_learned, fit_measure, learn_table_for
from nearkin.measures._measure import Measure

_MOST_ROWS = 200


def sample_matrix(measure: Measure, X: Data | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to 200 rows of X, by number, and the measure between each two of them."""
    random = np.random.default_rng(seed)
    if X is None and measure._traits.row_kind is Kind.TEXT:
        X = ["".join(random.choice(list("abc"), length)) for length in random.integers(12, size=40)]
    trained = measure._fitted if measure._traits.is_supervised else None
    if trained is None or X is None:
        table, trained = learn_table_for(measure, random.normal(size=(40, 3)) if X is None else X), None
    else:
        table = encode_table(as_learned(X, trained.schema), trained.schema, trained.positions, repr(measure))
    rows = np.sort(random.permutation(len(table))[:_MOST_ROWS])
    fitted = trained or fit_measure(measure, table)
    packed = fitted.pack(table)[rows]
    return rows, fitted.matrix(packed, packed)


def check_symmetry(measure: Measure, rows: np.ndarray, matrix: np.ndarray, slack: float) -> None:
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > slack)[:1]:
        raise NearkinError(
            f"{measure!r} is not symmetric: rows {rows[i]} and {rows[j]} give {matrix[i, j]:.6g} one way "
            f"and {matrix[j, i]:.6g} the other"
        )
