"""Converts course records to transcripts: one row for each course that a student took or plans to take."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.features.aggregation import RecordAggregator
from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ColumnSpec
from ...dataset.linkage.joins import align_zero_padding, normalize_join_keys
from ...dataset.linkage.records import Records
from ...dataset.linkage.timeline import StartTimes, parse_ordinals
from ...ingestion.table import TextColumn, concatenate_columns

_MIN_DISTINCT_COURSES = 5


@dataclass(frozen=True, eq=False)
class Transcripts:
    """`rows` has the columns `student`, `term`, `course`, `grade` and `passed` (NaN until there is a result).

    It includes students outside the cohort. `students` has the student key of each cohort row.
    """

    rows: pd.DataFrame
    students: np.ndarray

    def merge_students(self, other: Transcripts) -> Transcripts:
        """Return a copy with the rows of the students who appear only in `other`."""
        additional_rows = other.rows[~other.rows["student"].isin(self.rows["student"].unique())]
        return replace(self, rows=pd.concat([self.rows, additional_rows], ignore_index=True))


@dataclass(frozen=True, eq=False)
class CourseTable:
    """Term records with a row for each course. `course` has a value for each row of the table, linked or not."""

    records: Records
    student_header: str
    course: TextColumn
    grade_header: str
    failure_columns: list[ColumnSpec]


def read_transcripts(cohort: Cohort) -> Transcripts | None:
    """Return the transcripts, or None if `cohort` has no `CourseTable`."""
    if (table := find_course_table(cohort)) is None:
        return None
    row_indices = np.arange(len(table.records.table))
    records = replace(table.records, cohort_rows=row_indices, rows=row_indices)
    student = records.get_column(table.student_header)
    return _build_transcripts(cohort, records, student, table.course, table.grade_header, table.failure_columns)


def find_course_table(cohort: Cohort) -> CourseTable | None:
    """Return None unless term records have a course, a grade and a failure rule in the layout."""
    for name, records in cohort.records.items():
        aggregates = [column for column in cohort.layout.columns if column.table == name]
        grade = next(
            (
                column.operands[0]
                for column in aggregates
                if column.formula in ("mean", "below") and matches_keyword(column.operands[0], "grade")
            ),
            None,
        )
        failure_columns = [
            column
            for column in aggregates
            if column.formula in ("below", "matching", "withdrawn") and not matches_keyword(column.name, "absent")
        ]
        student_key = next(
            (record_key for record_key, key in records.spec.keys.items() if key in cohort.layout.ids[:1]), None
        )
        is_graded = records.spec.unit == "term" and failure_columns
        if is_graded and grade and student_key and (course := _find_course_column(records)):
            return CourseTable(records, student_key, course, grade, failure_columns)
    return None


def _find_course_column(records: Records) -> TextColumn | None:
    """Return the subject and number columns concatenated, or else the course code or name column."""
    columns = [column for column in records.table.columns.values() if column.name not in records.spec.time]
    subject, number = (
        next((column for column in columns if matches_keyword(column.name, part)), None)
        for part in ("subject", "course_number")
    )
    if subject and number:
        return concatenate_columns([subject, number])
    candidates = [
        column
        for column in columns
        if matches_keyword(column.name, "course")
        and not matches_keyword(column.name, "grade", "credits", "date", "term")
    ]
    candidates = [column for column in candidates if len(column.unique_values) >= _MIN_DISTINCT_COURSES]
    return max(
        candidates, key=lambda column: (matches_keyword(column.name, "name"), len(column.unique_values)), default=None
    )


def _build_transcripts(
    cohort: Cohort,
    records: Records,
    student: TextColumn,
    course: TextColumn,
    grade: str,
    failure_columns: list[ColumnSpec],
) -> Transcripts:
    layout, time = cohort.layout.copy_with(checkpoint=None), records.time
    terms = time.terms if records.spec.seasons else parse_ordinals(time, layout.terms_per_year)
    # Treat each row as a separate student, so that the layout's grade and failure rules apply as for features.
    aggregator = RecordAggregator(records, layout, StartTimes(terms=terms), {}, np.zeros(len(terms), int))
    failed = np.any([np.asarray(aggregator.compute_feature(column)) > 0 for column in failure_columns], axis=0)
    grade_values = aggregator.read_values(ColumnSpec(name=grade, formula="mean", operands=[grade]))
    grades = grade_values.numbers
    has_result = failed | ~np.isnan(grades) | grade_values.grades.has_result("pass")
    ids = cohort.id_columns[0]
    rows = pd.DataFrame(
        {
            "student": student.expand_to_rows(normalize_join_keys(align_zero_padding(student, ids)), None),
            "term": terms,
            "course": np.asarray(course.to_categorical(), object),
            "grade": grades,
            "passed": np.where(has_result, ~failed, np.nan),
        }
    ).dropna(subset=["student", "term", "course"])
    # A lecture and its lab may share a name: keep the row that has a result.
    rows = rows.sort_values("passed", kind="stable").drop_duplicates(["student", "term", "course"])
    return Transcripts(rows, ids.expand_to_rows(normalize_join_keys(ids), None))
