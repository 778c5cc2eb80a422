"""What in a table is likely to mislead a learner, or its score."""

from dataclasses import dataclass
from itertools import islice

from nearkin.data import Table
from nearkin.workflow import _column_findings as of_columns
from nearkin.workflow import _row_findings as of_rows
from nearkin.workflow._finding import Finding, Labels

_MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Findings:
    """A warning has an option that mends it. A note needs no action, or none that an option could take."""

    warnings: list[Finding]
    notes: list[Finding]

    @classmethod
    def of(cls, table: Table, labels: Labels | None) -> "Findings":
        warnings = [
            *distorting(table, labels),
            *of_columns.wild_values(table, labels),
            *of_columns.idle(table),
        ]
        if labels is not None and labels.are_classes:
            warnings += of_rows.small_classes(labels)
        warnings += of_rows.concentrated_distances(table)
        notes = [*of_columns.left_out_identifiers(table), *of_columns.dominant_column(table)]
        return cls(warnings, notes + ([] if labels is None else [*of_rows.conflicts(table, labels)]))


def distorting(table: Table, labels: Labels | None) -> list[Finding]:
    """The warnings whose mends would change what a comparison finds."""
    leaks = () if labels is None else islice(of_rows.target_leaks(table, labels), _MOST_OF_A_KIND)
    return [
        *leaks,
        *of_rows.duplicates(table, labels),
        *of_columns.marker_values(table, labels),
        *of_columns.suspect_zeros(table),
        *islice(of_columns.case_variants(table, labels), _MOST_OF_A_KIND),
        *islice(of_columns.numeric_identifiers(table), _MOST_OF_A_KIND),
    ]
