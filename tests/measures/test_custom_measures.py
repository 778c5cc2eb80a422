"""A measure that a user writes works wherever a built-in one does."""

import pickle
import threading
from dataclasses import dataclass

import numba
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import model_selection, neighbors, svm
from sklearn.base import clone

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K
from nearkin.measures import _custom
from nearkin.selection._exact import has_sweep

RANDOM = np.random.default_rng(0)
X = RANDOM.gamma(2, 1, (120, 4))
Y = (X[:, 0] > X[:, 1]).astype(int)
FRAME = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["x", "y", "z"] * 40})


class Canberra(D.Distance):
    is_metric = True

    def block(self, A, B):
        return cdist(A, B, "canberra")


class Cauchy(K.Kernel):
    is_psd = True

    def __init__(self, length_scale=1.0):
        self.length_scale = length_scale
        self.rate = 1 / length_scale**2

    def block(self, A, B):
        return 1 / (1 + self.rate * cdist(A, B, "sqeuclidean"))


class Lengths(D.Distance):
    def block(self, A, B):
        assert isinstance(A, list)
        return [[abs(len(a) - len(b)) for b in B] for a in A]


def returning(make, parent=D.Distance):
    return type("Odd", (parent,), {"block": lambda self, A, B: make(A, B)})()


@pytest.mark.parametrize("algorithm", ["auto", "brute", "ball_tree"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pl.DataFrame])
def test_neighbours_are_scikit_learns(algorithm, form):
    ours = nk.NearestNeighbors(metric=Canberra(), algorithm=algorithm).fit(form(X[:90]))
    theirs = neighbors.NearestNeighbors(metric="canberra").fit(X[:90])
    for found, expected in zip(ours.kneighbors(form(X[90:])), theirs.kneighbors(X[90:])):
        np.testing.assert_allclose(found, expected)


def test_a_search_sweeps_its_parameters_and_derived_values_follow():
    scales = [0.1, 1.0, 10.0]
    model = nk.SVC(kernel=Cauchy(), tol=1e-6)
    assert has_sweep(model)
    search = nk.GridSearchCV(model, {"kernel__length_scale": scales}, cv=3).fit(X, Y)
    peers = [svm.SVC(kernel=Cauchy(scale).block, tol=1e-6) for scale in scales]
    expected = [model_selection.cross_val_score(peer, X, Y, cv=3).mean() for peer in peers]
    assert len(set(expected)) == 3
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)


def test_it_composes_prints_and_is_checked():
    distance = 2 * Canberra().on("b", "a") + D.Hamming().on("kind")
    expected = 2 * cdist(X[:, :2], X[:, :2], "canberra") + D.Hamming().pairwise(FRAME.select("kind"))
    np.testing.assert_allclose(distance.pairwise(FRAME), expected)
    assert nk.check_distance(distance, FRAME)[-1] == "triangle inequality"
    kernel = (Cauchy(2) * K.Linear() + 1).normalized()
    assert repr(kernel) == "(Cauchy(length_scale=2) * Linear() + 1).normalized()"
    assert clone(kernel) == kernel == pickle.loads(pickle.dumps(kernel))
    assert nk.check_kernel(kernel)[-1] == "positive semi-definite"
    assert D.Hausdorff(Canberra())({(1, 1)}, {(1, 3)}) == 0.5


def test_columns_come_in_the_order_that_on_names_them():
    first = returning(lambda A, B: np.abs(A[:, :1] - B[:, 0]))
    assert first.on(1, 0)((0, 0), (1, 5)) == 5


def test_a_dataclass_is_a_measure():
    @dataclass
    class Scaled(D.Distance):
        factor: float = 1

        def block(self, A, B):
            return self.factor * cdist(A, B)

    assert clone(Scaled()).set_params(factor=2).fit(X[:, :2])((0, 0), (3, 4)) == 10


@pytest.mark.parametrize(
    "items", [["a", "abc"], [{1}, {1, 2, 3}], [nk.Tree.parse("(a)"), nk.Tree.parse("(a b c)")]]
)
def test_items_come_as_lists(items):
    assert Lengths()(*items) == 2


def test_a_column_of_repeated_words_stays_text():
    model = nk.KNeighborsRegressor(1, metric=Lengths().on("kind")).fit(FRAME, Y)
    assert model.kneighbors(pl.DataFrame({"kind": ["x  "]}))[0].item() == 2


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 200))
def test_tiles_cover_the_block_within_their_bound(rows, columns, cells):
    sizes = []
    counted = returning(lambda A, B: sizes.append(len(A) * B.size) or cdist(A, B))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_custom, "_CELLS_OF_A_CALL", cells)
        np.testing.assert_array_equal(counted.pairwise(X[:rows], X[-columns:]), cdist(X[:rows], X[-columns:]))
    assert max(sizes) <= max(cells, 4)


