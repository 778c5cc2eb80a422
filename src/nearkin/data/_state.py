"""Fitted state, declared once: what a model file keeps of an object, and how it is checked on loading.

A class marks an attribute as saved by annotating it with `Saved`. `export_state` turns those attributes into
plain values for `nearkin.storage`, and `restore_state` turns a file's values back into checked attributes.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from enum import Enum
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin

import numpy as np
from numpy.typing import DTypeLike

from nearkin.data._types import Matrix, SparseMatrix, is_sparse

T = TypeVar("T")
# An object's saved values by key. Those from a file can be of any type until they are checked.
State: TypeAlias = dict[str, Any]

_SCALARS: dict[object, type | tuple[type, ...]] = {
    float: Real,
    int: Integral,
    bool: (bool, np.bool_),
    str: str,
}


@dataclass(frozen=True, eq=False)
class Saved:
    """Marks an attribute as part of a model file, and states what a loaded value must satisfy.

    The annotated type decides how the value is converted. It can be `float`, `int`, `bool`, `str`, an enum,
    an array, a `Matrix`, a fitted `Learner`, a class with saved attributes of its own (such as `Table`), or
    a list, tuple, set, dict or optional of those. A value of any other type is stored as it is. In a
    container, the options apply to each item.

    A value that the model holds in another form can be a property with a setter, whose return type carries
    the `Saved`. Loading first calls the object's `_check_params`, then sets the attributes (those of base
    classes first), then the properties, and last calls `_after_load`, which checks whatever a declaration
    cannot state and rebuilds derived values. Saving first calls `_before_save`. All three are optional.

    Parameters
    ----------
    key : str, optional
        The name in the file. The default is the attribute's name without its outer underscores.
    dtype : dtype or None, default=float64
        The type of an array's elements. None keeps the type that the file has.
    shape : tuple, optional
        For each dimension a length, None for any length, or a name. All dimensions of one name must be
        equally long throughout the model, except that each item of a list has its own new names. The
        length of a list or a `Table` is its first dimension. "columns" counts a learner's `positions_`.
    low, high : float, optional
        Inclusive bounds. NaN fails every bound.
    above : float, optional
        An exclusive lower bound.
    below : float or str, optional
        An exclusive upper bound, or the name of an earlier dimension that the values index.
    finite : bool, default=False
        Whether to refuse NaN and infinity.
    increasing : bool, default=False
        Whether a vector must be strictly increasing.
    check : callable, optional
        Called with the loaded value, to raise `ValueError` if it is wrong.
    inline : bool, default=False
        Whether a nested object's keys go among those of its owner. Of a union of such classes, the one
        whose keys are in the file is loaded.
    optional : bool, default=False
        Whether None is left out of the file. A key that is added later is optional, so that older files load.
    write, read : callable, optional
        Replace the conversion to and from the file's value. `read` must do its own checking.

    Examples
    --------
    >>> @dataclass
    ... class Centroids:
    ...     counts: Annotated[np.ndarray, Saved(dtype=np.int64, shape=("classes",), above=0)]
    ...     means: Annotated[np.ndarray, Saved(shape=("classes", None), finite=True)]
    >>> state = export_state(Centroids(np.array([3, 4]), np.zeros((2, 5))))
    >>> from_state(Centroids, state | {"counts": [3, 4, 5]})
    Traceback (most recent call last):
    ValueError: 'means' has 2 classes, not 3
    """

    key: str | None = None
    dtype: DTypeLike | None = np.float64
    shape: tuple[int | str | None, ...] | None = None
    low: float | None = None
    high: float | None = None
    above: float | None = None
    below: float | str | None = None
    finite: bool = False
    increasing: bool = False
    check: Callable[..., object] | None = None
    inline: bool = False
    optional: bool = False
    write: Callable[..., object] | None = None
    read: Callable[..., object] | None = None


# In the place of `Saved`, this cancels a base class's declaration.
NOT_SAVED = Saved()


@dataclass
class _Context:
    """What the values loaded so far have settled."""

    schema: object = None
    lengths: dict[str, int] = field(default_factory=dict)


def export_state(owner: object) -> State:
    """The saved attributes of `owner`, as arrays, plain values and learners."""
    _call(owner, "_before_save")
    cls: type = type(owner)
    state: State = {}
    for name, (annotation, saved) in _declarations(cls).items():
        value = getattr(owner, name)
        if saved.optional and value is None:
            continue
        if not saved.inline:
            state[str(saved.key)] = saved.write(value) if saved.write else _written(value, annotation)
        elif value is not None:
            state |= export_state(value)
    return state


def restore_state(learner: object, state: State) -> None:
    """Give an unfitted learner the state from a file. Raises if any of it does not fit."""
    _restore(learner, state, _Context())


def from_state(cls: type[T], state: State, schema: object = None) -> T:
    """An object that is not a learner, from its state. An unsaved attribute `schema` gets the model's."""
    return _build(cls, state, _Context(schema))


