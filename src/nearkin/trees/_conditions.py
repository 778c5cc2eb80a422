"""Tests on one column, and if-then rules made of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from nearkin._runtime import counted, printable
from nearkin.data import Kind, Saved, Schema, Table, date_text
from nearkin.symbolic import GAP_KEY, Expression

AT_MOST, ABOVE, AMONG, MISSING, PRESENT = OPERATORS = ("<=", ">", "in", "is missing", "is not missing")

_MIN_DIGITS = 6
_MAX_SHOWN_CATEGORIES = 12


@dataclass(frozen=True, repr=False)
class Condition:
    """A test on one column, such as ``age > 39.5``. Print it to read it.

    Attributes
    ----------
    column : str
        The name of the column.
    operator : {"<=", ">", "in", "is missing", "is not missing"}
        The kind of test.
    threshold : float
        The number that "<=" and ">" compare with. A date is given in seconds since 1970.
    categories : list of str
        The categories that "in" accepts.
    gap_passes : bool
        Whether a missing value passes "<=", ">" or "in".
    quiet_gap : bool
        Whether the text leaves that unsaid, because no training row had a missing value there.
    schema : Schema
        The columns of the training data.
    position : int
        The column's place in the schema.
    codes : frozenset of int
        The places of `categories` in the schema's list for the column.
    rejected : frozenset of int or None
        If given, "in" accepts every category except these, including those that training never saw.

    Examples
    --------
    >>> import nearkin as nk
    >>> tree = nk.DecisionTreeClassifier().fit([[1], [2], [3]], ["low", "low", "high"])
    >>> [condition] = tree.to_rules()[0].conditions
    >>> condition.column, condition.operator, condition.threshold
    ('x0', '<=', 2.5)
    """

    schema: Schema = field(compare=False)
    position: Annotated[int, Saved()]
    operator: Annotated[str, Saved()]
    threshold: Annotated[float, Saved(finite=True)] = 0.0
    codes: Annotated[frozenset[int], Saved()] = frozenset()
    rejected: Annotated[frozenset[int] | None, Saved()] = None
    gap_passes: Annotated[bool, Saved()] = False
    quiet_gap: Annotated[bool, Saved()] = False

    @property
    def column(self) -> str:
        return self.schema.name(self.position)

    @property
    def categories(self) -> list[str]:
        return [self.schema.categories[self.position][code] for code in sorted(self.codes)]

    def passes(self, values: np.ndarray) -> np.ndarray:
        """The test on cells as a table holds them."""
        if self.operator in (AT_MOST, ABOVE) and not self.gap_passes:  # NaN fails either comparison
            return values <= self.threshold if self.operator == AT_MOST else values > self.threshold
        is_missing = np.isnan(values)
        if self.operator in (MISSING, PRESENT):
            return is_missing if self.operator == MISSING else ~is_missing
        if self.operator != AMONG:
            passed = values <= self.threshold if self.operator == AT_MOST else values > self.threshold
        elif self.rejected is None:
            passed = np.isin(values, list(self.codes))
        else:
            passed = ~np.isin(values, list(self.rejected))
        return np.where(is_missing, self.gap_passes, passed)

    def symbolic(self, cell: Expression) -> Expression:
        """As `passes`."""
        if self.operator in (MISSING, PRESENT):
            return cell.is_gap() if self.operator == MISSING else ~cell.is_gap()
        if self.operator != AMONG:
            passed = cell <= self.threshold if self.operator == AT_MOST else cell > self.threshold
            return passed | cell.is_gap() if self.gap_passes else passed
        if self.rejected is None:
            return cell.is_in(self.codes | {GAP_KEY} if self.gap_passes else self.codes)
        return ~cell.is_in(self.rejected if self.gap_passes else self.rejected | {GAP_KEY})

    def holds(self, table: Table) -> np.ndarray:
        """Which rows pass. The table must have the column."""
        return self.passes(column_values(table, self.position))

    def __str__(self) -> str:
        return self._text(_MAX_SHOWN_CATEGORIES)

    def _text(self, most_categories: int | None) -> str:
        text = f"{printable(self.column)} {self._test(most_categories)}"
        says_missing = self.gap_passes and not self.quiet_gap and self.operator not in (MISSING, PRESENT)
        return f"{text} or missing" if says_missing else text

    __repr__ = __str__

    def _test(self, most_categories: int | None) -> str:
        if self.operator in (MISSING, PRESENT):
            return self.operator
        if self.operator != AMONG:
            return f"{self.operator} {value_text(self.threshold, self.schema.kind(self.position))}"
        negated = not self.codes and self.rejected is not None
        codes = sorted(self.rejected or () if negated else self.codes)
        known = self.schema.categories[self.position]
        names = [printable(known[code]) for code in codes[:most_categories]]
        if len(codes) == 1:
            return f"{'!=' if negated else '='} {names[0]}"
        more = f" and {len(codes) - len(names):,} more" if len(codes) > len(names) else ""
        return f"{'not in' if negated else 'in'} {{{', '.join(names)}{more}}}"

    def _after_load(self) -> None:
        known = range(len(self.schema.categories.get(self.position, ())))
        if (
            self.operator not in OPERATORS
            or (self.operator == AMONG and self.position not in self.schema.categories)
            or not all(code in known for code in self.codes | (self.rejected or frozenset()))
        ):
            raise ValueError("a condition does not fit the model's columns")


@dataclass(frozen=True, repr=False)
class Rule:
    """An if-then rule, which makes its prediction for the rows that pass all of its conditions.

    Attributes
    ----------
    conditions : tuple of Condition
        The tests that a row must pass. A rule without conditions applies to every row.
    premise : str
        The conditions as text.
    prediction : object
        The class or number that the rule predicts, or a list of them if there are several targets.
    coverage : float
        The total weight of the training rows that the rule decides.
    accuracy : float or None
        The share of that weight which the rule gets right. It is None in regression.
    rmse : float or None
        The root mean squared error on those rows. It is None in classification.

    Examples
    --------
    >>> import nearkin as nk
    >>> tree = nk.DecisionTreeClassifier().fit([[1], [2], [3]], ["low", "low", "high"])
    >>> tree.to_rules()[0]
    if x0 <= 2.5 then low (2 rows, 100.0% right)
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    coverage: float
    accuracy: float | None = None
    rmse: float | None = None

    def holds(self, table: Table) -> np.ndarray:
        passed = np.ones(len(table), dtype=bool)
        for condition in self.conditions:
            passed &= condition.holds(table)
        return passed

    @property
    def premise(self) -> str:
        return premise_text(self.conditions)

    def __str__(self) -> str:
        start = f"if {self.premise} then" if self.conditions else "otherwise"
        if self.rmse is not None:
            outcome = ", ".join(map(estimate_text, np.ravel(self.prediction)))
            return f"{start} {outcome} ({rows_text(self.coverage)}, RMSE {estimate_text(self.rmse, 3)})"
        right = f", {self.accuracy:.1%} right" if self.coverage and self.accuracy is not None else ""
        return f"{start} {printable(self.prediction)} ({rows_text(self.coverage)}{right})"

    __repr__ = __str__


