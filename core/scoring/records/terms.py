"""Term results, course results and current courses, from records by term or from a cohort's columns for each term.

Every frame has `row`, the cohort row, followed by the fields of its tuple in `student_record`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.features.record_source import combine_codes
from ...dataset.features.record_window import RecordWindow
from ...dataset.keywords import matches_keyword
from ...dataset.layout.checkpoint import compute_term_end_day
from ...dataset.layout.schema import ColumnSpec
from ...dataset.values.grade_scale import MAX_GRADE_POINTS, get_counted_result
from ...ingestion.table import build_categorical
from .columns import (
    build_value_spec,
    find_credit_headers,
    find_grade_column,
    list_course_headers,
    list_table_features,
    read_record_courses,
)
from .student_record import CourseStatus, TermMeans

TERM_VALUE_NAMES = list(TermMeans._fields)
_GPA_LABEL, _AVERAGE_LABEL = "GPA", "Grade average"


@dataclass(frozen=True, eq=False)
class TermTable:
    frame: pd.DataFrame
    grade_label: str
    credit_label: str = "Credits"


class TermRecords:
    """Reads `window`, which holds records by term. Unless noted, an array has an item for each record in it."""

    def __init__(self, window: RecordWindow) -> None:
        self._window, self._source, self._indices = window, window.source, window.indices
        self._rows = window.cohort_rows[window.students]
        self._grade_column = find_grade_column(window.source)
        self._attempted_header, self._earned_header = find_credit_headers(window.source)
        time = self._source.records.time
        self._term_keys = (time.terms if self._source.records.spec.seasons else self._source.days)[self._indices]

    def _read_numbers(self, header: str | None) -> np.ndarray:
        if header is None:
            return np.full(len(self._indices), np.nan)
        return self._source.read_values(build_value_spec(header)).numbers[self._indices]

    @cached_property
    def _grades(self) -> np.ndarray:
        if self._grade_column is None:
            return np.full(len(self._indices), np.nan)
        return self._source.read_values(self._grade_column).numbers[self._indices]

    @cached_property
    def _is_term_average(self) -> bool:
        return self._grade_column is not None and matches_keyword(self._grade_column.operands[0], "average")

    @cached_property
    def _courses(self) -> pd.Categorical | None:
        """The course of every linked record. With one record for each term, a column such as "class" names none."""
        headers = list_course_headers(self._source)
        if not headers or self._is_term_average:
            return None
        if len(headers) == 1 and not matches_keyword(headers[0], "course_word"):
            records = self._source.records
            if combine_codes(records.cohort_rows, records.time.codes).max(initial=-1) + 1 == len(records.rows):
                return None
        return read_record_courses(self._source)

    @cached_property
    def _statuses(self) -> np.ndarray:
        if self._grade_column is None or self._is_term_average:
            return np.full(len(self._indices), CourseStatus.NO_RESULT)
        grades = self._source.read_values(self._grade_column).grades
        masks = {"fail": grades.has_result("fail"), "withdrawal": grades.has_result("withdrawal")}
        has_failure_rule = False
        for column in list_table_features(self._source, "below", "matching", "withdrawn"):
            if (result := get_counted_result(column)) in masks:
                masks[result] = masks[result] | self._source.find_counted(column)[0]
                has_failure_rule |= result == "fail"
        is_graded = ~np.isnan(self._grades)
        is_passed = grades.has_result("pass")[self._indices] | (is_graded & has_failure_rule)
        return np.select(
            [masks["withdrawal"][self._indices], masks["fail"][self._indices], is_passed, is_graded],
            [CourseStatus.WITHDRAWN, CourseStatus.FAILED, CourseStatus.PASSED, CourseStatus.GRADED],
            CourseStatus.NO_RESULT,
        )

    @cached_property
    def _term_numbers(self) -> np.ndarray:
        return np.ceil(self._window.days * self._source.layout.terms_per_year / 365)

    @cached_property
    def _term_labels(self) -> pd.Categorical:
        records = self._source.records
        if records.spec.seasons:
            codes, texts = records.time.codes[self._indices], records.time.unique_values.tolist()
        else:
            codes, numbers = pd.factorize(self._term_numbers)
            texts = [f"{number:g}" for number in numbers]
        return build_categorical(codes, [text if any(map(str.isalpha, text)) else f"Term {text}" for text in texts])

    def _compute_earned_credits(self, attempted: np.ndarray) -> np.ndarray:
        if self._earned_header:
            return self._read_numbers(self._earned_header)
        is_decided = ~np.isin(self._statuses, (CourseStatus.NO_RESULT, CourseStatus.GRADED))
        is_passed = self._statuses == CourseStatus.PASSED
        for column in list_table_features(self._source, "earned")[:1]:
            is_passed, is_undecided = (mask[self._indices] for mask in self._source.find_passes(column))
            is_decided = ~is_undecided
        return np.where(is_decided, attempted * is_passed, np.nan)

    def _get_grade_weights(self, attempted: np.ndarray) -> np.ndarray | None:
        """The layout's own average keeps its weights, so that it has one value on every screen."""
        column = self._grade_column
        if column is not None and column.table is not None:
            return self._source.read_weights(column.weight)[self._indices] if column.weight else None
        return np.where(attempted >= 0, attempted, 1.0) if self._attempted_header else None

    def build_terms(self) -> TermTable | None:
        """Return each student's terms, or None if the records have neither grades nor credits."""
        if not (self._grade_column or self._attempted_header or self._earned_header):
            return None
        attempted = self._read_numbers(self._attempted_header)
        weights = self._get_grade_weights(attempted)
        graded_weights = ~np.isnan(self._grades) * (1.0 if weights is None else weights)
        values = pd.DataFrame(
            {
                "points": self._grades * graded_weights,
                "weight": graded_weights,
                "attempted": attempted,
                "earned": self._compute_earned_credits(attempted),
            }
        )
        key_codes, keys = pd.factorize(self._term_keys, sort=True)
        group_keys = self._rows.astype(np.int64) * len(keys) + key_codes
        first_indices = np.unique(group_keys, return_index=True)[1]
        totals = values.groupby(group_keys).sum(min_count=1).reset_index(drop=True)
        is_short = self._source.is_short_session[self._indices[first_indices]]
        frame = pd.DataFrame(
            {
                "row": self._rows[first_indices],
                "label": self._term_labels[first_indices],
                "number": np.where(is_short, np.nan, self._term_numbers[first_indices]),
                "grade": totals["points"] / totals["weight"].where(totals["weight"] > 0),
                "attempted": totals["attempted"],
                "earned": totals["earned"],
            }
        )
        is_gpa = (self._is_term_average or weights is not None) and not (frame["grade"] > MAX_GRADE_POINTS).any()
        return TermTable(frame, _GPA_LABEL if is_gpa else _AVERAGE_LABEL)

    def build_course_results(self) -> pd.DataFrame | None:
        """Return each student's courses in term order, or None unless the records have courses and grades."""
        if self._courses is None or self._grade_column is None:
            return None
        frame = pd.DataFrame(
            {
                "row": self._rows,
                "term": self._term_labels,
                "course": self._courses[self._indices],
                "grade": self._source.read_values(self._grade_column).text_column.to_categorical()[self._indices],
                "credits": self._read_numbers(self._attempted_header),
                "status": self._statuses,
            }
        )
        # Sorted by course too, so that an export in another order has the same chunks.
        course_ranks = np.argsort(np.argsort(self._courses.categories))
        course_order = np.append(course_ranks, -1)[self._courses.codes[self._indices]]
        return frame.iloc[np.lexsort((course_order, self._term_keys))].dropna(subset="course")

    def build_current_courses(self) -> pd.DataFrame | None:
        """Return the `row` and `course` of the main term that each as-of time is in, without withdrawals."""
        if self._courses is None:
            return None
        window, source = self._window, self._source
        end_days = compute_term_end_day(np.maximum(window.term_numbers, 1), source.layout.terms_per_year)
        record_rows = source.records.cohort_rows
        is_current = np.isclose(source.days, window.expand_to_cohort(end_days)[record_rows])
        is_current &= ~source.is_short_session
        is_current[self._indices[self._statuses == CourseStatus.WITHDRAWN]] = False
        return pd.DataFrame({"row": record_rows[is_current], "course": self._courses[is_current]})