@cache
def _declarations(cls: type) -> dict[str, tuple[object, Saved]]:
    """The type and options of each saved attribute, in the order of loading."""
    attributes: dict[str, tuple[object, Saved]] = {}
    properties = attributes.copy()
    for base in reversed(cls.__mro__):
        attributes |= _marked(inspect.get_annotations(base))
        getters = {name: each.fget for name, each in vars(base).items() if isinstance(each, property)}
        properties |= _marked(
            {name: getattr(getter, "__annotations__", {}).get("return") for name, getter in getters.items()}
        )
    return {
        name: (annotation, replace(saved, key=saved.key or name.strip("_")))
        for name, (annotation, saved) in (attributes | properties).items()
        if saved is not NOT_SAVED
    }


def _marked(annotations: Mapping[str, object]) -> dict[str, tuple[object, Saved]]:
    if any(isinstance(each, str) and "Saved(" in each for each in annotations.values()):
        raise TypeError("Saved cannot be in a quoted annotation; remove `from __future__ import annotations`")
    parts = {name: get_args(each) for name, each in annotations.items() if get_origin(each) is Annotated}
    return {name: (each[0], each[-1]) for name, each in parts.items() if isinstance(each[-1], Saved)}


def _call(owner: object, hook: str) -> None:
    if hasattr(owner, hook):
        getattr(owner, hook)()


