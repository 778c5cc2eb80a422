import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin import NearkinError
from nearkin.selection._splits import Splitting

labels = st.lists(st.integers(0, 6), min_size=4, max_size=60).filter(lambda v: len(set(v)) > 1).map(np.array)


@given(labels, st.integers(2, 12))
def test_folds_test_each_row_once_and_share_out_every_class(classes, folds):
    rows = np.arange(len(classes))
    splits = Splitting(folds, classes=classes).split(rows)
    assert sorted(np.concatenate([test for _, test in splits])) == list(rows)
    assert all(sorted([*train, *test]) == list(rows) for train, test in splits)
    counts = np.array([np.bincount(classes[test], minlength=7) for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1


@given(labels, st.sampled_from([{"folds": 3}, {"folds": "loo"}, {"holdout": 0.3}, {"holdout": 0.99}]))
def test_groups_stay_together_and_the_future_is_never_trained_on(values, way):
    rows = np.arange(len(values))
    for train, test in Splitting(**way, groups=values).split(rows):
        assert len(train) > 0
        assert len(test) > 0
        assert not set(values[train]) & set(values[test])
    splits = Splitting(**way, times=values).split(rows)
    assert splits
    assert all(values[train].max() < values[test].min() for train, test in splits)


def test_a_holdout_keeps_the_class_balance():
    classes = np.repeat([0, 1], [90, 10])
    [(_, test)] = Splitting(holdout=0.3, classes=classes).split(np.arange(100))
    assert np.bincount(classes[test]).tolist() == [27, 3]


def test_the_seed_decides():
    first, same, other = (Splitting(5, seed=seed).split(np.arange(50))[0][1].tolist() for seed in (1, 1, 2))
    assert first == same != other


@pytest.mark.parametrize(
    "way", [{"folds": 1}, {"folds": 2.5}, {"folds": "many"}, {"holdout": 30}, {"seed": -1}]
)
def test_impossible_splits_are_refused(way):
    with pytest.raises(NearkinError, match=next(iter(way))):
        Splitting(**way)
