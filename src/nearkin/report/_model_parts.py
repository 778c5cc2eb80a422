"""A fitted model, taken apart for a page."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin import linear, selection, trees
from nearkin._runtime import cached_property, counted
from nearkin.catalogue import BY_CLASS_NAME
from nearkin.data import as_text
from nearkin.report import _words as words
from nearkin.report._palette import colour

# Browsers stop nesting elements at a depth of 512.
_MOST_NODES, _MOST_LEVELS, _NODES_OPEN, _LEVELS_OPEN = 20_000, 150, 31, 2
_MOST_TERMS, _MOST_FORMULAS, _MOST_LINES = 500, 30, 60

_FAMILIES = {
    "baseline": ("the baseline", "It ignores the columns, and always gives the same answer."),
    "neighbors": ("nearest neighbours", "It answers as the most similar training rows do."),
    "trees": (
        "a decision tree",
        "It asks one question about a row after another, until it reaches an answer.",
    ),
    "rules": ("a list of rules", "The first rule that fits a row gives the answer."),
    "forests": ("a forest", "It averages many decision trees, each grown with some randomness."),
    "boosting": (
        "boosted trees",
        "It adds up many small decision trees, each of which corrects those before it.",
    ),
    "bayes": ("naive Bayes", "It weighs the evidence of each column on its own."),
    "linear": ("a formula", "It multiplies each column by a weight, and adds up the results."),
    "svm": ("a kernel model", "It weighs how similar a row is to each of the training rows that it keeps."),
    "concepts": ("a version space", "It keeps every simple description that fits the training rows."),
}
# Their printed form lists training rows, or a ranking of columns that is not from held-out rows.
_NOT_PRINTED = ("baseline", "neighbors", "svm", "forests", "boosting")


class Branch(NamedTuple):
    """A node of a tree. After it, so many of the open nodes end."""

    condition: str
    answer: str
    evidence: str
    shares: list[tuple[float, float, str]]
    is_leaf: bool
    is_open: bool
    depth: int
    closes: int


@dataclass(frozen=True)
class Part:
    """One learner inside any wrappers, with its weight if it is in a blend."""

    model: Any
    weight: float | None = None
    is_logged: bool = False

    @property
    def package(self) -> str | None:
        entry = BY_CLASS_NAME.get(type(self.model).__name__) if selection.is_built_in(self.model) else None
        return entry.package if entry else "linear" if self.formulas else None

    @property
    def name(self) -> str:
        if self.package == "svm" and type(self.model).__name__ in ("SVC", "SVR"):
            return "a support vector machine (SVM)"
        return _FAMILIES[self.package][0] if self.package else type(self.model).__name__

    @property
    def description(self) -> str:
        lines = [_FAMILIES[self.package][1]] if self.package else []
        if self.package not in (None, "baseline", "bayes"):
            count, unit = self.model.model_size()
            lines.append(f"It {'keeps' if unit.endswith('rows') else 'has'} {words.sized(count, unit)}.")
        return " ".join(lines + ["It works on the logarithm of the target."] * self.is_logged)

    @property
    def lines(self) -> list[str]:
        """The printed model, if nothing better shows it."""
        if self.package in (*_NOT_PRINTED, "trees", "rules") or self.formulas:
            return []
        lines = str(self.model).split("\n")
        hidden = len(lines) - _MOST_LINES
        return lines[:_MOST_LINES] + ([f"... and {counted(hidden, 'more line')}"] if hidden > 0 else [])

    @cached_property
    def formulas(self) -> list[tuple[str, words.Rows, int]]:
        """For each score: what it is, its table, and the number of terms that the table leaves out."""
        found = []
        for each in linear.term_tables(self.model)[:_MOST_FORMULAS] if hasattr(self.model, "terms_") else ():
            effects, weights = each.effects[:_MOST_TERMS], [*each.coefficients[:_MOST_TERMS], each.intercept]
            effect, weight = (
                words.shared_format([np.abs(effects).max(initial=0)]),
                words.shared_format(weights),
            )
            rows = [[name, effect(e), weight(w)] for name, e, w in zip(each.names, effects, weights)]
            rows = [
                ["term", "effect of a typical change", "weight"],
                *rows,
                ["(constant)", "", weight(weights[-1])],
            ]
            found.append(
                ("prediction" if each.score == "y" else each.score, rows, len(each.names) - len(effects))
            )
        return found

    @property
    def rule_rows(self) -> words.Rows:
        def row(rule: trees.Rule) -> list[str]:
            right = "" if rule.accuracy is None or not rule.coverage else f"{rule.accuracy:.0%}"
            premise = trees.premise_text(rule.conditions, is_whole=True) or "otherwise"
            return [premise, as_text(rule.prediction), words.number(rule.coverage), right]

        return (
            [["if", "then", "training rows", "right"], *map(row, self.model.rules_)]
            if self.package == "rules"
            else []
        )

    def tree(self) -> tuple[list[Branch], int | None]:
        """Depth first; and the depth at which it is cut off, if it is too large for a page."""
        nodes = trees.nodes_of(self.model)
        sizes = np.bincount([node.depth for node in nodes]).cumsum()
        deepest = min(int(np.count_nonzero(sizes <= _MOST_NODES)) - 1, _MOST_LEVELS)
        nodes = [node for node in nodes if node.depth <= deepest]
        depths = [node.depth for node in nodes] + [0]
        branches = [
            Branch(
                trees.premise_text([node.condition], is_whole=True) if node.condition else "all rows",
                trees.prediction_text(node),
                trees.evidence_text(node),
                [*_shares(node.counts)],
                after <= node.depth,
                len(nodes) <= _NODES_OPEN or node.depth < _LEVELS_OPEN,
                node.depth,
                max(node.depth - after, 0),
            )
            for node, after in zip(nodes, depths[1:])
        ]
        return branches, deepest if deepest < len(sizes) - 1 else None


def _shares(counts: np.ndarray | None) -> Iterator[tuple[float, float, str]]:
    shares = np.zeros(0) if counts is None else 100 * counts / counts.sum()
    for place in np.flatnonzero(shares).tolist():
        yield round(shares[:place].sum(), 1), round(shares[place], 1), colour(place)


def parts_of(model: Any, weight: float | None = None) -> list[Part]:
    is_logged = False
    while isinstance(model, selection.MetaLearner):
        is_logged, model = is_logged or isinstance(model, selection.LogTarget), selection.inner_model(model)
    if isinstance(model, selection.Blend):
        return [
            part
            for each, own in zip(model.learners_, model.weights_)
            for part in parts_of(each, (weight or 1) * own)
        ]
    return [Part(model, weight, is_logged)]
