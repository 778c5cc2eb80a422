import html
import re
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import shared

import nearkin as nk

IRIS = nk.read("sample:iris")


def test_a_report_leads_with_the_answer_and_ends_with_how_to_repeat_it(nearkin, tmp_path):
    path = tmp_path / "my page.html"
    command = ["compare", "sample:iris", "-l", "knn", "-x", "3", "-s", "7", "--json", "--report", str(path)]
    result, page = nearkin(*command).json, html.unescape(path.read_text("utf-8"))
    parts = [f"right about {100 * result['score']:.0f} times in 100, against 32 for always answering"]
    parts += ["<b>knn</b>", "Where it goes wrong", "What drives its predictions", "<svg", "<h2>Method"]
    parts += [shlex.join(["nearkin", *command]), "Seed 7", f"nearkin\xa0{nk.__version__}"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)


def page_of(result, folder):
    """Its words, with a space for each tag."""
    result.save_report(folder / "page.html")
    page = (folder / "page.html").read_text("utf-8").split("</style>")[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def test_a_model_that_is_no_better_than_the_baseline_says_so_first(tmp_path):
    result = nk.evaluate("tree", *nk.read(shared("arff/credit-g.arff")))
    assert result.baseline == pytest.approx(0.7)
    page = page_of(result, tmp_path)
    assert "right about 70.4 times in 100, against 70.0 for always answering 'good'" in page
    assert "not clearly better" in page
    assert "worst on rows that are really 'bad': it finds 40 in 100" in page


def test_a_formula_is_ordered_by_effect_and_not_by_raw_weight(tmp_path):
    page = page_of(nk.evaluate("logistic", *nk.read(shared("arff/diabetes.arff"))), tmp_path)
    assert "plas matters most" in page
    assert "effect of a typical change weight plas" in page
    assert all(word in page for word in ("(gains)", "(calibration)", "(ROC)"))


def test_a_comparison_has_one_score_and_no_row_numbers(tmp_path):
    result = nk.compare(*nk.read("sample:breast_cancer"), learners=["svm", "bayes"], folds=3)
    page = page_of(result, tmp_path)
    assert not re.search(r"\d\.\d\d%|e[+-]\d|row \d", page)
    assert f"It has {len(result.best_estimator_.support_)} support vectors" in page


def test_every_notice_is_on_the_page(nearkin, tmp_path):
    data, page = tmp_path / "data.csv", tmp_path / "page.html"
    IRIS[0].with_columns(id=pl.format("P{}", pl.int_range(150)), kind=pl.Series(IRIS[1])).write_csv(data)
    for command in (["describe"], ["evaluate", "-l", "knn"], ["compare", "-l", "knn"]):
        assert "'id'" in (run := nearkin(*command, data, "--report", page)).err + run.out
        assert "'id'" in html.unescape(page.read_text("utf-8"))


def test_a_long_list_of_categories_is_shown_whole(tmp_path):
    towns = [f"town{code:02}" for code in range(40)] * 10
    amounts = np.tile(np.arange(40) % 2, 10) + 0.5
    page = page_of(nk.evaluate("tree", pl.DataFrame({"town": towns}), amounts, task="regression"), tmp_path)
    assert all(town in page for town in towns)


def test_the_same_result_gives_the_same_page(tmp_path):
    for name in "ab":
        nk.evaluate("ridge", *nk.read("sample:diabetes"), folds=2).save_report(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert "Actual against predicted values" in (tmp_path / "a").read_text("utf-8")


@pytest.mark.parametrize("command", ["describe", "evaluate", "compare", "lab"])
def test_a_report_is_refused_before_the_work(nearkin, odd_file, command):
    assert "would overwrite" in nearkin(command, odd_file, "--report", odd_file).error
    assert "no folder" in nearkin(command, odd_file, "--report", odd_file.parent / "no" / "a.html").error


def test_the_terminal_shows_words_as_typed(nearkin, odd_file, odd_words):
    out = nearkin("describe", odd_file).out
    assert all(word in out for words in odd_words for word in words)


@pytest.mark.parametrize("y", [None, ["a", None, "b", "a"], [1.5, 2.5, None, 1e12]])
def test_awkward_columns_have_a_page(tmp_path, y):
    X = pl.DataFrame(
        {
            "empty": pl.Series([None] * 4, dtype=pl.Float64),
            "same": [0.1] * 4,
            "huge": [-1e300, 0.0, 1.0, 1e300],
            "day": pl.Series(["2024-01-01", "2024-03-01", None, "2025-01-01"]).str.to_date(),
            "line\nbreak\x00": ["a", "b\x1b", None, "a"],
            "series": [[1.0, 2.0], [2.0, 3.0, 4.0], None, [0.0, 0.0]],
        }
    )
    nk.describe(X, y).save_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count('class="chart"') + page.count('class="bars"') == 6 + (y is not None and y[0] == 1.5)
    assert "line\\nbreak\\x00" in page


def test_a_large_file_makes_a_small_page(nearkin, tmp_path):
    data, page = shared("tables/diamonds.csv.gz"), tmp_path / "page.html"
    assert nearkin("evaluate", data, "-c", "price", "-l", "ridge", "-x", 2, "--report", page).status == 0
    assert page.stat().st_size < 3e6


def test_a_notebook_shows_a_comparison_as_a_table_and_text_as_text():
    shown = nk.compare(*IRIS, learners={"<i>near</i>": "knn"}, folds=3)._repr_html_()
    assert shown.count("<tr") == 3
    assert "&lt;i&gt;near" in shown
    assert "<i>" not in shown
    result = nk.evaluate("knn", IRIS[0], np.char.add("<i>", IRIS[1].astype(str)))
    assert "<i>" not in result._repr_html_()
    assert str(result) in html.unescape(result._repr_html_())


def test_text_needs_neither_matplotlib_nor_jinja():
    code = (
        "import sys; from nearkin.cli import main; assert main(['lab', 'sample:iris']) == 0;"
        "sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