def column_values(table: Table, position: int) -> np.ndarray:
    column = int(np.searchsorted(table.flat, position))
    return table.values[:, [column]].toarray().ravel() if table.is_sparse else table.values[:, column]


def thresholds_between(lows: ArrayLike, highs: ArrayLike, is_date: np.ndarray | bool = False) -> np.ndarray:
    """For each pair, a threshold with `low <= threshold < high` that is short to write.

    It is the midpoint to six digits, or to as many more as keep it within a hundredth of `high - low`; for
    dates, the midpoint's day, minute or second. A model tests this very number, so what it prints is exact.

    >>> thresholds_between([0.001, 0.1, 1700000000], [0.003, 0.2, 1700000001]).tolist()
    [0.002, 0.15, 1700000000.5]
    """
    low, high = np.array(lows, dtype=float, ndmin=1), np.array(highs, dtype=float, ndmin=1)
    middle = low / 2 + high / 2
    result = np.where((low <= middle) & (middle < high), middle, low)
    is_open = result != 0
    for unit in (86_400, 60, 1) if np.count_nonzero(is_date) else ():
        whole = np.floor(result / unit) * unit
        fits = is_open & is_date & (whole >= low)
        result[fits], is_open[fits] = whole[fits], False
    places = is_open.nonzero()[0]
    for digits in range(_MIN_DIGITS, 16):
        if len(places) == 0:
            break
        exact = result[places]
        with np.errstate(all="ignore"):
            decimals = digits - 1 - np.floor(np.log10(np.abs(exact)))
            scale = 10.0 ** np.abs(decimals)
            short = np.where(decimals > 0, np.rint(exact * scale) / scale, np.rint(exact / scale) * scale)
            fits = np.abs(short - exact) <= high[places] / 100 - low[places] / 100
        fits &= (low[places] <= short) & (short < high[places])
        result[places[fits]], places = short[fits], places[~fits]
    return result


