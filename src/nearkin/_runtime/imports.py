"""Import parts of the package when they are first needed."""

import importlib
import threading
from types import ModuleType

_lock = threading.RLock()


def import_module(name: str) -> ModuleType:
    """One thread at a time: two that enter a package by different modules deadlock on Python's own locks."""
    with _lock:
        return importlib.import_module(name)
