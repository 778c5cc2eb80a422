"""The version space as an estimator."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Annotated, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import (
    NearkinError,
    counted,
    listing,
    notify,
    printable,
    quoted,
    row_label,
    setting,
    unknown,
)
from nearkin.concepts._boxes import meets
from nearkin.concepts._concept import ConceptSpace
from nearkin.concepts._examples import ExampleBatch, TrainingExamples
from nearkin.concepts._general import TooManyHypotheses
from nearkin.concepts._hypothesis import Hypothesis, as_hypothesis
from nearkin.data import (
    ClassLabels,
    Data,
    Explanation,
    KindOptions,
    Learner,
    Saved,
    Table,
    Vector,
    as_target,
    as_text,
    check_number,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    loaded_table,
    match_names,
    report_left_out,
    require_flat_columns,
    to_jsonable,
)

MOST_SPARSE_CELLS = 100_000_000
_MOST_SHOWN = 12


class VersionSpace(ClassifierMixin, Learner):
    """Learn a concept by keeping every conjunction of categories and intervals that fits the examples.

    This is Mitchell's candidate elimination. The hypotheses that fit lie between a most specific one, S, and
    a set of most general ones, G. Two classes make one version space, for the positive class. More classes
    make one each, against the rest. The boundaries are dicts with an entry for each class that has a space.

    Parameters
    ----------
    positive : class label, optional
        Which of two classes is the concept. By default it is the last in sorted order ("yes", 1, True),
        except that "+" is chosen over "-".
    max_general : int, default=10000
        The most hypotheses that `general_` may hold.
    kinds : dict, optional
        Maps columns to kinds where the data does not tell, such as ``{"zip": "category"}``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    specific_ : dict of class to Hypothesis or None
        The specific boundary S, or None until the class has a row.
    general_ : dict of class to list of Hypothesis
        The general boundary G, which is computed when it is first read.
    hypothesis_ : dict of class to Hypothesis or None
        The hypothesis that makes the predictions, halfway between S and the negative rows.
    consistent_ : bool
        Whether every space has a hypothesis that fits all the rows.
    conflicts_ : ndarray of int
        The training rows that the S of another class accepts.

    Examples
    --------
    >>> model = VersionSpace().fit([[1], [3], [4], [8]], ["no", "yes", "yes", "no"])
    >>> model.specific_, model.general_, model.hypothesis_
    ({'yes': <3 <= x0 <= 4>}, {'yes': [<1 < x0 < 8>]}, {'yes': <2 <= x0 <= 6>})
    >>> model.accepted_by([[3.5], [7], [9]]).tolist()
    ['all', 'some', 'none']
    """

    classes_: ClassLabels
    _rows_given: Annotated[int, Saved()]
    _examples: TrainingExamples
    _spaces: list[ConceptSpace]

    def __init__(
        self, *, positive: Hashable = None, max_general: int = 10_000, kinds: KindOptions | None = None
    ) -> None:
        self.positive = positive
        self.max_general = max_general
        self.kinds = kinds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # by definition, one stray positive stretches S
        return tags

    def _check_params(self) -> None:
        check_number("max_general", self.max_general, 1, whole=True)

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Learn from these rows alone. A row of weight zero is left out."""
        return self._learn(X, y, None, sample_weight, adding=False)

    def partial_fit(
        self, X: Data, y: Vector, classes: Vector | None = None, sample_weight: Vector | None = None
    ) -> Self:
        """Add one row or more. The model is then the one that `fit` gives on all rows so far.

        `classes` names classes that are still to come, so that a first, negative row is not taken for the
        concept.
        """
        return self._learn(X, y, classes, sample_weight, adding=self.__sklearn_is_fitted__())

    def _learn(
        self, X: Data, y: Vector, coming: Vector | None, sample_weight: Vector | None, adding: bool
    ) -> Self:
        self._check_params()
        table = self.encode_rows(X, learning=True) if adding else self._training_table(X)
        labels, weights = checked_target(y, len(table)), checked_weights(sample_weight, len(table))
        rows, given = np.flatnonzero(weights), self._rows_given if adding else 0
        known = [labels[rows], *([self.classes_] if adding else [])]
        classes = self._classes(known if coming is None else [*known, as_target(coming)])
        batch = ExampleBatch(_dense(table)[rows], labels[rows], weights[rows], rows + given)
        earlier = self._spaces if adding else []
        if adding and len(table.flat) > len(self.positions_):  # sparse rows have brought new columns
            widened = replace(self._examples.all(), values=_dense(self._rows().like(table)))
            self._add_rows(table, TrainingExamples(widened, batch).all(), classes, [])
        else:
            self._add_rows(table, batch, classes, earlier)
        self._rows_given = given + len(table)
        reported = {space.label for space in earlier if not space.is_consistent}
        broken = [space for space in self._spaces if not space.is_consistent and space.label not in reported]
        if broken:
            notify(f"{_conflict_text(broken)}, and is used as it is; {self._advice()}")
        return self

    def _training_table(self, X: Data) -> Table:
        table = learn_table(X, self.kinds)
        report_left_out(table, table.flat)
        require_flat_columns(table, "a version space")
        return table.without_items()

    def _rows(self) -> Table:
        """The rows learned from, sparse if the schema is compact."""
        values = self._examples.all().values
        return Table(
            self.schema_, self.positions_, sparse.csr_matrix(values) if self.schema_.is_compact else values
        )

    def _classes(self, parts: list[np.ndarray]) -> np.ndarray:
        parts = [encode_classes(part)[0] for part in parts if len(part)]
        if len({isinstance(part[0], str) for part in parts}) > 1:
            found = listing(label for part in parts for label in part)
            raise NearkinError(f"the classes ({found}) mix text and numbers; give them all in one way")
        classes = encode_classes(np.concatenate(parts))[0]
        if len(classes) == 1 and self.positive is not None and _class_index(self.positive, classes) is None:
            return self._classes([classes, as_target([self.positive])])
        return classes

    def _concepts(self, classes: np.ndarray) -> list[Hashable]:
        """The classes that get a space."""
        labels = classes.tolist()
        if self.positive is None:
            return labels if len(labels) > 2 else ["+"] if labels == ["+", "-"] else labels[-1:]
        place = _class_index(self.positive, classes)
        if place is None:
            raise unknown("positive class", self.positive, map(as_text, labels))
        if len(labels) > 2:
            raise NearkinError(
                f"positive chooses between two classes, but there are {len(labels)} ({listing(labels)}); "
                "leave it out to get a space for each"
            )
        return [labels[place]]

    def _add_rows(
        self, table: Table, batch: ExampleBatch, classes: np.ndarray, earlier: list[ConceptSpace]
    ) -> None:
        concepts, spaces = self._concepts(classes), {space.label: space for space in earlier}
        # Nothing is refused past this point, so a refused batch leaves the model as it was.
        examples = self._examples if earlier else TrainingExamples()
        examples.add(batch)
        self._spaces = [
            spaces[label].updated(batch)
            if label in spaces
            else ConceptSpace(label, examples, table.is_category).updated(examples.all())
            for label in concepts
        ]
        self._examples, self._is_category, self.classes_ = examples, table.is_category, classes
        self._set_columns(table.schema, table.flat)

    def _other_class(self) -> Hashable:
        return next(label for label in self.classes_.tolist() if label != self._spaces[0].label)

    def _advice(self) -> str:
        if len(self.classes_) == 2:
            other = ConceptSpace(self._other_class(), self._examples, self._is_category).updated(
                self._examples.all()
            )
            if other.is_consistent:
                return f"if {quoted(other.label)} is the concept, give {setting('positive', other.label)}"
        return "check those rows, or use a learner that allows for noise, such as rules"

    def _as_hypothesis(self, space: ConceptSpace, box: np.ndarray | None) -> Hypothesis | None:
        if box is None:
            return None
        return as_hypothesis(box, self.schema_, self.positions_, is_specific=box is space.specific)

    def _fitted_spaces(self) -> list[ConceptSpace]:
        check_is_fitted(self)
        return self._spaces

    @property
    def specific_(self) -> dict[Hashable, Hypothesis | None]:
        """S: the most specific hypothesis that accepts the class's rows; None until it has one."""
        return {space.label: self._as_hypothesis(space, space.specific) for space in self._fitted_spaces()}

    @property
    def general_(self) -> dict[Hashable, list[Hypothesis]]:
        """G: the most general hypotheses that fit. Worked out on demand, and refused past `max_general`."""
        return {space.label: self._as_hypotheses(self._general(space)) for space in self._fitted_spaces()}

    def _general(self, space: ConceptSpace) -> np.ndarray:
        lists = map(self.schema_.categories.get, self.positions_.tolist())
        return space.general(
            [None if names is None else len(names) for names in lists], self.max_general, self._width
        )

    def _as_hypotheses(self, boxes: np.ndarray) -> list[Hypothesis]:
        return [as_hypothesis(box, self.schema_, self.positions_, closed=False) for box in boxes]

    @property
    def hypothesis_(self) -> dict[Hashable, Hypothesis | None]:
        """The hypothesis between S and G that predicts; S if none fits."""
        return {space.label: self._as_hypothesis(space, space.hypothesis) for space in self._fitted_spaces()}

    @property
    def consistent_(self) -> bool:
        """Whether every space has a hypothesis that fits all rows."""
        return all(space.is_consistent for space in self._fitted_spaces())

    @property
    def conflicts_(self) -> np.ndarray:
        """The rows, counted over all batches, that the S of another class accepts."""
        return _conflicts(self._fitted_spaces())

    def accepted_by(self, X: Data) -> np.ndarray:
        """For each row, whether "all", "some" or "none" of the hypotheses that fit accept it.

        With more than two classes there is a column for each, in the order of `classes_`.
        """
        rows, has_unlisted = _query_rows(self.encode_rows(X))
        answers = [space.accepted_by(rows, has_unlisted) for space in self._spaces]
        return np.column_stack(answers) if len(answers) > 1 else answers[0]

    def predict(self, X: Data) -> np.ndarray:
        """The class whose `hypothesis_` accepts the row; of several or none, the one with the nearest S."""
        rows, has_unlisted = _query_rows(self.encode_rows(X))
        if len(self._spaces) == 1:
            place = self.classes_.tolist().index(self._spaces[0].label)
            return self.classes_[
                np.where(self._spaces[0].accepts(rows, has_unlisted), place, len(self.classes_) - 1 - place)
            ]
        accepted = np.array([space.accepts(rows, has_unlisted) for space in self._spaces])
        places, unclear = accepted.argmax(axis=0), accepted.sum(axis=0) != 1
        rows, rejected = rows[unclear], ~accepted[:, unclear]
        distances = np.array([space.distances(rows) for space in self._spaces])
        impurities = np.broadcast_to([[-space.purity] for space in self._spaces], distances.shape)
        places[unclear] = np.lexsort((impurities, distances, rejected), axis=0)[0]
        return self.classes_[places]

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """The conditions of `hypothesis_` that one row fails: each is a part of 1, and those it meets of 0.

        With more than two classes, the hypothesis is that of the predicted class.
        """
        query = self._one_row(X, row)
        prediction = self.predict(query).tolist()[0]
        space = next((space for space in self._spaces if space.label == prediction), self._spaces[0])
        agreement = "no hypothesis fits the training rows"
        if space.is_consistent:
            agreement = f"{space.accepted_by(*_query_rows(query))[0]} of the hypotheses that fit accept it"
        meaning = f"conditions for {quoted(space.label)} that the row fails ({agreement})"
        if space.hypothesis is None:
            return Explanation(prediction, 1.0, meaning, 1.0, {})
        hypothesis, parts, details = self._as_hypothesis(space, space.hypothesis), {}, {}
        assert hypothesis is not None
        met = dict(zip(self.positions_.tolist(), meets(space.hypothesis, _dense(query)[0])))
        query = query.with_rest_listed()
        for position in query.flat.tolist():
            if (name := self.schema_.name(position)) in hypothesis:
                parts[name] = float(not met.get(position, False))
                details[name] = to_jsonable(
                    {"condition": hypothesis._condition_text(name), "value": query.cells(position)[0]}
                )
        return Explanation(prediction, float(sum(parts.values())), meaning, 0.0, parts, details)

    def model_size(self) -> tuple[int, str]:
        return sum(len(hypothesis or ()) for hypothesis in self.hypothesis_.values()), "conditions"

    def summary(self) -> str:
        return "\n\n".join("\n".join(self._describe(space)) for space in self._spaces)

    def _describe(self, space: ConceptSpace) -> Iterable[str]:
        labels = self._examples.all().labels
        positives = int((labels == space.label).sum())
        yield (
            f"Version space of {printable(space.label)}: {counted(positives, 'positive row')}, "
            f"{len(labels) - positives:,} negative"
        )
        yield f"most specific: {_shortened(self._as_hypothesis(space, space.specific))}"
        if not space.is_consistent:
            yield _conflict_text([space])
            yield "predicts with: the most specific"
            return
        try:
            general = self._general(space)
        except TooManyHypotheses as refusal:
            yield f"most general:  not listed: {refusal}"
        else:
            lines = [*map(_shortened, self._as_hypotheses(general[:_MOST_SHOWN]))] or ["nothing"]
            more = [f"and {len(general) - _MOST_SHOWN:,} more"] if len(general) > _MOST_SHOWN else []
            yield "most general:  " + "\n               ".join(lines + more)
        yield f"predicts with: {_shortened(self._as_hypothesis(space, space.hypothesis))}"

    @property
    def _saved_rows(self) -> Annotated[ExampleBatch, Saved(inline=True)]:
        """A file keeps only the examples, and the spaces are learned from them again."""
        return replace(self._examples.all(), values=self._rows().values)

    @_saved_rows.setter
    def _saved_rows(self, rows: ExampleBatch) -> None:
        table = loaded_table(self.schema_, self.positions_, rows.values)
        labels, weights = checked_target(rows.labels, len(table)), checked_weights(rows.weights, len(table))
        if rows.row_numbers[-1] >= self._rows_given:
            raise ValueError("the row numbers do not fit the rows")
        classes = self._classes([as_target(self.classes_), labels])
        if len(table.flat) == 0 or not np.array_equal(classes, self.classes_):
            raise ValueError("the rows have no columns, or classes that are not listed")
        self._add_rows(table, ExampleBatch(_dense(table), labels, weights, rows.row_numbers), classes, [])


