"""Numbers and findings in the words that the terminal and the pages share."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping

from nearkin import workflow
from nearkin._runtime import counted, option, quoted, row_label
from nearkin._runtime import readable as number
from nearkin.data import as_text

Rows = list[list[str]]

_TITLES = {"rmse": "RMSE", "mse": "MSE", "mae": "MAE", "r2": "R²", "auc": "AUC", "f1_macro": "macro F1"}
PERCENTAGES = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "share", "coverage")
LOSSES = ("log_loss", "cost", "rmse", "mse", "mae")
SIZE_UNITS = {"text": "characters", "series": "steps", "set": "members", "tree": "nodes", "graph": "nodes"}


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " "))


def shared_format(values: Iterable[float]) -> Callable[[float], str]:
    """One format for a list, with three digits of its smallest number but at most six of its largest."""
    sizes = [math.floor(math.log10(abs(each))) for each in values if each and math.isfinite(each)] or [0]
    decimals = max(min(2 - min(sizes), 5 - max(sizes)), 0)
    spec = f"z,.{decimals}f" if max(sizes) < 15 and decimals < 15 else ".2e"
    return lambda value: "-" if math.isnan(value) else f"{value:{spec if abs(value) < 1e15 else '.2e'}}"


def score(metric: str, value: float) -> str:
    if math.isnan(value) or metric in ("rmse", "mse", "mae", "width"):
        return number(value)
    return f"{value:.2%}" if metric in PERCENTAGES else f"{value:z.4f}"


def with_error(metric: str, value: float, error: float) -> str:
    return score(metric, value) + ("" if math.isnan(error) else f" ± {score(metric, error)}")


def value_text(value: object) -> str:
    """A parameter's value as `--set` takes it."""
    from nearkin.measures import literal  # which a description of data need not load

    if isinstance(value, str):
        return value
    return f"{value:.4g}" if isinstance(value, float) else literal(value)


def settings(params: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value_text(value)}" for name, value in params.items())


def name_and_settings(learner: str) -> tuple[str, str]:
    """The two parts of "knn n_neighbors=3" or "Ridge(alpha=2)"."""
    name = re.split(r"[ (]", learner)[0]
    rest = learner.removeprefix(name).strip()
    return name, rest[1:-1] if rest.startswith("(") else rest


