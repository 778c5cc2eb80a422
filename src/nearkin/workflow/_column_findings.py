"""Columns that hold something other than they seem to."""

import re
from collections.abc import Iterator

import numpy as np

from nearkin import data
from nearkin._runtime import counted, gaps_option, kind_option, listing, quoted, row_label, worded
from nearkin.data import ANY_CASE, Kind, Schema, Table, as_text, spelling_groups, wild_cells
from nearkin.workflow._finding import (
    FEWEST_ROWS_TO_TELL,
    Finding,
    Labels,
    advice_to_drop,
    flat_columns,
    number_columns,
)

_MOSTLY_MISSING, _MOST_SHOWN = 0.8, 5
_NINES = re.compile(r"-99+|999+")
# A repeated value that is no run of nines must be this many times the others' range away from them.
_MARKER_DISTANCE = 5
_FEWEST_ZEROS, _OFTEN_ZERO, _MOST_ZEROS, _FEWEST_LEVELS = 3, 0.25, 0.5, 15
_NAMES_A_CODE = re.compile(r"(?i)(^|[\W_])(id|no|nr|num|number|code|key|ref|account|phone|serial)[\W_]*$")


def _gaps_advice(marks: list[tuple[str, float]]) -> str:
    given = gaps_option([f"{name}={as_text(value)}" for name, value in marks])
    if any("," in name for name, _ in marks):  # which would split the option
        return "empty those cells"
    return worded(command=f"give {given}", python=f"make them missing, as nearkin.read does with {given}")


def _with_target(table: Table, labels: Labels | None) -> Iterator[tuple[str, np.ndarray]]:
    yield from ((table.schema.name(position), values) for position, values in number_columns(table))
    if labels is not None and labels.name is not None and not labels.are_classes:
        yield labels.name, labels.values


def _marker_of(values: np.ndarray) -> float | None:
    """The least or the greatest value, if it stands apart and is a run of nines or often repeated."""
    known = values[values == values]
    for end in (known.min(), known.max()) if len(known) >= FEWEST_ROWS_TO_TELL else ():
        rest = known[known != end]
        if not len(rest) or not (spread := rest.max() / 2 - rest.min() / 2):
            return None
        distance = min(abs(end / 2 - rest.min() / 2), abs(end / 2 - rest.max() / 2))
        if _NINES.fullmatch(as_text(end)):
            if distance > spread / 2 or end < 0 <= rest.min():
                return float(end)
        elif end and distance > _MARKER_DISTANCE * spread and 3 <= len(known) - len(rest) < len(known) / 2:
            return float(end)
    return None


def marker_values(table: Table, labels: Labels | None) -> Iterator[Finding]:
    columns = dict(_with_target(table, labels))
    marked: dict[float, list[str]] = {}
    for name, values in columns.items():
        if (value := _marker_of(values)) is not None:
            marked.setdefault(value, []).append(name)
    for value, names in list(marked.items())[:_MOST_SHOWN]:
        counts = {name: int(np.count_nonzero(values == value)) for name, values in columns.items()}
        cells = sum(counts[name] for name in names)
        is_everywhere = len(names) > 1 and cells == sum(counts.values())
        place, own = f"in {counted(cells, 'cell')}", columns[names[0]]
        if cells == 1:
            row = int(np.argmax(own == value))
            place = f"in {row_label(labels.rows[row] if labels and len(labels.rows) == len(own) else row)}"
        yield Finding(
            "marker",
            f"{as_text(value)} stands {place} of {listing(names, 4)}, far from the other values, like a mark "
            "for a missing value",
            f"if it is one, {_gaps_advice([(name, value) for name in (['*'] if is_everywhere else names)])}",
        )


def _has_suspect_zeros(values: np.ndarray) -> bool:
    """A measurement that stays well away from zero, except where it is exactly zero."""
    zeros, positive = np.count_nonzero(values == 0), values[values > 0]
    if not _FEWEST_ZEROS <= zeros <= _MOST_ZEROS * len(values) or (values < 0).any():
        return False
    if len(levels := np.unique(positive)) < _FEWEST_LEVELS:
        return False
    usual = np.median(positive)
    is_fine_grained = usual >= _FEWEST_LEVELS * np.diff(levels).min()
    near = np.count_nonzero(positive <= usual / 10)
    return bool(is_fine_grained and near <= min(zeros / 20, len(positive) / 500))


