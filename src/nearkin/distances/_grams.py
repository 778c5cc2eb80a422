"""Texts as weighted vectors of the pieces of their words."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin._runtime import parallel_map
from nearkin.data import SparseMatrix

_HASH_BITS, _UNSEEN_PLACES, _TEXTS_AT_ONCE = 24, 1 << 16, 10_000
_LONG_RUN = 5
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Letters that Unicode does not take apart into a plain letter and an accent.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
_ACCENTS = re.compile(f"[\u0300-\u036f\u2019\u00ad{''.join(_PLAIN_LETTERS)}]")
# Marks that do not end a word: in O'Neil, in A.B.C., and in a code such as PS-LX350.
_JOINS = re.compile(r"['./-](?:(?<=')|(?<=\b\w\.)(?=\w\b)|(?<=\w[/-])(?=[\w/-]{0,16}\d)|(?<=\d[/-])(?=\w))")


def plain_codes(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The code points of all texts in turn, with 0 around each word; and the text that each belongs to."""
    joined = "\0" + "\0".join(text.replace("\0", " ") for text in texts) + "\0"
    if not joined.isascii():
        joined = unicodedata.normalize("NFKD", joined).casefold()
        joined = _ACCENTS.sub(lambda found: _PLAIN_LETTERS.get(found[0], ""), joined)
    codes = np.frombuffer(_JOINS.sub("", joined.lower()).encode("utf-32-le", "surrogatepass"), "<u4")
    is_letter = np.bincount(codes) > 0
    for code in np.flatnonzero(is_letter).tolist():
        is_letter[code] = unicodedata.category(chr(code))[0] in "LNM"
    return (codes * is_letter[codes]).astype(np.uint64), np.cumsum(codes == 0) - 1


def _word_grams(codes: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs of two and three letters, a word's ends included, and the text of each."""
    pairs = (codes[:-1] << np.uint64(21)) | codes[1:]
    at_pair, at_letter = np.flatnonzero(pairs), np.flatnonzero(codes)
    triples = (pairs[at_letter - 1] << np.uint64(21)) | codes[at_letter + 1] | np.uint64(1 << 63)
    grams, places = np.concatenate([pairs[at_pair], triples]), np.concatenate([at_pair, at_letter])
    # A word with a digit is a number or a code, where a small difference is seldom a slip. It counts twice.
    words = np.cumsum(codes == 0)
    is_code = np.bincount(words, (codes >= ord("0")) & (codes <= ord("9"))) > 0
    again = np.flatnonzero(is_code[words[places]])
    return np.concatenate([grams, grams[again]]), owners[np.concatenate([places, places[again]])]


def _long_grams(codes: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs of five letters, which may span words."""
    runs = codes
    for last in range(1, _LONG_RUN):
        runs = runs[:-1] * _GOLDEN + codes[last:]
    within = np.flatnonzero(owners[: len(runs)] == owners[_LONG_RUN - 2 :][: len(runs)])
    return runs[within], owners[within]


def gram_counts(texts: Sequence[str], are_long: bool = False) -> SparseMatrix:
    """A row for each text, and a column for each hash of a gram. A text without any has column 0."""

    def counts_from(start: int) -> SparseMatrix:
        count = len(some := texts[start : start + _TEXTS_AT_ONCE])
        grams, rows = (_long_grams if are_long else _word_grams)(*plain_codes(some))
        grams = grams * _GOLDEN
        hashes = ((grams ^ (grams >> np.uint64(32))) * _GOLDEN) >> np.uint64(64 - _HASH_BITS)
        empty = np.flatnonzero(np.bincount(rows, minlength=count)[:count] == 0)
        keys = np.append((rows << _HASH_BITS) | hashes.astype(np.int64).clip(1), empty << _HASH_BITS)
        keys, counts = np.unique(keys, return_counts=True)
        starts = np.searchsorted(keys, np.arange(count + 1) << _HASH_BITS)
        parts = counts.astype(np.float32), keys & ((1 << _HASH_BITS) - 1), starts
        return sparse.csr_matrix(parts, shape=(count, 1 << _HASH_BITS))

    starts = range(0, max(len(texts), 1), _TEXTS_AT_ONCE)
    return sparse.vstack(parallel_map(counts_from, starts) if len(starts) > 1 else [counts_from(0)], "csr")


@dataclass(frozen=True)
class GramWeights:
    """Inverse document frequencies: one for each of the ascending `grams`, and a last one for any other."""

    grams: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, counts: SparseMatrix) -> "GramWeights":
        grams, holders = np.unique(counts.indices, return_counts=True)
        return cls(grams.astype(np.int64), 1 + np.log((1 + counts.shape[0]) / (1 + np.append(holders, 0))))

    def vectors(self, counts: SparseMatrix) -> SparseMatrix:
        """Of length 1, so that their products are cosines."""
        known, lookup = len(self.grams), np.zeros(counts.shape[1], np.int32)
        lookup[self.grams] = np.arange(1, known + 1)
        places = lookup[counts.indices] - 1
        values = np.sqrt(counts.data, dtype=np.float64) * self.weights[places]
        if len(unseen := np.flatnonzero(places < 0)):
            places[unseen] = known + counts.indices[unseen] % _UNSEEN_PLACES
        vectors = sparse.csr_matrix(
            (values, places, counts.indptr.copy()), shape=(counts.shape[0], known + _UNSEEN_PLACES)
        )
        vectors.sum_duplicates()
        lengths = np.sqrt(np.add.reduceat(vectors.data**2, vectors.indptr[:-1]))
        vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
        return vectors
