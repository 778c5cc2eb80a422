"""Choose how far to trust a source, and the new learner's settings, on held-out new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from scipy.special import log_softmax, softmax

from nearkin._runtime import checkpoint, track
from nearkin.adapt._corrections import Correction, NewRows
from nearkin.data import Data, Learner, Params, Table
from nearkin.selection import Folds, Split, Splitting, take_rows

TRUSTS = (0.0, 0.0625, 0.125, 0.25, 0.5, 0.75, 1.0)
_MAX_ROWS = 2000
_INVERSE_TEMPERATURES = 2 ** np.arange(-6, 8.1, 0.5)


@dataclass(frozen=True, eq=False)
class NewTask:
    """The new rows, all of which have weight, and the source's scores for them.

    `X` is what the learners read: the table, or for a subclass the user's own rows.
    `codes` has each row's class, and `places` each class's place among the source's, or -1.
    A regressor has neither.
    """

    table: Table
    X: Data
    y: np.ndarray
    weights: np.ndarray
    is_weighted: bool
    source_scores: np.ndarray
    codes: np.ndarray | None = None
    places: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    def class_map(self, rows: np.ndarray) -> np.ndarray:
        """Return the matrix that turns the source's scores into scores for the new task's classes.

        A class that the source never saw starts from the classes that the source predicts for its rows (as
        in LEEP: Nguyen and others 2020).
        """
        if self.codes is None:
            return np.ones((1, 1))
        class_map = (np.arange(self.source_scores.shape[1])[:, None] == self.places) * 1.0
        for code in np.flatnonzero(self.places < 0):
            own = rows[self.codes[rows] == code]
            class_map[:, code] = np.average(softmax(self.source_scores[own], axis=1), 0, self.weights[own])
        return class_map

    def training_rows(self, rows: np.ndarray) -> NewRows:
        """Each class keeps its whole weight: with two rows a class, holding one out would halve its odds."""
        weights = self.weights[rows]
        if self.codes is not None:
            codes = self.codes[rows]
            weights = weights * (np.bincount(self.codes, self.weights) / np.bincount(codes, weights))[codes]
        scores = self.source_scores[rows] @ self.class_map(rows)
        return NewRows(take_rows(self.X, rows), self.y[rows], weights, scores, self.is_weighted)

    def splits(self, cv: Folds, seed: int) -> list[Split]:
        """A class's only rows are never held out, since no setting could get them right."""
        rows, splitting = np.arange(len(self.y)), Splitting(cv, None, seed, self.codes)
        if len(rows) < 3:
            return []
        splits = splitting.split(
            splitting.sample(rows, _MAX_ROWS) if isinstance(cv, Integral | str) else rows
        )
        if self.codes is None:
            return splits
        unlearned = (rows[~np.isin(self.codes, self.codes[train])] for train, _ in splits)
        adjusted = [
            (np.union1d(train, kept), np.setdiff1d(test, kept))
            for (train, test), kept in zip(splits, unlearned)
        ]
        return [(train, test) for train, test in adjusted if len(test)]

    def loss(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        """Return the mean squared error, or the log loss after temperature scaling, and the scaling's factor.

        The targets are smoothed as in Platt (1999), or faultless scores would be scaled up without end.
        """
        weights = self.weights[rows] / self.weights[rows].sum()
        if self.codes is None:
            return float(weights @ (scores[:, 0] - self.y[rows]) ** 2), 1.0
        smoothing, count = 1 / (len(rows) + 2), scores.shape[1]
        targets = np.where(self.codes[rows, None] == np.arange(count), 1 - smoothing, smoothing / (count - 1))
        targets *= weights[:, None]
        losses = [-np.vdot(targets, log_softmax(factor * scores, axis=1)) for factor in _INVERSE_TEMPERATURES]
        return float(min(losses)), float(_INVERSE_TEMPERATURES[np.argmin(losses)])


@dataclass(frozen=True)
class TrustChoice:
    """`losses` has the least held-out loss at each trust that was tried."""

    trust: float
    params: Params
    inverse_temperature: float
    losses: dict[float, float]


def choose_trust(
    task: NewTask, correction: Correction, learner: Learner, trusts: Sequence[float], splits: list[Split]
) -> TrustChoice:
    if not splits:
        return _without_folds(task, learner, trusts)
    smallest = min((train for train, _ in splits), key=len)
    grids = correction.grids(learner, trusts, task.table.take(smallest), task.y[smallest])
    folds = []
    with track("Trying the source", len(splits)) as advance:
        for train, test in splits:
            checkpoint()
            source = task.source_scores[test] @ task.class_map(train)
            swept = correction.sweep(learner, grids, task.training_rows(train), take_rows(task.X, test))
            folds.append(
                [t * source + correction.own_weight(t) * own for t, owns in zip(grids, swept) for own in owns]
            )
            advance()
    tested = np.concatenate([test for _, test in splits])
    tried = [(trust, candidate) for trust, candidates in grids.items() for candidate in candidates]
    losses, factors = np.transpose([task.loss(np.concatenate(parts), tested) for parts in zip(*folds)])
    best, owners = int(np.nan_to_num(losses, nan=np.inf).argmin()), np.array([trust for trust, _ in tried])
    by_trust = {trust: float(losses[owners == trust].min()) for trust in trusts}
    return TrustChoice(*tried[best], float(factors[best]), by_trust)


def _without_folds(task: NewTask, learner: Learner, trusts: Sequence[float]) -> TrustChoice:
    """With one row a class nothing can be held out, but the source has seen none of the rows.

    It gets a trust of one half if it gets clearly more of them right than guessing would.
    """
    trust = trusts[-1]
    if task.codes is not None and len(trusts) > 1:
        is_known = task.places >= 0
        right = (task.source_scores.argmax(axis=1) == task.places[task.codes])[is_known[task.codes]]
        chance = len(right) / task.source_scores.shape[1]
        trust = 0.5 if right.sum() > chance + np.sqrt(chance * (1 - 1 / task.source_scores.shape[1])) else 0.0
    return TrustChoice(trust, {"n_neighbors": 1} if hasattr(learner, "n_neighbors") else {}, 1.0, {})
