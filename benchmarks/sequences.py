"""Strings and time series."""

import joblib
import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score

import nearkin as nk
from benchmarks.harness import THREADS, agree, data_file, race, show, target
from nearkin import distances as D


def dtaidistance_search(X, queries, options):
    from dtaidistance.subsequence.dtw import subsequence_search

    searches = (subsequence_search(query, X, dict(options), use_c=True) for query in queries)
    return [search.best_match().idx for search in searches]


def dtw_runs(X, y, queries, window):
    from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier
    from dtaidistance import dtw

    options = {} if window is None else {"window": window + 1}  # its window counts the diagonal too

    def by_matrix():
        block = ((0, len(queries)), (len(queries), len(queries) + len(X)))
        matrix = dtw.distance_matrix_fast(np.vstack([queries, X]), block, True, use_pruning=True, **options)
        return y[np.reshape(matrix, (len(queries), len(X))).argmin(axis=1)]

    def by_search():
        """With lower bounds and early abandoning, on processes since its loop is Python's."""
        parts = np.array_split(queries, 4 * THREADS)
        jobs = (joblib.delayed(dtaidistance_search)(X, part, options) for part in parts)
        return y[np.concatenate(joblib.Parallel(THREADS, max_nbytes=None)(jobs)).astype(int)]

    model = nk.KNeighborsClassifier(1, metric=D.DTW(window), n_jobs=THREADS)
    # Its window is a share of the length, rounded down to steps.
    share = None if window is None else (window + 0.5) / X.shape[1]
    aeon = KNeighborsTimeSeriesClassifier(distance="dtw", distance_params={"window": share}, n_jobs=THREADS)
    return {
        "nearkin": lambda: model.fit(X, y).predict(queries),
        "dtaidistance matrix": by_matrix,
        "dtaidistance search": by_search,
        "aeon": lambda: aeon.fit(X[:, None], y).predict(queries[:, None]),
    }


def osu_leaf(part, rows):
    frame, labels = nk.read(data_file(f"series/OSULeaf/OSULeaf_{part}.ts"))
    series = np.array(frame.to_series().to_list()).reshape(len(frame), -1)
    return series[:rows], np.unique(labels, return_inverse=True)[1][:rows]


def dtw(rows=None):
    """1-NN under DTW on OSULeaf, fit and predict"""
    (X, y), (queries, truth) = osu_leaf("TRAIN", rows), osu_leaf("TEST", rows)
    for window, published in ((None, 0.4091), (30, 0.3884)):
        times, answers = race(dtw_runs(X, y, queries, window))
        ours, name = answers["nearkin"], f"window={window}"
        for peer, theirs in answers.items():
            agree(f"{name}: predictions of {peer}", np.array_equal(ours, theirs))
        error = np.mean(ours != truth)
        if rows is None:
            agree(f"{name}: the UCR archive's error", round(error, 4) == published)
        show(name, times, f"error {error:.4f}")
        fastest = min(seconds for peer, seconds in times.items() if peer != "nearkin")
        target(f"{name} against the fastest peer", fastest / times["nearkin"], least=15)


def edit_distance(count=4000):
    """the matrix of 4,000 x 4,000 strings of 8 to 24 letters"""
    from rapidfuzz import distance, process

    random, letters = np.random.default_rng(0), list("abcdefghijklmnopqrstuvwxyz")
    A, B = (["".join(random.choice(letters, n)) for n in random.integers(8, 25, count)] for _ in range(2))
    times, answers = race(
        {
            "nearkin": lambda: D.Levenshtein().pairwise(A, B, n_jobs=THREADS),
            "RapidFuzz": lambda: process.cdist(A, B, scorer=distance.Levenshtein.distance, workers=THREADS),
        }
    )
    agree("edit distances", np.array_equal(answers["nearkin"], answers["RapidFuzz"]))
    show(f"{count:,} x {count:,}", times)
    target("against RapidFuzz", times["RapidFuzz"] / times["nearkin"], least=1)


def sms_spam(rows=None):
    """10-fold accuracy of an SVM with the spectrum kernel on SMS spam"""
    X, y = nk.read(data_file("strings/sms-spam.csv"), "label")
    model = nk.SVC(kernel=nk.kernels.Spectrum(3).normalized())
    scores = cross_val_score(model, X[:rows], y[:rows], cv=StratifiedKFold(10, shuffle=True, random_state=0))
    target("accuracy in percent", 100 * scores.mean(), least=98.5)


BENCHMARKS = {"dtw": dtw, "edit-distance": edit_distance, "sms-spam": sms_spam}
