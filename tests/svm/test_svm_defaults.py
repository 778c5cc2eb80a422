"""The kernel that follows the columns, and a target of any unit."""

import numpy as np
import polars as pl
import pytest
from support import shared

import nearkin as nk
from nearkin import kernels as K

RANDOM = np.random.default_rng(0)
Y = np.arange(24) % 2
ITEMS = {
    "Spectrum().normalized()": [f"{('a cat sat', 'dog barks')[c]} {n}" for n, c in enumerate(Y)],
    "GlobalAlignment().gaussian('scale')": [RANDOM.normal(3 * c, 1, 5 + n % 3) for n, c in enumerate(Y)],
    "Intersection().normalized()": [{c, c + 2, 10 + n} for n, c in enumerate(Y.tolist())],
    "SubsetTree().normalized()": [nk.Tree.parse(f"(S (N{c} x{c}) (V w{n}))") for n, c in enumerate(Y)],
    "WeisfeilerLehman().normalized().gaussian('scale')": [
        nk.Graph([(0, 1), (1, 2)], ["C", "NO"[c], str(n % 5)]) for n, c in enumerate(Y)
    ],
}


@pytest.mark.parametrize("text", ITEMS)
def test_each_kind_of_item_has_a_kernel_that_survives_a_file(text, tmp_path):
    items = ITEMS[text]
    model = nk.SVC().fit(items[:16], Y[:16])
    assert repr(model.kernel_) == text
    assert model.score(items[16:], Y[16:]) == 1
    nk.save(model, tmp_path / "model.nk")
    assert nk.load(tmp_path / "model.nk").decision_function(items) == pytest.approx(
        model.decision_function(items)
    )


def test_columns_of_items_add_their_kernels_to_that_of_the_numbers():
    frame = pl.DataFrame({"size": RANDOM.normal(size=24), "tags": [["new", "ab"[c]] for c in Y]})
    model = nk.SVC(gamma=0.5).fit(frame, Y)
    assert repr(model.kernel_) == "RBF() + Intersection().normalized().on('tags')"


def test_a_gaussian_can_take_its_width_from_the_training_rows():
    X, new = RANDOM.normal(5, 3, (40, 3)), RANDOM.normal(size=(4, 3))
    expected = K.Linear().gaussian(1 / X.var(axis=0).sum()).pairwise(new, X)
    assert K.Linear().gaussian("scale").fit(X).pairwise(new, X) == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_scaled_target_has_no_unit(unit):
    X = RANDOM.normal(size=(60, 2))
    y = np.sin(X[:, 0]) + X[:, 1]
    expected = nk.SVR().fit(X, y / y.std()).predict(X) * y.std()
    assert nk.SVR(scale_target=True).fit(X, y * unit).predict(X) / unit == pytest.approx(expected, abs=5e-3)


def test_an_explanation_names_the_weightiest_support_vectors():
    X = RANDOM.normal(size=(24, 2))
    model = nk.SVC(gamma=0.5).fit(X, Y)
    effects = model.dual_coef_[0] * K.RBF().pairwise(X[:1], model.support_vectors_)[0]
    name, first = next(iter(model.explain(X).details["support vectors that weigh most"].items()))
    assert str(model.support_[np.abs(effects).argmax()]) in name.split()
    assert abs(first["adds"]) == pytest.approx(np.abs(effects).max())


@pytest.mark.parametrize(
    ("file", "options", "least"),
    [
        ("graphs/NCI1", [], 0.84),
        ("strings/sms-spam.csv", ["--target", "label"], 0.985),
    ],
)
def test_the_command_line_learns_from_files_as_they_stand(nearkin, file, options, least):
    assert nearkin("evaluate", shared(file), "--learner", "svm", "--json", *options).json["accuracy"] >= least


def test_questions_are_classified_from_their_trees(nearkin):
    train, test = (shared(f"trees/trec-questions-{part}.csv.gz") for part in ("train", "test"))
    options = ["--target", "label", "--ignore", "question,loct", "--set", "C=10", "--json"]
    assert nearkin("evaluate", train, "--test", test, "--learner", "svm", *options).json["accuracy"] >= 0.9


def test_a_table_of_series_may_be_followed_by_series_of_any_form():
    X = RANDOM.normal(Y[:, None] * 3, 1, (24, 6))
    model = nk.SVC(kernel=K.GlobalAlignment()).fit(X, Y)
    for later in (X[:, :4], pl.DataFrame(X), [row[: 4 + n % 2] for n, row in enumerate(X)]):
        assert model.predict(later).tolist() == Y.tolist()
