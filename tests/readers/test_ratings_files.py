import gzip

import pandas as pd
import polars as pl
import pytest
from support import shared

from nearkin import NearkinError, NearkinWarning
from nearkin.readers import _ratings_table
from nearkin.readers._ratings import read_ratings

pytestmark = pytest.mark.filterwarnings("error::nearkin.NearkinWarning")
NUMBERED = {(1, 10): 4, (1, 20): 0, (2, 10): 3.5}
NAMED = {("Ann", "Up"): 4, ("Ann", "Heat"): 0, ("Bo", "Up"): 3.5}


def as_dict(pairs, ratings):
    assert pairs.columns == ["user", "item"]
    return dict(zip(pairs.rows(), ratings))


@pytest.fixture(params=[0, 1 << 18], ids=["quick", "general"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(_ratings_table, "_QUICK_BYTES", request.param)

    def read(text, name="ratings.csv", **options):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
        return as_dict(*read_ratings(tmp_path / name, **options))

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("u.data", "1\t10\t4\t881250949\n1\t20\t0\t891717742\n2\t10\t3.5\t878887116\n"),
        ("ratings.dat", "1::10::4::978300760\n1::20::0::978302109\n2::10::3.5::978301968\n"),
        ("ratings.csv", "userId,movieId,rating,timestamp\r\n1,10,4.0,1\r\n1,20,0,2\r\n2,10,3.5,3\r\n"),
        ("r.csv.gz", "1,10,4\n1,20,0\n\n2,10,3.5"),
        ("r.txt", " 1 10  4\n1 20 0 \n2 10 3.5\n"),
        ("r.csv", "\ufefftimestamp;Rating;Item ID;User-ID\n1;4;10;1\n2;0;20;1\n3;3,5;10;2\n"),
        ("r.csv", ",user,item,rating\n0,1,10,4\n1,1,20,0\n2,2,10,3.5\n"),
        ("r.csv", "user,10,20\n1,4,0\n2,3.5,\n"),
        ("r.csv", "movieId,1,2\n10,4,3.5\n20,0,NA\n"),
    ],
)
def test_layouts_with_numbered_users(read, name, text):
    assert read(text, name) == NUMBERED


@pytest.mark.parametrize(
    "text",
    [
        "Ann,Up,4\nAnn,Heat,0\nBo,Up,3.5\n",
        '"user","title","stars"\n"Ann","Up","4"\n"Ann","Heat","0"\n"Bo","Up","3.5"\n',
        "Film,Ann,Bo\nUp,4,3.5\nHeat,0,?\n",
        "Person\tUp\tHeat\nAnn\t4\t0\nBo\t3.5\t-\n",
    ],
)
def test_layouts_with_named_users(read, text):
    assert read(text) == NAMED


def test_a_title_is_skipped(read):
    with pytest.warns(NearkinWarning, match="skipped the text"):
        assert read("My export\nuser,item,rating\n1,10,4\n1,20,0\n2,10,3.5\n") == NUMBERED


def test_identifiers_stay_as_written(read):
    big = 2**63 - 1
    found = read(f"007,{big},1\n7,{big},2\n7,{big - 1},3\n")
    assert found == {("007", big): 1, ("7", big): 2, ("7", big - 1): 3}
    assert len(read("anon,1,1\n7,1,2\n7,2,3\n")) == len(read("u,i,1\nu,j,2\nv,i,3\n")) == 3


def test_an_assumed_orientation_is_announced(read):
    with pytest.warns(NearkinWarning, match="layout='item-rows'"):
        assert read(",Up,Heat\nAnn,4,0\nBo,3.5,\n") == NAMED
    assert read(",Ann,Bo\nUp,4,3.5\nHeat,0,\n", layout="item-rows") == NAMED


