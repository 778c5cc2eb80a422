"""The order in which a comparison tries its splits: on large data, samples that grow, and then folds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nearkin.selection import Split, Splitting

FOLDS = 10
# Up to the first number of rows nothing is worth dropping. Beyond the second, a sample comes first.
_FEW_ROWS, _MANY_ROWS = 400, 2000
_FIRST_SAMPLE, _HURRIED_SAMPLE, _GROWTH = 6000, 1200, 5
_MOST_TESTED_IN_SAMPLE = 10_000
# A large table's folds stop at this many tested rows. Learners are dropped after a third of them.
_ENOUGH_TESTED = 4500


@dataclass(frozen=True, eq=False)
class Stage:
    """Splits of these `rows`. If it `continues`, its test rows join those of the stage before."""

    rows: np.ndarray
    splits: list[Split]
    is_sample: bool = False
    continues: bool = False

    @property
    def is_hurried(self) -> bool:
        return self.is_sample and len(self.rows) <= _HURRIED_SAMPLE

    @property
    def training_rows(self) -> float:
        return float(np.mean([len(train) for train, _ in self.splits]))


@dataclass(frozen=True, eq=False)
class Plan:
    """`splits` are all the folds, of which the stages of a large table may take only some."""

    stages: list[Stage]
    splits: list[Split]
    rows: int

    @property
    def is_large(self) -> bool:
        return self.rows > _MANY_ROWS

    @classmethod
    def of(
        cls, splitting: Splitting, rows: np.ndarray, all_folds: bool, drops: bool, hurries: bool
    ) -> "Plan":
        splits, is_large = splitting.split(rows), len(rows) > _MANY_ROWS
        # The latest periods are most like the future.
        wanted = splits if splitting.times is None or not (is_large or hurries) else splits[::-1]
        tested = np.cumsum([len(test) for _, test in splits])
        if is_large:
            wanted = wanted if all_folds else wanted[: np.searchsorted(tested, _ENOUGH_TESTED) + 1]
            first = int(np.searchsorted(tested, _ENOUGH_TESTED // 3)) + 1
        elif hurries:
            first = math.ceil(len(splits) / 5)
        else:
            first = (
                math.ceil(0.4 * len(splits))
                if drops and len(rows) > _FEW_ROWS and len(splits) > 4
                else len(splits)
            )
        # A sample would not keep apart the rows that a user's own splits do.
        has_samples = is_large and (hurries or np.isscalar(splitting.folds))
        stages = [*(_samples(splitting, rows, hurries) if has_samples else ()), Stage(rows, wanted[:first])]
        if wanted[first:]:
            stages.append(Stage(rows, wanted[first:], continues=True))
        return cls(stages, splits, len(rows))


def _samples(splitting: Splitting, rows: np.ndarray, hurries: bool) -> Iterator[Stage]:
    sizes = [_HURRIED_SAMPLE, _FIRST_SAMPLE] if hurries else [_FIRST_SAMPLE]
    while sizes[-1] * _GROWTH <= len(rows) / 2:
        sizes.append(sizes[-1] * _GROWTH)
    for size in sizes:
        sample = splitting.sample(rows, size)
        share = min(0.4, _MOST_TESTED_IN_SAMPLE / len(sample))
        yield Stage(sample, replace(splitting, holdout=share, seed=splitting.seed + 1).split(sample), True)
