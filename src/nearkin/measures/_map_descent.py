"""Gradient descent on a map's factors, to minimise rows / 2 * log(leave-one-out loss) plus Gaussian priors.

A step looks at one batch of rows that are near each other, so that it costs the same on any table, and yet
sees the spacing that the final model will (Chen, Zheng, Al Kontar and Raskutti 2022). The steps are Adam's
(Kingma and Ba 2015).
"""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.data import RowIndex, Table
from nearkin.measures._learned_map import Coordinates, LearnedMap
from nearkin.measures._objective import Labels, Objective

# A sample of this many rows is cut into batches, of the second size or, on a smaller table, the third.
_POOL, _BATCH, _SMALL_BATCH, _FEW_ROWS = 4096, 320, 160, 2000
_FEWEST_STEPS, _MOST_STEPS, _ROWS_PER_STEP = 10, 70, 20
# Learning rates for the most steps. Fewer steps are longer.
_RATE, _MIXING_RATE = 0.17, 0.065
# The priors' precisions for a column's log weight, a factor's own log weight, and an entry of the matrix.
_COLUMN_PRIOR, _FACTOR_PRIOR, _MIXING_PRIOR = 0.25, 10.0, 10.0
_MOST_MIXED_AXES, _FEWEST_ROWS_TO_MIX = 160, 200


class Freedom(IntEnum):
    """What a round may change, besides the objective's own parameters and what earlier rounds could."""

    WIDTH = 0
    COLUMNS = 1
    MIXING = 2


class State(NamedTuple):
    """`logs` has the logarithms of an overall factor, one for each column, and one for each of the map's."""

    logs: np.ndarray
    mixing: np.ndarray
    parameters: np.ndarray


