"""Which of a lab's values underfit and which overfit."""

from dataclasses import dataclass

import numpy as np

UNDERFITS, GOOD, OVERFITS, WORSE = "underfits", "good", "overfits", "worse"
# A gap between the two errors is wide from this share of the baseline's error on, or from this error rate.
_WIDE_SHARE, _WIDE_RATE = 0.25, 0.1
# The standard errors by which the test error must rise: if the training error falls, and if it does not.
_CLEARLY, _FAR = 2, 5


@dataclass(frozen=True)
class Curve:
    """The errors at one training size, simplest value first. They are NaN where there were too few rows."""

    train: np.ndarray
    test: np.ndarray
    noise: np.ndarray

    @property
    def best(self) -> int:
        return int(np.nan_to_num(self.test, nan=np.inf).argmin())

    @property
    def is_close(self) -> np.ndarray:
        """For each value, whether its test error is within a standard error of the least."""
        return self.test <= self.test[self.best] + self.noise[self.best] + 1e-12

    def verdicts(self, is_ordered: bool, baseline: float, are_rates: bool) -> list[str]:
        """Ordered values underfit, then are good, then overfit, though any of the three may be absent."""
        places, is_close = np.arange(len(self.test)), self.is_close
        found = np.where(is_close, GOOD, WORSE).astype(object)
        if is_ordered and is_close.any():
            first, noise, gap = int(is_close.argmax()), self.noise[self.best], self.test - self.train
            wide = min(_WIDE_SHARE * baseline, _WIDE_RATE if are_rates else np.inf)
            memorises = (gap > max(wide, 2 * noise)) & (gap >= self.train)
            excess, fits_closer = self.test - self.test[self.best], self.train < self.train[self.best]
            memorises |= (gap > 2 * noise) & (self.train < self.test / 10) & (excess > noise / 2)
            is_worse = (places > first) & (excess > np.where(fits_closer, _CLEARLY, _FAR) * noise)
            overfits = np.logical_or.accumulate(memorises | is_worse)
            too_simple = (places < first) & (self.train > self.train[first])
            underfits = np.logical_or.accumulate(too_simple[::-1])[::-1]
            found = np.where(overfits, OVERFITS, np.where(underfits, UNDERFITS, GOOD))
        return ["" if np.isnan(error) else str(each) for error, each in zip(self.test, found)]