def shortened(value: object, width: int = 28) -> str:
    text = as_text(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def values_of(column: workflow.ColumnSummary, most: int = 4) -> str:
    if column.counts:
        shown = [f"{shortened(value, 20)} ({count:,})" for value, count in [*column.counts.items()][:most]]
        return ", ".join(shown) + (", ..." if (column.distinct or 0) > most else "")
    if column.lowest is None:
        return ""
    if column.mean is None:
        return " to ".join(
            str(moment).removesuffix(" 00:00:00") for moment in (column.lowest, column.highest)
        )
    unit = f" {SIZE_UNITS[column.kind]}" if column.kind in SIZE_UNITS else ""
    if column.lowest == column.highest:
        return f"always {number(column.lowest)}{unit}"
    return f"{number(column.lowest)} to {number(column.highest)}{unit}, mean {number(column.mean)}"


def column_rows(columns: list[workflow.ColumnSummary]) -> Rows:
    def row(column: workflow.ColumnSummary) -> list[str]:
        distinct = "" if column.distinct is None else f"{column.distinct:,}"
        return [column.name, column.kind, f"{column.gaps:,}", distinct, values_of(column)]

    return [["column", "kind", "gaps", "distinct", "values"], *map(row, columns)]


def column_line(column: workflow.ColumnSummary, rows: int) -> str:
    parts = [column.kind.capitalize(), "" if column.counts else values_of(column)]
    parts.append("" if column.distinct is None else counted(column.distinct, "different value"))
    parts.append(
        f"{column.gaps:,} missing ({column.gaps / rows:.{int(column.gaps < rows / 100)}%})"
        * bool(column.gaps)
    )
    return "; ".join(filter(None, parts))


def note(finding: workflow.Finding) -> str:
    return "; ".join(filter(None, [finding.message, finding.mend]))


def balance_rows(target: workflow.ColumnSummary, rows: int) -> Rows:
    counts = [[as_text(c), f"{n:,}", f"{n / (rows - target.gaps):.1%}"] for c, n in target.counts.items()]
    return [["class", "rows", "share"], *counts]


def score_rows(result: workflow.Evaluation) -> Rows:
    rows = [
        [title(name), score(name, result.train_scores[name]), score(name, value)]
        for name, value in result.scores.items()
    ]
    return [["", "training", "test"], *rows]


def class_rows(result: workflow.Evaluation) -> Rows:
    metrics = ("precision", "recall", "f1")
    rows = [
        [as_text(label), *(score(name, own[name]) for name in metrics), number(own["rows"])]
        for label, own in (result.per_class or {}).items()
    ]
    return [["class", "precision", "recall", "F1", "rows"], *rows]


def evaluation_answer(result: workflow.Evaluation) -> str:
    estimate = with_error(result.metric, result.scores[result.metric], result.std_error)
    answer = f"Expect {title(result.metric)} {estimate} on new rows (± one standard error)."
    baseline = f"The baseline, which ignores the columns, has {score(result.metric, result.baseline)}"
    baseline += "." if result.beats_baseline else ", so the model is not clearly better."
    return " ".join([answer, baseline, *dominant_row_lines(result)])


def dominant_row_lines(result: workflow.Evaluation | workflow.Comparison) -> list[str]:
    if (found := result.dominant_row) is None:
        return []
    share = "nearly all" if found.share > 0.99 else f"{found.share:.0%}"
    return [
        f"But {row_label(found.row)} makes up {share} of the error: its target is {number(found.actual)}, "
        f"and {number(found.predicted)} was predicted. The other rows have {title(result.metric)} "
        f"{score(result.metric, found.score_without)}. Check that row."
    ]


def sized(count: float, unit: str) -> str:
    return (
        f"{count:,.0f} {unit}"
        if round(count) != 1
        else f"1 {'leaf' if unit == 'leaves' else unit.removesuffix('s')}"
    )


def _size_of(entry: workflow.RankedLearner) -> str:
    return sized(entry.size or 0, str(entry.size_unit))


def settings_of(entry: workflow.RankedLearner) -> str:
    if entry.size_unit == "models" and entry.learner == "blend":
        return " + ".join(f"{weight:.0%} {name}" for name, weight in entry.params.items())
    return settings(entry.params | entry.target_params)


def ranking_rows(result: workflow.Comparison | workflow.Standings) -> Rows:
    rows = [
        [
            "learner",
            title(result.metric),
            "std error",
            "against the first",
            "size in a fold",
            "seconds",
            "settings",
        ]
    ]
    for place, entry in enumerate(result.ranking):
        has_size = entry.size is not None and entry.learner != "baseline"
        size = _size_of(entry) if has_size else ""
        scores = score(result.metric, entry.score), score(result.metric, entry.std_error)
        verdict = "" if place == 0 else "within noise" if entry.within_noise else "worse"
        verdict = f"dropped {entry.dropped}" if entry.dropped else verdict
        rows.append([entry.learner, *scores, verdict, size, f"{entry.seconds:.1f}", settings_of(entry)])
    return rows


def _winner_settings(result: workflow.Comparison) -> str:
    return next((settings_of(entry) for entry in result.ranking if entry.learner == result.winner), "")


def comparison_answer(result: workflow.Comparison) -> list[str]:
    """Which model, how good, how sure."""
    entries, first = {entry.learner: entry for entry in result.ranking}, result.ranking[0]
    winner, chosen = entries.get(result.winner, first), _winner_settings(result)
    lines = [f"Best choice: {result.winner}{f' ({chosen})' if chosen else ''}."]
    estimate = with_error(result.metric, result.score, result.std_error)
    picks = ", ".join(f"{name} for {count}" for name, count in result.picks.items())
    lines.append(
        f"Expect {title(result.metric)} {estimate} on new rows. This counts the choosing too: the model for "
        f"each set of test rows was picked without them ({picks})."
    )
    if (winner.score - result.score) * (1 if result.higher_is_better else -1) > result.std_error:
        lines.append("The table looks better than that, because the best of many scores is partly luck.")
    lines += dominant_row_lines(result)
    if winner is not first and winner.within_noise:
        lines.append(f"{first.learner} heads the table, but its lead over {result.winner} is within noise.")
    elif winner is not first:
        lines.append(f"{first.learner} did better on the test rows; try it too.")
    if not result.beats_baseline:
        lines.append("That is not clearly better than the baseline, which ignores the columns.")
    elif result.readable is not None:
        lines.append(_readable_line(result, entries[result.readable], winner))
    return lines + _rare_class_lines(result)


def _readable_line(
    result: workflow.Comparison, readable: workflow.RankedLearner, winner: workflow.RankedLearner
) -> str:
    if readable is winner:
        return "It is also the best model that a person can read."
    start = f"The best model that a person can read is {readable.learner} (about {_size_of(readable)})."
    gap = (winner.score - readable.score) * (1 if result.higher_is_better else -1)
    amount = f"{100 * gap:.2f} points" if result.metric in PERCENTAGES else score(result.metric, gap)
    if gap <= 0 or not any(digit in amount for digit in "123456789"):
        return f"{start} It scored as well."
    noise = ", which is within noise" if readable.within_noise else ""
    return f"{start} It gives up {amount} of {title(result.metric)}{noise}."


def _rare_class_lines(result: workflow.Comparison) -> list[str]:
    if (rare := result.rare_class) is None or result.cutoff:
        return []

    def fared(recall: float, precision: float) -> str:
        if math.isnan(precision):
            return "finds none of them (recall 0%)"
        return f"finds {recall:.0%} of them (recall), and {precision:.0%} of its calls are right (precision)"

    own, baseline = fared(rare.recall, rare.precision), fared(rare.baseline_recall, rare.baseline_precision)
    share = f"{rare.share:.1%}" if rare.share > 0.001 else f"{rare.share:.3%}"
    lines = [f"Only {share} of the rows are {quoted(rare.label)}. The model {own}. The baseline {baseline}."]
    if result.metric == "accuracy":
        goal, alike = option("recall", 0.8), option("metric", "balanced_accuracy")
        lines.append(
            f"Accuracy hardly counts so rare a class. To find its rows, give a goal such as {goal}, or use "
            f"{option('metric', 'average_precision')}; to count all classes alike, use {alike}."
        )
    return lines
