"""What other packages may ask about a linear model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.data import Data, is_sparse
from nearkin.linear._base import LinearModel
from nearkin.linear._basis import PolynomialBasis


def penalty_parameter(model: object) -> str | None:
    """The parameter that sets the strength of the penalty, or None unless it is a penalised linear model."""
    return model._STRENGTH if isinstance(model, LinearModel) and model._is_penalised else None


def standardised_coefficients(models: Sequence[LinearModel], X: Data) -> tuple[list[str], np.ndarray]:
    """The names of the terms, and each coefficient times its term's standard deviation in X.

    The models must have been fitted on the same rows. The array is (models, terms, scores).
    """
    terms = models[-1]._terms
    values = terms.matrix(models[-1].encode_rows(X))
    if is_sparse(values):
        variance = np.ravel(values.power(2).mean(0)) - np.ravel(values.mean(0)) ** 2
        deviation = np.sqrt(np.maximum(variance, 0))
    else:
        deviation = values.std(axis=0)
    return terms.names(), deviation[:, None] * [model._solution.coefficients[1:] for model in models]


class TermTable(NamedTuple):
    """One score's terms, with their coefficients in the user's units and per standard deviation."""

    score: str
    intercept: float
    names: list[str]
    coefficients: np.ndarray
    effects: np.ndarray


def term_tables(model: object) -> list[TermTable]:
    """The terms that count, largest effect first. None for a polynomial, whose terms mean nothing alone."""
    if not isinstance(model, LinearModel) or isinstance(model._terms.basis, PolynomialBasis):
        return []
    names, tables = model._terms.names(), []
    for score, (intercept, *slopes) in zip(model._score_names(), model._coefficients.T):
        effects = slopes * model._terms.deviation
        order = np.argsort(-np.abs(effects), kind="stable")[: np.count_nonzero(effects)]
        tables.append(
            TermTable(
                score, intercept, [names[each] for each in order], np.take(slopes, order), effects[order]
            )
        )
    return tables
