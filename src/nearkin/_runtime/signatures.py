"""The signatures that a function's annotations declare, as Numba's types."""

import itertools
import typing
from collections.abc import Callable
from types import NoneType, UnionType

import numba
import numpy as np
from numba import types

Signature = tuple[types.Type, ...]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, NoneType: types.none}


def _choices(annotation: typing.Any, real: str) -> list[types.Type]:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        dtype = np.dtype(real if parts[1].dtype == "real" else parts[1].dtype)
        return [types.Array(numba.from_dtype(dtype), parts[1].dimensions, "C")]
    if origin in (typing.Union, UnionType):
        # Code for None is code left out, so it comes first.
        ordered = sorted(parts, key=lambda part: part is not NoneType)
        return [choice for part in ordered for choice in _choices(part, real)]
    if origin is tuple:
        return [types.BaseTuple.from_types(each) for each in _combinations(parts, real)]
    if hasattr(annotation, "_fields"):
        fields = annotation.__annotations__.values()
        return [types.BaseTuple.from_types(each, annotation) for each in _combinations(fields, real)]
    if annotation in _SCALARS:
        return [_SCALARS[annotation]]
    if isinstance(annotation, type) and issubclass(annotation, np.number):
        return [numba.from_dtype(np.dtype(annotation))]
    raise TypeError(f"{annotation} does not declare a type for compiled code")


def _combinations(annotations: typing.Iterable[object], real: str) -> list[Signature]:
    return list(itertools.product(*(_choices(annotation, real) for annotation in annotations)))


def declared_signatures(function: Callable) -> list[Signature]:
    """One for each choice among the unions, in single precision and then, if it differs, in double."""
    annotations = [annotation for name, annotation in function.__annotations__.items() if name != "return"]
    return list(dict.fromkeys(_combinations(annotations, "float32") + _combinations(annotations, "float64")))


def converts(given: types.Type, declared: types.Type) -> bool:
    """Whether code for the declared type reads a value of the given type correctly."""
    if isinstance(given, types.Array):
        return given.copy(readonly=False) == declared
    if isinstance(given, types.BaseTuple) and isinstance(declared, types.BaseTuple):
        return len(given) == len(declared) and all(map(converts, given, declared))
    if isinstance(given, types.Integer) and declared == types.int64:
        return given != types.uint64
    if isinstance(given, types.Integer | types.Float) and declared == types.float64:
        return True
    return given == declared
