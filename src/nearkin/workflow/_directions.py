"""Which way a column pushes a prediction, from what shuffling it has changed."""

import numpy as np

from nearkin.data import Effect, Kind, Schema, as_text

_MOST_BINS, _MOST_CATEGORIES, _ROWS_PER_BIN, _FEWEST_ROWS = 8, 12, 25, 4
_ROUNDS = 6
# An effect must explain as much as the changes of so many rows, within these shares of all.
_ROWS_EXPLAINED, _SHARES_EXPLAINED = 30, (0.01, 0.1)
# A curve may stray from a shape by this share of its range.
_SLACK = 0.25
MISSING = "(missing)"


def effect_of(
    schema: Schema,
    position: int,
    cells: tuple[np.ndarray, np.ndarray],
    scores: tuple[np.ndarray, np.ndarray],
    weights: np.ndarray,
    labels: np.ndarray | None,
) -> tuple[Effect | None, str]:
    """The column's effect, and a phrase for it, from its cells and the scores before and after shuffling.

    It fits change = g(new cell) - g(old cell) by least squares, with g constant on bins: an estimate of the
    partial dependence (Friedman 2001). Of several scores, it takes the one that the column moves most.
    """
    kind, changes = schema.kind(position), scores[1] - scores[0]
    if kind not in (Kind.NUMBER, Kind.DATE, Kind.CATEGORY) or not changes.any():
        return None, ""
    output = int(np.square(changes).sum(axis=0).argmax())
    label, change = None if labels is None else as_text(labels[output]), changes[:, output]
    bins, values = _bins(np.concatenate(cells), kind is Kind.CATEGORY)
    if len(values) < 2:
        return None, ""
    old, new = np.split(bins, 2)
    totals = np.bincount(bins, np.tile(weights, 2), len(values) + 1) + 1e-300
    heights = np.zeros(len(totals))
    for _ in range(_ROUNDS):
        left = (change - heights[new] + heights[old]) * weights
        heights += np.bincount(bins, np.append(-left, left), len(totals)) / totals
    explained = 1 - weights @ (change - heights[new] + heights[old]) ** 2 / (weights @ change**2 + 1e-300)
    means = (heights - heights @ totals / totals.sum() + np.average(scores[0][:, output], weights=weights))[
        :-1
    ]
    means = means if labels is None else means.clip(0, 1)
    if kind is Kind.CATEGORY:
        order = np.argsort(-means, kind="stable")
        names = category_names(schema, position, values[order])
        effect = Effect(label, kind.value, (), names, tuple(means[order].tolist()))
    else:
        effect = Effect(label, kind.value, tuple(values.tolist()), (), tuple(means.tolist()))
    is_clear = explained >= np.clip(_ROWS_EXPLAINED / len(change), *_SHARES_EXPLAINED)
    return effect, _phrase(effect) if is_clear else "its effect depends on other columns"


def category_names(schema: Schema, position: int, codes: np.ndarray) -> tuple[str, ...]:
    return tuple(schema.categories[position][int(code)] if code == code else MISSING for code in codes)


def _bins(cells: np.ndarray, is_category: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's bin, and a value for each bin. Cells that fit none are in a further bin."""
    values, bins, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if is_category:
        common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        common = common[counts[common] >= 2 * _FEWEST_ROWS]
        places = np.full(len(values), len(common))
        places[common] = np.arange(len(common))
        return places[bins], values[common]
    counts = counts[values == values]
    parts = int(np.clip(counts.sum() // (2 * _ROWS_PER_BIN), 3, _MOST_BINS))
    # Bins of equal size, except that a value which is common gets one to itself.
    is_common = counts >= counts.sum() / parts
    sizes = np.where(is_common, 0, counts)
    part = (np.cumsum(sizes) - sizes) * max(parts - is_common.sum(), 2) // max(sizes.sum(), 1)
    starts = (np.diff(part, prepend=-1) > 0) | is_common | np.roll(is_common, 1)
    ends = np.cumsum(counts)
    edges = np.append((ends - counts)[starts], counts.sum())
    middles = values[np.searchsorted(ends, (edges[:-1] + edges[1:]) // 2, side="right")]
    is_kept = np.diff(edges) >= 2 * _FEWEST_ROWS
    places = np.where(is_kept, np.cumsum(is_kept) - 1, is_kept.sum())[np.cumsum(starts) - 1]
    return np.append(places, is_kept.sum())[bins], middles[is_kept]


def _phrase(effect: Effect) -> str:
    means, label = np.array(effect.means), effect.label and repr(effect.label)
    if effect.names:
        most, least = (each if each == MISSING else repr(each) for each in effect.names[:: len(means) - 1])
        start = f"the value {most} favours {label}" if label else f"the value {most} raises the prediction"
        return start if len(means) == 2 else f"{start} most, and {least} least"
    slack, top, bottom = _SLACK * np.ptp(means), int(means.argmax()), int(means.argmin())

    def rises(some: np.ndarray) -> bool:
        return bool((np.maximum.accumulate(some) - some <= slack).all())

    more, less, noun = (
        ("later", "earlier", "dates") if effect.kind == Kind.DATE else ("higher", "lower", "values")
    )
    if rises(means) or rises(-means):
        which = f"{more if rises(means) else less} {noun}"
    elif rises(means[: top + 1]) and rises(-means[top:]):
        which = f"middle {noun}"
    elif rises(-means[: bottom + 1]) and rises(means[bottom:]):
        which = f"both {less} and {more} {noun}"
    else:
        return "its effect rises and falls"
    return f"{which} favour {label}" if label else f"{which} raise the prediction"
