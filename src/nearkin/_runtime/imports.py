"""Import parts of the package when they are first needed."""

import ast
import importlib
import sys
import threading
from collections.abc import Callable
from types import ModuleType

_lock = threading.RLock()


def import_module(name: str) -> ModuleType:
    """One thread at a time: two that enter a package by different modules deadlock on Python's own locks."""
    with _lock:
        return importlib.import_module(name)


def lazy_exports(
    package: str, importer: Callable[[str], ModuleType] = importlib.import_module
) -> tuple[Callable[[str], object], list[str]]:
    """A package's `__getattr__` and `__all__`, from the imports under its `if TYPE_CHECKING:`.

    Type checkers and the running program thus read one list. Only the outermost package may pass an importer
    that takes the lock: an inner one is asked for names while Python's own locks are held.
    """
    module = sys.modules[package]
    source = module.__loader__.get_source(package)  # type: ignore[union-attr]
    block = next(node for node in ast.parse(source).body if isinstance(node, ast.If))
    homes = {
        alias.name: str(node.module)
        for node in block.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = importer(homes[name])
        is_submodule = home is module or not hasattr(home, name)
        value = importer(f"{homes[name]}.{name}") if is_submodule else getattr(home, name)
        setattr(module, name, value)
        return value

    vars(module).setdefault("__dir__", lambda: sorted({*vars(module), *homes}))
    return find, [*homes]
