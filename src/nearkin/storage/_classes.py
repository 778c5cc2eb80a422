"""The only classes that a model file can name."""

from collections.abc import Iterable, Iterator
from typing import Any

from nearkin._runtime import NearkinError, import_module
from nearkin.catalogue import BY_CLASS_NAME
from nearkin.data import Learner
from nearkin.measures import Measure, writes_block

_MEASURE_PACKAGES = ("distances", "kernels")
# Comes before the name of a measure that a user wrote.
CUSTOM = "custom."
_ITEMS = ("Tree", "Graph")
# What a comparison may put around the learner that it chooses.
_WRAPPERS = ("Calibrated", "LogTarget")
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
        module = import_module(f"nearkin.{package}")
        for public in module.__all__:  # a package may define its classes only on first use
            getattr(module, public)
        ours = (cls for cls in _descendants(Measure) if cls.__module__.startswith("nearkin."))
        return next((cls for cls in ours if _measure_name(cls) == name), None)
    if name in _WRAPPERS:
        return getattr(import_module("nearkin.selection"), name)
    if name in BY_CLASS_NAME:
        return BY_CLASS_NAME[name].import_class()
    root = import_module("nearkin")
    found = getattr(root, name) if name in root.__all__ else None
    return found if name in _ITEMS or (isinstance(found, type) and issubclass(found, Learner)) else None


def class_name(cls: type) -> str | None:
    """The name under which `find_class` gives this very class, or `custom_classes` a user's measure."""
    if issubclass(cls, Measure) and writes_block(cls):
        return CUSTOM + cls.__name__
    name = _measure_name(cls) if issubclass(cls, Measure) else cls.__name__
    return name if find_class(name) is cls else None


def custom_classes(classes: Iterable[type]) -> dict[str, type]:
    """A user's measures, by their names in a file."""
    named: dict[str, type] = {}
    for cls in [classes] if isinstance(classes, type) else classes:
        if not (isinstance(cls, type) and issubclass(cls, Measure) and writes_block(cls)):
            raise NearkinError(
                f"classes takes subclasses of Distance or Kernel that write block, not {cls!r}"
            )
        if named.setdefault(CUSTOM + cls.__name__, cls) is not cls:
            raise NearkinError(f"classes has two measures called {cls.__name__}; rename one")
    return named