def _is_mostly_none(values: np.ndarray) -> bool:
    return bool(np.mean(values == 0) > _OFTEN_ZERO and len(np.unique(values)) >= _FEWEST_LEVELS)


def _goes_with_a_category(table: Table, is_zero: np.ndarray) -> bool:
    """As a garage's area is zero where its type is "none"."""
    for position, codes in flat_columns(table):
        if table.schema.kind(position) is Kind.CATEGORY:
            codes = np.nan_to_num(codes + 1).astype(np.int64)
            both, sizes = np.bincount(codes, is_zero), np.bincount(codes)
            if (both > 0.9 * np.maximum(sizes, is_zero.sum())).any():
                return True
    return False


def suspect_zeros(table: Table) -> Iterator[Finding]:
    suspects, plain = {}, []
    for position, values in number_columns(table):
        if _has_suspect_zeros(values):
            suspects[table.schema.name(position)] = values == 0
        elif (is_zero := values == 0).any():
            plain.append((is_zero, _is_mostly_none(values)))
    # Where many amounts are zero for "none", one more that is often zero is no surprise.
    zero_means_none = sum(is_amount for _, is_amount in plain) > 2 * len(suspects)
    counts = {
        name: int(is_zero.sum())
        for name, is_zero in suspects.items()
        if not (zero_means_none and is_zero.mean() > _OFTEN_ZERO)
        and not any(np.array_equal(is_zero, other) for other, _ in plain)  # no minutes where no calls
        and not _goes_with_a_category(table, is_zero)
    }
    if counts:
        shown = [f"{quoted(name)} ({counted(count, 'row')})" for name, count in counts.items()]
        more = f" and {len(shown) - 8:,} more" if len(shown) > 8 else ""
        yield Finding(
            "zeros",
            f"the zeros in {', '.join(shown[:8])}{more} look like gaps, since no other value is near zero",
            f"where 0 cannot be a real value, {_gaps_advice([(name, 0) for name in counts])}",
        )


def case_variants(table: Table, labels: Labels | None) -> Iterator[Finding]:
    columns = {table.schema.name(position): names for position, names in table.schema.categories.items()}
    if labels is not None and labels.name is not None and labels.are_classes:
        columns[labels.name] = tuple(sorted(map(as_text, set(labels.values.tolist()))))
    for name, categories in columns.items():
        # Single letters are often codes, in which case counts.
        if groups := [each for each in spelling_groups(categories) if max(map(len, each)) > 1]:
            more = f", and {counted(len(groups) - 1, 'more such group')}" if len(groups) > 1 else ""
            yield Finding(
                "case",
                f"{quoted(name)} holds {listing(groups[0], 4)}, which differ only in case or spacing{more}",
                f"give {kind_option(name, f'category:{ANY_CASE}')}",
            )


def numeric_identifiers(table: Table) -> Iterator[Finding]:
    """Whole numbers that hardly repeat, and are named, packed, ordered or spread as no measurement is."""
    for position, values in number_columns(table) if len(table) >= FEWEST_ROWS_TO_TELL else ():
        if not (values[:100] % 1 == 0).all() or not (values % 1 == 0).all():
            continue
        name, distinct = table.schema.name(position), np.unique(values)
        if len(distinct) < 0.9 * len(values) or len(table.positions) == 1:
            continue
        span, is_unique = distinct[-1] - distinct[0], len(distinct) == len(values)
        unevenness = np.abs((distinct - distinct[0]) / span - np.linspace(0, 1, len(distinct))).max()
        has_fixed_digits = distinct[0] >= 1e5 and len(as_text(distinct[0])) == len(as_text(distinct[-1]))
        is_serial = span < 2 * len(distinct) or (is_unique and (np.diff(values) > 0).all())
        is_drawn = has_fixed_digits and len(values) >= 100 and unevenness < 2 / np.sqrt(len(values))
        if is_serial or is_drawn or _NAMES_A_CODE.search(name) or data.is_identifier_name(name):
            message = f"{quoted(name)} numbers the rows like an identifier, and learners would use it"
            yield Finding("identifier", message, f"unless it measures something, {advice_to_drop([name])}")


