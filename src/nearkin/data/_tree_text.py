"""Trees written with brackets or braces."""

import re
from collections.abc import Sequence

from nearkin._runtime import NearkinError, counted, quoted

# A backslash escapes a bracket, white space or itself; elsewhere it is an ordinary character.
_BRACKET_WORD = r"(?:[^\s()\\]++|\\[\s(){}\\]?)"
_BRACE_WORD = r"(?:[^\s{}\\]++|\\[\s(){}\\]?)"
# The groups are an opening with its label, a closing, and a word on its own.
_TOKENS = {
    "(": re.compile(rf"(\()\s*+({_BRACKET_WORD}*+)|(\))|({_BRACKET_WORD}++)"),
    "{": re.compile(rf"(\{{)\s*+((?:\s*+{_BRACE_WORD})*+)|(\}})|({_BRACE_WORD}++)"),
}
_ESCAPED = re.compile(r"\\([\s(){}\\])")
_NEEDS_ESCAPE = re.compile(r"[\s()\\]")


def parse_tree(text: str) -> tuple[list[str], list[int]]:
    """The labels in preorder, and each node's parent."""
    opening = text.lstrip()[:1]
    if opening not in _TOKENS:
        raise NearkinError(f"{quoted(text)} is not a tree; write one like (S (NP a) b) or {{a{{b}}{{c}}}}")
    labels: list[str] = []
    parents: list[int] = []
    current = -1
    for token in _TOKENS[opening].finditer(text):
        opens, label, closes, word = token.groups()
        if labels and current < 0:
            raise _misplaced(token, "follows the end of the tree; balance the brackets")
        if word and opening == "{":
            raise _misplaced(token, "stands between children; give it braces of its own")
        if closes:
            current = parents[current]
            continue
        labels.append(label if opens else word)
        parents.append(current)
        if opens:
            current = len(labels) - 1
    unclosed = 0
    while current >= 0:
        current, unclosed = parents[current], unclosed + 1
    if unclosed:
        raise NearkinError(
            f"the tree ends at character {len(text)} with {counted(unclosed, 'bracket')} still open; "
            "close each, or put a backslash before one that is part of a label"
        )
    return ([_ESCAPED.sub(r"\1", label) for label in labels] if "\\" in text else labels), parents


def _misplaced(token: re.Match[str], problem: str) -> NearkinError:
    return NearkinError(f"{quoted(token[0])} at character {token.start() + 1} {problem}")


def tree_text(labels: Sequence[str], parents: Sequence[int]) -> str:
    """Penn brackets that `parse_tree` reads back."""
    pieces: list[str] = []
    path: list[int] = []
    for node, (label, parent) in enumerate(zip(labels, parents)):
        while path and path[-1] != parent:
            path.pop()
            pieces.append(")")
        word = _NEEDS_ESCAPE.sub(r"\\\g<0>", label)
        is_leaf = node + 1 == len(labels) or parents[node + 1] != node
        # A bare word after an empty label would be taken for that label.
        if node and is_leaf and label and labels[parent]:
            pieces.append(f" {word}")
        else:
            pieces.append(f" ({word}" if node else f"({word}")
            path.append(node)
    return "".join(pieces) + ")" * len(path)
