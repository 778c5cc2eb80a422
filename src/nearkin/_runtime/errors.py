"""Errors and notices, worded for Python or for the command line."""

import difflib
import math
import os
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class NearkinError(ValueError):
    """A mistake in the data or the settings; the message says how to fix it."""


class ModelFileError(NearkinError):
    """A model that cannot be saved, or a file that cannot be loaded as one."""


class NearkinWarning(UserWarning):
    """Something was left out, assumed or worked around."""


_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_quiet = ContextVar("quiet", default=False)
_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)
_command_line_wording = ContextVar("command_line_wording", default=False)


def notify(message: str, category: type[Warning] = NearkinWarning) -> None:
    """Warn, pointing at the nearest caller outside the package."""
    if _quiet.get():
        return
    if (notices := _notices.get()) is not None and message not in notices:
        notices.append(message)
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def keeping_notices() -> Iterator[list[str]]:
    """Yields the list of the notices that are given. Work inside other such work shares its list."""
    notices = _notices.get()
    token = _notices.set(notices := [] if notices is None else notices)
    try:
        yield notices
    finally:
        _notices.reset(token)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back notices, for refits that would only repeat them."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def command_line_wording() -> Iterator[None]:
    """Word messages for a user of the command line. Nothing that is computed may depend on it."""
    token = _command_line_wording.set(True)
    try:
        yield
    finally:
        _command_line_wording.reset(token)


def worded(*, command: str, python: str) -> str:
    """The part of a message that suits its reader."""
    return command if _command_line_wording.get() else python


def option(name: str, value: object) -> str:
    """An option as the user would type it."""
    if not _command_line_wording.get():
        return f"{name}={value!r}"
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag} {shlex.quote(str(value))}"


def setting(name: str, value: object) -> str:
    """A learner's parameter as the user would type it."""
    return worded(command=f"--set {name}={value}", python=f"{name}={value!r}")


def kind_option(column: str | int, kind: str) -> str:
    """The option that gives `column` a kind."""
    return worded(command=option("kind", f"{column}={kind}"), python=option("kinds", {column: kind}))


def gaps_option(marks: list[str]) -> str:
    """The option that makes only these marks, and an empty cell, a gap."""
    return worded(command=option("gaps", ",".join(marks)), python=option("gaps", marks))


def row_label(index: int) -> str:
    """The command line counts rows from 1, Python from 0."""
    return f"row {index + _command_line_wording.get()}"


def printable(value: object) -> str:
    """A user's text, quoted if it is empty or holds what a terminal would act on."""
    text = str(value)
    return text if text and text.isprintable() else repr(text)


def quoted(value: object, width: int = 40) -> str:
    """A user's value, short and on one line."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few of a user's values."""
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(quoted(value) for value in values[:most]) + more


def readable(value: float) -> str:
    """Four digits, or all whole ones of a large number."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(what: str, name: object, known: Iterable[str]) -> NearkinError:
    """The error for a name that is not among `known`."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    advice = f"did you mean {quoted(close[0])}?" if close else f"choose from {listing(known, 16)}"
    return NearkinError(f"unknown {what} {quoted(name)}; {advice}")
