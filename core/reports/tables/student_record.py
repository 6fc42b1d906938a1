"""A student's academic record as tables of text, and the sentence that summarizes each."""

from collections.abc import Sequence

import pandas as pd

from ...errors import pluralize
from ...scoring.records.student_record import CourseResult, CourseStatus, StudentRecord, WorkItem, WorkStatus

_RESULT_LABELS: dict[int, str] = {
    CourseStatus.PASSED: "Passed",
    CourseStatus.FAILED: "Failed",
    CourseStatus.WITHDRAWN: "Withdrew",
}


def format_number(value: float | None) -> str:
    return "" if value is None else f"{value:g}"


def _drop_empty_columns(rows: list[dict[str, str]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def describe_latest_term(record: StudentRecord) -> str:
    """Return the latest main term's grade and credits, beside the programme's means. `record` must have a term."""
    terms = [term for term in record.terms if term.grade is not None or term.earned is not None] or record.terms
    term = next((term for term in reversed(terms) if term.number), terms[-1])
    means, noun, parts = record.get_programme_means(term), record.credit_label.lower(), []
    if term.grade is not None:
        comparison = "" if means.grade is None else f" (programme: {means.grade:g})"
        label = record.grade_label if record.grade_label.isupper() else record.grade_label.lower()
        parts.append(f"{label} {term.grade:g}{comparison}")
    if term.earned is not None:
        total = "" if term.attempted is None else f" of {term.attempted:g}"
        parts.append(f"{term.earned:g}{total} {noun} passed")
    elif term.attempted is not None:
        parts.append(f"{term.attempted:g} {noun} taken")
    return f"{term.label}: {', '.join(parts) or 'no results yet'}."


def build_term_table(record: StudentRecord) -> pd.DataFrame:
    """Return a row for each term, newest first."""
    rows = [
        {
            "Term": term.label,
            record.grade_label: format_number(term.grade),
            "Programme's": format_number(record.get_programme_means(term).grade),
            f"{record.credit_label} taken": format_number(term.attempted),
            "Passed": format_number(term.earned),
            "Programme's passed": format_number(record.get_programme_means(term).earned),
        }
        for term in reversed(record.terms)
    ]
    return _drop_empty_columns(rows)


def build_course_table(results: Sequence[CourseResult], *, include_term: bool) -> pd.DataFrame:
    rows = [
        {
            "Term": result.term if include_term else "",
            "Course": result.course,
            "Credits": format_number(result.credits),
            "Grade": result.grade,
            "Result": _RESULT_LABELS.get(result.status, ""),
        }
        for result in results
    ]
    return _drop_empty_columns(rows)


def describe_work(record: StudentRecord) -> str:
    missed_count = len(record.missed_work)
    late_count = sum(item.status == WorkStatus.LATE for item in record.work)
    if not any(item.due for item in record.work):
        return f"{pluralize(len(record.work), 'mark')} so far."
    late_text = f" ({late_count} late)" if late_count else ""
    return f"{missed_count or 'None'} missed, and {len(record.work) - missed_count or 'none'} handed in{late_text}."


def build_work_table(items: Sequence[WorkItem], *, include_course: bool) -> pd.DataFrame:
    rows = [
        {
            "Course": item.course if include_course else "",
            "Work": item.name,
            "Due": item.due,
            "Handed in": "Missed"
            if item.status == WorkStatus.MISSED
            else item.submitted + ", late" * (item.status == WorkStatus.LATE),
            "Mark": item.mark,
        }
        for item in items
    ]
    return _drop_empty_columns(rows)
