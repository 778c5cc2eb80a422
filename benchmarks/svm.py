"""Support vector machines and kernels."""

import time
from collections import deque
from functools import partial
from itertools import combinations

import numpy as np
from sklearn import svm as sk
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks.harness import (
    ONE_THREAD,
    THREADS,
    agree,
    data_file,
    geometric_mean,
    in_new_process,
    megabytes,
    on_one_thread,
    race,
    show,
    table,
    target,
)
from nearkin import kernels as K
from nearkin.measures import fit_measure, learn_table_for


def rbf_problems():
    """Each one's name, C, training rows and labels, and rows to predict."""
    X, y, _, _ = table("spambase")
    yield "spambase", 10, X, y, X
    yield "usps", 10, *table("usps")[:3]
    X, y, queries, _ = table("letter")
    yield "letter", 10, X, y, queries
    yield "letter A-M against N-Z", 10, X, y < 13, queries
    X, y, queries, _ = table("adult")
    yield "adult", 1, X[:16_000], y[:16_000], queries[:4_000]


def dual_objective(model, X):
    """Summed over the pairs of classes, from scikit-learn's layout of the multipliers."""
    gamma, total = 1 / (X.shape[1] * X.var()), 0.0
    members = np.split(np.arange(len(model.support_)), np.cumsum(model.n_support_)[:-1])
    multipliers, vectors = model.dual_coef_, X[model.support_]
    for i, j in combinations(range(len(members)), 2):
        beta = np.append(multipliers[j - 1, members[i]], multipliers[i, members[j]])
        matrix = rbf_kernel(vectors[np.append(members[i], members[j])], gamma=gamma)
        total += np.abs(beta).sum() - beta @ matrix @ beta / 2
    return total


def race_rbf(name, C, X, y, queries):
    """How many times as fast as each peer: the fit, then the prediction."""
    from sklearnex import svm as intel

    makers = {"nearkin": nk.SVC(C=C, n_jobs=THREADS), "scikit-learn": sk.SVC(C=C), "intelex": intel.SVC(C=C)}
    makers[ONE_THREAD] = nk.SVC(C=C, n_jobs=1)

    def runs(work):
        calls = {key: partial(work, model) for key, model in makers.items()}
        return calls | {ONE_THREAD: on_one_thread(calls[ONE_THREAD])}

    fits, models = race(runs(lambda model: model.fit(X, y)), patience=6)
    uses, labels = race(runs(lambda model: model.predict(queries)), patience=3)
    agree(f"{name}: one thread", np.array_equal(labels["nearkin"], labels[ONE_THREAD]))
    gap = abs(dual_objective(models["nearkin"], X) / dual_objective(models["scikit-learn"], X) - 1)
    same = np.mean(labels["nearkin"] == labels["scikit-learn"])
    agree(f"{name}: dual objective", gap <= 1e-4)
    agree(f"{name}: predictions", same >= 0.995)
    show(f"{name}, fit", fits, f"objectives differ by {gap:.0e}")
    show(f"{name}, predict", uses, f"{same:.2%} the same")
    return [times[peer] / times["nearkin"] for times in (fits, uses) for peer in ("scikit-learn", "intelex")]


def svm():
    """fit and predict with an RBF kernel"""
    ratios = np.array([race_rbf(*problem) for problem in rbf_problems()])
    target("the least of the fits against scikit-learn", ratios[:, 0].min(), least=4)
    target("fits against scikit-learn, geometric mean", geometric_mean(ratios[:, 0]), least=8)
    target("fits against intelex, geometric mean", geometric_mean(ratios[:, 1]), least=2)
    target("the least of the predictions against scikit-learn", ratios[:, 2].min(), least=10)
    target("the least of the predictions against intelex", ratios[:, 3].min(), least=1)


def svm_linear():
    """a linear kernel on a9a, C = 1"""
    (X, y), (queries, truth) = (
        nk.read(data_file(f"tables/a9a-{part}.libsvm.gz")) for part in ("train", "test")
    )
    queries.resize(queries.shape[0], X.shape[1])
    times, models = race(
        {
            "nearkin": lambda: nk.SVC(kernel="linear", n_jobs=THREADS).fit(X, y),
            "LinearSVC": lambda: sk.LinearSVC(loss="hinge", random_state=0).fit(X, y),
        }
    )
    ours, theirs = (model.score(queries, truth) for model in models.values())
    agree("a9a: test accuracy", abs(ours - theirs) < 0.001)
    show("a9a", times, f"accuracy {ours:.2%} and {theirs:.2%}")
    target("against LinearSVC", times["LinearSVC"] / times["nearkin"], least=1)


def composed():
    return K.RBF(3) * K.Periodic(20, 3) + K.Linear()


def composed_fit():
    X, y, queries, truth = table("adult")
    start = time.perf_counter()
    model = nk.SVC(kernel=composed(), n_jobs=THREADS).fit(X, y)
    print(time.perf_counter() - start, megabytes("VmHWM"), model.score(queries, truth))


def composed_kernel():
    """RBF * Periodic + Linear on adult: a block beside that of a plain RBF, and a fit on all training rows"""
    X = table("adult")[0][:4_000]

    def blocks(kernel):
        encoded = learn_table_for(kernel, X)
        fitted = fit_measure(kernel, encoded)
        packed = fitted.pack(encoded)
        rows, columns = packed[:192], packed[:1024]
        return lambda: deque((fitted.block(rows, columns) for _ in range(100)), 1)[0]

    with threadpool_limits(1):  # as in the solver, where each thread makes its own blocks
        times, answers = race({"nearkin": blocks(composed()), "plain RBF": blocks(K.RBF(3))})
    parts = [kernel.pairwise(X[:192], X[:1024]) for kernel in (K.Periodic(20, 3), K.Linear())]
    agree("the composed block", np.allclose(answers["nearkin"], answers["plain RBF"] * parts[0] + parts[1]))
    show("100 blocks, 192 x 1,024", times)
    target("times the cost of a plain RBF", times["nearkin"] / times["plain RBF"], most=4)
    seconds, peak, accuracy = in_new_process(composed_fit)
    target(
        f"MB in the whole process, for a fit of {seconds:.1f} s that scores {accuracy:.2%}", peak, most=1500
    )


BENCHMARKS = {"svm": svm, "svm-linear": svm_linear, "composed-kernel": composed_kernel}
