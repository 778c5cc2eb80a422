"""The words of an ARFF line, as Weka's tokenizer splits them.

Commas and white space both separate; % starts a comment; braces stand alone; either quote encloses a
word, with Java's backslash escapes inside.
"""

import re
from enum import Enum

from nearkin._runtime import NearkinError


class Brace(Enum):
    OPEN = "{"
    CLOSE = "}"


# None is an unquoted ?, the mark of a missing value.
Token = str | Brace | None

_SPECIAL = re.compile(r"""['"{}%]""")
_WORD = re.compile(r"[^\x00- ,]+")
_TOKEN = re.compile(r"""([^\x00- ,'"{}%]+)|'((?:[^'\\]++|\\.)*+)'|"((?:[^"\\]++|\\.)*+)"|([{}%'"])""")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v"))


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _CONTROLS.get(code, code)


def tokenize(line: str) -> list[Token]:
    if not _SPECIAL.search(line):
        return [None if word == "?" else word for word in _WORD.findall(line)]
    tokens: list[Token] = []
    for word, single, double, mark in _TOKEN.findall(line):
        if word:
            tokens.append(None if word == "?" else word)
        elif not mark:
            tokens.append(_ESCAPE.sub(_unescape, single or double))
        elif mark == "%":
            break
        elif mark in "{}":
            tokens.append(Brace(mark))
        else:
            raise NearkinError(f"a {mark} is never closed; close it, or write it as \\{mark} inside quotes")
    return tokens
