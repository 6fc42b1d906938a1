"""Checks the time columns of a saved layout against the records that it is used to train on."""

from ...errors import format_names
from ...findings import Finding, Severity
from ...ingestion.table import SourceTables
from ..layout.schema import Layout, TableSpec
from ..layout_inference.linked_tables import set_terms_per_year
from ..layout_inference.time_columns import add_seasons, add_term_codes, infer_terms_per_year, infer_time_columns
from ..linkage.table_matching import match_tables


def complete_time_columns(layout: Layout, sources: SourceTables) -> Layout:
    """Return `layout` with the year column and the term codes that its unchecked term tables lack."""
    tables = match_tables(layout.tables, (*sources.joins, *sources.records))
    for spec in layout.tables:
        if spec.use != "records" or spec.unit != "term" or spec.time_checked or spec.seasons or spec.term_codes:
            continue
        table = tables[spec.name]
        time = (infer_time_columns(table, spec.keys) or ((),))[0]
        if len(time) != 2 or not all(name in table and table[name].name in time for name in spec.time):
            continue
        completed = add_term_codes(add_seasons(spec.copy_with(time=time, year_column=None), table), table)
        if completed != spec:
            layout = layout.copy_with(tables=[completed if other == spec else other for other in layout.tables])
            layout = set_terms_per_year(layout, infer_terms_per_year(completed, table), sources.cohort)
    return layout


def report_time_changes(layout: Layout, saved_layout: Layout) -> list[Finding]:
    """Return a note that names the tables and columns which `layout` dates differently from `saved_layout`."""
    specs = {spec.name: spec for spec in layout.tables}
    names = [
        spec.name
        for spec in saved_layout.tables
        if spec.use == "records" and not spec.time_checked and _get_time(specs.get(spec.name, spec)) != _get_time(spec)
    ]
    names += [column.name for column in layout.columns if column.period and not saved_layout.find_column(column.name)]
    if not names:
        return []
    message = (
        t"Dated from the data, unlike in the layout '{saved_layout.name}': {format_names(names)}. Models that were "
        t"trained with that layout may have seen later terms, so train them again."
    )
    return [Finding("layout-time-corrected", Severity.NOTE, message)]


def _get_time(spec: TableSpec) -> tuple[tuple[str, ...], ...]:
    return spec.time, spec.term_order, spec.term_codes
