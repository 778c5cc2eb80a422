"""The named learners use text and dates, and withstand a wild cell."""

import datetime
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

import nearkin as nk
from nearkin.catalogue import CATALOGUE
from nearkin.data import _text_scores, learn_table
from nearkin.data._bounds import Bounds
from nearkin.data._calendar import CalendarColumn
from nearkin.data._ngrams import Tokens, term_counts
from nearkin.data._text_scores import TextScores

pytestmark = pytest.mark.filterwarnings("error::nearkin.NearkinWarning")

CLASSIFIERS, REGRESSORS = (
    [name for name, entry in entries.items() if entry.params.get("preprocess")]
    for entries in CATALOGUE.values()
)
RANDOM = np.random.default_rng(0)
FILLER = ["call", "me", "at", "home", "soon", "or", "later", "today", "we", "can", "meet", "there"]
SPAM = np.array(["ham", "spam"])[RANDOM.integers(2, size=300)]
MESSAGES = pl.DataFrame(
    {
        "message": [
            " ".join(
                RANDOM.permutation([*RANDOM.choice(FILLER, 5), "Prize" if label == "spam" else "dinner"])
            )
            for label in SPAM
        ],
        "length": RANDOM.normal(size=300),
        "sender": RANDOM.choice(["a", "b"], 300),
    }
)
HOURS = RANDOM.permutation(6 * 7 * 24)
MOMENTS = pl.DataFrame(
    {"when": [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=int(h)) for h in HOURS]}
)
RENTALS = 10 * np.sin(HOURS * np.pi / 12) + 10 * (HOURS // 24 % 7 > 4) + RANDOM.normal(size=len(HOURS))
NUMBERS = RANDOM.normal(size=(200, 3))
VALUES = NUMBERS @ [3, 2, 0] + RANDOM.normal(size=200)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_all_but_the_baseline_and_the_version_space_preprocess():
    assert set(CATALOGUE["classification"]) - set(CLASSIFIERS) == {"baseline", "version-space"}
    assert set(CATALOGUE["regression"]) - set(REGRESSORS) == {"baseline"}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_text_beside_other_columns_is_used_saved_and_explained(name, tmp_path):
    model = nk.learner(name).fit(MESSAGES[:200], SPAM[:200])
    nk.save(model, tmp_path / "model.nk")
    loaded = nk.load(tmp_path / "model.nk")
    assert loaded.score(MESSAGES[200:], SPAM[200:]) > 0.97
    assert (str(loaded), loaded.feature_names_in_.tolist()) == (str(model), MESSAGES.columns)
    assert "'prize'" in str(loaded)
    why = loaded.explain(MESSAGES, 200 + int(np.argmax(SPAM[200:] == "spam")))
    assert next(iter(why.details["what words add to message (score for 'spam')"])) == "prize"
    assert why.base + sum(why.parts.values()) == pytest.approx(why.score)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_weekly_and_daily_pattern_is_found_in_one_date(name):
    model = nk.learner(name, "regression", **({"alpha": 0.01} if name == "lasso" else {}))
    assert rmse(model.fit(MOMENTS[:800], RENTALS[:800]), MOMENTS[800:], RENTALS[800:]) < 0.35 * RENTALS.std()
    assert model.n_features_in_ == 1
    assert getattr(model, "feature_importances_", np.ones(1)).tolist() == pytest.approx([1])


def test_derived_columns_go_by_the_users_name_and_only_where_they_vary():
    terms = nk.learner("ridge", "regression").fit(MOMENTS, RENTALS).terms_
    assert {term.split(" = ")[0] for term in terms} == {"when", "when (weekday)", "when (hour)"}
    assert "when (weekday) = Sat" in terms
    days = MOMENTS.cast(pl.Date)
    assert not any("hour" in term for term in nk.learner("ridge", "regression").fit(days, RENTALS).terms_)


def test_a_derived_name_never_hides_a_users_column():
    X = MOMENTS.with_columns(pl.Series("when (hour)", NUMBERS[HOURS % 200, 0]))
    parts = nk.learner("ridge", "regression").fit(X, RENTALS).explain(X).parts
    assert {"when (hour)", "when (hour)*"} <= parts.keys()


@given(st.datetimes(datetime.datetime(1, 1, 2), datetime.datetime(9999, 12, 30)))
def test_the_calendar_agrees_with_pythons(moment):
    moment = moment.replace(microsecond=0)
    seconds = np.array([(moment - datetime.datetime(1970, 1, 1)).total_seconds(), np.nan])
    wanted = {"month": moment.month, "day of month": moment.day, "weekday": moment.weekday()}
    for part, value in (wanted | {"hour": moment.hour, "minute": moment.minute}).items():
        np.testing.assert_equal(CalendarColumn(0, part, "number").values(seconds), [value, np.nan])


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize("wild", [1e12, -1e300])
def test_a_wild_cell_ruins_neither_a_fit_nor_a_prediction(name, wild):
    X, model = (
        NUMBERS.copy(),
        nk.learner(name, "regression", **({"random_state": 0} if name in ("tree", "forest") else {})),
    )
    # A tree takes the wild row for the most extreme one, and the others for a typical one.
    X[[3, 180], 0], is_tree = wild, name in ("tree", "forest", "boosting")
    clean = rmse(clone(model).fit(NUMBERS[:150], VALUES[:150]), NUMBERS[150:], VALUES[150:])
    with mock.patch("nearkin.data._deriving.notify") as notice:
        assert (
            rmse(model.fit(X[:150], VALUES[:150]), X[150:], VALUES[150:]) < (2 if is_tree else 1.35) * clean
        )
    assert notice.call_count == 2 * (not is_tree)


def test_extrapolation_is_exact_up_to_a_limit_and_then_bounded_with_a_notice():
    X = np.linspace(0, 10, 21)[:, None]
    model = nk.learner("linear", "regression").fit(X, 2 * X[:, 0])
    assert model.predict([[-10], [20]]) == pytest.approx([-20, 40])
    with pytest.warns(nk.NearkinWarning, match="'x0' are far outside.*preprocess=False"):
        assert model.predict([[50], [1e9]]) == pytest.approx([40, 10])
    assert nk.learner("linear", "regression", preprocess=False).fit(X, 2 * X[:, 0]).predict(
        [[50]]
    ) == pytest.approx(100)


@pytest.mark.parametrize("name", ["logistic", "svm", "bayes", "knn"])
def test_rare_large_values_that_mark_a_class_keep_their_signal(name):
    random = np.random.default_rng(0)
    X = np.c_[np.r_[1e12, random.uniform(5, 50, 991), random.uniform(6e4, 9e4, 8)], random.normal(size=1000)]
    with pytest.warns(nk.NearkinWarning, match="row 0 has 1e"):
        model = nk.learner(name).fit(X, np.arange(1000) >= 992)
    with pytest.warns(nk.NearkinWarning, match="far outside"):
        assert model.predict([[7e4, 0], [30, 0], [1e12, 0]]).tolist() == [True, False, False]


def test_a_large_target_excuses_no_typing_error():
    X, y = NUMBERS.copy(), VALUES.copy()
    X[3, 0], y[3] = 1e12, 25
    with pytest.warns(nk.NearkinWarning, match="row 3"):
        assert nk.learner("ridge", "regression").fit(X, y).coef_[0] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("count", [1, 5])
def test_rare_large_values_that_the_target_follows_are_real(count):
    X = np.random.default_rng(0).random((500, 2))
    X[:count, 0] += 1000
    assert nk.learner("linear", "regression").fit(X, X @ [2, 1]).predict(X) == pytest.approx(X @ [2, 1])


@pytest.mark.parametrize(
    "column",
    [
        np.exp(np.linspace(0, 12, 500)),
        np.r_[np.zeros(499), 1],
        np.r_[np.zeros(498), 0.1, 50],
        np.full(5, np.nan),
    ],
    ids=["long tail", "rare flag", "rare amounts", "empty"],
)
def test_honest_extremes_are_not_wild(column):
    bounds = Bounds.learn(
        column[:, None], np.arange(1), np.ones(1, bool), lambda: np.zeros((len(column), 1)), False
    )
    assert not len(bounds.outside(column[:, None])[0])


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=40))
def test_limited_values_are_finite_and_stay_as_they_are(cells):
    values = np.array(cells)[:, None]
    bounds = Bounds.learn(
        values, np.arange(1), np.ones(1, bool), lambda: np.arange(len(cells))[:, None], False
    )
    limited = bounds.limited(values, *bounds.outside(values))
    assert not len(bounds.outside(limited)[0])
    assert np.array_equal(np.isfinite(limited), np.isfinite(values))