class MapProblem:
    """The rows to learn from, as features that do not change. A `State` multiplies the factors of `start`."""

    def __init__(self, start: LearnedMap, table: Table, labels: Labels, objective: Objective) -> None:
        self.labels, self.objective, self._start = labels, objective, start
        self._features, self._codes = start.features(table)
        self._factor_axes, self._columns = start.factor_axes, len(start.columns)
        self._axis_columns = np.concatenate([start.numbers, start.indicated])
        self._factor_columns = np.concatenate([self._axis_columns[self._factor_axes], start.coded])
        self._may_mix = 1 < start.axis_count <= _MOST_MIXED_AXES and len(table) >= _FEWEST_ROWS_TO_MIX

    @property
    def rounds(self) -> list[Freedom]:
        return list(Freedom)[: 2 + self._may_mix]

    def first_state(self) -> State:
        logs = np.zeros(1 + self._columns + len(self._factor_columns))
        mixing = np.eye(self._start.axis_count if self._may_mix else 0)
        state = State(logs, mixing, self.objective.first_parameters(self.labels))
        logs[0] = np.log(self.objective.first_width / self._width(state))
        return state

    def _factors(self, state: State) -> np.ndarray:
        of_columns, own = state.logs[1 : 1 + self._columns], state.logs[1 + self._columns :]
        return self._start.factors * np.exp(state.logs[0] + of_columns[self._factor_columns] + own)

    def _mapped(
        self, state: State, rows: RowIndex, mixes: bool
    ) -> tuple[np.ndarray, np.ndarray, Coordinates]:
        """The features times their factors, the axes before mixing, and the coordinates."""
        factors, count = self._factors(state), len(self._factor_axes)
        products = self._features[rows] * factors[:count]
        unmixed = self._start.summed(products)
        axes = unmixed @ state.mixing if mixes else unmixed
        return products, unmixed, Coordinates(axes, self._codes[rows], factors[count:] ** 2)

    def coordinates(self, state: State, rows: RowIndex) -> Coordinates:
        return self._mapped(state, rows, self._may_mix)[2]

    def _width(self, state: State) -> float:
        return self.coordinates(state, slice(None, None, max(len(self._features) // 500, 1))).width() or 1.0

    def map_of(self, state: State, freedom: Freedom) -> LearnedMap:
        mixing = state.mixing if freedom is Freedom.MIXING else None
        return replace(
            self._start, factors=self._factors(state), is_equal=freedom is Freedom.WIDTH, mixing=mixing
        )

    def finished_map(self, state: State, freedom: Freedom) -> LearnedMap:
        """With the columns' shares, and the width that the objective asks for."""
        learned, last_width = self.map_of(state, freedom), self.objective.last_width
        _, unmixed, points = self._mapped(state, slice(None), learned.mixing is not None)
        spreads = (
            2 * unmixed.var(axis=0) * (1 if learned.mixing is None else np.square(state.mixing).sum(axis=1))
        )
        owners = np.append(self._axis_columns, learned.coded)
        shares = np.bincount(owners, np.append(spreads, points.code_spreads()), self._columns)
        factor = 1 if last_width is None else last_width / (points.width() or 1)
        return replace(learned, factors=learned.factors * factor, shares=shares / (shares.sum() or 1))

    def gradients(self, state: State, rows: np.ndarray, mixes: bool) -> tuple[float, State]:
        """The objective's loss on one batch, and its gradient."""
        products, unmixed, points = self._mapped(state, rows, mixes)
        distances = points.distances(points)
        np.fill_diagonal(distances, 0)
        loss, slopes, own = self.objective.gradients(distances, self.labels.take(rows), state.parameters)
        # Rows that coincide give no direction.
        distances[distances < 1e-6] = np.inf
        slopes /= distances
        slopes = np.add(slopes, slopes.T, out=distances)
        of_axes = slopes.sum(axis=1)[:, None] * points.axes - slopes @ points.axes
        of_unmixed = of_axes @ state.mixing.T if mixes else of_axes
        of_factors = np.append(
            np.einsum("ij,ij->j", of_unmixed[:, self._factor_axes], products),
            points.costs / 2 * [np.vdot(slopes, differs) for differs in points.mismatches(points)],
        )
        of_columns = np.bincount(self._factor_columns, of_factors, self._columns)
        logs = np.concatenate([[of_factors.sum()], of_columns, of_factors])
        return loss, State(logs, unmixed.T @ of_axes if mixes else state.mixing[:0], own)

    def descend(self, state: State, rows: np.ndarray, freedom: Freedom, random: np.random.Generator) -> State:
        """One round on these rows. Its steps fade to nothing over the second half."""
        effort = min(max(len(rows) // _ROWS_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
        steps, stride = int(effort * (0.2, 1, 0.7)[freedom]), np.sqrt(_MOST_STEPS / effort)
        mixes, is_free = freedom is Freedom.MIXING, freedom is not Freedom.WIDTH
        sizes = [1, self._columns, len(self._factor_columns), len(state.parameters)]
        rates = _RATE * (1 if mixes else stride) * np.repeat([1, is_free, is_free / 2, 1], sizes)
        priors = np.repeat([0, _COLUMN_PRIOR, _FACTOR_PRIOR, 0], sizes) / len(rows)
        vector, mixing = np.append(state.logs, state.parameters), state.mixing
        adam, mixing_adam, identity, batches = _Adam(), _Adam(), np.eye(len(mixing)), list[np.ndarray]()
        for step in range(steps):
            checkpoint()
            batches = batches or self._local_batches(state, rows, random)
            loss, gradient = self.gradients(state, batch := batches.pop(), mixes)
            unit, fading = 2 * max(loss, 1e-6 * len(batch)), min(1, 2 * (1 - step / steps))
            slope = np.append(gradient.logs, gradient.parameters) / unit + priors * vector
            vector = vector - fading * rates * adam.step(slope, np.square(slope))
            if mixes:
                slope = gradient.mixing / unit + _MIXING_PRIOR / len(rows) * (mixing - identity)
                change = mixing_adam.step(slope, np.square(slope).mean())
                mixing = mixing - fading * stride * _MIXING_RATE / np.sqrt(len(mixing)) * change
            state = State(vector[: len(state.logs)], mixing, vector[len(state.logs) :])
            if self.objective.width_bounds and step % 4 == 3:
                vector[0] += np.log(
                    np.clip(width := self._width(state), *self.objective.width_bounds) / width
                )
        return state

    def _local_batches(self, state: State, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        """A sample of the rows, halved again and again along a direction in which the part is spread out."""
        largest = _SMALL_BATCH if len(rows) < _FEW_ROWS else _BATCH
        if len(rows) <= largest:
            return [rows]
        pool = random.permutation(rows)[:_POOL]
        axes, parts = self.coordinates(state, pool).axes, [np.arange(len(pool))]
        while len(parts[0]) > largest:
            halves = []
            for part in parts:
                centred = axes[part] - axes[part].mean(axis=0)
                along = centred @ ((centred @ random.standard_normal(axes.shape[1])) @ centred)
                halves += np.array_split(part[np.argsort(along, kind="stable")], 2)
            parts = halves
        return [pool[parts[place]] for place in random.permutation(len(parts))]


class _Adam:
    def __init__(self) -> None:
        self._mean, self._square, self._steps = np.zeros(1), np.zeros(1), 0

    def step(self, gradient: np.ndarray, square: np.ndarray | float) -> np.ndarray:
        self._steps += 1
        self._mean, self._square = 0.7 * self._mean + 0.3 * gradient, 0.9 * self._square + 0.1 * square
        mean, usual = self._mean / (1 - 0.7**self._steps), self._square / (1 - 0.9**self._steps)
        return mean / (np.sqrt(usual) + 1e-6)
