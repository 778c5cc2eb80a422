"""What a column of text says about the target, as scores that any learner can read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property, checkpoint, quoted
from nearkin.data._association import p_values
from nearkin.data._ngrams import Tokens, all_terms, term_counts
from nearkin.data._state import Saved
from nearkin.data._types import SparseMatrix

_MOST_TERMS, _MOST_WORDS, _FEWEST_TEXTS_OF_WORD = 100_000, 20, 5
_PENALTY, _STEPS, _TOLERANCE = 0.5, 30, 0.02
# A whole word counts for more than one of its many runs of characters.
_WORD_WEIGHT = 3.0
_ENTRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class TextScores:
    """Ridge regression of the target on TF-IDF vectors of word and character n-grams.

    There is a score for each of `labels`. The `words` are those whose presence tells most of the target.
    """

    source: Annotated[int, Saved(low=0)]
    labels: Annotated[tuple[str, ...], Saved(shape=("scores",))]
    words: Annotated[tuple[str, ...], Saved()]
    terms: Annotated[tuple[str, ...], Saved(shape=("terms",))]
    rarity: Annotated[np.ndarray, Saved(shape=("terms",), low=0, high=1e3)]
    coefficients: Annotated[np.ndarray, Saved(shape=("terms", "scores"), finite=True)]
    means: Annotated[np.ndarray, Saved(shape=("scores",), finite=True)]

    @classmethod
    def learn(
        cls,
        source: int,
        texts: np.ndarray,
        outputs: np.ndarray,
        labels: Sequence[str],
        weights: np.ndarray,
        folds: np.ndarray,
    ) -> tuple["TextScores", np.ndarray]:
        """The model, and the training rows' `columns`.

        A training row's score comes from a fit that left out its fold, so that a learner trusts the score no
        more than it deserves on new rows. The model is the mean of those fits.
        """
        tokens = Tokens.of(texts)
        terms, parts = all_terms(tokens.names)
        frequency = np.bincount(
            parts.indices, np.repeat(tokens.text_counts, np.diff(parts.indptr)), len(terms)
        )
        kept = np.sort(np.argsort(-frequency, kind="stable")[: min(np.sum(frequency > 1), _MOST_TERMS)])
        terms = [terms[term] for term in kept.tolist()]
        rarity = 1 + np.log((1 + len(texts)) / (1 + np.minimum(frequency[kept], len(texts))))
        rarity *= np.where([term[0] == term[-1] == " " for term in terms], _WORD_WEIGHT, 1)
        parts = parts[:, kept] @ sparse.diags(rarity, shape=(len(kept),) * 2) if terms else parts[:, :0]
        counts = _of_unit_length(tokens.counts, parts)
        means = np.average(outputs, axis=0, weights=weights)
        unit = np.abs(outputs - means).max() or 1.0
        centred, scores = (outputs - means) / unit, np.zeros(outputs.shape)
        coefficients, numbers = np.zeros((len(terms), len(labels))), np.unique(folds)
        for fold in numbers:
            found = unit * _ridge(counts, parts, centred, weights / weights.mean() * (folds != fold))
            scores[folds == fold] = means + counts[folds == fold] @ (parts @ found)
            coefficients += found / len(numbers)
        words = _telling_words(tokens, centred)
        model = cls(source, tuple(labels), words, tuple(terms), rarity, coefficients, means)
        return model, np.hstack([scores, model._presence(tokens)])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    def _effects(self, tokens: Tokens) -> tuple[SparseMatrix, np.ndarray]:
        """Each text's weight of each token, and what a unit of that weight adds to each score."""
        parts = term_counts(tokens.names, self._numbers)
        parts.data *= self.rarity[parts.indices]
        return _of_unit_length(tokens.counts, parts), parts @ self.coefficients

    def _presence(self, tokens: Tokens) -> np.ndarray:
        present, wanted = np.zeros((tokens.counts.shape[0], len(self.words))), set(self.words)
        found = {name: number for number, name in enumerate(tokens.names) if name in wanted}
        present[:, [*map(self.words.index, found)]] = tokens.counts[:, [*found.values()]].toarray() > 0
        return present

    def columns(self, texts: np.ndarray) -> np.ndarray:
        """For each text its scores, and then whether it has each of the `words`."""
        tokens = Tokens.of(texts)
        counts, effects = self._effects(tokens)
        return np.hstack([self.means + counts @ effects, self._presence(tokens)])

    def word_parts(self, text: str | None) -> tuple[list[str], np.ndarray]:
        """The words of one text, and what each adds to each score. The two words of a pair share its part."""
        tokens = Tokens.of([text])
        counts, effects = self._effects(tokens)
        parts = dict(zip(tokens.names, counts.toarray().T * effects))
        for pair in [name for name in parts if " " in name]:
            half = parts.pop(pair) / 2
            for word in pair.split(" "):
                parts[word] = parts[word] + half
        return list(parts), np.reshape(list(parts.values()), (len(parts), len(self.labels)))

    def _after_load(self) -> None:
        if len(self._numbers) != len(self.terms) or "" in self._numbers or not self.labels:
            raise ValueError("the terms of a text column repeat, are empty, or give no score")


