"""What `export` writes, checks, refuses and says."""

import datetime
import json
import sys
from dataclasses import replace
from pathlib import Path

import every_model
import numpy as np
import onnx
import polars as pl
import pytest
from exports import assert_same, quietly, run_onnx, run_sql, sql_answers
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import nearkin as nk
from nearkin.trees import _symbolic

X, LABELS, VALUES = every_model.TABLE, every_model.LABELS, every_model.VALUES
NUMBERS = every_model.NUMBERS


class MyTree(nk.DecisionTreeClassifier):
    pass


@pytest.fixture(scope="module")
def tree():
    return nk.DecisionTreeClassifier().fit(X, LABELS)


def test_a_graph_names_its_inputs_outputs_and_classes(tree, tmp_path):
    result = nk.export(tree, tmp_path / "tree.ONNX")
    written = onnx.load(result.path, format="protobuf")
    types = [
        (each.name, each.type.tensor_type.elem_type) for each in (*written.graph.input, *written.graph.output)
    ]
    double, string = onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
    assert types == [
        ("size", double),
        ("colour", string),
        ("day", double),
        ("prediction", string),
        ("probabilities", double),
    ]
    assert {each.key: json.loads(each.value) for each in written.metadata_props} == {
        "kinds": {"size": "number", "colour": "category", "day": "date"},
        "classes": ["high", "low", "middle"],
    }
    assert (result.checked_rows, result.largest_difference) == (500, 0)


@pytest.mark.parametrize("labels", [[False, True], [2.0, 5.0], [-1, 2**40], ["ü", ""]])
def test_classes_keep_their_type(labels, tmp_path, request):
    rows = pl.DataFrame({"x": [0.0, 1]})
    model = nk.DecisionTreeClassifier().fit(rows, labels)
    found = run_onnx(nk.export(model, tmp_path / "m.onnx").path, rows)["prediction"].tolist()
    nk.export(model, tmp_path / "m.sql")
    stored = run_sql("duckdb", (tmp_path / "m.sql").read_text("utf-8"), rows, request)["prediction"]
    assert [*map(repr, found)] == [*map(repr, stored)] == [*map(repr, labels)]


def test_a_column_named_like_an_output_is_renamed(tmp_path):
    rows = pl.DataFrame(NUMBERS, ["low", "_0", "x"], orient="row")
    model = nk.WithIntervals(nk.Ridge(), 0.8, cv=2).fit(rows, VALUES)
    with pytest.warns(nk.NearkinWarning, match="'low' is called 'low \\(input\\)'"):
        result = nk.export(model, tmp_path / "m.onnx")
    assert_same(run_onnx(result.path, rows.rename({"low": "low (input)"})), model, rows)


@pytest.mark.parametrize("suffix", [".onnx", ".sql"])
def test_a_wrong_export_is_not_written(suffix, tree, tmp_path, monkeypatch):
    real = _symbolic.add_trees

    def misplaced(features, trees, base):
        return real(
            features,
            replace(trees, thresholds=trees.thresholds + 0.2, gap_goes_right=~trees.gap_goes_right),
            base,
        )

    monkeypatch.setattr(_symbolic, "add_trees", misplaced)
    (path := tmp_path / f"m{suffix}").write_text("earlier")
    for model in (tree, nk.DecisionTreeRegressor().fit(X, VALUES)):
        with pytest.raises(nk.NearkinError, match="on a trial row, the export gives .* nothing was written"):
            nk.export(model, path)
    assert (path.read_text(), len([*tmp_path.iterdir()])) == ("earlier", 1)


