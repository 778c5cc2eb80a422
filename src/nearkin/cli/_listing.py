"""What similar, match, dedupe and audit share."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from nearkin import data, readers, report, workflow
from nearkin._runtime import NearkinError, atomic_write, notify, quoted
from nearkin.cli._arguments import read_options
from nearkin.cli._options import FileOptions
from nearkin.cli._output import print_answer, print_notice

Distance = Annotated[
    str | None, Option(metavar="MEASURE", help="A name or an expression, such as \"Text().on('name')\".")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Do not compare these: a,b.")]
Threshold = Annotated[
    float | None, Option(metavar="SCORE", help="From 0 to 1. [default: chosen from the scores]")
]


def _listed(texts: list[str] | None, known: Sequence[str]) -> list[str]:
    """A name with a comma in it comes first; only if there is none is "a,b" two names."""
    return [
        name
        for text in texts or ()
        for name in ([text] if text in known else map(str.strip, text.split(",")))
    ]


def _column_names(path: str, options: readers.ReadOptions) -> Sequence[str]:
    untyped = replace(options, kinds=None, gap_values=(), expected={}, wants_copies=True)
    return next(readers.read_batches(path, untyped, 100)).columns


@dataclass(frozen=True)
class Files:
    """One or two tables, without the columns that are not compared, so that those cannot stop the reading."""

    tables: list[readers.Dataset]
    on: list[str]

    @classmethod
    def read(
        cls,
        paths: list[str],
        file: FileOptions,
        ignore: list[str] | None,
        on: list[str] | None = None,
        target: str | None = None,
    ) -> Files:
        """`target` is a column of the first. Any other option applies to the files that have its column."""
        given, encodings = read_options(file), (file.encoding or "").split(",")
        if len(paths) > len(encodings) and file.encoding:
            notify(
                f"both files are read as {file.encoding}; to give each its own, write --encoding utf-8,cp1252"
            )
        options = [replace(given, encoding=each.strip() or None) for each in (encodings[0], encodings[-1])]
        # A pipe can be read only once, so the names are read ahead only where an option needs them.
        needs_names = bool(ignore or on or given.kinds)
        heads = [_column_names(path, own) if needs_names else () for path, own in zip(paths, options)]
        known = [name for each in heads for name in each]
        ignored, compared, tables = _listed(ignore, known), _listed(on, known), []
        for side, (path, own, head) in enumerate(zip(paths, options, heads)):

            def applies(column: str, names: Sequence[str] = head) -> bool:
                [here], [anywhere] = data.match_names([column], names), data.match_names([column], known)
                return here is not None or anywhere is None

            unused: list[str | int] = [*filter(applies, ignored)]
            if compared:
                named = [each if each in known else each.split("=")[-side] for each in compared]
                with readers.errors_at(path):
                    used = {data.locate_column(each, head, len(head)) for each in named}
                unused = [place for place in range(len(head)) if place not in used]
            kinds = {column: kind for column, kind in (own.kinds or {}).items() if applies(column)}
            own = replace(own, kinds=kinds, ignore=unused, wants_copies=True)
            tables.append(_without_label(readers.read_dataset(path, (not side and target) or False, own)))
            names = tables[-1].columns
            if len(names) == 1 and file.header is None and not names[0].islower():
                notify(f"{path}: its first line, {quoted(names[0])}, is read as the column's name")
        return cls(tables, compared)


def _without_label(table: readers.Dataset) -> readers.Dataset:
    """The formats of series and graphs have a class beside each item, which is no part of the item."""
    X: Any = table.X
    if getattr(X, "columns", [])[1:] == ["label"] and data.infer_kind(X[:, 0]) in data.STRUCTURED_KINDS:
        return replace(table, X=X.drop("label"), kinds={k: v for k, v in table.kinds.items() if k != "label"})
    return table


def parse_distance(text: str | None) -> Any:
    if text is not None and isinstance(value := workflow.parse_value(text), int | float | list | None):
        raise NearkinError(f"--distance takes a name such as text, or a measure such as 'Text()', not {text}")
    return None if text is None else value


def deliver(
    result: workflow.Listing, tables: list[readers.Dataset], output: str | None, as_json: bool
) -> None:
    result = workflow.as_written(result, *(each.copies for each in tables))
    if output is not None:
        with atomic_write(output) as stream:
            report.table_writer(output)([workflow.counted_from_one(result)], stream)
    print_answer(result.to_dict() if as_json else str(result))
    if output is not None:
        print_notice(f"Wrote {output}")
    elif not as_json:
        sys.stdout.flush()
        print_notice("To get all rows and columns, give -o FILE.")
