"""A lab's findings, for the terminal and the page."""

from __future__ import annotations

import numpy as np

from nearkin import workflow
from nearkin._runtime import listing
from nearkin.report import _words as words


def error_name(result: workflow.Lab) -> str:
    return "RMSE" if result.metric == "rmse" else "error"


def error_text(result: workflow.Lab, error: float) -> str:
    return words.number(error) if result.metric == "rmse" or np.isnan(error) else f"{error:.1%}"


def value_texts(result: workflow.Lab) -> list[str]:
    return [words.value_text(value) for value in result.values]


def heading(result: workflow.Lab) -> list[str]:
    rows = f"{result.n_rows:,} rows"
    if result.n_used < result.n_rows:
        rows = f"a sample of {result.n_used:,} of {rows}"
    lines = [f"{result.learner}, {rows}, {result.method}"]
    lines += [f"Columns: {listing(result.columns)}"] if result.columns else []
    return lines + ([f"With {words.settings(result.params)}"] if result.params else [])


def curve_rows(result: workflow.Lab) -> words.Rows:
    curves = zip(result.train_error[-1], result.test_error[-1], result.std_error[-1])
    verdicts = ["best" if value is result.best else v for value, v in zip(result.values, result.verdicts[-1])]
    rows = [
        [text, *(error_text(result, error) for error in errors), verdict]
        for text, errors, verdict in zip(value_texts(result), curves, verdicts)
    ]
    name = error_name(result)
    return [[result.parameter, f"training {name}", f"test {name}", "std error", ""], *rows]


def answer(result: workflow.Lab) -> list[str]:
    texts, verdicts, errors = value_texts(result), result.verdicts[-1], result.test_error
    best, name = int(np.nanargmin(errors[-1])), result.parameter
    least = error_text(result, errors[-1, best])
    lines = [f"Test {error_name(result)} is least at {name}={texts[best]}: {least}."]
    if "underfits" in verdicts:
        lines.append(f"At {name}={texts[verdicts.index('underfits')]} the model is too simple: it underfits.")
    if "overfits" in verdicts:
        last = len(verdicts) - 1 - verdicts[::-1].index("overfits")
        lines.append(f"At {name}={texts[last]} it learns the accidents of its training rows: it overfits.")
    elif result.is_ordered:
        lines.append("No value tried overfits clearly.")
    if len(result.sizes) > 1 and not np.isnan(errors[0]).all():
        least = error_text(result, np.nanmin(errors[0]))
        lines.append(
            f"With {result.sizes[0]:,} training rows in place of {result.sizes[-1]:,}, the least is {least}."
        )
    return lines
