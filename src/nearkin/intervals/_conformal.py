"""Normalised conformal prediction (Papadopoulos et al. 2008) on held-out errors.

A row's interval is its prediction ± q s(x). The scale s is a power of the error that a small forest expects
there, and q is the quantile of |error| / s that a new row stays under with the wanted probability.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

import numpy as np

from nearkin._runtime import NearkinError, counted, option, quietly
from nearkin.data import Learner, Saved, SymbolicRow, Table, spread_rows, symbolic_answers
from nearkin.forests import RandomForestRegressor
from nearkin.selection import HeldOut
from nearkin.symbolic import Expression, constant

# From one width for all rows to a width in proportion to the expected error.
_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_PARTS, _FEWEST_ROWS, _MOST_ROWS = 5, 100, 20_000
_TREES, _LEAST_LEAF, _MOST_LEAVES = 40, 10, 300
# Keeps the scale above zero where a model is exact. Its unit is the mean error.
_FLOOR = 0.02


def check_level(level: object) -> None:
    if isinstance(level, bool) or not (isinstance(level, Real) and 0 < float(level) < 1):
        raise NearkinError(
            f"an interval's level must be between 0 and 1, as in {option('interval', 0.9)}, not {level!r}"
        )


@dataclass(frozen=True, eq=False)
class Margins:
    """How far an interval reaches to each side. The forest predicts the root of an error, in mean errors."""

    forest: Annotated[Learner | None, Saved()]
    power: Annotated[float, Saved(low=0, high=1)]
    quantile: Annotated[float, Saved(low=0, finite=True)]

    def of(self, features: Table) -> np.ndarray:
        roots = np.zeros(len(features)) if self.forest is None else self.forest.predict(features)
        return self.quantile * _scales(roots, self.power)

    def symbolic(self, features: Expression) -> Expression:
        if self.forest is None:
            return constant(self.quantile * _scales(np.zeros(1), self.power))
        row = SymbolicRow(self.forest.schema_, np.arange(features.width), features)
        roots = symbolic_answers(self.forest, row).prediction
        return self.quantile * ((roots.square() + _FLOOR).log() * self.power).exp()

    @classmethod
    def learn(
        cls, features: Table, errors: np.ndarray, held_out: HeldOut, level: float, seed: int
    ) -> tuple["Margins", np.ndarray]:
        """From absolute errors. It also gives each row's margin as the other parts of the rows set it."""
        weights, count = held_out.weights, int(np.count_nonzero(held_out.weights))
        if count < (needed := math.ceil(level / (1 - level) - 1e-9)):
            raise NearkinError(
                f"an interval of {level:.1%} needs {needed:,} held-out rows or more, and there "
                f"{'is' if count == 1 else 'are'} {counted(count, 'sample')}; lower the level, or add rows"
            )
        parts = [held_out.blocks % _PARTS == part for part in range(_PARTS)]
        parts = [part for part in parts if part.any() and weights[~part].any()]
        targets, roots = np.sqrt(errors / (np.average(errors, weights=weights) or 1)), np.zeros(len(errors))
        power = 0.0
        if count >= _FEWEST_ROWS and len(parts) > 1:
            for part in parts:
                roots[part] = _forest(features, targets, weights * ~part, seed).predict(features.take(part))
            power = min(_POWERS, key=lambda each: _loss(errors, _scales(roots, each), weights, level))
        scales = _scales(roots, power)
        quantile = _quantile(errors / scales, weights, level)
        margins = quantile * scales
        for part in parts:
            margins[part] = _quantile(errors / scales, weights * ~part, level) * scales[part]
        return cls(_forest(features, targets, weights, seed) if power else None, power, quantile), margins


def _scales(roots: np.ndarray, power: float) -> np.ndarray:
    return (roots**2 + _FLOOR) ** power


def _forest(features: Table, targets: np.ndarray, weights: np.ndarray, seed: int) -> Learner:
    rows = np.flatnonzero(weights)
    rows = rows[spread_rows(len(rows), _MOST_ROWS)]
    leaf = max(_LEAST_LEAF, len(rows) // _MOST_LEAVES)
    forest = RandomForestRegressor(_TREES, min_samples_leaf=leaf, max_features=0.5, random_state=seed)
    with quietly():
        return forest.fit(
            features.take(rows), targets[rows], weights[rows] if np.ptp(weights[rows]) else None
        )


def _quantile(scores: np.ndarray, weights: np.ndarray, level: float) -> float:
    """The score of rank level * (n + 1), since the new row is one more."""
    scores, weights = scores[weights > 0], weights[weights > 0]
    order = np.argsort(scores, kind="stable")
    ranks = np.cumsum(weights[order]) / weights.mean()
    place = int(np.searchsorted(ranks, level * (len(ranks) + 1) - 1e-9))
    return float(scores[order[min(place, len(ranks) - 1)]])


def _loss(errors: np.ndarray, scales: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Winkler's interval score with the width counted twice, which keeps the mean width low."""
    margins = _quantile(errors / scales, weights, level) * scales
    return float(np.average(2 * margins + np.maximum(errors - margins, 0) / (1 - level), weights=weights))