@cache
def _parsed(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """`list[int]` as `list` and `(int,)`."""
    origin = get_origin(annotation) or annotation
    return Union if origin is UnionType else origin, get_args(annotation)


def _is_model(kind: type) -> bool:
    return hasattr(kind, "fit") or hasattr(kind, "__sklearn_is_fitted__")


def _is_nested(kind: object) -> bool:
    """Whether its state is written in place. A learner is left to storage, which adds its class."""
    return isinstance(kind, type) and not _is_model(kind) and bool(_declarations(kind))


def _item_types(kind: type, arguments: tuple[object, ...], count: int) -> Sequence[object]:
    return arguments if kind is tuple and ... not in arguments else arguments[:1] * count


def _written(value: Any, annotation: object) -> object:
    kind, arguments = _parsed(annotation)
    if value is None:
        return None
    if kind in _SCALARS:
        return kind(value)
    if kind is Annotated:
        return _written(value, arguments[0])
    if kind is Union:
        options = [each for each in arguments if each is not NoneType]
        return _written(value, options[0] if len(options) == 1 else type(value))
    if kind in (dict, Mapping) and arguments:
        return {key: _written(item, arguments[1]) for key, item in value.items()}
    if kind in (list, Sequence, tuple, frozenset) and arguments:
        items = sorted(value) if kind is frozenset else value
        written = map(_written, items, _item_types(kind, arguments, len(items)))
        return tuple(written) if kind is tuple else list(written)
    if isinstance(value, Enum):
        return value.value
    return export_state(value) if _is_nested(kind) else value


def _build(cls: type[T], state: State, context: _Context) -> T:
    built = object.__new__(cls)
    for each in fields(cls) if is_dataclass(cls) else ():
        if each.default_factory is not MISSING:
            object.__setattr__(built, each.name, each.default_factory())
        elif each.name == "schema":
            object.__setattr__(built, "schema", context.schema)
    _restore(built, state, context)
    return built


def _restore(owner: object, state: State, context: _Context) -> None:
    _call(owner, "_check_params")
    cls: type = type(owner)
    for name, (annotation, saved) in _declarations(cls).items():
        if saved.inline:
            value = _read_inline(state, annotation, context)
        else:
            stored = state.get(str(saved.key)) if saved.optional else state[str(saved.key)]
            value = saved.read(stored) if saved.read else _read(stored, annotation, saved, context)
        if saved.check and value is not None:
            saved.check(value)
        object.__setattr__(owner, name, value)  # which a frozen dataclass allows too
        if name == "schema_":
            context.schema = value
    _call(owner, "_after_load")


def _read_inline(state: State, annotation: object, context: _Context) -> object:
    kind, arguments = _parsed(annotation)
    if kind is Union:
        present = (c for c in arguments if any(saved.key in state for _, saved in _declarations(c).values()))
        kind = next(present, NoneType if NoneType in arguments else arguments[0])
    return None if kind is NoneType else _build(kind, state, context)


def _read(value: Any, annotation: object, saved: Saved, context: _Context) -> object:
    kind, arguments = _parsed(annotation)
    if kind in _SCALARS:
        _require(isinstance(value, _SCALARS[kind]), saved, f"is not of type {kind.__name__}")
        if kind in (int, float):
            _check_range(value, saved, context)
        return kind(value)
    if kind is Annotated:
        return _read(value, arguments[0], replace(arguments[-1], key=saved.key), context)
    if kind is Union:
        if value is None and NoneType in arguments:
            return None
        if SparseMatrix in arguments and (is_sparse(value) or np.ndarray in arguments):
            return _read_array(value, saved, context)
        chosen = next(each for each in arguments if each is not NoneType)
        return _read(value, chosen, saved, context)
    if kind in (np.ndarray, SparseMatrix):
        _require(is_sparse(value) == (kind is SparseMatrix), saved, "is not the right kind of array")
        return _read_array(value, saved, context)
    if kind in (dict, Mapping) and arguments:
        _require(isinstance(value, dict), saved, "is not a mapping")
        keys = [_read(key, arguments[0], Saved(saved.key), context) for key in value]
        return dict(zip(keys, _read_items([*value.values()], arguments[1:] * len(keys), saved, context)))
    if kind in (list, Sequence, tuple, frozenset) and arguments:
        _require(isinstance(value, list | tuple), saved, "is not a list")
        items = _read_items(value, _item_types(kind, arguments, len(value)), saved, context)
        return items if kind is Sequence else kind(items)
    return _read_object(value, kind, saved, context)


def _read_items(
    items: Sequence[object], types: Sequence[object], saved: Saved, context: _Context
) -> list[object]:
    _require(len(items) == len(types), saved, "has the wrong length")
    if saved.shape:
        _check_shape((len(items),), replace(saved, shape=saved.shape[:1]), context)
        saved = replace(saved, shape=saved.shape[1:] or None)
    if set(types) == set(map(type, items)) == {str}:  # the labels of many trees or categories, quickly
        return list(items)
    return [
        _read(item, each, saved, _Context(context.schema, dict(context.lengths)))
        for item, each in zip(items, types)
    ]


def _read_object(value: Any, kind: Any, saved: Saved, context: _Context) -> object:
    if kind is Any or not isinstance(kind, type):
        return value
    if issubclass(kind, Enum):
        return kind(value)
    if _is_nested(kind):
        _require(isinstance(value, dict), saved, "is not a mapping")
        value = _build(kind, value, context)
        if saved.shape:
            _check_shape((len(value),), saved, context)
    elif _is_model(kind):
        is_fitted = hasattr(value, "__sklearn_is_fitted__") and value.__sklearn_is_fitted__()
        _require(is_fitted, saved, "is not a fitted model")
    else:
        _require(isinstance(value, kind), saved, f"is not of type {kind.__name__}")
    return value


def _read_array(value: object, saved: Saved, context: _Context) -> Matrix:
    array = value if is_sparse(value) else np.asarray(value)
    _check_shape(array.shape, saved, context)
    if saved.dtype is not None and array.dtype != saved.dtype:
        original = array.data if is_sparse(array) else array
        _require(original.dtype.kind in "biuf", saved, "does not hold numbers")
        with np.errstate(invalid="ignore", over="ignore"):
            array = array.astype(saved.dtype)
            is_exact = array.dtype.kind == "f" or np.array_equal(original, original.astype(saved.dtype))
        _require(is_exact, saved, f"does not hold values of type {array.dtype}")
    _check_range(array.data if is_sparse(array) else array, saved, context)
    # Another layout would make compiled code compile again.
    return array if is_sparse(array) else np.require(array, requirements=["C", "W"])


def _check_shape(shape: tuple[int, ...], saved: Saved, context: _Context) -> None:
    if saved.shape is None:
        return
    _require(len(shape) == len(saved.shape), saved, f"has {len(shape)} dimensions, not {len(saved.shape)}")
    for length, dimension in zip(shape, saved.shape):
        wanted = context.lengths.setdefault(dimension, length) if isinstance(dimension, str) else dimension
        what = dimension if isinstance(dimension, str) else "entries"
        _require(wanted in (None, length), saved, f"has {length} {what}, not {wanted}")


def _check_range(values: np.ndarray | float, saved: Saved, context: _Context) -> None:
    below = context.lengths[saved.below] if isinstance(saved.below, str) else saved.below
    is_in_range = (
        (saved.low is None or np.all(values >= saved.low))
        and (saved.high is None or np.all(values <= saved.high))
        and (saved.above is None or np.all(values > saved.above))
        and (below is None or np.all(values < below))
        and (not saved.finite or np.isfinite(values).all())
    )
    _require(is_in_range, saved, "is out of range")
    if saved.increasing:
        vector = np.asarray(values)
        _require(vector.ndim == 1 and (vector[1:] > vector[:-1]).all(), saved, "is not in increasing order")


def _require(holds: object, saved: Saved, otherwise: str) -> None:
    if not holds:
        raise ValueError(f"{saved.key!r} {otherwise}")
