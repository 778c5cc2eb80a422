"""Which columns make a neighbour near."""

import numpy as np

from nearkin.data import Table
from nearkin.neighbors._search import Search

_MAX_COLUMNS, _TYPICAL_ROWS, _MAX_NAMED = 1000, 64, 3


def column_details(search: Search, query: Table, rows: np.ndarray) -> list[dict[str, object]]:
    """For each training row: its distance in each column alone, and where it is nearer than is usual."""
    table = search.table
    has_columns = not (table.is_sparse or table.is_compact or search.distance.traits.is_precomputed)
    if not has_columns or not 1 < len(table.positions) <= _MAX_COLUMNS:
        return [{} for _ in rows]
    typical = np.linspace(0, len(table) - 1, min(len(table), _TYPICAL_ROWS)).astype(np.int64)
    others, packed = table.take(np.append(rows, typical)), search.pack(query)
    alone = np.column_stack(
        [
            search.distance.block(packed, search.pack(_differing_in(position, query, others)))[0]
            for position in table.positions.tolist()
        ]
    )
    names = [table.schema.name(position) for position in table.positions]
    usual = alone[len(rows) :].mean(axis=0)
    return [
        {
            "near_in": [
                names[j] for j in np.argsort(own - usual, kind="stable")[:_MAX_NAMED] if own[j] < usual[j]
            ],
            "column_distances": dict(zip(names, own.tolist())),
        }
        for own in alone[: len(rows)]
    ]


def _differing_in(position: int, query: Table, others: Table) -> Table:
    """Copies of the query, each with one of the others' values in this column."""
    copies = query.take(np.zeros(len(others), dtype=np.int64))
    values = np.where(copies.flat == position, others.values, copies.dense())
    items = {place: (others if place == position else copies).items[place] for place in copies.items}
    return Table(copies.schema, copies.flat, values, items)
