"""Errors and notices, worded for Python or for the command line."""

import difflib
import os
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class NearkinError(ValueError):
    """A mistake in the data or the settings; the message says how to mend it."""


class ModelFileError(NearkinError):
    """A model that cannot be saved, or a file that cannot be loaded as one."""


class NearkinWarning(UserWarning):
    """Something was left out, assumed or worked around."""


_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_quiet = ContextVar("quiet", default=False)
on_command_line = ContextVar("on_command_line", default=False)


def notify(message: str, category: type[Warning] = NearkinWarning) -> None:
    """Warn, pointing at the nearest caller outside the package."""
    if _quiet.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back notices, for refits that would only repeat them."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def option(name: str, value: object) -> str:
    """An option as the user would type it."""
    if not on_command_line.get():
        return f"{name}={value!r}"
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag} {shlex.quote(str(value))}"


def setting(name: str, value: object) -> str:
    """A learner's parameter as the user would type it."""
    return f"--set {name}={value}" if on_command_line.get() else f"{name}={value!r}"


def kind_option(column: str, kind: str) -> str:
    """The option that gives `column` a kind."""
    return option("kind", f"{column}={kind}") if on_command_line.get() else option("kinds", {column: kind})


def gaps_option(marks: list[str]) -> str:
    """The option that makes only these marks, and an empty cell, a gap."""
    return option("gaps", ",".join(marks) if on_command_line.get() else marks)


def row_label(index: int) -> str:
    """The command line counts rows from 1, Python from 0."""
    return f"row {index + on_command_line.get()}"


def quoted(value: object, width: int = 40) -> str:
    """A user's value, short and on one line."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few of a user's values."""
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(quoted(value) for value in values[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(what: str, name: object, known: Iterable[str]) -> NearkinError:
    """The error for a name that is not among `known`."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    mend = f"did you mean {quoted(close[0])}?" if close else f"choose from {listing(known, 16)}"
    return NearkinError(f"unknown {what} {quoted(name)}; {mend}")
