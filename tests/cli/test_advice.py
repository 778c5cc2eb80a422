"""Each piece of advice about reading a file is tested by following it."""

import re
import shlex

import numpy as np
import pytest

_OPTION = re.compile(r"--(?:no-)?(?:header|multiline|zero-based)|--[a-z]+ (?:'[^']*'|[^\s,;]+)")
ROWS = range(60)
_WORDS = np.random.default_rng(0).choice(
    ["call", "me", "at", "home", "soon", "or", "later", "today"], (60, 6)
)
MESSAGES = [f"{' '.join(words)} {['see you', 'free prize'][row % 2]}" for row, words in enumerate(_WORDS)]


def advice(message):
    """The options that a message offers, each as the arguments of a command."""
    return [shlex.split(found) for found in _OPTION.findall(message)]


def line_with(words, text):
    [line] = [line for line in text.splitlines() if words in line]
    return line


@pytest.fixture
def evaluate(nearkin, tmp_path):
    """Evaluate a learner on a file of some columns, beside a target that alternates."""

    def run(columns, *options, learner="tree"):
        rows = zip(*columns.values(), ["pq"[row % 2] for row in ROWS])
        lines = [";".join([*columns, "y"]), *(";".join(map(str, row)) for row in rows)]
        (path := tmp_path / "data.csv").write_text("\n".join(lines))
        return nearkin("evaluate", path, "-l", learner, "--folds", "3", "--json", *options)

    return run


NOISE = [row * 7 // 3 % 5 for row in ROWS]


@pytest.mark.parametrize("learner", ["tree", "rules", "logistic"])
@pytest.mark.parametrize(
    "column",
    [{"ticket": [f"T-{row}" for row in ROWS]}, {"customer_id": [f"C{row:06}" for row in ROWS]}],
    ids=["code", "identifier"],
)
def test_no_kind_is_offered_that_cannot_work(evaluate, column, learner):
    assert not advice(line_with("left out", evaluate(column | {"x": NOISE}, learner=learner).err))
    assert not advice(evaluate(column, learner=learner).error)


@pytest.mark.parametrize("learner", ["knn", "svm", "tree"])
def test_text_is_learned_beside_other_columns_and_alone(evaluate, learner):
    columns = {"text": MESSAGES, "x": NOISE}
    for result in (evaluate(columns, learner=learner), evaluate(columns, "--ignore", "x", learner=learner)):
        assert ("left out" in result.err, result.json["accuracy"] > 0.9) == (False, True)
    assert "preprocess=True" in line_with(
        "left out", evaluate(columns, "--set", "preprocess=False", learner=learner).err
    )


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ({"customer_id": [f"{row % 2 * 500 + row:06}" for row in ROWS]}, "left out"),
        ({"size": ["unknown" if row == 5 else row % 2 + row / 100 for row in ROWS]}, "unknown"),
    ],
    ids=["digits", "a word for a gap"],
)
def test_each_offered_option_makes_the_column_count(evaluate, column, words):
    columns = column | {"x": NOISE}
    first = evaluate(columns, *(["--kind", "size=number"] if words == "unknown" else []))
    offered = advice(line_with(words, first.err))
    assert offered
    for options in offered:
        assert evaluate(columns, *options).json["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("name", "text", "words", "rows"),
    [
        ("a.tsv", 'text\ty\nfine\tp\n"so it begins\tq\ndull\tq\nso it ends"\tp\nbad\tq\n', "quote", 5),
        ("a.csv", "x,y\n1,EU\n2,NA\n3,AS\n4,EU\n", "left out", 4),
        ("a.csv", "2020,2021,2022\n1,2,3\n4,5,6\n", "first row", 2),
        ("a.tsv", "".join(f"{row % 2}" + f"\t0.{row + 1}" * 40 + "\n" for row in range(6)), "a series", 6),
        ("a.csv", "x,y\n1,0\n2,1\n3,none\n4,1\n", "among numbers", 4),
        ("a.tsv", "x\ty\n" + "1\tp\n2\tq\n" * 150 + "3\t\tp\n", "fields", 301),
        ("a_TRAIN.tsv", "0.0\t1\t1\n0.7\t2\t0\n", "a table", 2),
    ],
    ids=["quotes", "gaps", "header", "series", "a class called none", "a late doubled tab", "no series"],
)
def test_each_offered_option_reads_the_rows(nearkin, tmp_path, name, text, words, rows):
    (path := tmp_path / name).write_text(text)
    command = ["evaluate", path, "-l", "baseline", "--test", path, "--task", "classification", "--json"]
    notice = next(line for line in nearkin(*command).err.splitlines() if words in line)
    ran = nearkin(*command, *advice(notice)[0])
    assert words not in ran.err
    assert np.sum(ran.json["confusion"]) == rows


def test_the_offered_gap_marks_include_those_in_use(evaluate):
    sizes = ["unknown" if row == 5 else row for row in ROWS]
    refusal = evaluate({"size": sizes, "colour": ["red", " N/A", "#N/A"] * 20}).error
    assert advice(refusal) == [["--gaps", "?,NA,N/A,#N/A,unknown"]]


def test_an_identifier_alone_is_not_recommended(evaluate):
    column = {"customer_id": [f"C{row:06}" for row in ROWS]}
    assert evaluate(column).error.endswith("add a column that describes the rows")
    assert "learns only from the identifier" in evaluate(column, learner="knn").err


def test_a_model_that_counts_from_1_is_trained_again_for_rows_from_0(nearkin, tmp_path):
    training, new, model = tmp_path / "a.svm", tmp_path / "b.svm", tmp_path / "m.nk"
    training.write_text("1 1:1\n2 2:1\n" * 5)
    new.write_text("1 0:1 1:1\n2 0:1 2:1\n")
    nearkin("train", training, "-l", "tree", "-o", model)
    assert nearkin("predict", model, new).error.endswith("train again with --zero-based")
    nearkin("train", training, "-l", "tree", "-o", model, "--zero-based")
    assert [row["prediction"] for row in nearkin("predict", model, new, "--json").json] == ["1", "2"]
