"""Marks, missed work and current courses, from records by day, week or date.

Every frame has `row`, the cohort row, followed by the fields of its tuple in `student_record`.
"""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from ...dataset.features.aggregation import RecordAggregator
from ...dataset.features.assignments import AssignmentWindow
from ...dataset.features.details import get_assignment_names, get_record_names
from ...dataset.layout.schema import ASSIGNMENT_MEASURES
from ...ingestion.parsers.dates import format_iso_date
from ...ingestion.table import build_categorical
from .columns import find_grade_column, join_course_columns, list_course_headers, list_table_features
from .student_record import WorkStatus


class CourseworkRecords:
    """Reads the records of `aggregator` up to its as-of times. `row_courses` is the course of each cohort row."""

    def __init__(self, aggregator: RecordAggregator, row_courses: pd.Categorical | None) -> None:
        self._aggregator, self._row_courses = aggregator, row_courses
        self._window, self._source = aggregator.window, aggregator.window.source
        self._as_of_days = self._window.expand_to_cohort(self._window.as_of_days)
        self._grade_column = find_grade_column(self._source)
        self._course_headers = list_course_headers(self._source) if row_courses is None else []

    def build_work(self) -> pd.DataFrame | None:
        """Return the work that was handed in or missed, with `day` to order it. None for a log without marks."""
        if self._assignment_window is not None:
            return self._build_assignments(self._assignment_window)
        late_columns = list_table_features(self._source, "late")
        if self._grade_column is None and not late_columns:
            return None
        indices = self._window.indices
        if not late_columns:
            indices = indices[self._read_marks(indices).codes >= 0]
        days = self._source.days[indices]
        due_days = np.full(len(indices), np.nan)
        if late_columns:
            due_days = self._source.read_due_days(late_columns[0].operands[0])[indices]
        rows = self._source.records.cohort_rows[indices]
        names = get_record_names(self._source.records, indices, self._list_item_headers())
        return self._build_frame(rows, self._read_courses(indices), names, due_days, days, self._read_marks(indices))

    def build_current_courses(self) -> pd.DataFrame | None:
        """Return the `row` and `course` of each record or due work within a term's length of the as-of time."""
        if not self._course_headers:
            return None
        source, window = self._source, self._window
        first_days = self._as_of_days - 365 / source.layout.terms_per_year
        record_rows = source.records.cohort_rows
        is_recent = np.zeros(len(record_rows), bool)
        is_recent[window.indices] = window.days >= first_days[record_rows[window.indices]]
        if (work := self._assignment_window) is not None and work.assignments.schedule_rows is None:
            due_days = work.assignments.due_days[work.indices]
            is_recent[work.indices] |= due_days >= first_days[record_rows[work.indices]]
        indices = np.flatnonzero(is_recent)
        return pd.DataFrame({"row": record_rows[indices], "course": self._read_courses(indices)})

    @cached_property
    def _assignment_window(self) -> AssignmentWindow | None:
        columns = list_table_features(self._source, *ASSIGNMENT_MEASURES)
        column = min(columns, key=lambda column: ASSIGNMENT_MEASURES.index(column.formula or ""), default=None)
        return self._aggregator.select_assignments(column) if column else None

    def _list_item_headers(self) -> tuple[str, ...]:
        columns = list_table_features(self._source, "mean", "lateness")
        return next((column.within for column in columns if column.within), ())

    def _read_courses(self, indices: np.ndarray) -> pd.Categorical:
        records = self._source.records
        if self._course_headers:
            return join_course_columns([records.get_column(header).take(indices) for header in self._course_headers])
        return self._get_row_courses(records.cohort_rows[indices])

    def _get_row_courses(self, rows: np.ndarray) -> pd.Categorical:
        return build_categorical(np.full(len(rows), -1), []) if self._row_courses is None else self._row_courses[rows]

    def _read_marks(self, indices: np.ndarray) -> pd.Categorical:
        """Return the text of the marks at `indices`, in which -1 is no record. A sentinel is no mark."""
        if self._grade_column is None or not len(self._source.days):
            return build_categorical(np.full(len(indices), -1), [])
        values = self._source.read_values(self._grade_column)
        column = values.text_column
        codes = np.where(column.is_filled & ~values.is_sentinel, column.codes, -1)
        return build_categorical(np.where(indices < 0, -1, codes[indices]), column.unique_values)

    def _build_assignments(self, work: AssignmentWindow) -> pd.DataFrame:
        assignments, records = work.assignments, self._source.records
        is_submitted = assignments.submission_days <= self._as_of_days[assignments.cohort_rows]
        # Where the feature is blank, the table does not cover the student, so no record is no evidence.
        missed_counts = self._aggregator.compute_feature(work.column.copy_with(formula="missed", relative=None))
        is_covered = ~np.isnan(np.asarray(missed_counts))
        missed_indices = work.indices[work.is_missed]
        is_selected = is_submitted.copy()
        is_selected[missed_indices] = is_covered[assignments.cohort_rows[missed_indices]]
        indices = np.flatnonzero(is_selected)
        rows = assignments.cohort_rows[indices]
        if assignments.schedule_rows is None:
            record_indices, courses = indices, self._read_courses(indices)
        else:
            record_indices = self._find_latest_records(rows, assignments.schedule_rows[indices])
            is_on_schedule = records.schedule is not None and all(map(records.schedule.get, self._course_headers))
            get_column = assignments.get_column if is_on_schedule else records.get_column
            columns = [
                get_column(header).take(indices if is_on_schedule else record_indices)
                for header in self._course_headers
                if is_on_schedule or len(records.rows)
            ]
            courses = join_course_columns(columns) if columns else self._get_row_courses(rows)
        days = np.where(is_submitted, assignments.submission_days, np.nan)[indices]
        marks = self._read_marks(np.where(is_submitted[indices], record_indices, -1))
        names = get_assignment_names(work, indices)
        return self._build_frame(rows, courses, names, assignments.due_days[indices], days, marks)

    def _find_latest_records(self, rows: np.ndarray, schedule_rows: np.ndarray) -> np.ndarray:
        """Return the index of the latest known record of each (row, schedule row) pair, or -1."""
        records, window = self._source.records, self._window
        assert records.schedule is not None and records.schedule_rows is not None
        indices = window.indices[np.argsort(window.days, kind="stable")]
        # The offset keeps the records that are not on the schedule (-1) apart from every item.
        key_count = len(records.schedule) + 1
        keys = records.cohort_rows[indices].astype(np.int64) * key_count + records.schedule_rows[records.rows[indices]]
        is_latest = ~pd.Index(keys).duplicated(keep="last")
        matches = pd.Index(keys[is_latest]).get_indexer(rows.astype(np.int64) * key_count + schedule_rows)
        return np.append(indices[is_latest], -1)[matches]

    def _build_frame(
        self,
        rows: np.ndarray,
        courses: pd.Categorical,
        names: np.ndarray,
        due_days: np.ndarray,
        submission_days: np.ndarray,
        marks: pd.Categorical,
    ) -> pd.DataFrame:
        conditions = [np.isnan(submission_days), submission_days > due_days]
        return pd.DataFrame(
            {
                "row": rows,
                "course": courses,
                "name": pd.Categorical(names),
                "due": self._format_days(rows, due_days),
                "submitted": self._format_days(rows, submission_days),
                "mark": marks,
                "status": np.select(conditions, [WorkStatus.MISSED, WorkStatus.LATE], WorkStatus.SUBMITTED),
                "day": np.where(np.isnan(due_days), submission_days, due_days),
            }
        )

    def _format_days(self, rows: np.ndarray, days: np.ndarray) -> pd.Categorical:
        unit, start_dates = self._source.records.spec.unit, self._source.start.dates
        if unit == "date" and start_dates is not None:
            # Rounded first, because subtracting and adding a start with a time of day is inexact.
            codes, dates = pd.factorize(np.floor(np.round(days + start_dates[rows], 6)))
            return build_categorical(codes, [*map(format_iso_date, dates)])
        codes, numbers = pd.factorize(np.floor(days))
        texts = [f"Week {math.ceil(day / 7)}" if unit == "week" else f"Day {day:.0f}" for day in numbers]
        return build_categorical(codes, texts)
