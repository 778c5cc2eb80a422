import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics import pairwise_kernels

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K
from nearkin.data._encoding import learn_table
from nearkin.kernels._embedding import scaled_exp
from nearkin.kernels._names import as_kernel
from nearkin.measures import FitOptions, fit_measure, fitted_copy

VECTOR_KERNELS = [
    K.Linear(),
    K.Linear(2),
    K.Polynomial(3, 0.5),
    K.RBF(2, variance=3),
    K.RationalQuadratic(2),
    K.RationalQuadratic(2, alpha=0.7),
    K.Periodic(3, 2),
    K.LocalPeriodic(3, 2),
    K.RBF(3) * (2 * K.Periodic(4, 2)) + K.Linear(),
    (K.Linear().normalized() + 1) ** 3,
    K.Polynomial(2).normalized().gaussian(0.3) * K.RBF(2),
]


def mixed_frame(rows, seed, gaps=True, colours="abc"):
    random = np.random.default_rng(seed)
    numbers = random.normal(3, 1, (3, rows))
    numbers[: 1 + (seed > 0)][(random.random((1 + (seed > 0), rows)) < 0.2) & gaps] = np.nan
    return pl.DataFrame(
        {
            "u": numbers[0],
            "colour": pl.Series(random.choice([*colours, None], rows).tolist(), dtype=pl.Categorical),
            "v": numbers[1],
            "w": numbers[2],
        }
    )


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (K.RBF(2), 0.882497),
        (K.RationalQuadratic(2, 2), 0.885813),
        (K.Periodic(4, 2), 0.778801),
        (K.LocalPeriodic(4, 2), 0.687289),
        (K.Linear().gaussian(1 / 8), 0.882497),
    ],
)
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_reference_values(kernel, value, offset):
    assert kernel(offset, offset + 1) == pytest.approx(value, abs=5e-7)


def test_the_square_of_a_linear_kernel():
    assert (K.Linear() ** 2)((1, 2), (3, 4)) == 121


def test_periodic_is_a_product_over_columns():
    np.testing.assert_allclose(K.Periodic(1).pairwise([[0, 0], [1, 0], [0, 1]]), np.ones((3, 3)))


def test_formulas_with_a_scale_for_each_column():
    A, B = np.random.default_rng(0).normal(size=(2, 30, 3))
    scales, periods = np.array([0.5, 1, 4]), np.array([2, 3, 5])
    squares = cdist(A / scales, B / scales, "sqeuclidean")
    waves = np.exp(-2 * (np.sin(np.pi * (A[:, None] - B) / periods) ** 2 / scales**2).sum(axis=2))
    for kernel, expected in [
        (K.RBF(scales, 2), 2 * np.exp(-squares / 2)),
        (K.RBF({0: 0.5, 2: 4}), np.exp(-squares / 2)),
        (K.RBF([4, 0.5, 1]).on(2, 0, 1), np.exp(-squares / 2)),
        (K.RationalQuadratic(scales, 3), (1 + squares / 6) ** -3),
        (K.RationalQuadratic(scales, variance=2), 2 / (1 + squares / 2)),
        (K.Periodic(periods, scales), waves),
        (K.LocalPeriodic(periods, scales, 2), 2 * waves * np.exp(-squares / 2)),
        (K.LocalPeriodic([5, 2, 3], [4, 0.5, 1]).on(2, 0, 1), waves * np.exp(-squares / 2)),
        (K.RBF(scales) * (3 * K.Periodic(periods, scales)), 3 * waves * np.exp(-squares / 2)),
        (K.Polynomial(5, 0.3, 2), (0.3 * A @ B.T + 2) ** 5),
    ]:
        np.testing.assert_allclose(kernel.pairwise(A, B), expected, rtol=1e-11, err_msg=repr(kernel))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_compiled_exponential_is_as_exact_as_its_argument(dtype):
    powers = -np.append(0, np.geomspace(1e-9, 60, 3000)).astype(dtype)[None]
    errors = scaled_exp(powers.copy(), 1) / np.exp(powers.astype(np.longdouble)) - 1
    assert (np.abs(errors) <= np.finfo(dtype).eps * (2 - powers)).all()
    assert scaled_exp(np.array([[0, -1e5, -np.inf]], dtype), 1).tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_near_rows_far_from_the_centre_keep_their_precision(form):
    X = np.zeros((4, 300))
    X[:, 0], X[:, 1] = [1e9, 1e9 + 1, 1.7e9, 1.7e9 + 1], [0, 0, 0, 0.5]
    expected = np.exp(-cdist(X, X, "sqeuclidean") / 2)
    np.testing.assert_allclose(K.RBF().pairwise(form(X)), expected, rtol=1e-12)
    np.testing.assert_allclose((2 * K.Linear() + 1).distance().pairwise(form(X)), 2**0.5 * cdist(X, X))


@pytest.mark.filterwarnings("ignore:.*not in the training rows")
def test_frames_follow_the_mixed_distance():
    train, new = mixed_frame(40, 0), mixed_frame(30, 1, colours="abxy")
    for A, B in [(train, train), (new, train), (train, new), (new, new)]:
        distances = D.Mixed().fit(train).pairwise(A, B)
        np.testing.assert_allclose(K.RBF(2).fit(train).pairwise(A, B), np.exp(-(distances**2) / 8))
        np.testing.assert_allclose(K.Linear().distance().fit(train).pairwise(A, B), distances, atol=1e-12)
        through_values = (K.Linear() ** 1).distance().fit(train).pairwise(A, B)
        np.testing.assert_allclose(through_values, distances, atol=1e-6)


