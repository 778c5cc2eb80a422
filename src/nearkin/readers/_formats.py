"""Which reader a file gets."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from nearkin._runtime import NearkinError, import_module, option, refuse_after_fork, unknown
from nearkin.readers._parquet import find_parts, is_parquet
from nearkin.readers._source import Contents, ReadOptions, existing_path, open_text, uncompressed_name
from nearkin.readers._ucr import is_ucr

_MODULES = {
    "csv": "delimited",
    "tsv": "delimited",
    **{name: name for name in ("arff", "libsvm", "parquet", "xlsx", "ts", "ucr", "tudataset")},
}
_SUFFIXES = {"svm": "libsvm", "svmlight": "libsvm", "xlsm": "xlsx"}
_NOT_READ = ("xls", "ods", "json", "jsonl", "xml", "zip", "nk", "npy", "npz", "pkl", "feather", "pdf")
_NUMBER = r"[-+]?(?:[.\d]++(?:[eE][-+]?\d++)?|nan|inf)"
_LIBSVM_LINE = re.compile(
    rf"\s*+(?:{_NUMBER}(?:,{_NUMBER})*+(?:\s++|$))?(?:qid:\d++\s*+)?"
    rf"(?P<features>(?:(?!0\d)\d++:{_NUMBER}(?:\s++|$))*+)(?:#.*)?\s*",
    re.IGNORECASE,
)
_TIME = re.compile(r"\d\d?:[0-5]\d\s*")
_SAMPLE_LINES, _MAX_WITHOUT_FEATURES = 50, 10_000


def read_contents(location: str, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    """The file in batches of at most `rows` rows where its format allows; else, or for None, all at once."""
    if location.lower().startswith("sample:"):
        return iter([import_module("nearkin.readers._samples").read_sample(location.partition(":")[2])])
    refuse_after_fork()
    path = existing_path(location)
    name = (options.format or "").lower()
    if path.is_dir():
        name = "parquet" if name == "parquet" or find_parts(path) else "tudataset"
    name = name or _find_format(path, options)
    if name not in _MODULES:
        raise unknown("format", name, _MODULES)
    # Imported on demand: each format brings a library of its own.
    read = getattr(import_module(f"nearkin.readers._{_MODULES[name]}"), f"read_{_MODULES[name]}")
    # Batches may need a second pass, which a pipe does not allow.
    return read(path, options, rows if path.is_file() or path.is_dir() else None)


def _find_format(path: Path, options: ReadOptions) -> str:
    if is_parquet(path):
        return "parquet"
    unpacked = uncompressed_name(path)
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
        filled = (line for line in text if line.strip() and not line.startswith("#"))
        lines = list(islice(filled, _SAMPLE_LINES))
        if named is None and _is_libsvm(chain(lines, islice(filled, _MAX_WITHOUT_FEATURES))):
            return "libsvm"
    if suffix in ("tsv", "txt", "") and is_ucr(unpacked.stem, named == "tsv", lines, options):
        return "ucr"
    return named or "csv"


def _is_libsvm(lines: Iterable[str]) -> bool:
    """By the first line with features: a label alone could start a column of numbers."""
    for line in lines:
        found = _LIBSVM_LINE.fullmatch(line)
        if found is None or _TIME.fullmatch(line):
            return False
        if found["features"]:
            return True
    return False
