"""Measures on sets that compare their members with another measure."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Generic, NamedTuple

import numpy as np

from nearkin._runtime import NearkinError, checkpoint, quoted
from nearkin.data import Kind, Schema, Table, object_array
from nearkin.measures._binding import fit_measure
from nearkin.measures._composites import M, Wrapper
from nearkin.measures._fitted import FitOptions, FittedMeasure, Packed
from nearkin.measures._measure import F, Measure
from nearkin.measures._structures import Selection, StructureMeasure, cell_name, cells_of, starts_of
from nearkin.measures._traits import Traits

_TILE = 512
_MOST_SETS_OF_A_GROUP = 64


def _width(member: Hashable) -> int | None:
    """The number of a point's coordinates, or None for a word."""
    return None if isinstance(member, str) else len(member) if isinstance(member, tuple) else 1


def _as_point(member: Hashable) -> tuple:
    return member if isinstance(member, tuple) else (member,)


def _members_table(members: list, width: int | None) -> Table:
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

    def __init__(self, starts: np.ndarray, table: Table, base: FittedMeasure) -> None:
        self.starts, self.table = starts, table
        self.packed: Packed = base.pack(table) if len(table) else np.empty(0)


class Tile(NamedTuple):
    """Some members of a group from its member `first` on, with the set that owns each."""

    first: int
    owners: np.ndarray
    packed: Packed


class SetGroup:
    """A few consecutive sets, at `span`, with their members in tiles."""

    def __init__(self, sets: Selection[Members], span: slice) -> None:
        places, self.owners = sets[span].parts()
        self.span, self.count = span, span.stop - span.start
        self.tiles = [
            Tile(first, self.owners[first : first + _TILE], sets.store.packed[places[first : first + _TILE]])
            for first in range(0, len(places), _TILE)
        ]


def groups_of(sets: Selection) -> list[SetGroup]:
    """Runs of sets that fill at most a tile, and larger sets on their own."""
    starts, groups, first = starts_of(sets.sizes), [], 0
    while first < len(sets):
        fitting = int(np.searchsorted(starts, starts[first] + _TILE, "right")) - 1
        stop = max(first + 1, min(fitting, first + _MOST_SETS_OF_A_GROUP))
        groups.append(SetGroup(sets, slice(first, stop)))
        first = stop
    return groups


def member_blocks(
    base: FittedMeasure, ours: SetGroup, theirs: SetGroup
) -> Iterator[tuple[Tile, Tile, np.ndarray]]:
    """Each pair of tiles, with the base measure between their members."""
    for tile in ours.tiles:
        for their_tile in theirs.tiles:
            checkpoint()
            yield tile, their_tile, base.block(tile.packed, their_tile.packed)


class MemberMeasure(StructureMeasure, Wrapper[M]):
    """The `base` is fitted on the members of the training sets, and its parameters show through."""

    _structure = Kind.SET
    # Base measures to suggest for members that are points, and for words.
    _suggestions: tuple[str, str]

    def __repr__(self) -> str:
        shown = repr(self.base)
        return f"{type(self).__name__}({'' if shown == self._suggestions[0] else shown})"

    @property
    def _traits(self) -> Traits:
        traits = self.base._traits
        return replace(traits, row_kind=Kind.SET, is_costly=not traits.calls_python)

    def _leaves(self, table: Table) -> Iterator[tuple[Measure, Table]]:
        yield self, table


class FittedMemberMeasure(FittedMeasure[Selection[Members]], Generic[F]):
    def __init__(self, measure: MemberMeasure, table: Table, options: FitOptions) -> None:
        super().__init__(measure, table)
        if (learned := options.learned) is None:
            first = next(filter(None, cells_of(table)), None)
            if first is None:
                raise NearkinError(f"{self!r} cannot learn from empty sets alone; add a set with members")
            # Fixes what a member is, even for a later fit on empty sets.
            self._example = min(first, key=repr)
        else:
            [self._example] = learned["example"]
        members = self._members(table)[1]
        if not len(members):
            members = _members_table([self._example], _width(self._example))
        try:
            measure.base._columns(members)
        except NearkinError:
            suited = measure._suggestions[isinstance(self._example, str)]
            raise NearkinError(
                f"{self!r} cannot compare members like {quoted(self._example)}; give it a base measure that "
                f"suits them, as in {type(measure).__name__}({suited})"
            ) from None
        self.base: F = fit_measure(
            measure.base, members, replace(options, learned=learned and learned["base"])
        )
        self.learned = {"example": frozenset([self._example]), "base": self.base.learned}

    def _members(self, table: Table) -> tuple[np.ndarray, Table]:
        """Each set's members in sorted order, since the order of a sum should not change from run to run."""
        width, sizes = _width(self._example), []
        members: list = []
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

    def _pack(self, table: Table) -> Selection[Members]:
        return Selection(Members(*self._members(table), self.base))

    def block(self, rows: Selection[Members], columns: Selection[Members]) -> np.ndarray:
        block = np.empty((len(rows), len(columns)))
        for ours in rows.index(groups_of):
            for theirs in columns.index(groups_of):
                block[ours.span, theirs.span] = self._between(ours, theirs)
        return block

    def _between(self, ours: SetGroup, theirs: SetGroup) -> np.ndarray:
        """The block for the sets of two groups."""
        raise NotImplementedError
