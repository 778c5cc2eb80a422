"""Find the columns of new rows that are unlike the training rows'.

Each test compares a share of the new rows with the share in training. It counts only if the two differ by an
amount that matters, and by more than chance and the summary's coarseness allow.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc

from nearkin._runtime import listing, quietly, quoted, readable
from nearkin.data import Kind, Profile, Table, cell_numbers, is_identifier, midpoints, spread_rows
from nearkin.workflow._mixing import Answers, answers_of

_MOST_CELLS, _LEAST_ROWS, _ROWS_FOR_HARM = 4_000_000, 5000, 2000
_SIGNIFICANCE, _LEAST_CHANGE, _LEAST_NEW_SHARE = 1e-5, 0.1, 0.05
_COMMON_SHARE, _LEAST_FACTOR = 0.01, 1.5


@dataclass(frozen=True)
class Drift:
    """What has changed in a column, in words.

    `harm` is the share of predicted classes, or the mean amount of a regression's predictions, that would
    change if the column were as in training. It is None for a column of text or other items.
    """

    column: str
    change: str
    harm: float | None


def find_drift(model: Any, table: Table, profile: Profile) -> list[Drift]:
    """Most harmful first."""
    sample = table.take(spread_rows(len(table), max(_MOST_CELLS // len(table.positions), _LEAST_ROWS)))
    changes = {}
    for position, cells in zip(table.positions.tolist(), cell_numbers(sample).T):
        # No model has learned anything from a column that had no values.
        if not is_identifier(table, position) and not np.isnan(profile.quantiles[0, position]):
            is_time = model.record_ is not None and model.record_.time == table.schema.name(position)
            changes[position] = "; ".join(_changes(sample, profile, position, cells, is_time))
    if not (changes := {position: words for position, words in changes.items() if words}):
        return []
    sample, classes = sample.take(spread_rows(len(sample), _ROWS_FOR_HARM)), getattr(model, "classes_", None)
    ranking = model.record_ and model.record_.importance
    important = [each.name for each in ranking.entries if each.is_clear] if ranking else []
    with quietly():
        now = answers_of(model, sample, classes)
        harms = {
            p: _harm(now, answers_of(model, _restored(sample, profile, p), classes), classes is not None)
            for p in changes
            if p not in table.items
        }

    def order(position: int) -> tuple[float, ...]:
        return harms.get(position, (np.inf if table.schema.name(position) in important else 0.0,))

    return [
        Drift(table.schema.name(each), changes[each], harms[each][0] if each in harms else None)
        for each in sorted(changes, key=order, reverse=True)
    ]


def _restored(table: Table, profile: Profile, position: int) -> Table:
    """With the column's training values, in the order of its own."""
    values, column, old = table.dense().copy(), np.searchsorted(table.flat, position), profile.quantiles
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values[:, column]))
    values[order, column] = old[midpoints(len(old), len(values)), position]
    return table.with_values(values)


def _harm(now: Answers, restored: Answers, are_classes: bool) -> tuple[float, float]:
    """The change in the predictions, and to break ties, that in the scores."""
    moved = float(np.abs(now.scores - restored.scores).mean())
    return float(np.mean(now.predicted != restored.predicted)) if are_classes else moved, moved


def _is_beyond_chance(counts: Any, rows: int, shares: Any, training_rows: float, step: float = 0) -> Any:
    """Whether so many of the new `rows` rule out training shares that are known to within a `step`."""
    slack = step + 2 * np.sqrt(shares * (1 - shares) / training_rows) + 1 / training_rows
    too_many = bdtrc(counts - 1, rows, np.minimum(shares + slack, 1))
    return np.minimum(too_many, bdtr(counts, rows, np.maximum(shares - slack, 0))) < _SIGNIFICANCE


def _changes(
    table: Table, profile: Profile, position: int, cells: np.ndarray, is_time: bool
) -> Iterator[str]:
    old, new, kind = profile.quantiles[:, position], cells[cells == cells], table.schema.kind(position)
    before, gaps = float(np.isnan(old).mean()), len(cells) - len(new)
    is_emptied = not len(new) and before < 1 - _LEAST_CHANGE / 2
    if (abs(gaps / len(cells) - before) >= _LEAST_CHANGE or is_emptied) and _is_beyond_chance(
        gaps, len(cells), before, profile.sampled, 0.5 / len(old)
    ):
        yield f"missing in {gaps / len(cells):.0%} of the rows, against {before:.0%} in training"
    if not len(new):
        return
    if kind is Kind.CATEGORY:
        yield from _category_changes(profile.counts[position], new, table.schema.categories[position])
    elif kind is Kind.DATE or is_time:
        # Later dates are what new rows have.
        if profile.is_far(cells[:, None], np.array([position]))[0] and np.median(new) < old[0]:
            yield "its times are earlier than those in training"
    elif shift := _shift(old[old == old], new, profile.sampled / len(old)):
        yield f"in the length of its text, {shift}" if kind is Kind.TEXT else shift
    elif kind is Kind.NUMBER and profile.is_far(cells[:, None], np.array([position]))[0]:
        was = _between(profile.lowest[position], profile.highest[position])
        yield f"its values run from {_between(new.min(), new.max())}, against {was} in training"