def test_text_scores_are_those_of_ridge_on_the_explicit_vectors(monkeypatch):
    monkeypatch.setattr(_text_scores, "_TOLERANCE", 1e-10)
    monkeypatch.setattr(_text_scores, "_STEPS", 500)
    texts, y, folds = MESSAGES["message"].to_numpy(), (SPAM == "spam") * 1.0, np.arange(300) % 3
    model, held_out = TextScores.learn(0, texts, y[:, None], ["score"], np.ones(300), folds)
    tokens = Tokens.of(texts)
    vectors = normalize((tokens.counts @ term_counts(tokens.names, model._numbers)).toarray() * model.rarity)
    peers = [
        Ridge(0.5, fit_intercept=False).fit(vectors[folds != f], y[folds != f] - y.mean()) for f in range(3)
    ]
    scores = y.mean() + np.array([peer.predict(vectors) for peer in peers])
    assert held_out[:, 0] == pytest.approx(scores[folds, np.arange(300)], abs=1e-6)
    assert model.columns(texts)[:, 0] == pytest.approx(scores.mean(axis=0), abs=1e-6)
    assert y.mean() + model.word_parts(texts[0])[1].sum() == pytest.approx(scores[:, 0].mean(), abs=1e-6)


def test_a_tree_does_not_learn_noise_through_the_score():
    texts = pl.DataFrame({"note": ["".join(RANDOM.choice(list("abcdefgh "), 30)) for _ in SPAM]})
    assert nk.learner("tree").fit(texts, SPAM).model_size()[0] <= 3


