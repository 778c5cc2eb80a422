"""White space between columns, R's short header, and quotes that run over several lines."""

import pandas as pd
import pytest

import nearkin as nk
from nearkin.readers._read import read_batches, read_dataset
from nearkin.readers._source import ReadOptions

CARS = [(18.0, 8, "ford torino"), (15.5, None, "fiat 128"), (21.0, 4, "saab")]
SPACED = {
    "UCI": '18.0   8\t"ford torino"\n15.5   ?\t"fiat 128"\n21.0   4\t"saab"\n',
    "aligned": '  18.0  8  "ford torino" \n  15.5  ?  "fiat 128"\n  21.0  4  saab\n\n',
    "any mix": '18.0\t8 "ford torino"\r\n15.5 \t ? \t"fiat 128"\r\n21.0 4 saab\r\n',
    "a doubled tab": '18.0\t8\t"ford torino"\n15.5\t\t?\t"fiat 128"\n21.0\t4\tsaab\n',
    "decimal commas": '18,0 8 "ford torino"\n15,5 ? "fiat 128"\n21,0 4 saab\n',
}


@pytest.mark.parametrize("name", SPACED)
@pytest.mark.parametrize("header", ["", 'mpg  cylinders\t"car name"\n', "Cars\n\nmpg cylinders name\n"])
@pytest.mark.parametrize("separator", [None, "space"])
def test_white_space(saved, read, name, header, separator):
    assert read(saved(header + SPACED[name], "cars.data"), False, separator=separator)[0].rows() == CARS


def test_a_doubled_tab_beside_names_with_spaces(saved, read):
    text = "mpg\tn\tname\n18.0\t8\t\tford torino\n15.5\t?\tfiat 128\n21.0\t4\tsaab\n"
    assert read(saved(text), False)[0].rows() == CARS


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a\tb\tc\n1\t\t3\n4\t5\t6\n", (1, None, 3)),
        ("a\tb\tc\n1\t\t3\n4\t5\t\n", (1, None, 3)),
        ("full name\tn\nAnn Lee\t1\nBo Ek\t2\n", ("Ann Lee", 1)),
        ("n\tc\n1 234\tp\n2 345\tq\n", (1234, "p")),
        ("steps\ty\n1 2 3\tp\n4 5 6\tq\n", ("1 2 3", "p")),
        ("a, b\n1, 2\n3, 4\n", (1, 2)),
        ("a ; b\n1 ; 2\n3 ; 4\n", (1, 2)),
        ("the size,y\n1 kg,p\n2 kg,q\n", ("1 kg", "p")),
        ("text\nroom 1\nroom 2\n", ("room 1",)),
        ("full name\nAnn Lee\nBo Ek\n", ("Ann Lee",)),
    ],
)
def test_spaces_inside_cells_stay(saved, read, text, first):
    assert read(saved(text), False)[0].row(0) == first


@pytest.mark.parametrize("gap", ["?", "NA", "nan", "-", ""])
def test_a_gap_in_a_first_row_of_numbers(saved, read, gap):
    X, y, _ = read(saved(f"1.5,{gap},0\n2.5,4,1\n3.5,5,0\n"))
    assert (X.rows(), y.tolist()) == ([(1.5, None), (2.5, 4), (3.5, 5)], [0, 1, 0])


@pytest.mark.parametrize("names", ["1,2,3", "0.5,1.0,1.5"])
def test_rising_numbers_may_be_names(saved, names):
    with pytest.raises(nk.NearkinError, match="may be column names or data"):
        nk.read(saved(f"sample,{names}\na,1,2,3\nb,0.1,0.2,0.3\n"))


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("quote", ['"', ""])
def test_a_header_that_is_one_field_short(saved, read, separator, quote):
    text = "'x' 'c' 'y'\n'1' 1.5 'u' 'p'\n'2' NA 'v' 'q'\n'3' 2.5 'u' 'p'\n"
    path = saved(text.replace(" ", separator).replace("'", quote), "table.txt")
    X, y, notices = read(path)
    assert (X.columns, X["x"].to_list(), y.tolist()) == (["unnamed", "x", "c"], [1.5, None, 2.5], list("pqp"))
    assert "one field short" in notices
    with pytest.warns(nk.NearkinWarning):
        assert read_dataset(path, None, ReadOptions()).kinds == {"unnamed": "identifier"}
    [batch] = read_batches(path, ReadOptions(expected={"x": "number"}))
    assert batch.X["x"].to_list() == [1.5, None, 2.5]


def test_quotes_as_r_escapes_them(saved, read):
    text = '"x" "t"\n"Mazda RX4" 1.5 "a \\"b\\" c"\n"Fiat" 2 "d"\n'
    assert read(saved(text), False)[0].row(0) == ("Mazda RX4", 1.5, 'a "b" c')


@pytest.mark.parametrize("rows", ["7,5,p\n2,25,q\n", "Lee, Ann,1\nEk, Bo,2\n"])
def test_commas_that_nobody_quoted_are_not_row_names(saved, rows):
    with pytest.raises(nk.NearkinError, match="line 2 has 3 fields"):
        nk.read(saved("a,y\n" + rows))


SWALLOWING = 'text\ty\nfine\tpos\n"so it begins\tneg\ndull\tneg\nso it ends"\tpos\nbad\tneg\n'


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize("is_text_last", [False, True])
def test_rows_between_two_stray_quotes(saved, read, separator, is_text_last):
    rows = [line.split("\t")[:: -1 if is_text_last else 1] for line in SWALLOWING.splitlines()]
    path = saved("".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(nk.NearkinError, match="lines 3 to 5 .*multiline=False.*multiline=True"):
        nk.read(path)
    with pytest.raises(nk.NearkinError, match="lines 3 to 5"):
        list(read_batches(path, ReadOptions(expected={"text": "text"})))
    X, y, _ = read(path, "y", multiline=False)
    assert (X["text"][1], y.tolist()) == ('"so it begins', ["pos", "neg", "neg", "pos", "neg"])
    assert len(read(path, "y", multiline=True)[1]) == 3


def test_a_doubtful_value_of_two_lines_gets_a_notice(saved, read):
    X, _, notices = read(saved('t,y\nfine,pos\n"one,two\nthree",neg\n'))
    assert len(X) == 2
    assert "lines 3 to 4" in notices


@pytest.mark.parametrize("separator", "\t,")
def test_values_of_several_lines_are_read_in_silence(tmp_path, read, separator):
    texts = ["Dear Ann, thanks\nBo", 'a "b"\n\nc', "d\te\tf\ng"]
    pd.DataFrame({"t": texts, "y": list("pqp")}).to_csv(tmp_path / "x.csv", sep=separator, index=False)
    X, _, notices = read(tmp_path / "x.csv")
    assert (X["t"].to_list(), notices) == (texts, "")


def test_a_quote_that_never_closes(saved, read):
    path = saved('t,y\n"a, b",p\n"open,q\nc,p\n')
    with pytest.raises(nk.NearkinError, match="line 3: .*multiline=False"):
        nk.read(path)
    assert read(path, multiline=False)[0]["t"].to_list() == ["a, b", '"open', "c"]
