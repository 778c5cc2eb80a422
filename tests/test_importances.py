"""scikit-learn's feature selectors find one importance for each column, also where X has gaps."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from support import sklearn_is_before

import nearkin as nk
from nearkin.workflow._curves import coefficient_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 5))
VALUES = 2 * X[:, 1] - 2 * X[:, 4]
X[::9, 0], X[3::20, 1], X[5::11, 3] = np.nan, np.nan, np.nan
TELLING = [False, True, False, False, True]
LEARNERS = [
    *(
        nk.LinearRegression(),
        nk.Ridge(scale="zscore"),
        nk.Lasso(0.2),
        nk.ElasticNet(0.1),
        nk.LogisticRegression(),
    ),
    *(
        nk.SVC(kernel="linear"),
        nk.SVR(kernel="linear"),
        nk.DecisionTreeClassifier(),
        nk.DecisionTreeRegressor(),
    ),
]


@pytest.mark.parametrize(
    "form", [np.asarray, pd.DataFrame, sparse.csr_matrix], ids=lambda form: form.__name__
)
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_the_telling_columns_are_chosen(learner, form):
    y = np.digitize(VALUES, [-1, 1]) if is_classifier(learner) else VALUES
    assert RFE(learner, n_features_to_select=2).fit(form(X), y).support_.tolist() == TELLING
    assert RFECV(learner, cv=3).fit(form(X), y).support_[TELLING].all()
    if form is sparse.csr_matrix and hasattr(learner, "kernel") and sklearn_is_before("1.9"):
        pytest.skip("this SelectFromModel fails on a sparse coef_, from scikit-learn's own SVMs too")
    assert SelectFromModel(learner).fit(form(X), y).get_support().tolist() == TELLING


@pytest.mark.parametrize(
    "learner",
    [nk.Ridge(scale="range"), nk.LogisticRegression(), nk.SVR(kernel="linear", scale="zscore")],
    ids=repr,
)
def test_the_coefficients_of_columns_and_gaps_make_up_the_score(learner):
    y = VALUES + 3 * np.isnan(X[:, 3])
    model = clone(learner).fit(X, y > 0 if is_classifier(learner) else y)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    scores = filled @ model.coef_.ravel() + np.isnan(X) @ model.gap_coef_.ravel() + model.intercept_
    assert scores == pytest.approx(getattr(model, "decision_function", model.predict)(X))
    names = model.coef_names_ if hasattr(model, "kernel") else model.terms_
    assert names.tolist() == ["x0", "x1", "x2", "x3", "x4"]


def test_the_table_of_coefficients_has_every_term_and_a_path_those_of_coef():
    assert "x3 is missing" in nk.Ridge().fit(X, VALUES).coefficients()["term"]
    assert nk.lasso_path(X, VALUES, alphas=3)[1].shape == (5, 3)


def test_a_plotted_path_names_the_marks_of_gaps_too():
    path = coefficient_path(nk.Ridge(), X, VALUES)
    assert path.effects.shape[1] == len(path.terms) == 8
