"""RIPPER (Cohen 1995, "Fast effective rule induction").

Classes are taken from the rarest to the commonest, which needs no rules. For each, find the rules that state
its rows against all that are left in the fewest bits: cover it rule by rule, then let each rule compete with
a replacement and a revision.
"""

import numpy as np

from nearkin.rules._description_length import exception_bits, rule_bits
from nearkin.rules._grower import CandidateRule, RuleGrower
from nearkin.rules._index import IndexedRows
from nearkin.rules._loops import select_uncovered

# Covering stops once the description is this many bits longer than the shortest so far.
_MAX_SURPLUS_BITS = 64
# The negative and the positive weight of some rows.
_Weights = tuple[float, float]


def learn_rules(
    indexed: IndexedRows, pruning: bool, passes: int, min_coverage: float, random: np.random.Generator
) -> list[tuple[int, CandidateRule]]:
    """The rules in their order, each with its class."""
    grower, rows = RuleGrower(indexed, min_coverage, random), np.arange(len(indexed.labels), dtype=np.uint32)
    sizes, rules = np.bincount(indexed.labels, indexed.weights), []
    # Of equal classes the first in sorted order is the default, as it is the first maximum.
    for label in np.argsort(-sizes, kind="stable")[:0:-1].tolist():
        grower.set_positive_class(label)
        found = _RuleSet(grower, rows, indexed.possible_conditions)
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

    def __init__(self, grower: RuleGrower, rows: np.ndarray, possible_conditions: int) -> None:
        self._grower, self._rows, self._possible_conditions = grower, rows, possible_conditions
        self.rules: list[CandidateRule] = []
        self._times_covered = np.zeros(len(grower.weights), np.int32)
        self._all, self._covered = self._weights_of(rows), (0.0, 0.0)

    def uncovered(self, rows: np.ndarray) -> np.ndarray:
        return _without(rows, self._times_covered) if self.rules else rows

    def _weights_of(self, rows: np.ndarray) -> _Weights:
        negative, positive = self._grower.sum_weights(rows).tolist()
        return negative, positive

    def _newly_covered(self, rule: CandidateRule) -> _Weights:
        """The weight that a rule outside the set would add to what is covered."""
        return self._weights_of(self.uncovered(rule.covered))

    def _insert(self, place: int, rule: CandidateRule, added: _Weights | None = None) -> None:
        """`added` is what the rule newly covers, if that is known."""
        added = added or self._newly_covered(rule)
        self._covered = self._covered[0] + added[0], self._covered[1] + added[1]
        self._times_covered[rule.covered] += 1
        self.rules.insert(place, rule)

    def _remove(self, place: int) -> tuple[CandidateRule, _Weights]:
        """The rule, and the weight that only it covered."""
        rule = self.rules.pop(place)
        self._times_covered[rule.covered] -= 1
        lost = self._newly_covered(rule)
        self._covered = self._covered[0] - lost[0], self._covered[1] - lost[1]
        return rule, lost

    def _cost(self, rule: CandidateRule, added: _Weights) -> float:
        """The bits that a rule outside the set would add to the description; below zero if it saves some."""
        negative, positive = self._covered
        return (
            rule_bits(len(rule.spans), self._possible_conditions)
            + exception_bits(*self._all, negative + added[0], positive + added[1])
            - exception_bits(*self._all, negative, positive)
        )

    def cover(self, pruning: bool) -> None:
        """Add rules for the positives that no rule covers yet."""
        grower, rows, surplus = self._grower, self.uncovered(self._rows), 0.0
        may_retry = True
        while grower.sum_weights(rows)[1] > 0:
            grower.split(rows, holds_out=pruning)
            spans = grower.grow(rows)
            if not spans:
                return
            kept = grower.prune(spans, rows, for_rule_set=False) if pruning else spans
            rule = grower.candidate(kept, self._rows)
            added = self._newly_covered(rule)
            if added[0] >= added[1]:
                if not may_retry:
                    return
                # RIPPER stops here. But a broad first condition that is used up hides small, pure groups.
                rows = np.setdiff1d(rows, grower.candidate(spans[:1], rows).covered, assume_unique=True)
                may_retry = False
                continue
            surplus = max(surplus + self._cost(rule, added), 0.0)
            if pruning and surplus > (_MAX_SURPLUS_BITS if may_retry else 0):
                return
            self._insert(len(self.rules), rule, added)
            rows = self.uncovered(rows)

    def optimise(self) -> None:
        """Keep the cheapest of each rule, a replacement grown from nothing, and a revision extending it."""
        grower, rows = self._grower, self._rows
        is_decided = np.zeros(len(self._times_covered), np.int32)
        for place in range(len(self.rules)):
            original, added = self._remove(place)
            variants = {original.spans: (original, added)}
            grower.split(rows)
            decided_here = self.uncovered(rows)
            for start in ((), original.spans):
                if spans := grower.grow(rows, start):
                    kept = grower.prune(spans, decided_here, for_rule_set=True)
                    if kept not in variants:
                        rule = grower.candidate(kept, self._rows)
                        variants[kept] = rule, self._newly_covered(rule)
            best, added = min(variants.values(), key=lambda variant: self._cost(*variant))
            self._insert(place, best, added)
            is_decided[best.covered] = 1
            rows = _without(rows, is_decided)

    def drop_costly(self) -> None:
        """From the last rule to the first, delete those that lengthen the description."""
        for place in reversed(range(len(self.rules))):
            rule, added = self._remove(place)
            if added[1] > added[0] and self._cost(rule, added) < 0:
                self._insert(place, rule, added)
