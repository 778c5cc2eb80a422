"""Any value as the name of a category, node or edge."""

import numpy as np


def as_text(value: object) -> str:
    """3, 3.0 and "3" are the same name."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)
