"""Run a command, and turn whatever goes wrong into one line."""

import atexit
import gc
import os
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from nearkin._runtime import NearkinError, __version__, command_line_wording, exit_on_signal, keeping_notices
from nearkin.cli._options import with_option_groups
from nearkin.cli._output import command_arguments, command_start, print_notice

COMMANDS = (
    *("describe", "evaluate", "compare", "train", "predict"),
    *("show", "explain", "importance", "check", "export", "similar", "match", "dedupe", "audit"),
    *("lab", "recommend", "prepare"),
)

_USER_ERROR, _USAGE_ERROR, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nearkin {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Classical supervised learning on any kind of data. Start with: nearkin compare sample:wine"""


def _app(wanted: str | None = None) -> typer.Typer:
    """With only the `wanted` command, if that is one: each takes time to import and to build."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        app.command(name)(with_option_groups(getattr(import_module(f"nearkin.cli.{name}"), name)))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `nearkin` with these arguments, and give its exit status."""
    shown: set[str] = set()

    def show_once(message: object, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print_notice(f"note: {message}")

    if arguments is None:  # the process is ours
        exit_on_signal()
        # The libraries' many objects live to the end, so searching them for garbage only costs time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    with command_line_wording(), keeping_notices(), warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_once
        return _run([*(sys.argv[1:] if arguments is None else arguments)] or ["--help"])


def run_as_program() -> int:
    """`main`, for a process that does nothing else. It is spared the freeing of two thousand modules."""
    statuses: list[int] = []
    atexit.register(_exit_without_teardown, statuses)  # first, so that it runs after the libraries' own
    statuses.append(main())
    return statuses[0]


def _exit_without_teardown(statuses: list[int]) -> None:
    """There is a status only if the command has ended in order."""
    for status in statuses:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):  # closed, or never open
                stream.flush()
        os._exit(status)


def _run(arguments: list[str]) -> int:
    command_arguments.set(arguments)
    command_start.set(time.perf_counter())
    try:
        status = _app(arguments[0])(arguments, prog_name="nearkin", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except typer.TyperException as error:
        command = f" {arguments[0]}" if arguments[0] in COMMANDS else ""
        print_notice(f"error: {error.format_message().rstrip('.')}; see nearkin{command} --help")
        return _USAGE_ERROR
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except NearkinError as error:
        print_notice(f"error: {error}")
    except OSError as error:
        print_notice(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        print_notice("error: out of memory; try fewer rows or columns")
    return _USER_ERROR
