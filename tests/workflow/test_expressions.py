import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin as nk
from nearkin import distances as D
from nearkin.workflow._expressions import parse_setting, parse_value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("03", 3),
        ("-1e-3", -0.001),
        ("2**-2", 0.25),
        ("None", None),
        ("TRUE", True),
        ("inf", math.inf),
        ("inverse_square", "inverse_square"),
        ("{'bad': 5, good: 1}", {"bad": 5, "good": 1}),
        (
            "D.minkowski(3, weights=[1, 2]).on(age, 'shoe size')",
            D.Minkowski(3, [1, 2]).on("age", "shoe size"),
        ),
    ],
)
def test_values(text, value):
    assert parse_setting(f" name = {text}") == ("name", value)


def test_a_measure_reads_back_from_its_repr():
    measure = 2 * (D.Mixed({"a": 0.5}).on("a", "b") + D.Hamming(root=True)) + D.Minkowski(math.inf).on(0)
    assert parse_value(repr(measure)) == measure


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "Euclidean().__class__()",
        "Euclidean().fit([[1]])",
        "[x for x in (1, 2)]",
        "'a' * 10**9",
        "9**9**9**9",
        "2 * Euclidean",
        "Euclidean(1, 2, 3)",
        "(" * 500 + ")" * 500,
        "1" + "+1" * 20_000,
        "-" * 200_000 + "1",
    ],
    ids=lambda text: text[:25],
)
def test_anything_else_is_refused(text):
    with pytest.raises(nk.NearkinError):
        parse_value(text)


PIECES = [
    "Mixed",
    "RBF",
    "(",
    ")",
    "()",
    ".on",
    ".gaussian",
    "[",
    "]",
    "{",
    "}",
    ":",
    ",",
    "=",
    "2",
    "-",
    "+",
    "*",
    "'a'",
    "\0",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join))
def test_damaged_text_gives_a_value_or_one_line(text):
    try:
        told = repr(parse_value(text))
    except nk.NearkinError as error:
        told = str(error)
    assert len(told.splitlines()) == 1
