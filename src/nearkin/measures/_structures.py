"""What the measures on sets, trees and graphs share: their column, their labels and their packing."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain, count, repeat
from typing import Any, Generic, Protocol, Self, TypeVar, cast

import numpy as np

from nearkin._runtime import NearkinError, kind_option, listing, quoted, row_label
from nearkin.data import Kind, RowIndex, Table, as_items, object_array
from nearkin.measures._measure import Measure
from nearkin.measures._traits import Traits

# The work of one call of compiled code: about a tenth of a second.
STEPS_PER_CALL = 1 << 25


class StructureMeasure(Measure):
    """Reads one column of its `_structure`."""

    _structure: Kind

    def __call__(self, a: Any, b: Any) -> float:
        """The value for one pair of items, or of rows."""
        is_row = isinstance(a, Mapping) or hasattr(a, "columns")
        is_text = self._structure is Kind.SET and (isinstance(a, str) or isinstance(b, str))
        if is_row or is_text or (self._fitted and self._fitted.schema.width > 1):
            return super().__call__(a, b)
        items = object_array(as_items([a, b], self._structure, "x0"))
        return float(self.pairwise(items[:1], items[1:]).item())

    @property
    def _traits(self) -> Traits:
        return Traits(row_kind=self._structure)

    def _columns(self, table: Table) -> np.ndarray:
        schema, kind = table.schema, self._structure
        positions = [position for position in table.items if schema.kind(position) is kind]

        def handle(position: int) -> str | int:
            return schema.name(position) if schema.names else int(position)

        if len(positions) > 1:
            names = list(map(handle, positions))
            raise NearkinError(
                f"{self!r} reads one column of {kind}s, but there are {listing(names)}; "
                f"choose with .on({names[0]!r})"
            )
        if not positions:
            name = handle([*table.items, *table.flat[:1]][0])
            advice = {
                Kind.SET: f"give each item as a set, or train with {kind_option(name, kind.value)}",
                Kind.TREE: f"write each like (S (NP a) b), or train with {kind_option(name, kind.value)}",
                Kind.GRAPH: "give Graph objects or NetworkX graphs, or read a TUDataset folder",
            }[kind]
            raise NearkinError(f"{self!r} needs a column of {kind}s, and the data has none; {advice}")
        return np.array(positions)


def cells_of(table: Table) -> np.ndarray:
    """The items of a table that has one column."""
    [cells] = table.items.values()
    return cells


def cell_name(table: Table, row: int | np.integer) -> str:
    [position] = table.items
    return f"column {quoted(table.schema.name(position))}, {row_label(int(row))}"


def flat_members(table: Table) -> tuple[np.ndarray, list[Hashable]]:
    """Where each set of a column starts, and the members of all. A missing set has none."""
    sets = [cell or () for cell in cells_of(table)]
    return starts_of(map(len, sets)), list(chain.from_iterable(sets))


def starts_of(lengths: Iterable[int] | np.ndarray) -> np.ndarray:
    """Where each of some runs laid end to end starts, and where the last one stops."""
    lengths = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def owners_of(starts: np.ndarray) -> np.ndarray:
    """The run that each place belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def joined(arrays: Iterable[np.ndarray], *shape: int) -> np.ndarray:
    """Arrays of whole numbers end to end, even if there are none."""
    return np.concatenate([np.empty((0, *shape), np.int64), *arrays])


def numbered(values: Iterable[Hashable]) -> dict[Hashable, int]:
    return dict(zip(dict.fromkeys(values), count()))


def codes_in(vocabulary: Mapping[Hashable, int], values: Sequence[Hashable]) -> np.ndarray:
    """Each value's number. Those outside the vocabulary are numbered on from its end."""
    codes = np.fromiter(map(vocabulary.get, values, repeat(-1)), np.int64, len(values))
    if len(places := np.flatnonzero(codes < 0)):
        unseen = [values[place] for place in places.tolist()]
        codes[places] = len(vocabulary) + codes_in(numbered(unseen), unseen)
    return codes


class LabelCodes:
    """Values as numbers, in a vocabulary of their own, so that nothing depends on the training rows."""

    def __init__(self, values: Sequence[Hashable]) -> None:
        self.vocabulary = numbered(values)
        self.codes = codes_in(self.vocabulary, values)
        self._latest = (self.vocabulary, self.codes)

    def like(self, other: "LabelCodes") -> np.ndarray:
        """The codes in `other`'s vocabulary, or -1."""
        if other is self:
            return self.codes
        vocabulary, codes = self._latest
        if vocabulary is not other.vocabulary:
            theirs = map(other.vocabulary.get, self.vocabulary, repeat(-1))
            codes = np.fromiter(theirs, np.int64, len(self.vocabulary))[self.codes]
            self._latest = (other.vocabulary, codes)
        return codes


class Store(Protocol):
    """Items end to end: item i has the parts from `starts[i]` to the next start."""

    starts: np.ndarray


S = TypeVar("S", bound=Store)
Index = TypeVar("Index")


class Selection(Generic[S]):
    """Some rows of a `store`."""

    def __init__(self, store: S, rows: np.ndarray | None = None) -> None:
        self.store = store
        self.rows = np.arange(len(store.starts) - 1) if rows is None else rows
        self._index: object = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: RowIndex) -> Self:
        return type(self)(self.store, np.ascontiguousarray(self.rows[rows]))

    @property
    def sizes(self) -> np.ndarray:
        return self.store.starts[self.rows + 1] - self.store.starts[self.rows]

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        """The places in the store of these rows' parts, and the row, counted from 0, of each."""
        starts = starts_of(self.sizes)
        owners = owners_of(starts)
        return np.arange(starts[-1]) + (self.store.starts[self.rows] - starts[:-1])[owners], owners

    def index(self, build: Callable[[Self], Index]) -> Index:
        """What `build` makes of these rows; kept, since the same columns serve many blocks."""
        if self._index is None:
            self._index = build(self)
        return cast(Index, self._index)
