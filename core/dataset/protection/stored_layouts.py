"""Finds the protected columns that a saved layout or a stored model treats as ordinary inputs."""

from collections.abc import Mapping

from ...errors import format_names
from ...findings import Finding, Hint, Severity
from ...ingestion.table import SourceTables, Table
from ..concealment import is_digest
from ..layout.schema import ColumnSpec, Layout
from ..linkage.table_matching import match_tables
from .detection import is_protected, is_protected_column
from .locale_names import load_names_by_digest
from .summary import ColumnSummary
from .values import MAX_LABEL_COUNT, find_protected_codes


def protect_inputs(layout: Layout, sources: SourceTables) -> tuple[Layout, list[Finding]]:
    """Return `layout` with the role "protected" on each input that is protected in `sources`, and a note naming them.

    An input that is `sensitive` or `confirmed` was chosen deliberately, and stays.
    """
    tables: dict[str | None, Table] = {None: sources.cohort}
    tables.update(match_tables(layout.tables, (*sources.joins, *sources.records)).items())
    names = [
        column.name
        for column in layout.get_columns_by_role("input")
        if not (column.sensitive or column.confirmed or column.protected_codes or column.is_derived)
        and (table := tables.get(column.table)) is not None
        and (text_column := table.get(_get_header(column))) is not None
        and is_protected_column(text_column, table)
    ]
    if not names:
        return layout, []
    columns = [column.copy_with(role="protected") if column.name in names else column for column in layout.columns]
    message = (
        t"Inputs in the layout '{layout.name}', but protected, so not used to score: {format_names(names, 20)}. You "
        t"can make one an input again{Hint('--include')}."
    )
    return layout.copy_with(columns=columns), [Finding("inputs-protected", Severity.NOTE, message)]


def find_protected_features(layout: Layout, summaries: Mapping[str, ColumnSummary]) -> frozenset[str]:
    """Return the names of the columns that state a protected attribute, or are derived from one that does.

    `summaries` describes the values of some columns, by name. The others are judged by their headers.
    """
    headers = tuple(_get_header(column) for column in layout.columns)
    names: set[str] = set()
    for column in layout.columns:
        if column.is_derived:
            is_match = any(layout.get_column(name).name in names for name in column.operands)
        elif column.role == "protected" or column.sensitive:
            is_match = True
        else:
            summary = summaries.get(column.name) or ColumnSummary(column.name, (), MAX_LABEL_COUNT + 1)
            is_match = _is_protected_feature(column, summary, headers)
        if is_match:
            names.add(column.name)
    return frozenset(names)


def _is_protected_feature(column: ColumnSpec, summary: ColumnSummary, headers: tuple[str, ...]) -> bool:
    header = _get_header(column)
    if column.formula not in (None, "latest"):
        # An aggregate's values say nothing of its records' values, which may be those of a flag.
        unique_count = MAX_LABEL_COUNT + 1 if column.theme == "academic" else 2
        return is_protected(ColumnSummary(header, (), unique_count, summary.years), headers)
    common_values = tuple(value for value in summary.values if not is_digest(value))
    common = ColumnSummary(header, common_values, summary.unique_count, summary.years)
    if is_protected(common, headers):
        return True
    if column.kind == "category" and not (column.protected_codes or column.programme) and find_protected_codes(common):
        return True
    if common_values == summary.values:
        return False
    names_by_digest = load_names_by_digest()
    values = tuple(names_by_digest.get(value, value) for value in summary.values)
    return is_protected(ColumnSummary(header, values, summary.unique_count), headers)


def _get_header(column: ColumnSpec) -> str:
    return column.operands[0] if column.table and column.operands else column.name
