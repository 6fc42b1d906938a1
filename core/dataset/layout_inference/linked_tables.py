"""Infers the specifications and columns of the join, record and schedule tables."""

from collections.abc import Iterable, Mapping

from ...errors import InputError
from ...findings import Hint
from ...ingestion.table import SourceTables, Table, TextColumn
from ..keywords import is_graduation_header, matches_keyword
from ..layout.schema import ColumnSpec, Layout, TableSpec
from ..linkage.table_matching import concatenate_parts, group_by_headers, match_table_parts, split_joins
from .columns import has_term_codes, infer_column, infer_known_at
from .join_keys import (
    derive_table_name,
    find_schedule_key,
    find_student_key,
    get_headers,
    infer_join_keys,
)
from .record_features import infer_record_features
from .time_columns import add_seasons, add_term_codes, infer_terms_per_year, infer_time_columns


def add_linked_tables(layout: Layout, sources: SourceTables) -> Layout:
    """Return `layout` with the tables of `sources` that it lacks. Raises `InputError` for one with no key or time."""
    tables = (*sources.joins, *sources.records)
    matched_parts = match_table_parts(layout.tables, tables, omits_surplus=True).values()
    new_groups = group_by_headers([table for table in tables if not any(table in parts for parts in matched_parts)])
    parts_by_table = {concatenate_parts(parts): parts for parts in new_groups}
    new_tables = list(parts_by_table)
    text_columns = get_cohort_columns(layout, sources.cohort)
    # A table of degrees describes outcomes, so it is joined even if it was given as records.
    record_headers = [set(table.columns) for table in sources.records]
    records = [table for table in new_tables if set(table.columns) in record_headers and not _is_degree_table(table)]
    joins = [table for table in new_tables if table not in records]
    for table in records:
        schedule = next((other for other in joins if _is_schedule(other, table, layout, text_columns)), None)
        joins = [other for other in joins if other is not schedule]
        layout = _add_record_table(layout, table, schedule, sources.cohort)
    for table in joins:
        layout = _add_join_tables(layout, table, parts_by_table[table], text_columns)
    return layout


def _is_degree_table(table: Table) -> bool:
    return any(is_graduation_header(name) for name in get_headers(table)) and not any(
        matches_keyword(name, "grade", "credits", "activity") for name in get_headers(table)
    )


def _is_schedule(table: Table, records: Table, layout: Layout, text_columns: Mapping[str, TextColumn]) -> bool:
    has_students = find_student_key(table, layout, text_columns) is not None
    return not has_students and find_schedule_key(table, records) is not None


def _add_record_table(layout: Layout, table: Table, schedule: Table | None, cohort_table: Table) -> Layout:
    specs = list(layout.tables)
    keys = infer_join_keys(table, layout, get_cohort_columns(layout, cohort_table), schedule)
    time_columns = infer_time_columns(table, keys)
    if time_columns is None:
        raise InputError(
            t"{table.name} has no time column (a term, week, day or date). Add one; or, "
            t"if it has one row for each student, join it instead{Hint('--join')}."
        )
    if schedule and (key := find_schedule_key(schedule, table)):
        name = derive_table_name(schedule, [spec.name for spec in specs])
        specs.append(TableSpec(name=name, use="schedule", headers=get_headers(schedule), keys={key: key}))
    time, unit = time_columns
    spec = TableSpec(
        name=derive_table_name(table, [spec.name for spec in specs]),
        use="records",
        headers=get_headers(table),
        keys=keys,
        time=time,
        unit=unit,
        schedule=specs[-1].name if schedule else None,
    )
    spec = add_term_codes(add_seasons(spec, table), table)
    features = infer_record_features(spec, table, schedule, cohort_table, layout.grades)
    names = {
        column.name: f"{column.name} ({spec.name})" if layout.find_column(column.name) else column.name
        for column in features
    }
    features = [
        column.copy_with(
            name=names[column.name],
            label=_select_label(layout, column, names[column.name]),
            operands=[names[part] for part in column.operands] if column.is_derived else column.operands,
        )
        for column in features
    ]
    layout = set_terms_per_year(layout, infer_terms_per_year(spec, table), cohort_table)
    return layout.copy_with(tables=[*specs, spec], columns=append_columns(list(layout.columns), features))


