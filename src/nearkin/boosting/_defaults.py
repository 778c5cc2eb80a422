"""The settings of a fit, and their defaults. docs/figures.md says on which tables these were chosen."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Settings:
    """With no `folds`, nothing is held out and there are exactly `rounds` rounds."""

    rounds: int
    learning_rate: float
    max_leaves: int
    min_rows: int
    l2: float = 0.0
    subsample: float = 1.0
    # A share of the features, or as an int their number.
    max_features: float = 1.0
    max_depth: int = 1 << 30
    max_bins: int = 255
    # The spread of the logarithm of a random factor on the gain of each split.
    noise: float = 0.0
    # The first few of the folds are each held out by one sequence of trees.
    folds: int = 0
    sequences: int = 1

    @property
    def patience(self) -> int:
        """The rounds without progress after which the sequences stop."""
        return max(math.ceil(2 / max(self.learning_rate, 1e-6)), 10)

    def features_to_try(self, features: int) -> int:
        wanted = self.max_features
        return min(wanted, features) if isinstance(wanted, int) else math.ceil(wanted * features)


def default_settings(rows: int, stops_early: bool) -> Settings:
    if not stops_early:
        return Settings(rounds=100, learning_rate=0.1, max_leaves=31, min_rows=min(max(rows // 20, 1), 20))

    def by_rows(values: dict[float, float]) -> float:
        """Interpolated on a logarithmic scale of rows."""
        return float(np.interp(math.log(rows), np.log(list(values)), list(values.values())))

    rate = round(by_rows({200: 0.2, 2000: 0.05, 50_000: 0.05, 500_000: 0.12}), 3)
    folds, sequences = (4, 4) if rows < 1000 else (6, 6) if rows < 50_000 else (10, 2)
    return Settings(
        rounds=5000,
        learning_rate=rate,
        max_leaves=round(by_rows({200: 4, 1000: 12, 5000: 31, 50_000: 63, 500_000: 127})),
        min_rows=round(by_rows({100: 1, 5000: 4, 500_000: 20})),
        l2=by_rows({200: 0.5, 2000: 1.0}),
        subsample=0.8,
        max_features=0.5,
        noise=by_rows({200: 1.5, 5000: 0.7, 50_000: 0.4}),
        folds=folds,
        sequences=sequences,
    )


def for_counts(settings: Settings) -> Settings:
    """Rates can differ a thousandfold, so a split that is nearly the best may be far worse."""
    return replace(settings, noise=0.0, max_features=1.0)


def for_quantile(settings: Settings, rows: int, quantile: float) -> Settings:
    """A leaf should have about two rows beyond its quantile. The signs of errors are noisy enough already."""
    enough = min(round(2 / min(quantile, 1 - quantile)), rows // 8)
    return replace(
        settings, min_rows=max(settings.min_rows, enough), noise=settings.noise / 3, max_features=0.8
    )
