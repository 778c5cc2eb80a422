"""Linear and logistic models."""

import time

import numpy as np
from scipy import sparse
from sklearn import linear_model as sk
from sklearn.metrics import log_loss

import nearkin as nk
from benchmarks.harness import (
    THREADS,
    agree,
    in_new_process,
    megabytes,
    on_one_thread,
    race,
    show,
    table,
    target,
)


def logistic_peers(classes, **stop):
    """On many classes, newton-cholesky is far slower than the others, and liblinear has no softmax."""
    solvers = ("lbfgs", "newton-cg", *(("newton-cholesky", "liblinear") if classes == 2 else ()))
    # liblinear penalises the intercept too, but hardly so once that is scaled up.
    options = {"max_iter": 10_000, "intercept_scaling": 10}
    return {solver: sk.LogisticRegression(solver=solver, **options, **stop) for solver in solvers}


def race_logistic(name, X, y):
    from sklearnex import linear_model as intel

    classes = len(set(y))
    models = {"nearkin": nk.LogisticRegression(n_jobs=THREADS), **logistic_peers(classes, tol=1e-6)}
    models |= {f"{solver} at its default": model for solver, model in logistic_peers(classes).items()}
    models["intelex"] = intel.LogisticRegression(tol=1e-6, max_iter=10_000)
    runs = {key: lambda model=model: model.fit(X, y) for key, model in models.items()}
    # NumPy and SciPy each have a pool of BLAS threads, and on two cores they can slow each other down.
    runs |= {
        f"{key}, one thread": on_one_thread(runs[key])
        for key in models
        if key.startswith(("lbfgs", "newton"))
    }
    times, _ = race(runs, patience=3)
    objectives = {
        key: log_loss(y, model.predict_proba(X), normalize=False) + np.sum(model.coef_**2) / 2
        for key, model in models.items()
    }
    agree(f"{name}: objectives {objectives}", objectives["nearkin"] <= min(objectives.values()) * (1 + 1e-6))
    show(name, times)
    peers = sorted((key for key in times if key not in ("nearkin", "intelex")), key=times.get)
    best = next(key for key in peers if "default" not in key)
    target(f"{name} against the best solver ({best})", times[best] / times["nearkin"], least=2)
    target(f"{name} against intelex", times["intelex"] / times["nearkin"], least=1)
    hasty = next(key for key in peers if "default" in key)
    excess = objectives[hasty.removesuffix(", one thread")] / objectives["nearkin"] - 1
    print(f"  {hasty}: {times[hasty] / times['nearkin']:.2f}x, and stops {excess:.1e} above the minimum")


def logistic():
    """logistic regression, C = 1; the peers stop at tol = 1e-6, and at their default of 1e-4"""
    for name in ("adult", "letter", "usps"):
        X, y, _, _ = table(name)
        race_logistic(name, X, y)
        if name == "adult":
            race_logistic("adult as sparse rows", sparse.csr_matrix(X), y)


