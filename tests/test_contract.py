"""What every estimator promises. They are discovered, so a new one cannot be forgotten."""

import datetime
import inspect
import pickle
from unittest import mock

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk
from nearkin.catalogue import BY_CLASS_NAME, CATALOGUE
from nearkin.data._learner import Learner
from nearkin.neighbors._search import Search
from nearkin.svm._expansion import KernelSums
from nearkin.svm._learned_base import LearnedKernelRidge

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "size": pl.Series(
            np.where(RANDOM.random(60) < 0.1, np.nan, RANDOM.normal(size=60)), nan_to_null=True
        ),
        "colour <b>": RANDOM.choice(["red", "green", "blue", None], 60).tolist(),
        "day": [
            datetime.date(2024, 1, 1) + datetime.timedelta(int(n)) for n in RANDOM.integers(300, size=60)
        ],
    }
)
VALUES = FRAME["size"].fill_null(0).to_numpy() + (FRAME["colour <b>"] == "red").fill_null(False).to_numpy()
LABELS = np.array(["low", "middle", "high"])[np.digitize(VALUES, [-0.2, 0.8])]


def build(cls):
    if cls.__module__.startswith("nearkin.forests"):
        return cls(10)
    first = next(iter(inspect.signature(cls).parameters.values()), None)
    if first is None or first.default is not first.empty:
        return cls()
    inner = nk.LogisticRegression(scale="zscore")
    if cls is nk.Cutoff:
        return cls(inner, recall=0.9)
    if cls is nk.WithIntervals:
        return cls(nk.Ridge(scale="zscore"), 0.5, cv=3)
    if first.name == "source":
        return cls(inner.fit(FRAME, LABELS))
    return cls(inner, {"C": [0.1, 1]}, cv=2) if cls is nk.GridSearchCV else cls(inner)


CLASSES = [
    each for name in nk.__all__ if inspect.isclass(each := getattr(nk, name)) and issubclass(each, Learner)
]
CLASSES += [entry.import_class() for name, entry in BY_CLASS_NAME.items() if name not in nk.__all__]
# The recommender takes pairs, not tables.
ESTIMATORS = [build(cls) for cls in CLASSES if cls is not nk.NeighborRecommender]
PREDICTORS = [estimator for estimator in ESTIMATORS if hasattr(estimator, "predict")]
NAMED = [nk.learner(name, task) for task, recipes in CATALOGUE.items() for name in recipes]


def name_of(estimator):
    return type(estimator).__name__


def excused(estimator):
    if getattr(estimator, "bootstrap", False):
        reason = "copies of a row make the bootstrap larger, as in scikit-learn's own forests"
    elif isinstance(estimator, nk.BoostedTreesClassifier | nk.BoostedTreesRegressor | LearnedKernelRidge):
        reason = "copies of a row are drawn and held out one by one"
    elif isinstance(estimator, nk.KNeighborsClassifier | nk.KNeighborsRegressor | nk.SVC | nk.SVR):
        reason = "a weight multiplies a vote or a bound, and does not copy the row"
    elif isinstance(estimator, nk.Cutoff):
        return {"check_classifiers_train": "the class that meets a goal need not be the likeliest"}
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


# A transfer takes only its source's columns, not any table.
@parametrize_with_checks([e for e in ESTIMATORS if not hasattr(e, "source")], expected_failed_checks=excused)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def target_for(estimator):
    return LABELS if is_classifier(estimator) else VALUES


@pytest.fixture(params=[*PREDICTORS, *NAMED], ids=name_of)
def model(request):
    return clone(request.param).fit(FRAME, target_for(request.param))


def answers(model, X):
    methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(model, name)]
    return [getattr(model, name)(X).tolist() for name in methods]


def test_it_survives_a_model_file_and_a_pickle(model, tmp_path):
    nk.save(model, tmp_path / "model.nk")
    for copy in (nk.load(tmp_path / "model.nk"), pickle.loads(pickle.dumps(model))):
        assert answers(copy, FRAME) == answers(model, FRAME)
        assert str(copy) == str(model)
        assert copy.explain(FRAME, 3) == model.explain(FRAME, 3)


@pytest.mark.parametrize(
    "learner",
    [*(e for e in PREDICTORS if hasattr(e, "predict_proba")), nk.SVC(probability=True, scale="zscore")],
    ids=name_of,
)
def test_classes_and_probabilities_come_together_as_they_do_apart(learner):
    model = clone(learner).fit(FRAME, LABELS)
    together = model.predict_with_proba(model.encode_rows(FRAME))
    assert [part.tolist() for part in together] == answers(model, FRAME)[:2]


@pytest.mark.parametrize(
    ("learner", "owner", "work"),
    [(nk.KNeighborsClassifier(), Search, "run"), (nk.SVC(probability=True), KernelSums, "__call__")],
    ids=["knn", "svm"],
)
def test_classes_and_probabilities_share_one_pass(learner, owner, work):
    model = clone(learner).fit(FRAME, LABELS)
    with mock.patch.object(owner, work, autospec=True, side_effect=getattr(owner, work)) as spy:
        model.predict_with_proba(model.encode_rows(FRAME))
    assert spy.call_count == 1


def test_columns_are_matched_by_name(model):
    assert answers(model, FRAME.select(reversed(FRAME.columns)).with_columns(extra=1)) == answers(
        model, FRAME
    )


def test_an_unseen_category_gets_a_prediction_and_one_warning(model):
    with pytest.warns(nk.NearkinWarning, match=r"'colour <b>'.*'pink' \(2 rows\)") as caught:
        predicted = model.predict(FRAME[:2].with_columns(pl.lit("pink").alias("colour <b>")))
    assert len(caught) == 1
    assert np.isin(predicted, LABELS).all() if is_classifier(model) else np.isfinite(predicted).all()


def test_an_explanation_adds_up(model):
    predicted = model.predict(FRAME)
    for row in range(0, 60, 7):
        why = model.explain(FRAME, row)
        assert why.prediction == pytest.approx(predicted[row])
        assert why.base + sum(why.parts.values()) == pytest.approx(why.score, abs=1e-8)


def test_a_notebook_shows_its_text_as_text(model):
    shown = model._repr_mimebundle_()
    assert shown["text/plain"] == str(model)
    assert "<b>" not in shown["text/html"]


@pytest.mark.parametrize("learner", NAMED, ids=name_of)
def test_its_sweep_gives_the_scores_of_refits(learner):
    y, (train, test) = target_for(learner), (slice(45), slice(45, None))
    learner = clone(learner).set_params(
        **{name: 0 for name in learner.get_params() if name == "random_state"}
    )
    grid = nk.GridSearchCV(learner, cv=2, refit=False).fit(FRAME, y).cv_results_["params"]
    swept = learner.sweep(grid, FRAME[train], y[train], None, FRAME[test])
    for candidate, answer in zip(grid, swept, strict=True):
        refit = clone(learner).set_params(**candidate).fit(FRAME[train], y[train]).predict(FRAME[test])
        assert answer.tolist() == (
            refit.tolist() if is_classifier(learner) else pytest.approx(refit, abs=0.02)
        )
