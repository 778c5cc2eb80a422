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
        # Both are (negative weight, positive weight).
        self._all, self._covered = grower.sum_weights(rows).tolist(), np.zeros(2)

    def uncovered(self, rows: np.ndarray) -> np.ndarray:
        return _without(rows, self._times_covered)

    def _newly_covered(self, rule: CandidateRule) -> np.ndarray:
        """The weight that a rule outside the set would add to what is covered."""
        return self._grower.sum_weights(self.uncovered(rule.covered))

    def _insert(self, place: int, rule: CandidateRule) -> None:
        self._covered += self._newly_covered(rule)
        self._times_covered[rule.covered] += 1
        self.rules.insert(place, rule)

    def _remove(self, place: int) -> CandidateRule:
        rule = self.rules.pop(place)
        self._times_covered[rule.covered] -= 1
        self._covered -= self._newly_covered(rule)
        return rule

    def _cost(self, rule: CandidateRule, added: np.ndarray) -> float:
        """The bits that a rule outside the set would add to the description; below zero if it saves some."""
        return (
            rule_bits(len(rule.spans), self._possible_conditions)
            + exception_bits(*self._all, *(self._covered + added).tolist())
            - exception_bits(*self._all, *self._covered.tolist())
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
            self._insert(len(self.rules), rule)
            rows = self.uncovered(rows)

    def optimise(self) -> None:
        """Keep the cheapest of each rule, a replacement grown from nothing, and a revision extending it."""
        grower, rows = self._grower, self._rows
        is_decided = np.zeros_like(self._times_covered)
        for place in range(len(self.rules)):
            variants = [self._remove(place)]
            grower.split(rows)
            decided_here = self.uncovered(rows)
            for start in ((), variants[0].spans):
                if spans := grower.grow(rows, start):
                    kept = grower.prune(spans, decided_here, for_rule_set=True)
                    variants.append(grower.candidate(kept, self._rows))
            best = min(variants, key=lambda rule: self._cost(rule, self._newly_covered(rule)))
            self._insert(place, best)
            is_decided[best.covered] = 1
            rows = _without(rows, is_decided)

    def drop_costly(self) -> None:
        """From the last rule to the first, delete those that lengthen the description."""
        for place in reversed(range(len(self.rules))):
            rule = self._remove(place)
            added = self._newly_covered(rule)
            if added[1] > added[0] and self._cost(rule, added) < 0:
                self._insert(place, rule)
