"""Logistic regression with an offset: a known amount that is added to each training row's scores.

When the offset is another model's scores, the penalty pulls the combined model towards that one and not
towards zero. An offset is (rows, 1) for two classes, and (rows, classes) for more.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from nearkin.data import Data, Params, Table
from nearkin.linear._logistic import LogisticRegression


def fit_with_offset(
    model: LogisticRegression, X: Data, y: np.ndarray, weights: np.ndarray | None, offset: np.ndarray
) -> LogisticRegression:
    """Fit the model in place. The offset is not kept, so the model's scores are only what it adds."""
    model._check_params()
    return model._fit(replace(model._prepare(X, y, weights, model._is_penalised), offset=offset))


def sweep_with_offsets(
    model: LogisticRegression,
    trials: Iterable[tuple[np.ndarray, Sequence[Params]]],
    train: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    test: Table,
) -> list[list[np.ndarray]]:
    """For each offset and each of its candidates, `decision_function(test)` after `fit_with_offset`.

    The model must have a penalty, and the candidates may set only `C`. The columns are prepared once, and
    one regularisation path serves all of an offset's candidates.
    """
    data = model._prepare(train, y, weights, penalised=True)
    solver, answers = model.shallow_copy(data.attributes), []
    for offset, candidates in trials:
        solutions = solver._solve(replace(data, offset=offset), [*map(solver.shallow_copy, candidates)])
        scores = (data.columns.terms.scores(test, solution.coefficients) for solution in solutions)
        answers.append([solver._answer(each, "decision_function") for each in scores])
    return answers
