"""Nearest neighbours."""

import time
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import neighbors as sk

import nearkin as nk
from benchmarks.harness import (
    THREADS,
    agree,
    geometric_mean,
    in_new_process,
    megabytes,
    race,
    show,
    table,
    target,
)

K = 5


def exact_distances(X, queries, k):
    chunks = np.array_split(queries, max(1, len(queries) * len(X) // 20_000_000))
    return np.vstack([np.sort(np.partition(cdist(chunk, X), k - 1)[:, :k]) for chunk in chunks])


def knn_runs(X, y, queries):
    import faiss
    from sklearnex import neighbors as intel

    def fit_predict(classifier):
        return lambda: classifier(K, n_jobs=THREADS).fit(X, y).predict(queries)

    def faiss_flat():
        faiss.omp_set_num_threads(THREADS)
        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X.astype(np.float32))
        labels = y[index.search(queries.astype(np.float32), K)[1]]
        return (labels[:, :, None] == np.arange(y.max() + 1)).sum(axis=1).argmax(axis=1)

    return {
        "nearkin": fit_predict(nk.KNeighborsClassifier),
        "scikit-learn": fit_predict(sk.KNeighborsClassifier),
        "FAISS": faiss_flat,
        "intelex": fit_predict(intel.KNeighborsClassifier),
    }


def knn():
    """5-NN fit and predict"""
    against_fastest = []
    for name in ("usps", "letter", "shuttle"):
        X, y, queries, _ = table(name)
        times, answers = race(knn_runs(X, y, queries))
        distances, rows = nk.NearestNeighbors(n_neighbors=K + 1).fit(X).kneighbors(queries)
        exact = exact_distances(X, queries, K + 1)
        agree(f"{name}: neighbours in double precision", np.allclose(distances, exact, rtol=1e-12, atol=0))
        # The libraries break ties differently, so predictions must match wherever there is none.
        votes = np.sort((y[rows[:, :K], None] == np.arange(y.max() + 1)).sum(axis=1))
        clear = (votes[:, -1] > votes[:, -2]) & (exact[:, K] > exact[:, K - 1] * (1 + 1e-6))
        same = {peer: np.mean(answers[peer][clear] == answers["nearkin"][clear]) for peer in answers}
        agree(f"{name}: predictions {same}", same["scikit-learn"] == 1 and min(same.values()) > 0.999)
        show(name, times, f"{clear.mean():.1%} of queries have no tie")
        target(f"{name} against scikit-learn", times["scikit-learn"] / times["nearkin"], least=2.5)
        against_fastest.append(min(times["FAISS"], times["intelex"]) / times["nearkin"])
    target(
        "against the faster of FAISS and intelex, geometric mean", geometric_mean(against_fastest), least=1
    )


def knn_repeats():
    """5-NN on 40,000 rows of 3 binary columns, fit and predict 10,000: each query ties with 5,000 rows"""
    random = np.random.default_rng(0)
    X, queries = (random.integers(2, size=(rows, 3)).astype(float) for rows in (40_000, 10_000))
    y = X.sum(axis=1) % 2  # the same in equal rows, so the choice among ties does not matter
    for name, run in (
        ("predict", lambda model: model.fit(X, y).predict(queries)),
        ("each row's neighbours", lambda model: model.fit(X, y).kneighbors()[0]),
    ):
        libraries = {"nearkin": nk, "scikit-learn": sk}
        times, answers = race(
            {
                key: partial(run, each.KNeighborsClassifier(K, n_jobs=THREADS))
                for key, each in libraries.items()
            }
        )
        agree(name, np.array_equal(*answers.values()))
        show(name, times)
        target(f"{name} against scikit-learn", times["scikit-learn"] / times["nearkin"], least=1)


def kdtree():
    """build on 1,000,000 x 3 uniform rows, and find 5 neighbours for 200,000 queries"""
    from pykdtree.kdtree import KDTree

    random = np.random.default_rng(0)
    X, queries = random.random((1_000_000, 3)), random.random((200_000, 3))

    def fit_search(searcher):
        return lambda: searcher(n_neighbors=K, algorithm="kd_tree", n_jobs=THREADS).fit(X).kneighbors(queries)

    runs = {"nearkin": fit_search(nk.NearestNeighbors), "pykdtree": lambda: KDTree(X).query(queries, k=K)}
    times, answers = race(runs | {"scikit-learn": fit_search(sk.NearestNeighbors)}, patience=6)
    agree(
        "KD-tree neighbours", all(np.array_equal(rows, answers["nearkin"][1]) for _, rows in answers.values())
    )
    show("1,000,000 x 3", times)
    target("against pykdtree", times["pykdtree"] / times["nearkin"], least=1)


def large_search(library):
    random = np.random.default_rng(0)
    X, queries = random.random((1_000_000, 32)), random.random((10_000, 32))
    y = random.random(len(X))
    regressor = (nk if library == "nearkin" else sk).KNeighborsRegressor(K, n_jobs=THREADS)
    before, start = megabytes("VmRSS"), time.perf_counter()
    predictions = regressor.fit(X, y).predict(queries)
    print(time.perf_counter() - start, megabytes("VmHWM") - before, predictions @ np.arange(len(queries)))


def knn_memory():
    """5-NN on 1,000,000 x 32 rows with 10,000 queries, each library in a new process"""
    ours, theirs = (in_new_process(large_search, library) for library in ("nearkin", "scikit-learn"))
    agree("large search predictions", np.isclose(ours[2], theirs[2], rtol=1e-12))
    show(
        "1,000,000 x 32",
        {"nearkin": ours[0], "scikit-learn": theirs[0]},
        f"scikit-learn adds {theirs[1]:.0f} MB",
    )
    target("MB beyond the data", ours[1], most=1000)


BENCHMARKS = {"knn": knn, "knn-repeats": knn_repeats, "kdtree": kdtree, "knn-memory": knn_memory}