def read_term_columns(cohort: Cohort, rows: np.ndarray) -> TermTable | None:
    """Return the terms of `rows` from columns that are known at a term up to the checkpoint, or None without any."""
    layout = cohort.layout
    columns: dict[tuple[int, str], ColumnSpec] = {}
    for column in layout.columns:
        unit, _, number = (column.known_at or "").partition(":")
        is_readable = column.name in cohort.text_columns and column.kind == "number" and column.role == "input"
        is_known = layout.convert_to_day(column.known_at) <= layout.convert_to_day(layout.checkpoint)
        if unit == "term" and is_readable and is_known and (value_name := _classify_term_column(column)):
            columns.setdefault((int(number), value_name), column.copy_with(within_intake=False))
    if not columns:
        return None
    values = cohort.compute_values([*columns.values()]).iloc[rows]
    frames = []
    for term_number in sorted({number for number, _ in columns}):
        frame = pd.DataFrame({"row": rows, "label": f"Term {term_number}", "number": term_number})
        for name in TERM_VALUE_NAMES:
            spec = columns.get((term_number, name))
            frame[name] = values[spec.name].to_numpy() if spec else np.nan
        frames.append(frame.dropna(subset=TERM_VALUE_NAMES, how="all"))
    is_gpa = any("gpa" in column.title.lower() for column in columns.values())
    counts_courses = any(
        name != "grade" and matches_keyword(column.title, "course_word") for (_, name), column in columns.items()
    )
    return TermTable(
        pd.concat(frames), _GPA_LABEL if is_gpa else _AVERAGE_LABEL, "Courses" if counts_courses else "Credits"
    )


def _classify_term_column(column: ColumnSpec) -> str | None:
    """Return the field of `TermMeans` that `column` holds, or None."""
    title = column.title
    if column.sensitive or matches_keyword(title, "cumulative", "negation"):
        return None
    if matches_keyword(title, "grade"):
        return "grade" if matches_keyword(title, "average") else None
    if not matches_keyword(title, "credits", "course_word") or matches_keyword(title, "not_a_total"):
        return None
    return next((name for name in ("earned", "attempted") if matches_keyword(title, name)), None)
