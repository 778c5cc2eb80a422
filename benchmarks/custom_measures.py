"""A measure that a user writes, beside a built-in one."""

import numba
import numpy as np
from scipy.spatial.distance import cdist

import nearkin as nk
from benchmarks.harness import THREADS, agree, race, show, table, target
from nearkin import distances as D


@numba.njit(nogil=True, error_model="numpy")
def canberra_block(A, B):
    """As in docs/extending.md."""
    out, columns = np.zeros((len(A), len(B))), B.T.copy()
    for (i, k), a in np.ndenumerate(A):
        for j in range(len(B)):
            out[i, j] += abs(a - columns[k, j]) / (abs(a) + abs(columns[k, j]) + 1e-300)
    return out


class Canberra(D.Distance):
    def block(self, A, B):
        return canberra_block(A, B)


@numba.njit(error_model="numpy")
def canberra_pair(a, b):
    total = 0.0
    for k in range(len(a)):
        total += abs(a[k] - b[k]) / (abs(a[k]) + abs(b[k]) + 1e-300)
    return total


def custom_measures():
    """5-NN on letter by brute force, with a compiled Canberra distance"""
    from sklearn import neighbors as sk

    X, _, queries, _ = table("letter")

    def search(metric, estimator=nk.NearestNeighbors):
        return lambda: (
            estimator(metric=metric, algorithm="brute", n_jobs=THREADS).fit(X).kneighbors(queries)[0]
        )

    times, answers = race(
        {
            "nearkin": search(Canberra()),
            "as a Function": search(D.Function(canberra_pair)),
            "built-in Manhattan": search("manhattan"),
            "scikit-learn": search("canberra", sk.NearestNeighbors),
        }
    )
    exact = np.sort(cdist(queries[:500], X, "canberra"))[:, :5]
    for name in ("nearkin", "as a Function", "scikit-learn"):
        agree(f"{name}: Canberra distances", np.allclose(answers[name][:500], exact))
    show("letter", times)
    target("time over built-in Manhattan's", times["nearkin"] / times["built-in Manhattan"], most=2)


BENCHMARKS = {"custom": custom_measures}
