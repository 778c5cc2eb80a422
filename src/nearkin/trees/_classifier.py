"""Classification trees."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin

from nearkin._runtime import NearkinError, listing, quoted, setting
from nearkin.data import Candidate, Table, as_text, check_number, encode_classes, match
from nearkin.trees._base import DecisionTree
from nearkin.trees._fitted import Examples, FittedTree
from nearkin.trees._parameters import check_range
from nearkin.trees._pruning import pessimistic
from nearkin.trees._score_loops import ENTROPY, SQUARES
from nearkin.trees._structure import Structure

_GRID_CONFIDENCES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5)


class DecisionTreeClassifier(ClassifierMixin, DecisionTree):
    """A decision tree on numbers, dates, categories and gaps. Print it to read it.

    The parameters up to `monotonic_cst` (which is not offered) mean what they do in scikit-learn.

    Parameters
    ----------
    criterion : "gini", "entropy" (or "log_loss"), or "gain_ratio" as in C4.5.
    categorical_split : "subset" for the best two groups of categories, "multiway" for a branch each.
    pruning : None; "pessimistic" for C4.5's estimate from the training rows; or "validation" to cut what does
        not help on a held-out share of them.
    confidence : of the pessimistic estimate, at most 0.5. Lower prunes more.
    validation_fraction : the share of the rows that `pruning="validation"` holds out.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    n_jobs : threads; None for every core. The tree does not depend on it.

    >>> print(DecisionTreeClassifier().fit([["red"], ["green"], ["blue"]], ["stop", "go", "go"]))
    Decision tree: 2 leaves, depth 1, 3 rows
    x0 in {blue, green}: go (2 rows)
    x0 = red: stop (1 row)
    """

    _criteria: ClassVar = {"gini": SQUARES, "entropy": ENTROPY, "log_loss": ENTROPY, "gain_ratio": ENTROPY}
    _prunings = ("pessimistic", "validation")

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_split: str = "subset",
        pruning: str | None = None,
        confidence: float = 0.25,
        validation_fraction: float = 0.25,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_split = categorical_split
        self.pruning = pruning
        self.confidence = confidence
        self.validation_fraction = validation_fraction
        self.kinds = kinds
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        check_range("confidence", self.confidence, 0.5, above_zero=True)

    @property
    def classes_(self) -> Any:
        """The sorted classes; a list of such arrays if there are several targets."""
        return self._classes if self.n_outputs_ > 1 else self._classes[0]

    @property
    def n_classes_(self) -> Any:
        return np.array(self._tree.sizes) if self.n_outputs_ > 1 else self._tree.sizes[0]

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the training weight in the row's leaf, in the order of `classes_`."""
        leaves = self.apply(X)
        return self._answers(self._tree, self._classes, leaves, "predict_proba")

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        leaves = self.apply(table)
        answer = partial(self._answers, self._tree, self._classes, leaves)
        return answer("predict"), answer("predict_proba")

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in shares] if self.n_outputs_ > 1 else np.log(shares)

    def _examples(
        self, table: Table, target: np.ndarray, weights: np.ndarray, classes: list[np.ndarray] | None = None
    ) -> tuple[Examples, list[np.ndarray]]:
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
        return Examples(table, targets, weights, tuple(map(len, known))), known

    def _class_weights(self, outputs: int) -> list[Any]:
        wanted = self.class_weight
        if wanted is None or (isinstance(wanted, str) and wanted == "balanced"):
            return [wanted] * outputs
        each = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
        if len(each) != outputs or not all(isinstance(part, dict) for part in each):
            raise NearkinError(
                f"class_weight must be 'balanced', or a dict of weights for each target, not {wanted!r}"
            )
        return each

    def _answers(
        self, tree: FittedTree, classes: list[np.ndarray], nodes: Any, method: str = "predict"
    ) -> Any:
        if method == "predict":
            labels = [known[codes] for known, codes in zip(classes, tree.decisions[nodes].T)]
            return labels[0] if len(labels) == 1 else np.column_stack(labels)
        shares = [counts[nodes] / tree.weight[nodes, None] for counts in tree.counts]
        return shares[0] if len(shares) == 1 else shares

    def _scores(self, leaf: int) -> tuple[np.ndarray, str]:
        tree, chosen = self._tree, self._tree.decisions[leaf, 0]
        return tree.value[:, chosen] / tree.weight, f"probability of {quoted(self.classes_[chosen])}"

    @property
    def _loss_power(self) -> int:
        return 0

    def _pruned_by_estimate(self, tree: Structure, examples: Examples) -> Structure:
        return pessimistic(tree, examples, self.confidence)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        if self.pruning == "pessimistic":
            return [{"confidence": confidence} for confidence in _GRID_CONFIDENCES]
        return super().default_grid(table, y)


def _places(labels: Any, classes: np.ndarray) -> np.ndarray:
    """Each label's place among the classes. One that is not there gets a place that no node predicts."""
    exact = {label: place for place, label in enumerate(classes.tolist())}
    alike = match(map(as_text, labels), [as_text(label) for label in classes])
    places = [exact.get(label, place) for label, place in zip(labels, alike)]
    if all(place is None for place in places):
        raise NearkinError(f"none of {listing(labels)} is among the classes, which are {listing(classes)}")
    return np.array([-1 if place is None else place for place in places])


def _weight_of_classes(wanted: Any, present: np.ndarray, codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    if isinstance(wanted, str):
        sizes = np.bincount(codes, minlength=len(present))
        return len(codes) / (np.count_nonzero(sizes) * sizes.clip(min=1))
    for weight in wanted.values():
        check_number("each class_weight", weight, 0)
    # A fold may lack a class, so a strange name is a mistake only if some class goes without a weight.
    strange = [label for label in wanted if label not in set(known.tolist())]
    if strange and any(label not in wanted for label in known.tolist()):
        raise NearkinError(f"class_weight names {listing(strange)}, but the classes are {listing(known)}")
    return np.array([wanted.get(label, 1) for label in present.tolist()], dtype=float)
