"""Multisets of labels, and how many labels two of them share."""

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data import earlier_copies
from nearkin.distances._set_loops import count_shared
from nearkin.measures import LabelCodes, Selection, owners_of, starts_of


class Bags:
    """Bag i holds the labels from `starts[i]` to the next start."""

    def __init__(self, starts: np.ndarray, labels: LabelCodes) -> None:
        self.starts, self.labels = starts, labels

    @cached_property
    def _repeats(self) -> np.ndarray:
        """How often each label came before in its bag. With that, a bag is a set."""
        return earlier_copies((owners_of(self.starts) << 32) + self.labels.codes[: self.starts[-1]])

    def members(self, places: np.ndarray, other: "Bags") -> np.ndarray:
        """As numbers that mean the same in `other`."""
        return (self.labels.like(other.labels)[places] << 32) + self._repeats[places]


def _by_member(bags: Selection[Bags]) -> tuple[np.ndarray, np.ndarray]:
    """The members in rising order, and the bag that holds each."""
    places, owners = bags.parts()
    members = bags.store.members(places, bags.store)
    order = np.argsort(members, kind="stable")
    return members[order], owners[order].astype(np.uint32)


def shared_labels(rows: Selection[Bags], columns: Selection[Bags]) -> np.ndarray:
    """The size of the intersection, for each pair of chosen `Bags`."""
    members, holders = columns.index(_by_member)
    wanted = rows.store.members(rows.parts()[0], columns.store)
    firsts, lasts = np.searchsorted(members, wanted), np.searchsorted(members, wanted, "right")
    shared = np.zeros((len(rows), len(columns)))
    count_shared(starts_of(rows.sizes), firsts, lasts, holders, shared)
    return shared
