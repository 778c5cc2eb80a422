"""What a comparison may put around a learner."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor

import nearkin as nk
from nearkin.selection import Calibrated, LogTarget, is_skewed

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 2))
PRICES = np.exp(X @ [1, 0.5] + 0.1 * RANDOM.normal(size=300))
LABELS = np.where(X[:, 0] + RANDOM.normal(size=300) > 1, "yes", "no")


def test_a_log_target_agrees_with_scikit_learns():
    peer = TransformedTargetRegressor(nk.Ridge(), func=np.log, inverse_func=np.exp).fit(X, PRICES)
    model = LogTarget(nk.Ridge(), smearing=1.1).fit(X, PRICES)
    assert model.predict(X) == pytest.approx(1.1 * peer.predict(X).clip(PRICES.min(), PRICES.max()))
    with pytest.warns(nk.NearkinWarning, match="1 row is held to.*extrapolate=True"):
        assert model.predict([[99, 99]]) == pytest.approx(1.1 * PRICES.max())
    why = model.explain(X, 4)
    assert why.prediction == pytest.approx(1.1 * np.exp(why.base + sum(why.parts.values())))


def test_its_sweep_gives_the_predictions_of_refits():
    model, grid = LogTarget(nk.Ridge()), [{"learner__alpha": 1}, {"learner__alpha": 99, "smearing": 2}]
    for params, swept in zip(grid, model.sweep(grid, X[:200], PRICES[:200], None, X[200:]), strict=True):
        assert swept == pytest.approx(model.with_params(params).fit(X[:200], PRICES[:200]).predict(X[200:]))


def test_which_targets_are_skewed():
    assert [is_skewed(y) for y in (PRICES, PRICES - 1, X[:, 0] + 9, np.ones(5))] == [
        True,
        False,
        False,
        False,
    ]
    with pytest.raises(nk.NearkinError, match="above zero"):
        nk.learner("ridge", "regression", log_target=True).fit(X, X[:, 0])


def test_a_wrapper_offers_the_learners_attributes_and_parameters():
    model = pickle.loads(pickle.dumps(Calibrated(nk.KNeighborsClassifier(3)).fit(X, LABELS)))
    assert (model.n_samples_fit_, model.n_neighbors, model.get_params()["n_neighbors"]) == (300, 3, 3)
    assert clone(model).set_params(n_neighbors=9).fit(X, LABELS).kneighbors(X)[1].shape == (300, 9)
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize("agree", [False, True])
def test_kept_predictions_are_the_learners(agree):
    learner = nk.KNeighborsClassifier(1)
    model, new = Calibrated(learner, keep_predictions=True, agree=agree).fit(X, LABELS), X + 0.3
    assert model.predict(new).tolist() == clone(learner).fit(X, LABELS).predict(new).tolist()
    assert (model.classes_[model.predict_proba(new).argmax(axis=1)] == model.predict(new)).all() == agree
