"""A lab's findings, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nearkin import workflow
from nearkin._runtime import listing
from nearkin.report import _words as words

_HEADS = {
    "underfits": "Underfitting.",
    "good": "A good fit.",
    "overfits": "Overfitting.",
    "worse": "Not the best.",
}


def error_name(result: workflow.Lab) -> str:
    return "RMSE" if result.metric == "rmse" else "error"


def _error_format(result: workflow.Lab) -> Callable[[float], str]:
    if result.metric == "rmse":
        return words.shared_format([np.nanmin(result.test_error[-1]), result.baseline_error / 10])
    return lambda error: "-" if np.isnan(error) else f"{error:.1%}"


def error_texts(result: workflow.Lab) -> list[list[tuple[str, str]]]:
    """The training and the test error, by size and value."""
    text = _error_format(result)
    return [
        [*zip(map(text, train), map(text, test))]
        for train, test in zip(result.train_error, result.test_error)
    ]


def value_texts(result: workflow.Lab) -> list[str]:
    return [words.value_text(value) for value in result.values]


def recommended(result: workflow.Lab) -> int:
    return next(place for place, value in enumerate(result.values) if value is result.recommended)


def setting(result: workflow.Lab, place: int) -> str:
    return f"{result.meaning} = {value_texts(result)[place]}"


def heading(result: workflow.Lab) -> list[str]:
    rows = f"{result.n_rows:,} rows"
    if result.n_used < result.n_rows:
        rows = f"a sample of {result.n_used:,} of {rows}"
    lines = [f"{result.learner}, {rows}, {result.method}"]
    lines += [f"Columns: {listing(result.columns)}"] if result.columns else []
    return lines + ([f"With {words.settings(result.params)}"] if result.params else [])


def curve_rows(result: workflow.Lab) -> words.Rows:
    text, name, chosen = _error_format(result), error_name(result), recommended(result)
    rows = [
        [value, *errors, text(noise), verdict + ", choose this" * (place == chosen)]
        for place, (value, errors, noise, verdict) in enumerate(
            zip(value_texts(result), error_texts(result)[-1], result.std_error[-1], result.verdicts[-1])
        )
    ]
    return [[result.meaning, f"training {name}", f"test {name}", "std error", "verdict"], *rows]


def verdict(result: workflow.Lab, size: int, place: int) -> tuple[str, str]:
    """A word or two for one position of the sliders, and the reason."""
    if not (own := result.verdicts[size][place]):
        return "Too few rows.", "This value needs more training rows."
    is_close = workflow.is_within_noise(result, size)[place]
    reasons = {
        "underfits": "A more flexible model fits both the training rows and new rows better.",
        "good": "No other value does clearly better on new rows.",
        "overfits": "It has learned accidents of its training rows, and does worse on new ones.",
        "worse": "Another value does clearly better on new rows.",
    }
    if own == "good" and not is_close:
        return _HEADS[own], "Its test error is only a little above the least."
    if own == "overfits" and is_close:
        return _HEADS[own], "No other value clearly beats it, but it is too flexible for so few rows."
    return _HEADS[own], reasons[own]


def answer(result: workflow.Lab) -> list[str]:
    verdicts, errors, text = result.verdicts[-1], result.test_error[-1], _error_format(result)
    chosen, best, name = recommended(result), int(np.nanargmin(errors)), error_name(result)
    values, constant = value_texts(result), "the mean" if result.metric == "rmse" else "the commonest class"
    lines = [
        f"Choose {setting(result, chosen)}.",
        f"Its test {name} is {text(errors[chosen])}, against "
        f"{text(result.baseline_error)} for always predicting {constant}.",
    ]
    if chosen != best:
        lines.append(
            f"It is the simplest within noise of the least, which is {text(errors[best])} at {values[best]}."
        )
    for own in ("underfits", "overfits") * result.is_ordered:
        if places := [place for place, each in enumerate(verdicts) if each == own]:
            reach = f"{values[places[0]]} to {values[places[-1]]}" if len(places) > 1 else values[places[0]]
            lines.append(f"The model {own} at {reach}.")
        else:
            lines.append(f"No value that was tried {own}.")
    if result.is_ordered and verdicts[chosen] == "overfits":
        lines.append("So even the best value overfits, and more rows or fewer columns would help.")
    return lines


def code_name(result: workflow.Lab) -> str:
    return f"In code, this setting is called {result.parameter}." * (result.meaning != result.parameter)
