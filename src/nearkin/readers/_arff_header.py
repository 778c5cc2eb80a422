"""The @relation and @attribute lines of an ARFF file."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nearkin._runtime.errors import NearkinError, listing, quoted, unknown
from nearkin.data._kinds import Kind
from nearkin.readers._arff_tokens import Mark, Token

MOST_NESTING = 8

_ISO = "yyyy-MM-dd'T'HH:mm:ss"
_KINDS = {
    **dict.fromkeys(["numeric", "real", "integer"], Kind.NUMBER),
    "string": Kind.TEXT,
    "date": Kind.DATE,
    "relational": Kind.OTHER,
}
# Java's SimpleDateFormat letters that strptime has too; y, M and E depend on their length.
_DIRECTIVES = dict(zip("dDHhmsSazZX", ["%d", "%j", "%H", "%I", "%M", "%S", "%f", "%p", "%z", "%z", "%z"]))


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Kind
    values: tuple[str, ...] = ()
    date_format: str = ""
    parts: tuple["Attribute", ...] = ()


def _keyword(tokens: list[Token]) -> str:
    return str(tokens[0]).lower()


def read_header(lines: Iterator[list[Token]]) -> tuple[Attribute, ...]:
    """Read up to and including @data."""
    first = next(lines, None)
    if first is None or _keyword(first) != "@relation":
        raise NearkinError("an ARFF file starts with @relation NAME; add it")
    return _attributes(lines, "@data", 0)


def _attributes(lines: Iterator[list[Token]], end: str, depth: int) -> tuple[Attribute, ...]:
    if depth > MOST_NESTING:
        raise NearkinError(f"relational attributes are nested more than {MOST_NESTING} deep")
    found: dict[str, Attribute] = {}
    for tokens in lines:
        if _keyword(tokens) == end and found:
            return tuple(found.values())
        if _keyword(tokens) != "@attribute" or len(tokens) < 3 or not isinstance(tokens[1], str):
            raise NearkinError(f"expected @attribute NAME TYPE or {end}, not {quoted(tokens[0])}")
        attribute = _attribute(tokens[1], tokens[2:])
        if attribute.name in found:
            raise NearkinError(f"the attribute {quoted(attribute.name)} is declared twice; rename one")
        if attribute.kind is Kind.OTHER:
            attribute = replace(attribute, parts=_attributes(lines, "@end", depth + 1))
        found[attribute.name] = attribute
    raise NearkinError(f"the file ends before {end}")


def _attribute(name: str, declaration: list[Token]) -> Attribute:
    if declaration[0] is Mark.OPEN:
        if Mark.CLOSE not in declaration:
            raise NearkinError(f"the values of {quoted(name)} have no closing }}")
        inside = declaration[1 : declaration.index(Mark.CLOSE)]
        values = tuple("?" if value is None else str(value) for value in inside)
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            raise NearkinError(f"the attribute {quoted(name)} lists {listing(repeated)} twice; remove one")
        return Attribute(name, Kind.CATEGORY, values)
    kind = _KINDS.get(_keyword(declaration))
    if kind is None:
        raise unknown("attribute type", declaration[0], _KINDS)
    if kind is not Kind.DATE:
        return Attribute(name, kind)
    pattern = declaration[1] if len(declaration) > 1 else None
    return Attribute(name, kind, date_format=_strptime_format(pattern if isinstance(pattern, str) else _ISO))


def _strptime_format(pattern: str) -> str:
    def translate(piece: re.Match[str]) -> str:
        text = piece[0]
        if text[0] == "'":
            return text[1:-1].replace("''", "'") or "'"
        if text[0] == "y":
            return "%y" if len(text) <= 2 else "%Y"
        if text[0] == "M":
            return "%m" if len(text) <= 2 else "%b" if len(text) == 3 else "%B"
        if text[0] == "E":
            return "%a" if len(text) <= 3 else "%A"
        if text[0] not in _DIRECTIVES:
            raise NearkinError(f"the date letter {text[0]!r} is not supported; use {_ISO}")
        return _DIRECTIVES[text[0]]

    return re.sub(r"'(?:[^']|'')*'|([A-Za-z])\1*", translate, pattern.replace("%", "%%"))