def set_terms_per_year(layout: Layout, terms_per_year: int | None, cohort_table: Table) -> Layout:
    """Return `layout` with `terms_per_year`, unless that is None, and with the `known_at` values that it implies."""
    terms_per_year = terms_per_year or layout.terms_per_year
    # "Year 1" ends with term 3 if a year has three terms. A `known_at` that the analyst changed is preserved.
    columns = [
        column.copy_with(known_at=infer_known_at(column.name, cohort_table, terms_per_year))
        if column.known_at == infer_known_at(column.name, cohort_table, layout.terms_per_year)
        else column
        for column in layout.columns
    ]
    return layout.copy_with(columns=columns, terms_per_year=terms_per_year)


def _select_label(layout: Layout, column: ColumnSpec, name: str) -> str:
    """Return a label without the table's name, unless another feature already has that title."""
    if any(other.title == column.title for other in layout.get_columns_by_role("input")):
        return ""
    return "" if column.title == name else column.title


def infer_join_time(table: Table) -> tuple[str, ...]:
    """Return the graduation header, if any. It orders a student's degrees, of which the first is joined."""
    return tuple(filter(is_graduation_header, get_headers(table)))[:1]


def _add_join_tables(
    layout: Layout, table: Table, parts: list[Table], text_columns: Mapping[str, TextColumn]
) -> Layout:
    """Add `table` as one join, or as several if its `parts` give the same students different values."""
    keys = infer_join_keys(table, layout, text_columns)
    spec = TableSpec(name=table.name, use="join", headers=get_headers(table), keys=keys, time=infer_join_time(table))
    joins = split_joins(spec, parts)
    # As joins, the exports of later terms would pass the checkpoint. Concatenated, they are rejected as records.
    if len(joins) == 1 or _differ_by_period(parts):
        is_repeated = any(other.headers == spec.headers for other in layout.tables)
        return _add_join_table(layout, table, spec, is_repeated=is_repeated)
    for join_parts in joins:
        layout = _add_join_table(layout, concatenate_parts(join_parts), spec, is_repeated=True)
    return layout


def _differ_by_period(parts: list[Table]) -> bool:
    for header, text_column in parts[0].columns.items():
        values = {tuple(part.columns[header].unique_values.head(2)) for part in parts}
        is_constant_per_file = len(values) > 1 and all(len(value) == 1 for value in values)
        if is_constant_per_file and (
            has_term_codes(text_column) or matches_keyword(text_column.name, "period", "week")
        ):
            return True
    return False


def _add_join_table(layout: Layout, table: Table, spec: TableSpec, *, is_repeated: bool) -> Layout:
    """With `is_repeated`, another join has the same headers, so features are named after their table."""
    name = derive_table_name(table, [other.name for other in layout.tables])
    spec = spec.copy_with(name=name)
    is_degree_table = _is_degree_table(table)
    columns = []
    for text_column in table.columns.values():
        if text_column.name in spec.keys:
            continue
        column = infer_column(text_column, table).copy_with(table=name)
        namesake = layout.find_column(column.name)
        if is_repeated and column.role == "input" and (namesake is None or namesake.table):
            qualified_name = f"{column.name} ({name})"
            column = column.copy_with(
                name=qualified_name,
                operands=[column.name],
                label=column.label and f"{column.label} ({name})",
                known_at=column.known_at or infer_known_at(qualified_name, table),
            )
        elif namesake:
            # Usually a duplicate of the cohort's column, so it is available but ignored.
            column = column.copy_with(name=f"{column.name} ({name})", operands=[column.name], label="", role="ignored")
        if is_degree_table:
            column = column.copy_with(role="leak", programme=False)
        columns.append(column)
    return layout.copy_with(tables=[*layout.tables, spec], columns=append_columns(list(layout.columns), columns))


def get_cohort_columns(layout: Layout, cohort_table: Table) -> dict[str, TextColumn]:
    return {
        column.name: cohort_table[column.name]
        for column in layout.columns
        if column.table is None and column.formula is None
    }


def append_columns(columns: list[ColumnSpec], new_columns: Iterable[ColumnSpec]) -> list[ColumnSpec]:
    """Return `columns` and `new_columns`.

    A new column loses an exclusive role or programme flag that is already assigned.
    """
    columns = list(columns)
    for column in new_columns:
        if column.role in ("intake", "left_on") and any(other.role == column.role for other in columns):
            column = column.copy_with(role="ignored" if column.role == "intake" else "leak")
        if column.programme and any(other.programme for other in columns):
            column = column.copy_with(programme=False)
        columns.append(column)
    return columns
