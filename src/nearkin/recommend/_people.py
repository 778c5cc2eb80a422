"""The users that a model can answer for: those it was trained on, and those folded in since."""

from typing import Any

import numpy as np

from nearkin.recommend._baseline import Baseline
from nearkin.recommend._identifiers import Identifiers
from nearkin.recommend._neighborhood import Person
from nearkin.recommend._ratings import Ratings, export_rows, restore_rows


class People:
    """Training users have the numbers below `n_trained`, guests those from there on, and strangers -1."""

    def __init__(self, ratings: Ratings, baseline: Baseline) -> None:
        self._ratings, self._baseline = ratings, baseline
        self.n_trained = len(ratings.users)
        self._guest_names = Identifiers()
        self._guests: list[Person] = []
        self._guest_of_row: dict[int, int] = {}

    @property
    def n_guests(self) -> int:
        return len(self._guests)

    def number(self, user: Any) -> int:
        row = self._ratings.users.place(user)
        if not self._guests:
            return row
        guest = self._guest_names.place(user) if row < 0 else self._guest_of_row.get(row, -1)
        return row if guest < 0 else self.n_trained + guest

    def person(self, number: int) -> Person:
        if number >= self.n_trained:
            return self._guests[number - self.n_trained]
        return Person(number, *self._ratings.of_user(number), self._baseline.user_levels[number])

    def levels(self, numbers: np.ndarray) -> np.ndarray:
        """NaN for strangers."""
        levels = np.where(numbers < 0, np.nan, self._baseline.user_levels.take(numbers, mode="clip"))
        is_guest = numbers >= self.n_trained
        guests, places = np.unique(numbers[is_guest], return_inverse=True)
        levels[is_guest] = np.array([self.person(guest).level for guest in guests])[places]
        return levels

    def add(self, user: Any, items: np.ndarray, ratings: np.ndarray) -> None:
        """New ratings join the user's earlier ones, and replace those of the same items."""
        number, row = self.number(user), self._ratings.users.place(user)
        if number >= 0:
            earlier = self.person(number)
            items, ratings = np.append(items, earlier.items), np.append(ratings, earlier.ratings)
        items, first = np.unique(items, return_index=True)
        person = Person(row, items, ratings[first], self._baseline.level_of(items, ratings[first]))
        if number >= self.n_trained:
            self._guests[number - self.n_trained] = person
            return
        self._guests.append(person)
        self._guest_names.append(user if row < 0 else self._ratings.users.values[row])
        if row >= 0:
            self._guest_of_row[row] = len(self._guests) - 1

    def export(self) -> dict[str, Any]:
        items = np.concatenate([np.empty(0, np.int32), *(guest.items for guest in self._guests)])
        values = np.concatenate([np.empty(0), *(guest.ratings for guest in self._guests)])
        counts = [len(guest.items) for guest in self._guests]
        return {"users": self._guest_names.export(), "ratings": export_rows(counts, items, values)}

    def restore(self, state: dict[str, Any]) -> None:
        names = Identifiers.restore(state["users"])
        matrix = restore_rows(state["ratings"], len(names), len(self._ratings.items))
        for name, start, stop in zip(names.values, matrix.indptr, matrix.indptr[1:]):
            self.add(name, matrix.indices[start:stop], matrix.data[start:stop])
