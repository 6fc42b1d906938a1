"""The roles that follow from the format of a Canvas gradebook or a Moodle grade export."""

from collections.abc import Iterator

from ...ingestion.readers.canvas_gradebook import is_canvas_total, is_redundant_canvas_column, is_section_header
from ...ingestion.readers.moodle_grades import is_moodle_total, is_unusable_moodle_column
from ...ingestion.table import SourceTables, Table
from ..layout.schema import ColumnSpec, Layout
from ..linkage.table_matching import match_table_parts


def ignore_lms_columns(layout: Layout, sources: SourceTables, saved_layout: Layout | None) -> Layout:
    """Return `layout` with sections, download times and restated grades ignored, unless `saved_layout` has them."""
    for column, table, header in _iterate_source_columns(layout, sources):
        is_unusable = (
            is_section_header(header, table.notes)
            or is_redundant_canvas_column(table, header)
            or is_unusable_moodle_column(table, header)
        )
        if is_unusable and column.role == "input" and not (saved_layout and saved_layout.find_column(column.name)):
            layout = layout.replace_column(column.name, role="ignored", programme=False)
    return layout


def find_outcome_totals(layout: Layout, sources: SourceTables) -> set[str]:
    """Return the names of an export's totals if one of them is the outcome, since the others restate it."""
    tables_by_name = {
        column.name: column.table
        for column, table, header in _iterate_source_columns(layout, sources)
        if is_canvas_total(table, header) or is_moodle_total(table, header)
    }
    if layout.outcome is None or layout.outcome.column not in tables_by_name:
        return set()
    return {name for name, table in tables_by_name.items() if table == tables_by_name[layout.outcome.column]}


def _iterate_source_columns(layout: Layout, sources: SourceTables) -> Iterator[tuple[ColumnSpec, Table, str]]:
    """Yield each column of the cohort's file or of a join, with its table and its header there."""
    parts_by_name = match_table_parts(layout.tables, (*sources.joins, *sources.records))
    for column in layout.columns:
        if column.formula is None and (column.table is None or column.table in parts_by_name):
            table = parts_by_name[column.table][0] if column.table else sources.cohort
            yield column, table, column.operands[0] if column.operands else column.name
