import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import nearkin as nk
from nearkin import distances as D

X, y = nk.read("sample:wine")
SCALED = (X.to_numpy() - X.to_numpy().min(0)) / np.ptp(X.to_numpy(), axis=0)


@pytest.mark.parametrize(("distance", "name"), [(None, "euclidean"), (D.Manhattan(), "cityblock")])
def test_the_nearest_rows_are_those_of_a_plain_search(distance, name):
    rows, apart = nk.similar(X, top=3, distance=distance).rows, cdist(SCALED, SCALED, name)
    assert rows["match"].to_list() == apart.argsort(axis=1)[:, 1:4].ravel().tolist()
    assert rows["distance"].to_numpy() == pytest.approx(np.sort(apart, axis=1)[:, 1:4].ravel())
    assert rows["rank"][:4].to_list() == [0, 1, 2, 0]


def test_a_row_is_never_its_own_match_even_among_copies():
    rows = nk.similar([[1.0]] * 6 + [[2.0]], top=2).rows
    assert len(rows) == 14
    assert (rows["row"] != rows["match"]).all()
    assert len(nk.similar(X[:3], row=0, top=9).rows) == 2


def test_it_names_the_columns_and_reads_text_as_people_do():
    firms = pl.DataFrame(
        {
            "id": [1, 2, 3],
            "name": ["Acme Corporation", "Apex Corporation", "ACME CORP."],
            "staff": [10, 90, 11],
        }
    )
    rows = nk.similar(firms, to=pl.DataFrame({"staff": [12], "name": ["corporation, acme"]})).rows
    assert rows["match_id"].to_list() == [1, 3, 2]
    assert (rows["alike_in"][0], rows["differs_in"][0]) == ("name, staff", None)
    assert rows["differs_in"][2].startswith("staff")
    assert nk.similar(firms, row=0, ignore="name").rows["distance"][0] == pytest.approx(1 / 80)


def test_with_a_target_near_means_near_for_it():
    rows = np.random.default_rng(0).random((400, 12))
    labels = rows[:, 0] > 0.5
    plain, aimed = (nk.similar(rows, each).rows for each in (None, labels))
    agree = [np.mean(labels[each["row"]] == labels[each["match"]]) for each in (plain, aimed)]
    assert agree[0] < 0.8 < 0.93 < agree[1]


def test_sparse_rows_and_series():
    found = nk.similar(sparse.csr_matrix(np.eye(4)[[0, 1, 2, 0]]), row=0, top=1).rows
    assert found.select("match", "distance").row(0) == (3, 0)
    series = [np.arange(5.0), np.ones(7), np.arange(5.0).repeat(2)]
    assert "asked" in str(result := nk.similar(series, row=0, top=1))
    assert result.rows["match"][0] == 2


@pytest.mark.parametrize(("options", "message"), [({"row": 178}, "no row 178"), ({"top": 0}, "top must")])
def test_mistakes(options, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.similar(X, **options)


def test_the_command_counts_from_1(nearkin, tmp_path):
    nearest = cdist(SCALED[16:17], SCALED)[0].argsort()[1] + 1
    run = nearkin("similar", "sample:wine", "--row", 17, "--ignore", "cultivar", "-o", tmp_path / "out.csv")
    assert run.out.startswith("The rows most like row 17")
    assert pl.read_csv(tmp_path / "out.csv").select("row", "match", "rank").row(0) == (17, nearest, 1)
    assert "no row 179" in nearkin("similar", "sample:wine", "--row", 179).error
    assert "--distance takes" in nearkin("similar", "sample:wine", "--distance", "3").error


@pytest.mark.parametrize("distance", [None, "manhattan"])
def test_flipped_labels_come_first_with_the_true_one_suggested(distance):
    flipped, labels = [5, 100, 170], y.copy()
    labels[flipped], labels[7] = y[[170, 5, 100]], None
    rows = nk.audit(X, labels, distance=distance).rows
    assert len(rows) == 177
    assert rows["score"].is_sorted(descending=True)
    worst = rows[:5].filter(pl.col("row").is_in(flipped)).sort("row")
    assert worst["suggested"].to_list() == y[flipped].tolist()
    assert worst["label"].to_list() == labels[flipped].tolist()
    assert worst["suspect"].sum() >= 2
    assert rows["suspect"].sum() <= 8
    assert rows["why"][0].startswith(f"the chance of {rows['label'][0]} is")


def test_a_wrong_number_and_a_row_unlike_all_others():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.random((500, 3)), schema=["a", "b", "c"])
    amounts = 10 * frame["a"].to_numpy() + random.normal(0, 0.3, 500)
    amounts[40] += 20
    frame[77, "c"] = 50.0
    result = nk.audit(frame, amounts)
    assert result.rows.filter("suspect")["row"].to_list() == [40]
    assert result.rows["suggested"][0] == pytest.approx(amounts[40] - 20, abs=1.5)
    [(row, why)] = result.rows.filter("unusual").select("row", "why").rows()
    assert (row, why.startswith("it is unlike all other rows, most of all in c")) == (77, True)
    assert "1 suspect label and 1 row unlike all others" in str(result)


def test_a_class_of_one_row_texts_and_sparse_rows_can_be_audited():
    assert nk.audit(X, ["odd", *y[1:]]).rows["row"][0] == 0
    texts = [f"{word} number {count}" for word in ("win a prize", "see you soon") for count in range(30)]
    labels = ["ham"] + ["spam"] * 29 + ["ham"] * 30
    assert nk.audit(texts, labels).rows["row"][0] == 0
    assert nk.audit(sparse.csr_matrix(np.eye(2).repeat(30, axis=0)), labels).rows["row"][0] == 0


def test_the_command_shows_the_users_id(nearkin, tmp_path):
    path, labels = tmp_path / "wine.csv", [y[-1], *y[1:]]
    X.with_columns(id=pl.int_range(178).cast(str).str.zfill(4), kind=pl.Series(labels)).write_csv(path)
    run = nearkin("audit", path, "-o", tmp_path / "out.xlsx")
    assert ["1", "0000", y[-1], y[0]] in [line.split()[:4] for line in run.out.splitlines()]
    assert (tmp_path / "out.xlsx").exists()
