"""Classification trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, listing, quoted, setting
from nearkin.data import Data, Params, Table, as_text, check_number, encode_classes, match_names
from nearkin.trees._base import DecisionTree
from nearkin.trees._fitted import FittedTree, TrainingSet
from nearkin.trees._parameters import check_range
from nearkin.trees._score_loops import ENTROPY, SQUARES

_GRID_CONFIDENCES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5)
_ClassWeight = dict[Any, float] | str | None


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(ClassifierMixin, DecisionTree):
    """Predict a class by asking a sequence of questions, each about one column.

    The tree takes numbers, dates, categories and missing values as they are. Print a fitted tree to read it.
    The parameters that scikit-learn's tree also has mean the same here.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "gain_ratio"}, default="gini"
        How splits are compared. "log_loss" is another name for "entropy", and "gain_ratio" follows C4.5.
    splitter : {"best", "random"}, default="best"
        Whether to try every threshold of a column, or one that is drawn at random.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the training rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may have. A float is a share of the training rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total sample weight that a leaf may have, at most 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many columns each node draws at random and searches. A float is a share of the columns, and None
        means all of them.
    random_state : int, RandomState or None, default=None
        The seed for `splitter="random"`, `max_features` and `pruning="validation"`. Nothing else is random.
    max_leaf_nodes : int or None, default=None
        The most leaves. If it is given, the splits with the highest gain are made first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the weighted impurity of the whole tree.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning, which comes last. Higher values give smaller trees.
    monotonic_cst : None, default=None
        Accepted for compatibility with scikit-learn. Monotonic constraints are not supported.
    categorical_split : {"subset", "multiway"}, default="subset"
        Whether a split divides the categories into the best two groups, or gives each one its own branch.
    pruning : {"pessimistic", "validation"} or None, default=None
        How the grown tree is cut back. "pessimistic" uses C4.5's estimate of the error from the training
        rows. "validation" holds out some rows, and removes the splits that do not help on them.
    validation_fraction : float, default=0.25
        The share of the rows that `pruning="validation"` holds out, at most 0.9.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads, or None for every core. The tree does not depend on it.
    class_weight : dict, list of dict, "balanced" or None, default=None
        A factor for the weight of each class's rows, with one dict for each target. "balanced" makes the
        factors inversely proportional to the classes' numbers of rows.
    confidence : float, default=0.25
        The confidence level of pessimistic pruning, at most 0.5. Lower values prune more.

    Attributes
    ----------
    classes_ : ndarray or list of ndarray
        The sorted classes, with one array for each target if there are several.
    n_classes_ : int or ndarray
        The number of classes, for each target if there are several.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the impurity that the splits remove.
    max_features_ : int
        The number of columns that `max_features` stands for.
    n_outputs_ : int
        The number of targets of each row.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> print(DecisionTreeClassifier().fit([["red"], ["green"], ["blue"]], ["stop", "go", "go"]))
    Decision tree: 2 leaves, depth 1, 3 rows
    x0 in {blue, green}: go (2 rows)
    x0 = red: stop (1 row)
    """

    criterion: str = "gini"
    class_weight: _ClassWeight | list[dict[Any, float]] = None
    confidence: float = 0.25

    _criteria: ClassVar = {"gini": SQUARES, "entropy": ENTROPY, "log_loss": ENTROPY, "gain_ratio": ENTROPY}
    # The gain ratio spends further leaves on a few rows each, so a sweep would barely change the picture.
    complexity_parameters: ClassVar = {
        name: replace(each, along_with=each.along_with | {"criterion": "entropy"}) if each.values else each
        for name, each in DecisionTree.complexity_parameters.items()
    }
    _prunings = ("pessimistic", "validation")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        check_range("confidence", self.confidence, 0.5, above_zero=True)

    @property
    def classes_(self) -> np.ndarray | list[np.ndarray]:
        """The sorted classes; a list of such arrays if there are several targets."""
        return self._classes if self.n_outputs_ > 1 else self._classes[0]

    @property
    def n_classes_(self) -> np.ndarray | int:
        return np.array(self._tree.sizes) if self.n_outputs_ > 1 else self._tree.sizes[0]

    def predict_proba(self, X: Data, check_input: bool = True) -> Any:
        """Return each class's share of the training weight in the row's leaf, in the order of `classes_`."""
        leaves = self.apply(X)
        return self._predictions_at(self._tree, self._classes, leaves, "predict_proba")

    def predict_with_proba(self, table: Data) -> tuple[Any, Any]:
        leaves = self.apply(table)
        answer = partial(self._predictions_at, self._tree, self._classes, leaves)
        return answer("predict"), answer("predict_proba")

    def predict_log_proba(self, X: Data) -> Any:
        """Return the logarithms of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in shares] if self.n_outputs_ > 1 else np.log(shares)

    def _training_set(
        self, table: Table, target: np.ndarray, weights: np.ndarray, classes: list[np.ndarray] | None = None
    ) -> tuple[TrainingSet, list[np.ndarray]]:
        if self.pruning == "pessimistic" and target.shape[1] > 1:
            raise NearkinError(
                f"pessimistic pruning needs one target; give {setting('pruning', 'validation')}"
            )
        encoded = [encode_classes(column) for column in target.T]
        known = classes or [present for present, _ in encoded]
        targets, first, counts = np.empty(target.shape), 0, weights > 0
        for output, ((present, codes), wanted) in enumerate(zip(encoded, self._class_weights(len(encoded)))):
            if wanted is not None:
                weights = weights * _weight_of_classes(wanted, present, codes[counts], known[output])[codes]
            targets[:, output] = first + (_places(present, known[output])[codes] if classes else codes)
            first += len(known[output])
        if not weights.any():
            raise NearkinError("class_weight leaves every row with a weight of zero; raise one class's")
        return TrainingSet(table, targets, weights, tuple(map(len, known))), known

    def _class_weights(self, outputs: int) -> Sequence[_ClassWeight]:
        wanted = self.class_weight
        if wanted is None or (isinstance(wanted, str) and wanted == "balanced"):
            return [wanted] * outputs
        each = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
        if len(each) != outputs or not all(isinstance(part, dict) for part in each):
            raise NearkinError(
                f"class_weight must be 'balanced', or a dict of weights for each target, not {wanted!r}"
            )
        return each

    def _predictions_at(
        self, tree: FittedTree, classes: list[np.ndarray], nodes: np.ndarray, method: str = "predict"
    ) -> Any:
        if method == "predict":
            labels = [known[codes] for known, codes in zip(classes, tree.decisions[nodes].T)]
            return labels[0] if len(labels) == 1 else np.column_stack(labels)
        shares = [counts[nodes] / tree.weight[nodes, None] for counts in tree.counts]
        return shares[0] if len(shares) == 1 else shares

    def _scores(self, leaf: int) -> tuple[np.ndarray, str]:
        tree, chosen = self._tree, self._tree.decisions[leaf, 0]
        return tree.value[:, chosen] / tree.weight, f"probability of {quoted(self._classes[0][chosen])}"

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        if self.pruning == "pessimistic":
            return [{"confidence": confidence} for confidence in _GRID_CONFIDENCES]
        return super().default_grid(table, y)


