import re
import shlex

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from support import shared

import nearkin as nk

RANDOM = np.random.default_rng(0)
X = pl.DataFrame(RANDOM.random((200, 3)), schema=list("abc"))
y = np.repeat(["no", "yes"], 100)


def warned(X, y):
    return {finding.kind: finding.message for finding in nk.describe(X, y).warnings}


def test_a_sound_table_gets_no_warning():
    assert warned(X, y) == {}
    assert warned(*nk.read("sample:iris")) == {}
    assert warned(*nk.read("sample:wine")) == {}
    assert warned(sparse.csr_matrix(X.to_numpy()), RANDOM.random(200)) == {}


@pytest.mark.parametrize(
    ("column", "target", "kind"),
    [
        (RANDOM.integers(10**7, 10**8, 200), y, "identifier"),
        (RANDOM.permutation(200) + 1, y, "identifier"),
        (np.where(y == "yes", "paid", "unpaid"), y, "giveaway"),
        (np.where(y == "yes", np.nan, RANDOM.random(200)), y, "giveaway"),
        (np.linspace(0, 1, 200), np.linspace(0, 3, 200) ** 2, "giveaway"),
    ],
)
def test_a_misleading_column_is_named(column, target, kind):
    assert warned(X.with_columns(odd=column), target)[kind].startswith("'odd' ")


def test_duplicates_with_other_labels_are_counted_past_an_identifier():
    frame = pl.concat([X, X[:3]]).with_columns(id=np.arange(203))
    found = {note.kind: note.message for note in nk.describe(frame, [*y, "yes", "no", "yes"]).notes}
    assert (
        "4 rows have a duplicate with another label, such as row 0 and row 200, so at least 2 "
        in found["conflict"]
    )
    assert "'id' is an identifier" in found["identifier"]


def test_rare_classes():
    assert warned(X, ["odd"] * 3 + [*y[3:]])["rare"].startswith("'odd': too rare")


def test_lost_contrast():
    description = nk.describe(RANDOM.random((200, 150)), y)
    [finding] = description.warnings
    assert finding.kind == "contrast"
    assert f"Mend: {finding.mend}" in str(description)


def test_what_needs_no_action_is_a_note():
    description = nk.describe(X.with_columns(odd=RANDOM.random(200) * 1e4), y)
    assert (description.warnings, [note.kind for note in description.notes]) == ([], ["swamping"])


def measurements():
    random = np.random.default_rng(1)
    frame = pl.DataFrame(random.normal(100, 12, (1000, 4)).round(1), schema=["age", "mass", "pulse", "sugar"])
    is_ill = frame["mass"] + random.normal(0, 12, 1000) > 100
    towns = random.choice(["Bern", "Basel", "Chur"], 1000)
    return frame.with_columns(town=towns, state=np.where(is_ill, "ill", "well"))


def planted(frame, name, value, rows):
    return frame.with_columns(
        pl.when(pl.int_range(1000).is_in(list(rows))).then(value).otherwise(name).alias(name)
    )


DEFECTS = {
    "missing": (lambda frame: planted(frame, "age", None, range(840)), "'age' (84%)"),
    "empty": (lambda frame: planted(frame, "age", None, range(1000)), "'age'"),
    "constant": (lambda frame: frame.with_columns(age=7), "'age'"),
    "duplicate": (lambda frame: pl.concat([frame, frame[:100]]), "100 rows"),
    "marker": (lambda frame: planted(frame, "mass", -9999, range(0, 1000, 50)), "-9999 stands in 20 cells"),
    "wild": (lambda frame: planted(frame, "pulse", 71500, [16]), "'pulse' is 71500 in row 17"),
    "zeros": (lambda frame: planted(frame, "sugar", 0, range(0, 1000, 20)), "'sugar' (50 rows)"),
    "case": (lambda frame: planted(frame, "town", pl.lit("BERN"), range(30)), "'BERN'"),
    "identifier": (lambda frame: frame.with_columns(age=pl.int_range(5000, 6000).shuffle(0)), "'age'"),
}


def test_the_table_that_defects_are_planted_in_is_sound():
    assert warned(measurements().drop("state"), measurements()["state"]) == {}


@pytest.mark.parametrize("kind", DEFECTS)
def test_a_planted_defect_is_found_and_its_option_mends_it(nearkin, tmp_path, kind):
    (plant, words), path = DEFECTS[kind], tmp_path / "data.csv"
    plant(measurements()).write_csv(path)
    [warning] = nearkin("describe", path, "--json").json["warnings"]
    assert warning["kind"] == kind
    assert words in warning["message"]
    options = shlex.split(re.search("--.*", warning["mend"])[0])
    assert nearkin("describe", path, *options, "--json").json["warnings"] == []
    compared = nearkin("compare", path, "-l", "bayes", "-x", 3, "--json").json["warnings"]
    assert compared == [warning] * (kind in ("duplicate", "marker", "zeros", "case", "identifier"))


@pytest.mark.parametrize("kind", ["marker", "zeros", "case"])
def test_a_model_applies_the_mend_to_new_files(nearkin, tmp_path, kind):
    dirty, clean, model = (tmp_path / name for name in ("dirty.csv", "clean.csv", "model.nk"))
    (frame := DEFECTS[kind][0](measurements())).write_csv(dirty)
    numbers = pl.col(pl.Float64).replace([0, -9999], None)
    frame.with_columns(numbers, pl.col("town").replace("BERN", "Bern")).write_csv(clean)
    [warning] = nearkin("describe", dirty, "--json").json["warnings"]
    options = shlex.split(re.search("--.*", warning["mend"])[0])
    assert nearkin("train", dirty, "-l", "logistic", *options, "-o", model).status == 0
    first, second = (nearkin("predict", model, path).out for path in (dirty, clean))
    assert first == second
    assert len(first.splitlines()) == 1001


def test_imbalance():
    assert (
        "only 10.0% of the rows are 'yes'"
        in warned(X, RANDOM.permutation(["no"] * 180 + ["yes"] * 20))["imbalance"]
    )


def test_zeros_that_mean_none_are_told_from_zeros_that_mean_unknown():
    assert "'insu' (374 rows)" in warned(*nk.read(shared("arff/diabetes.arff")))["zeros"]
    for name in ("ames", "churn"):
        assert "zeros" not in warned(*nk.read(shared(f"medium/{name}.csv.gz")))