def test_a_table_without_names_is_numbered(read):
    found = read("5,99,1\n5,2,99\n", layout="user-rows", gap=99)
    assert found == {(1, 1): 5, (1, 3): 1, (2, 1): 5, (2, 2): 2}
    assert read("Ann,Bo\n5,\n,2\n", layout="item-rows") == {("Ann", 1): 5, ("Bo", 2): 2}


def test_assumed_columns_are_announced(read):
    text = "what,who,liking\nUp,Ann,4\nHeat,Ann,0\nUp,Bo,3.5\n"
    with pytest.warns(NearkinWarning, match="took 'what', 'who', 'liking' .* columns="):
        read(text)
    assert read(text, columns=["who", "what", 2]) == NAMED


def test_rows_without_a_rating_are_counted(read):
    with pytest.warns(NearkinWarning, match="left out 1 row with no rating"):
        assert read("1,10,4\n1,20,0\n2,10,3.5\n2,20,\n") == NUMBERED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("user,item,rating\n", "no ratings"),
        ("a\nb\n", "separator="),
        ("x,y,z\n1,2,3\n2,3,4\n", "layout='long'"),
        ("1,1,2,3,4\n1,2,2,3,4\n", "layout='long'"),
        ("1,10,20\n2,4,\n3,,5\n4,1,1\n", "header=True"),
        ("user,item,rating\n1,2,3\n1,,4\n", "row 2 has no item"),
        ("user,item,rating\n1,2,3\n1,3,good\n1,4,2\n", "'good' of user '1' for item '3'"),
        ("user,item,rating\n1,2,3\n1,3,inf\n", "'inf'"),
        ("1,2,881250949,3\n1,3,881250950,4\n", "times, not ratings"),
        ("1,2,3\n1,3,4\n1,4,4\n1,5,4,5,6\n1,6,1\n1,7,1\n", "line 4 has 5 fields"),
    ],
)
def test_mistakes_name_the_file_and_the_mend(read, text, message):
    with pytest.raises(NearkinError, match=f"ratings.csv: .*{message}"):
        read(text)


def test_parquet_and_workbooks(tmp_path):
    frame = pl.DataFrame(
        [(*pair, r) for pair, r in NUMBERED.items()], ["user", "item", "rating"], orient="row"
    )
    frame.write_parquet(tmp_path / "long.parquet")
    wide = pd.DataFrame({"Ann": [4, 0], "Bo": [3.5, None]}, pd.Index(["Up", "Heat"], name="film"))
    wide.to_excel(tmp_path / "wide.xlsx")
    wide.reset_index().to_parquet(tmp_path / "wide.parquet")
    assert as_dict(*read_ratings(tmp_path / "long.parquet")) == NUMBERED
    assert as_dict(*read_ratings(tmp_path / "wide.xlsx")) == NAMED
    assert as_dict(*read_ratings(tmp_path / "wide.parquet")) == NAMED


def test_jester_keeps_its_zeros():
    pairs, ratings = read_ratings(shared("ratings/jester5k.csv.gz"))
    assert (len(ratings), (ratings == 0).sum(), pairs["user"].n_unique()) == (363_209, 1025, 5000)


def test_named_columns_may_come_in_any_order(read):
    assert read("date,rating,movie,user\n2024-01-01,4,Up,Ann\n,0,Heat,Ann\n,3.5,Up,Bo\n") == NAMED


def test_identifiers_that_pandas_wrote_with_a_point(read):
    assert read("user,item,rating\n1.0,10.0,4\n1.0,20.0,0\n2.0,10.0,3.5\n") == NUMBERED
    assert read("user,item,rating\n1,2.0,4\n1,2.1,0\n") == {(1, "2.0"): 4, (1, "2.1"): 0}


def test_near_spellings_of_a_user_are_pointed_out(read):
    with pytest.warns(NearkinWarning, match="'ANN', 'Ann', which count as different users"):
        assert len(read("user,item,rating\nAnn,Up,4\nANN,Heat,0\nBo,Up,3.5\n")) == 3
