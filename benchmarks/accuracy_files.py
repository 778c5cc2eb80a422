"""The ten files on which accuracy is compared with Weka and scikit-learn, with their folds and figures."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import nearkin as nk
from benchmarks.harness import data_file


@dataclass(frozen=True)
class AccuracyFile:
    name: str
    X: pl.DataFrame
    y: np.ndarray
    # For each seed, the ten (training rows, test rows).
    folds: dict[int, list[tuple[np.ndarray, np.ndarray]]]
    # For each peer, such as "J48": its accuracy in percent, and its leaves or rules on the whole file.
    peers: dict[str, tuple[float, float | None]]


def accuracy_files():
    all_folds = pl.read_csv(data_file("../reference/folds.csv.gz"))
    figures = pl.read_csv(data_file("../reference/peer-accuracy.csv"))
    for name in figures["dataset"].unique(maintain_order=True):
        X, y = nk.read(data_file(f"arff/{name}.arff"))
        folds = {}
        for (seed,), rows in all_folds.filter(dataset=name).sort("seed", "row").group_by("seed"):
            fold = rows["fold"].to_numpy()
            folds[seed] = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
        peers = figures.filter(dataset=name).select("learner", "accuracy", "size").rows()
        yield AccuracyFile(name, X, y, dict(sorted(folds.items())), {peer[0]: peer[1:] for peer in peers})


def cross_validated(make_model, file):
    """Accuracy in percent: pooled over a seed's folds, then the mean of the seeds."""
    right = sum(
        np.sum(make_model().fit(file.X[train], file.y[train]).predict(file.X[test]) == file.y[test])
        for folds in file.folds.values()
        for train, test in folds
    )
    return 100 * right / (len(file.y) * len(file.folds))
