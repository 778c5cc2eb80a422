"""Matching two lists, duplicates and wrong labels."""

import time

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import nearkin as nk
from benchmarks.harness import THREADS, agree, data_file, in_new_process, megabytes, race, show, target
from benchmarks.medium import medium


def records(name):
    return nk.read(data_file(f"matching/{name}.csv.gz"), False)[0]


def by_trigrams(queries, texts):
    """The best of `texts` for each query, by TF-IDF."""
    from sparse_dot_topn import sp_matmul_topn

    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32).fit_transform(
        [*queries, *texts]
    )
    best = sp_matmul_topn(vectors[: len(queries)], vectors[len(queries) :].T.tocsr(), 1, n_threads=THREADS)
    return np.asarray(best.argmax(axis=1)).ravel()


def match_quality():
    """how often the best candidate is right, and F1 at the automatic threshold"""
    for first, second, column, least in (("abt", "buy", "name", 0.9), ("dblp", "acm", "title", 0.985)):
        A, B = records(first), records(second)
        truth, partners = np.full(len(A), -1), pl.read_csv(data_file(f"matching/{first}-{second}-truth.csv"))
        truth[partners[first]] = partners[second]
        result = nk.match(A, B)
        plain = np.sum(by_trigrams(A[column].to_list(), B[column].to_list()) == truth) / len(partners)
        print(f"  {first}-{second}: TF-IDF of the {column} is right for {plain:.1%}")
        target("the best candidate", (result.rows["candidate"] == truth).sum() / len(partners), least)
        f1 = 2 * (result.rows["match"] == truth).sum() / (result.rows["match"].count() + len(partners))
        print(f"  F1 is {f1:.3f} at its threshold of {result.threshold}")
        if first == "dblp":
            target("F1", f1, 0.96)
        strangers = nk.match(A.filter(truth % 2 == 1), B[::2]).rows
        print(f"  with no counterparts, {strangers['match'].count()} of {len(strangers)} rows get a match")


def pairs_within(*labels):
    sizes = np.unique(np.array(labels), axis=1, return_counts=True)[1]
    return (sizes * (sizes - 1) // 2).sum()


def dedupe_quality():
    """pairwise F1 on Febrl, and what is found where each person has one row"""
    X, people = records("febrl"), pl.read_csv(data_file("matching/febrl-truth.csv"))["person"].to_numpy()
    result = nk.dedupe(X)
    groups = result.rows["group"].to_numpy()
    f1 = 2 * pairs_within(groups, people) / (pairs_within(groups) + pairs_within(people))
    target(f"F1 at its threshold of {result.threshold}", f1, 0.99)
    alone = nk.dedupe(X[np.unique(people, return_index=True)[1]])
    target("pairs among 2,000 different people", pairs_within(alone.rows["group"]), most=2)


def names(count):
    """Different names of two or three words, some much commoner than others; and each with a typing error."""
    random = np.random.default_rng(0)
    syllables = [
        a + b + c
        for a in [*"bdfghjklmnprstvwz", "br", "ch", "st", ""]
        for b in "aeiouy"
        for c in [*"lnrs", ""]
    ]

    def drawn(words, size):
        stock = np.array(["".join(random.choice(syllables, random.integers(2, 4))) for _ in range(words)])
        odds = 1 / np.arange(20, words + 20)
        return random.choice(stock, size, p=odds / odds.sum())

    middle = np.where(random.random(2 * count) < 0.3, drawn(2000, 2 * count), "")
    parts = zip(drawn(2000, 2 * count), middle, drawn(20_000, 2 * count))
    clean = [*dict.fromkeys(" ".join(filter(None, each)) for each in parts)][:count]

    def mistyped(name):
        place, letter = random.integers(len(name)), chr(random.integers(97, 123))
        return name[:place] + [letter, "", letter + name[place]][random.integers(3)] + name[place + 1 :]

    return [*map(mistyped, clean)], clean


def peak_of_match(count):
    nk.match(*names(count))
    print(megabytes("VmHWM"))


def match_speed():
    """generated names with a typing error each, against the clean ones"""
    typed, clean = names(100_000)
    runs = {
        "nearkin": lambda: nk.match(typed, clean).rows["candidate"].to_numpy(),
        "TF-IDF with sparse_dot_topn": lambda: by_trigrams(typed, clean),
    }
    times, answers = race(runs, repeats=3, patience=40)
    ours, theirs = (np.mean(each == np.arange(len(clean))) for each in answers.values())
    show("100,000 x 100,000", times, f"recall {ours:.2%} and {theirs:.2%}")
    agree("the recall of match", ours >= theirs)
    target("times as fast", times["TF-IDF with sparse_dot_topn"] / times["nearkin"], 3)
    target("MB", in_new_process(peak_of_match, 100_000)[0], most=2000)
    typed, clean = names(1_000_000)
    start = time.perf_counter()
    found = nk.match(typed, clean).rows["candidate"].to_numpy()
    ratio = (time.perf_counter() - start) / times["nearkin"]
    target(
        f"times as long for ten times the rows (recall {np.mean(found == np.arange(len(found))):.1%})",
        ratio,
        most=50,
    )


def audit_quality():
    """precision over as many rows as were flipped, beside cleanlab with scikit-learn's boosting"""
    from cleanlab.rank import get_label_quality_scores

    for name in ("churn", "phoneme", "pendigits", "magic_telescope", "hpc_jobs"):
        split, random = medium(name), np.random.default_rng(0)
        y, classes = split.y.copy(), split.y.max() + 1
        flipped = random.choice(len(y), len(y) // 20, replace=False)
        y[flipped] = (y[flipped] + random.integers(1, classes, len(flipped))) % classes
        ours = nk.audit(split.X, y, task="classification").rows["row"].to_numpy()
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        chances = cross_val_predict(
            HistGradientBoostingClassifier(random_state=0), split.X, y, cv=folds, method="predict_proba"
        )
        theirs = np.argsort(get_label_quality_scores(y, chances))
        own, peer = (np.isin(each[: len(flipped)], flipped).mean() for each in (ours, theirs))
        target(f"{name}, where cleanlab has {peer:.3f}", own, round(peer, 4))


BENCHMARKS = {
    "match": match_quality,
    "dedupe": dedupe_quality,
    "match-speed": match_speed,
    "audit": audit_quality,
}
