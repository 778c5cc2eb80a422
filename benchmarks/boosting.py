"""Boosted trees."""

import time
from functools import partial

import numpy as np
import polars as pl

import nearkin as nk
from benchmarks.harness import THREADS, agree, geometric_mean, in_new_process, megabytes, race, show, target
from benchmarks.medium import MEDIUM, medium

SPEED_TABLES = ("phoneme", "pendigits", "bank_marketing", "california", "ames", "pol", "flights")
# The defaults were chosen on these tables. The other ten are reported apart.
CHOSEN_ON = (
    *("amazon_access", "bank_marketing", "california", "concrete", "cpu_act"),
    *("heloc", "hpc_jobs", "king_county", "online_shoppers", "phoneme"),
)
EQUAL = {"n_estimators": 200, "learning_rate": 0.1, "n_jobs": THREADS}


def kind_of(split):
    return "Regressor" if split.task == "regression" else "Classifier"


def at_equal_settings(kind):
    """31 leaves of at least 20 rows, 255 bins, no penalty and no sampling. XGBoost cannot count rows."""
    import lightgbm
    import xgboost

    return {
        "nearkin": getattr(nk, f"BoostedTrees{kind}")(**EQUAL, max_leaf_nodes=31, early_stopping=False),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(**EQUAL, num_leaves=31, max_bin=255, verbose=-1),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(
            **EQUAL,
            max_leaves=31,
            max_depth=0,
            grow_policy="lossguide",
            max_bin=255,
            reg_lambda=0,
            min_child_weight=20 if kind == "Regressor" else 1,
        ),
    }


def race_boosters(name):
    """Every library gets the same array, in which a category is a number."""
    split = medium(name)
    (X, X_test), models = split.as_codes(), at_equal_settings(kind_of(split))
    fits, _ = race({each: partial(model.fit, X, split.y) for each, model in models.items()}, 5, 6)
    predictions, _ = race({each: partial(model.predict, X_test) for each, model in models.items()}, 5, 2)
    losses = {each: split._replace(y_test=split.y).loss(model, X) for each, model in models.items()}
    # A loss near zero is no yardstick, so the difference is a share of the loss that the trees remove.
    baseline = getattr(nk, f"Baseline{kind_of(split)}")().fit(X, split.y)
    removed = split._replace(y_test=split.y).loss(baseline, X) - losses["LightGBM"]
    agree(f"{name}: training loss", losses["nearkin"] - losses["LightGBM"] <= 0.01 * removed)
    show(f"{name}, fit", fits, "training loss " + ", ".join(f"{loss:.5g}" for loss in losses.values()))
    show(f"{name}, predict", predictions)
    return [min(times["LightGBM"], times["XGBoost"]) / times["nearkin"] for times in (fits, predictions)]


def boosting_speed():
    """200 trees of 31 leaves, against the faster of LightGBM and XGBoost"""
    fit, predict = zip(*map(race_boosters, SPEED_TABLES))
    target("fit, the least of the tables", min(fit), least=1.3)
    target("fit, geometric mean", geometric_mean(fit), least=2)
    target("prediction, geometric mean", geometric_mean(predict), least=2)


def timed_loss(split, model, X, X_test):
    start = time.perf_counter()
    model.fit(X, split.y)
    return time.perf_counter() - start, split.loss(model, X_test)


def catboost_defaults(split):
    """Its seconds and its loss."""
    import catboost

    model = getattr(catboost, f"CatBoost{kind_of(split)}")(
        cat_features=[column.name for column in split.X if column.dtype == pl.Enum],
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
    )
    # CatBoost takes no missing categories.
    filled = pl.selectors.enum().cast(pl.String).fill_null("?")
    return timed_loss(
        split, model, *(frame.with_columns(filled).to_pandas() for frame in (split.X, split.X_test))
    )


def race_defaults(name):
    split = medium(name)
    ours = getattr(nk, f"BoostedTrees{kind_of(split)}")(n_jobs=THREADS)
    seconds, loss = timed_loss(split, ours, split.X, split.X_test)
    peer_seconds, peer_loss = catboost_defaults(split)
    note = f"loss {loss:.5g}, {loss / peer_loss:.3f} of CatBoost's"
    show(name, {"nearkin": seconds, "CatBoost": peer_seconds}, note)
    return loss / peer_loss, seconds / peer_seconds, seconds, peer_seconds


def boosting_accuracy():
    """the defaults on the medium tables, against CatBoost's; each is fitted once"""
    nk.prepare()
    results = {name: race_defaults(name) for name in MEDIUM}
    others = [name for name in MEDIUM if name not in CHOSEN_ON]
    for title, names in (("chosen on", CHOSEN_ON), ("the other ten", others), ("all", MEDIUM)):
        losses, shares, seconds, peer_seconds = zip(*(results[name] for name in names))
        target(f"{title}: loss over CatBoost's", geometric_mean(losses), most=1.01)
        target(f"{title}: share of its time, in all", sum(seconds) / sum(peer_seconds), most=0.333)
        target(f"{title}: share of its time, geometric mean", geometric_mean(shares), most=0.333)


def fit_generated(rows, stops_early):
    """Prints the seconds, the peak megabytes beyond the data, and the number of trees."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, 20))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + random.standard_normal(rows) > 0
    model = nk.BoostedTreesClassifier(early_stopping=stops_early, n_jobs=THREADS)
    model.fit(X[:2000], y[:2000])
    before, start = megabytes("VmRSS"), time.perf_counter()
    model.fit(X, y)
    print(time.perf_counter() - start, megabytes("VmHWM") - before, model.model_size()[0])


def boosting_large():
    """500,000 and 5,000,000 generated rows of 20 columns"""
    for title, stops_early in (("100 plain trees", False), ("the defaults", True)):
        runs = {rows: in_new_process(fit_generated, rows, stops_early) for rows in (500_000, 5_000_000)}
        for rows, (seconds, memory, trees) in runs.items():
            print(
                f"  {title}, {rows:,} rows: {seconds:.1f} s, {memory:.0f} MB, {trees:.0f} trees", flush=True
            )
        fewer, more = runs.values()
        target("megabytes beyond the data", more[1], most=1500)
        target(
            "growth of a tree's time for ten times the rows", more[0] / more[2] * fewer[2] / fewer[0], most=13
        )


BENCHMARKS = {
    "boosting-speed": boosting_speed,
    "boosting-accuracy": boosting_accuracy,
    "boosting-large": boosting_large,
}
