"""The words behind a text's scores, for explanations and printed models."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin._runtime import counted, listing, quoted
from nearkin.data._explanation import Explanation
from nearkin.data._schema import Schema
from nearkin.data._table import Table
from nearkin.data._text_scores import score_label

_WORDS_IN_NAME, _WORDS_IN_DETAILS = 3, 8


class TellingWords(NamedTuple):
    """The few words that moved a score most in the way that it went, and the largest parts either way."""

    listed: str
    title: str
    parts: dict[str, float]


def _by_label(schema: Schema, position: int, text: str | None) -> dict[str, TellingWords]:
    found = {}
    for scores in schema.preprocessing.texts if schema.preprocessing else ():
        words, parts = scores.word_parts(text) if scores.source == position else ([], np.empty((0, 0)))
        for label, own in zip(scores.labels, list[np.ndarray](parts.T)) if words else ():
            pushing = np.argsort(-own * np.sign(own.sum()), kind="stable")[:_WORDS_IN_NAME]
            largest = np.argsort(-np.abs(own), kind="stable")[:_WORDS_IN_DETAILS].tolist()
            found[label] = TellingWords(
                listing(words[word] for word in pushing),
                f"what words add to {schema.derived_name(position, label)}",
                {words[word]: float(own[word]) for word in largest},
            )
    return found


def telling_words(schema: Schema, position: int, text: str | None, prediction: object) -> TellingWords | None:
    """For the predicted class's score or else the first. None if the text is empty or is not scored."""
    found = _by_label(schema, position, text)
    return found.get(score_label(prediction), next(iter(found.values()), None))


def with_words(why: Explanation, schema: Schema, given: Table, row: int) -> Explanation:
    """Name the words in the parts that are scores of a text in `given`, and list them in the details."""
    names, details = {}, dict(why.details)
    for position, texts in given.items.items():
        for label, words in _by_label(schema, position, texts[row]).items():
            name = schema.derived_name(position, label)
            names[name] = f"{name}: {words.listed}"
        if shown := telling_words(schema, position, texts[row], why.prediction):
            details[shown.title] = shown.parts
    parts = {names.get(name, name): part for name, part in why.parts.items()}
    return replace(why, parts=parts, details={names.get(name, name): each for name, each in details.items()})


def text_lines(schema: Schema) -> list[str]:
    """How a printed model describes its scores of text."""
    lines = []
    for text in schema.preprocessing.texts if schema.preprocessing else ():
        name, terms = quoted(schema.name(text.source)), counted(len(text.terms), "word")
        lines.append(f"The text of {name} is scored by {terms}, pairs and parts of words.")
        is_word = np.array([term[0] == term[-1] == " " for term in text.terms], dtype=bool)
        for label, own in zip(text.labels, text.coefficients.T):
            best = np.argsort(-own * is_word, kind="stable")[:_WORDS_IN_DETAILS].tolist()
            if words := [text.terms[term].strip() for term in best if is_word[term] and own[term] > 0]:
                lines.append(f"  The {label} rises most with {listing(words)}.")
    return lines
