"""Start from a model of another task."""

from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral, Real
from typing import Annotated, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import ModelFileError, NearkinError, counted, listing, notify, quietly, quoted
from nearkin.adapt._corrections import Correction, correction_for
from nearkin.adapt._trust import TRUSTS, NewTask, choose_trust
from nearkin.data import (
    FLAT_KINDS,
    Data,
    Explanation,
    Learner,
    Params,
    Saved,
    Table,
    Vector,
    as_text,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    loaded_table,
    match_names,
    numeric_target,
    profile_of,
    require_two_classes,
    to_jsonable,
)
from nearkin.selection import (
    Blend,
    CostSensitive,
    Cutoff,
    Encoded,
    FeatureSelector,
    Folds,
    LogTarget,
    MetaLearner,
    inner_model,
    is_built_in,
    is_exact,
    is_pairwise,
    row_count,
    take_rows,
    unwrapped,
)
from nearkin.svm import shapley_values, typical_row


def _is_plain_wrapper(model: object) -> bool:
    """Whether it is a fitted wrapper whose inner model can read the same rows without it."""
    if not (isinstance(model, MetaLearner) and is_built_in(model) and model.__sklearn_is_fitted__()):
        return False
    inner = inner_model(model)
    if isinstance(model, LogTarget | Encoded):
        return False
    return not (isinstance(model, FeatureSelector) and isinstance(inner, Learner) and not is_exact(inner))


