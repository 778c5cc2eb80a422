"""Feature selection, unlabelled rows and transfer. Each accuracy is a mean over ten seeds."""

import numpy as np
from sklearn.datasets import make_moons
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearkin as nk
from benchmarks.harness import agree, in_new_process, megabytes, race, show, table, target

SEEDS = range(10)


def sample(name):
    X, y = nk.read(f"sample:{name}")
    return X.to_numpy().astype(float), np.unique(y, return_inverse=True)[1]


def few_labels(y, each, seed):
    """A mask of `each` rows of every class."""
    random = np.random.default_rng(seed)
    chosen = [random.choice(np.flatnonzero(y == label), each, replace=False) for label in np.unique(y)]
    return np.isin(np.arange(len(y)), chosen)


def percent(accuracies):
    return 100 * np.mean(accuracies, axis=0)


def noisy_iris(seed):
    X, y = sample("iris")
    return np.hstack([X, np.random.default_rng(seed).normal(size=(len(X), 30))]), y


def selection():
    """Scaled 5-NN on iris with 30 columns of noise, judged by ten outer folds."""
    knn, rows = nk.KNeighborsClassifier(scale="zscore"), []
    for seed in SEEDS:
        (X, y), folds = noisy_iris(seed), StratifiedKFold(10, shuffle=True, random_state=seed)
        selectors = [(nk.FeatureSelector(knn, method), X) for method in ("forward", "backward", "gain")]
        runs = [(knn, X[:, :4]), (knn, X), *selectors]
        rows.append([cross_val_score(learner, columns, y, cv=folds).mean() for learner, columns in runs])
    clean, noisy, forward, backward, gain = percent(rows)
    print(f"  without noise {clean:.1f}%, with noise {noisy:.1f}%")
    print(f"  forward {forward:.1f}%, backward {backward:.1f}%, gain {gain:.1f}%")
    target("points lost to noise after a forward search", clean - forward, most=3)


def selection_speed():
    """The same forward search, for the same number of steps and on the same folds, as scikit-learn's."""
    (X, y), folds = noisy_iris(0), StratifiedKFold(5)
    theirs = make_pipeline(StandardScaler(), KNeighborsClassifier())
    ours = nk.FeatureSelector(nk.KNeighborsClassifier(scale="zscore"), n_features=4, cv=folds)
    times, answers = race(
        {
            "nearkin": lambda: ours.fit(X, y).support_,
            "scikit-learn": lambda: (
                SequentialFeatureSelector(theirs, n_features_to_select=4, cv=folds).fit(X, y).support_
            ),
        }
    )
    show("4 of 34 columns", times)
    agree("both keep a petal measurement", all(kept[2:4].any() for kept in answers.values()))
    target("times faster", times["scikit-learn"] / times["nearkin"], least=10)


def _with_and_without(learner, X, y, each, seed):
    known = few_labels(y, each, seed)
    model = nk.Transductive(learner).fit(X[known], y[known], unlabeled=X[~known])
    return learner.fit(X[known], y[known]).score(X[~known], y[~known]), np.mean(
        model.transduction_ == y[~known]
    )


def transduction():
    """Accuracy on the unlabelled rows: digits with 5 labels a class, and two moons with 3."""
    X, y = sample("digits")
    alone, spread = percent([_with_and_without(nk.KNeighborsClassifier(1), X, y, 5, seed) for seed in SEEDS])
    print(f"  digits: 1-NN {alone:.1f}%, transductive {spread:.1f}%")
    target("points gained by k-NN", spread - alone, least=6)
    for name, learner in {"SVM": nk.SVC(C=10), "logistic": nk.LogisticRegression()}.items():
        alone, both = percent([_with_and_without(learner, X, y, 5, seed) for seed in SEEDS])
        print(f"  digits: {name} {alone:.1f}%, transductive {both:.1f}%")
    moons = [make_moons(200, noise=0.1, random_state=seed) for seed in SEEDS]
    for name, svm in {"default": nk.SVC(), "gamma=5, C=10": nk.SVC(gamma=5, C=10)}.items():
        alone, both = percent([_with_and_without(svm, *moons[seed], 3, seed) for seed in SEEDS])
        print(f"  moons, {name}: SVM {alone:.1f}%, transductive {both:.1f}%")
        target("points gained by the SVM", both - alone, least=5)


def spread_over_many(count):
    X, y = sample("digits")
    random, known = np.random.default_rng(0), few_labels(y, 5, 0)
    rows = random.integers(len(X), size=count)
    unlabeled = X[rows] + random.normal(scale=4, size=(count, X.shape[1]))
    model = nk.Transductive(nk.KNeighborsClassifier()).fit(X[known], y[known], unlabeled=unlabeled)
    print(megabytes("VmHWM"), np.mean(model.transduction_ == y[rows]))


def transduction_memory():
    """Transductive k-NN on 100,000 noisy copies of digits."""
    peak, accuracy = in_new_process(spread_over_many, 100_000)
    print(f"  {accuracy:.1%} of the labels are right")
    target("peak memory, MB", peak, most=2000)


def _moved(source, alone, X, y):
    """The accuracy of the source, of a learner on 2 new rows a class, and of both together."""
    rows = []
    for seed in SEEDS:
        known, old = few_labels(y, 2, seed), source(seed)
        models = old, alone.fit(X[known], y[known]), nk.Transfer(old).fit(X[known], y[known])
        rows.append([model.score(X[~known], y[~known]) for model in models])
    return percent(rows)


def transfer():
    """From USPS, averaged to 8 x 8, to digits with 2 labels a class."""
    old_X, old_y, *_ = table("usps")
    old_X = (old_X.reshape(-1, 8, 2, 8, 2).mean(axis=(2, 4)).reshape(-1, 64) + 1) / 2
    X, y = sample("digits")
    X, seen = X / 16, old_y != 9
    learners = {
        "logistic": (nk.LogisticRegression, nk.LogisticRegression()),
        "SVM": (nk.SVC, nk.SVC(C=10)),
        "k-NN": (nk.KNeighborsClassifier, nk.KNeighborsClassifier(1)),
    }
    for name, (new, alone) in learners.items():
        whole, partial = new().fit(old_X, old_y), new().fit(old_X[seen], old_y[seen])
        sources = {
            "all digits": lambda seed, whole=whole: whole,
            "never saw a 9": lambda seed, partial=partial: partial,
            "shuffled labels": lambda seed, new=new: new().fit(
                old_X, np.random.default_rng(seed).permutation(old_y)
            ),
        }
        for case, source in sources.items():
            old, own, both = _moved(source, alone, X, y)
            print(
                f"  {name}, {case}: source {old:.1f}%, new rows {own:.1f}%, transfer {both:.1f}%", flush=True
            )
            if name == "logistic" and case == "all digits":
                target("points above the better of the two", both - max(old, own), least=2)
            if name == "logistic" and case == "shuffled labels":
                target("points lost to a useless source", own - both, most=2)


BENCHMARKS = {
    "scarce-selection": selection,
    "scarce-selection-speed": selection_speed,
    "scarce-transduction": transduction,
    "scarce-transduction-memory": transduction_memory,
    "scarce-transfer": transfer,
}
