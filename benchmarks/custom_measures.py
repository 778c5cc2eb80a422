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


class Manhattan(D.Distance):
    """The built-in formula, so that any difference is the cost of the interface."""

    @staticmethod
    @numba.njit(nogil=True)
    def block(A, B):
        out, columns = np.zeros((len(A), len(B))), B.T.copy()
        for (i, k), a in np.ndenumerate(A):
            for j in range(len(B)):
                out[i, j] += abs(a - columns[k, j])
        return out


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
            "a user's Manhattan": search(Manhattan()),
            "built-in Gower": search("gower"),
            "built-in Manhattan": search("manhattan"),
            "scikit-learn": search("canberra", sk.NearestNeighbors),
        }
    )
    exact = np.sort(cdist(queries[:500], X, "canberra"))[:, :5]
    for name in ("nearkin", "as a Function", "scikit-learn"):
        agree(f"{name}: Canberra distances", np.allclose(answers[name][:500], exact))
    agree("Manhattan distances", np.allclose(answers["a user's Manhattan"], answers["built-in Manhattan"]))
    show("letter", times)
    for ours, built_in in [
        ("a user's Manhattan", "Manhattan"),
        ("nearkin", "Manhattan"),
        ("nearkin", "Gower"),
    ]:
        name = "Canberra" if ours == "nearkin" else ours
        target(f"{name} over built-in {built_in}", times[ours] / times[f"built-in {built_in}"], most=2)


BENCHMARKS = {"custom": custom_measures}
