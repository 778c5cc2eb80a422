"""Which reader a file gets."""

import errno
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from nearkin._runtime.errors import NearkinError, option, unknown
from nearkin._runtime.imports import import_module
from nearkin.readers._source import COMPRESSIONS, Contents, ReadOptions, open_text, refuse_after_fork
from nearkin.readers._ucr import is_ucr

_MODULES = {
    "csv": "delimited",
    "tsv": "delimited",
    **{name: name for name in ("arff", "libsvm", "parquet", "xlsx", "ts", "ucr", "tudataset")},
}
_SUFFIXES = {"svm": "libsvm", "svmlight": "libsvm", "pq": "parquet", "xlsm": "xlsx"}
_NOT_READ = ("xls", "ods", "json", "jsonl", "xml", "zip", "nk", "npy", "npz", "pkl", "feather", "pdf")
_LIBSVM_LINE = re.compile(r"([-+.\d]+\s+)?(qid:\d+\s+)?(\d+:[-+.\deE]+(\s+|$))++(#.*)?\s*")


def read_contents(location: str, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    """The file in batches of at most `rows` rows where its format allows; else, or for None, all at once."""
    if location.lower().startswith("sample:"):
        return iter([import_module("nearkin.readers._samples").read_sample(location.partition(":")[2])])
    refuse_after_fork()
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "no such file; check its name and folder", location)
    name = "tudataset" if path.is_dir() else (options.format or _find_format(path, options)).lower()
    if name not in _MODULES:
        raise unknown("format", name, _MODULES)
    # Imported on demand: each format brings a library of its own.
    read = getattr(import_module(f"nearkin.readers._{_MODULES[name]}"), f"read_{_MODULES[name]}")
    # Batches may need a second pass, which a pipe does not allow.
    return read(path, options, rows if path.is_file() else None)


def _find_format(path: Path, options: ReadOptions) -> str:
    unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    suffix = unpacked.suffix.lower().lstrip(".")
    if suffix in _NOT_READ:
        raise NearkinError(
            f".{suffix} files are not read as data; save the table as CSV, xlsx or Parquet, "
            f"or name what it holds, as in {option('format', 'csv')}"
        )
    named = suffix if suffix in _MODULES else _SUFFIXES.get(suffix)
    if named not in (None, "tsv") or not path.is_file():
        return named or "csv"
    with open_text(path, options, streaming=True) as text:
        lines = [line for line in islice(text, 50) if line.strip() and not line.startswith("#")]
    if named == "tsv":
        return "ucr" if is_ucr(unpacked.stem, lines, options) else "tsv"
    return "libsvm" if lines and _LIBSVM_LINE.fullmatch(lines[0]) else "csv"
