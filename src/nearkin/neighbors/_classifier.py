"""Classification by the vote of the nearest rows."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, listing, quoted
from nearkin.data import Data, Saved, SymbolicRow, Table, Vector, as_target, encode_classes, ravel_target
from nearkin.neighbors._base import unless_precomputed
from nearkin.neighbors._index import Neighborhoods
from nearkin.neighbors._vote_loops import clear_winners, resolve_close_votes, tally
from nearkin.neighbors._voting import EXPONENTS, Decide, ExplainedTargets, NeighborsPredictor
from nearkin.symbolic import Answers, likeliest


def _scratch(found: Neighborhoods, classes: int) -> tuple[np.ndarray, ...]:
    """The scratch arrays that `tally` needs."""
    longest = (found.starts[1:] - found.starts[:-1]).max()
    return *np.empty((2, classes), bool), np.empty(classes), np.empty(longest), np.empty(longest, np.int64)


def _most_probable(tables: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([table.argmax(axis=1, keepdims=True) for table in tables], axis=1)


class KNeighborsClassifier(ClassifierMixin, NeighborsPredictor):
    """Predict the class that the nearest training rows vote for.

    Rows tied at the k-th distance share its vote, and a tied vote goes to the nearer class, so the order of
    the rows never changes a prediction.

    Parameters
    ----------
    n_neighbors : int or None, default=5
        The number of nearest rows that vote. With None, all rows do.
    weights : {"uniform", "distance", "inverse_square"} or callable, default="uniform"
        The weight of a neighbour at distance d: 1, 1/d or 1/d^2. A function receives distances of shape
        (rows, n_neighbors), and returns weights of that shape.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        How neighbours are searched for. All choices find the same neighbours.
    leaf_size : int, default=30
        The number of rows in a search tree's leaf. It affects only speed.
    p : float, default=2
        The power of the "minkowski" metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric : str, Distance or callable, default="minkowski"
        A `nearkin.distances` object, a function of two rows, or a name as in scikit-learn. The default
        follows the columns: Euclidean distance on numbers, `Mixed` where there are categories or missing
        values, edit distance on strings, `DTW` on series, and so on. "learned" learns from the targets which
        columns count.
    metric_params : dict or None, default=None
        Further keyword arguments for the metric.
    scale : {None, "range", "zscore"}, default=None
        How numeric columns are scaled: not at all, by their range, or by their standard deviation. The
        scaling is learned on the training rows.
    kinds : dict or None, default=None
        The kinds of columns that the data does not reveal, such as `{"zip": "category"}`.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, or a list of such arrays if y has several columns.
    outputs_2d_ : bool
        Whether y has several columns.
    distance_ : Distance
        The fitted distance.
    effective_metric_ : str, Distance or callable
        The metric that is used, such as "euclidean" for "minkowski" with p = 2.
    effective_metric_params_ : dict
        That metric's arguments.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> KNeighborsClassifier(1).fit([[0, "red"], [1, "blue"]], ["no", "yes"]).predict([[0.4, "blue"]]).item()
    'yes'
    """

    # For each output, the classes in the order first seen: adding a class then renumbers no row.
    _seen_classes: Annotated[list[np.ndarray], Saved("classes", dtype=None)]
    outputs_2d_: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The sorted classes; a list of such arrays if there are several targets."""
        classes = [np.sort(seen) for seen in self._seen_classes]
        return classes if self.outputs_2d_ else classes[0]

    @unless_precomputed
    def partial_fit(
        self, X: Data, y: Vector, classes: Iterable | None = None, sample_weight: Vector | None = None
    ) -> Self:
        """Add rows, of new classes too. The model is then the one that `fit` gives on all rows so far.

        `classes` names classes that are still to come, so that `predict_proba` has their columns already.
        """
        self._learn_rows(X, y, sample_weight, adding=self.__sklearn_is_fitted__())
        if classes is not None:
            coming = classes if self.outputs_2d_ else [classes]
            self._seen_classes = [
                _joined(old, as_target(new))[0] for old, new in zip(self._seen_classes, coming)
            ]
        return self

    def _encode_targets(self, target: np.ndarray, adding: bool) -> tuple[np.ndarray, dict[str, object]]:
        target = ravel_target(target)
        columns = target.reshape(len(target), -1).T
        if adding and len(columns) != len(self._seen_classes):
            raise NearkinError(
                f"y has {len(columns)} targets a row, but the model has {len(self._seen_classes)}"
            )
        encoded = map(_joined, self._seen_classes, columns) if adding else map(encode_classes, columns)
        seen, codes = zip(*encoded)
        return np.column_stack(codes), {"_seen_classes": list(seen), "outputs_2d_": target.ndim == 2}

    def _outputs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each output, the training rows' places among the classes, and the classes' shares."""
        present = self._training.current().present
        outputs = []
        for seen, kept in zip(self._seen_classes, present.targets.T):
            codes = seen.argsort().argsort()[kept]
            outputs.append((codes, np.bincount(codes, present.weights, len(seen)) / present.weights.sum()))
        return outputs

    def _decider(self, method: str) -> Decide:
        outputs = self._outputs()

        def decide(found: Neighborhoods, votes: np.ndarray) -> Sequence[np.ndarray]:
            tables = [np.zeros((len(found), len(prior))) for _, prior in outputs]
            for (codes, prior), table in zip(outputs, tables):
                scratch = _scratch(found, len(prior))
                tally(found.starts, found.rows, found.distances, votes, codes, prior, scratch, table)
            return [_most_probable(tables)] if method == "predict" else tables

        return decide

    def predict_proba(self, X: Data | None) -> Any:
        """Return each class's share of the vote, in the order of `classes_`."""
        return self._answers(self._queries(X), [self], "predict_proba")[0]

    def predict_with_proba(self, table: Data) -> tuple[Any, Any]:
        shares = self.predict_proba(table)
        return self._predictions(_most_probable(shares if self.outputs_2d_ else [shares])), shares

    def _answers(
        self, queries: Table | None, settings: Sequence[NeighborsPredictor], method: str
    ) -> list[Any]:
        if method == "predict" and self._can_tally_once(settings):
            return self._winners(queries, settings)
        if method == "predict":
            return super()._answers(queries, settings, method)
        tables, outputs = self._decide(queries, settings, self._decider(method)), len(self._seen_classes)
        return (
            [tables[i : i + outputs] for i in range(0, len(tables), outputs)] if self.outputs_2d_ else tables
        )

    def _can_tally_once(self, settings: Sequence[NeighborsPredictor]) -> bool:
        if len(settings) <= 2 or self.outputs_2d_:
            return False
        are_plain = [
            s.n_neighbors and isinstance(s.weights, str) and s.weights in EXPONENTS for s in settings
        ]
        return all(are_plain) and bool((self._training.current().present.weights == 1).all())

    def _winners(self, queries: Table | None, settings: Sequence[NeighborsPredictor]) -> list[np.ndarray]:
        """Each setting's predictions, from one running tally for each weighting."""
        (_, present, search, _), [(codes, prior)] = self._training.current(), self._outputs()
        own_counts = self._checked_counts(settings, queries is None)
        own_exponents = [EXPONENTS[str(setting.weights)] for setting in settings]
        counts, exponents = np.array(sorted(set(own_counts))), np.array(sorted(set(own_exponents)))
        places, kinds = counts.searchsorted(own_counts), exponents.searchsorted(own_exponents)

        def reducer(found: Neighborhoods) -> list[np.ndarray]:
            winners = np.empty((len(exponents), len(counts), len(found)), np.int64)
            shares = np.empty((1, len(prior)))
            buffers = np.empty((0, 0)), present.weights, prior, np.empty(len(found.rows)), shares
            scratch = _scratch(found, len(prior))
            for exponent, out in zip(exponents.tolist(), winners):
                vote = found.starts, found.rows, found.distances, codes, counts, exponent
                clear_winners(*vote, shares[0], out)
                resolve_close_votes(*vote, buffers, scratch, out)
            return [winners[kinds, places].T]

        return list(self.classes_[search.run(queries, int(counts[-1]), reducer, self.n_jobs)[0].T])

    def _predictions(self, decided: np.ndarray) -> np.ndarray:
        if not self.outputs_2d_:
            return self.classes_[decided[:, 0]]
        return np.column_stack([classes[codes] for classes, codes in zip(self.classes_, decided.T)])

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return likeliest(self._symbolic_votes(row).probabilities(*self._outputs()[0]))

    def _explain_targets(self, query: Table, kept: np.ndarray) -> ExplainedTargets:
        shares = self.predict_proba(query)[0]
        prediction, targets = self.classes_.tolist()[shares.argmax()], self._seen_classes[0][kept]
        meaning = f"probability of {quoted(prediction)}"
        return prediction, float(shares.max()), meaning, targets, targets == prediction

    def _settings_lines(self) -> list[str]:
        classes = (f"classes: {listing(np.sort(seen), 12)}" for seen in self._seen_classes)
        return [*super()._settings_lines(), *classes]

    def _loaded_targets(self, targets: np.ndarray) -> np.ndarray:
        sizes = [len(encode_classes(classes)[0]) for classes in self._seen_classes]
        if (
            targets.dtype.kind != "i"
            or sizes != [*map(len, self._seen_classes)]
            or targets.shape[1] != len(sizes)
        ):
            raise ValueError("the classes do not fit the targets")
        if not sizes or ((targets < 0) | (targets >= sizes)).any():
            raise ValueError("a row's class is not in the list of classes")
        self.outputs_2d_ = len(sizes) > 1
        return targets


def _joined(seen: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes with the new ones among `labels` at the end, and each label's place."""
    present, codes = encode_classes(labels)
    if isinstance(seen[0], str) != isinstance(present[0], str):
        raise NearkinError(f"the new classes ({listing(present)}) are not of the type of {listing(seen)}")
    seen = np.concatenate([seen, present[~np.isin(present, seen)]])
    order = np.argsort(seen)
    return seen, order[np.searchsorted(seen[order], present)][codes]
