"""Why a model decided one row as it did."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Explanation:
    """The reasons for a model's prediction for one row, as parts that add up to its score.

    A learner's `explain` returns one. `base + sum(parts.values())` equals `score`.

    Attributes
    ----------
    prediction
        The class or number that the model predicts for the row.
    score : float
        The number behind the prediction, such as a probability or a decision value.
    meaning : str
        What the score measures, in words.
    base : float
        The score before any part is added.
    parts : dict of str to float
        What each column, neighbour or condition adds to the score.
    details : dict of str to dict
        More facts about some of the parts, under the same keys.

    Examples
    --------
    >>> import nearkin as nk
    >>> why = nk.LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).explain([[4]])
    >>> round(why.base + sum(why.parts.values()), 6)
    9.0
    """

    prediction: Any
    score: float
    meaning: str
    base: float
    parts: dict[str, float]
    details: dict[str, dict[str, Any]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The explanation in the types of JSON."""
        return to_jsonable(asdict(self))


def to_jsonable(value: object) -> Any:
    """`value` in the types of JSON, which has no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
