import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,]*\.?\d*", text)]


def column(lines, pattern, place):
    return [numbers(line)[place] for line in lines if re.search(pattern, line)]


def falls(values):
    return len(values) > 1 and values == sorted(values, reverse=True)


# What each script sets out to teach, as a check of its output.
LESSONS = {
    "curse_of_dimensionality": lambda lines: (
        falls(column(lines, "noise", 0)) and falls(column(lines, "axis", 0)[::-1])
    ),
    "designing_a_kernel": lambda lines: numbers(lines[-1])[0] < 0.5 < min(column(lines[1:-1], ":", 0)),
    "family_cars": lambda lines: "at a price of 27, some of the rectangles say family car" in lines,
    "film_ratings": lambda lines: "Alice would give Cute puppies of love 4.63" in lines,
    "least_squares_as_classifier": lambda lines: numbers(lines[5])[-1] > numbers(lines[4])[-1] + 5,
    "mondrian": lambda lines: "k = 3: yes; with weights 1/d^2, P(yes) = 0.6346" in lines,
    "sorting_fish": lambda lines: falls(column(lines, "accuracy ", -3)) and falls(column(lines, "total", -1)),
    "text_and_numbers": lambda lines: numbers(lines[2])[0] > max(column(lines[:2], "%", 0)) + 10,
    "used_car_prices": lambda lines: falls(column(lines, "RMSE", 1)) and not falls(column(lines, "RMSE", 2)),
}


@pytest.mark.filterwarnings("error::nearkin.NearkinWarning")
@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_shows_what_it_claims(script, capsys):
    runpy.run_path(str(script))
    out = capsys.readouterr().out
    assert LESSONS[script.stem](out.splitlines()), out
