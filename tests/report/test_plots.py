import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K
from nearkin import plot
from nearkin.workflow import _curves
from nearkin.workflow._prediction_grid import PredictionGrid

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")

IRIS, DIABETES = nk.read("sample:iris"), nk.read("sample:diabetes")
TWO = IRIS[0][50:, :2], IRIS[1][50:]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def fitted(name, X, y):
    return nk.learner(name).fit(X, y)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def two_classes(X, y):
    return fitted("logistic", X, pair := np.where(y == y[0], y[0], y[1])), X, pair


PLOTS = {
    "alignment": lambda X, y, **ax: plot.alignment([0, 1, 2], [0, 0, 1, 2], **ax),
    "calibration": lambda X, y, **ax: plot.calibration(nk.evaluate("knn", X, y), positive=y[1], **ax),
    "effect": lambda X, y, **ax: plot.effect(fitted("tree", X, y), X, 1, **ax),
    "gains": lambda X, y, **ax: plot.gains(nk.evaluate("svm", X, y, recall=0.9, positive=y[1]), **ax),
    "importance": lambda X, y, **ax: plot.importance(nk.evaluate("logistic", X, y), **ax),
    "precision_recall": lambda X, y, **ax: plot.precision_recall(
        nk.evaluate("knn", X, y), positive=y[1], **ax
    ),
    "coefficient_path": lambda X, y, **ax: plot.coefficient_path("logistic", X, y, **ax),
    "confusion_matrix": lambda X, y, **ax: plot.confusion_matrix(nk.evaluate("knn", X, y), **ax),
    "cost_curve": lambda X, y, **ax: plot.cost_curve(*two_classes(X, y), **ax),
    "decision_regions": lambda X, y, **ax: plot.decision_regions("svm", X, y, **ax),
    "fitted_curve": lambda X, y, **ax: plot.fitted_curve("ridge", X[:, 1:], X[:, 0], **ax),
    "histogram": lambda X, y, **ax: plot.histogram(X, y, 1, **ax),
    "kernel": lambda X, y, **ax: plot.kernel(K.RBF(), K.Periodic(2, 1), **ax),
    "learning_curve": lambda X, y, **ax: plot.learning_curve("knn", X, y, **ax),
    "ranking": lambda X, y, **ax: plot.ranking(nk.compare(X, y, learners={y[1]: "knn"}, folds=2), **ax),
    "residuals": lambda X, y, **ax: plot.residuals(nk.evaluate("ridge", X[:, 1:], X[:, 0]), **ax),
    "roc": lambda X, y, **ax: plot.roc(fitted("knn", X, y), X, y, **ax),
    "tree": lambda X, y, **ax: plot.tree(fitted("tree", X, y), **ax),
    "validation_curve": lambda X, y, **ax: plot.validation_curve("knn", X, y, "n_neighbors", [1, 5], **ax),
}


@pytest.mark.parametrize("name", plot.__all__)
def test_a_plot_fits_its_figure_and_reads_no_mathematics(name, odd_file):
    X, y = nk.read(odd_file)
    ax = PLOTS[name](X, y)
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert not any(text.get_parse_math() for text in ax.findobj(Text) if "$5" in text.get_text())
    ax.figure.draw_without_rendering()
    needed, (width, height) = ax.figure.get_tightbbox(), ax.figure.get_size_inches()
    assert min(needed.x0, needed.y0, width - needed.x1, height - needed.y1) >= 0
    _, (_, own) = plt.subplots(1, 2)
    assert PLOTS[name](X, y, ax=own) is own


def test_names_appear_as_typed(odd_file, odd_words):
    ax = plot.decision_regions("knn", *nk.read(odd_file))
    assert [ax.get_xlabel(), ax.get_ylabel()] == odd_words[0]
    assert legend(ax) == sorted(odd_words[1])


@pytest.mark.parametrize("model", [nk.learner("tree"), GaussianNB()], ids=["ours", "foreign"])
def test_regions_are_the_predictions_with_columns_in_the_order_given(model):
    X, y = TWO[0].to_numpy(), TWO[1]
    plane = PredictionGrid.of(model.fit(X, y), X, y, [1, 0], (9, 7))
    assert plane.model is model
    expected = [[model.predict([[up, across]])[0] for across in plane.axes[0]] for up in plane.axes[1]]
    assert plane.classes[plane.output()].tolist() == expected


