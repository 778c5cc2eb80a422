"""Results as terminal text."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nearkin import workflow
from nearkin._runtime import counted, listing, one_line, quoted
from nearkin.data import ColumnRanking
from nearkin.report import _decision_words as decision_words
from nearkin.report import _lab_words as lab_words
from nearkin.report import _listings as listings
from nearkin.report import _words as words
from nearkin.report._ratings import ratings_evaluation_text
from nearkin.report._terminal import aligned, paragraphs

_MAX_ROWS, _MAX_CONFUSION_CLASSES, _PAGE_WIDTH = 100, 30, 100
_INPUTS = {
    "number": "Numbers, as doubles with NaN where missing",
    "date": "Dates, as seconds since 1970 with NaN where missing",
    "category": "Categories, as strings with '' where missing",
}


def _truncated_table(rows: words.Rows, sides: str, total: int | None = None) -> str:
    hidden = (len(rows) - 1 if total is None else total) - _MAX_ROWS
    return aligned(rows[: _MAX_ROWS + 1], sides) + (f"\nand {hidden:,} more" if hidden > 0 else "")


def _warning(finding: workflow.Finding) -> list[str]:
    return [f"Warning: {finding.message}.", f"  Mend: {finding.mend}."]


def _description(result: workflow.Description) -> str:
    size = f"{counted(result.n_rows, 'row')}, {counted(result.n_columns, 'column')}"
    columns, target = (
        _truncated_table(words.column_rows(result.columns), "<<>><", result.n_columns),
        result.target,
    )
    warnings = [*map(_warning, result.warnings), [f"Note: {words.note(each)}." for each in result.notes]]
    if target is None:
        return paragraphs(size, columns, *warnings)
    gaps = f", missing in {counted(target.gaps, 'row')}" if target.gaps else ""
    heading = f"Target {quoted(target.name)}: {result.task}{gaps}"
    if not target.counts:
        return paragraphs(f"{size} and a target", columns, [heading, words.values_of(target)], *warnings)
    balance = _truncated_table(words.balance_rows(target, result.n_rows), "<>", target.distinct)
    return paragraphs(f"{size} and a target", columns, f"{heading}\n{balance}", *warnings)


def _evaluation(result: workflow.Evaluation) -> str:
    heading = [f"{result.learner}, {counted(result.n_rows, 'row')}, {result.method}"]
    if result.params:
        heading.append(f"Tuned on training rows only; the final model has {words.settings(result.params)}")
    if result.selected is not None:
        heading.append(
            f"Each fold selected its own columns; the final model uses {listing(result.selected, 50)}"
        )
    scores = aligned(words.score_rows(result), "<>")
    by_class = _truncated_table(words.class_rows(result), "<>") if result.per_class else ""
    answer = [words.evaluation_answer(result), *decision_words.decision_lines(result.cutoff, result.interval)]
    gains = decision_words.gains_rows(result) if result.cutoff else []
    tenths = f"The rows by tenths, likeliest first\n{aligned(gains, '>')}" if gains else ""
    return paragraphs(
        heading, scores, answer, by_class, _confusion(result), tenths, brief_importance(result.importance)
    )


def brief_importance(ranking: ColumnRanking | None) -> str:
    if ranking is None or not (shown := decision_words.leading_columns(ranking)):
        return ""
    table = aligned(decision_words.importance_rows(ranking, shown), "<>><")
    lines = map(one_line, decision_words.stand_in_lines(shown))
    return "\n".join(
        [f"What matters most, from shuffling {counted(ranking.n_rows, 'held-out row')}", table, *lines]
    )


def _importance(result: workflow.Importance) -> str:
    table = _truncated_table(decision_words.importance_rows(result, result.entries), "<>><")
    return paragraphs(
        [decision_words.importance_heading(result)],
        table,
        decision_words.stand_in_lines(result.distinct_entries),
    )


def _check(result: workflow.Check) -> str:
    heading = counted(result.n_rows, "row")
    if 0 < result.n_labelled < result.n_rows:
        heading += f", {result.n_labelled:,} with a target"
    scores = aligned(decision_words.check_rows(result), "<>") if result.scores else ""
    drift = _truncated_table(decision_words.drift_rows(result), "<><") if result.drift else ""
    lines = [decision_words.check_score_line(result), decision_words.check_drift_line(result)]
    return paragraphs(heading, scores, lines, drift)


def _confusion(result: workflow.Evaluation) -> str:
    if result.confusion is None or result.classes is None:
        return ""
    names = [words.shortened(label) for label in result.classes]
    if len(names) > _MAX_CONFUSION_CLASSES:
        errors = result.confusion * (1 - np.eye(len(names)))
        worst = [divmod(cell, len(names)) for cell in np.argsort(-errors, axis=None, kind="stable")[:10]]
        rows = [[names[a], names[p], words.number(errors[a, p])] for a, p in worst if errors[a, p]]
        return f"Commonest errors\n{aligned([['actual', 'predicted', 'rows'], *rows], '<<>')}" if rows else ""
    across = names
    if sum(map(len, names)) + 2 * len(names) > _PAGE_WIDTH - max(map(len, names)):
        across = [str(place + 1) for place in range(len(names))]
        names = [f"{place:>2} {name}" for place, name in zip(across, names)]
    rows = [[name, *map(words.number, row)] for name, row in zip(names, result.confusion)]
    return f"Confusion matrix: actual classes down, predicted across\n{aligned([['', *across], *rows], '<>')}"


def _comparison(result: workflow.Comparison) -> str:
    heading = [f"{counted(result.n_rows, 'row')}, {result.method}", *filter(None, [result.effort])]
    failures = [f"{name} failed: {reason}" for name, reason in result.failed.items()]
    answer = words.comparison_answer(result) + decision_words.decision_lines(result.cutoff, result.interval)
    table = aligned(words.ranking_rows(result), "<>><<><")
    return paragraphs(
        heading, table, failures, brief_importance(result.importance), answer, *map(_warning, result.warnings)
    )


def _standings(result: workflow.Standings) -> str:
    heading = f"Interrupted, and nothing was saved. The ranking so far, from {result.method}:"
    return paragraphs(heading, aligned(words.ranking_rows(result), "<>><<><"))


def _lab(result: workflow.Lab) -> str:
    table = aligned(lab_words.curve_rows(result), ">>>><")
    return paragraphs(
        lab_words.heading(result),
        table,
        filter(None, [*lab_words.answer(result), lab_words.code_name(result)]),
    )


def _export(result: workflow.Export) -> str:
    is_graph = result.format == "onnx"
    lines = [f"Wrote {result.path}, {'an ONNX graph' if is_graph else f'a query for {result.format}'}."]
    for kind, what in _INPUTS.items():
        if names := [name for name, own in result.inputs.items() if own == kind]:
            lines.append(f"{what if is_graph else what.partition(',')[0]}: {listing(names)}")
    first = result.outputs.index("prediction")
    if first:
        lines.append(f"Copies: {listing(result.outputs[:first])}")
    lines.append(f"Outputs: {listing(result.outputs[first:], 12)}")
    if is_graph and "probabilities" in result.outputs:
        lines.append(f"The probabilities are those of {listing(result.classes or (), 12)}, in that order.")
    if result.checked_in is not None:
        is_own = is_graph or result.checked_in.lower() == result.format
        subject = "It gives" if is_own else "Its database is not at hand, but the same steps give"
        lines.append(
            f"{subject} the model's answers on {result.checked_rows} trial rows in {result.checked_in}."
        )
    return "\n".join(lines)


_TEXTS: dict[str, Callable[..., str]] = {
    "description": _description,
    "evaluation": _evaluation,
    "comparison": _comparison,
    "standings": _standings,
    "lab": _lab,
    "importance": _importance,
    "check": _check,
    "export": _export,
    "similar": listings.similar_text,
    "matches": listings.matches_text,
    "duplicates": listings.duplicates_text,
    "audit": listings.audit_text,
    "ratings": ratings_evaluation_text,
}


def result_text(result: workflow.Result, kind: str) -> str:
    """The result names its own `kind`, so that printing one does not import the classes of the others."""
    return _TEXTS[kind](result)
