"""The charts of a tested model."""

import numpy as np

from nearkin.data import ColumnImportance, ColumnRanking, Kind, spread_rows
from nearkin.report import _decision_words as decision_words
from nearkin.report._charts import Axis, Bar, Chart, bars
from nearkin.report._palette import BLUE, FAINT, RED
from nearkin.report._plain_words import band_names, named
from nearkin.workflow import ClassScores, Outcomes

_MOST_DOTS, _CURVE_POINTS, _MOST_CLASSES_IN_MATRIX, _FEWEST_ROWS_TO_RANK = 1500, 150, 12, 50


def _shares(name: str) -> Axis:
    return Axis.over(name, [0, 1], "share", 0.02)


def predictions_chart(outcomes: Outcomes, target: str | None) -> Chart:
    rows = spread_rows(len(outcomes.predicted), _MOST_DOTS)
    actual, predicted = outcomes.held_out.truth[rows], outcomes.predicted[rows]
    across, up = (
        Axis.over(f"{name} {target or 'value'}", [actual, predicted]) for name in ("predicted", "actual")
    )
    return Chart("Actual against predicted values", across, up).with_diagonal().add(predicted, actual, "dots")


def band_bars(outcomes: Outcomes) -> list[Bar]:
    found = outcomes.bands()
    return bars(band_names(found), [each.error for each in found])


def confusion_cells(outcomes: Outcomes) -> list[list[tuple[float, float]]] | None:
    """Each count with its share of the actual class. None if there are too many classes to show."""
    if outcomes.classes is None or len(outcomes.classes) > _MOST_CLASSES_IN_MATRIX:
        return None
    counts = np.asarray(outcomes.confusion())
    return np.dstack([counts, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)]).tolist()


def importance_bars(ranking: ColumnRanking, entries: list[ColumnImportance]) -> list[Bar]:
    return bars(
        [decision_words.marked_name(each) for each in entries],
        [each.value for each in entries],
        lambda value: decision_words.amount(ranking, value),
        [BLUE if each.is_clear else FAINT for each in entries],
        [decision_words.direction_of(each) for each in entries],
    )


def effect_measure(ranking: ColumnRanking, entry: ColumnImportance, target: str | None) -> str:
    if entry.effect is None or entry.effect.label is None:
        return f"predicted {target or 'value'}"
    return f"{'chance of' if ranking.has_probabilities else 'leaning towards'} {named(entry.effect.label)}"


def effect_chart(ranking: ColumnRanking, entry: ColumnImportance, target: str | None) -> Chart | list[Bar]:
    """Charts of one class, or of a regression, share their scale, so that steeper means stronger."""
    effect = entry.effect
    assert effect is not None
    is_share = effect.label is not None
    if effect.names:
        return bars(effect.names, effect.means, "{:.0%}".format if is_share else None)
    alike = [
        e.effect
        for e in decision_words.leading_columns(ranking, 6)
        if e.effect and e.effect.label == effect.label
    ]
    heights = [
        *effect.means,
        *(mean for each in alike if each.values for mean in each.means),
        *[0] * is_share,
    ]
    across = Axis.over(entry.name, effect.values, "date" if effect.kind == Kind.DATE else "")
    up = Axis.over(effect_measure(ranking, entry, target), heights, "share" * is_share)
    chart = Chart(f"{up.name} against {entry.name}", across, up)
    return chart.add(effect.values, effect.means).add(effect.values, effect.means, "points")


def ranking_charts(scores: ClassScores | None, cutoff: dict | None) -> list[tuple[str, Chart, str]]:
    """A heading, a chart and a caption for each of gains, calibration and ROC that apply."""
    if scores is None or not scores.has_both or len(scores.truth) < _FEWEST_ROWS_TO_RANK:
        return []
    curve = scores.curve()
    shown, label = curve.outline(_CURVE_POINTS), named(curve.label)
    if len(curve.thresholds) < 3:
        return []
    gains = Chart("Gains", _shares("rows taken, likeliest first"), _shares(f"{label} found"))
    gains.with_diagonal().add(curve.share[shown], curve.recall[shown])
    first = scores.gains()["gain"][0]
    caption = f"The tenth of the rows that are likeliest to be {label} holds {first:.0%} of them all."
    if cutoff:
        gains.add([cutoff["share"]], [cutoff["recall"]], "points", RED)
        caption += " The orange dot is the cut-off."
    found = [
        ("How soon it finds them (gains)", gains, f"{caption} The dashed line is for rows taken at random.")
    ]
    if scores.are_probabilities:
        tenths = scores.calibration()
        chart = Chart("Calibration", _shares(f"chance of {label} that it gives"), _shares(f"really {label}"))
        chart.with_diagonal().add(tenths["predicted"], tenths["actual"]).add(
            tenths["predicted"], tenths["actual"], "points"
        )
        caption = (
            "Each dot is a tenth of the rows. On the dashed line, a chance of 30% comes true 30 times in 100."
        )
        found.append(("Do its odds hold? (calibration)", chart, caption))
    roc = Chart("ROC curve", _shares("others that are wrongly flagged"), _shares(f"{label} found"))
    roc.with_diagonal().add(*(rate[shown] for rate in curve.rates))
    caption = "Finding more takes more false alarms. The nearer the curve is to the top left, the better."
    return [*found, ("What finding more costs (ROC)", roc, caption)]