@pytest.mark.parametrize("kernel", VECTOR_KERNELS, ids=repr)
def test_sparse_rows_give_the_values_of_dense_ones(kernel):
    X = sparse.random(30, 400, 0.02, "lil", random_state=0)
    X[:, 3], X[4, 7] = 5 + np.random.default_rng(0).random((30, 1)), 0
    train, new = X.tocsr()[:20], X.tocsr()[20:]
    new.data[1] = np.nan
    expected = clone(kernel).fit(train.toarray()).pairwise(new.toarray(), train.toarray())
    np.testing.assert_allclose(clone(kernel).fit(train).pairwise(new, train), expected, rtol=1e-9)


@pytest.mark.parametrize("kernel", VECTOR_KERNELS, ids=repr)
def test_laws_diagonals_features_and_refits(kernel):
    frame = mixed_frame(40, 0)
    assert nk.check_kernel(kernel, frame)[-1] == "positive semi-definite"
    table, fitted = learn_table(frame), clone(kernel).fit(frame)
    packed, matrix = fitted._fitted.pack(table), fitted.pairwise(frame)
    np.testing.assert_allclose(fitted._fitted.diagonal(packed), matrix.diagonal())
    if (features := fitted._fitted.features(packed)) is not None:
        np.testing.assert_allclose(sparse.csr_matrix(features @ features.T).toarray(), matrix)
    options = FitOptions(fitted._fitted.learned)
    refitted = fitted_copy(kernel, fit_measure(kernel, table.take(np.array([3, 4])), options))
    np.testing.assert_allclose(refitted.pairwise(frame), matrix)
    names = {name: getattr(K, name) for name in K.__all__}
    assert eval(repr(kernel), names) == kernel == pickle.loads(pickle.dumps(fitted))


def test_many_categories_take_no_room():
    frame = pl.DataFrame({"shop": pl.Series(map(str, range(50_000)), dtype=pl.Categorical)})
    kernel = K.RBF().fit(frame)
    packed = kernel._fitted.pack(learn_table(frame))
    assert packed.dense.size + packed.codes.size == 50_000
    np.testing.assert_allclose(kernel._fitted.block(packed[:1], packed[:2]), [[1, np.exp(-0.5)]])


@pytest.mark.parametrize(
    "name", ["linear", "poly", "rbf", "sigmoid", "laplacian", "cosine", "chi2", "additive_chi2"]
)
def test_names_mean_what_they_do_in_scikit_learn(name):
    X = np.random.default_rng(0).random((20, 4))
    expected = pairwise_kernels(X, metric=name, filter_params=True, gamma=0.3, degree=2, coef0=0.5)
    np.testing.assert_allclose(as_kernel(name, learn_table(X), 0.3, 2, 0.5).pairwise(X), expected, atol=1e-12)


def test_the_algebra_tracks_definiteness():
    unknown = K.Function(lambda a, b: a @ b)
    assert ((K.RBF() + K.Linear() * K.Periodic() + 1) ** 2).normalized().gaussian(2).distance().is_metric
    for kernel in [
        K.RBF() - 1,
        K.Linear(-1),
        K.Polynomial(1.5),
        K.RBF() * unknown,
        (unknown + K.RBF()).on(0),
    ]:
        assert not kernel.is_psd
        assert not kernel.distance().is_metric


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: -1 * K.RBF(), "zero or more"),
        (lambda: K.RBF() ** 0.5, "whole number"),
        (lambda: K.RBF() - K.Linear(), "not a kernel"),
        (lambda: K.RBF().gaussian(-1), "gamma"),
        (lambda: K.RBF(0)(0, 1), "length_scale must be above 0"),
        (lambda: K.RBF([1, 2])(0, 1), "one for each"),
        (lambda: K.Periodic(-1)(0, 1), "period"),
        (lambda: K.Linear(-5).normalized()(0, 1), "cannot be normalized"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(nk.NearkinError, match=message):
        make()


def test_parameters_of_parts_can_be_set():
    kernel = (K.RBF() * K.Periodic() + 1).set_params(**{"0__length_scale": 3, "constant": 2})
    assert repr(kernel) == "RBF(length_scale=3) * Periodic() + 2"


def test_the_checker_names_a_counterexample():
    def radial(a, b):
        return np.exp(-2 * np.sin(np.pi * np.linalg.norm(a - b)) ** 2)

    with pytest.raises(nk.NearkinError, match="rows 0, 1, 2 has the eigenvalue -0.338"):
        nk.check_kernel(radial, [[0, 0], [1, 0], [0, 1]])
    with pytest.raises(nk.NearkinError, match="not symmetric"):
        nk.check_kernel(lambda a, b: a[0] * b[1])
    assert nk.check_kernel(K.RBF() - 5) == ["finite", "symmetric"]


def test_a_kernel_serves_nearest_neighbours():
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3
    through_kernel = nk.KNeighborsClassifier(3, metric=K.RBF(2).distance()).fit(X, y)
    np.testing.assert_array_equal(
        through_kernel.kneighbors()[1], nk.KNeighborsClassifier(3).fit(X, y).kneighbors()[1]
    )
