"""A long-format table linked to the cohort's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...errors import EmptyTableError, InputError
from ...findings import Finding
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.readers.header_detection import TABLE_EMPTY
from ...ingestion.table import Table, TextColumn, concatenate_columns
from ...population import RowUnit
from ..layout.checkpoint import EVERY_WEEK
from ..layout.schema import Layout, TableSpec
from ..term_calendar.study_years import number_study_terms
from ..term_calendar.yearless_dates import add_missing_years
from .joins import factorize_keys, find_all_matches, find_unique_matches, report_unmatched
from .table_matching import match_tables
from .timeline import renumber_repeated_terms


@dataclass(frozen=True, eq=False)
class Records:
    """`rows` are the table rows that match a student and `spec.row_filter`, and `cohort_rows` their cohort rows."""

    spec: TableSpec
    table: Table
    cohort_rows: np.ndarray
    rows: np.ndarray
    findings: list[Finding]
    schedule: Table | None
    schedule_rows: np.ndarray | None

    def get_column(self, name: str) -> TextColumn:
        """Return a column of the records or of their schedule, aligned with `rows`."""
        return _look_up_column(name, self.table, self.schedule, self.schedule_rows).take(self.rows)

    @cached_property
    def time(self) -> TextColumn:
        """The time of each record. Its `terms` and `dates` follow the layout's calendar."""
        if self.spec.term_codes:
            years, terms = map(self.get_column, self.spec.time)
            return number_study_terms(years, terms, self.spec.term_codes)
        time = concatenate_columns([self.get_column(name) for name in self.spec.time])
        if self.spec.log_year:
            return add_missing_years(time, self.spec.log_year)
        if self.spec.year_column:
            return renumber_repeated_terms(time, self.get_column(self.spec.year_column), self.cohort_rows)
        return replace(time, term_order=self.spec.get_term_order())


def require_record_rows(tables: Sequence[Table], layout: Layout) -> None:
    """Raise `EmptyTableError` for records without rows, unless `layout` is weekly and can place them by day or week.

    Nothing may have been handed in yet in the first weeks of a course.
    """
    specs = [spec for spec in layout.tables if spec.unit in ("day", "week") and layout.checkpoint == EVERY_WEEK]
    for table in tables:
        if table.has_note(TABLE_EMPTY) and not match_tables(specs, (table,)):
            raise EmptyTableError(f"{table.name} has no rows below its header. Export it again, with its data rows.")


def link_records(
    spec: TableSpec,
    table: Table,
    text_columns: Mapping[str, TextColumn],
    schedule: tuple[TableSpec, Table] | None,
    unit: RowUnit,
) -> Records:
    """Return `table` linked to the cohort. Raises `InputError` if a key column is missing or no student matches."""
    schedule_table = schedule_rows = None
    if schedule:
        schedule_spec, schedule_table = schedule
        schedule_rows = find_unique_matches(
            [table[key] for key in schedule_spec.keys.values()], schedule_table, list(schedule_spec.keys)
        )
    key_columns = get_key_columns(spec, text_columns)
    cohort_codes, record_codes = factorize_keys(
        key_columns, [_look_up_column(key, table, schedule_table, schedule_rows) for key in spec.keys]
    )
    cohort_rows, rows = find_all_matches(cohort_codes, record_codes)
    is_matched = np.bincount(cohort_rows, minlength=len(cohort_codes)) > 0
    unused_count = int((np.bincount(rows, minlength=len(table)) == 0).sum())
    is_empty = table.has_note(TABLE_EMPTY)
    findings = [] if is_empty else report_unmatched(table, key_columns[0], is_matched, unused_count, unit)
    for header, value in spec.row_filter.items():
        text_column = _look_up_column(header, table, schedule_table, schedule_rows)
        keys = text_column.unique_values.map(normalize_category)
        is_selected = np.isin(text_column.codes[rows], np.flatnonzero(keys == normalize_category(value)))
        cohort_rows, rows = cohort_rows[is_selected], rows[is_selected]
    return Records(spec, table, cohort_rows, rows, findings, schedule_table, schedule_rows)


def get_key_columns(spec: TableSpec, text_columns: Mapping[str, TextColumn]) -> list[TextColumn]:
    for name in spec.keys.values():
        if name not in text_columns:
            raise InputError(f"The cohort has no column '{name}', which is its key to '{spec.name}'. Add it.")
    return [text_columns[name] for name in spec.keys.values()]


def _look_up_column(name: str, table: Table, schedule: Table | None, schedule_rows: np.ndarray | None) -> TextColumn:
    if name not in table and schedule is not None and schedule_rows is not None and name in schedule:
        return schedule[name].take(schedule_rows)
    return table[name]
