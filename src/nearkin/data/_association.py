"""Whether the target depends on a way of grouping the rows."""

import numpy as np
from scipy.special import fdtrc


def p_values(explained: np.ndarray, centred: np.ndarray, freedom: int) -> np.ndarray:
    """The F-test of a one-way analysis of variance, for the strongest output, by Bonferroni's bound.

    The last axis of `explained` has the sum of squares between the groups, for each column of `centred`.
    """
    total, left = np.square(centred).sum(axis=0), max(len(centred) - freedom - 1, 1)
    share = np.minimum((explained / np.where(total > 0, total, np.inf)).max(axis=-1), 1 - 1e-12)
    return centred.shape[1] * fdtrc(freedom, left, share / (1 - share) * left / freedom)
