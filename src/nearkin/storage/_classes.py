"""The only classes that a model file can name."""

from collections.abc import Iterator
from typing import Any

from nearkin._runtime import import_module
from nearkin.catalogue import BY_CLASS_NAME
from nearkin.data import Learner
from nearkin.distances import Measure

_MEASURE_PACKAGES = ("distances", "kernels")
_ITEMS = ("Tree", "Graph")
# scikit-learn's, for the `cv` of a search. Each is made of plain parameters.
SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "LeaveOneOut", "LeaveOneGroupOut"),
)


def _descendants(parent: type) -> Iterator[type]:
    children: list[type] = parent.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)


def _measure_name(cls: type) -> str:
    return f"{'.'.join(cls.__module__.split('.')[:2])}.{cls.__name__}".removeprefix("nearkin.")


def find_class(name: str) -> Any:
    """A public learner, item or splitter by its name, a measure as "distances.Euclidean", or None."""
    if name in SPLITTERS:
        return getattr(import_module("sklearn.model_selection"), name)
    package, dot, _ = name.partition(".")
    if dot and package in _MEASURE_PACKAGES:
        import_module(f"nearkin.{package}")
        ours = (cls for cls in _descendants(Measure) if cls.__module__.startswith("nearkin."))
        return next((cls for cls in ours if _measure_name(cls) == name), None)
    if name in BY_CLASS_NAME:
        return BY_CLASS_NAME[name].import_class()
    root = import_module("nearkin")
    found = getattr(root, name) if name in root.__all__ else None
    return found if name in _ITEMS or (isinstance(found, type) and issubclass(found, Learner)) else None


def class_name(cls: type) -> str | None:
    """The name under which `find_class` gives this very class."""
    name = _measure_name(cls) if issubclass(cls, Measure) else cls.__name__
    return name if find_class(name) is cls else None