class Transfer(Learner):
    """Adapt a fitted model to a few rows of a new task, without the rows that it was trained on.

    A learner of the source's kind is fitted on the new rows. A logistic model, an SVM or any regressor learns
    a correction to `trust` times the source's scores, so that a penalty draws it towards the source and not
    towards zero. Any other classifier's probabilities are pooled with the source's, and so are those of
    a subclass, which is used only through `fit` and the methods that predict.

    The model reads the source's columns, and predicts the classes of the new rows, which may be new ones.

    Parameters
    ----------
    source : estimator
        A fitted or loaded nearkin classifier or regressor. It is never changed, and `clone` keeps it fitted.
    trust : float or None, default=None
        The weight of the source's scores, from 0, which ignores the source, to 1. None chooses it by
        cross-validation on the new rows.
    cv : int, str or splitter, default=5
        The folds on which the trust and the new learner's parameters are chosen.
    random_state : int or None, default=0
        The seed that assigns rows to folds.

    Attributes
    ----------
    trust_ : float
        The trust that was used.
    losses_ : dict
        The held-out log loss, or mean squared error, for each trust that was tried.
    learner_ : estimator
        The learner that was fitted on the new rows. On its own it is only a part of the model.
    classes_ : ndarray of shape (n_classes,)
        The classes of the new rows, if the source is a classifier.

    Examples
    --------
    >>> import nearkin as nk
    >>> old = nk.LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 2, 3])
    >>> Transfer(old).fit([[0, 0], [1, 0], [2, 0]], [10, 12, 14]).predict([[0, 1]]).round(3)
    array([13.])
    """

    # New rows are read under the source's schema, and not under one of their own.
    takes_tables = False

    classes_: np.ndarray
    trust_: Annotated[float, Saved(low=0, high=1)]
    losses_: Annotated[dict[float, float], Saved()]
    learner_: Annotated[Learner, Saved("model")]
    _source: Learner
    _inverse_temperature: Annotated[float, Saved("sharpness", above=0, finite=True)]
    _class_map: Annotated[np.ndarray, Saved("mix", finite=True)]
    _typical: Annotated[np.ndarray, Saved()]

    def __init__(
        self, source: Learner, *, trust: float | None = None, cv: Folds = 5, random_state: int | None = 0
    ) -> None:
        self.source = source
        self.trust = trust
        self.cv = cv
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> Params:
        """The source is fitted already, so its own parameters are not offered."""
        return super().get_params(deep=False)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.source, "__sklearn_tags__") and not isinstance(self.source, type):
            inner = deepcopy(get_tags(self.source))
            for name in ("estimator_type", "classifier_tags", "regressor_tags", "input_tags"):
                setattr(tags, name, getattr(inner, name))
        tags.target_tags.required = True
        return tags

    def _unwrapped(self) -> Learner:
        """The model that gives the source's scores: what a search, a selection or the like has fitted."""
        model = self.source
        while _is_plain_wrapper(model):
            if isinstance(model, CostSensitive):
                notify("the source's costs are not carried over; give costs for the new task if it has any")
            if isinstance(model, Cutoff) or hasattr(model, "predict_interval"):
                notify("the source's cut-off or intervals are not carried over; ask for them again")
            model = inner_model(model)
        if not isinstance(model, Learner) or not (is_classifier(model) or is_regressor(model)):
            given = quoted(model) if isinstance(model, str) else f"a {type(model).__name__}"
            raise NearkinError(
                f"the source must be one of nearkin's classifiers or regressors, not {given}; fit or load one"
            )
        if not model.__sklearn_is_fitted__():
            raise NearkinError(
                "the source is not fitted; fit it on the old task first, or load a saved model"
            )
        if is_pairwise(model) or not hasattr(model, "schema_"):
            raise NearkinError("the source does not read the rows of a table; choose one that does")
        if isinstance(getattr(model, "classes_", None), list):
            raise NearkinError("the source predicts several targets; choose one with a single target")
        return model

    def _trusts(self) -> tuple[float, ...]:
        if self.trust is None:
            return TRUSTS
        is_number = isinstance(self.trust, Real) and not isinstance(self.trust, bool)
        if not (is_number and 0 <= self.trust <= 1):
            raise NearkinError(
                f"trust must be a number from 0 to 1, or None to choose it, not {self.trust!r}"
            )
        return (float(self.trust),)

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Adapt the source to the new rows. X needs the columns that the source reads."""
        source, trusts = self._unwrapped(), self._trusts()
        task, classes = _new_task(source, X, y, sample_weight)
        origin = source
        while isinstance(origin, Transfer):
            origin = origin._source
        # The new rows are too few for several models, and a logarithm cannot take the source's errors.
        while isinstance(origin := unwrapped(origin), Blend):
            origin = origin.learners_[int(origin.weights_.argmax())]
        correction, all_rows = correction_for(origin, is_exact(source)), np.arange(len(task.y))
        learner = correction.template(origin)
        if self.trust is None and classes is not None and (task.places < 0).any():
            # The source alone could never predict a new class.
            trusts = tuple(filter(correction.own_weight, trusts))
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else 0
        with quietly():
            choice = choose_trust(task, correction, learner, trusts, task.splits(self.cv, seed))
        if refused := [f"{trust:g}" for trust, loss in choice.losses.items() if np.isnan(loss)]:
            notify(
                f"{type(learner).__name__} cannot learn the source's errors at a trust of {listing(refused)}"
            )
        self.learner_ = correction.fit(
            learner.with_params(choice.params), task.training_rows(all_rows), choice.trust
        )
        self.trust_, self.losses_, self._inverse_temperature = (
            choice.trust,
            choice.losses,
            choice.inverse_temperature,
        )
        # A copy, so that this model outlives a later fit of the source.
        self._source = copy(source)
        self._class_map, self._typical = task.class_map(all_rows), typical_row(task.table)
        self.__dict__.pop("classes_", None)
        if classes is not None:
            self.classes_ = classes
        self._set_columns(replace(task.table.schema, profile=profile_of(task.table)), task.table.positions)
        return self

    @property
    def _correction(self) -> Correction:
        return correction_for(self.learner_, is_exact(self._source))

    def _rows(self, X: Data) -> Data:
        """What the source and the new learner read of X."""
        check_is_fitted(self)
        return self.encode_rows(X) if is_exact(self._source) else X

    def _parts(self, rows: Data) -> tuple[np.ndarray, np.ndarray]:
        """What the source and the new rows add to the scores."""
        correction = self._correction
        own = correction.own_weight(self.trust_) * correction.scores(self.learner_, rows)
        if not self.trust_:
            return np.zeros_like(own), own
        return self.trust_ * _scores_of(self._source, rows) @ self._class_map, own

    def _scores(self, rows: Data) -> np.ndarray:
        return np.add(*self._parts(rows))

    def predict(self, X: Data) -> np.ndarray:
        """Return the predicted class or value for each row of X."""
        scores = self._scores(self._rows(X))
        return self.classes_[scores.argmax(axis=1)] if is_classifier(self) else scores[:, 0]

    @available_if(is_classifier)
    def predict_proba(self, X: Data) -> np.ndarray:
        """Return class probabilities in the order of `classes_`, calibrated on the held-out rows."""
        return self.predict_with_proba(X)[1]

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        scores = self._scores(self._rows(table))
        return self.classes_[scores.argmax(axis=1)], softmax(self._inverse_temperature * scores, axis=1)

    def score(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the accuracy of a classifier, or the R^2 of a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Split one row's prediction, or its log odds against the runner-up class, among the columns.

        The details say how much of it is the source's. Strings and other items give only that split,
        and so does a subclass.
        """
        query = self._one_row(X, row)
        is_encoded = is_exact(self._source)
        asked = query if is_encoded else take_rows(X, np.array([row % row_count(X)]))
        old, new = (part[0] for part in self._parts(asked))
        prediction, meaning, contrast = old[0] + new[0], "prediction", np.ones(1)
        if is_classifier(self):
            winner, rival = np.argsort(-(old + new), kind="stable")[:2]
            prediction, contrast = self.classes_[winner], np.zeros(len(old))
            contrast[[winner, rival]] = self._inverse_temperature, -self._inverse_temperature
            meaning = f"log odds of {quoted(prediction)} against {quoted(self.classes_[rival])}"
        origins = {"the source": float(old @ contrast), "the new rows": float(new @ contrast)}
        score = float((old + new) @ contrast)
        if query.items or not is_encoded:
            return Explanation(to_jsonable(prediction), score, meaning, 0.0, origins)
        base, parts, details = shapley_values(
            lambda rows: self._scores(rows) @ contrast, query, self._typical, False
        )
        return Explanation(
            to_jsonable(prediction),
            score,
            meaning,
            base,
            parts,
            to_jsonable(details | {"it comes from": origins}),
        )

    def model_size(self) -> tuple[int, str]:
        (own, unit), (old, old_unit) = self.learner_.model_size(), self._source.model_size()
        return own + old * (unit == old_unit and self.trust_ > 0), unit

    def summary(self) -> str:
        check_is_fitted(self)
        lines = [f"Transfer, with a trust of {self.trust_:g} in the source"]
        if len(self.losses_) > 1:
            lines.append(f"  trust   held-out {'log loss' if is_classifier(self) else 'mean squared error'}")
            lines += [f"  {trust:<6g}  {loss:.4g}" for trust, loss in self.losses_.items()]
        lines += [f"From the new rows, {self._correction.description}:", str(self.learner_)]
        return "\n".join([*lines, "The source:", str(self._source)] if self.trust_ else lines)

    def _before_save(self) -> None:
        with quietly():
            if self._unwrapped().schema_ is not self._source.schema_:
                raise ModelFileError(
                    "the source was fitted again after this transfer; fit the transfer again too"
                )

    def _after_load(self) -> None:
        super()._after_load()
        self._source = copy(self._unwrapped())
        if is_classifier(self):
            self.classes_ = self.learner_.classes_
        both = (self._source, self.learner_)
        fits = (
            self._class_map.shape == tuple(len(getattr(model, "classes_", [0])) for model in both)
            and all(is_classifier(model) == is_classifier(self) for model in both)
            and all(self.schema_.kinds == model.schema_.kinds for model in both)
            and all(np.isin(model.positions_, self.positions_).all() for model in both)
        )
        if not fits:
            raise ValueError("the new model does not fit its source")
        flat = [position for position in self.positions_ if self.schema_.kind(position) in FLAT_KINDS]
        loaded_table(self.schema_, flat, self._typical[None])