def _category_changes(old: np.ndarray, codes: np.ndarray, names: tuple[str, ...]) -> Iterator[str]:
    new = np.bincount(codes.astype(np.int64), minlength=len(old))
    old = np.append(old, np.zeros(len(new) - len(old)))
    unseen, rows = new * (old == 0), max(old.sum(), 1)
    # Good and Turing: new categories are about as common as those that occurred once.
    expected, share = min(np.count_nonzero(old == 1) / rows, 1), unseen.sum() / len(codes)
    if share - expected >= _LEAST_NEW_SHARE and _is_beyond_chance(unseen.sum(), len(codes), expected, rows):
        commonest = np.argsort(-unseen, kind="stable")[: np.count_nonzero(unseen)]
        examples = listing((names[each] for each in commonest), 3)
        yield f"{share:.0%} of its values are new categories: {examples}"
        return
    before, now = old / rows, new / len(codes)
    is_common = np.maximum(before, now) >= _COMMON_SHARE
    moved = np.abs(now - before) * (is_common & _is_beyond_chance(new, len(codes), before, rows))
    if max(moved[now > before].sum(), moved[now < before].sum()) >= _LEAST_CHANGE:
        most = int(moved.argmax())
        yield f"{quoted(names[most])} makes up {now[most]:.0%}, against {before[most]:.0%} in training"


def _shift(old: np.ndarray, new: np.ndarray, rows_per_quantile: float) -> str | None:
    """Kolmogorov and Smirnov's distance, of all values and then of those that differ from a usual one."""
    if _is_shifted(old, new, rows_per_quantile) and np.ptp(np.append(*map(_middle_half, (old, new)))):
        return f"its middle half is {_comparison(old, new)}"
    usual = old[len(old) // 2]
    old_rest, new_rest = old[old != usual], new[new != usual]
    if 2 * len(old_rest) > len(old):
        return None
    if _is_shifted(old, new, rows_per_quantile):
        shares = len(new_rest) / len(new), len(old_rest) / len(old)
        if abs(shares[0] - shares[1]) >= _LEAST_CHANGE:
            now = f"it differs from {readable(usual)} in {shares[0]:.0%} of the rows"
            return f"{now}, against {shares[1]:.0%} in training"
    if len(old_rest) > 1 and len(new_rest) and _is_shifted(old_rest, new_rest, rows_per_quantile):
        return f"apart from {readable(usual)}, its middle half is {_comparison(old_rest, new_rest)}"
    return None


def _is_shifted(old: np.ndarray, new: np.ndarray, rows_per_quantile: float) -> bool:
    points, new = np.unique(old), np.sort(new)
    # A file may round its numbers otherwise.
    slack = 1e-6 * np.abs(points)
    points = np.append(np.nextafter(points - slack, -np.inf), points + slack)
    shares, counts = np.searchsorted(old, points, "right") / len(old), np.searchsorted(new, points, "right")
    is_large = np.abs(counts / len(new) - shares) >= _LEAST_CHANGE + 0.5 / len(old)
    return bool(
        (
            is_large & _is_beyond_chance(counts, len(new), shares, rows_per_quantile * len(old), 1 / len(old))
        ).any()
    )


def _middle_half(values: np.ndarray) -> np.ndarray:
    return np.quantile(values, [0.25, 0.75], method="nearest")


def _between(low: float, high: float) -> str:
    return readable(low) if low == high else f"{readable(low)} to {readable(high)}"


def _comparison(old: np.ndarray, new: np.ndarray) -> str:
    before, now = _middle_half(old), _middle_half(new)
    words = f"{_between(*now)}, against {_between(*before)} in training"
    with np.errstate(all="ignore"):
        factors = np.log(now / before)[before != 0]
    is_factor = len(factors) and np.isfinite(factors).all() and np.ptp(factors) < abs(factors.mean()) / 3
    if not is_factor or abs(factors.mean()) < np.log(_LEAST_FACTOR):
        return words
    factor = readable(float(f"{np.exp(abs(factors[-1])):.2g}"))
    return (
        f"{words} (about {factor} times {'larger' if factors[-1] > 0 else 'smaller'}; is the unit the same?)"
    )
