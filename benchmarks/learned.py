"""The learned distance and the learned kernel."""

import time

import numpy as np
from sklearn.base import clone

import nearkin as nk
from benchmarks.boosting import CHOSEN_ON, catboost_defaults, kind_of, timed_loss
from benchmarks.harness import THREADS, geometric_mean, show, target
from benchmarks.medium import MEDIUM, medium
from benchmarks.scarce import SEEDS, noisy_iris

HALVES = {"chosen on": CHOSEN_ON, "the other ten": [n for n in MEDIUM if n not in CHOSEN_ON], "all": MEDIUM}


def tuned_error(split, metric):
    """The error rate or RMSE with the number of neighbours and their weighting tuned, and the seconds."""
    start, learner = time.perf_counter(), nk.learner("knn", split.task, metric=metric)
    model = nk.train(learner, split.X, split.y, tune=True, keep=["metric"], task=split.task, n_jobs=THREADS)
    is_regression = split.task == "regression"
    error = split.loss(model) if is_regression else np.mean(model.predict(split.X_test) != split.y_test)
    return error, time.perf_counter() - start


def learned_knn():
    """tuned k-NN with and without the learned distance, on the medium tables"""
    nk.prepare()
    ratios = {}
    for name in MEDIUM:
        (ours, seconds), (plain, plain_seconds) = (
            tuned_error(medium(name), m) for m in ("learned", "minkowski")
        )
        ratios[name] = ours / plain
        note = f"error {ours:.4g}, {ratios[name]:.3f} of {plain:.4g}"
        show(name, {"nearkin": seconds, "without": plain_seconds}, note)
    for title, names in HALVES.items():
        target(
            f"{title}: error with over error without", geometric_mean([ratios[n] for n in names]), most=0.82
        )


def learned_noise():
    """ten folds of iris with 30 columns of noise, and of the same with shuffled labels; mean of ten seeds"""
    learners = {
        "k-NN, tuned without the learned distance": (nk.learner("knn"), ["metric"]),
        "k-NN, tuned with it": (nk.learner("knn", metric="learned"), []),
        "k-NN, with its default grid": (nk.learner("knn"), []),
        "kernel": (nk.learner("kernel"), []),
    }
    for title, (learner, keep) in learners.items():
        scores = np.zeros(2)
        for seed in SEEDS:
            X, y = noisy_iris(seed)
            for place, labels in enumerate((y, np.random.default_rng(seed).permutation(y))):
                result = nk.evaluate(clone(learner), X, labels, tune=title != "kernel", keep=keep, seed=seed)
                scores[place] += 100 * result.accuracy / len(SEEDS)
        print(f"  {title}: {scores[0]:.1f}%, shuffled {scores[1]:.1f}%")
        if "k-NN" in title and not keep:
            target("accuracy", scores[0], least=92)
        # The mean of 1,500 guesses among three classes has a standard error of 1.2 points.
        target("accuracy on shuffled labels", scores[1], most=36)


def race_kernel(name):
    import lightgbm

    split = medium(name)
    seconds, loss = timed_loss(split, nk.learner("kernel", split.task, n_jobs=THREADS), split.X, split.X_test)
    peer = getattr(lightgbm, f"LGBM{kind_of(split)}")(n_jobs=THREADS, verbose=-1)
    frames = [frame.to_pandas().set_axis(range(frame.width), axis=1) for frame in (split.X, split.X_test)]
    # LightGBM would take ordered categories for numbers.
    frames = [frame.apply(lambda c: c.cat.as_unordered() if c.dtype == "category" else c) for frame in frames]
    (_, peer_loss), (slow_seconds, slow_loss) = timed_loss(split, peer, *frames), catboost_defaults(split)
    note = f"loss {loss:.5g}: {loss / peer_loss:.3f} of LightGBM's, {loss / slow_loss:.3f} of CatBoost's"
    show(name, {"nearkin": seconds, "CatBoost": slow_seconds}, note)
    return loss / peer_loss, loss / slow_loss, seconds, slow_seconds


def learned_kernel():
    """the untuned kernel learner on the medium tables, against the defaults of LightGBM and CatBoost"""
    nk.prepare()
    results = {name: race_kernel(name) for name in MEDIUM}
    for title, names in HALVES.items():
        over_lightgbm, over_catboost, seconds, peer_seconds = zip(*(results[name] for name in names))
        target(f"{title}: loss over LightGBM's", geometric_mean(over_lightgbm), most=1)
        print(f"       {title}: loss over CatBoost's: {geometric_mean(over_catboost):.4g}")
        target(f"{title}: share of CatBoost's time, in all", sum(seconds) / sum(peer_seconds), most=1)


BENCHMARKS = {"learned-knn": learned_knn, "learned-noise": learned_noise, "learned-kernel": learned_kernel}
