"""A weighted mean of a few models."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial, reduce
from textwrap import indent
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from nearkin._runtime import NearkinError, counted, printable, quietly, quoted
from nearkin.data import (
    FLAT_KINDS,
    NOT_SAVED,
    Conventions,
    Data,
    Explanation,
    Kind,
    KindOptions,
    Learner,
    Saved,
    Schema,
    SymbolicRow,
    Table,
    Vector,
    check_row,
    loaded_table,
    object_array,
    symbolic_answers,
    telling_words,
    to_jsonable,
)
from nearkin.selection._blend_weights import greedy_weights
from nearkin.selection._calibrated import Calibrated
from nearkin.selection._engine import held_out_responses
from nearkin.selection._estimators import fit_weighted
from nearkin.selection._exact import takes_tables
from nearkin.selection._fold import CandidateSet
from nearkin.selection._protocols import Estimator, Folds
from nearkin.selection._responses import PREDICTIONS, PROBABILITIES, Response
from nearkin.selection._rows import row_count, take_rows
from nearkin.selection._samples import Samples, single_target
from nearkin.symbolic import Answers, likeliest


@dataclass(eq=False, repr=False)
class Blend(Learner):
    """Predict the weighted mean of several models' predictions, or of their class probabilities.

    Unless the weights are given, they are chosen from cross-validated predictions by ensemble selection
    (Caruana et al. 2004), to lower the log loss or the squared error. At most four learners get any weight.

    Parameters
    ----------
    learners : list or dict
        Classifiers or regressors, or a dict or pairs that name them. Copies are fitted. A classifier without
        probabilities is calibrated.
    weights : array-like of shape (n_learners,), optional
        The weight of each learner. Only their ratios count.
    cv : int, splitter or iterable of splits, default=5
        The folds that give the held-out predictions.
    random_state : int, default=0
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of threads for the folds. The default is one for each core.

    Attributes
    ----------
    learners_ : list of estimator
        The learners that have any weight, fitted on all rows.
    names_ : list of str
        Their names.
    weights_ : ndarray of shape (n_members,)
        Their weights, which add up to 1.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, if the learners are classifiers.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:diabetes")
    >>> learners = {name: nk.learner(name, "regression") for name in ("ridge", "knn")}
    >>> model = Blend(learners).fit(X, y)
    >>> model.names_, bool(model.weights_[0] > model.weights_[1])
    (['ridge', 'knn'], True)
    """

    learners: Sequence[Any] | Mapping[str, Estimator] | Estimator
    weights: ArrayLike | None = None
    _: KW_ONLY
    cv: Folds = 5
    random_state: int | None = 0
    n_jobs: int | None = None

    # Those of the members, together.
    schema_: Annotated[Schema, NOT_SAVED] = field(init=False)
    positions_: Annotated[np.ndarray, NOT_SAVED] = field(init=False)
    learners_: Annotated[list[Learner], Saved(shape=("members",))] = field(init=False)
    names_: Annotated[list[str], Saved(shape=("members",))] = field(init=False)
    weights_: Annotated[np.ndarray, Saved(shape=("members",), above=0, high=1)] = field(init=False)
    # The row that explanations start from, in the flat columns. None if a member takes no tables.
    _typical: Annotated[np.ndarray | None, Saved(shape=(None,))] = field(init=False)

    @property
    def _named(self) -> list[tuple[str, Any]]:
        given: Any = self.learners
        if isinstance(given, Mapping):
            return [(str(name), each) for name, each in given.items()]
        listed = given if isinstance(given, list | tuple) else [given]
        is_pair = [isinstance(each, tuple) and len(each) == 2 for each in listed]
        return [(str(e[0]), e[1]) if pair else (type(e).__name__, e) for e, pair in zip(listed, is_pair)]

    @property
    def _templates(self) -> list[Estimator]:
        return [each for _, each in self._named if hasattr(each, "fit") and not isinstance(each, type)]

    @property
    def kinds(self) -> KindOptions | None:
        return next(filter(None, (getattr(each, "kinds", None) for each in self._templates)), None)

    @property
    def takes_tables(self) -> bool:  # type: ignore[override]
        return all(
            takes_tables(each) and (getattr(each, "kinds", None) == self.kinds) for each in self._templates
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "learners_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), [deepcopy(get_tags(each)) for each in self._templates]
        for name in ("estimator_type", "classifier_tags", "regressor_tags") if inner else ():
            setattr(tags, name, getattr(inner[0], name))
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        tags.input_tags.allow_nan = all(each.input_tags.allow_nan for each in inner)
        tags.input_tags.sparse = all(each.input_tags.sparse for each in inner)
        tags.target_tags.required = True
        return tags

    def _has_classes(self) -> bool:
        """`is_classifier`, without copying the members' tags for every prediction."""
        return "classes_" in vars(self) if self.__sklearn_is_fitted__() else is_classifier(self)

    def _check_params(self) -> None:
        templates = self._templates
        if not templates or len(templates) < len(self._named):
            raise NearkinError("learners must be a list of estimators, such as nearkin.learner makes")
        if {get_tags(each).estimator_type for each in templates} not in ({"classifier"}, {"regressor"}):
            raise NearkinError("a blend's learners must be all classifiers or all regressors")
        if self.weights is not None:
            weights = np.asarray(self.weights)
            is_valid = weights.shape == (len(templates),) and weights.dtype.kind in "iuf"
            if not (is_valid and np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise NearkinError(
                    f"weights needs a number, zero or more, for each of {counted(len(templates), 'learner')}"
                )

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, groups: Vector | None = None
    ) -> Self:
        """Choose the weights if they are not given, and fit the learners that have any.

        Parameters
        ----------
        X : table or list of items
            The rows to learn from.
        y : array-like of shape (n_rows,)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which counts in the fits and in the choice of the weights.
        groups : array-like of shape (n_rows,), optional
            The group of each row. The rows of a group stay in one fold.

        Returns
        -------
        self
        """
        self._check_params()
        samples = Samples(self._templates[0], X, single_target(y, row_count(X)), sample_weight)
        calibrated = partial(
            Calibrated, cv=self.cv if isinstance(self.cv, int | str) else 5, random_state=self.random_state
        )
        learners = [
            each if samples.classes is None or hasattr(each, "predict_proba") else calibrated(each)
            for each in self._templates
        ]
        weights = self._choose_weights(learners, samples, groups) if self.weights is None else self.weights
        weights = np.asarray(weights, np.float64)
        kept = np.flatnonzero(weights).tolist()
        models = [fit_weighted(clone(learners[i]), X, samples.given_y, samples.weights) for i in kept]
        return self._around([self._named[i][0] for i in kept], models, weights[kept], X)

    def _choose_weights(
        self, learners: list[Estimator], samples: Samples, groups: Vector | None
    ) -> np.ndarray:
        if len(learners) == 1:
            return np.ones(1)
        splits = samples.splitting(self.cv, self.random_state, groups).split(np.arange(samples.count))
        held_out, values = samples.held_out(splits), []
        response: Response = PREDICTIONS if samples.classes is None else PROBABILITIES
        for each in learners:
            [found] = held_out_responses(CandidateSet(each, samples), splits, response, self.n_jobs)
            assert found is not None
            is_class = response == PROBABILITIES
            values.append(
                found[np.arange(len(found)), held_out.truth] if is_class else found - held_out.truth
            )
        return greedy_weights(np.array(values), held_out.weights, "log" if is_class else "squared")

    def _around(self, names: list[str], models: list[Any], weights: np.ndarray, X: Data) -> Self:
        from nearkin.svm import typical_row

        self.names_, self.learners_, self.weights_, self._typical = (
            names,
            models,
            weights / weights.sum(),
            None,
        )
        self._mirror_members()
        if self._shares_table:
            with quietly():
                self._typical = typical_row(self.encode_rows(X))
        return self

    def _mirror_members(self) -> None:
        self._forget_earlier_fit()
        for name in ("classes_", "n_features_in_", "schema_", "positions_"):
            self.__dict__.pop(name, None)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(self.learners_[0], name):
                setattr(self, name, getattr(self.learners_[0], name))
        self._shares_table = False
        if all(isinstance(each, Learner) and hasattr(each, "schema_") for each in self.learners_):
            schemas = [each.schema_.inputs for each in self.learners_]
            positions = [each.schema_.input_positions(each.positions_) for each in self.learners_]
            self._set_columns(schemas[0], reduce(np.union1d, positions))
            self._shares_table = all(map(takes_tables, self.learners_)) and all(
                e == schemas[0] for e in schemas
            )

    def _follow(self, conventions: Conventions) -> None:
        super()._follow(conventions)
        for model in self.learners_:
            model._follow(conventions)

    def _outputs(self, X: Data) -> list[np.ndarray]:
        """Each member's predictions or probabilities."""
        self._check_fitted()
        X, outputs = self.encode_rows(X) if self._shares_table else X, list[np.ndarray]()
        for model in self.learners_:
            # Each would repeat the notices about rows that are not encoded yet.
            with quietly() if outputs and not self._shares_table else nullcontext():
                output = np.asarray(model.predict_proba(X) if self._has_classes() else model.predict(X))
            outputs.append(output if self._has_classes() else output.reshape(len(output)))
        return outputs

    def _mean(self, X: Data) -> np.ndarray:
        outputs = self._outputs(X)
        return reduce(np.add, map(np.multiply, self.weights_, outputs))

    def predict(self, X: Data) -> np.ndarray:
        """Return the likeliest class, or the mean prediction, for each row."""
        return self.predict_with_proba(X)[0] if self._has_classes() else self._mean(X)

    @available_if(_has_classes)
    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the mean probability of each class, in the order of `classes_`."""
        return self._mean(X)

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self._mean(table)
        return self.classes_[probabilities.argmax(axis=1)], probabilities

    def score(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the accuracy of a classifier, or the R^2 of a regressor."""
        return (ClassifierMixin if is_classifier(self) else RegressorMixin).score(self, X, y, sample_weight)

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Split one row's prediction, or the probability of its class, among the columns.

        The details say what each model gives. If a model is from another library, or the rows are series,
        trees or graphs, the parts are the models' shares instead.
        """
        check_row(row, row_count(X))
        query = (
            self._one_row(X, row)
            if self._typical is not None
            else take_rows(X, np.array([row % row_count(X)]))
        )
        outputs, meaning = np.array(self._outputs(query))[:, 0], "predicted value"
        prediction, winner = self.weights_ @ outputs, None
        if is_classifier(self):
            winner = int(prediction.argmax())
            prediction, outputs = self.classes_[winner], outputs[:, winner]
            meaning = f"probability of {quoted(prediction)}"
        names = [f"{name} ({weight:.0%})" for name, weight in zip(self.names_, self.weights_)]
        names = [
            name if names.count(name) == 1 else f"{place + 1}. {name}" for place, name in enumerate(names)
        ]
        shares = dict(zip(names, (self.weights_ * outputs).tolist()))
        why = Explanation(to_jsonable(prediction), float(self.weights_ @ outputs), meaning, 0.0, shares)
        if not isinstance(query, Table) or self._typical is None:
            return why
        if any(query.schema.kind(position) is not Kind.TEXT for position in query.items):
            return why
        with quietly():
            why = self._by_column(replace(why, parts={}), query, self._typical, winner)
        return replace(why, details=why.details | {"each model gives": dict(zip(names, outputs.tolist()))})

    def _by_column(
        self, why: Explanation, query: Table, typical: np.ndarray, winner: int | None
    ) -> Explanation:
        """Shapley values of the flat columns, after the texts are added to a typical row without any."""
        from nearkin.svm import shapley_values

        def scores(rows: Table, items: Mapping[int, np.ndarray] = query.items) -> np.ndarray:
            repeated = {position: cells.repeat(len(rows)) for position, cells in items.items()}
            mean = self._mean(replace(rows, items=repeated))
            return mean if winner is None else mean[:, winner]

        base, parts, details = shapley_values(scores, query, typical, False)
        items, schemas = dict(query.items), [each.schema_ for each in self.learners_]
        for position, [text] in query.items.items():
            items[position] = object_array([None])
            without = float(scores(query.with_values(typical[None].copy()), items)[0])
            name = query.schema.name(position)
            for words in filter(
                None, (telling_words(each, position, text, why.prediction) for each in schemas)
            ):
                name = f"{name}: {words.listed}"
                details[words.title] = words.parts
                break
            parts[name], base = base - without, without
        parts = dict(sorted(parts.items(), key=lambda item: -abs(item[1])))
        return replace(why, base=base, parts=parts, details=to_jsonable(details))

    def _symbolic(self, row: SymbolicRow) -> Answers:
        for model in self.learners_:
            if not hasattr(model, "schema_"):  # and so neither has the blend
                return symbolic_answers(model, row)
        members = [symbolic_answers(model, row) for model in self.learners_]
        outputs = [each.probabilities if self._has_classes() else each.prediction for each in members]
        mean = reduce(operator.add, map(operator.mul, outputs, self.weights_))
        return likeliest(mean) if self._has_classes() else Answers(mean)

    def model_size(self) -> tuple[int, str]:
        return len(self.learners_), "models"

    def summary(self) -> str:
        members = list(zip(map(printable, self.names_), self.weights_, self.learners_))
        shares = " + ".join(f"{weight:.0%} {name}" for name, weight, _ in members)
        texts = [f"{name}:\n{indent(str(model), '  ')}" for name, _, model in members]
        return "\n\n".join([f"Blend of {counted(len(members), 'model')}: {shares}", *texts])

    def _after_load(self) -> None:
        if not self.learners_ or not np.isclose(self.weights_.sum(), 1):
            raise ValueError("the weights do not add up to 1")
        self._mirror_members()
        method = "predict_proba" if is_classifier(self) else "predict"
        classes = np.asarray(getattr(self, "classes_", ()))
        for each in self.learners_:
            is_alike = is_classifier(each) == is_classifier(self) and hasattr(each, method)
            if not is_alike or not np.array_equal(getattr(each, "classes_", ()), classes):
                raise ValueError("the models do not predict the same thing")
        if self._typical is not None:
            flat = [p for p in self.positions_.tolist() if self.schema_.kind(p) in FLAT_KINDS]
            loaded_table(self.schema_, flat, self._typical[None])


def blend_of(wrapper: Blend, models: list[Any], X: Data) -> Blend:
    """A blend whose weights are given, as if it had fitted these models on X."""
    names = [name for name, _ in wrapper._named]
    return wrapper._around(names, models, np.asarray(wrapper.weights, np.float64), X)
