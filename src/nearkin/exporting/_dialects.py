"""What differs between databases: how they quote, read a column and parse a number, and their limits."""

import csv
import math
from dataclasses import dataclass
from fractions import Fraction

from sqlglot import exp

from nearkin._runtime import NearkinError, quoted


@dataclass(frozen=True)
class Dialect:
    """In the templates, {0} is a column as it is stored, and {1} its name as a string."""

    name: str
    title: str
    number_template: str
    date_template: str
    # For a number that may be stored as true or false.
    truth_template: str
    # Whether it is one of the marks of a missing value, which are listed in {1}.
    mark_template: str
    greatest: str = "GREATEST"
    least: str = "LEAST"
    # Without an OFFSET, some planners would copy a step's expressions into every place that uses them.
    end_of_step: str = ""
    ignores_case: bool = True
    most_columns: int = 10_000

    def identifier(self, name: str) -> str:
        if not name:
            raise NearkinError("SQL has no name for a column or table that is empty; give it one")
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.name)

    def table(self, name: str) -> str:
        """Dots separate a schema from its table, except inside double quotes."""
        try:
            parts = next(csv.reader([name], delimiter=".", strict=True))
        except csv.Error:
            parts = [name]
        return ".".join(map(self.identifier, parts or [""]))

    def literal(self, value: object) -> str:
        """A category or a class."""
        if isinstance(value, float):
            return self.double(value)
        return exp.convert(value if isinstance(value, int) else _without_nul(str(value))).sql(self.name)

    def number(self, value: float) -> str:
        """For a place where a double is expected."""
        if math.isnan(value):
            return "NULL"
        if self.name == "sqlite":
            return repr(value) if _survives_rounding(value) else f"{value:.18e}"
        if value.is_integer() and abs(value) < 1e9:
            return str(int(value))
        # DuckDB would read 0.1 as a decimal, and its conversion to a double is not exact.
        return repr(value) + "e0" * (self.name == "duckdb" and "e" not in repr(value))

    def double(self, value: float) -> str:
        """For a place whose type it decides."""
        if self.name == "postgres":
            return f"CAST({self.number(value)} AS DOUBLE PRECISION)"
        number = self.number(value)
        return number + "e0" * number.lstrip("-").isdigit()


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise NearkinError(f"SQL cannot hold {quoted(text)}, which has a NUL character; export to ONNX")
    return text


def _survives_rounding(value: float) -> bool:
    """SQLite may misread digits that lie about halfway between two doubles."""
    return abs(Fraction(repr(value)) - Fraction(value)) < Fraction(math.ulp(value)) * 9 / 20


# SQLite reads any text as the number 0, and has no function that raises an error. An invalid path does.
_SQLITE_ERROR = "ELSE JSON_EXTRACT('null', 'not a %s in the column ' || {1} || ': ' || {0}) END"
_SQLITE_NUMBER = "CASE WHEN {0} IS NULL OR CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) "
_TEXT, _ZONE = "CAST({0} AS TEXT)", "':.*(Z|[+-][0-9:]+)$'"

# A database would guess where the day is in such text. With words in front, its cast fails and shows them.
_DAY_OR_MONTH_FIRST = "'^ *[0-9][0-9]?[-/.][0-9]'"
_REFUSED_DATE = f"CAST('write the year first in the column ' || {{1}} || ': ' || {_TEXT} AS TIMESTAMP)"


def _is_seconds(number: str) -> str:
    """A date in 1970 or after the year 9999 is likelier to be 20240131, a day's number or milliseconds."""
    return f"ABS({number}) < 2.6e11 AND NOT ({number} > 0 AND {number} < 31536000)"


DIALECTS = {
    "duckdb": Dialect(
        "duckdb",
        "DuckDB",
        number_template="NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        date_template=f"CASE WHEN {_is_seconds(f'TRY_CAST({_TEXT} AS DOUBLE)')} THEN CAST({_TEXT} AS DOUBLE) "
        f"WHEN REGEXP_MATCHES({_TEXT}, {_DAY_OR_MONTH_FIRST}) THEN EPOCH_US({_REFUSED_DATE}) "
        f"WHEN REGEXP_MATCHES({_TEXT}, {_ZONE}) THEN EPOCH_US(CAST({_TEXT} AS TIMESTAMPTZ)) / 1e6 "
        f"ELSE EPOCH_US(CAST(NULLIF({_TEXT}, 'nan') AS TIMESTAMP)) / 1e6 END",
        truth_template=f"CASE LOWER({_TEXT}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        "ELSE NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE)) END",
        mark_template=f"TYPEOF({{0}}) = 'VARCHAR' AND {_TEXT} IN ({{1}})",
    ),
    "sqlite": Dialect(
        "sqlite",
        "SQLite",
        number_template=_SQLITE_NUMBER + _SQLITE_ERROR % "number",
        date_template="CASE WHEN {0} IS NULL OR CAST({0} AS NUMERIC) = {0} "
        f"AND {_is_seconds('CAST({0} AS REAL)')} THEN CAST({{0}} AS REAL) "
        "WHEN DATE(SUBSTR({0}, 1, 10), '+0 days') = SUBSTR({0}, 1, 10) AND DATE({0}) IS NOT NULL "
        "THEN STRFTIME('%s', {0}) + (STRFTIME('%f', {0}) - STRFTIME('%S', {0})) " + _SQLITE_ERROR % "date",
        truth_template=_SQLITE_NUMBER
        + "WHEN LOWER({0}) = 'true' THEN 1.0 WHEN LOWER({0}) = 'false' THEN 0.0 "
        + _SQLITE_ERROR % "number",
        mark_template="TYPEOF({0}) = 'text' AND {0} IN ({1})",
        greatest="MAX",
        least="MIN",
        end_of_step=" LIMIT -1 OFFSET 0",
        most_columns=2000,
    ),
    "postgres": Dialect(
        "postgres",
        "PostgreSQL",
        number_template="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        date_template=f"CASE WHEN CASE WHEN {_TEXT} ~ '^-?[0-9]+([.][0-9]+)?$' "
        f"THEN {_is_seconds(f'CAST({_TEXT} AS DOUBLE PRECISION)')} END "
        f"THEN CAST({_TEXT} AS DOUBLE PRECISION) "
        f"WHEN {_TEXT} ~ {_DAY_OR_MONTH_FIRST} AND CAST(PG_TYPEOF({{0}}) AS TEXT) !~ '^(date|timestamp)' "
        f"THEN DATE_PART('epoch', {_REFUSED_DATE}) "
        f"WHEN PG_TYPEOF({{0}}) = CAST('timestamptz' AS REGTYPE) OR {_TEXT} ~ {_ZONE} "
        f"THEN DATE_PART('epoch', CAST({_TEXT} AS TIMESTAMPTZ)) "
        f"ELSE DATE_PART('epoch', CAST(NULLIF({_TEXT}, 'NaN') AS TIMESTAMP)) END",
        truth_template=f"CASE LOWER({_TEXT}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        f"ELSE NULLIF(CAST({_TEXT} AS DOUBLE PRECISION), 'NaN') END",
        mark_template=f"{_TEXT} IN ({{1}})",
        end_of_step=" OFFSET 0",
        ignores_case=False,
        most_columns=1664,
    ),
}
