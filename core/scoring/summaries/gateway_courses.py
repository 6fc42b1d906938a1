"""The early courses that most students fail or withdraw from, and how many leave after each. These are associations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...dataset.linkage.timeline import compute_days_since_start
from ...dataset.values.grade_scale import get_counted_result
from ...findings import MIN_GROUP_SIZE
from ..courses.transcripts import CourseTable, find_course_table
from .attendance import Attendance
from .results import GatewayCourse, GatewaySummary

_MAX_YEAR_OF_STUDY = 2
_MAX_COURSES = 8


@dataclass(frozen=True, eq=False)
class FinalOutcomes:
    """`is_at_risk` is 1, 0 or NaN for each cohort row, and `verb` describes the at-risk outcome."""

    is_at_risk: np.ndarray
    verb: str


def summarize_gateway_courses(attendance: Attendance, outcomes: FinalOutcomes | None = None) -> GatewaySummary | None:
    """Return the courses of the latest intakes, or None unless graded course records have enough students.

    Without `outcomes`, a student left if they are neither enrolled a year after the course nor graduated by then.
    """
    if (table := find_course_table(attendance.cohort)) is None:
        return None
    courses = table.course.take(table.records.rows).to_categorical()
    attempts = _read_first_attempts(attendance, table, courses.codes)
    students = attempts["student"].to_numpy()
    if outcomes:
        attempts["left"] = outcomes.is_at_risk[attendance.rows[students]]
    else:
        later_terms = attempts["term"].to_numpy() + attendance.cohort.layout.terms_per_year
        is_retained = attendance.is_retained[students, later_terms.clip(max=attendance.is_retained.shape[1]) - 1]
        attempts["left"] = np.where(later_terms <= attendance.observed_terms[students], ~is_retained, np.nan)
    attempts = attempts.dropna(subset="left")
    has_attempt = np.bincount(attempts["student"], minlength=len(attendance.rows)) > 0
    is_recent = np.isin(attendance.intakes.codes, attendance.select_recent_intakes(has_attempt))
    attempts = attempts[is_recent[attempts["student"].to_numpy()]]
    counts = attempts.assign(students=1, failed_and_left=attempts["left"] * attempts["failed"]).groupby("course").sum()
    counts = counts[np.minimum(counts["failed"], counts["students"] - counts["failed"]) >= MIN_GROUP_SIZE]
    results = [
        GatewayCourse(
            name=str(courses.categories[code]),
            student_count=int(row["students"]),
            failed_count=int(row["failed"]),
            leaving_rate_after_failing=_compute_rate(row["failed_and_left"], row["failed"]),
            leaving_rate_after_passing=_compute_rate(
                row["left"] - row["failed_and_left"], row["students"] - row["failed"]
            ),
        )
        for code, row in counts.nlargest(_MAX_COURSES, "failed").to_dict("index").items()
    ]
    verb = outcomes.verb if outcomes else "left within a year"
    return GatewaySummary(outcome_verb=verb, courses=results) if results else None


def _read_first_attempts(attendance: Attendance, table: CourseTable, course_codes: np.ndarray) -> pd.DataFrame:
    """Return `student` (an index into `attendance.rows`), `course`, `term` and `failed` of attempts with a result."""
    cohort, records = attendance.cohort, table.records
    aggregator, terms_per_year = cohort.aggregators[records.spec.name], cohort.layout.terms_per_year
    failed, has_result = np.zeros(len(course_codes), bool), np.zeros(len(course_codes), bool)
    for column in filter(get_counted_result, table.failure_columns):
        values = aggregator.read_values(column)
        failed |= values.find_counted(column)[0]
        has_result |= ~np.isnan(values.numbers) | values.grades.has_result("pass")
    days = compute_days_since_start(
        records.time, "term", cohort.start, records.cohort_rows, records.spec.seasons, terms_per_year
    )
    terms = np.ceil(days * terms_per_year / 365)
    students = pd.Index(attendance.rows).get_indexer(records.cohort_rows)
    is_early = (terms >= 1) & (terms <= _MAX_YEAR_OF_STUDY * terms_per_year)
    is_selected = is_early & (students >= 0) & (course_codes >= 0) & (failed | has_result)
    columns = {"student": students, "course": course_codes, "term": terms, "failed": failed}
    attempts = pd.DataFrame({name: values[is_selected].astype(np.int32) for name, values in columns.items()})
    # A lecture and its lab may share a name and a term. Failing either counts.
    return attempts.sort_values(["term", "failed"], ascending=[True, False]).drop_duplicates(["student", "course"])


def _compute_rate(count: float, total: float) -> float | None:
    return count / total if min(count, total - count) >= MIN_GROUP_SIZE else None
