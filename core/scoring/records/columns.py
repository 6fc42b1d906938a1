"""Finds the course, grade and credit columns of a cohort and of its records."""

import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.features.record_source import RecordSource
from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ColumnSpec
from ...dataset.layout_inference.feature_builder import find_course_headers
from ...dataset.values.grade_scale import list_grade_headers
from ...ingestion.table import TextColumn, concatenate_columns


def list_table_features(source: RecordSource, *formulas: str) -> list[ColumnSpec]:
    name = source.records.spec.name
    return [column for column in source.layout.columns if column.table == name and column.formula in formulas]


def build_value_spec(header: str) -> ColumnSpec:
    """Return a specification with which `RecordSource.read_values` reads the column `header`."""
    return ColumnSpec(name=header, formula="mean", operands=(header,))


def find_grade_column(source: RecordSource) -> ColumnSpec | None:
    """Return the layout's average of the records' grades, or else a specification that reads them, or None."""
    headers = list_grade_headers(source.layout, source.records.spec.name)
    headers = [header for header in headers if not matches_keyword(header, "cumulative")]
    averages = [column for column in list_table_features(source, "mean") if column.operands[0] in headers]
    return next(iter(averages), None) or (build_value_spec(headers[0]) if headers else None)


def find_credit_headers(source: RecordSource) -> tuple[str | None, str | None]:
    """Return the headers of the credits attempted and of the credits earned. Either can be None."""
    records = source.records
    totals = [column.operands[0] for column in list_table_features(source, "total", "earned")]
    headers = [
        header
        for header in totals or [column.name for column in records.table.columns.values()]
        if header in records.table and matches_keyword(header, "credits") and not matches_keyword(header, "cumulative")
    ]
    earned = next((header for header in headers if matches_keyword(header, "earned")), None)
    others = [header for header in headers if header != earned]
    attempted = next((header for header in others if matches_keyword(header, "attempted")), None)
    if attempted is None:
        return next(iter(others), None), earned
    return attempted, earned or next((header for header in others if header != attempted), None)


def list_course_headers(source: RecordSource) -> list[str]:
    """Return the headers of the records, or else of their schedule, that name a course and not a programme."""
    records = source.records
    programme_headers = {column.operands[0] for column in list_table_features(source, "latest") if column.programme}
    for table in (records.table, records.schedule):
        headers = [] if table is None else find_course_headers(table, records.spec)
        if headers and not programme_headers.intersection(headers):
            return headers
    return []


def read_record_courses(source: RecordSource) -> pd.Categorical | None:
    """Return each record's course, or None if the records name none."""
    headers = list_course_headers(source)
    return join_course_columns([*map(source.records.get_column, headers)]) if headers else None


def join_course_columns(columns: list[TextColumn]) -> pd.Categorical:
    """Return the course that `columns` name together. It is missing where one has a marker such as "N/A"."""
    courses = concatenate_columns(columns).to_categorical()
    for column in columns:
        courses[~column.is_filled] = None
    return courses


def read_row_courses(cohort: Cohort) -> pd.Categorical | None:
    """Return the course of each row of a cohort of enrolments, or None unless an id or a records key names one."""
    layout = cohort.layout
    record_keys = [name for records in cohort.records.values() for name in records.spec.keys.values()]
    names = [
        name
        for name in (*layout.ids[1:], *record_keys)
        if name in cohort.text_columns
        and name not in layout.ids[:1]
        and layout.get_column(name).role != "intake"
        and matches_keyword(name, "course")
        and not matches_keyword(name, "period", "date", "student")
    ]
    return join_course_columns([cohort.text_columns[names[0]]]) if names else None
