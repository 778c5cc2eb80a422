"""The reverse of `_encode`. Its input may be any file, so it builds only what it has checked."""

import datetime
import inspect
import math
import re
from typing import IO, Any

import numpy as np
from scipy import sparse

from nearkin._runtime import listing, quoted
from nearkin.data import (
    Record,
    SparseMatrix,
    State,
    check_unicode,
    from_state,
    object_array,
    restore_state,
    set_origin,
)
from nearkin.storage._classes import CUSTOM, find_class
from nearkin.storage._encode import ARRAY_KINDS, MOST_NESTING
from nearkin.storage._migrations import migrated

_DTYPE = re.compile(rf"[<|][{ARRAY_KINDS}][1-9]\d{{0,8}}(\[\w{{1,2}}\])?")
_CHUNK = 1 << 24


class UnknownPart(Exception):
    """The file names a class or parameter that this release lacks."""


class CustomPart(Exception):
    """The file names a user's measure that was not given, or not with these parameters."""


class Decoder:
    def __init__(self, stream: IO[bytes], size: int, version: int, custom: dict[str, type]) -> None:
        self._stream, self.bytes_left, self._version, self._custom = stream, size, version, custom

    def decode(self, value: object, depth: int = 0) -> Any:
        if depth > MOST_NESTING:
            raise ValueError(f"it is nested more than {MOST_NESTING} levels deep")

        def inner(item: object) -> Any:
            return self.decode(item, depth + 1)

        if isinstance(value, list):
            return [*map(inner, value)]
        if not isinstance(value, dict):
            return value
        match value.get("$"):
            case None:
                return {key: inner(item) for key, item in value.items()}
            case "float":
                return float(value["value"])
            case "tuple":
                return tuple(map(inner, value["items"]))
            case "set":
                return frozenset(map(inner, value["items"]))
            case "dict":
                return {inner(key): inner(item) for key, item in value["items"]}
            case "date":
                return datetime.date.fromisoformat(value["value"])
            case "datetime":
                return datetime.datetime.fromisoformat(value["value"])
            case "objects":
                return object_array([*map(inner, value["items"])]).reshape(value["shape"])
            case "array":
                return self._array(value["dtype"], value["shape"])
            case "csr":
                return _checked_csr(value["shape"], *map(inner, value["parts"]))
            case "object":
                return self._object(value, depth + 1)
        raise UnknownPart(quoted(value["$"]))

    def _array(self, dtype_name: str, shape: list[int]) -> np.ndarray:
        if not _DTYPE.fullmatch(dtype_name) or not all(
            isinstance(n, int) and 0 <= n < 1 << 31 for n in shape
        ):
            raise ValueError("an array has no valid type or shape")
        dtype = np.dtype(dtype_name)
        size = math.prod(shape) * dtype.itemsize
        if size > self.bytes_left:
            raise ValueError("an array is larger than the file")
        self.bytes_left -= size
        data = np.empty(size, np.uint8)
        for start in range(0, size, _CHUNK):
            data[start : start + _CHUNK] = np.frombuffer(
                self._stream.read(min(_CHUNK, size - start)), np.uint8
            )
        if dtype.kind == "b" and data.max(initial=0) > 1:
            raise ValueError("a flag is neither true nor false")
        if dtype.kind == "U" and data.view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("a name is not Unicode text")
        return data.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)

    def _object(self, value: State, depth: int) -> object:
        is_custom = value["class"].startswith(CUSTOM)
        cls = self._custom.get(value["class"]) if is_custom else find_class(value["class"])
        if is_custom and (cls is None or value["params"].keys() != inspect.signature(cls).parameters.keys()):
            parameters = f" with the parameters {listing(value['params'])}" if value["params"] else ""
            raise CustomPart(quoted(value["class"].removeprefix(CUSTOM)) + parameters)
        if cls is None:
            raise UnknownPart(quoted(value["class"]))
        if "params" not in value:
            return from_state(cls, self.decode(value["state"], depth))
        params = {name: self.decode(item, depth) for name, item in value["params"].items()}
        state = self.decode(value.get("state", {}), depth)
        params, state = migrated(self._version, value["class"], params, state)
        for name in params.keys() - inspect.signature(cls).parameters.keys():
            raise UnknownPart(f"the parameter {quoted(name)}")
        built = cls(**params)
        if "state" in value:
            restore_state(built, state)
        if "origin" in value:
            set_origin(built, _checked_origin(self.decode(value["origin"], depth)))
        if "record" in value:
            built.record_ = from_state(Record, self.decode(value["record"], depth))
            if (built.record_.positive or 0) >= max(len(getattr(built, "classes_", ())), 1):
                raise ValueError("the positive class is not among the classes")
        return built


def _checked_origin(origin: State) -> State:
    layout, gaps, orders = origin.get("layout", []), origin.get("gaps", []), origin.get("date_orders", {})
    values = origin.get("gap_values", [])
    if not (
        isinstance(origin.get("target"), str | None)
        and isinstance(origin.get("zero_based"), bool | None)
        and isinstance(origin.get("had_decimal_comma", False), bool)
        and isinstance(orders, dict)
        and all(isinstance(name, str) and order in ("dmy", "mdy") for name, order in orders.items())
        and isinstance(layout, list)
        and isinstance(gaps, list)
        and isinstance(values, list)
        and all(isinstance(name, str) for name in layout + gaps + values)
        and len(set(layout)) == len(layout)
    ):
        raise ValueError("the notes on its training file are not valid")
    check_unicode([*layout, *gaps, *values, *orders], "name")
    return origin


def _checked_csr(shape: list[int], data: np.ndarray, indices: np.ndarray, starts: np.ndarray) -> SparseMatrix:
    if indices.dtype.kind != "i" or starts.dtype.kind != "i" or (np.diff(starts) < 0).any():
        raise ValueError("a sparse matrix has no valid index")
    matrix = sparse.csr_matrix((data, indices, starts), shape=tuple(shape))
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix
