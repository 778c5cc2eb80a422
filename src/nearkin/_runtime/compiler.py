"""The one decorator for compiled code."""

import functools
import hashlib
import os
import re
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path

import numba
import platformdirs
from numba.core import event

from nearkin._runtime.errors import NearkinWarning, _command_line_wording
from nearkin._runtime.version import __version__

PACKAGE = Path(__file__).parent.parent
_OWN_FILES = ("compiler.py", "lanes.py", "memory.py")
_decorating = threading.Lock()


def fingerprint(package: Path) -> str:
    """A hash of a package's compiled code, and of all that it may call.

    Numba checks only a function's own file, so a callee edited elsewhere would stay stale. Compiled code
    lives in files named `*loops.py`, which import only compiled code (a test holds them to it).
    """
    paths = (
        [package / name for name in _OWN_FILES] if package.name == "_runtime" else package.glob("*loops.py")
    )
    sources = b"".join(path.read_bytes() for path in sorted(paths))
    used = {name.decode() for name in re.findall(rb"^from nearkin\.(\w+)", sources, re.MULTILINE)}
    below = "".join(fingerprint(package.parent / name) for name in sorted(used - {package.name}))
    return hashlib.sha256(sources + f"{below}{__version__}".encode()).hexdigest()[:16]


@functools.cache
def _cache_folder(package: str) -> str:
    """A writable folder for this package's exact code, or "" if there is none."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("nearkin")
    folder = Path(root, f"nearkin-{fingerprint(PACKAGE / package)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


class _CompileNotice(event.Listener):
    """Says why a command is slow. Numba sends this event only when its cache has missed."""

    def on_start(self, _: event.Event) -> None:
        if _command_line_wording.get():
            lasts = (
                "once; later runs start faster"
                if _cache_folder("_runtime")
                else "on every run; set NUMBA_CACHE_DIR to a writable folder"
            )
            warnings.warn(f"compiling for this machine, {lasts}", NearkinWarning, stacklevel=1)

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def jit(
    *,
    allocates: bool = False,
    cached: bool = True,
    inner: bool = False,
    inline: bool = False,
    reorder: bool = False,
) -> Callable[[Callable], Callable]:
    """Compile on first call, without the GIL, and keep the result on disk.

    allocates: the function makes arrays. The others skip reference counting, which makes calls cheap.
    cached: False if it takes a user's function, which the cache would not know again.
    inner: only compiled code may call it, so it needs no entry from Python, which is slow to compile.
        Inline functions are inner too.
    inline: for the small steps of inner loops.
    reorder: sums may be regrouped and fused so that they vectorise. NaN and infinity keep their meaning.
    """

    def decorate(function: Callable) -> Callable:
        folder = _cache_folder(Path(function.__code__.co_filename).parent.name)
        # Numba reads the folder while decorating, so other users of Numba keep their own.
        with _decorating:
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
            try:
                return numba.njit(
                    nogil=True,
                    cache=cached and bool(folder),
                    error_model="numpy",
                    fastmath={"reassoc", "contract", "nsz"} if reorder else False,
                    forceinline=inline,
                    no_cfunc_wrapper=True,
                    no_cpython_wrapper=inner or inline,
                    _nrt=allocates,
                )(function)
            finally:
                numba.config.CACHE_DIR = theirs

    return decorate
