"""Naive Bayes, against scikit-learn and the weather data of Witten and Frank."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

WEATHER = pl.DataFrame(
    {
        "outlook": [{"s": "sunny", "o": "overcast", "r": "rainy"}[day] for day in "ssorrrossrsoor"],
        "temperature": [{"h": "hot", "m": "mild", "c": "cool"}[day] for day in "hhhmcccmcmmmhm"],
        "humidity": [{"h": "high", "n": "normal"}[day] for day in "hhhhnnnhnnnhnh"],
        "wind": [{"c": "calm", "w": "windy"}[day] for day in "cwcccwwcccwwcw"],
    }
)
PLAY = [{"n": "no", "y": "yes"}[day] for day in "nnyyynynyyyyyn"]
DEGREES = [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71]


def problem(seed):
    random = np.random.default_rng(seed)
    y = np.arange(60) % 3
    numbers = random.normal(size=(60, 3)) * [1, 1e-3, 1e3] + y[:, None] * [1, 1e-3, 0]
    return numbers, (random.integers(3, size=(60, 2)) + y[:, None]) // 2, y, random.uniform(0.1, 3, 60)


def test_the_textbooks_day_with_and_without_its_outlook():
    model = nk.NaiveBayes(alpha=0).fit(WEATHER, PLAY)
    days = pl.DataFrame(
        {"outlook": ["sunny", None, "foggy"], "temperature": "cool", "humidity": "high", "wind": "windy"}
    )
    assert model.predict_proba(days)[:, 0] == pytest.approx([0.795, 0.590, 0.590], abs=5e-4)
    why = model.explain(days)
    assert why.meaning == "log odds of 'no' against 'yes'"
    assert np.exp([why.base, *why.parts.values()]) == pytest.approx([5 / 9, 2.7, 0.6, 2.4, 1.8])


def test_it_prints_the_textbooks_table():
    model = nk.NaiveBayes().fit(WEATHER.select("outlook", degrees=pl.Series(DEGREES), same=1), PLAY)
    assert [line.split() for line in str(model).splitlines()[1:]] == [
        ["no", "yes"],
        ["prior", "5", "(0.357)", "9", "(0.643)"],
        ["outlook"],
        ["overcast", "0", "(0.125)", "4", "(0.417)"],
        ["rainy", "2", "(0.375)", "3", "(0.333)"],
        ["sunny", "3", "(0.500)", "2", "(0.250)"],
        ["degrees"],
        ["mean", "74.6", "73"],
        ["std.", "dev.", "7.06", "5.812"],
        ["same", "is", "constant,", "and", "is", "not", "used"],
    ]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.01, 1, 5]))
def test_it_multiplies_scikit_learns_gaussian_and_categorical_models(seed, alpha):
    numbers, codes, y, weights = problem(seed)
    gaussian = GaussianNB(var_smoothing=0).fit(numbers, y, weights)
    categorical = CategoricalNB(alpha=alpha).fit(codes, y, weights)
    joint = gaussian.predict_joint_log_proba(numbers) + categorical.predict_joint_log_proba(codes)
    X, model = (
        np.c_[codes[:, 0], numbers, codes[:, 1]],
        nk.NaiveBayes(alpha=alpha, kinds={0: "category", 4: "category"}),
    )
    wanted = softmax(joint - categorical.class_log_prior_, axis=1)
    np.testing.assert_allclose(model.fit(X, y, weights).predict_proba(X), wanted, rtol=1e-8)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.4, 0.9]))
def test_sparse_rows_with_gaps_answer_as_dense_ones(seed, share):
    (numbers, _, y, weights), random = problem(seed), np.random.default_rng(seed)
    X = np.c_[numbers * (random.random((60, 3)) < share), numbers[:, 0] + 1.7e9, np.zeros(60), 0.1 * (y == 0)]
    X[random.random(X.shape) < 0.1], rows = np.nan, sparse.csr_matrix
    dense, model = (nk.NaiveBayes().fit(each, y, weights) for each in (X, rows(X)))
    np.testing.assert_allclose(model.predict_log_proba(rows(X)), dense.predict_log_proba(X), atol=1e-8)
    assert model.explain(rows(X)).score == pytest.approx(dense.explain(X).score)


def test_a_gap_leaves_out_only_its_own_cell():
    numbers, _, y, _ = problem(0)
    X = numbers[:, :2].copy()
    X[:9, 0] = np.nan
    wanted = GaussianNB(var_smoothing=0).fit(X[9:, :1], y[9:]).predict_proba([[0.5]])
    np.testing.assert_allclose(nk.NaiveBayes().fit(X, y).predict_proba([[0.5, np.nan]]), wanted)


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e200), (0, 1e-200)])
def test_offsets_units_and_constant_columns_change_nothing(offset, unit):
    X, y = np.array(DEGREES, float)[:, None], PLAY
    moved = np.c_[X * unit + offset, np.full(14, 0.1), np.full(14, np.nan)]
    model = nk.NaiveBayes().fit(moved, y)
    moved[:, 1:] = 7
    np.testing.assert_allclose(model.predict_proba(moved), nk.NaiveBayes().fit(X, y).predict_proba(X), 1e-6)


def test_every_row_gets_probabilities():
    X = pl.DataFrame({"a": ["x", "y", None], "b": ["p", "q", "q"], "n": [1.0, 2.0, None]})
    new = pl.DataFrame({"a": ["x", "z", None], "b": ["q", "p", None], "n": [1.5, 1e300, None]})
    shares = nk.NaiveBayes(alpha=0).fit(X, [0, 1, 2]).predict_proba(new)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert shares[2] == pytest.approx(1 / 3)


def test_a_sweep_gives_the_probabilities_of_refits():
    X = WEATHER.with_columns(degrees=pl.Series(DEGREES))
    candidates = [{"alpha": 3}, {"variance_floor": 2}, {}]
    for candidate, answer in zip(
        candidates, nk.NaiveBayes().sweep(candidates, X, PLAY, None, X, "predict_proba")
    ):
        assert np.array_equal(answer, nk.NaiveBayes(**candidate).fit(X, PLAY).predict_proba(X))
