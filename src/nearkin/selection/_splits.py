"""Ways to hold rows out."""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from nearkin._runtime import NearkinError, counted, option, quoted
from nearkin.selection._protocols import Folds, Split

_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 20


@dataclass(frozen=True, eq=False)
class Splitting:
    """`folds` is a number, "loo", a scikit-learn splitter or a list of splits; `holdout` replaces it.

    `classes`, `groups` and `times` have a whole number for each row of the data. Rows of one group, or of
    one moment, stay together; with times, each fold is tested after a fit on the earlier ones.
    """

    folds: Folds = 10
    holdout: float | None = None
    seed: int = 0
    classes: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.holdout is not None and not (isinstance(self.holdout, Real) and 0 < self.holdout < 1):
            raise NearkinError(f"holdout is the share of rows to test on, as in {option('holdout', 0.3)}")
        if isinstance(self.folds, Real | str) and self.folds != "loo" and not self._is_count:
            raise NearkinError(
                f"folds must be a whole number of at least 2, or 'loo', not {quoted(self.folds)}"
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise NearkinError(f"the seed must be a whole number, zero or more, not {self.seed!r}")
        if self.groups is not None and self.times is not None:
            raise NearkinError("rows can be split by group or by time, but not both; give one of them")

    @property
    def _is_count(self) -> bool:
        return isinstance(self.folds, Integral) and int(self.folds) >= 2

    def inner(self, folds: int) -> "Splitting":
        """For tuning inside a training part, under the same groups and times."""
        return replace(self, folds=folds, holdout=None, seed=self.seed + 1)

    def split(self, rows: np.ndarray) -> list[Split]:
        """There are never more folds than rows, groups or moments."""
        if self.holdout is None and not isinstance(self.folds, Integral | str):
            from sklearn.model_selection import check_cv  # which loads all of scikit-learn's metrics

            y, groups = (None if v is None else v[rows] for v in (self.classes, self.groups))
            return [(rows[train], rows[test]) for train, test in check_cv(self.folds).split(rows, y, groups)]
        units = self._units(rows)
        count = units.max() + 1
        if count < 2:
            unit = "group" if self.groups is not None else "row" if self.times is None else "moment"
            raise NearkinError(f"one {unit} cannot be split into training and test parts; add more")
        if self.holdout is not None:
            is_test = self._is_held_out(units, self.holdout)
            return [(rows[~is_test], rows[is_test])]
        folds = min(int(self.folds), count) if isinstance(self.folds, Integral) else count
        if self.times is not None:
            part = _time_blocks(units, min(folds + 1, count))
            return [(rows[part < i], rows[part == i]) for i in np.unique(part)[1:]]
        part = units % folds if self.groups is None else _group_folds(units, folds)
        return [(rows[part != i], rows[part == i]) for i in range(folds)]

    def _units(self, rows: np.ndarray) -> np.ndarray:
        """Each row's rank in the order of assignment to folds, shared by rows that stay together."""
        random = np.random.default_rng(self.seed)
        if self.times is not None:
            return np.unique(self.times[rows], return_inverse=True)[1]
        if self.groups is not None:
            names, groups = np.unique(self.groups[rows], return_inverse=True)
            return random.permutation(len(names))[groups]
        # Assigning rows class by class gives each fold its share of every class, however rare.
        order = random.permutation(len(rows))
        if self.classes is not None:
            order = order[np.argsort(self.classes[rows][order], kind="stable")]
        return np.argsort(order)

    def _is_held_out(self, units: np.ndarray, share: float) -> np.ndarray:
        wanted = min(max(round(share * len(units)), 1), len(units) - 1)
        if self.times is None and self.groups is None:
            return np.isin(units, (2 * np.arange(wanted) + 1) * len(units) // (2 * wanted))
        return units >= max(np.sort(units)[-wanted], 1)

    def sample(self, rows: np.ndarray, most: int) -> np.ndarray:
        """At most `most` of the rows, with the classes in proportion."""
        if len(rows) <= most:
            return rows
        return Splitting(holdout=most / len(rows), seed=self.seed, classes=self.classes).split(rows)[0][1]

    def blocks(self, splits: list[Split]) -> np.ndarray:
        """For the tested rows in turn, which of up to 20 blocks each is in, for standard errors."""
        if len(splits) >= _FEWEST_BLOCKS:
            return fold_blocks(splits)
        units = self._units(tested_rows(splits))
        return units % _MOST_BLOCKS if self.times is None else _time_blocks(units, _MOST_BLOCKS)

    def describe(self, splits: list[Split]) -> str:
        by = " by group" if self.groups is not None else "" if self.times is None else " in time order"
        if self.holdout is not None:
            name = f"{counted(len(splits[0][1]), 'row')} held out"
        elif self.times is None and all(len(test) == 1 for _, test in splits):
            name = "leave-one-out cross-validation"
        else:
            is_stratified = self.classes is not None and not by and self._is_count
            name = f"{'stratified ' if is_stratified else ''}{len(splits)}-fold cross-validation"
        return name + by


def tested_rows(splits: list[Split]) -> np.ndarray:
    return np.concatenate([test for _, test in splits])


def fold_blocks(splits: list[Split]) -> np.ndarray:
    """For the tested rows in turn, their fold; past 20, folds share a block."""
    return np.repeat(np.arange(len(splits)) % _MOST_BLOCKS, [len(test) for _, test in splits])


def _time_blocks(units: np.ndarray, count: int) -> np.ndarray:
    """Cut the order into about `count` consecutive blocks of similar size, never inside a unit."""
    sizes = np.bincount(units)
    part = (np.cumsum(sizes) - sizes) * count // len(units)
    part[-1] = max(part[-1], 1)
    return part[units]


def _group_folds(units: np.ndarray, folds: int) -> np.ndarray:
    """Assign groups to folds in snake order, largest first, so that folds have similar sizes."""
    turn, place = np.divmod(np.argsort(np.argsort(-np.bincount(units), kind="stable")), folds)
    return np.where(turn % 2, folds - 1 - place, place)[units]