def correlated(rows, columns):
    """Neighbouring columns correlate by 0.6, and one in fifty matters. All are centred."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    for column in range(1, columns):
        X[:, column] = 0.6 * X[:, column - 1] + 0.8 * X[:, column]
    signal = X[:, ::50] @ random.normal(size=len(range(0, columns, 50)))
    y = signal + random.normal(0, signal.std() / 3, rows)
    return np.asfortranarray(X - X.mean(axis=0)), y - y.mean()


def lasso_path():
    """100 penalties down to 1% of the largest, on correlated columns; the peers stop at tol = 1e-6"""
    from celer import celer_path

    X, y = correlated(500, 5_000)
    alphas = np.abs(X.T @ y).max() / len(y) * np.geomspace(1, 0.01, 100)
    times, paths = race(
        {
            "nearkin": lambda: nk.lasso_path(X, y, alphas=alphas)[1],
            "scikit-learn": lambda: sk.lasso_path(X, y, alphas=alphas, tol=1e-6, max_iter=100_000)[1],
            "at its default": lambda: sk.lasso_path(X, y, alphas=alphas, max_iter=100_000)[1],
            "celer": lambda: celer_path(X, y, "lasso", alphas=alphas, tol=1e-6, prune=True)[1],
        }
    )
    ours, *theirs = (
        np.mean((y[:, None] - X @ path) ** 2, axis=0) / 2 + alphas * np.abs(path).sum(axis=0)
        for path in paths.values()
    )
    agree("lasso objectives", np.all(ours <= np.min(theirs, axis=0) * (1 + 1e-6)))
    show(
        "500 x 5,000",
        times,
        f"at its default it stops up to {(theirs[1] / ours).max() - 1:.1e} above the minimum",
    )
    target("against the faster", min(times["scikit-learn"], times["celer"]) / times["nearkin"], least=1.5)


def race_ridge(X, y):
    alphas, name = np.geomspace(1e-2, 1e5, 100), "{:,} x {:,}".format(*X.shape)
    times, errors = race(
        {
            "nearkin": lambda: nk.Ridge(n_jobs=THREADS).leave_one_out(X, y, alphas),
            "RidgeCV": lambda: sk.RidgeCV(alphas, store_cv_results=True).fit(X, y).cv_results_.mean(axis=0),
        }
    )
    agree(f"{name}: leave-one-out errors", np.allclose(*errors.values(), rtol=1e-6))
    show(name, times)
    target(f"{name} against RidgeCV", times["RidgeCV"] / times["nearkin"], least=1)


def ridge_path():
    """leave-one-out error for 100 penalties"""
    for shape in ((500, 5_000), (20_000, 200)):
        race_ridge(*correlated(*shape))


def race_wide(name, X, y):
    times, models = race(
        {
            "nearkin": lambda: nk.LinearRegression(n_jobs=THREADS).fit(X, y),
            "scikit-learn": lambda: sk.LinearRegression(tol=1e-12).fit(X, y),
        }
    )
    ours, theirs = (model.coef_ for model in models.values())
    agree(f"{name}: coefficients", np.abs(ours - theirs).max() <= 1e-7 * np.abs(theirs).max())
    show(name, times)
    target(f"{name} against scikit-learn", times["scikit-learn"] / times["nearkin"], least=1)


def wide_least_squares():
    """least squares on 200 x 20,000: the shortest of the solutions"""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 20_000)), random.normal(size=200)
    race_wide("independent columns", X, y)
    race_wide("unequal scales", X * 10 ** random.uniform(-3, 3, X.shape[1]), y)
    race_wide("like spectra", X[:, :5] @ X[:5] + 1e-3 * X, y)


def sparse_fit(name):
    random = np.random.default_rng(0)
    X = sparse.random_array((100_000, 100_000), density=5e-4, format="csr", rng=random)
    y = X @ (random.normal(size=100_000) * (random.random(100_000) < 0.05)) + random.normal(0, 0.1, 100_000)
    model = {"Ridge": nk.Ridge(), "Lasso": nk.Lasso(2e-5), "LogisticRegression": nk.LogisticRegression()}[
        name
    ]
    y = y > 0 if name == "LogisticRegression" else y
    model.fit(X[:2_000], y[:2_000])
    start = time.perf_counter()
    model.fit(X, y)
    print(time.perf_counter() - start, megabytes("VmHWM"))


def linear_sparse():
    """100,000 x 100,000 with 5,000,000 entries, which would take 80,000 MB if dense"""
    for name in ("Ridge", "Lasso", "LogisticRegression"):
        seconds, peak = in_new_process(sparse_fit, name)
        target(f"MB in the whole process, for {name} in {seconds:.1f} s", peak, most=1500)


BENCHMARKS = {
    "logistic": logistic,
    "lasso-path": lasso_path,
    "ridge-path": ridge_path,
    "wide-least-squares": wide_least_squares,
    "linear-sparse": linear_sparse,
}