def test_without_a_runtime_it_says_what_was_checked(tree, tmp_path, monkeypatch):
    for name in ("onnxruntime", "duckdb"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.warns(nk.NearkinWarning, match="not checked, since onnxruntime is not installed"):
        assert nk.export(tree, tmp_path / "m.onnx").checked_in is None
    assert str(nk.export(tree, tmp_path / "m.sql")).endswith("on 500 trial rows in SQLite.")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(nk.NearkinError, match=r"extra \[onnx\]"):
        nk.export(tree, tmp_path / "other.onnx")


@pytest.mark.parametrize(
    ("learner", "rows", "y", "message"),
    [
        (
            nk.learner("logistic"),
            every_model.NOTES,
            LABELS,
            r"reads 'note' \(text\).*train it again without it",
        ),
        (nk.SVC(), every_model.SERIES, LABELS, r"reads 'x0' \(series\).*categories; use the model file"),
        (nk.SVC(), every_model.GRAPHS, LABELS, r"\(graph\)"),
        (nk.KNeighborsClassifier(metric=lambda a, b: abs(a - b).sum()), NUMBERS, LABELS, "Function.*'mixed'"),
        (nk.KNeighborsClassifier(weights=np.exp), NUMBERS, LABELS, "a function for the weights.*'distance'"),
        (nk.SVC(kernel=np.inner), NUMBERS, LABELS, "inner.*cannot be exported; the kernel 'rbf'"),
        (nk.Ridge(basis=[np.sin]), NUMBERS, VALUES, "a basis of functions.*basis=2"),
        (nk.Ridge(), NUMBERS, np.c_[VALUES, VALUES], "several targets.*a model for each"),
        (nk.DecisionTreeRegressor(), NUMBERS, np.c_[VALUES, VALUES], "several targets"),
        (nk.Lasso(), every_model.WIDE, VALUES, "2,103 columns.*an input for each"),
        (nk.VersionSpace(), NUMBERS, every_model.FAMILY_CAR, "VersionSpace.*any learner that compare tries"),
        (MyTree(), NUMBERS, LABELS, "MyTree, which is not one of nearkin's own"),
        (DecisionTreeClassifier(), NUMBERS, LABELS, "not one of nearkin's own"),
        (
            nk.Blend([nk.NaiveBayes(), DecisionTreeClassifier()], [1, 1]),
            NUMBERS,
            LABELS,
            "not one of nearkin's",
        ),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(learner, rows, y, message, tmp_path):
    with pytest.raises(nk.NearkinError, match=message):
        nk.export(quietly(learner.fit, rows, y), tmp_path / "m.onnx")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[1].glob("storage/format-*/*.nk")),
    ids=lambda p: f"{p.parent.name}-{p.stem}",
)
def test_every_saved_model_is_exported_and_checked_or_else_refused(path, tmp_path):
    try:
        assert quietly(nk.export, nk.load(path), tmp_path / "m.onnx").checked_rows
    except nk.NearkinError as error:
        reason = str(error)
    else:
        return
    assert any(words in reason for words in ("cannot be exported", "an export", "this needs"))


NAMES = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), min_size=1, max_size=6)


@settings(max_examples=25)
@given(
    NAMES,
    st.lists(NAMES, min_size=2, max_size=4, unique=True),
    st.lists(NAMES, min_size=2, max_size=2, unique=True),
)
def test_any_names_stay_text(tmp_path_factory, request, name, categories, classes):
    rows = pl.DataFrame([pl.Series(name, [*categories, None])])
    model = quietly(nk.NaiveBayes().fit, rows, np.array(classes, object)[np.arange(len(rows)) % 2])
    path = tmp_path_factory.mktemp("names") / "m.sql"
    assert_same(run_onnx(quietly(nk.export, model, path.with_suffix(".onnx")).path, rows), model, rows)
    for dialect in ("sqlite", "duckdb", "postgres"):
        nk.export(model, path, dialect=dialect)
        assert_same(sql_answers(run_sql(dialect, path.read_bytes().decode(), rows, request)), model, rows)


