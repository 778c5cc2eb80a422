import html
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
    parts = ["best choice is knn", f"{result['score']:.2%}", f"± {result['std_error']:.2%}", "<svg"]
    parts += [shlex.join(["nearkin", *command]), "Seed 7", f"nearkin\xa0{nk.__version__}"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)


def test_the_same_result_gives_the_same_page(tmp_path):
    for name in "ab":
        nk.evaluate("ridge", *nk.read("sample:diabetes"), folds=2).save_report(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert "actual minus predicted" in (tmp_path / "a").read_text("utf-8")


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
    assert page.count("<svg") == 6 + (y is not None and y[0] == 1.5)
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
