"""Texts as counts of words, pairs of words, and the runs of characters within words."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise, repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearkin.data._kinds import normalize_text
from nearkin.data._types import SparseMatrix

# A run of anything but spaces, punctuation and symbols, or one of the latter. `\w` would cut off vowel signs.
_WORD = re.compile(r"[^\s!-/:-@\[-`{-\xbf\u2010-\u2bff\u3001-\u3004\u3008-\u3020\U0001f000-\U0001faff]+|\S")
_RUN_LENGTHS = (2, 3, 4)


class Tokens(NamedTuple):
    """The distinct words and pairs of words in some texts, and 1 + log of each one's count in each text."""

    names: list[str]
    counts: SparseMatrix

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> "Tokens":
        by_text = [_tokens(text or "") for text in texts]
        numbers = {token: number for number, token in enumerate(dict.fromkeys(chain.from_iterable(by_text)))}
        counts = _counted(by_text, numbers)
        counts.data = 1 + np.log(counts.data)
        return cls(list(numbers), counts)

    @property
    def text_counts(self) -> np.ndarray:
        """How many texts have each token."""
        return np.bincount(self.counts.indices, minlength=len(self.names))


def _tokens(text: str) -> list[str]:
    words = _WORD.findall(normalize_text(text))
    return [*words, *map(" ".join, pairwise(words))]


def terms_of(token: str) -> list[str]:
    """The token itself between spaces and, for a word, its shorter runs of characters."""
    padded = f" {token} "
    lengths = () if " " in token else [length for length in _RUN_LENGTHS if length < len(padded)]
    return [padded, *(padded[i : i + length] for length in lengths for i in range(len(padded) - length + 1))]


def term_counts(tokens: Sequence[str], numbers: Mapping[str, int]) -> SparseMatrix:
    """A row for each token, and a column for each of the numbered terms."""
    return _counted([*map(terms_of, tokens)], numbers)


def all_terms(tokens: Sequence[str]) -> tuple[list[str], SparseMatrix]:
    """The distinct terms of these tokens, and their `term_counts`."""
    by_token = [*map(terms_of, tokens)]
    numbers = {term: number for number, term in enumerate(dict.fromkeys(chain.from_iterable(by_token)))}
    return list(numbers), _counted(by_token, numbers)


def _counted(lists: Sequence[Sequence[str]], numbers: Mapping[str, int]) -> SparseMatrix:
    members: Iterator[str] = chain.from_iterable(lists)
    columns = np.fromiter(map(numbers.get, members, repeat(-1)), np.int64)
    rows = np.repeat(np.arange(len(lists)), [*map(len, lists)])[columns >= 0]
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns[columns >= 0])), (len(lists), len(numbers)))
