"""Weka's ARFF: dense and sparse rows, with weights."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin._runtime.errors import NearkinError, counted, listing, quoted
from nearkin.data._kinds import Kind
from nearkin.readers._arff_header import Attribute, read_header
from nearkin.readers._arff_tokens import Mark, Token, tokenize
from nearkin.readers._source import Contents, ReadOptions, check_cells, open_text

# A dense row's values, or a sparse row's by position.
Row = list[Any] | dict[int, Any]


def read_arff(path: Path, options: ReadOptions) -> Contents:
    line = 0

    def token_lines(text: Iterable[str]) -> Iterator[list[Token]]:
        nonlocal line
        for content in text:
            line += 1
            if tokens := tokenize(content):
                yield tokens

    with open_text(path, options) as text:
        lines = token_lines(text)
        try:
            attributes = read_header(lines)
            parser = _RowParser(attributes)
            parsed = [parser.parse(tokens) for tokens in lines]
        except NearkinError as error:
            raise NearkinError(f"line {max(line, 1)}: {error}") from None
    rows, weights = [row for row, _ in parsed], np.array([weight for _, weight in parsed])
    declared = {attribute.name: attribute.kind for attribute in attributes}
    given_weights = weights if (weights != 1).any() else None
    all_sparse = rows and all(isinstance(row, dict) for row in rows)
    if (
        all_sparse
        and len(attributes) > 1
        and all(attribute.kind is Kind.NUMBER for attribute in attributes[:-1])
    ):
        label = _series(attributes[-1], [parser.cell(row, len(attributes) - 1) for row in rows])
        matrix = _matrix(rows, len(attributes) - 1)
        return Contents(matrix, list(declared), label, given_weights, declared)
    check_cells(len(rows), len(attributes))
    columns = list(zip(*map(parser.dense, rows))) or [()] * len(attributes)
    frame = pl.DataFrame([_series(attribute, column) for attribute, column in zip(attributes, columns)])
    return Contents(frame, weights=given_weights, declared=declared)


class _RowParser:
    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self._attributes = attributes
        self._converters = [_converter(attribute) for attribute in attributes]
        self._omitted = [_omitted(attribute) for attribute in attributes]

    def parse(self, tokens: list[Token]) -> tuple[Row, float]:
        weight = 1.0
        if len(tokens) > 3 and tokens[-1] is Mark.CLOSE and tokens[-3] is Mark.OPEN:
            tokens, weight = tokens[:-3], _weight(tokens[-2])
        if tokens[0] is Mark.OPEN:
            return self._sparse_row(tokens), weight
        if len(tokens) != len(self._attributes):
            raise NearkinError(
                f"the row has {counted(len(tokens), 'value')} for {counted(len(self._attributes), 'attribute')}; "
                "write ? for a gap, and quote values that hold spaces or commas"
            )
        return [self._value(j, token) for j, token in enumerate(tokens)], weight

    def cell(self, row: Row, j: int) -> Any:
        return row.get(j, self._omitted[j]) if isinstance(row, dict) else row[j]

    def dense(self, row: Row) -> list[Any]:
        return row if isinstance(row, list) else [row.get(j, value) for j, value in enumerate(self._omitted)]

    def _sparse_row(self, tokens: list[Token]) -> Row:
        if tokens[-1] is not Mark.CLOSE or len(tokens) % 2:
            raise NearkinError("a sparse row is {index value, index value, ...}")
        row, last = {}, len(self._attributes) - 1
        for index, token in zip(tokens[1:-1:2], tokens[2:-1:2]):
            j = int(index) if isinstance(index, str) and index.isdecimal() and len(index) < 12 else -1
            if not 0 <= j <= last or j in row:
                raise NearkinError(f"the index {quoted(index)} is repeated or not from 0 to {last}")
            row[j] = self._value(j, token)
        return row

    def _value(self, j: int, token: Token) -> Any:
        if token is None:
            return None
        attribute = self._attributes[j]
        if isinstance(token, Mark):
            raise NearkinError(f"attribute {quoted(attribute.name)}: put a value with braces in quotes")
        try:
            return self._converters[j](token)
        except NearkinError:
            raise
        except (ValueError, KeyError, OverflowError, re.error):
            wanted = {
                Kind.CATEGORY: f"one of the declared {listing(attribute.values)}",
                Kind.DATE: f"a date like {attribute.date_format}",
            }.get(attribute.kind, "a number")
            raise NearkinError(
                f"attribute {quoted(attribute.name)}: {quoted(token)} is not {wanted}; correct it or write ?"
            ) from None


def _weight(token: Token) -> float:
    try:
        weight = float(str(token))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise NearkinError(f"the row's weight must be a number, zero or more, not {quoted(token)}")
    return weight


def _converter(attribute: Attribute) -> Callable[[str], Any]:
    if attribute.kind is Kind.CATEGORY:
        return {value: value for value in attribute.values}.__getitem__
    if attribute.kind is Kind.DATE:
        return lambda text: _date(text, attribute.date_format)
    if attribute.kind is Kind.OTHER:
        parser, names = _RowParser(attribute.parts), [part.name for part in attribute.parts]

        def bag(text: str) -> list[Any]:
            rows = [
                parser.dense(parser.parse(tokens)[0]) for tokens in map(tokenize, text.split("\n")) if tokens
            ]
            return rows if _all_numbers(attribute) else [dict(zip(names, row)) for row in rows]

        return bag
    return float if attribute.kind is Kind.NUMBER else str


def _date(text: str, layout: str) -> datetime.datetime:
    if "%z" in layout:
        text = re.sub(r"(UTC|GMT)(?=[+-])", "", text).replace("UTC", "Z").replace("GMT", "Z")
    date = datetime.datetime.strptime(text, layout)
    return date.astimezone(datetime.UTC).replace(tzinfo=None) if date.tzinfo else date


def _omitted(attribute: Attribute) -> Any:
    """A sparse row leaves out what Weka stores as 0, which for a nominal is its first value."""
    if attribute.kind is Kind.CATEGORY:
        return next(iter(attribute.values), None)
    return {Kind.NUMBER: 0.0, Kind.DATE: datetime.datetime(1970, 1, 1), Kind.TEXT: ""}.get(attribute.kind)


def _all_numbers(attribute: Attribute) -> bool:
    return all(part.kind is Kind.NUMBER for part in attribute.parts)


def _dtype(attribute: Attribute) -> Any:
    if attribute.kind is Kind.CATEGORY:
        return pl.Enum(attribute.values)
    if attribute.kind is not Kind.OTHER:
        return {Kind.NUMBER: pl.Float64, Kind.DATE: pl.Datetime("us"), Kind.TEXT: pl.String}[attribute.kind]
    if _all_numbers(attribute):
        return pl.List(pl.List(pl.Float64))
    return pl.List(pl.Struct({part.name: _dtype(part) for part in attribute.parts}))


def _series(attribute: Attribute, values: Sequence[Any]) -> pl.Series:
    column = pl.Series(attribute.name, list(values), _dtype(attribute))
    return column.fill_nan(None) if attribute.kind is Kind.NUMBER else column


def _matrix(rows: Sequence[Any], width: int) -> Any:
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.array([j for row in rows for j in row], dtype=np.int64)
    values = np.array(
        [value if j < width else 0 for row in rows for j, value in row.items()], dtype=np.float64
    )
    return sparse.csr_matrix((values, columns, starts), (len(rows), width + 1))[:, :width].sorted_indices()