def test_formulas_are_read_as_text():
    atoms = np.random.default_rng(0).choice(["C1", "C", "O", "N", "(=O)"], (300, 6))
    formulas = ["C1" + "".join(own) + "Cl" * (label == "spam") for own, label in zip(atoms, SPAM.tolist())]
    X = MESSAGES.select("length", formula=pl.Series(formulas))
    assert nk.learner("logistic").fit(X[:200], SPAM[:200]).score(X[200:], SPAM[200:]) > 0.95


def test_serial_numbers_are_not_read_as_text():
    X = MESSAGES.select("length", ticket=pl.Series([f"T{row:04}" for row in range(300)]))
    with pytest.warns(nk.NearkinWarning, match="left out 'ticket'.*serial numbers"):
        nk.learner("logistic").fit(X, np.sort(SPAM))


@pytest.mark.parametrize("text", [None, "", "  ", "नमस्ते 你好 🎉", "never seen"])
def test_any_new_text_gets_an_answer(text):
    model = nk.learner("logistic").fit(MESSAGES, SPAM)
    row = MESSAGES[:1].with_columns(message=pl.lit(text, pl.String))
    assert model.explain(row).prediction == model.predict(row)[0]


def test_words_keep_their_vowel_signs():
    assert Tokens.of(["नमस्ते, £5"]).names[:4] == ["नमस्ते", ",", "£", "5"]


def test_a_row_of_weight_zero_is_absent():
    X, weights = MESSAGES.with_columns(when=MOMENTS["when"][:300]), np.arange(300) < 200
    weighted, cut = (
        nk.learner("logistic").fit(X, SPAM, weights),
        nk.learner("logistic").fit(X[:200], SPAM[:200]),
    )
    assert weighted.predict_proba(X) == pytest.approx(cut.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_sweep_gives_the_answers_of_refits(name):
    X, learner = MESSAGES.with_columns(when=MOMENTS["when"][:300]), nk.learner(name)
    learner.set_params(**({"random_state": 0} if name == "forest" else {}))
    table = learn_table(X)
    train, test = table.take(np.arange(120)), table.take(np.arange(120, 160))
    grid = learner.default_grid(train, SPAM[:120])[:3]
    for params, swept in zip(grid, learner.sweep(grid, train, SPAM[:120], None, test), strict=True):
        assert swept.tolist() == learner.with_params(params).fit(train, SPAM[:120]).predict(test).tolist()


def test_a_search_can_try_it_on_and_off():
    search = nk.GridSearchCV(nk.Ridge(scale="zscore"), {"preprocess": [False, True]}).fit(MOMENTS, RENTALS)
    assert search.best_params_ == {"preprocess": True}
    assert search.cv_results_["mean_test_score"].round(1).tolist() == [0, 1]


def test_a_users_own_measure_sees_the_columns_as_they_are():
    model = nk.learner("svm", kernel=nk.kernels.Spectrum(3).on("message")).fit(MESSAGES, SPAM)
    assert model.schema_.preprocessing is None


def test_added_rows_lift_the_limits():
    model = nk.learner("knn", "regression", n_neighbors=1).fit(NUMBERS, VALUES)
    assert model.partial_fit([[500, 0, 0]], [77]).predict([[499, 0, 0]]).tolist() == [77]


@pytest.mark.parametrize("name", ["logistic", "knn", "tree"])
def test_wrappers_use_the_text_too(name, tmp_path):
    source, hidden = (
        nk.learner(name).fit(MESSAGES[:150], SPAM[:150]),
        np.where(np.arange(200) % 2, SPAM[:200], None),
    )
    models = [
        nk.Transfer(source).fit(MESSAGES[150:200], SPAM[150:200]),
        nk.CostSensitive(nk.learner(name), {("ham", "spam"): 2}, cv=2).fit(MESSAGES[:200], SPAM[:200]),
        nk.FeatureSelector(nk.learner(name), cv=2).fit(MESSAGES[:200], SPAM[:200]),
        nk.Transductive(nk.learner(name)).fit(MESSAGES[:200], hidden),
    ]
    for model in models:
        nk.save(model, tmp_path / "model.nk")
        assert nk.load(tmp_path / "model.nk").score(MESSAGES[200:], SPAM[200:]) > 0.9, model
