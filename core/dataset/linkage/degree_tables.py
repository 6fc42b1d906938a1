"""Joins that list graduates. Most students have no row in one, and for current students it has no rows at all."""

from dataclasses import replace

import numpy as np

from ...errors import EmptyTableError
from ...findings import Count, Finding, Severity
from ...ingestion.readers.header_detection import TABLE_EMPTY
from ...ingestion.table import SourceTables, Table
from ..keywords import is_graduation_header
from ..layout.schema import Layout
from .table_matching import match_tables

DEGREES_UNMATCHED = "degrees-unmatched"


def require_rows(table: Table) -> None:
    """Raise `EmptyTableError` if `table` has only a header, and is not a table of degrees."""
    if table.has_note(TABLE_EMPTY) and not any(is_graduation_header(column.name) for column in table.columns.values()):
        raise EmptyTableError(f"{table.name} has no rows below its header. Export it again, with its data rows.")


def drop_unknown_empty_joins(sources: SourceTables, layout: Layout) -> SourceTables:
    """Return `sources` without the empty degree tables that `layout` lacks, as nothing can be inferred from them.

    Raises `EmptyTableError` for any other join without rows.
    """
    empty_joins = [table for table in sources.joins if table.has_note(TABLE_EMPTY)]
    if not empty_joins:
        return sources
    for table in empty_joins:
        require_rows(table)
    known_joins = match_tables(layout.tables, tuple(empty_joins)).values()
    return replace(
        sources, joins=tuple(table for table in sources.joins if table in known_joins or table not in empty_joins)
    )


def report_unmatched_degrees(table: Table, is_used: np.ndarray) -> list[Finding]:
    """Return a finding if rows of `table` match no student. `is_used` masks those that do."""
    if is_used.all() or table.has_note(TABLE_EMPTY):
        return []
    if is_used.any():
        counts = Count((~is_used).sum()), Count(len(table))
        text = t"{counts[0]} of {counts[1]} rows of {table.name} match no student, and were not used."
        return [Finding("unmatched-rows", Severity.WARNING, text)]
    text = (
        t"No row of {table.name} matches a student, so nobody counts as graduated. Unless these are current students "
        t"only, check that the ids are written the same way."
    )
    return [Finding(DEGREES_UNMATCHED, Severity.WARNING, text)]