def test_a_block_that_changes_its_arguments_or_keeps_its_result_does_no_harm():
    kept = np.ones((1, 1))
    assert [(2 * returning(lambda A, B: kept)).pairwise([[0]]).item() for _ in range(2)] == [2, 2]
    doubling = returning(lambda A, B: cdist(np.multiply(A, 2, out=A), np.multiply(B, 2, out=B)))
    model = nk.NearestNeighbors(metric=doubling).fit(X)
    np.testing.assert_array_equal(model.kneighbors(X)[0], model.kneighbors(X)[0])


def test_blocks_run_on_several_threads():
    both = threading.Barrier(2, timeout=60)
    waiting = returning(lambda A, B: (both.wait(), cdist(A, B))[1])
    assert waiting.pairwise(np.vstack([X, X]), n_jobs=2).shape == (240, 240)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (returning(lambda A, B: cdist(A, B).sum(axis=1)), r"has the shape \(2,\); it must be"),
        (returning(lambda A, B: -cdist(A, B)), "gave '-5.0' for .*zero or more"),
        (returning(lambda A, B: cdist(A, B) * np.nan), "gave 'nan'"),
        (returning(lambda A, B: cdist(A, B) + np.inf, K.Kernel), "gave 'inf' for .*finite"),
    ],
)
def test_a_wrong_block_is_refused(measure, message):
    with pytest.raises(nk.NearkinError, match=message):
        measure((0, 0), (3, 4))


def test_mistakes_in_a_class_are_named():
    class Forgetful(Cauchy):
        def __init__(self, width=1):
            pass

    with pytest.raises(nk.NearkinError, match="Forgetful must keep its argument width as self.width"):
        nk.SVC(kernel=Forgetful()).fit(X, Y)
    with pytest.raises(TypeError, match="must subclass Distance or Kernel directly"):
        returning(cdist, D.Euclidean)
    with pytest.raises(NotImplementedError, match="has no block method"):
        D.Distance()(0, 1)
    with pytest.raises(nk.NearkinError, match=r"cannot use 'kind' here; choose columns with \.on"):
        Canberra().pairwise(FRAME)
    with pytest.raises(nk.NearkinError, match="but not these together"):
        Lengths().on("a", "tags").pairwise(FRAME.with_columns(tags=pl.Series([["x", "y"]] * 120)))
    with pytest.raises(nk.NearkinError, match=r"gave 'nan' .* where a value is missing"):
        returning(cdist)((np.nan, 0), (3, 4))
    with pytest.raises(ValueError, match="was given lists of items such as 'x', from the columns 'kind'"):
        Canberra().on("kind").pairwise(FRAME)


@pytest.mark.parametrize(
    "model",
    [
        nk.KNeighborsClassifier(metric=2 * Canberra()),
        nk.SVC(kernel=Cauchy(3).on(0, 1) + K.Linear()),
        nk.GridSearchCV(nk.KernelRidge(), {"kernel": [Cauchy(1), Cauchy(3)]}),
    ],
    ids=str,
)
def test_a_model_file_needs_the_class_and_finds_it_nowhere_else(model, tmp_path):
    path = tmp_path / "model.nk"
    nk.save(model.fit(X, Y), path)
    np.testing.assert_array_equal(nk.load(path, classes=[Canberra, Cauchy]).predict(X), model.predict(X))
    with pytest.raises(nk.ModelFileError, match=r"not part of nearkin, 'Ca\w+'.*classes="):
        nk.load(path)


def test_classes_must_be_the_measures_that_were_saved(tmp_path):
    path = tmp_path / "model.nk"
    nk.save(nk.SVC(kernel=Cauchy(3)).fit(X, Y), path)
    other = type("Cauchy", (K.Kernel,), {"block": Cauchy.block})
    with pytest.raises(nk.ModelFileError, match="with the parameters 'length_scale'"):
        nk.load(path, classes=[other])
    with pytest.raises(nk.NearkinError, match="two measures called Cauchy"):
        nk.load(path, classes=[Cauchy, other])
    with pytest.raises(nk.NearkinError, match="subclasses of Distance or Kernel"):
        nk.load(path, classes=[dict])


def manhattan(a, b):
    return np.abs(a - b).sum()


@pytest.mark.parametrize("signature", [None, "float64(float64[::1], float64[::1])"])
def test_a_compiled_function_is_never_called_from_python(signature, monkeypatch):
    compiled = numba.njit(signature)(manhattan) if signature else numba.njit(manhattan)
    monkeypatch.delattr(_custom.FittedFunction, "_value")
    np.testing.assert_allclose(D.Function(compiled).pairwise(X, n_jobs=2), cdist(X, X, "cityblock"))
    ours, built_in = (nk.NearestNeighbors(metric=metric).fit(X) for metric in (compiled, "manhattan"))
    np.testing.assert_array_equal(ours.kneighbors(X)[1], built_in.kneighbors(X)[1])


def test_a_compiled_function_of_strings_and_one_that_fails():
    assert K.Function(numba.njit(lambda a, b: min(len(a), len(b))))("cat", "horse") == 3
    with pytest.raises(ZeroDivisionError):
        D.Function(numba.njit(lambda a, b: 1 / abs(a[0] - b[0]))).pairwise([[1]], [[2], [1]])
