"""A model of wide sparse rows costs what their entries do, and answers as it would on dense ones."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

SMALL, HUGE = 2200, 2**26


def hashed(rows, width, seed, entries=11):
    """The first three columns tell the target; the others are drawn from the whole width."""
    random = np.random.default_rng(seed)
    columns = np.c_[random.integers(3, size=rows), random.integers(3, width, (rows, entries - 1))]
    values = random.uniform(0.5, 1.5, columns.shape) * np.r_[3, np.ones(entries - 1)]
    places = np.repeat(np.arange(rows), entries), columns.ravel()
    return sparse.csr_matrix((values.ravel(), places), (rows, width)), columns[:, 0]


def target(learner, codes):
    return codes if is_classifier(learner) else codes + np.sin(np.arange(len(codes)))


def answers(model, X):
    if isinstance(model, nk.NearestNeighbors):
        return [model.kneighbors(X)[0]]
    names = ("predict", "predict_proba", "decision_function")
    return [getattr(model, name)(X) for name in names if hasattr(model, name)]


def assert_alike(model, X, twin, twin_X):
    for ours, theirs in zip(answers(model, X), answers(twin, twin_X), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-7)


DISTANCES = [
    *(D.Mixed(), D.Euclidean(2), D.Manhattan({5: 3, 7: 0}), D.Chebyshev(), D.Minkowski(3), D.Cosine(2)),
    *(D.Hamming(), D.Gower(), D.Gower({1: 4}), D.Euclidean().on(0, 1, 9), K.RBF(3).distance()),
    *(D.Cosine() + 2 * D.Manhattan().on(2, 11), K.Linear().distance()),
]
KERNELS = [
    *(K.RBF({0: 3, 9: 2}), K.RationalQuadratic(3), K.Periodic(5, 2), K.LocalPeriodic(5, 3), K.Linear(1)),
    *(K.Linear().normalized().gaussian("scale"), K.RBF(3) * K.RBF().on(0, 9) + K.Polynomial(2, 0.1)),
]
NAMED_KERNELS = ["rbf", "linear", "poly", "sigmoid", "laplacian", "cosine", "chi2", "additive_chi2"]
LEARNERS = [
    *(nk.KNeighborsRegressor(weights="distance", metric=metric) for metric in [*DISTANCES, "hamming"]),
    *(nk.NearestNeighbors(scale=scale, algorithm="ball_tree") for scale in (None, "range", "zscore")),
    *(nk.KernelRidge(kernel=kernel) for kernel in [*KERNELS, *NAMED_KERNELS]),
    *(nk.SVC(kernel=kernel, tol=1e-9) for kernel in ("rbf", "linear")),
    *(nk.SVR(gamma="auto", C=100, tol=1e-9), nk.SVR(scale="range", tol=1e-9), nk.KNeighborsClassifier()),
    *(nk.LinearRegression(), nk.Ridge(scale="zscore"), nk.Lasso(0.02), nk.LogisticRegression()),
    *(nk.DecisionTreeClassifier(max_features=share, random_state=0) for share in (None, "sqrt", 0.5)),
    *(nk.learner("tree"), nk.DecisionTreeRegressor(splitter="random", random_state=0), nk.RuleClassifier()),
    *(
        nk.RandomForestClassifier(3, random_state=0),
        nk.ExtraTreesRegressor(3, random_state=0),
        nk.NaiveBayes(),
    ),
    *(nk.BaselineClassifier(), nk.VersionSpace(max_general=200)),
]
WRAPPERS = [
    nk.GridSearchCV(nk.SVC(), cv=2),
    nk.GridSearchCV(nk.KNeighborsClassifier(), cv=2),
    nk.GridSearchCV(nk.Ridge(), cv=2),
    nk.FeatureSelector(nk.KNeighborsClassifier(), "gain", cv=2),
    nk.FeatureSelector(nk.DecisionTreeClassifier(), "gain", n_features=2100, cv=2),
    nk.CostSensitive(nk.LogisticRegression(), {(0, 1): 3}, cv=2),
]


def name_of(value):
    return " ".join(repr(value).split())


@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
def test_it_answers_as_on_dense_rows(learner, tmp_path):
    (X, codes), (new, _) = hashed(70, SMALL, 0), hashed(70, SMALL, 1)
    model, twin = (clone(learner).fit(rows, target(learner, codes)) for rows in (X, X.toarray()))
    assert len(model.positions_) < SMALL / 2
    assert model.n_features_in_ == SMALL
    nk.save(model, tmp_path / "model.nk")
    assert_alike(model, new.toarray(), twin, new.toarray())
    for copy in (model, nk.load(tmp_path / "model.nk"), pickle.loads(pickle.dumps(model))):
        assert_alike(copy, new, twin, new.toarray())
    for name in ("coef_", "feature_importances_", "support_vectors_", "X_fit_", "singular_", "max_features_"):
        if hasattr(twin, name):
            ours = getattr(model, name)
            assert sparse.issparse(ours) == (hasattr(model, "kernel"))
            assert (ours.toarray() if sparse.issparse(ours) else ours) == pytest.approx(
                getattr(twin, name), abs=1e-6
            )
    for name in ("terms_", "coef_names_"):
        if hasattr(twin, name):
            assert getattr(model, name).tolist() == getattr(twin, name).tolist()
    if hasattr(model, "explain"):
        why = model.explain(new)
        assert why.score == pytest.approx(twin.explain(new.toarray()).score, abs=1e-6)
        assert why.base + sum(why.parts.values()) == pytest.approx(why.score, abs=1e-8)


def peak_megabytes(work):
    work(SMALL)  # compiling takes memory too
    tracemalloc.start()
    try:
        work(HUGE)
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("learner", [*LEARNERS, *WRAPPERS], ids=name_of)
def test_memory_and_file_follow_the_entries(learner, tmp_path):
    path = tmp_path / "model.nk"

    def work(width):
        (X, codes), (new, _) = hashed(200 if width == HUGE else 30, width, 0), hashed(20, width, 1)
        nk.save(clone(learner).fit(X, target(learner, codes)), path)
        model = nk.load(path)
        answers(model, new)
        if hasattr(model, "explain"):
            model.explain(new)
        assert len(str(model).splitlines()) < 250
        assert max(path.stat().st_size, len(pickle.dumps(model))) < 1_000_000

    assert peak_megabytes(work) < HUGE / 2**20, "less than a byte a column"


@pytest.mark.parametrize(
    "source", [nk.LogisticRegression(), nk.SVC(), nk.KNeighborsClassifier()], ids=name_of
)
def test_a_transfer_learns_columns_that_its_source_never_saw(source, tmp_path):
    (old, old_y), (X, y), (new, _) = (hashed(30, SMALL, seed) for seed in range(3))
    model = nk.Transfer(clone(source).fit(old, old_y), trust=0.5, cv=2).fit(X, y)
    twin = nk.Transfer(clone(source).fit(old.toarray(), old_y), trust=0.5, cv=2).fit(X.toarray(), y)
    nk.save(model, tmp_path / "model.nk")
    model = nk.load(tmp_path / "model.nk")
    assert model.predict_proba(new) == pytest.approx(twin.predict_proba(new.toarray()), abs=5e-3)
    why = model.explain(new)
    assert why.base + sum(why.parts.values()) == pytest.approx(why.score)


def test_unlabelled_rows_bring_their_own_columns():
    (X, y), (more, _), (new, _) = (hashed(30, SMALL, seed) for seed in range(3))
    learner = nk.Transductive(nk.KNeighborsClassifier(weights="distance"))
    twin = clone(learner).fit(X.toarray(), y, unlabeled=more.toarray())
    assert_alike(learner.fit(X, y, unlabeled=more), new, twin, new.toarray())


@pytest.mark.parametrize(
    "learner", [nk.KNeighborsRegressor(weights="distance", scale="range"), nk.VersionSpace()], ids=name_of
)
def test_added_rows_bring_their_own_columns(learner, tmp_path):
    (X, y), (new, _) = hashed(60, SMALL, 0), hashed(20, SMALL, 1)
    model = clone(learner).fit(X[:20], y[:20]).partial_fit(X[20:40], y[20:40]).partial_fit(X[40:], y[40:])
    nk.save(model, tmp_path / "model.nk")
    for copy in (model, nk.load(tmp_path / "model.nk")):
        assert_alike(copy, new, clone(learner).fit(X.toarray(), y), new.toarray())


@pytest.mark.parametrize(
    "measure",
    [*DISTANCES, *KERNELS, D.Euclidean(np.arange(SMALL)), D.Function(lambda a, b: abs(a - b).sum())],
    ids=lambda m: name_of(m)[:60],
)
def test_a_measure_compares_two_new_rows_in_all_their_columns(measure):
    X, A = hashed(30, SMALL, 0)[0], hashed(8, SMALL, 1)[0]
    B = A[:5] * 0.5 + hashed(5, SMALL, 2)[0]
    assert measure.pairwise(A, B) == pytest.approx(measure.pairwise(A.toarray(), B.toarray()), abs=1e-9)
    fitted, twin = clone(measure).fit(X), clone(measure).fit(X.toarray())
    assert fitted.pairwise(A, B) == pytest.approx(twin.pairwise(A.toarray(), B.toarray()), abs=1e-9)
    assert fitted.pairwise(X, B) == pytest.approx(twin.pairwise(X.toarray(), B.toarray()), abs=1e-9)


WITH_GAPS = [
    *(nk.KNeighborsRegressor(weights="distance", metric=metric) for metric in ("mixed", "gower", "hamming")),
    *(nk.KernelRidge(kernel=kernel, gamma=0.05) for kernel in ("rbf", "linear", K.Periodic(5, 2))),
    *(nk.Ridge(), nk.DecisionTreeRegressor()),
]


@pytest.mark.parametrize("kinds", [None, {4: "category"}])
@pytest.mark.parametrize("learner", WITH_GAPS, ids=name_of)
def test_gaps_and_categories_count_as_on_dense_rows(learner, kinds):
    (X, codes), (new, _) = hashed(50, SMALL, 0), hashed(20, SMALL, 1)
    X.data[::17], new.data[::5] = np.nan, np.nan
    X = X + sparse.csr_matrix((codes, (np.arange(50), np.full(50, 4))), X.shape)
    learner = clone(learner).set_params(kinds=kinds)
    model, twin = (clone(learner).fit(rows, target(learner, codes)) for rows in (X, X.toarray()))
    assert len(model.positions_) < SMALL / 2
    assert_alike(model, new, twin, new.toarray())
    assert model.explain(new).score == pytest.approx(twin.explain(new.toarray()).score)


@pytest.mark.parametrize(("value", "message"), [(np.inf, "infinity"), (np.nan, "a gap")])
def test_a_bad_value_in_an_unseen_column_is_named(value, message):
    model = nk.NearestNeighbors(n_neighbors=1, metric="manhattan").fit(sparse.eye(3, HUGE, format="csr"))
    with pytest.raises(nk.NearkinError, match=f"'x5000', row 0 .*{message}"):
        model.kneighbors(sparse.csr_matrix(([value], ([0], [5000])), (1, HUGE)))


@pytest.mark.parametrize("labels", [[1, 1, 0, 0], [1, 1, 1, 0]], ids=["conflict", "consistent"])
def test_a_version_space_knows_that_unseen_columns_were_zero(labels):
    X, new = np.zeros((2, 4, SMALL))
    X[:, 1], new[:, 1], new[::2, 77] = [1, 3, 2, 9], [2, 2, 4, 20], 1
    model, twin = (nk.VersionSpace().fit(rows, labels) for rows in (sparse.csr_matrix(X), X))
    assert (model.specific_, model.general_, model.hypothesis_) == (
        twin.specific_,
        twin.general_,
        twin.hypothesis_,
    )
    assert str(model) == str(twin)
    assert model.accepted_by(sparse.csr_matrix(new)).tolist() == twin.accepted_by(new).tolist()
    assert model.predict(sparse.csr_matrix(new)).tolist() == twin.predict(new).tolist()
    assert model.explain(sparse.csr_matrix(new)).score == twin.explain(new).score


def test_a_basis_is_made_of_every_column():
    (X, y), (new, _) = hashed(30, SMALL, 0), hashed(5, SMALL, 1)
    model, twin = (nk.Ridge(basis=["cos"]).fit(rows, y) for rows in (X, X.toarray()))
    assert_alike(model, new, twin, new.toarray())
    with pytest.raises(nk.NearkinError, match="more than 50,000 terms"):
        nk.Ridge(basis=2).fit(*hashed(30, HUGE, 0))


def test_rows_without_any_entry_can_be_learned_from():
    model = nk.NearestNeighbors(n_neighbors=1).fit(sparse.csr_matrix((3, HUGE)))
    assert model.kneighbors(sparse.csr_matrix(([3.0, 4.0], ([0, 0], [7, 9])), (1, HUGE)))[0].item() == 5


def test_a_description_is_that_of_the_dense_rows():
    X, y = hashed(60, SMALL, 0)
    assert nk.describe(X, y).columns == nk.describe(X.toarray(), y).columns


def test_the_commands_take_a_wide_libsvm_file(nearkin, tmp_path):
    data, model = tmp_path / "hashed.libsvm", tmp_path / "model.nk"

    def work(width):
        X, y = hashed(60, width, 0)
        cells = (" ".join(f"{j + 1}:{value}" for j, value in zip(row.indices, row.data)) for row in X)
        data.write_text("".join(f"{label} {line}\n" for label, line in zip(y, cells)))
        for command in [
            ("describe", data),
            ("compare", data),
            ("evaluate", data, "--learner", "svm"),
            ("train", data, "--learner", "logistic", "--tune", "-o", model),
            ("predict", model, data),
            ("explain", model, data),
            ("show", model),
        ]:
            ran = nearkin(*command)
            assert ran.status == 0, ran.err
        assert model.stat().st_size < 1_000_000

    assert peak_megabytes(work) < HUGE / 2**20


@pytest.mark.parametrize("learner", ["knn", "tree", "logistic", "svm", "rules"])
def test_a_wide_sparse_arff_file_is_matched_by_name(nearkin, tmp_path, learner):
    def write(name, order):
        header = [f"@attribute w{column} numeric" for column in order]
        rows = [f"{{{order.index(row % 2 * 1000)} 1, {len(order)} {'pq'[row % 2]}}}" for row in range(20)]
        lines = ["@relation r", *header, "@attribute y {p,q}", "@data", *rows]
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    columns, model = list(range(3000)), tmp_path / "m.nk"
    assert nearkin("train", write("a.arff", columns), "-l", learner, "-o", model).status == 0
    rows = nearkin("predict", model, write("b.arff", columns[::-1]), "--json").json
    assert [row["prediction"] for row in rows] == list("pq" * 10)
