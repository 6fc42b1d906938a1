"""One records table at the time for which alerts are raised, and the columns of it that the rules read."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dataset.cohort import Cohort
from ...dataset.features.aggregation import RecordAggregator
from ...dataset.features.classmates import list_course_columns
from ...dataset.features.record_window import RecordWindow
from ...dataset.layout.schema import ColumnSpec
from ...dataset.layout_inference.record_features import infer_record_features
from ...dataset.linkage.records import Records
from ...dataset.linkage.timeline import compute_group_max
from ...ingestion.parsers.dates import format_iso_date
from .facts import AlertFact, AlertKind

# A row of the cohort, and a fact about it.
type RowFact = tuple[int, AlertFact]
_KEY_LENGTH = 20


@dataclass(frozen=True, eq=False)
class RecordView:
    """`aggregator` is at the time of the alerts, which can be later than the model's checkpoint."""

    cohort: Cohort
    aggregator: RecordAggregator

    @property
    def window(self) -> RecordWindow:
        return self.aggregator.window

    @property
    def records(self) -> Records:
        return self.window.source.records

    def find_column(self, is_match: Callable[[ColumnSpec], bool]) -> ColumnSpec | None:
        """Return the first matching column of the layout, whatever its role, or else of those inferred anew."""
        return next(filter(is_match, self._iterate_columns()), None)

    def _iterate_columns(self) -> Iterator[ColumnSpec]:
        yield from self.layout_columns
        yield from self._inferred_columns

    @cached_property
    def layout_columns(self) -> list[ColumnSpec]:
        """The layout's columns that can be computed from this table."""
        records = self.records

        def is_present(header: str) -> bool:
            return header in records.table or (records.schedule is not None and header in records.schedule)

        return [
            column
            for column in self.cohort.layout.columns
            if column.table == records.spec.name
            and all(map(is_present, filter(None, (*column.operands, *column.within, column.weight))))
        ]

    @cached_property
    def _inferred_columns(self) -> list[ColumnSpec]:
        records, cohort = self.records, self.cohort
        if not len(records.rows):
            return []
        return infer_record_features(records.spec, records.table, records.schedule, cohort.file, cohort.layout.grades)

    @cached_property
    def covered_days(self) -> np.ndarray:
        """For each cohort row, the day of the table's last known record, of any student on the same calendar."""
        window, source = self.window, self.window.source
        last_days = window.expand_to_cohort(window.last_days)
        if self.records.spec.unit == "date" and source.start.dates is not None:
            return np.fmax.reduce(source.start.dates + last_days) - source.start.dates
        intakes = source.intakes.astype(int) + 1
        return compute_group_max(intakes, last_days, intakes.max() + 1)[intakes]

    @cached_property
    def _courses(self) -> np.ndarray:
        """Each cohort row's course, if the table's records belong to an enrolment and not to a student."""
        spec, cohort = self.records.spec, self.cohort
        names = [name for name in list_course_columns(cohort.layout, spec) if name in spec.keys.values()]
        columns = [cohort.text_columns[name].to_strings() for name in names] or [np.full(len(cohort), "")]
        return np.array([" ".join(filter(None, parts)) for parts in zip(*columns, strict=True)], object)

    @cached_property
    def _intake_names(self) -> np.ndarray:
        columns = self.cohort.get_text_columns_by_role("intake")
        return columns[0].to_strings() if columns else np.full(len(self.cohort), "", object)

    def format_day(self, row: int, day: float) -> str:
        """Return `day`, counted from the start of cohort row `row`, as a date if the records are dated."""
        start_dates = self.cohort.start.dates
        if self.records.spec.unit == "date" and start_dates is not None:
            return format_iso_date(start_dates[row] + day)
        return f"week {day / 7:g}" if self.records.spec.unit == "week" else f"day {day:g}"

    def build_fact(
        self, row: int, kind: AlertKind, identity: str, summary: str, value: float, course: str = ""
    ) -> RowFact:
        """Return a fact about cohort row `row`. `identity` distinguishes it within the student's course."""
        course = " ".join(filter(None, (self._courses[row], course)))
        # Without a calendar, a student who retakes a course has the same days again.
        has_calendar = self.records.spec.unit == "date" or self.records.spec.seasons
        parts = (kind.value, course, "" if has_calendar else self._intake_names[row], identity)
        key = hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:_KEY_LENGTH]
        return int(row), AlertFact(kind, key, course, summary, float(value))
