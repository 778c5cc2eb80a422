"""RIPPER (Cohen 1995, "Fast effective rule induction").

Classes are taken from the rarest to the commonest, which needs no rules. For each, find the rules that state
its rows against all that are left in the fewest bits: cover it rule by rule, then let each rule compete with
a replacement and a revision.
"""

import numpy as np

from nearkin.rules._description import mistake_bits, rule_bits
from nearkin.rules._grower import Draft, Grower
from nearkin.rules._loops import select_uncovered
from nearkin.rules._ranked import RankedRows

# Covering stops once the description is this many bits longer than the shortest so far.
_PATIENCE = 64


def learn_rules(
    ranked: RankedRows, pruning: bool, passes: int, min_coverage: float, random: np.random.Generator
) -> list[tuple[int, Draft]]:
    """The rules in their order, each with its class."""
    grower, rows = Grower(ranked, min_coverage, random), np.arange(len(ranked.labels), dtype=np.uint32)
    sizes, rules = np.bincount(ranked.labels, ranked.weights), []
    # Of equal classes the first in sorted order is the default, as it is the first maximum.
    for label in np.argsort(-sizes, kind="stable")[:0:-1].tolist():
        grower.aim_at(label)
        found = _RuleSet(grower, rows, ranked.possible_conditions)
        found.cover(pruning)
        for _ in range(passes if pruning else 0):
            found.optimise()
            found.cover(pruning)
            found.drop_costly()
        if pruning and not passes:
            found.drop_costly()
        rules += [(label, rule) for rule in found.rules]
        rows = found.uncovered(rows)
    return rules


def _without(rows: np.ndarray, times_covered: np.ndarray) -> np.ndarray:
    chosen = np.empty_like(rows)
    return chosen[: select_uncovered(rows, times_covered, chosen)]


class _RuleSet:
    """The rules for one class. A row is taken for that class if any of them covers it."""

    def __init__(self, grower: Grower, rows: np.ndarray, possible_conditions: int) -> None:
        self._grower, self._rows, self._possible_conditions = grower, rows, possible_conditions
        self.rules: list[Draft] = []
        self._times_covered = np.zeros(len(grower.weights), np.int32)
        # Both are (negative weight, positive weight).
        self._all, self._covered = grower.weigh(rows).tolist(), np.zeros(2)

    def uncovered(self, rows: np.ndarray) -> np.ndarray:
        return _without(rows, self._times_covered)

    def _news(self, rule: Draft) -> np.ndarray:
        """The weight that a rule outside the set would add to what is covered."""
        return self._grower.weigh(self.uncovered(rule.covered))

    def _insert(self, place: int, rule: Draft) -> None:
        self._covered += self._news(rule)
        self._times_covered[rule.covered] += 1
        self.rules.insert(place, rule)

    def _remove(self, place: int) -> Draft:
        rule = self.rules.pop(place)
        self._times_covered[rule.covered] -= 1
        self._covered -= self._news(rule)
        return rule

    def _cost(self, rule: Draft, news: np.ndarray) -> float:
        """The bits that a rule outside the set would add to the description; below zero if it saves some."""
        return (
            rule_bits(len(rule.spans), self._possible_conditions)
            + mistake_bits(*self._all, *(self._covered + news).tolist())
            - mistake_bits(*self._all, *self._covered.tolist())
        )

    def cover(self, pruning: bool) -> None:
        """Add rules for the positives that no rule covers yet."""
        grower, rows, surplus = self._grower, self.uncovered(self._rows), 0.0
        may_look_elsewhere = True
        while grower.weigh(rows)[1] > 0:
            grower.split(rows, holds_out=pruning)
            spans = grower.grow(rows)
            if not spans:
                return
            rule = grower.draft(
                grower.prune(spans, rows, for_the_list=False) if pruning else spans, self._rows
            )
            news = self._news(rule)
            if news[0] >= news[1]:
                if not may_look_elsewhere:
                    return
                # RIPPER stops here. But a broad first condition that is used up hides small, pure groups.
                rows = np.setdiff1d(rows, grower.draft(spans[:1], rows).covered, assume_unique=True)
                may_look_elsewhere = False
                continue
            surplus = max(surplus + self._cost(rule, news), 0.0)
            if pruning and surplus > (_PATIENCE if may_look_elsewhere else 0):
                return
            self._insert(len(self.rules), rule)
            rows = self.uncovered(rows)

    def optimise(self) -> None:
        """Keep the cheapest of each rule, one grown afresh in its place, and one grown on from it."""
        grower, rows = self._grower, self._rows
        is_decided = np.zeros_like(self._times_covered)
        for place in range(len(self.rules)):
            rivals = [self._remove(place)]
            grower.split(rows)
            decided_here = self.uncovered(rows)
            for start in ((), rivals[0].spans):
                if spans := grower.grow(rows, start):
                    rivals.append(
                        grower.draft(grower.prune(spans, decided_here, for_the_list=True), self._rows)
                    )
            best = min(rivals, key=lambda rule: self._cost(rule, self._news(rule)))
            self._insert(place, best)
            is_decided[best.covered] = 1
            rows = _without(rows, is_decided)

    def drop_costly(self) -> None:
        """From the last rule to the first, delete those that lengthen the description."""
        for place in reversed(range(len(self.rules))):
            rule = self._remove(place)
            news = self._news(rule)
            if news[1] > news[0] and self._cost(rule, news) < 0:
                self._insert(place, rule)
