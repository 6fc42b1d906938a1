"""Lists the grade codes that a cohort's files hold, with the meaning under which each is read."""

from dataclasses import dataclass

import numpy as np

from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import TextColumn
from ..cohort import Cohort
from ..layout.schema import Grade
from .grade_scale import list_grade_headers, read_grades
from .reading import read_numbers


@dataclass(frozen=True)
class GradeUsage:
    """`grade` is None for an unrecognised code."""

    code: str
    grade: Grade | None
    cell_count: int


def list_grade_columns(cohort: Cohort) -> list[tuple[str | None, TextColumn]]:
    """Return each column of grades with the name of its records table, which is None for a column of the cohort."""
    columns: list[tuple[str | None, TextColumn]] = [
        (name, records.get_column(header))
        for name, records in cohort.records.items()
        for header in list_grade_headers(cohort.layout, name)
        if header in records.table
    ]
    return columns + [
        (None, cohort.text_columns[column.name])
        for column in cohort.layout.columns
        if column.letter_grades and column.kind == "category" and column.name in cohort.text_columns
    ]


def count_grade_codes(text_column: TextColumn, scale: dict[str, Grade]) -> list[GradeUsage]:
    """Return each code in `text_column` as `scale` reads it."""
    grades = read_grades(text_column, read_numbers(text_column), scale).grades
    values, counts = text_column.unique_values, text_column.value_counts
    return [GradeUsage(values.iloc[index], grade, int(counts[index])) for index, grade in grades.items()]


def list_grade_usage(cohort: Cohort) -> list[GradeUsage]:
    """Return the codes in every column of grades: unrecognised ones first, and then by descending points."""
    usage_by_key: dict[str, GradeUsage] = {}
    for _, text_column in list_grade_columns(cohort):
        for usage in count_grade_codes(text_column, cohort.layout.grades):
            key = normalize_category(usage.code)
            first = usage_by_key.get(key, GradeUsage(usage.code, usage.grade, 0))
            usage_by_key[key] = GradeUsage(first.code, first.grade, first.cell_count + usage.cell_count)
    return sorted(usage_by_key.values(), key=_get_sort_key)


def _get_sort_key(usage: GradeUsage) -> tuple[float, str, str]:
    if usage.grade is None:
        return -np.inf, "", usage.code
    return np.inf if usage.grade.points is None else -usage.grade.points, usage.grade.result, usage.code
