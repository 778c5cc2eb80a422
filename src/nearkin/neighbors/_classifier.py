"""Classification by the vote of the nearest rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from nearkin._runtime import NearkinError, listing, quoted
from nearkin.data import Table, as_target, encode_classes, flattened
from nearkin.neighbors._base import unless_precomputed
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._vote_loops import clear_winners, resolve_close_votes, tally
from nearkin.neighbors._voting import EXPONENTS, Decide, NeighborsPredictor


def _scratch(found: Neighborhoods, classes: int) -> tuple[np.ndarray, ...]:
    """The room that `tally` needs."""
    longest = np.diff(found.starts).max()
    return *np.empty((2, classes), bool), np.empty(classes), np.empty(longest), np.empty(longest, np.int64)


class KNeighborsClassifier(ClassifierMixin, NeighborsPredictor):
    """Predict the class that the nearest training rows vote for.

    Rows tied at the k-th distance share its vote, and a tied vote goes to the nearer class, so the order of
    the rows never changes a prediction.

    Parameters
    ----------
    n_neighbors : how many rows vote; None for all.
    weights : "uniform", "distance" (1/d), "inverse_square" (1/d^2), or a function from a (rows, k) array of
        distances to weights.
    algorithm : "auto", "brute", "kd_tree" or "ball_tree". All give the same neighbours.
    leaf_size : rows in a tree's leaf; affects only speed.
    p, metric, metric_params : a `nearkin.distances` object, a function of two rows, or a name as in
        scikit-learn. The default follows the columns: Euclidean on numbers, `Mixed` where there are
        categories or gaps, edit distance on strings, `DTW` on series, and so on.
    scale : None, "range" or "zscore", learned on the training rows.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    n_jobs : threads; None for every core.

    >>> KNeighborsClassifier(1).fit([[0, "red"], [1, "blue"]], ["no", "yes"]).predict([[0.4, "blue"]]).item()
    'yes'
    """

    # For each output, the classes in their order of arrival: adding a class then renumbers no row.
    _arrived: list[np.ndarray]
    outputs_2d_: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The sorted classes; a list of such arrays if there are several targets."""
        classes = [np.sort(arrived) for arrived in self._arrived]
        return classes if self.outputs_2d_ else classes[0]

    @unless_precomputed
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of new classes too. The model is then the one that `fit` gives on all rows so far.

        `classes` names classes that are still to come, so that `predict_proba` has their columns already.
        """
        self._learn_rows(X, y, sample_weight, adding=self.__sklearn_is_fitted__())
        if classes is not None:
            coming = classes if self.outputs_2d_ else [classes]
            self._arrived = [_joined(old, as_target(new))[0] for old, new in zip(self._arrived, coming)]
        return self

    def _encode_targets(self, target: np.ndarray, adding: bool) -> tuple[np.ndarray, dict[str, Any]]:
        target = flattened(target)
        columns = target.reshape(len(target), -1).T
        if adding and len(columns) != len(self._arrived):
            raise NearkinError(f"y has {len(columns)} targets a row, but the model has {len(self._arrived)}")
        encoded = map(_joined, self._arrived, columns) if adding else map(encode_classes, columns)
        arrived, codes = zip(*encoded)
        return np.column_stack(codes), {"_arrived": list(arrived), "outputs_2d_": target.ndim == 2}

    def _outputs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each output, the training rows' places among the classes, and the classes' shares."""
        batch, _ = self._training.current()
        outputs = []
        for arrived, kept in zip(self._arrived, batch.targets.T):
            codes = np.argsort(np.argsort(arrived))[kept]
            outputs.append((codes, np.bincount(codes, batch.weights, len(arrived)) / batch.weights.sum()))
        return outputs

    def _tallier(self) -> Decide:
        outputs = self._outputs()

        def probabilities(found: Neighborhoods, votes: np.ndarray) -> Sequence[np.ndarray]:
            tables = []
            for codes, prior in outputs:
                scratch = _scratch(found, len(prior))
                tables.append(np.zeros((len(found), len(prior))))
                tally(found.starts, found.rows, found.distances, votes, codes, prior, scratch, tables[-1])
            return tables

        return probabilities

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, in the order of `classes_`."""
        return self._answers(self._queries(X), [self], "predict_proba")[0]

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        shares = self.predict_proba(table)
        tables = shares if self.outputs_2d_ else [shares]
        return self._predictions(np.column_stack([each.argmax(axis=1) for each in tables])), shares

    def _answers(
        self, queries: Table | None, settings: Sequence[NeighborsPredictor], method: str
    ) -> list[Any]:
        if method == "predict" and self._can_tally_once(settings):
            return self._winners(queries, settings)
        if method == "predict":
            return super()._answers(queries, settings, method)
        tables, outputs = self._decide(queries, settings, self._tallier()), len(self._arrived)
        return (
            [tables[i : i + outputs] for i in range(0, len(tables), outputs)] if self.outputs_2d_ else tables
        )

    def _can_tally_once(self, settings: Sequence[NeighborsPredictor]) -> bool:
        are_plain = all(
            s.n_neighbors and isinstance(s.weights, str) and s.weights in EXPONENTS for s in settings
        )
        weights = self._training.current()[0].weights
        return len(settings) > 2 and are_plain and not self.outputs_2d_ and bool((weights == 1).all())

    def _winners(self, queries: Table | None, settings: Sequence[NeighborsPredictor]) -> list[np.ndarray]:
        """Each setting's predictions, from one running tally for each weighting."""
        (batch, search), [(codes, prior)] = self._training.current(), self._outputs()
        own_counts = [self._checked_k(setting.n_neighbors, queries is None) for setting in settings]
        counts, places = np.unique(own_counts, return_inverse=True)
        exponents, kinds = np.unique(
            [EXPONENTS[setting.weights] for setting in settings], return_inverse=True
        )

        def reducer(found: Neighborhoods) -> list[np.ndarray]:
            winners = np.empty((len(exponents), len(counts), len(found)), np.int64)
            shares = np.empty((1, len(prior)))
            buffers = np.empty((0, 0)), batch.weights, prior, np.empty(len(found.rows)), shares
            for exponent, out in zip(exponents.tolist(), winners):
                vote = found.starts, found.rows, found.distances, codes, counts, exponent
                clear_winners(*vote, shares[0], out)
                resolve_close_votes(*vote, buffers, _scratch(found, len(prior)), out)
            return [winners[kinds, places].T]

        return list(self.classes_[search.run(queries, int(counts[-1]), reducer, self.n_jobs)[0].T])

    def _decider(self, method: str) -> Decide:
        return self._predictor() if method == "predict" else self._tallier()

    def _predictor(self) -> Decide:
        tallier = self._tallier()
        return lambda found, votes: [
            np.column_stack([table.argmax(axis=1) for table in tallier(found, votes)])
        ]

    def _predictions(self, decided: np.ndarray) -> np.ndarray:
        if not self.outputs_2d_:
            return self.classes_[decided[:, 0]]
        return np.column_stack([classes[codes] for classes, codes in zip(self.classes_, decided.T)])

    def _explain_targets(
        self, query: Table, kept: np.ndarray
    ) -> tuple[Any, float, str, np.ndarray, np.ndarray]:
        shares = self.predict_proba(query)[0]
        prediction, targets = self.classes_.tolist()[shares.argmax()], self._arrived[0][kept]
        return (
            prediction,
            float(shares.max()),
            f"probability of {quoted(prediction)}",
            targets,
            targets == prediction,
        )

    def summary(self) -> str:
        return super().summary() + "".join(f"\nclasses: {listing(np.sort(a), 12)}" for a in self._arrived)

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"classes": self._arrived}

    def _restore(self, state: dict[str, Any]) -> None:
        arrived, codes = list(state["classes"]), state["targets"]
        sizes = [len(encode_classes(classes)[0]) for classes in arrived]
        if codes.dtype.kind != "i" or sizes != [*map(len, arrived)] or codes.shape[1:] != (len(sizes),):
            raise ValueError("the classes do not fit the targets")
        if not sizes or ((codes < 0) | (codes >= sizes)).any():
            raise ValueError("a row's class is not in the list of classes")
        super()._restore(state)
        self._arrived, self.outputs_2d_ = arrived, len(arrived) > 1


def _joined(arrived: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes with the new ones among `labels` at the end, and each label's place."""
    present, codes = encode_classes(labels)
    if isinstance(arrived[0], str) != isinstance(present[0], str):
        raise NearkinError(f"the new classes ({listing(present)}) are not of the type of {listing(arrived)}")
    arrived = np.concatenate([arrived, present[~np.isin(present, arrived)]])
    order = np.argsort(arrived)
    return arrived, order[np.searchsorted(arrived[order], present)][codes]
