"""Every kind of model gives its own answers in every runtime that can hold it."""

import functools

import exports
import pytest
from exports import TABLE, assert_same, new_rows, quietly, run_onnx, run_sql, sql_answers, training

import nearkin as nk
from nearkin import kernels as K
from nearkin.selection import Calibrated

DIALECTS = ("duckdb", "sqlite", "postgres")


def named(name, target, **params):
    params |= {"boosting": {"n_estimators": 25}, "forest": {"n_estimators": 8}}.get(name, {})
    return nk.learner(name, "regression" if target == "number" else "classification", **params), target


def wrapped(wrapper, name, target, *arguments, **options):
    return wrapper(named(name, target)[0], *arguments, cv=2, **options), target


def blend(target, *names):
    return nk.Blend([named(name, target)[0] for name in names], range(1, len(names) + 1), cv=2), target


CLASSES = ("two", "three")
IN_SQL = {
    **{
        f"{name}-{target}": named(name, target)
        for name in ("baseline", "tree", "rules", "forest", "bayes", "logistic", "boosting")
        for target in CLASSES
    },
    **{
        f"{name}-number": named(name, "number")
        for name in ("baseline", "tree", "forest", "linear", "ridge", "lasso", "boosting")
    },
    "full-tree": (nk.DecisionTreeClassifier(), "three"),
    "multiway-tree": (nk.DecisionTreeRegressor(categorical_split="multiway"), "number"),
    "unpruned-rules": named("rules", "three", pruning=False),
    "extra-trees": (nk.ExtraTreesClassifier(4, random_state=0), "two"),
    "one-against-rest": named("logistic", "three", multiclass="ovr"),
    "polynomial": named("ridge", "number", basis=3),
    "poisson": named("boosting", "number", loss="poisson"),
    "large-trees": named("boosting", "two", early_stopping=False, min_samples_leaf=1, max_leaf_nodes=100),
    "class-without-weight": named("boosting", "three", class_weight={-1: 0}),
    "log-target": named("ridge", "number", log_target=True, smearing=1.1),
    "linear-svm": named("svm", "three", kernel="linear", probability=True),
    "calibrated": wrapped(Calibrated, "bayes", "two"),
    "calibrated-agreeing": wrapped(Calibrated, "tree", "three", keep_predictions=True, agree=True),
    "cutoff": wrapped(nk.Cutoff, "logistic", "two", recall=0.9),
    "cutoff-three": wrapped(nk.Cutoff, "tree", "three", share=0.5, positive=7),
    "costs": wrapped(nk.CostSensitive, "logistic", "three", {(7, 20): 5, (-1, 7): 3}),
    "intervals": wrapped(nk.WithIntervals, "ridge", "number", 0.8),
    "blend": blend("three", "logistic", "boosting", "baseline"),
    "selector": wrapped(nk.FeatureSelector, "bayes", "two", "gain", n_features=3),
    "search": (nk.GridSearchCV(nk.learner("tree"), {"confidence": [0.1, 0.5]}, cv=2), "two"),
}
ONLY_IN_ONNX = {
    **{
        f"{name}-{target}": named(name, target)
        for name in ("knn", "svm", "kernel")
        for target in (*CLASSES, "number")
    },
    "one-neighbour": named("knn", "three", n_neighbors=1),
    "tied-votes": named("knn", "three", n_neighbors=6),
    "weighted-votes": named("knn", "two", weights="distance", n_neighbors=21),
    "all-neighbours": named("knn", "number", weights="inverse_square", n_neighbors=None),
    "learned-distance": named("knn", "three", metric="learned", weights="distance"),
    "svm-probability-two": named("svm", "two", probability=True),
    "svm-probability-three": named("svm", "three", probability=True, break_ties=True),
    "svm-against-rest": named("svm", "three", multiclass="ovr", probability=True),
    "svm-landmarks": named("svm", "three", landmarks=50),
    "svm-polynomial": named("svm", "two", kernel="poly", coef0=1),
    "svm-sigmoid": named("svm", "number", kernel="sigmoid"),
    "kernel-landmarks": named("kernel", "two", landmarks=50),
    "unscaled-kernel": (nk.KernelRidge(kernel=K.RBF(1000, 2.1)), "number"),
    "calibrated-svm": wrapped(Calibrated, "svm", "two"),
    "calibrated-svm-three": wrapped(Calibrated, "svm", "three", keep_predictions=True, agree=True),
    "cutoff-knn": wrapped(nk.Cutoff, "knn", "two", recall=0.7),
    "intervals-knn": wrapped(nk.WithIntervals, "knn", "number"),
    "blend-of-kernels": blend("two", "svm", "knn", "forest"),
    "blend-of-numbers": blend("number", "svm", "knn", "lasso"),
}


@functools.cache
def fitted(name):
    learner, target = (IN_SQL | ONLY_IN_ONNX)[name]
    X, y = training(target)
    return quietly(learner.fit, X, y), new_rows(X)


@pytest.mark.parametrize("name", [*IN_SQL, *ONLY_IN_ONNX])
def test_onnx_runtime_gives_the_models_answers(name, tmp_path):
    model, rows = fitted(name)
    result = nk.export(model, tmp_path / "model.onnx")
    assert result.checked_in == "ONNX Runtime"
    # The root of a squared distance near zero keeps only half of its digits.
    assert_same(run_onnx(result.path, rows), model, rows, 1e-6 if name.startswith("kernel") else 1e-9)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", IN_SQL)
def test_databases_give_the_models_answers(name, dialect, tmp_path, request):
    model, rows = fitted(name)
    nk.export(model, tmp_path / "model.sql", dialect=dialect, table=TABLE)
    columns = run_sql(dialect, (tmp_path / "model.sql").read_bytes().decode(), rows, request, TABLE)
    assert_same(sql_answers(columns), model, rows)


@pytest.mark.parametrize("count", [0, 1, 1500])
@pytest.mark.parametrize("name", ["knn-two", "baseline-two", "intervals"])
def test_a_graph_takes_any_number_of_rows(name, count, tmp_path):
    model, rows = fitted(name)[0], exports.frame(1500, 5)
    nk.export(model, tmp_path / "model.onnx")
    found = run_onnx(tmp_path / "model.onnx", rows.head(count))
    assert {len(values) for values in found.values()} == {count}
    if count:
        assert_same(found, model, rows.head(count))