def _scores_of(source: Learner, rows: Data) -> np.ndarray:
    if isinstance(source, Transfer) and is_built_in(source):
        return source._scores(rows if isinstance(rows, Table) else source._rows(rows))
    return correction_for(source, is_exact(source)).scores(source, rows)


def _new_task(
    source: Learner, X: Data, y: Vector, sample_weight: Vector | None
) -> tuple[NewTask, np.ndarray | None]:
    """The task and its classes."""
    # A subclass's schema is that of whatever its `fit` made of the rows.
    is_encoded, is_weighted = is_exact(source), sample_weight is not None
    kinds = getattr(source, "kinds", None)
    try:
        table = source.encode_rows(X, learning=True) if is_encoded else learn_table(X, kinds)
    except NearkinError as error:
        raise NearkinError(f"the new rows do not suit the source: {error}") from None
    target, weights = checked_target(y, len(table)), checked_weights(sample_weight, len(table))
    kept = np.flatnonzero(weights)
    table, target, weights = table.take(kept), target[kept], weights[kept]
    rows = table if is_encoded else take_rows(X, kept)
    if table.schema.names is not None:
        names = getattr(X, "names", None) or getattr(X, "columns", ())
        given = [str(name) for name in names if isinstance(name, str)]
        if extra := [
            name for name, place in zip(given, match_names(given, table.schema.names)) if place is None
        ]:
            notify(f"left out {listing(extra)}: only the source's columns are read")
    scores = _scores_of(source, rows)
    if not is_classifier(source):
        if scores.shape[1] > 1:
            raise NearkinError(
                f"the source predicts {counted(scores.shape[1], 'target')}; choose one with one"
            )
        return NewTask(table, rows, numeric_target(target), weights, is_weighted, scores), None
    classes, codes = encode_classes(target)
    require_two_classes(classes)
    found = match_names(map(as_text, classes.tolist()), [*map(as_text, source.classes_.tolist())])
    places = np.array([-1 if place is None else place for place in found])
    if len(dropped := np.delete(source.classes_, places[places >= 0])):
        notify(f"no new row is of {listing(dropped)}, so that is never predicted; add rows to keep it")
    return NewTask(table, rows, target, weights, is_weighted, scores, codes, places), classes
