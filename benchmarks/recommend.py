"""The recommender."""

import time

import numpy as np

import nearkin as nk
from benchmarks.harness import THREADS, agree, data_file, in_new_process, megabytes, race, show, target
from nearkin.readers._ratings import read_ratings
from nearkin.workflow._ratings import train_recommender

K = 40
FILES = {"FilmTrust": "ratings/filmtrust.csv", "Jester": "ratings/jester5k.csv.gz"}


def split(name, seed):
    """(pairs, ratings, test pairs, test ratings), with 10% to test on. Both libraries get lists of tuples."""
    frame, ratings = read_ratings(data_file(FILES[name]))
    # The libraries treat a repeated pair differently, and it could fall on both sides of the split.
    once = frame.is_unique().to_numpy()
    frame, ratings = frame.filter(once), ratings[once]
    order = np.random.default_rng(seed).permutation(len(ratings))
    test, train = np.split(order, [len(order) // 10])
    return frame[train].rows(), ratings[train], frame[test].rows(), ratings[test]


def rmse(predictions, ratings):
    return float(np.sqrt(np.mean((predictions - ratings) ** 2)))


def surprise_run(pairs, ratings, queries, k=K, **similarity):
    """Its own form of the training rows is built here, outside the timing; ours is built inside it."""
    import surprise

    rows = [(*pair, rating, None) for pair, rating in zip(pairs, ratings.tolist())]
    reader = surprise.Reader(rating_scale=(ratings.min(), ratings.max()))
    train = surprise.Dataset(reader).construct_trainset(rows)

    def run():
        model = surprise.KNNWithMeans(k, sim_options={"name": "pearson"} | similarity, verbose=False).fit(
            train
        )
        return np.array([model.predict(*pair).est for pair in queries])

    return run


def check_against_surprise(pairs, ratings, queries):
    """Its Pearson centres on the items in common and it breaks ties by row, so cosine without a limit is
    where the two compute the same."""
    ours = (
        nk.NeighborRecommender(similarity="cosine", negative=False)
        .fit(pairs, ratings)
        .predict_details(queries)
    )
    theirs = surprise_run(pairs, ratings, queries, len(pairs), name="cosine", min_support=2)()
    known = np.isin(ours.fallback, ["", "no neighbour"])
    agree("cosine predictions", np.allclose(ours.ratings[known], theirs[known], rtol=0, atol=1e-9))


def speed_on(name, least):
    pairs, ratings, queries, truth = split(name, 0)
    model = nk.NeighborRecommender(K, negative=False, n_jobs=THREADS)
    runs = {"nearkin": lambda: model.fit(pairs, ratings).predict(queries)}
    peer = surprise_run(pairs, ratings, queries)
    if name == "Jester":  # minutes, so once and without a warm-up
        (times, answers), start = race(runs), time.perf_counter()
        answers["Surprise"], times["Surprise"] = peer(), time.perf_counter() - start
    else:
        times, answers = race(runs | {"Surprise": peer})
    errors = {library: rmse(answer, truth) for library, answer in answers.items()}
    agree(f"{name}: RMSE {errors}", errors["nearkin"] < 1.01 * errors["Surprise"])
    show(name, times, ", ".join(f"{library} RMSE {error:.4f}" for library, error in errors.items()))
    target(f"{name} against Surprise", times["Surprise"] / times["nearkin"], least=least)


def recommend():
    """Pearson, 40 neighbours: fit, and predict a 10% test, beside Surprise's KNNWithMeans"""
    check_against_surprise(*split("FilmTrust", 0)[:3])
    speed_on("FilmTrust", 10)
    speed_on("Jester", 50)


def errors_on(name, seed, with_peer):
    pairs, ratings, queries, truth = split(name, seed)
    models = {
        "tuned": train_recommender(pairs, ratings, tune=True, n_jobs=THREADS),
        "untuned": train_recommender(pairs, ratings, n_jobs=THREADS),
        "biases alone": train_recommender(pairs, ratings, n_neighbors=0),
    }
    errors = {label: rmse(model.predict(queries), truth) for label, model in models.items()}
    return errors | ({"Surprise": rmse(surprise_run(pairs, ratings, queries)(), truth)} if with_peer else {})


def recommend_accuracy():
    """test RMSE, tuned on the training rows; mean of five splits (Surprise on Jester: see `recommend`)"""
    for name in FILES:
        splits = [errors_on(name, seed, name == "FilmTrust") for seed in range(5)]
        means = {label: np.mean([errors[label] for errors in splits]) for label in splits[0]}
        first = ", ".join(f"{label} {error:.4f}" for label, error in splits[0].items())
        print(f"  {name:<10} {', '.join(f'{label} {error:.4f}' for label, error in means.items())}")
        print(f"  {'':<10} first split: {first}")
        target(f"{name} RMSE", means["tuned"], most=round(means.get("Surprise", 4.06), 4))


def generated(n_users, n_items, count, seed=0):
    """Distinct pairs. Activity and popularity are skewed about as in MovieLens, with five hidden tastes."""
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, 1, n_users)
    counts = 1 + random.multinomial(count - n_users, activity / activity.sum())
    while (excess := np.maximum(counts - n_items // 2, 0)).any():
        counts += random.multinomial(excess.sum(), np.full(n_users, 1 / n_users)) - excess
    popularity = 1 / (np.arange(n_items) + 100.0) ** 1.2
    tastes, traits = random.normal(0, 0.55, (n_users, 5)), random.normal(0, 0.55, (n_items, 5))
    quality = random.normal(3.5, 0.4, n_items)
    pairs, ratings, start = np.empty((count, 2), np.int64), np.empty(count), 0
    for user, n in enumerate(counts):
        items = np.argpartition(random.exponential(size=n_items) / popularity, n)[:n]
        rows, start = slice(start, start + n), start + n
        pairs[rows, 0], pairs[rows, 1] = user, items
        ratings[rows] = quality[items] + traits[items] @ tastes[user] + random.normal(0, 0.6, n)
    return pairs, np.clip(np.round(2 * ratings) / 2, 0.5, 5)


def large_run(by, n_users=70_000, n_items=10_000, count=10_000_000, n_tested=100_000):
    pairs, ratings = generated(n_users, n_items, count + n_tested)
    is_tested = np.zeros(len(ratings), bool)
    is_tested[np.random.default_rng(1).choice(len(ratings), n_tested, replace=False)] = True
    queries, truth = pairs[is_tested], ratings[is_tested]
    pairs, ratings = pairs[~is_tested], ratings[~is_tested]
    nk.NeighborRecommender().fit(pairs[:1000], ratings[:1000]).predict(pairs[:10])
    start = time.perf_counter()
    if by == "user":
        model = nk.NeighborRecommender(K, n_jobs=THREADS).fit(pairs, ratings)
    else:
        model = train_recommender(pairs, ratings, n_jobs=THREADS)
    fitted, found = time.perf_counter(), model.predict_details(queries)
    times = (fitted - start, time.perf_counter() - fitted)
    baseline = model.set_params(n_neighbors=0).predict_details(queries)
    print(*times, megabytes("VmHWM"), rmse(found.ratings, truth), rmse(baseline.ratings, truth))


def recommend_large(*sizes):
    """10,000,000 ratings from 70,000 users on 10,000 items: fit, and predict 100,000 pairs"""
    for by, label in (("user", "40 users, Pearson"), ("item", "the command line's settings")):
        fit, predict, peak, error, baseline = in_new_process(large_run, by, *sizes)
        agree(f"{label}: neighbours improve on the baseline", error < baseline)
        print(
            f"  {label}: fit {fit:.1f} s, predict {predict:.1f} s, RMSE {error:.3f} (baseline {baseline:.3f})"
        )
        target(f"{label}: peak MB of the whole process", peak, most=2000)


BENCHMARKS = {
    "recommend": recommend,
    "recommend-accuracy": recommend_accuracy,
    "recommend-large": recommend_large,
}
