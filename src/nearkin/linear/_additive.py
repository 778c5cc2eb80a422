"""A linear model as a slope for each number and a table for each category, which needs no design matrix."""

from dataclasses import dataclass

import numpy as np

from nearkin.data import MISSING_CODE, NUMBER_CODE
from nearkin.linear._terms import Terms
from nearkin.symbolic import GAP_KEY, Expression, lookup


@dataclass(frozen=True, eq=False)
class AdditiveScores:
    """All arrays of weights have a column for each score. The terms of a basis are not among them.

    A column of categories has the rows of `effects` from its start on: one for a missing value, one for each
    category, and last one for an unseen category.
    """

    intercept: np.ndarray
    numbers: np.ndarray
    fill: np.ndarray
    slopes: np.ndarray
    gap_effects: np.ndarray
    categories: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(cls, terms: Terms, coefficients: np.ndarray) -> "AdditiveScores":
        design, weights = terms.design, coefficients[1:]
        own = np.flatnonzero(terms.outputs >= 0)
        source, code = design.source[terms.outputs[own]], design.code[terms.outputs[own]]
        slopes, gap_effects = np.zeros((2, len(design.positions), weights.shape[1]))
        slopes[source[code == NUMBER_CODE]] = weights[own[code == NUMBER_CODE]]
        gap_effects[source[code == MISSING_CODE]] = weights[own[code == MISSING_CODE]]
        categories, effects = design.category_columns, [weights[:0]]
        sizes = np.array([len(design.schema.categories[p]) for p in design.positions[categories]], np.int64)
        for listed, size in zip(terms.category_terms.values(), sizes):
            effects.append(np.tile(terms.mean[listed] @ weights[listed], (size + 2, 1)))
            effects[-1][design.code[terms.outputs[listed]] + 1] = weights[listed]
        numbers = np.delete(np.arange(len(design.positions)), categories)
        of_numbers = numbers, design.fill[numbers], slopes[numbers], gap_effects[numbers]
        starts = np.cumsum(sizes + 2) - (sizes + 2)
        return cls(coefficients[0], *of_numbers, categories, starts, sizes, np.concatenate(effects))

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Of dense rows."""
        numbers = values.take(self.numbers, axis=1)
        scores, is_gap = self.intercept, numbers != numbers
        if np.count_nonzero(is_gap):
            scores, numbers = scores + is_gap @ self.gap_effects, np.where(is_gap, self.fill, numbers)
        scores = scores + numbers @ self.slopes
        if len(self.categories):
            codes = np.minimum(np.fmax(values.take(self.categories, axis=1), -1), self.sizes)
            scores += self.effects.take((codes + self.starts + 1).astype(np.int64), axis=0).sum(axis=1)
        return scores

    def symbolic(self, cells: Expression) -> Expression:
        numbers = cells[self.numbers]
        scores = self.intercept + numbers.filled(self.fill) @ self.slopes
        if self.gap_effects.any():
            scores += numbers.is_gap().as_number() @ self.gap_effects
        for column, start, size in zip(self.categories.tolist(), self.starts, self.sizes):
            scores += lookup(cells[column], self.effects[start : start + size + 2], np.arange(GAP_KEY, size))
        return scores
