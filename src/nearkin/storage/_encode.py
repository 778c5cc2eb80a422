"""A model as JSON and a list of arrays. docs/model-files.md has the format."""

import datetime
import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin._runtime import ModelFileError, quoted
from nearkin.data import Learner, export_state, is_sparse
from nearkin.measures import Measure
from nearkin.storage._classes import SPLITTERS, class_name

MOST_NESTING = 100
ARRAY_KINDS = "biufUM"


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: object, owner: str, depth: int = 0) -> object:
        """`owner` names the parameter that holds `value`, for messages."""
        if depth > MOST_NESTING:
            raise ModelFileError(f"cannot save {owner}: it is nested more than {MOST_NESTING} levels deep")

        def inner(item: object) -> object:
            return self.encode(item, owner, depth + 1)

        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"$": "float", "value": str(value)}
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, list | range):
            return [*map(inner, value)]
        if isinstance(value, tuple):
            return {"$": "tuple", "items": [*map(inner, value)]}
        if isinstance(value, set | frozenset):
            return {"$": "set", "items": [*map(inner, sorted(value, key=repr))]}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key != "$" for key in value):
                return {key: inner(item) for key, item in value.items()}
            return {"$": "dict", "items": [[inner(key), inner(item)] for key, item in value.items()]}
        if isinstance(value, datetime.date):
            return {
                "$": "datetime" if isinstance(value, datetime.datetime) else "date",
                "value": value.isoformat(),
            }
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
            return {"$": "objects", "shape": value.shape, "items": [*map(inner, value.flat)]}
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            self.arrays.append(np.asarray(value, value.dtype.newbyteorder("<"), order="C"))
            return {"$": "array", "dtype": self.arrays[-1].dtype.str, "shape": value.shape}
        if is_sparse(value):
            matrix = value.tocsr()
            parts = [inner(part) for part in (matrix.data, matrix.indices, matrix.indptr)]
            return {"$": "csr", "shape": [*map(int, matrix.shape)], "parts": parts}
        return self._object(value, owner, depth + 1)

    def _object(self, value: Any, owner: str, depth: int) -> dict[str, object]:
        name = class_name(type(value))
        if name is None:
            raise _refusal(value, owner)
        encoded: dict[str, object] = {"$": "object", "class": name}
        if name in SPLITTERS:
            names = inspect.signature(type(value)).parameters
            return encoded | {
                "params": {key: self.encode(getattr(value, key), owner, depth) for key in names}
            }
        is_learner = isinstance(value, Learner)
        if is_learner or isinstance(value, Measure):
            encoded["params"] = {
                key: self.encode(item, f"the parameter {quoted(key)}" if is_learner else owner, depth)
                for key, item in value.get_params(deep=False).items()
            }
        if value.__sklearn_is_fitted__() if is_learner else not isinstance(value, Measure):
            encoded["state"] = self.encode(export_state(value), owner, depth)
        if is_learner and value.origin_:
            encoded["origin"] = self.encode(value.origin_, owner, depth)
        if is_learner and value.record_:
            encoded["record"] = self.encode(export_state(value.record_), owner, depth)
        return encoded


def _refusal(value: object, owner: str) -> ModelFileError:
    from nearkin.selection import unwrapped  # which saving does not need otherwise

    what, advice = f"a {type(unwrapped(value)).__name__}", "use plain values and nearkin's own classes"
    if callable(value) and not isinstance(value, Measure):
        what, advice = "a Python function", "use a built-in choice in its place"
    return ModelFileError(
        f"cannot save {owner}: it holds {what}, and a model file holds only data; "
        f"{advice}, or pickle the model"
    )
