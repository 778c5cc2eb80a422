import numpy as np
import polars as pl
import pytest
from scipy import sparse

import nearkin as nk

RANDOM = np.random.default_rng(0)
X = pl.DataFrame(RANDOM.random((200, 3)), schema=list("abc"))
y = np.repeat(["no", "yes"], 100)


def warned(X, y):
    return {finding.kind: finding.message for finding in nk.describe(X, y).warnings}


def test_a_sound_table_gets_no_warning():
    assert warned(X.with_columns(constant=1), y) == {}
    assert warned(*nk.read("sample:iris")) == {}
    assert warned(*nk.read("sample:digits")) == {}
    assert warned(sparse.csr_matrix(X.to_numpy()), RANDOM.random(200)) == {}


@pytest.mark.parametrize(
    ("column", "target", "kind"),
    [
        (RANDOM.random(200) * 1e4, y, "swamping"),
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
    found = warned(frame, [*y, "yes", "no", "yes"])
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
