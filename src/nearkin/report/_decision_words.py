"""Cut-offs, intervals, importance and checks, in the words that the terminal and the pages share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from nearkin import workflow
from nearkin._runtime import counted, listing, quoted, worded
from nearkin.data import ColumnImportance, ColumnRanking
from nearkin.report._words import LOSSES, PERCENTAGES, Rows, number, score, title, with_error

_COLUMNS_IN_BRIEF = 5


def cutoff_line(cutoff: Mapping[str, Any]) -> str:
    label, recall, precision = quoted(cutoff["positive"]), cutoff["recall"], cutoff["precision"]
    start = (
        f"For a {cutoff['goal']} of {100 * cutoff['wanted']:g}%, the model says {label} from a probability "
        f"of {number(cutoff['threshold'])} up. That flags {cutoff['share']:.1%} of the rows"
    )
    if math.isnan(precision) or math.isnan(recall):
        return f"{start}."
    return (
        f"{start} and finds {recall:.1%} of all {label} (recall). "
        f"Of the flagged rows, {precision:.1%} are {label} (precision)."
    )


def interval_line(interval: Mapping[str, float]) -> str:
    return (
        f"The {100 * interval['level']:g}% intervals held the true value for {interval['coverage']:.1%} of "
        f"the held-out rows (coverage), and are {number(interval['width'])} wide on average."
    )


def decision_lines(cutoff: Mapping[str, Any] | None, interval: Mapping[str, float] | None) -> list[str]:
    return [cutoff_line(cutoff)] if cutoff else [interval_line(interval)] if interval else []


def gains_rows(result: workflow.Evaluation) -> Rows:
    gains, calibration = result.gains, result.calibration
    if gains is None:
        return []
    rows = [
        [str(each["tenth"]), f"{each['rate']:.1%}", f"{each['lift']:.2f}", f"{each['gain']:.1%}"]
        for each in gains.iter_rows(named=True)
    ]
    rows.insert(0, ["tenth", f"are {quoted(result.positive, 20)}", "lift", "found so far"])
    predicted = (
        [] if calibration is None else ["predicted", *(f"{each:.1%}" for each in calibration["predicted"])]
    )
    for row, cell in zip(rows, predicted):
        row.insert(1, cell)
    return rows


def amount(ranking: ColumnRanking, value: float) -> str:
    """All amounts of one ranking have the same decimals."""
    if math.isnan(value):
        return "-"
    if ranking.metric in PERCENTAGES:
        return f"{100 * value:z.1f}"
    values = [abs(each.value) for each in ranking.entries if math.isfinite(each.value)]
    largest = max(max(values, default=0), abs(ranking.score) / 100) or 1
    return f"{value:z,.{min(max(2 - math.floor(math.log10(largest)), 0), 12)}f}"


def loss_title(ranking: ColumnRanking) -> str:
    name = title(ranking.metric)
    if ranking.metric in PERCENTAGES:
        return f"points of {name} lost"
    return f"rise in {name}" if ranking.metric in LOSSES else f"fall in {name}"


def marked_name(entry: ColumnImportance) -> str:
    return entry.name + " *" * bool(entry.stand_ins)


def direction_of(entry: ColumnImportance) -> str:
    return entry.direction if entry.is_clear else "within noise" if entry.std_error else "not used"


def importance_rows(ranking: ColumnRanking, entries: list[ColumnImportance]) -> Rows:
    def row(each: ColumnImportance) -> list[str]:
        return [
            marked_name(each),
            amount(ranking, each.value),
            amount(ranking, each.std_error),
            direction_of(each),
        ]

    return [["column", loss_title(ranking), "std error", "which way"], *map(row, entries)]


def leading_columns(ranking: ColumnRanking, most: int = _COLUMNS_IN_BRIEF) -> list[ColumnImportance]:
    return [each for each in ranking.distinct_entries if each.is_clear][:most]


def stand_in_lines(entries: list[ColumnImportance]) -> list[str]:
    return [
        f"* {quoted(each.name)} and {listing(each.stand_ins, 5)} stand in for each other, and were shuffled "
        "together."
        for each in entries
        if each.stand_ins
    ]


def importance_heading(ranking: ColumnRanking) -> str:
    return (
        f"How much the {title(ranking.metric)} of {score(ranking.metric, ranking.score)} worsens "
        f"when a column is shuffled, on {counted(ranking.n_rows, 'row')}"
    )


def promise_line(promised: Mapping[str, float], std_error: float | None) -> str:
    metric, value = next(iter(promised.items()))
    estimate = with_error(metric, value, math.nan if std_error is None else std_error)
    return f"Expect {title(metric)} {estimate} on new rows."


def check_rows(result: workflow.Check) -> Rows:
    rows = [[title(name), score(name, value)] for name, value in result.scores.items()]
    if not result.promised:
        return [["", "now"], *rows]
    for row, name in zip(rows, result.scores):
        row.append(score(name, result.promised[name]) if name in result.promised else "")
    return [["", "now", "promised"], *rows]


def check_score_line(result: workflow.Check) -> str:
    if result.metric is None:
        return "The rows have no target, so the model was not scored."
    name, value = title(result.metric), result.scores[result.metric]
    if result.std_error is None:
        lines = [f"There are too few rows, or too few of a class, to judge the {name}."]
    elif result.metric not in result.promised:
        source = worded(command="compare -o", python="compare or evaluate")
        lines = [f"The {name} is {with_error(result.metric, value, result.std_error)}."]
        lines.append(f"This model has no promised score to hold it to; one from {source} has.")
    else:
        verdict = "clearly worse" if result.metric in result.worse else "not clearly worse"
        lines = [
            f"The {name} is {with_error(result.metric, value, result.std_error)}, which is {verdict} "
            f"than the {score(result.metric, result.promised[result.metric])} that was promised."
        ]
    lines += [
        f"The {each} of {result.scores[each]:.1%} is clearly below the promised {result.promised[each]:.1%}."
        for each in result.worse
        if each != result.metric
    ]
    return " ".join(lines)


def check_drift_line(result: workflow.Check) -> str:
    if not result.has_summary:
        return (
            "This model keeps no summary of its training columns, so drift cannot be checked. "
            "If it comes from an earlier release, train it again."
        )
    if not result.drift:
        return "No column has drifted."
    if len(result.drift) == 1:
        return "1 column has drifted."
    return f"{len(result.drift):,} columns have drifted. The most harmful comes first."


def drift_rows(result: workflow.Check) -> Rows:
    are_classes = result.task == "classification"

    def harm(value: float | None) -> str:
        return "" if value is None else f"{value:.1%}" if are_classes else number(value)

    heading = ["column", "predictions changed" if are_classes else "predictions moved by", "what has changed"]
    return [heading, *([each.column, harm(each.harm), each.change] for each in result.drift)]
