"""What the learned distance and the learned kernel share."""

import numpy as np

from nearkin.data import Table, check_number, export_state, from_state
from nearkin.measures._fitted import FitOptions, FittedMeasure, P
from nearkin.measures._learned_map import LearnedMap
from nearkin.measures._measure import F, Measure
from nearkin.measures._target import Target, require_target
from nearkin.measures._traits import Traits


class LearnedMeasure(Measure[F]):
    _traits = Traits(is_cheap=True, listed_columns=(), is_supervised=True)

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def _learn(self, table: Table, target: Target) -> LearnedMap:
        raise NotImplementedError

    def _map_for(self, table: Table, options: FitOptions) -> LearnedMap:
        check_number("random_state", self.random_state, 0, whole=True)
        if options.learned is None:
            return self._learn(table, require_target(self, options.target))
        learned = from_state(LearnedMap, options.learned)
        if (learned.columns >= len(table.flat)).any():
            raise ValueError("the learned measure does not fit its columns")
        return learned

    @property
    def shares_(self) -> dict[str, float]:
        """Each column's share of the squared distance between training rows, largest first."""
        if not isinstance(self._fitted, FittedLearned):
            raise AttributeError(f"{self!r} has no shares_ until it is fitted; call fit(X, y)")
        learned, positions = self._fitted.map, self._fitted.positions
        order = np.argsort(-learned.shares, kind="stable")
        names = map(self._fitted.schema.name, positions[learned.columns[order]].tolist())
        return dict(zip(names, learned.shares[order].tolist()))


class FittedLearned(FittedMeasure[P]):
    def __init__(self, measure: Measure, table: Table, learned: LearnedMap) -> None:
        super().__init__(measure, table, export_state(learned))
        self.map = learned

    def describe(self) -> list[str]:
        return self.map.describe(self.schema, self.positions)
