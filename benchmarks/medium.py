"""The twenty medium tables, and the flights."""

from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import data_file

REGRESSION = (
    "ames",
    "bike_sharing",
    "california",
    "concrete",
    "cpu_act",
    "king_county",
    "pol",
    "wine_quality",
)
CLASSIFICATION = (
    "amazon_access",
    "bank_marketing",
    "churn",
    "coupon",
    "electricity",
    "heloc",
    "hpc_jobs",
    "magic_telescope",
    "online_shoppers",
    "pendigits",
    "phoneme",
    "sick",
)
MEDIUM = sorted(REGRESSION + CLASSIFICATION)


class Split(NamedTuple):
    """Frames of floats and categories, with classes numbered from 0."""

    task: str
    X: pl.DataFrame
    y: np.ndarray
    X_test: pl.DataFrame
    y_test: np.ndarray

    def as_codes(self):
        """X and X_test as float arrays, with each category as its number and NaN for a missing value."""
        return [
            frame.select(pl.all().to_physical().cast(pl.Float64)).to_numpy(order="c", writable=True)
            for frame in (self.X, self.X_test)
        ]

    def loss(self, model, X_test=None):
        """The test RMSE or log loss."""
        X_test = self.X_test if X_test is None else X_test
        if self.task == "regression":
            return float(np.sqrt(np.mean((model.predict(X_test) - self.y_test) ** 2)))
        chances = model.predict_proba(X_test)[np.arange(len(self.y_test)), self.y_test]
        return float(-np.log(np.maximum(chances, 1e-15)).mean())


def medium(name):
    """One of MEDIUM, or "flights". The first three quarters of the rows are for training."""
    path = data_file(f"{'tables' if name == 'flights' else 'medium'}/{name}.csv.gz")
    frame = pl.read_csv(path, infer_schema_length=None)
    y, X = frame[:, -1].to_numpy(), frame[:, :-1]
    X = X.cast(
        {c.name: pl.Float64 if c.dtype.is_numeric() else pl.String for c in X},
    )
    X = X.cast({c.name: pl.Enum(c.drop_nulls().unique().sort()) for c in X if c.dtype == pl.String})
    task, rows = "regression" if name in REGRESSION else "classification", len(frame) * 3 // 4
    y = y.astype(float) if task == "regression" else np.unique(y, return_inverse=True)[1]
    return Split(task, X[:rows], y[:rows], X[rows:], y[rows:])
