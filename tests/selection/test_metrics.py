import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk
from sklearn.metrics import average_precision_score

from nearkin import NearkinError
from nearkin.selection._estimate import Estimate, HeldOut
from nearkin.selection._metrics import METRICS, find_metric


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_classification_scores_are_scikit_learns(seed, count):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(count), random.integers(count, size=30))
    shares = random.integers(1, 4, (len(truth), count)).astype(float)
    shares /= shares.sum(axis=1, keepdims=True)
    predicted, w = shares.argmax(axis=1), random.random(len(truth)) + 0.1
    for name, peer in [
        ("accuracy", sk.accuracy_score(truth, predicted, sample_weight=w)),
        ("balanced_accuracy", sk.balanced_accuracy_score(truth, predicted, sample_weight=w)),
        ("kappa", sk.cohen_kappa_score(truth, predicted, sample_weight=w)),
        ("f1_macro", sk.f1_score(truth, predicted, average="macro", sample_weight=w)),
    ]:
        assert METRICS[name](truth, predicted, w) == pytest.approx(peer)
    assert METRICS["log_loss"](truth, shares, w) == pytest.approx(sk.log_loss(truth, shares, sample_weight=w))
    shares = random.dirichlet(np.ones(count), 5)[random.integers(5, size=len(truth))]
    auc = sk.roc_auc_score(truth, shares[:, 1] if count == 2 else shares, sample_weight=w, multi_class="ovr")
    assert METRICS["auc"](truth, np.log(shares), w) == pytest.approx(auc)


@given(st.integers(0, 10**6))
def test_regression_scores_are_scikit_learns(seed):
    truth, predicted, w = np.random.default_rng(seed).random((3, 20))
    peers = {"rmse": sk.root_mean_squared_error, "mse": sk.mean_squared_error, "mae": sk.mean_absolute_error}
    for name, peer in (peers | {"r2": sk.r2_score}).items():
        assert METRICS[name](truth, predicted, w) == pytest.approx(peer(truth, predicted, sample_weight=w))


def test_the_standard_error_of_a_mean_is_that_of_its_folds():
    truth, predicted = np.random.default_rng(0).integers(2, size=(2, 100))
    by_fold = (truth == predicted).reshape(10, 10).mean(axis=1)
    estimate = HeldOut(truth, None, np.arange(100) // 10).estimate(METRICS["accuracy"], predicted)
    assert estimate.by_block == pytest.approx(by_fold)
    assert estimate.std_error == pytest.approx(by_fold.std(ddof=1) / np.sqrt(10))


def test_the_corrected_t_test():
    # Differences of ±1 around 1 have t = 3 on 9 degrees of freedom; the correction makes it 2.06.
    ahead, level = Estimate(1.0, 1 + np.tile([1.0, -1.0], 5)), Estimate(0.0, np.zeros(10))
    assert ahead.p_value(level, overlap=0) == pytest.approx(stats.ttest_1samp(ahead.by_block, 0).pvalue)
    assert ahead.p_value(level, overlap=10 / 9) == pytest.approx(2 * stats.t.sf(3 / np.sqrt(19 / 9), 9))
    assert level.p_value(level, overlap=1) == 1


def test_an_estimate_without_a_block_is_that_of_the_other_rows():
    random = np.random.default_rng(0)
    truth, predicted, blocks = random.normal(size=50), random.normal(size=50), random.integers(5, size=50)
    estimate, others = HeldOut(truth, None, blocks).estimate(METRICS["rmse"], predicted), blocks != 2
    assert estimate.without(np.arange(5) == 2).value == pytest.approx(
        METRICS["rmse"](truth[others], predicted[others])
    )


@pytest.mark.parametrize("rare", [0, 1])
def test_average_precision_is_scikit_learns_for_the_rarer_class(rare):
    random = np.random.default_rng(0)
    is_rare, weights = random.random(200) < 0.2, random.integers(3, size=200) * 1.0
    score = np.round(is_rare + random.normal(size=200), 1)
    truth, scores = np.where(is_rare, rare, 1 - rare), score[:, None] * (np.arange(2) == rare)
    wanted = average_precision_score(is_rare, score, sample_weight=weights)
    assert METRICS["average_precision"](truth, scores, weights) == pytest.approx(wanted)


def test_metrics_by_name():
    assert find_metric("ROC-AUC", "classification").name == "auc"
    with pytest.raises(NearkinError, match="does not judge regression"):
        find_metric("accuracy", "regression")
    with pytest.raises(NearkinError, match="did you mean 'kappa'"):
        find_metric("kapa", "classification")
