"""A tested model in words that need no knowledge of machine learning."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from nearkin import workflow
from nearkin._runtime import counted
from nearkin.data import as_text
from nearkin.report import _words as words

METRICS = {
    "accuracy": "the share of rows that get the right class",
    "balanced_accuracy": "the share of each class's rows that get it, averaged over the classes",
    "kappa": "how far the model is from agreeing by chance (0) towards always agreeing (1)",
    "f1_macro": "from 0 to 1, how well each class is found without false alarms, averaged over the classes",
    "auc": "the chance that a row of a class is scored above a row of another",
    "average_precision": "from 0 to 1, how free of other rows the top of the list is, when rows are sorted "
    "by the chance of the class to find",
    "log_loss": "how surprised the model is by the true classes, given its probabilities; lower is better",
    "cost": "the mean cost of a row's prediction, by the costs that were given",
    "rmse": "the root mean squared error: a typical mistake, in which large ones count extra",
    "mse": "the mean squared error; lower is better",
    "mae": "the mean absolute error: the average size of a mistake",
    "r2": "the share of the target's variation that the model accounts for, where 1 is all of it",
    "recall": "the share of the class to find that is flagged",
    "precision": "the share of the flagged rows that are of that class",
    "share": "the share of all rows that are flagged",
    "coverage": "the share of rows whose range holds the true value",
    "width": "the mean width of a range",
}


def named(label: object) -> str:
    """A class in a sentence, where a bare "no" or "good" would be misread."""
    return f"'{as_text(label)}'"


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def band_names(bands: list[workflow.Band]) -> list[str]:
    """Neighbours share an end, which has as few digits as tell the ends apart."""
    ends = [each.low for each in bands] + [bands[-1].high]
    for digits in range(3, 16):
        if len(set(rounded := [float(f"{end:.{digits}g}") for end in ends])) == len(set(ends)):
            break
    texts = [*map(words.shared_format(rounded), rounded)]
    return [f"{low} to {high}" for low, high in pairwise(texts)]


@dataclass(frozen=True)
class Headline:
    """What an evaluation and a comparison have in common."""

    metric: str
    score: float
    std_error: float
    baseline: float
    beats_baseline: bool
    constant: Any
    cutoff: dict[str, Any] | None

    @classmethod
    def of(cls, result: Any) -> Headline:
        constant, metric = workflow.outcomes_of(result).constant, result.metric
        if hasattr(result, "ranking"):
            baseline = next((each.score for each in result.ranking if each.learner == "baseline"), math.nan)
            return cls(
                metric,
                result.score,
                result.std_error,
                baseline,
                result.beats_baseline,
                constant,
                result.cutoff,
            )
        return cls(
            metric,
            result.scores[metric],
            result.std_error,
            result.baseline,
            result.beats_baseline,
            constant,
            result.cutoff,
        )

    def _figure(self, value: float) -> str:
        """Only as exact as it takes to tell the model from the baseline, and from perfection."""
        if math.isnan(value):
            return "-"
        if self.metric not in ("accuracy", "balanced_accuracy", "auc"):
            return words.number(float(f"{value:.{2 if self.metric in ('rmse', 'mae') else 3}g}"))
        apart = (abs(self.score - other) for other in (self.baseline, 1) if abs(self.score - other) > 5e-4)
        return f"{100 * value:.{1 if min(apart, default=1) < 0.01 else 0}f}"

    @property
    def guess(self) -> str:
        if self.metric in ("auc", "average_precision"):
            return "guessing"
        if self.metric == "log_loss":
            return "going by how common each class is"
        if isinstance(self.constant, float) and self.metric in ("rmse", "mse", "mae", "r2"):
            return "always guessing the average"
        return f"always answering {named(self.constant)}"

    @property
    def sentence(self) -> str:
        if self.cutoff and not math.isnan(self.cutoff["recall"]):
            share, recall = in_100(self.cutoff["share"]), in_100(self.cutoff["recall"])
            return (
                f"By flagging {share} rows in 100, the model finds about {recall} in 100 of the rows that "
                f"are {named(self.cutoff['positive'])}, against {share} for flagging at random"
            )
        own, against = self._figure(self.score), f"against {self._figure(self.baseline)} for {self.guess}"
        starts = {
            "accuracy": f"The model is right about {own} times in 100",
            "balanced_accuracy": f"With classes counted alike, the model is right about {own} times in 100",
            "auc": f"The model ranks two rows of different classes rightly about {own} times in 100",
            "cost": f"The model's mistakes cost about {own} a row",
            "rmse": f"The model is typically off by about {own}",
            "mae": f"The model is off by about {own} on average",
        }
        plain = f"The {words.title(self.metric)} of the model is about {own}"
        return f"{starts.get(self.metric, plain)}, {against}"

    @property
    def certainty(self) -> str:
        """What the headline's measure is, and how sure."""
        unseen = "This is measured on rows that the model had not seen."
        if self.cutoff:
            return unseen
        start = f"{unseen} The measure is {words.title(self.metric)}, {METRICS[self.metric]}."
        if math.isnan(self.std_error):
            return f"{start} Too few rows were tested to say how sure it is."
        low, high = self.score - 2 * self.std_error, self.score + 2 * self.std_error
        least = self._figure(low if self.metric in ("r2", "kappa", "cost") else max(low, 0))
        most = self._figure(high if self.metric in words.LOSSES else min(high, 1))
        return start + f" On new rows like these, expect between {least} and {most}." * (least != most)


