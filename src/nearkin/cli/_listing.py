"""What similar, match, dedupe and audit share."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from nearkin import readers, report, workflow
from nearkin._runtime import NearkinError, atomic_write
from nearkin.cli._arguments import read_options
from nearkin.cli._options import FileOptions
from nearkin.cli._output import print_answer, print_notice
from nearkin.data import match_names

Distance = Annotated[
    str | None, Option(metavar="MEASURE", help="A name or an expression, such as \"Text().on('name')\".")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Do not compare these: a,b.")]
Threshold = Annotated[
    float | None, Option(metavar="SCORE", help="From 0 to 1. [default: chosen from the scores]")
]


def read_tables(paths: list[str], file: FileOptions, target: str | None = None) -> list[readers.Dataset]:
    """`target` is a column of the first file. A --kind applies to the files that have its column."""
    options, targets = replace(read_options(file), wants_copies=True), [target or False, False]
    if not options.kinds or len(paths) == 1:
        return [readers.read_dataset(path, own, options) for path, own in zip(paths, targets)]
    names = [readers.read_dataset(path, False, replace(options, kinds=None)).columns for path in paths]
    having = {column: [match_names([column], own) != [None] for own in names] for column in options.kinds}
    kinds = [
        {
            column: kind
            for column, kind in options.kinds.items()
            if having[column][side] or not any(having[column])
        }
        for side in range(len(paths))
    ]
    return [
        readers.read_dataset(p, t, replace(options, kinds=own)) for p, t, own in zip(paths, targets, kinds)
    ]


def column_names(texts: list[str] | None, *tables: readers.Dataset) -> list[str]:
    """A name with a comma in it comes first; only if there is none is "a,b" two names."""
    known = [name for table in tables for name in table.columns]
    return [
        name
        for text in texts or ()
        for name in ([text] if text in known else map(str.strip, text.split(",")))
    ]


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