def test_the_command(nearkin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for learner in ("tree", "knn"):
        nearkin("train", "sample:iris", "--learner", learner, "-o", f"{learner}.nk")
    assert "in ONNX Runtime" in nearkin("export", "knn.nk", "-o", "m.onnx").out
    ran = nearkin(
        "export",
        "tree.nk",
        "-o",
        "m.sql",
        "--dialect",
        "PostgreSQL",
        "--table",
        "a.b",
        "--keep",
        "id",
        "--json",
    )
    assert (ran.json["format"], ran.json["outputs"][:2]) == ("postgres", ["id", "prediction"])
    assert 'FROM "a"."b"' in Path("m.sql").read_text()
    for arguments, message in {
        "knn.nk -o m.sql": "with 150 training rows, which a query cannot hold; export it to ONNX",
        "tree.nk -o m.pmml": "must end in .onnx or .sql",
        "tree.nk -o m.onnx --table t": "--table t is for SQL",
        "tree.nk -o m.sql --dialect sqllite": "did you mean 'sqlite'?",
        "tree.nk -o nowhere/m.sql": "there is no folder",
    }.items():
        assert message in nearkin("export", *arguments.split()).error


@pytest.mark.parametrize(("gaps", "mark", "number"), [("x=0", "NA", 0), ("-999,unknown", "unknown", -999)])
def test_an_export_knows_the_training_files_marks_of_gaps(gaps, mark, number, nearkin, tmp_path, request):
    rows = pl.DataFrame({"x": [-5, number, 5, 5], "c": ["a", "a", "a", mark], "y": [1.5, 9.5, 3.5, 4.5]})
    pl.concat([rows] * 10).write_csv(tmp_path / "rows.csv")
    nearkin("train", tmp_path / "rows.csv", "--learner", "linear", f"--gaps={gaps}", "-o", tmp_path / "m.nk")
    model, expected = nk.load(tmp_path / "m.nk"), pytest.approx(rows["y"].to_list())
    assert run_onnx(nk.export(model, tmp_path / "m.onnx").path, rows)["prediction"] == expected
    for dialect in ("duckdb", "sqlite", "postgres"):
        nk.export(model, tmp_path / "m.sql", dialect=dialect)
        assert run_sql(dialect, (tmp_path / "m.sql").read_text(), rows, request)["prediction"] == expected


@pytest.mark.parametrize("count", [40, 1600])
@pytest.mark.parametrize(
    ("layout", "mark"),
    [("%Y-%m-%d", "1900-01-01"), ("%Y-%m-%d %H:%M:%S", "1900-01-01"), ("%d/%m/%Y", "01/01/1900")],
)
def test_a_date_that_marks_a_gap_does_so_in_every_form(layout, mark, count, nearkin, tmp_path, request):
    days = [datetime.datetime(*day) for day in ((2024, 1, 20), (2024, 1, 25), (1900, 1, 1), (1899, 1, 1))]
    rows, path = pl.DataFrame({"day": days[:3], "y": [1.5, 2.5, 3.5]}), tmp_path / "m.nk"
    pl.concat([rows] * count).write_csv(tmp_path / "rows.csv", datetime_format=layout)
    assert nk.read(tmp_path / "rows.csv", gaps=mark)[0]["day"].null_count() == count
    nearkin("train", tmp_path / "rows.csv", "--learner", "tree", f"--gaps={mark}", "-o", path)
    model, rows, expected = nk.load(path), pl.DataFrame({"day": days}), [1.5, 2.5, 3.5, 1.5]
    assert [model.predict({"day": day})[0] for day in days] == expected
    assert [model.predict({"day": day.strftime(layout)})[0] for day in days] == expected
    assert model.predict(rows).tolist() == expected
    assert run_onnx(nk.export(model, tmp_path / "m.onnx").path, rows)["prediction"].tolist() == expected
    quietly(nk.export, model, tmp_path / "m.sql")
    assert [*run_sql("duckdb", (tmp_path / "m.sql").read_text(), rows, request)["prediction"]] == expected


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["WD", "New York", None], ["WD ", "   New York  ", " NA "]),
        (["a", "a ", " b"], ["a", "a ", "b  "]),
        ([None, "a"], ["  "]),
    ],
)
def test_a_graph_ignores_spaces_around_a_category(trained, given, tmp_path):
    model = nk.DecisionTreeRegressor().fit(pl.DataFrame({"x": trained}), np.arange(len(trained)))
    found = run_onnx(nk.export(model, tmp_path / "m.onnx").path, pl.DataFrame({"x": given}))
    assert found["prediction"].tolist() == [*range(len(given))]


def test_many_copies_do_not_hide_the_outputs(tree, tmp_path):
    result = nk.export(tree, tmp_path / "m.sql", keep=[f"c{number}" for number in range(20)])
    assert "and 12 more\nOutputs: 'prediction', 'p_high'" in str(result)
