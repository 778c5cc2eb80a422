"""Machine code on disk: a folder for each package's exact source, and a file for each signature.

Numba's own cache is keyed on a file's path and time, shares an index between writers, and trusts what it
reads. Here a name depends only on content, and a file that fails its checksum counts as missing.
"""

import functools
import hashlib
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import llvmlite
import numba
import platformdirs
from numba.core.registry import cpu_target

from nearkin._runtime.files import atomic_write

PACKAGE = Path(__file__).parent.parent
_NUMBA_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def _source(package: Path) -> bytes:
    """Of a package's loops. In `_runtime`, it is the files that use Numba that decide what code is made."""
    if package.name != "_runtime":
        return b"".join(path.read_bytes() for path in sorted(package.glob("*loops.py")))
    sources = (path.read_bytes() for path in sorted(package.glob("*.py")))
    return b"".join(source for source in sources if b"\nfrom numba" in source)


@functools.cache
def packages_used(package: Path) -> set[str]:
    imported = re.findall(rb"\nfrom nearkin\.(\w+)", _source(package))
    return {name.decode() for name in imported} - {package.name}


@functools.cache
def fingerprint(package: Path) -> str:
    """A hash of a package's compiled code, and of all that it may call.

    Compiled code lives in files named `*loops.py`, which import only compiled code (a test holds them to it).
    """
    below = "".join(fingerprint(package.parent / name) for name in sorted(packages_used(package)))
    return _short_hash(_source(package) + below.encode())


@functools.cache
def _toolchain() -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    settings = [getattr(numba.config, name) for name in _NUMBA_SETTINGS]
    return repr((sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, processor, settings))


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("nearkin"))


def path_of(package: str, name: str, signature: object) -> Path:
    variant = _short_hash(f"{signature}{_toolchain()}".encode())
    return cache_folder() / f"nearkin-{package}-{fingerprint(PACKAGE / package)}" / f"{name}-{variant}"


def is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(path: Path, content: bytes) -> None:
    """If it fails, the code is compiled again next time."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as stream:
            stream.write(hashlib.sha256(content).digest() + content)
