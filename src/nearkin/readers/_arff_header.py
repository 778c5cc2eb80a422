"""The @relation and @attribute lines of an ARFF file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nearkin._runtime import NearkinError, listing, quoted, unknown
from nearkin.data import Kind
from nearkin.readers._arff_tokens import Brace, Token
from nearkin.readers._java_dates import ISO, DateParser

MAX_NESTING = 8

_KINDS = {
    **dict.fromkeys(["numeric", "real", "integer"], Kind.NUMBER),
    "string": Kind.TEXT,
    "date": Kind.DATE,
    "relational": Kind.OTHER,
}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Kind
    values: tuple[str, ...] = ()
    date_format: str = ""
    parse_date: DateParser | None = None
    parts: tuple["Attribute", ...] = ()


def _keyword(tokens: list[Token]) -> str:
    return str(tokens[0]).lower()


def read_header(lines: Iterator[list[Token]], first_year: int | None) -> tuple[Attribute, ...]:
    """Read up to and including @data."""
    first = next(lines, None)
    if first is None or _keyword(first) != "@relation":
        raise NearkinError("an ARFF file starts with @relation NAME; add it")
    return _attributes(lines, "@data", 0, first_year)


def _attributes(
    lines: Iterator[list[Token]], end: str, depth: int, first_year: int | None
) -> tuple[Attribute, ...]:
    if depth > MAX_NESTING:
        raise NearkinError(f"relational attributes are nested more than {MAX_NESTING} deep")
    found: dict[str, Attribute] = {}
    for tokens in lines:
        if _keyword(tokens) == end and found:
            return tuple(found.values())
        if _keyword(tokens) != "@attribute" or len(tokens) < 3 or not isinstance(tokens[1], str):
            raise NearkinError(f"expected @attribute NAME TYPE or {end}, not {quoted(tokens[0])}")
        attribute = _attribute(tokens[1], tokens[2:], first_year)
        if attribute.name in found:
            raise NearkinError(f"the attribute {quoted(attribute.name)} is declared twice; rename one")
        if attribute.kind is Kind.OTHER:
            attribute = replace(attribute, parts=_attributes(lines, "@end", depth + 1, first_year))
        found[attribute.name] = attribute
    raise NearkinError(f"the file ends before {end}")


def _attribute(name: str, declaration: list[Token], first_year: int | None) -> Attribute:
    if declaration[0] is Brace.OPEN:
        if Brace.CLOSE not in declaration:
            raise NearkinError(f"the values of {quoted(name)} have no closing }}")
        inside = declaration[1 : declaration.index(Brace.CLOSE)]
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
    written = pattern if isinstance(pattern, str) else ISO
    return Attribute(name, kind, date_format=written, parse_date=DateParser(written, name, first_year))
