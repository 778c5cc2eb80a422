import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone

from nearkin._runtime.errors import NearkinError
from nearkin.data._encoding import learn_table
from nearkin.distances import Euclidean
from nearkin.kernels import RBF, Linear, check_kernel
from nearkin.kernels._sets import Convolution, Intersection
from nearkin.kernels._strings import Spectrum
from nearkin.measures import FitOptions, fit_measure, fitted_copy

members = st.sampled_from(["a", "b", "é", "", "1", 1, 2, 2.5, (1, 2), (2, 1)])
set_lists = st.lists(st.frozensets(members), min_size=1, max_size=6)


def clouds(sizes, seed=0):
    random = np.random.default_rng(seed)
    return [set(map(tuple, random.normal(size=(size, 2)).tolist())) for size in sizes]


def summed_rbf(a, b, length_scale):
    return np.exp(-cdist([*a], [*b], "sqeuclidean") / (2 * length_scale**2)).sum() if a and b else 0


@given(set_lists, set_lists, set_lists)
def test_intersection_counts_members_whatever_it_was_fitted_on(A, B, training):
    kernel = Intersection().fit(training)
    assert kernel.pairwise(A, B).tolist() == [[len(a & b) for b in B] for a in A]
    new, known = kernel._fitted.pack(learn_table(A)), kernel._fitted.pack(learn_table(training))
    assert kernel._fitted.block(new, known).tolist() == [[len(a & b) for b in training] for a in A]
    assert kernel._fitted.diagonal(new).tolist() == [*map(len, A)]


def test_convolution_sums_its_base_over_sets_smaller_and_larger_than_a_tile():
    A, B = clouds([0, 1, 700, 0, 300, 300, 0]), clouds([2] * 70 + [0, 600], seed=1)
    kernel = clone(Convolution(RBF())).set_params(length_scale=2).fit(clouds([1], seed=2))
    np.testing.assert_allclose(kernel.pairwise(A, B), [[summed_rbf(a, b, 2) for b in B] for a in A], 1e-12)
    diagonal = kernel._fitted.diagonal(kernel._fitted.pack(learn_table(A)))
    np.testing.assert_allclose(diagonal, [summed_rbf(a, a, 2) for a in A], 1e-12)


def test_convolution_of_equality_is_intersection():
    X = [{"a", "b"}, {"b", "c", "d"}, None, set()]
    np.testing.assert_array_equal(Convolution(lambda a, b: a == b).pairwise(X), Intersection().pairwise(X))


def test_a_base_with_a_vocabulary_is_right_on_unseen_members():
    kernel = Convolution(Spectrum(1)).fit([{"a"}])
    assert kernel._fitted.diagonal(
        kernel._fitted.pack(learn_table([{"ab", "b"}, set(), {"cc"}]))
    ).tolist() == [5, 0, 4]
    assert kernel({"ab", "b"}, {"bb"}) == 4


def test_a_refit_on_empty_sets_keeps_what_was_learned():
    kernel = Convolution(Linear())
    learned = fit_measure(kernel, learn_table([{(1, 2)}])).learned
    second = fitted_copy(kernel, fit_measure(kernel, learn_table([set()]), FitOptions(learned)))
    assert second({(1, 2)}, {(3, 4)}) == 11


@pytest.mark.parametrize(
    "kernel", [Intersection(), Convolution(), Convolution(Linear()).normalized()], ids=repr
)
def test_they_are_positive_semi_definite(kernel):
    random = np.random.default_rng(0)
    X = [set(random.integers(-9, 9, size).tolist()) for size in random.integers(0, 6, 60)]
    assert "positive semi-definite" in check_kernel(kernel, X)


def test_the_base_decides_the_laws_and_must_be_a_kernel():
    assert not Convolution(Linear() - 1).is_psd
    with pytest.raises(NearkinError, match="needs a kernel"):
        Convolution(Euclidean())
    with pytest.raises(NearkinError, match=r"Convolution\(Spectrum\(3\)\)"):
        Convolution()({"a"}, {"b"})
