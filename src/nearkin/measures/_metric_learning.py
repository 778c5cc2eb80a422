"""Learn a map under which each row is well predicted from the others, in the manner of neighbourhood
components analysis (Goldberger, Roweis, Hinton and Salakhutdinov 2004).

There are three rounds, each with more freedom: equal weights, a weight for each column, and a full linear
map. Rows that were held out choose among them.
"""

from dataclasses import dataclass, replace

import numpy as np

from nearkin._runtime import single_threaded_blas, track
from nearkin.data import Table, stratified_folds
from nearkin.measures._learned_map import LearnedMap, equal_map
from nearkin.measures._map_descent import Freedom, MapProblem, State
from nearkin.measures._objective import Labels, Objective
from nearkin.measures._target import Target

_FEWEST_ROWS, _MOST_ROWS, _MOST_FEATURE_CELLS = 12, 24_000, 1 << 25
# Below this many rows, each third of them is held out in turn.
_ROWS_FOR_ONE_FOLD = 600
# The held-out loss is that of the first number of rows, as predicted from the second.
_TESTED_ROWS, _KNOWN_ROWS = 2000, 1280


@dataclass(frozen=True, eq=False)
class Learning:
    """The learned map, and the objective's own parameters.

    `folds` has each set of the table's rows that was held out, with a map that did not learn from them. A
    lone fold's map is the final one.
    """

    map: LearnedMap
    parameters: np.ndarray
    folds: list[tuple[np.ndarray, LearnedMap]]


def learn_map(table: Table, target: Target, objective: Objective, seed: int) -> Learning:
    random, start = np.random.default_rng(seed), equal_map(table)
    most = min(_MOST_ROWS, max(_MOST_FEATURE_CELLS // max(len(start.factors), 1), _ROWS_FOR_ONE_FOLD // 2))
    rows = np.sort(random.permutation(target.usable_rows())[:most])
    table, labels = table.take(rows), Labels.of(target.take(rows))
    with single_threaded_blas():
        problem = MapProblem(start, table, labels, objective)
        can_learn = len(rows) >= _FEWEST_ROWS and labels.values.any() and len(start.factors)
        folds = _held_out_rows(table, labels, random) if can_learn else []
        if not folds:
            state = problem.first_state()
            return Learning(problem.finished_map(state, Freedom.WIDTH), state.parameters, [])
        states, losses = _run_rounds(problem, folds, random)
        best = Freedom(int(losses.sum(axis=0).argmin()))
        chosen = [by_round[best] for by_round in states]
        # The mean of several folds has learned from every row, and is steadier than any one of them.
        state = State(*(np.mean(each, axis=0) for each in zip(*chosen)))
        held_out = [(rows[fold], problem.map_of(own, best)) for fold, own in zip(folds, chosen)]
        return Learning(problem.finished_map(state, best), state.parameters, held_out)


def _held_out_rows(table: Table, labels: Labels, random: np.random.Generator) -> list[np.ndarray]:
    """One set of rows, or on a small table several: the latest rows, whole groups, or a stratified sample.

    There is none if most classes have a single row.
    """
    values = labels.values > 0 if labels.is_classes else labels.values
    count, strata = len(table), values @ np.arange(1, values.shape[1] + 1)
    folds, parts = (3, 3) if count < _ROWS_FOR_ONE_FOLD else (1, max(5, count // _TESTED_ROWS))
    if table.times is not None:
        folds, fold_of = 1, (table.times <= np.quantile(table.times, 1 - 1 / parts)).astype(np.int64)
    elif table.groups is not None:
        firsts, groups = np.unique(table.groups, return_index=True, return_inverse=True)[1:]
        fold_of = stratified_folds(strata[firsts], parts, random)[groups]
    else:
        fold_of = stratified_folds(strata, parts, random)
    found = []
    for fold in range(folds):
        is_held_out = fold_of == fold
        # No model could predict a class that it never saw, so such rows would say nothing of the measure.
        is_fair = np.isin(strata, strata[~is_held_out]) if labels.is_classes else True
        rows = np.flatnonzero(is_held_out & is_fair)
        if is_held_out.sum() / 2 < len(rows) <= 2 * count / 3:
            found.append(rows)
    if found or (table.groups is None and table.times is None):
        return found
    # One period or group holds nearly all the rows, or has classes of its own.
    return _held_out_rows(replace(table, groups=None, times=None), labels, random)


def _run_rounds(
    problem: MapProblem, folds: list[np.ndarray], random: np.random.Generator
) -> tuple[list[list[State]], np.ndarray]:
    """For each fold and round, the state that the other rows give, and its loss on those of the fold."""
    states, losses = [list[State]() for _ in folds], np.empty((len(folds), len(problem.rounds)))
    with track("Learning the measure", losses.size) as advance:
        for fold, held_out in enumerate(folds):
            rows, state = np.delete(np.arange(len(problem.labels.values)), held_out), problem.first_state()
            sides = random.permutation(rows)[:_KNOWN_ROWS], random.permutation(held_out)[:_TESTED_ROWS]
            for freedom in problem.rounds:
                states[fold].append(state := problem.descend(state, rows, freedom, random))
                known, new = ((problem.coordinates(state, each), problem.labels.take(each)) for each in sides)
                losses[fold, freedom] = problem.objective.held_out_loss(*known, *new, state.parameters)
                advance()
    return states, losses
