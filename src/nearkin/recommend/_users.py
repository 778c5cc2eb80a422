"""The users that a model can answer for: those it was trained on, and those folded in since."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearkin.data import Saved
from nearkin.recommend._baseline import RatingBaseline
from nearkin.recommend._identifiers import Identifiers, SavedIdentifiers
from nearkin.recommend._neighborhood import UserProfile
from nearkin.recommend._ratings import Ratings, SavedRatings


@dataclass(frozen=True)
class FoldedInUsers:
    users: SavedIdentifiers
    ratings: Annotated[SavedRatings, Saved()]


class UserIndex:
    """Training users are numbered below `n_trained`, folded-in users from there, and unknown users -1."""

    def __init__(self, ratings: Ratings, baseline: RatingBaseline) -> None:
        self._ratings, self._baseline = ratings, baseline
        self.n_trained = len(ratings.users)
        self._folded_in_names = Identifiers()
        self._folded_in: list[UserProfile] = []
        self._folded_in_by_row: dict[int, int] = {}

    @property
    def n_folded_in(self) -> int:
        return len(self._folded_in)

    def number(self, user: Hashable) -> int:
        row = self._ratings.users.place(user)
        if not self._folded_in:
            return row
        place = self._folded_in_names.place(user) if row < 0 else self._folded_in_by_row.get(row, -1)
        return row if place < 0 else self.n_trained + place

    def profile(self, number: int) -> UserProfile:
        if number >= self.n_trained:
            return self._folded_in[number - self.n_trained]
        return UserProfile(number, *self._ratings.of_user(number), self._baseline.user_levels[number])

    def levels(self, numbers: np.ndarray) -> np.ndarray:
        """NaN for unknown users."""
        levels = np.where(numbers < 0, np.nan, self._baseline.user_levels.take(numbers, mode="clip"))
        is_folded_in = numbers >= self.n_trained
        folded_in, places = np.unique(numbers[is_folded_in], return_inverse=True)
        levels[is_folded_in] = np.array([self.profile(place).level for place in folded_in])[places]
        return levels

    def add(self, user: Hashable, items: np.ndarray, ratings: np.ndarray) -> None:
        """New ratings join the user's earlier ones, and replace those of the same items."""
        number, row = self.number(user), self._ratings.users.place(user)
        if number >= 0:
            earlier = self.profile(number)
            items, ratings = np.append(items, earlier.items), np.append(ratings, earlier.ratings)
        items, first = np.unique(items, return_index=True)
        profile = UserProfile(row, items, ratings[first], self._baseline.level_of(items, ratings[first]))
        if number >= self.n_trained:
            self._folded_in[number - self.n_trained] = profile
            return
        self._folded_in.append(profile)
        self._folded_in_names.append(user if row < 0 else self._ratings.users.values[row])
        if row >= 0:
            self._folded_in_by_row[row] = len(self._folded_in) - 1

    def folded_in(self) -> FoldedInUsers:
        items = np.concatenate([np.empty(0, np.int32), *(user.items for user in self._folded_in)])
        values = np.concatenate([np.empty(0), *(user.ratings for user in self._folded_in)])
        counts = np.array([len(user.items) for user in self._folded_in], np.int64)
        return FoldedInUsers(self._folded_in_names, SavedRatings(counts, items.astype(np.int32), values))
