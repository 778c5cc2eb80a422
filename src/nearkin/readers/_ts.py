"""The .ts format of aeon and sktime: @ lines, then a series a line, with : between channels and label."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nearkin._runtime import NearkinError, counted, listing, notify, quoted
from nearkin.data import Kind, match_names, series_from_text
from nearkin.readers._series import series_cell, series_column
from nearkin.readers._source import Contents, ReadOptions, errors_at, numbered_lines, open_text

_STAMPED_VALUE = re.compile(r"\([^(),]*,([^(),]*)\)")


def read_ts(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    labels, series = [], []
    with open_text(path, options) as text:
        lines = (line for line in numbered_lines(text) if not line[1].startswith(("#", "%")))
        parser = _LineParser(_read_header(lines))
        for number, line in lines:
            with errors_at(f"line {number}"):
                cell, label = parser.parse(line)
            series.append(cell)
            labels.append(label)
    frame = pl.DataFrame([series_column(series)])
    if parser.has_label:
        dtype = pl.Enum(parser.classes) if parser.classes else pl.Float64
        frame = frame.with_columns(pl.Series("label", labels, dtype))
    yield Contents(frame, declared={"series": Kind.SERIES}, target="label" if parser.has_label else None)


def _read_header(lines: Iterator[tuple[int, str]]) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    for number, line in lines:
        keyword, *words = line.split()
        if keyword.lower() == "@data":
            return header
        if not keyword.startswith("@"):
            raise NearkinError(
                f"line {number}: expected a line like @classLabel or @data, not {quoted(line)}"
            )
        header[keyword[1:].lower()] = words
    raise NearkinError("the file ends before @data")


def _flag(header: dict[str, list[str]], name: str) -> bool:
    word = "".join(header.get(name.lower(), ["false"])[:1])
    if word.lower() not in ("true", "false"):
        raise NearkinError(f"@{name} must be followed by true or false, not {quoted(word)}")
    return word.lower() == "true"


class _LineParser:
    def __init__(self, header: dict[str, list[str]]) -> None:
        if not header.keys() & {"classlabel", "targetlabel"}:
            raise NearkinError("the header must say @classLabel true or false, or @targetLabel true")
        has_classes = _flag(header, "classLabel")
        self.classes = list(dict.fromkeys(header["classlabel"][1:])) if has_classes else []
        if has_classes and not self.classes:
            raise NearkinError("@classLabel true must be followed by the classes")
        self.has_label = has_classes or _flag(header, "targetLabel")
        self._has_stamps = _flag(header, "timeStamps")
        if self._has_stamps:
            notify("left out the time stamps: each series is taken as equal steps, in the order written")
        stated = "".join(header.get("dimensions") or header.get("dimension", []))
        self._channels = (
            int(stated) if re.fullmatch("[0-9]{1,9}", stated) else int(_flag(header, "univariate"))
        )

    def parse(self, line: str) -> tuple[pl.Series | None, str | float | None]:
        if self._has_stamps:
            line = _STAMPED_VALUE.sub(r"\1", line)
        label = None
        if self.has_label:
            line, colon, word = line.rpartition(":")
            if not colon:
                raise NearkinError("the line has no label; end it with :LABEL, or with :? if that is unknown")
            label = self._label(word.strip())
        else:
            line = line.removesuffix(":")  # aeon ends every channel with one
        if re.search(r"[(\[{]|(^|[,:])\s*,", line):
            raise NearkinError("a series is numbers between commas; write ? for a gap")
        channels = series_from_text(line)
        self._channels = self._channels or len(channels)
        if len(channels) != self._channels:
            raise NearkinError(f"the series has {counted(len(channels), 'channel')}, not {self._channels}")
        return series_cell(channels), label

    def _label(self, word: str) -> str | float | None:
        if word in ("?", "") and word not in self.classes:
            return None
        if self.classes:
            [place] = match_names([word], self.classes)
            if place is None:
                raise NearkinError(
                    f"the label {quoted(word)} is not one of the declared {listing(self.classes)}"
                )
            return self.classes[place]
        try:
            return float(word)
        except ValueError:
            raise NearkinError(f"the target {quoted(word)} is not a number; correct it or write ?") from None