def score_label(predicted_class: object) -> str:
    return f"score for {quoted(predicted_class, 200)}"


def _of_unit_length(counts: SparseMatrix, parts: SparseMatrix) -> SparseMatrix:
    """`counts` scaled so that the rows of `counts @ parts`, which is too large to keep, have length 1."""
    step = max(_ENTRIES_AT_ONCE * counts.shape[0] // max(counts.nnz, 1), 1)
    squares = [(counts[i : i + step] @ parts).power(2).sum(axis=1) for i in range(0, counts.shape[0], step)]
    lengths, counts = np.sqrt(np.concatenate([np.empty(0), *map(np.ravel, squares)])), counts.copy()
    counts.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(counts.indptr))
    return counts


def _ridge(counts: SparseMatrix, parts: SparseMatrix, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Minimise sum(weights * (targets - X b)^2) + penalty * |b|^2 for X = counts @ parts.

    The method is that of conjugate gradients (Hestenes and Stiefel 1952), for each column of the targets.
    """
    checkpoint()
    residual = parts.T @ (counts.T @ (weights[:, None] * targets))
    found, direction, size = np.zeros_like(residual), residual.copy(), np.square(residual).sum(axis=0)
    enough = _TOLERANCE**2 * size
    for _ in range(_STEPS):
        if (size <= enough).all():
            break
        fitted = weights[:, None] * (counts @ (parts @ direction))
        product = parts.T @ (counts.T @ fitted) + _PENALTY * direction
        step = size / np.maximum((direction * product).sum(axis=0), 1e-300)
        found += step * direction
        residual -= step * product
        earlier, size = size, np.square(residual).sum(axis=0)
        direction = residual + size / np.maximum(earlier, 1e-300) * direction
    return found


def _telling_words(tokens: Tokens, centred: np.ndarray) -> tuple[str, ...]:
    rows, sizes = len(centred), tokens.text_counts
    is_word = np.array([" " not in name for name in tokens.names], dtype=bool)
    [tried] = np.nonzero(is_word & (np.minimum(sizes, rows - sizes) >= _FEWEST_TEXTS_OF_WORD))
    centred = centred - centred.mean(axis=0)
    sums = sparse.csr_matrix(tokens.counts)[:, tried].sign().T @ centred
    explained = sums**2 * (rows / (sizes[tried] * (rows - sizes[tried])))[:, None]
    best = np.argsort(-explained.sum(axis=1), kind="stable")[:_MOST_WORDS]
    is_telling = p_values(explained[best], centred, 1) * len(tried) < 0.05
    return tuple(tokens.names[number] for number in tried[best[is_telling]].tolist())
