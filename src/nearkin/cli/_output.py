"""Results go to standard output, and everything else to standard error."""

import json
import os
import shlex
import sys
from contextvars import ContextVar
from pathlib import Path

from nearkin import workflow
from nearkin._runtime import NearkinError, harmless, one_line

# The arguments as they were given, for a page to quote.
command_arguments: ContextVar[list[str]] = ContextVar("command_arguments")
# When the command began, by `time.perf_counter`.
command_start: ContextVar[float] = ContextVar("command_start")


def print_notice(message: str) -> None:
    print(one_line(message), file=sys.stderr)


def print_answer(answer: object) -> None:
    """Text as it is, and anything else as JSON."""
    if isinstance(answer, str):
        encoding = sys.stdout.encoding or "utf-8"
        print(harmless(answer).encode(encoding, "backslashreplace").decode(encoding))
    else:
        print(json.dumps(answer, indent=2, allow_nan=False))


def write_report(result: "workflow.Result", report: str | None, data: str, target: str | None = None) -> None:
    if report is not None:
        command = shlex.join(["nearkin", *command_arguments.get()])
        result.save_report(report, title=Path(data).name, target=target, command=command)
        print_notice(f"Wrote {report}")


def check_output(path: str | None, *others: str | None) -> None:
    """Refuse now, not after the work, to write where we cannot or over a file that the command also uses."""
    if path is None:
        return
    target = Path(path).expanduser()
    if target.is_dir():
        raise NearkinError(f"{path} is a folder; name a file to write")
    if not target.parent.is_dir():
        raise NearkinError(f"{path}: there is no folder {target.parent}; make it first")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise NearkinError(f"{path} cannot be written; choose another folder or name")
    is_stream = target.exists() and not target.is_file()
    for other in filter(None, others):
        if not is_stream and target.resolve() == Path(other).expanduser().resolve():
            raise NearkinError(f"{path} would overwrite a file that this command uses; choose another name")
