"""Links the joined tables and the records of an upload to the rows of its cohort file."""

from typing import NamedTuple

import numpy as np

from ...findings import Finding
from ...ingestion.table import LocaleFormat, SourceTables, Table, TextColumn
from ...population import count_population
from ..layout.locale_format import fill_locale_format
from ..layout.schema import Layout, TableSpec
from ..layout.upgrade import get_join_time
from ..term_calendar.period_columns import add_joined_period_columns
from ..term_calendar.record_times import apply_term_order
from ..term_calendar.yearless_dates import align_log_year
from ..value_formats import has_dates
from .degree_tables import report_unmatched_degrees, require_rows
from .joins import factorize_keys, find_unique_matches, report_unmatched
from .records import Records, get_key_columns, link_records, require_record_rows
from .table_matching import match_tables, report_join_order, require_schedules


class LinkedSources(NamedTuple):
    layout: Layout
    file: Table
    text_columns: dict[str, TextColumn]
    records: dict[str, Records]
    findings: list[Finding]


def link_sources(sources: SourceTables, layout: Layout) -> LinkedSources:
    """Return the columns and records that `layout` describes. Raises `InputError` if a table cannot be linked."""
    sources = fill_locale_format(sources, LocaleFormat(layout.decimal, layout.day_first))
    file = sources.cohort
    for join in sources.joins:
        require_rows(join)
    require_record_rows(sources.records, layout)
    findings = [note for table in sources.tables for note in table.notes]
    tables = match_tables(layout.tables, (*sources.joins, *sources.records))
    require_schedules(layout, tables)
    findings += report_join_order(layout.tables, tables)
    layout = add_joined_period_columns(layout, tables)
    source_columns = [column for column in layout.columns if column.formula is None]
    # A joined column may also come already merged into the cohort's file.
    text_columns = {
        column.name: file[column.name]
        for column in source_columns
        if column.name in file and column.table not in tables
    }
    ids = text_columns.get(layout.ids[0]) if layout.ids and layout.tables else None
    unit = count_population(len(file), ids.codes, ids.is_filled).unit if ids else "student"
    for spec in layout.tables:
        if spec.use == "join" and (table := tables.get(spec.name)):
            keys = get_key_columns(spec, text_columns)
            rows = find_unique_matches(keys, table, list(spec.keys), _read_row_order(layout, spec, table))
            cohort_codes, table_codes = factorize_keys(keys, [table[key] for key in spec.keys])
            is_used = np.isin(table_codes, cohort_codes)
            if get_join_time(layout, spec):
                findings += report_unmatched_degrees(table, is_used)
            else:
                findings += report_unmatched(table, keys[0], rows >= 0, int((~is_used).sum()), unit)
            for column in source_columns:
                header = column.operands[0] if column.operands else column.name
                if column.table == spec.name and header in table:
                    text_columns[column.name] = table[header].take(rows)
    text_columns = apply_term_order(layout, text_columns)
    records = {}
    for spec in layout.tables:
        if spec.use == "records" and spec.name in tables:
            schedule = (layout.get_table(spec.schedule), tables[spec.schedule]) if spec.schedule else None
            spec = align_log_year(spec, tables[spec.name], layout, text_columns)
            records[spec.name] = link_records(spec, tables[spec.name], text_columns, schedule, unit)
            findings += records[spec.name].findings
    return LinkedSources(layout, file, text_columns, records, findings)


def _read_row_order(layout: Layout, spec: TableSpec, table: Table) -> np.ndarray | None:
    """Return the time of each row of a joined table, or None if it must have one row for each key."""
    header = get_join_time(layout, spec)
    if header is None or header not in table:
        return None
    times = table[header]
    return times.dates if has_dates(times) else times.terms