def in_100(share: float) -> str:
    if math.isnan(share):
        return "-"
    return f"{100 * share:.{1 if 0 < min(share, 1 - share) < 0.01 else 0}f}"


def worst_class_line(outcomes: workflow.Outcomes) -> str:
    tested = [each for each in outcomes.by_class() if each.rows > 0]
    worst = min(tested, key=lambda each: each.recall)
    if worst.rival is None:
        return "It got every test row right."
    label, rival = named(worst.label), named(worst.rival)
    found = f"finds {in_100(worst.recall)} in 100 of them" if worst.recall else "finds none of them"
    rest = (
        f"and says {rival} for the rest"
        if len(tested) == 2 and worst.recall
        else f"and most often says {rival} instead"
    )
    return f"It does worst on rows that are really {label}: it {found}, {rest}."


def class_rows(outcomes: workflow.Outcomes) -> words.Rows:
    tested = sorted((each for each in outcomes.by_class() if each.rows > 0), key=lambda each: each.recall)
    rows = [
        [as_text(each.label), words.number(each.rows), in_100(each.recall), in_100(each.precision)]
        for each in tested
    ]
    return [["class", "rows", "found, of 100 that are this", "right, of 100 that it calls this"], *rows]


def error_lines(outcomes: workflow.Outcomes) -> str:
    half, most = (words.number(float(f"{outcomes.error_within(share):.2g}")) for share in (0.5, 0.9))
    lines = [f"Half of its predictions are within {half} of the truth, and nine in ten are within {most}."]
    if len(bands := outcomes.bands()) > 1:
        worst, best = (choose(bands, key=lambda each: each.error) for choose in (max, min))
        if worst.error < 1.25 * best.error:
            return f"{lines[0]} It is about equally good for low and for high predictions."
        lines.append(f"It is furthest off where it predicts {band_names(bands)[bands.index(worst)]}.")
    return " ".join(lines)


def picks_line(result: workflow.Comparison) -> str:
    """Why the score is not simply that of the first in the ranking."""
    start = (
        "The best of many learners always looks a little better than it is. So each part of the rows was "
        "predicted by a model that was chosen without it"
    )
    total, own = sum(result.picks.values()), result.picks.get(result.winner, 0)
    if own == total:
        return f"{start}, and that choice fell on {result.winner} every time."
    if not result.beats_baseline:
        return f"{start}. That choice varied, and no learner is clearly better than the baseline."
    return (
        f"{start}. That choice varied among {counted(len(result.picks), 'learner')}, as it does when they "
        f"are about equally good. With all rows to go by, it is {result.winner}."
    )


def rival_rows(result: workflow.Comparison) -> words.Rows:
    """Each learner by its distance from the chosen one, so that the page has only one score for that."""
    sign, is_share = 1 if result.higher_is_better else -1, result.metric in words.PERCENTAGES
    chosen = next((each for each in result.ranking if each.learner == result.winner), result.ranking[0])
    gaps = [sign * (each.score - chosen.score) * (100 if is_share else 1) for each in result.ranking]
    text = "{:z.1f}".format if is_share else words.shared_format([chosen.score])

    def row(entry: workflow.RankedLearner, gap: float) -> list[str]:
        amount = "-" if math.isnan(gap) else f"{text(abs(gap))} {'better' if gap > 0 else 'worse'}"
        verdict = "could be chance" if entry.within_noise or gap >= 0 else "clearly behind"
        verdict = f"stopped early, {entry.dropped}" if entry.dropped else verdict
        figures = ["chosen", ""] if entry is chosen else [amount if gap else "equal", verdict]
        return [entry.learner, *figures, words.settings_of(entry)]

    unit = f"{'points of ' * is_share}{words.title(result.metric)}"
    return [
        ["learner", unit, "the difference", "settings"],
        *map(row, result.ranking, gaps),
    ]
