"""Weka's ARFF: dense and sparse rows, with weights."""

import datetime
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin._runtime import NearkinError, counted, listing, quoted
from nearkin.data import Kind, SparseMatrix
from nearkin.readers._arff_header import Attribute, read_header
from nearkin.readers._arff_tokens import Brace, Token, tokenize
from nearkin.readers._source import Contents, ReadOptions, batch_rows, check_cells, in_batches, open_text

# A dense row's values, or a sparse row's by position.
Row = list[object] | dict[int, object]

_UNREADABLE = (ValueError, KeyError, OverflowError)


def read_arff(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    line = 0

    def token_lines(text: Iterable[str]) -> Iterator[list[Token]]:
        nonlocal line
        for content in text:
            line += 1
            if tokens := tokenize(content):
                yield tokens

    with open_text(path, options, streaming=rows is not None) as text:
        lines = token_lines(text)
        try:
            attributes = read_header(lines, options.first_year)
            parser, first = _RowParser(attributes), list(islice(lines, 1))
            is_sparse = bool(first) and first[0][0] is Brace.OPEN
            size = rows if is_sparse else batch_rows(rows, len(attributes))
            for parsed in in_batches(map(parser.parse, chain(first, lines)), size):
                yield _contents(attributes, parser, parsed, is_sparse)
        except NearkinError as error:
            raise NearkinError(f"line {max(line, 1)}: {error}") from None


def _contents(
    attributes: Sequence[Attribute], parser: "_RowParser", parsed: list[tuple[Row, float]], is_sparse: bool
) -> Contents:
    rows, weights = [row for row, _ in parsed], np.array([weight for _, weight in parsed])
    declared = {attribute.name: attribute.kind for attribute in attributes}
    given_weights = weights if (weights != 1).any() else None
    if is_sparse:
        places = [j for j, attribute in enumerate(attributes) if attribute.kind is not Kind.NUMBER]
        check_cells(len(rows), len(places))
        others = {j: _series(attributes[j], [parser.cell(row, j) for row in rows]) for j in places}
        matrix = _matrix(rows, len(attributes), others)
        return Contents(matrix, list(declared), others=others, weights=given_weights, declared=declared)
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
        if len(tokens) > 3 and tokens[-1] is Brace.CLOSE and tokens[-3] is Brace.OPEN:
            tokens, weight = tokens[:-3], _weight(tokens[-2])
        if tokens[0] is Brace.OPEN:
            return self._sparse_row(tokens), weight
        if len(tokens) != len(self._attributes):
            raise NearkinError(
                f"the row has {counted(len(tokens), 'value')} for "
                f"{counted(len(self._attributes), 'attribute')}; "
                "write ? for a gap, and quote values that hold spaces or commas"
            )
        try:
            return [
                token if token is None else to(token) for to, token in zip(self._converters, tokens)
            ], weight
        except (TypeError, *_UNREADABLE):  # again, slowly, to name the value
            return [self._value(j, token) for j, token in enumerate(tokens)], weight

    def cell(self, row: Row, j: int) -> object:
        return row.get(j, self._omitted[j]) if isinstance(row, dict) else row[j]

    def dense(self, row: Row) -> list[object]:
        return row if isinstance(row, list) else [row.get(j, value) for j, value in enumerate(self._omitted)]

    def _sparse_row(self, tokens: list[Token]) -> Row:
        if tokens[-1] is not Brace.CLOSE or len(tokens) % 2:
            raise NearkinError("a sparse row is {index value, index value, ...}")
        row, last = {}, len(self._attributes) - 1
        for index, token in zip(tokens[1:-1:2], tokens[2:-1:2]):
            j = int(index) if isinstance(index, str) and index.isdecimal() and len(index) < 12 else -1
            if not 0 <= j <= last or j in row:
                raise NearkinError(f"the index {quoted(index)} is repeated or not from 0 to {last}")
            row[j] = self._value(j, token)
        return row

    def _value(self, j: int, token: Token) -> object:
        if token is None:
            return None
        attribute = self._attributes[j]
        if isinstance(token, Brace):
            raise NearkinError(f"attribute {quoted(attribute.name)}: put a value with braces in quotes")
        try:
            return self._converters[j](token)
        except NearkinError:
            raise
        except _UNREADABLE:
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


def _converter(attribute: Attribute) -> Callable[[Any], object]:
    """From a word to its value. Raises on a brace too."""
    if attribute.kind is Kind.CATEGORY:
        return {value: value for value in attribute.values}.__getitem__
    if attribute.parse_date is not None:
        return attribute.parse_date
    if attribute.kind is Kind.OTHER:
        parser, names = _RowParser(attribute.parts), [part.name for part in attribute.parts]

        def bag(text: str) -> Sequence[object]:
            rows = [
                parser.dense(parser.parse(tokens)[0])
                for tokens in map(tokenize, str.split(text, "\n"))
                if tokens
            ]
            if not _all_numbers(attribute):
                return [dict(zip(names, row)) for row in rows]
            return rows if len(names) > 1 else [value for [value] in rows]

        return bag
    return float if attribute.kind is Kind.NUMBER else str.__str__


def _omitted(attribute: Attribute) -> object:
    """A sparse row leaves out what Weka stores as 0, which for a nominal is its first value."""
    if attribute.kind is Kind.CATEGORY:
        return next(iter(attribute.values), None)
    return {Kind.NUMBER: 0.0, Kind.DATE: datetime.datetime(1970, 1, 1), Kind.TEXT: ""}.get(attribute.kind)


def _all_numbers(attribute: Attribute) -> bool:
    """Such a bag is a series: a channel a row, as in the UEA archive, or a step a row if it has one part."""
    return all(part.kind is Kind.NUMBER for part in attribute.parts)


def _dtype(attribute: Attribute) -> pl.DataType:
    if attribute.kind is Kind.CATEGORY:
        return pl.Enum(attribute.values)
    if attribute.kind is not Kind.OTHER:
        return {Kind.NUMBER: pl.Float64(), Kind.DATE: pl.Datetime("us"), Kind.TEXT: pl.String()}[
            attribute.kind
        ]
    if _all_numbers(attribute):
        return pl.List(pl.List(pl.Float64) if len(attribute.parts) > 1 else pl.Float64)
    return pl.List(pl.Struct({part.name: _dtype(part) for part in attribute.parts}))


def _series(attribute: Attribute, values: Sequence[object]) -> pl.Series:
    column = pl.Series(attribute.name, list(values), _dtype(attribute))
    return column.fill_nan(None) if attribute.kind is Kind.NUMBER else column


def _matrix(rows: Sequence[Row], width: int, others: Container[int]) -> SparseMatrix:
    """The numbers, with NaN for a missing value; the columns of the `others` stay empty."""
    starts, columns, values = [0], [], []
    for row in rows:
        for j, value in row.items() if isinstance(row, dict) else enumerate(row):
            if j not in others and value != 0:
                columns.append(j)
                values.append(value)
        starts.append(len(columns))
    return sparse.csr_matrix((np.array(values, float), columns, starts), (len(rows), width)).sorted_indices()