def _places(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place among the classes. One that is not there gets a place that no node predicts."""
    exact = {label: place for place, label in enumerate(classes.tolist())}
    alike = match_names(map(as_text, labels), [as_text(label) for label in classes])
    places = [exact.get(label, place) for label, place in zip(labels, alike)]
    if all(place is None for place in places):
        raise NearkinError(f"none of {listing(labels)} is among the classes, which are {listing(classes)}")
    return np.array([-1 if place is None else place for place in places])


def _weight_of_classes(
    wanted: dict[Any, float] | str, present: np.ndarray, codes: np.ndarray, known: np.ndarray
) -> np.ndarray:
    if isinstance(wanted, str):
        sizes = np.bincount(codes, minlength=len(present))
        return len(codes) / (np.count_nonzero(sizes) * sizes.clip(min=1))
    for weight in wanted.values():
        check_number("each class_weight", weight, 0)
    # A fold may lack a class, so a strange name is a mistake only if some class goes without a weight.
    unknown = [label for label in wanted if label not in set(known.tolist())]
    if unknown and any(label not in wanted for label in known.tolist()):
        raise NearkinError(f"class_weight names {listing(unknown)}, but the classes are {listing(known)}")
    return np.array([wanted.get(label, 1) for label in present.tolist()], dtype=float)
