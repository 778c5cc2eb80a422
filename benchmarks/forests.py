"""Random forests."""

import numpy as np
from sklearn import ensemble

import nearkin as nk
from benchmarks.harness import THREADS, agree, geometric_mean, race, show, target
from benchmarks.medium import MEDIUM, medium


def root_squared_error(split, model, X_test):
    """Of the targets or the class probabilities. One probability of zero would decide a forest's log loss."""
    if split.task == "regression":
        return split.loss(model, X_test)
    shares = model.predict_proba(X_test)
    return float(np.sqrt(((shares - np.eye(shares.shape[1])[split.y_test]) ** 2).sum(axis=1).mean()))


def race_forests(name):
    """nearkin gets the raw columns, and scikit-learn the categories as codes."""
    split = medium(name)
    (codes, test_codes), kind = split.as_codes(), "Regressor" if split.task == "regression" else "Classifier"
    ours, theirs = (
        getattr(home, f"RandomForest{kind}")(n_jobs=THREADS, random_state=0) for home in (nk, ensemble)
    )
    fits, _ = race(
        {"nearkin": lambda: ours.fit(split.X, split.y), "scikit-learn": lambda: theirs.fit(codes, split.y)},
        repeats=2,
        patience=4,
    )
    predictions, _ = race(
        {"nearkin": lambda: ours.predict(split.X_test), "scikit-learn": lambda: theirs.predict(test_codes)},
        repeats=3,
    )
    error = root_squared_error(split, ours, split.X_test) / root_squared_error(split, theirs, test_codes)
    agree(f"{name}: test error", error < 1.08)
    fit, predict = (times["scikit-learn"] / times["nearkin"] for times in (fits, predictions))
    show(name, fits, f"predicts {predict:.1f}x; error {error:.3f} of scikit-learn's")
    return fit, predict, error


def forests():
    """100 full trees on each of the medium tables"""
    fit, predict, error = map(geometric_mean, zip(*map(race_forests, MEDIUM)))
    target("fit against scikit-learn, geometric mean", fit, least=4)
    target("prediction against scikit-learn, geometric mean", predict, least=1)
    target("test error over scikit-learn's, geometric mean", error, most=1.01)


BENCHMARKS = {"forests": forests}
