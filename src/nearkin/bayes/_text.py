"""The rows of a printed naive Bayes table, which has a column for each class."""

import numpy as np

from nearkin._runtime import printable
from nearkin.bayes._counts import probabilities
from nearkin.data import Kind
from nearkin.trees import estimate_text, value_text, weight_text

_MAX_CATEGORIES = 12
_SECONDS_IN_DAY = 86_400


def count_cells(counts: np.ndarray, shares: np.ndarray) -> list[str]:
    return [f"{weight_text(count)} ({share:.3f})" for count, share in zip(counts, shares)]


def category_rows(names: tuple[str, ...], counts: np.ndarray, alpha: float) -> list[list[str]]:
    """Of many categories, only the commonest."""
    totals, shares = counts.sum(axis=0), probabilities(counts, alpha)
    seen = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    shown = np.sort(seen[:_MAX_CATEGORIES])
    rows = [[f"  {printable(names[code])}", *count_cells(counts[:, code], shares[:, code])] for code in shown]
    return rows + [[f"  ... and {len(seen) - len(shown):,} more"]] * (len(seen) > len(shown))


def number_rows(kind: Kind, means: np.ndarray, deviations: np.ndarray) -> list[list[str]]:
    if kind is Kind.DATE:
        days = [f"{estimate_text(deviation / _SECONDS_IN_DAY, 4)} days" for deviation in deviations]
        return [
            ["  mean", *(value_text(round(mean), kind) for mean in means.tolist())],
            ["  std. dev.", *days],
        ]
    return [
        ["  mean", *(estimate_text(mean, 4) for mean in means)],
        ["  std. dev.", *(estimate_text(deviation, 4) for deviation in deviations)],
    ]


def table_lines(rows: list[list[str]], most_classes: int = 12) -> list[str]:
    """The first row names the classes. A row of one cell is a heading."""
    hidden, rows = len(rows[0]) - 1 - most_classes, [row[: most_classes + 1] for row in rows]
    first, *widths = (max(map(len, cells)) for cells in zip(*(row for row in rows if len(row) > 1)))
    lines = ["   ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows]
    return lines + [f"The table shows {most_classes} of the {most_classes + hidden:,} classes."] * (
        hidden > 0
    )