def _dense(table: Table) -> np.ndarray:
    rows, columns = table.values.shape
    if table.is_sparse and rows * columns > MOST_SPARSE_CELLS:
        raise NearkinError(
            f"a version space fills in sparse rows, and {rows:,} x {columns:,} is past its limit of "
            f"{MOST_SPARSE_CELLS:,} cells; give fewer rows or columns, or use rules"
        )
    return table.dense()


def _query_rows(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The listed columns, and which rows have entries in others."""
    return _dense(table), np.zeros(len(table), bool) if table.rest is None else np.diff(table.rest.indptr) > 0


def _class_index(label: Hashable, classes: np.ndarray) -> int | None:
    labels = classes.tolist()
    return (
        labels.index(label) if label in labels else match_names([as_text(label)], [*map(as_text, labels)])[0]
    )


def _conflicts(spaces: list[ConceptSpace]) -> np.ndarray:
    return np.unique(np.concatenate([space.conflicts for space in spaces]))


def _conflict_text(spaces: list[ConceptSpace]) -> str:
    rows = _conflicts(spaces)
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return (
        f"no hypothesis fits {listing(space.label for space in spaces)}: even the most specific accepts "
        f"{', '.join(map(row_label, rows[:5].tolist()))}{more} of another class"
    )


def _shortened(hypothesis: Hypothesis | None) -> str:
    if hypothesis is None or len(hypothesis) <= _MOST_SHOWN:
        return "nothing" if hypothesis is None else str(hypothesis)
    shown = " and ".join(map(hypothesis._condition_text, islice(hypothesis, _MOST_SHOWN)))
    return f"{shown} and {counted(len(hypothesis) - _MOST_SHOWN, 'more condition')}"