def value_text(value: float, kind: Kind = Kind.NUMBER) -> str:
    """A number or date, exactly."""
    if kind is Kind.DATE and (text := date_text(value)):
        return text
    return repr(float(value) + 0.0).removesuffix(".0")


def estimate_text(value: float, digits: int = 6) -> str:
    """A fitted number, rounded, but never in its whole part."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e16 else f"{value + 0.0:.{digits}g}"


def weight_text(weight: float) -> str:
    return f"{weight:,.2f}".rstrip("0").rstrip(".") if weight >= 1 else f"{weight:.2g}"


def rows_text(weight: float) -> str:
    return counted(1, "row") if weight == 1 else f"{weight_text(weight)} rows"


def merge_conditions(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The same conjunction, with at most one lower bound, upper bound and set of categories a column."""
    by_column: dict[int, list[Condition]] = {}
    for condition in conditions:
        by_column.setdefault(condition.position, []).append(condition)
    return tuple(condition for group in by_column.values() for condition in _merged_on_one_column(group))


def _merged_on_one_column(group: list[Condition]) -> list[Condition]:
    if len(group) == 1 and group[0].operator in (AT_MOST, ABOVE):
        return group
    tests = {operator: [c for c in group if c.operator == operator] for operator in OPERATORS}
    gap_passes = all(condition.passes(np.array([np.nan]))[0] for condition in group)
    if tests[MISSING]:
        return tests[MISSING][:1] if gap_passes else group
    quiet = all(condition.quiet_gap for condition in group)
    test = partial(Condition, group[0].schema, group[0].position, gap_passes=gap_passes, quiet_gap=quiet)
    result = [
        test(operator, tightest(c.threshold for c in tests[operator]))
        for operator, tightest in ((ABOVE, max), (AT_MOST, min))
        if tests[operator]
    ]
    if sets := tests[AMONG]:
        named = np.array(sorted(frozenset().union(*(c.codes for c in sets))), dtype=float)
        codes = frozenset(map(int, named[np.all([c.passes(named) for c in sets], axis=0)]))
        is_open = all(c.rejected is not None for c in sets)
        rejected = frozenset().union(*(c.rejected or () for c in sets)) if is_open else None
        result.append(test(AMONG, codes=codes, rejected=rejected))
    return result or tests[PRESENT][:1]


def premise_text(conditions: Iterable[Condition], is_whole: bool = False) -> str:
    """Unless it `is_whole`, a long list of categories is cut short."""
    texts = [each._text(None if is_whole else _MAX_SHOWN_CATEGORIES) for each in conditions]
    return " and ".join(f"({t})" if len(texts) > 1 and t.endswith(" or missing") else t for t in texts)
