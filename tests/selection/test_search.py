import numpy as np
import pytest
from sklearn import config_context
from sklearn import model_selection as sk
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearkin as nk

X, y = load_wine(return_X_y=True)
GRID = {"n_neighbors": [1, 5, 25], "weights": ["uniform", "distance"]}


def knn():
    return nk.KNeighborsClassifier(scale="zscore")


def assert_same_search(estimator, grid, X=X, y=y, fit=None, **options):
    ours = nk.GridSearchCV(estimator, grid, **options).fit(X, y, **(fit or {}))
    theirs = sk.GridSearchCV(estimator, grid, **options).fit(X, y, **(fit or {}))
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        if key.endswith("_time"):
            continue
        if key.startswith(("param", "rank")):
            assert list(ours.cv_results_[key]) == list(column), key
        else:
            assert ours.cv_results_[key] == pytest.approx(column, abs=1e-12), key
    assert (ours.best_params_, ours.n_splits_) == (theirs.best_params_, theirs.n_splits_)
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"return_train_score": True},
        {"scoring": "neg_log_loss", "cv": sk.ShuffleSplit(3, test_size=0.3, random_state=0)},
        {"scoring": "roc_auc_ovo", "return_train_score": True},
        {"scoring": make_scorer(f1_score, average="weighted")},
        {"scoring": lambda model, X, y: np.mean(model.predict(X[::2]) == y[::2]) - model.n_neighbors / 1000},
        {"scoring": ["accuracy", "matthews_corrcoef"], "refit": "matthews_corrcoef"},
        {"cv": sk.GroupKFold(4), "fit": {"groups": np.arange(len(y)) % 9}},
        {"refit": lambda results: 2},
    ],
)
def test_a_sweep_gives_scikit_learns_results(options):
    assert_same_search(knn(), GRID, **options)


def test_weights_count_in_fits_and_scores():
    weights = 1.0 + np.arange(len(y)) % 3
    ours = nk.GridSearchCV(knn(), GRID, scoring="f1_weighted").fit(X, y, sample_weight=weights)
    # scikit-learn 1.6 weights its scores only when asked to.
    with config_context(enable_metadata_routing=True):
        scorer = get_scorer("f1_weighted").set_score_request(sample_weight=True)
        theirs = sk.GridSearchCV(knn().set_fit_request(sample_weight=True), GRID, scoring=scorer)
        theirs.fit(X, y, sample_weight=weights)
    for key in (f"split{index}_test_score" for index in range(5)):
        assert ours.cv_results_[key] == pytest.approx(theirs.cv_results_[key], abs=1e-12)


def test_pipelines_foreign_estimators_and_precomputed_distances():
    pipeline = make_pipeline(StandardScaler(), nk.KNeighborsClassifier())
    grid = {"standardscaler__with_mean": [True, False], "kneighborsclassifier__n_neighbors": [1, 9]}
    assert_same_search(pipeline, grid)
    assert_same_search(Ridge(), {"alpha": [0.01, 1]}, *load_diabetes(return_X_y=True))
    matrix = nk.distances.Manhattan().pairwise(X)
    assert_same_search(nk.KNeighborsClassifier(metric="precomputed"), GRID, matrix)


@pytest.mark.parametrize("scoring", [None, "roc_auc_ovr"])
def test_one_fit_a_fold_serves_every_candidate(monkeypatch, scoring):
    fits, fit = [], nk.KNeighborsClassifier.fit
    monkeypatch.setattr(nk.KNeighborsClassifier, "fit", lambda *args: fits.append(1) or fit(*args))
    search = nk.GridSearchCV(make_pipeline(StandardScaler(), nk.KNeighborsClassifier()), scoring=scoring).fit(
        X, y
    )
    assert len(search.cv_results_["params"]) > 10
    assert len(fits) == 5 + 1


def test_one_se_takes_the_simplest_that_is_nearly_best():
    grid = {"n_neighbors": [1, 3, 101, 45, 15, 25]}
    search = nk.GridSearchCV(knn(), grid, refit="one_se").fit(X, y)
    mean = search.cv_results_["mean_test_score"]
    noise = search.cv_results_["std_test_score"][mean.argmax()] / np.sqrt(5 - 1)
    close = np.array(grid["n_neighbors"])[mean >= mean.max() - noise]
    assert 1 < len(close) < len(mean)
    assert search.best_params_ == {"n_neighbors": close.max()}


@pytest.mark.filterwarnings("ignore:R.2 score is not well-defined")
def test_leave_one_out_r2_is_pooled():
    x = np.arange(8.0)[:, None]
    search = nk.GridSearchCV(LinearRegression(), {"positive": [False]}, cv=sk.LeaveOneOut()).fit(x, x[:, 0])
    assert search.best_score_ == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("rare", [np.append(y[1:], 7), np.arange(len(y)) == 0])
def test_a_class_with_one_row_never_gives_nan(rare):
    search = nk.GridSearchCV(knn(), GRID, scoring="neg_log_loss").fit(X, rare)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_a_failing_candidate_does_not_stop_the_others():
    grid = {"n_neighbors": [3, 1000]}
    with pytest.warns(FitFailedWarning, match="5 of 10 fits failed.*1000"):
        search = nk.GridSearchCV(knn(), grid).fit(X, y)
    assert search.cv_results_["rank_test_score"].tolist() == [1, 2]
    with pytest.raises(nk.NearkinError, match="1000"):
        nk.GridSearchCV(knn(), grid, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="neighbours"):
        nk.GridSearchCV(knn(), {"neighbours": [3]}).fit(X, y)


def test_a_search_is_saved_with_its_results(tmp_path):
    search = nk.GridSearchCV(knn(), GRID, cv=sk.KFold(3, shuffle=True, random_state=1)).fit(X, y)
    nk.save(search, tmp_path / "search.nk")
    loaded = nk.load(tmp_path / "search.nk")
    assert (loaded.best_params_, loaded.best_score_) == (search.best_params_, search.best_score_)
    assert loaded.cv_results_.keys() == search.cv_results_.keys()
    assert (str(loaded), repr(loaded)) == (str(search), repr(search))


def test_curves_are_scikit_learns():
    for name, options in [
        ("validation_curve", {"param_name": "n_neighbors", "param_range": [1, 5, 50]}),
        ("learning_curve", {"shuffle": True, "random_state": 0}),
    ]:
        ours, theirs = (getattr(library, name)(knn(), X, y, **options) for library in (nk, sk))
        assert len(ours) == len(theirs)
        for mine, peer in zip(ours, theirs):
            assert mine == pytest.approx(peer)
