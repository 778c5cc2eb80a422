"""Measures on sets that compare their members with another measure."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError, checkpoint, quoted
from nearkin.data import Kind, Schema, Table, object_array
from nearkin.distances._composites import Wrapper
from nearkin.distances._measure import Measure, Packed
from nearkin.distances._structures import Chosen, OnStructures, cell_name, cells_of, starts_of

_TILE = 512
_MOST_SETS_OF_A_GROUP = 64


def _width(member: Any) -> int | None:
    """The number of a point's coordinates, or None for a word."""
    return None if isinstance(member, str) else len(member) if isinstance(member, tuple) else 1


def _as_point(member: Any) -> tuple[Any, ...]:
    return member if isinstance(member, tuple) else (member,)


def _members_table(members: list[Any], width: int | None) -> Table:
    if width is None:
        schema, values = Schema(1, ("members",), {0: Kind.TEXT}), np.empty((len(members), 0))
        return Table(schema, np.empty(0, np.int64), values, {0: object_array(members)})
    try:
        points = np.array(members, np.float64).reshape(len(members), width)
    except OverflowError:
        raise NearkinError("a set holds a whole number beyond 1.8e308; make it smaller") from None
    return Table(Schema(width), np.arange(width), points)


class Members:
    """All members of some sets, as a table and as the base measure packs them."""

    def __init__(self, starts: np.ndarray, table: Table, base: Measure) -> None:
        self.starts, self.table = starts, table
        self.packed = base._pack(table) if len(table) else None


class Group:
    """A few consecutive sets, at `span`, with their members in tiles of (place, owners, packed members)."""

    def __init__(self, sets: Chosen, span: slice) -> None:
        places, self.owners = sets[span].parts()
        self.span, self.count = span, span.stop - span.start
        pieces = [slice(start, start + _TILE) for start in range(0, len(places), _TILE)]
        self.tiles = [(piece, self.owners[piece], sets.store.packed[places[piece]]) for piece in pieces]


def groups_of(sets: Chosen) -> list[Group]:
    """Runs of sets that fill at most a tile, and larger sets on their own."""
    starts, groups, first = starts_of(sets.sizes), [], 0
    while first < len(sets):
        fitting = int(np.searchsorted(starts, starts[first] + _TILE, "right")) - 1
        stop = max(first + 1, min(fitting, first + _MOST_SETS_OF_A_GROUP))
        groups.append(Group(sets, slice(first, stop)))
        first = stop
    return groups


def member_blocks(base: Measure, ours: Group, theirs: Group) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Each pair of tiles, with the base measure between their members."""
    for tile in ours.tiles:
        for their_tile in theirs.tiles:
            checkpoint()
            yield tile, their_tile, base._block(tile[2], their_tile[2])


class OnMembers(OnStructures, Wrapper):
    """The `base` is fitted on the members of the training sets, and its parameters show through."""

    _structure = Kind.SET

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.base == type(self)().base else repr(self.base)})"

    @property
    def _is_costly(self) -> bool:
        return not self._calls_python

    def _fit(self, table: Table, learned: Any = None) -> None:
        own = table.select(self._reads(table))
        if learned is None:
            first = next(filter(None, cells_of(own)), None)
            if first is None:
                raise NearkinError(f"{self!r} cannot learn from empty sets alone; add a set with members")
            # Fixes what a member is, even for a later fit on empty sets.
            self._example = min(first, key=repr)
        else:
            [self._example] = learned["example"]
        members = self._members(own)[1]
        if not len(members):
            members = _members_table([self._example], _width(self._example))
        try:
            self.base._reads(members)
        except NearkinError:
            raise NearkinError(
                f"{self!r} cannot compare members like {quoted(self._example)}; give it a base measure that "
                f"suits them, as in {type(self).__name__}({self._suggestion(isinstance(self._example, str))})"
            ) from None
        self.base._fit(members, learned and learned["base"])
        Measure._fit(self, table, {"example": frozenset([self._example]), "base": self.base._learned})

    def _suggestion(self, for_words: bool) -> str:
        raise NotImplementedError

    def _members(self, table: Table) -> tuple[np.ndarray, Table]:
        """Each set's members in sorted order, since the order of a sum should not change from run to run."""
        width, members, sizes = _width(self._example), [], []
        for row, cell in enumerate(cells_of(table)):
            for member in cell or ():
                if _width(member) != width or width == 0:
                    raise NearkinError(
                        f"{cell_name(table, row)}: {self!r} cannot compare {quoted(member)} with "
                        f"{quoted(self._example)}; give words only, or points of equally many numbers"
                    )
            members += sorted(cell or ()) if width is None else sorted(map(_as_point, cell or ()))
            sizes.append(len(cell or ()))
        return starts_of(sizes), _members_table(members, width)

    def _pack_columns(self, table: Table) -> Packed:
        return Chosen(Members(*self._members(table), self.base))
