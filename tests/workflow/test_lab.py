import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nearkin as nk
from nearkin.workflow._lab_verdicts import Curve

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (100, 2))
VALUES = np.sin(3 * X[:, 0]) + RANDOM.normal(0, 0.3, 100)
LABELS = np.where(X[:, 1] < VALUES, "up", "down")
SWEEPS = [("knn", None, "n_neighbors"), ("tree", "size", "max_leaf_nodes"), ("svm", None, "gamma")]
SWEEPS += [("svm", "penalty", "C"), ("svm", "degree", "degree")]
CASES = [(LABELS, *case) for case in [*SWEEPS, ("logistic", None, "C"), ("logistic", "degree", "basis")]]
CASES += [(VALUES, *case) for case in [*SWEEPS, ("linear", None, "basis"), ("ridge", None, "alpha")]]
CASES += [(VALUES, "lasso", "penalty", "alpha"), (LABELS, "rules", None, "min_coverage")]


@pytest.mark.parametrize(("y", "name", "sweep", "parameter"), CASES)
def test_the_curve_runs_from_simple_to_flexible_and_agrees_with_evaluate(y, name, sweep, parameter):
    result = nk.lab(name, X, y, sweep=sweep, seed=3)
    assert (result.parameter, result.sizes) == (parameter, [10, 20, 40, 80])
    assert result.train_error[-1, 0] > result.train_error[-1, -1]
    model = nk.learner(name, result.task, **result.params, **{parameter: result.values[1]})
    tested = nk.evaluate(model, X, y, folds=5, seed=3)
    if y is LABELS:
        assert result.test_error[-1, 1] == pytest.approx(1 - tested.accuracy)
    else:
        assert result.test_error[-1, 1] == pytest.approx(np.sqrt(np.mean((tested.predicted - y) ** 2)), 1e-3)


def test_it_shows_underfitting_overfitting_and_the_worth_of_rows():
    result = nk.lab("linear", X, VALUES, columns=[0], values=[12, 1, 3, 5, 25])
    assert result.values == [1, 3, 5, 12, 25]
    assert result.best in (3, 5)
    assert (result.verdicts[-1][0], result.verdicts[-1][-1]) == ("underfits", "overfits")
    assert result.test_error[1, 3] > result.test_error[-1, 3]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1), st.floats(0, 0.1)), min_size=1, max_size=12))
def test_verdicts_are_in_order_whatever_the_errors(errors):
    verdicts = Curve(*np.transpose(errors)).verdicts(is_ordered=True, baseline=0.5, are_rates=True)
    assert verdicts == sorted(verdicts, key=["underfits", "good", "overfits"].index)


def test_a_model_that_knows_its_rows_by_heart_overfits_even_if_it_is_the_best():
    curve = Curve(np.array([0.3, 0.0]), np.array([0.3, 0.2]), np.array([0.02, 0.02]))
    assert curve.verdicts(is_ordered=True, baseline=0.5, are_rates=True) == ["underfits", "overfits"]


def test_the_simplest_value_within_noise_is_recommended_and_degree_0_is_the_mean():
    result = nk.lab("linear", *nk.read("sample:diabetes"), columns=["bmi"])
    assert (result.values[0], result.recommended, result.best) == (0, 1, 5)
    assert result.test_error[-1, 0] == pytest.approx(result.baseline_error, rel=0.01)


def test_it_says_so_where_nothing_underfits_or_overfits():
    text = str(nk.lab("knn", *nk.read("sample:iris"), values=[9, 11]))
    assert "No value that was tried underfits.\nNo value that was tried overfits." in text


@pytest.mark.parametrize(
    "example",
    ["breast_cancer --learner svm --columns 1,2", "diabetes --learner linear --columns bmi", "diabetes"],
)
def test_the_examples_of_the_manual_show_all_three_regimes(nearkin, example):
    verdicts = nearkin("lab", *f"sample:{example}".split(), "--json").json["verdicts"][-1]
    assert set(verdicts) == {"underfits", "good", "overfits"}


def test_settings_hold_and_sparse_rows_give_the_same_curve():
    dense, thin = (
        nk.lab("tree", rows, LABELS, settings={"min_samples_leaf": 9}) for rows in (X, sparse.csr_matrix(X))
    )
    assert dense.params["min_samples_leaf"] == 9
    assert dense.train_error[-1].min() > 0
    assert thin.to_dict() == dense.to_dict()


def test_the_command_prints_the_curve(nearkin):
    command = ["lab", "sample:iris", "--sweep", "k", "--values", "1,15,99", "--set", "weights=uniform"]
    fields, lines = nearkin(*command, "--json").json, nearkin(*command).out
    assert fields["values"] == [99, 15, 1]
    assert fields["test_error"][0][0] is None
    assert ["1", "0.0%", f"{fields['test_error'][-1][-1]:.1%}"] in [
        line.split()[:3] for line in lines.splitlines()
    ]


def test_columns_go_by_number_and_a_fixed_k_may_exceed_the_fewest_rows(nearkin, tmp_path):
    options = ["--columns", "1,2", "--set", "n_neighbors=30", "--sweep", "p", "--values", "1,2", "--json"]
    fields = nearkin("lab", "sample:iris", *options, "--report", tmp_path / "lab.html").json
    assert fields["columns"] == ["sepal length (cm)", "sepal width (cm)"]
    assert fields["test_error"][0] == [None, None]
    assert fields["verdicts"][-1].count("good") >= 1


def test_the_columns_of_a_sparse_file_go_by_number(nearkin, tmp_path):
    path = tmp_path / "rows.libsvm"
    path.write_text("".join(f"{row % 2} 1:{row + 1} 2:1 3:{row % 2 + 1}\n" for row in range(20)))
    fields = nearkin("lab", path, "--columns", "3", "--values", "1,3", "--json").json
    assert (fields["columns"], fields["test_error"][-1]) == (["x2"], [0, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-l", "baseline"], "no setting"),
        (["--sweep", "gamma"], "unknown parameter to sweep"),
        (["--sweep", "p"], "no usual values"),
        (["--values", "3"], "at least two"),
        (["--values", "0,1"], "n_neighbors"),
        (["--values", "500,600"], "lower values"),
        (["--set", "n_neighbors=3"], "both set and swept"),
        (["--columns", "nose"], "unknown column"),
    ],
)
def test_a_mistake_is_one_line(nearkin, options, message):
    assert message in nearkin("lab", "sample:iris", *options).error
