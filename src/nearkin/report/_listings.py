"""The results of similar, match, dedupe and audit as terminal text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from nearkin import workflow
from nearkin._runtime import counted, one_line, readable, row_label, worded
from nearkin.data import as_text
from nearkin.report._terminal import aligned, paragraphs

_MOST_ROWS, _MOST_ASKED, _MOST_GROUPS, _MOST_IN_GROUP = 10, 5, 5, 6
_MOST_COLUMNS, _LONGEST_CELL, _WIDTH = 12, 40, 90

# A row's cells by their headings.
Cells = dict[str, object]


def _number(row: int | None) -> str:
    return "-" if row is None else row_label(row).removeprefix("row ")


def _cell(value: object) -> str:
    value = value.to_list() if isinstance(value, pl.Series) else value
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else one_line(as_text(value))
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."


def _reader(side: workflow.Side, headings: Sequence[str] = ()) -> Callable[[int | None], Cells]:
    """Gives a row's identifier, and then the columns that were compared or else all."""
    names = {name: name for name in workflow.identifiers_of(side.frame, None)[:1]}
    shown = side.compared or side.frame.columns
    names |= dict(zip(headings or shown, shown[:_MOST_COLUMNS]))
    return lambda row: {} if row is None else {key: side.frame[name][row] for key, name in names.items()}


def _with_cells(lines: list[list[str]], rows: list[Cells], sides: str) -> str:
    """A table with a heading, to which as many of the user's columns are added as fit."""
    room = _WIDTH
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [_cell(name), *(_cell(row.get(name)) for row in rows)]
        if (room := room - max(map(len, cells)) - 2) < 0:
            break
        lines = [[*line, cell] for line, cell in zip(lines, cells)]
    return aligned(lines, f"{sides}<")


def _scoring(result: workflow.Matches | workflow.Duplicates, doubtful: int) -> list[str]:
    weights = sorted(result.weights.items(), key=lambda each: -each[1])[:_MOST_COLUMNS]
    listed = ", ".join(f"{name} {weight:.0%}" for name, weight in weights)
    start = f"Scores run from 0 to 1, and the threshold is {result.threshold:g}."
    lines = [f"Marked for review: {counted(doubtful, 'row')}."] * bool(doubtful)
    lines.append(f"{start} To change it, give {worded(command='--threshold', python='threshold=')}.")
    return lines + [f"The columns that count most: {listed}."] * (len(weights) > 1)


def similar_text(result: workflow.Similar) -> str:
    found, sides = workflow.parts_of_listing(result)
    parts, (asked, searched) = [], map(_reader, sides)
    for row in found["row"].unique(maintain_order=True)[:_MOST_ASKED]:
        own = found.filter(pl.col("row") == row).head(100).to_dicts()
        lines = [["row", "distance"], [_number(row), "asked"]]
        lines += [[_number(each["match"]), f"{each['distance']:.3g}"] for each in own]
        cells = [asked(row), *(searched(each["match"]) for each in own)]
        notes = [[_number(e["match"]), e["alike_in"] or "-", e["differs_in"] or "-"] for e in own]
        parts.append(f"The rows most like {row_label(row)}\n{_with_cells(lines, cells, '>>')}")
        if any(each["alike_in"] or each["differs_in"] for each in own):
            parts.append(aligned([["row", "alike in", "differs most in"], *notes], "><"))
    more = found["row"].n_unique() - _MOST_ASKED
    return paragraphs(*parts, [f"And so for {counted(more, 'more row')}."] * (more > 0))


def matches_text(result: workflow.Matches) -> str:
    found, sides = workflow.parts_of_listing(result)
    first, second = (_reader(each, sides[0].compared) for each in sides)
    is_matched, doubtful = pl.col("match").is_not_null(), found.filter("review")

    def pairs(title: str, some: pl.DataFrame) -> str:
        lines, cells = [["list", "row", "score", "verdict"]], []
        for each in some.head(_MOST_GROUPS).to_dicts():
            verdict = "no match" if each["match"] is None else "match"
            lines.append(["A", _number(each["row"]), "", ""])
            lines.append(["B", _number(each["candidate"]), f"{each['score']:.2f}", verdict])
            cells += [first(each["row"]), second(each["candidate"])]
        return f"{title}\n{_with_cells(lines, cells, '<>><')}" if cells else ""

    answer = f"Found a match for {found['match'].count():,} of {counted(len(found), 'row')}."
    return paragraphs(
        [answer, *_scoring(result, len(doubtful))],
        pairs("The first matches", found.filter(is_matched & ~pl.col("review"))),
        pairs("The first to review", doubtful),
    )


def duplicates_text(result: workflow.Duplicates) -> str:
    found, (side,) = workflow.parts_of_listing(result)
    repeated, scoring = found.filter(pl.col("size") > 1), _scoring(result, int(found["review"].sum()))
    if repeated.is_empty():
        return paragraphs([f"No duplicates were found in {counted(len(found), 'row')}.", *scoring])
    first = repeated.filter(pl.col("group").rank("dense") <= _MOST_GROUPS).sort("group", "row")
    shown = first.group_by("group", maintain_order=True).head(_MOST_IN_GROUP)
    lines = [["group", "row", "score", ""]]
    for group, row, score, review in shown.select("group", "row", "score", "review").rows():
        lines.append([_number(group), _number(row), f"{score:.2f}", "review" * review])
    answer = (
        f"{len(repeated):,} of {len(found):,} rows are in {counted(repeated['group'].n_unique(), 'group')} "
        f"of duplicates, which leaves {counted(found['group'].n_unique(), 'different thing')}."
    )
    table = _with_cells(lines, [*map(_reader(side), shown["row"])], ">>><")
    return paragraphs([answer, *scoring], f"The first groups\n{table}")


def audit_text(result: workflow.Audit) -> str:
    found, (side,) = workflow.parts_of_listing(result)
    suspect, unusual = found.filter("suspect"), found.filter("unusual").sort("isolation", descending=True)
    ids = workflow.identifiers_of(side.frame, None)[:1]
    text: Callable[..., str] = readable if result.task == "regression" else _cell

    def table(title: str, some: pl.DataFrame, names: list[str]) -> str:
        lines = [["row", *ids, *names, "why"]]
        for each in some.head(_MOST_ROWS).to_dicts():
            own = [_cell(side.frame[name][each["row"]]) for name in ids]
            lines.append([_number(each["row"]), *own, *(text(each[name]) for name in names), each["why"]])
        return f"{title}\n{aligned(lines, '><')}" * (len(lines) > 1)

    return paragraphs(
        f"In {counted(len(found), 'row')}, found {counted(len(suspect), 'suspect label')} and "
        f"{counted(len(unusual), 'row')} unlike all others.",
        table("The most suspect labels", suspect, ["label", "suggested"]),
        table("The most unusual rows", unusual, ["label"]),
        "A label can be surprising and still be right, so check it before you change it."
        * bool(len(suspect)),
    )
