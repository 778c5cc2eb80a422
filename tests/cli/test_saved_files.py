"""Files as people save them: the clean file's model and predictions, or the option that settles it."""

import shlex

import pytest

HEADER = "size,colour,day,kind"
BODY = [
    f"{row + 0.5},{['rosé', 'green'][row % 2]},2024-01-{row + 13},{['apple', 'pear'][row > 4]}"
    for row in range(12)
]
BODY[3] = BODY[3].replace("3.5", "")
CLEAN = "\n".join([HEADER, *BODY, ""])

SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "title": "Fruit of the month\n\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "dates": "\n".join([HEADER, *(line.replace("2024-01-", "Jan ", 1) for line in BODY)])
    .replace(",apple", " 2024,apple")
    .replace(",pear", " 2024,pear"),
    "gaps": CLEAN.replace("\n,", "\nN/A,"),
}


@pytest.fixture
def predictions(nearkin, tmp_path, monkeypatch):
    """Train on one file, and predict the rows of another."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_bytes(CLEAN.encode())

    def run(training="clean.csv", new="clean.csv", *options):
        trained = nearkin("train", training, "--set", "n_neighbors=4", "-o", "model.nk", *options)
        assert trained.status == 0, trained.err
        return nearkin("predict", "model.nk", new, "--json", *options).json

    return run


@pytest.mark.parametrize("name", SAVED)
def test_in_training_and_in_prediction(predictions, tmp_path, name):
    (tmp_path / "saved.csv").write_bytes(SAVED[name].encode())
    assert predictions("saved.csv") == predictions(new="saved.csv") == predictions()


@pytest.mark.parametrize(
    "text",
    [CLEAN.upper(), "\n".join(BODY), CLEAN.replace("kind", "size")],
    ids=["capitals", "no header", "repeated name"],
)
def test_in_prediction(predictions, tmp_path, text):
    (tmp_path / "saved.csv").write_bytes(text.encode())
    assert predictions(new="saved.csv") == predictions()


def test_labels_of_a_test_file_in_capitals(nearkin, predictions, tmp_path):
    (tmp_path / "saved.csv").write_bytes(CLEAN.upper().encode())
    capitals, clean = (
        nearkin("evaluate", "clean.csv", "--test", name, "--json").json for name in ("saved.csv", "clean.csv")
    )
    assert capitals["accuracy"] == clean["accuracy"] > 0.5


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (CLEAN.replace(",", "\t").encode("utf-16"), "--encoding utf-16"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        (b"a b\nu x\nv y\n", "--separator space"),
        (b"2023,name\n1,x\n2,y\n", "--no-header"),
        (b"day,y\n01/02/2024,x\n03/04/2024,y\n", "--kind day=date:dmy"),
        (b'n,y\n"1,234",x\n"2,345",y\n', "--decimal ,"),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(nearkin, tmp_path, content, option):
    (tmp_path / "saved.csv").write_bytes(content)
    command = ["train", tmp_path / "saved.csv", "--learner", "baseline", "-o", tmp_path / "model.nk"]
    assert option in nearkin(*command).error
    assert nearkin(*command, *shlex.split(option)).status == 0


def test_a_stray_word_is_reported_by_row(nearkin, predictions, tmp_path):
    (tmp_path / "saved.csv").write_bytes(CLEAN.replace("6.5", "six").encode())
    predictions()
    place = "column 'size', row 7 (line 8): 'six' is not a number"
    training, predicting = nearkin("evaluate", "saved.csv"), nearkin("predict", "model.nk", "saved.csv")
    assert place in training.error
    assert place in predicting.error
    assert training.error.endswith("give --kind size=category")
    assert predicting.error.endswith("train with --kind size=category")