def wild_values(table: Table, labels: Labels | None) -> Iterator[Finding]:
    """Those that no `marker_values` has named."""
    found, numbers = [], np.arange(len(table)) if labels is None else labels.rows
    checked = [(table, np.zeros(len(table)), False)] if labels is None else [(labels.of(table), *labels[2:])]
    if labels is not None and labels.name is not None and not labels.are_classes:
        target = Table(Schema(1, (labels.name,)), np.arange(1), labels.values[:, None].astype(np.float64))
        checked.append((target, np.zeros(len(target)), False))
    for part, y, are_classes in checked:
        rows, columns = wild_cells(part, y, are_classes)
        for column in np.unique(columns).tolist():
            values = part.values[:, column]
            own = rows[(columns == column) & (values[rows] != _marker_of(values))]
            if len(own):
                found.append((part.flat_name(column), values, own))
    for name, values, rows in found[:_MOST_SHOWN]:
        usual = np.delete(values, rows)
        more = f", and so {'is' if len(rows) == 2 else 'are'} {counted(len(rows) - 1, 'other')}"
        marks = [(name, value) for value in dict.fromkeys(values[rows].tolist())]
        yield Finding(
            "wild",
            f"{quoted(name)} is {as_text(values[rows[0]])} in {row_label(numbers[rows[0]])}, far from "
            f"its other values of {np.nanmin(usual):g} to {np.nanmax(usual):g}{more * (len(rows) > 1)}",
            f"correct it, or {_gaps_advice(marks[:20])}",
        )


def idle(table: Table) -> Iterator[Finding]:
    """Columns that are empty, constant or mostly empty."""
    if table.is_sparse or len(table) < 2:
        return
    stats, name = table.statistics, table.schema.name
    missing = dict(zip(table.flat.tolist(), (1 - stats.count / len(table)).tolist()))
    constant = table.flat[(stats.lowest == stats.highest) & (stats.count == len(table))].tolist()
    missing |= {p: sum(cell is None for cell in cells) / len(table) for p, cells in table.items.items()}
    mostly = sorted(
        (p for p, share in missing.items() if _MOSTLY_MISSING <= share < 1), key=missing.__getitem__
    )[::-1]
    for kind, positions in (
        ("empty", [p for p, share in missing.items() if share == 1]),
        ("constant", constant),
    ):
        if names := [*map(name, positions)]:
            what = "no values" if kind == "empty" else "the same value in every row"
            message = f"{listing(names)} {'has' if len(names) == 1 else 'have'} {what}"
            yield Finding(kind, message, f"check how the file was made, or {advice_to_drop(names)}")
    if mostly:
        shown = ", ".join(f"{quoted(name(p))} ({int(100 * missing[p] + 1e-9)}%)" for p in mostly[:8])
        more = f" and {len(mostly) - 8:,} more" if len(mostly) > 8 else ""
        mend = f"unless a missing value means something there, {advice_to_drop(map(name, mostly))}"
        yield Finding("missing", f"most values are missing in {shown}{more}", mend)


def left_out_identifiers(table: Table) -> Iterator[Finding]:
    for position in [each for each in table.items if table.schema.kind(each) is Kind.IDENTIFIER][
        :_MOST_SHOWN
    ]:
        message = f"{quoted(table.schema.name(position))} is an identifier, so learners leave it out"
        yield Finding("identifier", message, "")


def dominant_column(table: Table) -> Iterator[Finding]:
    spreads = table.statistics.deviation
    spreads = np.where(table.is_category, np.minimum(spreads, 0.5), spreads)
    if spreads.any() and (found := data.dominant_column((spreads / spreads.max()) ** 2)):
        column, share = found
        message = f"{quoted(table.flat_name(column))} makes up {share:.1%} of an unscaled distance"
        mend = "the named learners scale the columns; give any other scale='range' or scale='zscore'"
        yield Finding(
            "swamping", message, worded(command="the learners scale the columns themselves", python=mend)
        )
