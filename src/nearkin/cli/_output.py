"""Results go to standard output, and everything else to standard error."""

import json
import os
import shlex
import sys
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from nearkin._runtime import NearkinError, harmless, one_line

# The arguments as they were given, for a page to quote.
typed: ContextVar[list[str]] = ContextVar("typed")


def say(message: str) -> None:
    print(one_line(message), file=sys.stderr)


def print_text(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(fields: Any) -> None:
    print(json.dumps(fields, indent=2, allow_nan=False))


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print_text(str(result))


def write_report(result: Any, report: str | None, data: str, target: str | None = None) -> None:
    if report is not None:
        command = shlex.join(["nearkin", *typed.get()])
        result.save_report(report, title=Path(data).name, target=target, command=command)
        say(f"Wrote {report}")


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
    for other in filter(None, others):
        if (
            not (target.exists() and not target.is_file())
            and target.resolve() == Path(other).expanduser().resolve()
        ):
            raise NearkinError(f"{path} would overwrite a file that this command uses; choose another name")
