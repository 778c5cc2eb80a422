"""Lay terms out as the steps of one query, so that none is computed twice or nested too deeply."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nearkin._runtime import NearkinError, checkpoint, counted
from nearkin.exporting._dialects import Dialect
from nearkin.symbolic import in_order

ATOM, PRODUCT, SUM, COMPARISON, AND, OR = range(6)
# SQLite's parser holds 100 open symbols, and a query's expressions may be 1,000 high in all.
_MOST_NESTING, _MOST_HEIGHT = 8, 50
# In characters. DuckDB plans a longer query many times sooner if it stores the rows of each step.
_LONG_QUERY = 200_000
SOURCE, _ROW = "source", "v0"


class Term:
    """One value for each row: text with other terms in it. `binding` is how loosely its operator binds.

    A term with a `name` is a column of the first step, under that name if it can be.
    """

    def __init__(self, *parts: "str | Term", binding: int = ATOM, name: str | None = None) -> None:
        self.parts, self.binding, self.name = parts, binding, name
        self.operands = [part for part in parts if isinstance(part, Term)]


class _Text(NamedTuple):
    """A term as it is written where it is used, with the columns of earlier steps that it reads."""

    sql: str
    binding: int
    nesting: int
    height: int
    reads: frozenset[Term]


@dataclass(frozen=True)
class Query:
    """`steps` has each step's list of columns."""

    steps: Sequence[Sequence[str]]
    dialect: Dialect

    def text(self, table: str) -> str:
        dialect, (*steps, last), parts = self.dialect, self.steps, []
        source, prefix = f"{dialect.table(table)} AS {SOURCE}", "step_"
        while prefix in table.lower():
            prefix += "_"
        is_long = sum(map(len, itertools.chain(*self.steps))) > _LONG_QUERY
        # Stored rows come back in any order, so they are numbered.
        stores_rows = bool(steps) and is_long and dialect.name == "duckdb"
        for number, columns in enumerate(steps, 1):
            order = f"ROW_NUMBER() OVER () AS {_ROW}" if number == 1 else _ROW
            listed = ",\n    ".join([*columns, *[order] * stores_rows])
            select = f"  SELECT\n    {listed}\n  FROM {source}{dialect.end_of_step}"
            source = f"{prefix}{number}"
            parts.append(f"{source} AS {'MATERIALIZED ' * stores_rows}(\n{select}\n)")
        start, listed = "WITH " * bool(parts) + ",\n".join(parts), ",\n  ".join(last)
        end = f"ORDER BY {source}.{_ROW}\n" * stores_rows
        return f"{start}\nSELECT\n  {listed}\nFROM {source}\n{end}".lstrip()


def lay_out(outputs: Mapping[str, Term], dialect: Dialect) -> Query:
    terms = in_order(outputs.values())
    uses = Counter(itertools.chain(outputs.values(), *(term.operands for term in terms)))
    names = _Names(terms, dialect)
    texts: dict[Term, _Text] = {}
    definitions: dict[Term, str] = {}
    first_step: dict[Term, int] = {}
    last_step: dict[Term, int] = {}

    def read_in(step: int, text: _Text) -> None:
        for column in text.reads:
            last_step[column] = max(last_step.get(column, 0), step - 1)

    for term in terms:
        checkpoint()
        text = _written(term, texts)
        is_shared = uses[term] > 1 and bool(term.operands)
        if term.name is not None or is_shared or text.nesting >= _MOST_NESTING or text.height >= _MOST_HEIGHT:
            first_step[term] = 1 + max(map(first_step.__getitem__, text.reads), default=-1)
            read_in(first_step[term], text)
            definitions[term], text = text.sql, _Text(names.of(term), ATOM, 0, 1, frozenset([term]))
        texts[term] = text
        for operand in term.operands:
            if uses[operand] == 1:
                del texts[operand]
    steps: list[list[str]] = [[] for _ in range(2 + max(first_step.values(), default=-1))]
    for name, term in outputs.items():
        read_in(len(steps) - 1, texts[term])
        steps[-1].append(f"{texts[term].sql} AS {dialect.identifier(name)}")
    for term, first in first_step.items():
        steps[first].append(f"{definitions[term]} AS {names.of(term)}")
        for step in steps[first + 1 : last_step[term] + 1]:
            step.append(names.of(term))
    if (widest := max(map(len, steps))) > dialect.most_columns:
        raise NearkinError(
            f"a step of the query needs {counted(widest, 'column')}, and {dialect.title} allows "
            f"{dialect.most_columns:,}; export to ONNX, or train a model with fewer columns or classes"
        )
    return Query(steps, dialect)


def _written(term: Term, texts: Mapping[Term, _Text]) -> _Text:
    pieces, nesting, height, reads = [], 0, 0, set[Term]()
    for place, part in enumerate(term.parts):
        if isinstance(part, str):
            pieces.append(part)
            continue
        text = texts[part]
        # Operators of one kind apply from the left, so only the first operand can do without brackets.
        is_bracketed = term.binding != ATOM and text.binding + (place > 0) > term.binding
        is_bracketed |= text.binding == term.binding == COMPARISON
        pieces.append(f"({text.sql})" if is_bracketed else text.sql)
        nesting = max(nesting, text.nesting + (is_bracketed or term.binding == ATOM))
        height = max(height, text.height)
        reads |= text.reads
    height += 1 if term.binding == ATOM else len(term.parts) // 2
    return _Text("".join(pieces), term.binding, nesting, height, frozenset(reads))


class _Names:
    """The user's columns keep their names, and the others are numbered."""

    def __init__(self, terms: Sequence[Term], dialect: Dialect) -> None:
        own = {term.name.casefold(): term for term in terms if term.name and term.name.casefold() != _ROW}
        # PostgreSQL would cut a longer name short.
        self._names = {
            term: dialect.identifier(str(term.name)) for name, term in own.items() if len(name.encode()) < 50
        }
        self._numbered = (name for number in itertools.count(1) if (name := f"v{number}") not in own)

    def of(self, term: Term) -> str:
        if term not in self._names:
            self._names[term] = next(self._numbered)
        return self._names[term]
