"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_drafts: set[Path] = set()


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename over it, so that a failure leaves the earlier file as it was."""
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():
        # A pipe or device cannot be replaced; a folder raises here.
        with given.open("wb") as stream:
            yield stream
        return
    target = given.resolve()
    draft = target.with_name(f".nearkin-{secrets.token_hex(6)}.tmp")
    _drafts.add(draft)
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def remove_drafts() -> None:
    """For a process that is about to end in the middle of its work."""
    for draft in _drafts.copy():
        draft.unlink(missing_ok=True)