def test_a_wider_model_is_left_alone_and_the_telling_columns_are_chosen():
    X = np.random.default_rng(0).normal(size=(200, 5))
    X[:, 0] = X[:, 3]
    model = fitted("logistic", X, y := X[:, 3] + X[:, 2] > 0)
    ax = plot.decision_regions(model, X, y)
    assert (ax.get_xlabel(), ax.get_ylabel(), model.coef_.size) == ("x0", "x2", 5)


def test_an_svm_shows_its_own_support_vectors_over_other_rows():
    model = nk.SVC(kernel="linear", scale="zscore").fit(*TWO)
    ax = plot.decision_regions(model, TWO[0][::3], TWO[1][::3])
    [rings] = [c for c in ax.collections if len(c.get_offsets()) == len(model.support_)]
    assert sorted(rings.get_offsets().tolist()) == sorted(TWO[0].to_numpy()[model.support_].tolist())
    assert legend(ax)[2:] == ["support vectors", "margins"]


def test_a_version_space_shows_s_and_g():
    X = [[1, 3], [3, 3], [4, 4], [8, 3.5], [3, 7], [3.5, 0]]
    ax = plot.decision_regions(nk.VersionSpace(), X, list("nyynnn"))
    assert [box.get_bbox().extents.tolist() for box in ax.patches] == [[3, 3, 4, 4], [1, 0, 8, 7]]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5))))
def test_thresholds_agree_with_scikit_learn_and_with_counting(rows):
    truth, scores = map(np.array, zip((True, 2), (False, 3), *rows))
    curve, costs = _curves.ThresholdCurve.of("yes", truth, scores), np.array([[0.5, 1], [5, -1]])
    np.testing.assert_allclose(curve.rates, metrics.roc_curve(truth, scores, drop_intermediate=False)[:2])
    assert curve.area == pytest.approx(metrics.roc_auc_score(truth, scores))
    counted = [costs[truth * 1, (scores >= least) * 1].mean() for least in curve.thresholds]
    assert curve.mean_costs(costs) == pytest.approx(counted)


@pytest.mark.parametrize("place", [0, 1])
def test_the_marked_threshold_costs_what_it_says(place):
    model = fitted("logistic", *TWO)
    label, other = model.classes_[[place, 1 - place]]
    ax = plot.cost_curve(model, *TWO, {(label, other): 5}, positive=label)
    [(threshold, cost)], chances = ax.lines[1].get_xydata(), model.predict_proba(TWO[0])[:, place]
    is_own = TWO[1] == label
    assert cost == pytest.approx(np.where(chances >= threshold, ~is_own, 5 * is_own).mean())
    area = metrics.roc_auc_score(is_own, chances)
    assert legend(plot.roc(model, *TWO, positive=label))[0] == f"{label}: AUC {area:.3f}"


def test_a_path_holds_the_coefficients_of_refits_in_standard_deviations():
    path = _curves.coefficient_path("lasso", *DIABETES)
    model = nk.learner("lasso", "regression", alpha=path.values[20]).fit(*DIABETES)
    assert path.effects[20] == pytest.approx(model.coef_ * DIABETES[0].to_numpy().std(axis=0))


def test_a_kernel_and_an_alignment_draw_their_values():
    x, shape = plot.kernel(K.RBF(2), at=1).lines[0].get_data()
    assert shape == pytest.approx(np.exp(-((x - 1) ** 2) / 8))
    links = plot.alignment([0, 1, 2], [0, 0, 1, 2]).collections[0].get_segments()
    assert [tuple(link[:, 0]) for link in links] == D.DTW().path([0, 1, 2], [0, 0, 1, 2])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.decision_regions("knn", [["a"], ["b"]], [0, 1]), "needs 2 columns of numbers"),
        (lambda: plot.decision_regions("knn", *IRIS, [0]), "name 2 columns"),
        (lambda: plot.fitted_curve(nk.SVC(), *IRIS), "learner for classification"),
        (lambda: plot.tree(nk.DecisionTreeClassifier()), "fitted decision tree"),
        (lambda: plot.roc(nk.SVC(), *IRIS), "fitted classifier"),
        (lambda: plot.cost_curve(fitted("knn", *IRIS), *IRIS), "two classes"),
        (lambda: plot.residuals(nk.evaluate("knn", *IRIS)), "use confusion_matrix"),
        (lambda: plot.coefficient_path("knn", *IRIS), "linear model"),
        (lambda: plot.kernel("rbf"), "nearkin.kernels"),
    ],
)
def test_a_mistake_is_named(draw, message):
    with pytest.raises(nk.NearkinError, match=message):
        draw()


def test_the_plots_can_be_imported_by_name():
    from nearkin.plot import roc

    assert roc is nk.plot.roc
