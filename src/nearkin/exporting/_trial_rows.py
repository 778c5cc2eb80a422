"""Rows to check an export on, made from what a model knows of its columns."""

from dataclasses import replace

import numpy as np

from nearkin.data import FLAT_KINDS, Kind, Table
from nearkin.exporting._description import Description
from nearkin.symbolic import Expression, in_order

ROWS = 500
# The years 1000 to 9000, which every database has.
_DATES = -3.06e10, 2.22e11


def trial_rows(description: Description) -> Table:
    """Half are like the training rows. The others add gaps, unseen categories and values at thresholds."""
    schema, positions, random = description.row.schema, description.row.positions, np.random.default_rng(0)
    thresholds, categories, columns = _thresholds(description), dict(schema.categories), []
    for position, cell in zip(positions.tolist(), description.row.cells.columns):
        kind, edges = schema.kind(position), np.array(thresholds.get(cell, []))
        usual = np.empty(0) if schema.profile is None else schema.profile.quantiles[:, position]
        if kind is Kind.CATEGORY:
            known = categories[position]
            categories[position] += ("?" * (1 + max(map(len, known), default=0)) + " unseen",)
            unusual = np.append(np.arange(len(known)), [len(known)] * (len(known) // 8 + 1))
        else:
            if np.isnan(usual).all():
                usual = np.append(edges, random.normal(size=20) * (1e7 if kind is Kind.DATE else 1))
            low, high = np.nanmin(usual), np.nanmax(usual)
            spread = low + (high - low) * random.uniform(-2, 3, max(len(edges) // 2, 20))
            unusual = np.concatenate(
                [edges, edges + 1 if kind is Kind.DATE else np.nextafter(edges, np.inf), spread]
            )
        values, chances = random.choice(usual if len(usual) else unusual, ROWS), random.random(ROWS)
        chances[: ROWS // 2] = 1
        values = np.where(
            chances < 0.1, np.nan, np.where(chances < 0.4, random.choice(unusual, ROWS), values)
        )
        values[np.isin(values, [*description.conventions.gap_numbers.get(position, ())])] = np.nan
        if "" in categories.get(position, ()):  # which an export cannot tell from a gap
            values = np.nan_to_num(values, nan=categories[position].index(""))
        columns.append(np.floor(values.clip(*_DATES)) if kind is Kind.DATE else values)
    items = {position: np.full(ROWS, None) for position in schema.kinds if position not in positions}
    items = {position: cells for position, cells in items.items() if schema.kind(position) not in FLAT_KINDS}
    return Table(replace(schema, categories=categories), positions, np.column_stack(columns), items)


def _thresholds(description: Description) -> dict[Expression, list[float]]:
    """The constants with which each expression is compared."""
    found: dict[Expression, list[float]] = {}
    for each in in_order(description.outputs.values()):
        if each.operation == "trees":
            trees, features = each.details, each.operands[0].columns
            some = np.flatnonzero(np.isfinite(trees.thresholds))[:: len(trees.thresholds) // 20_000 + 1]
            pairs = zip([features[place] for place in trees.features[some]], trees.thresholds[some])
        elif each.operation in ("greater", "less_equal") and each.width == 1:
            first, second = each.operands
            pairs = zip([first], second.details if second.operation == "constant" else [])
        else:
            continue
        for feature, threshold in pairs:
            found.setdefault(feature, []).append(threshold)
    return found
