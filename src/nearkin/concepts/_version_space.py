"""The version space as an estimator."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import (
    NearkinError,
    counted,
    listing,
    notify,
    quoted,
    row_label,
    setting,
    unknown,
)
from nearkin.concepts._boxes import meets
from nearkin.concepts._examples import Batch, Examples
from nearkin.concepts._general import TooManyHypotheses
from nearkin.concepts._hypothesis import Hypothesis, as_hypothesis, printable
from nearkin.concepts._space import Space
from nearkin.data import (
    Explanation,
    Learner,
    Table,
    as_target,
    as_text,
    check_number,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    match,
    plain,
    report_left_out,
    require_flat_columns,
)

MOST_SPARSE_CELLS = 100_000_000
_MOST_SHOWN = 12


class VersionSpace(ClassifierMixin, Learner):
    """Keep every conjunction of categories and intervals that fits the examples.

    Two classes make one space, for the positive class; more make one each, against the rest. The
    boundaries are dicts with an entry for each class that has a space.

    Parameters
    ----------
    positive : which of two classes is the concept. None takes the last in sorted order ("yes", 1, True),
        but "+" before "-".
    max_general : the most hypotheses that `general_` may hold.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.

    >>> model = VersionSpace().fit([[1], [3], [4], [8]], ["no", "yes", "yes", "no"])
    >>> model.specific_, model.general_, model.hypothesis_
    ({'yes': <3 <= x0 <= 4>}, {'yes': [<1 < x0 < 8>]}, {'yes': <2 <= x0 <= 6>})
    >>> model.accepted_by([[3.5], [7], [9]]).tolist()
    ['all', 'some', 'none']
    """

    classes_: np.ndarray
    _examples: Examples
    _spaces: list[Space]
    _rows_given: int

    def __init__(self, *, positive: Any = None, max_general: int = 10_000, kinds: Any = None) -> None:
        self.positive = positive
        self.max_general = max_general
        self.kinds = kinds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # by definition, one stray positive stretches S
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. A row of weight zero is left out."""
        return self._learn(X, y, None, sample_weight, adding=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add one row or more. The model is then the one that `fit` gives on all rows so far.

        `classes` names classes that are still to come, so that a first, negative row is not taken for the
        concept.
        """
        return self._learn(X, y, classes, sample_weight, adding=self.__sklearn_is_fitted__())

    def _learn(self, X: Any, y: Any, coming: Any, sample_weight: Any, adding: bool) -> Self:
        check_number("max_general", self.max_general, 1, whole=True)
        table = self.encode_rows(X, learning=True) if adding else self._training_table(X)
        labels, weights = checked_target(y, len(table)), checked_weights(sample_weight, len(table))
        rows, given = np.flatnonzero(weights), self._rows_given if adding else 0
        known = [labels[rows], *([self.classes_] if adding else [])]
        classes = self._classes(known if coming is None else [*known, as_target(coming)])
        batch = Batch(_dense(table)[rows], labels[rows], weights[rows], rows + given)
        earlier = self._spaces if adding else []
        if adding and len(table.flat) > len(self.positions_):  # sparse rows have brought new columns
            widened = replace(self._examples.all(), values=_dense(self._rows().like(table)))
            self._take(table, Examples(widened, batch).all(), classes, [])
        else:
            self._take(table, batch, classes, earlier)
        self._rows_given = given + len(table)
        reported = {space.label for space in earlier if not space.is_consistent}
        broken = [space for space in self._spaces if not space.is_consistent and space.label not in reported]
        if broken:
            notify(f"{_conflict_text(broken)}, and is used as it is; {self._mend()}")
        return self

    def _training_table(self, X: Any) -> Table:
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
        if len(classes) == 1 and self.positive is not None and _place(self.positive, classes) is None:
            return self._classes([classes, as_target([self.positive])])
        return classes

    def _concepts(self, classes: np.ndarray) -> list[Any]:
        """The classes that get a space."""
        labels = classes.tolist()
        if self.positive is None:
            return labels if len(labels) > 2 else ["+"] if labels == ["+", "-"] else labels[-1:]
        place = _place(self.positive, classes)
        if place is None:
            raise unknown("positive class", self.positive, map(as_text, labels))
        if len(labels) > 2:
            raise NearkinError(
                f"positive chooses between two classes, but there are {len(labels)} ({listing(labels)}); "
                "leave it out to get a space for each"
            )
        return [labels[place]]

    def _take(self, table: Table, batch: Batch, classes: np.ndarray, earlier: list[Space]) -> None:
        concepts, spaces = self._concepts(classes), {space.label: space for space in earlier}
        # Nothing is refused past this point, so a refused batch leaves the model as it was.
        examples = self._examples if earlier else Examples()
        examples.add(batch)
        self._spaces = [
            spaces[label].after(batch)
            if label in spaces
            else Space(label, examples, table.is_category).after(examples.all())
            for label in concepts
        ]
        self._examples, self._is_category, self.classes_ = examples, table.is_category, classes
        self._remember(table.schema, table.flat)

    def _other_class(self) -> Any:
        return next(label for label in self.classes_.tolist() if label != self._spaces[0].label)

    def _mend(self) -> str:
        if len(self.classes_) == 2:
            other = Space(self._other_class(), self._examples, self._is_category).after(self._examples.all())
            if other.is_consistent:
                return f"if {quoted(other.label)} is the concept, give {setting('positive', other.label)}"
        return "check those rows, or use a learner that allows for noise, such as rules"

    def _readable(self, space: Space, box: np.ndarray | None) -> Hypothesis | None:
        if box is None:
            return None
        return as_hypothesis(box, self.schema_, self.positions_, is_specific=box is space.specific)

    def _fitted_spaces(self) -> list[Space]:
        check_is_fitted(self)
        return self._spaces

    @property
    def specific_(self) -> dict[Any, Hypothesis | None]:
        """S: the most specific hypothesis that accepts the class's rows; None until it has one."""
        return {space.label: self._readable(space, space.specific) for space in self._fitted_spaces()}

    @property
    def general_(self) -> dict[Any, list[Hypothesis]]:
        """G: the most general hypotheses that fit. Worked out on demand, and refused past `max_general`."""
        return {space.label: self._readable_general(self._general(space)) for space in self._fitted_spaces()}

    def _general(self, space: Space) -> np.ndarray:
        lists = map(self.schema_.categories.get, self.positions_.tolist())
        return space.general(
            [None if names is None else len(names) for names in lists], self.max_general, self._width
        )

    def _readable_general(self, boxes: np.ndarray) -> list[Hypothesis]:
        return [as_hypothesis(box, self.schema_, self.positions_, closed=False) for box in boxes]

    @property
    def hypothesis_(self) -> dict[Any, Hypothesis | None]:
        """The hypothesis between S and G that predicts; S if none fits."""
        return {space.label: self._readable(space, space.chosen) for space in self._fitted_spaces()}

    @property
    def consistent_(self) -> bool:
        """Whether every space has a hypothesis that fits all rows."""
        return all(space.is_consistent for space in self._fitted_spaces())

    @property
    def conflicts_(self) -> np.ndarray:
        """The rows, counted over all batches, that the S of another class accepts."""
        return _conflicts(self._fitted_spaces())

    def accepted_by(self, X: Any) -> np.ndarray:
        """For each row, whether "all", "some" or "none" of the hypotheses that fit accept it.

        With more than two classes there is a column for each, in the order of `classes_`.
        """
        rows, has_rest = _queries(self.encode_rows(X))
        answers = [space.accepted_by(rows, has_rest) for space in self._spaces]
        return np.column_stack(answers) if len(answers) > 1 else answers[0]

    def predict(self, X: Any) -> np.ndarray:
        """The class whose `hypothesis_` accepts the row; of several or none, the one with the nearest S."""
        rows, has_rest = _queries(self.encode_rows(X))
        if len(self._spaces) == 1:
            place = self.classes_.tolist().index(self._spaces[0].label)
            return self.classes_[
                np.where(self._spaces[0].accepts(rows, has_rest), place, len(self.classes_) - 1 - place)
            ]
        accepted = np.array([space.accepts(rows, has_rest) for space in self._spaces])
        places, unclear = accepted.argmax(axis=0), accepted.sum(axis=0) != 1
        rows, rejected = rows[unclear], ~accepted[:, unclear]
        distances = np.array([space.distances(rows) for space in self._spaces])
        impurities = np.broadcast_to([[-space.purity] for space in self._spaces], distances.shape)
        places[unclear] = np.lexsort((impurities, distances, rejected), axis=0)[0]
        return self.classes_[places]

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The conditions of `hypothesis_` that one row fails: each is a part of 1, and those it meets of 0.

        With more than two classes, the hypothesis is that of the predicted class.
        """
        query = self._one_row(X, row)
        prediction = self.predict(query).tolist()[0]
        space = next((space for space in self._spaces if space.label == prediction), self._spaces[0])
        agreement = "no hypothesis fits the training rows"
        if space.is_consistent:
            agreement = f"{space.accepted_by(*_queries(query))[0]} of the hypotheses that fit accept it"
        meaning = f"conditions for {quoted(space.label)} that the row fails ({agreement})"
        if space.chosen is None:
            return Explanation(prediction, 1.0, meaning, 1.0, {})
        hypothesis, parts, details = self._readable(space, space.chosen), {}, {}
        assert hypothesis is not None
        met = dict(zip(self.positions_.tolist(), meets(space.chosen, _dense(query)[0])))
        query = query.with_rest_listed()
        for position in query.flat.tolist():
            if (name := self.schema_.name(position)) in hypothesis:
                parts[name] = float(not met.get(position, False))
                details[name] = plain(
                    {"condition": hypothesis._text(name), "value": query.cells(position)[0]}
                )
        return Explanation(prediction, float(sum(parts.values())), meaning, 0.0, parts, details)

    def model_size(self) -> tuple[int, str]:
        return sum(len(hypothesis or ()) for hypothesis in self.hypothesis_.values()), "conditions"

    def summary(self) -> str:
        return "\n\n".join("\n".join(self._describe(space)) for space in self._spaces)

    def _describe(self, space: Space) -> Iterable[str]:
        labels = self._examples.all().labels
        positives = int((labels == space.label).sum())
        yield (
            f"Version space of {printable(space.label)}: {counted(positives, 'positive row')}, "
            f"{len(labels) - positives:,} negative"
        )
        yield f"most specific: {_shortened(self._readable(space, space.specific))}"
        if not space.is_consistent:
            yield _conflict_text([space])
            yield "predicts with: the most specific"
            return
        try:
            general = self._general(space)
        except TooManyHypotheses as refusal:
            yield f"most general:  not listed: {refusal}"
        else:
            lines = [*map(_shortened, self._readable_general(general[:_MOST_SHOWN]))] or ["nothing"]
            more = [f"and {len(general) - _MOST_SHOWN:,} more"] if len(general) > _MOST_SHOWN else []
            yield "most general:  " + "\n               ".join(lines + more)
        yield f"predicts with: {_shortened(self._readable(space, space.chosen))}"

    def _export(self) -> dict[str, Any]:
        kept = vars(self._examples.all()) | {"values": self._rows().values}
        return super()._export() | kept | {"classes": self.classes_, "rows_given": self._rows_given}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        check_number("max_general", self.max_general, 1, whole=True)
        table = Table.restore(self.schema_, {"flat": self.positions_, "values": state["values"], "items": {}})
        table.refuse_infinity()
        labels, weights = (
            checked_target(state["labels"], len(table)),
            checked_weights(state["weights"], len(table)),
        )
        numbers, given = np.asarray(state["numbers"], dtype=np.int64), int(state["rows_given"])
        if numbers.shape != labels.shape or (np.diff(numbers, prepend=-1, append=given) <= 0).any():
            raise ValueError("the row numbers do not fit the rows")
        classes = self._classes([as_target(state["classes"]), labels])
        if len(table.flat) == 0 or not np.array_equal(classes, state["classes"]):
            raise ValueError("the rows have no columns, or classes that are not listed")
        self._take(table, Batch(_dense(table), labels, weights, numbers), classes, [])
        self._rows_given = given


def _dense(table: Table) -> np.ndarray:
    rows, columns = table.values.shape
    if table.is_sparse and rows * columns > MOST_SPARSE_CELLS:
        raise NearkinError(
            f"a version space fills in sparse rows, and {rows:,} x {columns:,} is past its limit of "
            f"{MOST_SPARSE_CELLS:,} cells; give fewer rows or columns, or use rules"
        )
    return table.dense()


def _queries(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The listed columns, and which rows have entries in others."""
    return _dense(table), np.zeros(len(table), bool) if table.rest is None else np.diff(table.rest.indptr) > 0


def _place(label: Any, classes: np.ndarray) -> int | None:
    labels = classes.tolist()
    return labels.index(label) if label in labels else match([as_text(label)], [*map(as_text, labels)])[0]


def _conflicts(spaces: list[Space]) -> np.ndarray:
    return np.unique(np.concatenate([space.conflicts for space in spaces]))


def _conflict_text(spaces: list[Space]) -> str:
    rows = _conflicts(spaces)
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return (
        f"no hypothesis fits {listing(space.label for space in spaces)}: even the most specific accepts "
        f"{', '.join(map(row_label, rows[:5].tolist()))}{more} of another class"
    )


def _shortened(hypothesis: Hypothesis | None) -> str:
    if hypothesis is None or len(hypothesis) <= _MOST_SHOWN:
        return "nothing" if hypothesis is None else str(hypothesis)
    shown = " and ".join(map(hypothesis._text, islice(hypothesis, _MOST_SHOWN)))
    return f"{shown} and {counted(len(hypothesis) - _MOST_SHOWN, 'more condition')}"
