"""Kernel ridge under the learned kernel."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import nearkin as nk
from nearkin.svm._calibration import calibrate

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2700, 6))
SIGNAL = np.sin(2 * X[:, 1]) + X[:, 4]
VALUES = SIGNAL + 0.2 * RANDOM.normal(size=2700)
CHANCES = expit(2 * SIGNAL - 1)
LABELS = np.where(RANDOM.random(2700) < CHANCES, "yes", "no")


def test_the_regressor_is_kernel_ridge_under_its_kernel():
    weights = RANDOM.uniform(1, 9, 300)
    model = nk.LearnedKernelRegressor().fit(X[:300], VALUES[:300], weights)
    mean, values = np.average(VALUES[:300], weights=weights), model.kernel_.pairwise(X[:400], X[:300])
    system = values[:300] + np.diag(model.alpha_ * weights.mean() / weights)
    assert model.predict(X[:400]) == pytest.approx(
        mean + values @ np.linalg.solve(system, VALUES[:300] - mean)
    )


@pytest.mark.parametrize("landmarks", [None, 150])
def test_it_comes_near_the_noise(landmarks):
    model = nk.LearnedKernelRegressor(landmarks=landmarks).fit(X[:700], VALUES[:700])
    assert np.sqrt(np.mean((model.predict(X[700:]) - VALUES[700:]) ** 2)) < 0.25
    assert model.feature_importances_[[1, 4]].sum() > 0.95
    assert model.model_size() == ((150, "landmarks") if landmarks else (700, "rows"))


def test_the_penalty_follows_the_noise():
    clean, noisy = (
        nk.LearnedKernelRegressor().fit(X[:500], SIGNAL[:500] + s * X[500:1000, 0]) for s in (0, 2)
    )
    assert 30 * clean.alpha_ < noisy.alpha_
    assert nk.LearnedKernelRegressor(alpha=7).fit(X[:50], VALUES[:50]).alpha_ == 7


@pytest.mark.parametrize(("rows", "landmarks"), [(500, None), (500, 100), (1200, None), (1200, 200)])
def test_probabilities_are_near_the_true_ones(rows, landmarks):
    model = nk.LearnedKernelClassifier(landmarks=landmarks).fit(X[:rows], LABELS[:rows])
    assert np.abs(model.predict_proba(X[1200:])[:, 1] - CHANCES[1200:]).mean() < 0.07


def test_a_useless_model_is_not_confident():
    noise = np.random.default_rng(1).normal(size=(600, 40))
    model = nk.LearnedKernelClassifier().fit(noise[:150], np.arange(150) % 2)
    assert np.abs(model.predict_proba(noise[150:]) - 0.5).mean() < 0.08


def test_calibration_recovers_a_known_link_and_never_reverses_the_scores():
    random = np.random.default_rng(2)
    scores = random.dirichlet([2, 2, 2], 20_000)
    chances = softmax(6 * scores + [0, 1, -1], axis=1)
    codes = (random.random((20_000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    shares, weights = np.bincount(codes) / 20_000, np.ones(20_000)
    assert np.exp(calibrate(scores, codes, weights, shares).log_probabilities(scores)) == pytest.approx(
        chances, abs=0.04
    )
    assert calibrate(1 - scores, codes, weights, shares).slopes.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("learner", "y"), [(nk.LearnedKernelClassifier, LABELS), (nk.LearnedKernelRegressor, VALUES)]
)
def test_an_explanation_has_the_columns_and_the_most_similar_rows(learner, y):
    model = learner().fit(X[:300], y[:300], np.arange(300) > 0)
    why = model.explain(X, 41)
    assert why.base + sum(why.parts.values()) == pytest.approx(why.score)
    assert set(list(why.parts)[:2]) == {"x1", "x4"}
    similar = why.details["most similar training rows"]
    assert next(iter(similar.items())) == (nk._runtime.row_label(41), {"similarity": 1, "target": y[41]})


@pytest.mark.parametrize("landmarks", [None, 600])
def test_threads_change_nothing(landmarks):
    one, two = (
        nk.LearnedKernelClassifier(landmarks=landmarks, n_jobs=n).fit(X[:1300], LABELS[:1300]) for n in (1, 2)
    )
    assert np.array_equal(one._model.coefficients.data, two._model.coefficients.data)
    assert one.predict_proba(X) == pytest.approx(two.predict_proba(X), abs=1e-12)


def test_a_sweep_equals_refits():
    learner, candidates = (
        nk.LearnedKernelClassifier(),
        [{"alpha": 0.01}, {}, {"landmarks": 30}, {"random_state": 4}],
    )
    swept = learner.sweep(candidates, X[:100], LABELS[:100], None, X[100:200], "predict_proba")
    for candidate, found in zip(candidates, swept):
        assert np.array_equal(
            found, learner.with_params(candidate).fit(X[:100], LABELS[:100]).predict_proba(X[100:200])
        )


@pytest.mark.parametrize("late_rows", [60, 150, 200, 300])
def test_a_class_that_only_the_latest_rows_have_is_learned(late_rows):
    classes = np.append(np.arange(1000 - late_rows) % 2, np.full(late_rows, 2))
    rows = X[:1000, :3] + 6 * np.eye(3)[classes]
    model = nk.train("kernel", rows, classes, time=True)
    assert model.predict_proba(rows)[np.arange(1000), classes].mean() > 0.95


@pytest.mark.parametrize("per_class", [1, 40])
def test_classes_that_cannot_be_held_out_are_learned(per_class):
    classes = np.arange(12).repeat(per_class)
    rows = 8 * np.eye(12)[classes] + X[: len(classes), :1]
    with nk._runtime.quietly():
        assert np.array_equal(nk.train("kernel", rows, classes, groups=classes).predict(rows), classes)


@pytest.mark.parametrize("weight", [1e6, 1e300])
def test_one_heavy_row_does_not_silence_the_others(weight):
    weights = np.append(weight, np.ones(399))
    assert nk.LearnedKernelRegressor().fit(X[:400], VALUES[:400], weights).score(X[400:], VALUES[400:]) > 0.9
    chances = nk.LearnedKernelClassifier().fit(X[:400], LABELS[:400], weights).predict_proba(X[400:])
    assert np.abs(chances[:, 1] - CHANCES[400:]).mean() < 0.1


@pytest.mark.parametrize("landmarks", [None, 80])
@pytest.mark.parametrize("unit", [1e-200, 1e160])
def test_the_unit_of_the_target_does_not_matter(unit, landmarks):
    plain, scaled = (
        nk.LearnedKernelRegressor(landmarks=landmarks).fit(X[:300], VALUES[:300] * u).predict(X) / u
        for u in (1, unit)
    )
    assert scaled == pytest.approx(plain, abs=1e-4)
