import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import nearkin as nk


def generated(rows, seed):
    """The noise grows with the second column, which does not move the mean."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 3))
    return X, 5 * X[:, 0] + (0.1 + 2 * X[:, 1]) * random.normal(size=rows)


X, y = generated(2000, 0)
NEW, TRUTH = generated(20_000, 1)


def covers(intervals, truth):
    return (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pl.DataFrame])
@pytest.mark.parametrize(
    ("learner", "level"), [(nk.Ridge(), 0.9), (LinearRegression(), 0.7)], ids=["ours", "foreign"]
)
def test_intervals_cover_their_share_and_are_wider_where_the_noise_is(learner, level, form):
    model = nk.WithIntervals(learner, level).fit(form(X), y)
    intervals, is_noisy = model.predict_interval(form(NEW)), NEW[:, 1] > 0.5
    widths, held = np.ptp(intervals, axis=1), covers(intervals, TRUTH)
    assert held.mean() == pytest.approx(level, abs=0.02)
    assert widths[is_noisy].mean() > 1.7 * widths[~is_noisy].mean()
    assert held[is_noisy].mean() > level - 0.07
    assert intervals.mean(axis=1) == pytest.approx(model.learner_.predict(form(NEW)))


def test_on_few_rows_it_is_the_plain_conformal_quantile():
    folds = KFold(5)
    errors = np.sort(np.abs(y[:59] - cross_val_predict(nk.Ridge(), X[:59], y[:59], cv=folds)))
    intervals = nk.WithIntervals(nk.Ridge(), 0.9, cv=folds).fit(X[:59], y[:59]).predict_interval(NEW[:5])
    assert np.ptp(intervals, axis=1) == pytest.approx(2 * errors[54 - 1])


def test_with_groups_the_intervals_suit_new_groups():
    def grouped(seed):
        random, groups = np.random.default_rng(seed), np.arange(1500) // 5
        return random.random((300, 2))[groups], random.normal(size=300)[groups], groups

    (rows, values, groups), (new, truth, _) = grouped(0), grouped(1)
    model = nk.WithIntervals(nk.KNeighborsRegressor(1))
    assert covers(model.fit(rows, values).predict_interval(new), truth).mean() < 0.1
    assert covers(model.fit(rows, values, groups=groups).predict_interval(new), truth).mean() > 0.85


def test_a_target_that_is_never_negative_keeps_its_intervals_so():
    model = nk.WithIntervals(nk.DecisionTreeRegressor(max_depth=3)).fit(X, np.maximum(y - 2, 0))
    assert model.predict_interval(NEW).min() == 0


def test_a_saved_model_keeps_its_intervals(tmp_path):
    frame = pl.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 1] > 0.5, "noisy", "calm")})
    model = nk.WithIntervals(nk.learner("ridge", "regression")).fit(frame, y)
    nk.save(model, tmp_path / "model.nk")
    new = pl.DataFrame({"KIND": ["calm", "noisy", "other"], "a": [0.5] * 3})
    with pytest.warns(nk.NearkinWarning, match="not in the training rows"):
        own, loaded = (each.predict_interval(new) for each in (model, nk.load(tmp_path / "model.nk")))
    assert own.tolist() == loaded.tolist()
    assert np.ptp(own[1]) > 1.7 * np.ptp(own[0])


@pytest.mark.parametrize(
    ("learner", "level", "message"),
    [
        (nk.Ridge(), 90, "between 0 and 1"),
        (nk.Ridge(), 0.99, "needs 99 held-out rows"),
        (nk.SVC(), 0.9, "need a regressor"),
    ],
)
def test_a_mistake_is_named(learner, level, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.WithIntervals(learner, level).fit(X[:50], y[:50])
