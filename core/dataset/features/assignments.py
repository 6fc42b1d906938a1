"""The work that each student was set, and which of it they had handed in by their as-of time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...ingestion.table import TextColumn
from ..layout.schema import ColumnSpec
from ..linkage.joins import factorize_keys, find_all_matches
from ..linkage.timeline import compute_group_min
from .classmates import MIN_CLASS_SIZE, get_peer_codes
from .record_source import RecordSource, combine_codes, parse_weights
from .record_window import DECIMALS, RecordWindow


@dataclass(frozen=True, eq=False)
class Assignments:
    """Each array has an item for each piece of work that a student was set.

    `schedule_rows` is None if each record has its own due time. The assignments are then the records.
    """

    source: RecordSource
    cohort_rows: np.ndarray
    due_days: np.ndarray
    schedule_rows: np.ndarray | None
    is_due_before_start: np.ndarray

    @classmethod
    def from_source(cls, source: RecordSource, due_header: str) -> Self:
        records = source.records
        if due_header in records.table or records.schedule is None:
            return cls(source, records.cohort_rows, source.read_due_days(due_header), None, np.zeros(0, bool))
        keys = {header: name for header, name in records.spec.keys.items() if header in records.schedule}
        if keys:
            key_codes = factorize_keys(
                [source.text_columns[name] for name in keys.values()], [records.schedule[header] for header in keys]
            )
        else:
            key_codes = np.zeros(source.row_count, int), np.zeros(len(records.schedule), int)
        cohort_rows, schedule_rows = find_all_matches(*key_codes)
        days = source.convert_to_days(records.schedule[due_header].take(schedule_rows), cohort_rows)
        # A schedule with calendar dates also lists the assignments of earlier intakes.
        is_due_before_start = (days < 0) & (records.spec.unit == "date")
        return cls(source, cohort_rows, np.where(is_due_before_start, np.nan, days), schedule_rows, is_due_before_start)

    @cached_property
    def submission_days(self) -> np.ndarray:
        """The day of the first submission, or NaN if there is none."""
        records = self.source.records
        if self.schedule_rows is None or records.schedule is None or records.schedule_rows is None:
            return self.source.days
        item_count, record_items = len(records.schedule), records.schedule_rows[records.rows]
        keys = pd.Index(self.cohort_rows.astype(np.int64) * item_count + self.schedule_rows)
        indices = keys.get_indexer(records.cohort_rows.astype(np.int64) * item_count + record_items)
        is_matched = (indices >= 0) & (record_items >= 0)
        return compute_group_min(indices[is_matched], self.source.days[is_matched], len(keys))

    def get_column(self, header: str) -> TextColumn:
        """Return a column that describes the assignments. Raises `InputError` if their table lacks it."""
        records = self.source.records
        if self.schedule_rows is None or records.schedule is None:
            return records.get_column(header)
        return records.schedule[header].take(self.schedule_rows)

    def get_weights(self, header: str) -> np.ndarray:
        """Return each assignment's weight. Raises `InputError` if their table lacks `header`."""
        records = self.source.records
        if self.schedule_rows is None or records.schedule is None:
            return self.source.read_weights(header)
        return parse_weights(records.schedule[header])[self.schedule_rows]

    def get_item_codes(self, column: ColumnSpec) -> np.ndarray:
        if self.schedule_rows is not None:
            return self.schedule_rows
        return self.source.get_item_codes(column) if column.within else self._due_day_codes

    @cached_property
    def _due_day_codes(self) -> np.ndarray:
        return combine_codes(self.due_days)


@dataclass(frozen=True, eq=False)
class AssignmentWindow:
    """The assignments at `indices`, which count and belong to the students of `window`, at their as-of times."""

    window: RecordWindow
    assignments: Assignments
    column: ColumnSpec
    indices: np.ndarray
    students: np.ndarray

    @classmethod
    def from_window(cls, window: RecordWindow, assignments: Assignments, column: ColumnSpec) -> Self:
        """Select the work that was due or, from a schedule, all of it, other than work of weight 0."""
        students = window.expand_to_cohort(np.arange(window.student_count), -1)[assignments.cohort_rows]
        is_selected = students >= 0
        if column.weight:
            is_selected &= assignments.get_weights(column.weight) > 0
        if assignments.schedule_rows is None:
            # A row for work that is not due yet may exist only because the work was handed in later.
            is_selected &= assignments.due_days <= window.expand_to_cohort(window.as_of_days)[assignments.cohort_rows]
        indices = np.flatnonzero(is_selected)
        return cls(window, assignments, column, indices, students[indices])

    @cached_property
    def is_due(self) -> np.ndarray:
        return self.assignments.due_days[self.indices] <= self.window.as_of_days[self.students]

    @cached_property
    def is_submitted(self) -> np.ndarray:
        return self.assignments.submission_days[self.indices] <= self.window.as_of_days[self.students]

    @cached_property
    def is_missed(self) -> np.ndarray:
        return self.is_due & ~self.is_submitted

    @cached_property
    def is_outstanding(self) -> np.ndarray:
        """Mask of the work that is not handed in, whether or not it is due."""
        if self.assignments.schedule_rows is None:
            return ~self.is_submitted
        return ~self.is_submitted & ~self.assignments.is_due_before_start[self.indices]

    @cached_property
    def submitted_shares(self) -> np.ndarray:
        """The share of the class that had handed in each assignment, or NaN in a class that is too small."""
        items = self.assignments.get_item_codes(self.column)[self.indices]
        classes = pd.factorize(get_peer_codes(self.window)[self.students] * (items.max(initial=0) + 1) + items)[0]
        sizes = np.bincount(classes)
        return np.where(sizes >= MIN_CLASS_SIZE, np.bincount(classes, self.is_submitted) / sizes, np.nan)[classes]

    def compute_sum(self, values: np.ndarray) -> np.ndarray:
        """Return each student's sum of `values`, which is NaN if one of them is."""
        return np.round(np.bincount(self.students, values, self.window.student_count).astype(float), DECIMALS)

    def count_missed(self) -> np.ndarray:
        """Return the number of pieces of work that were due and not handed in."""
        counts, source = self.compute_sum(self.is_missed), self.window.source
        is_dated_schedule = source.records.spec.unit == "date" and self.assignments.schedule_rows is not None
        if not is_dated_schedule or self.column.weight or self.column.within:
            return counts
        # Stored models deduct submitted work that was due before the student's start. `within` marks later layouts.
        return counts - self.compute_sum(self.is_submitted & self.assignments.is_due_before_start[self.indices])

    def compute_missed_share(self) -> np.ndarray:
        """Return the share of the due work, by weight, that is missed. It is 0 while nothing is due."""
        weights = self.assignments.get_weights(self.column.weight)[self.indices] if self.column.weight else 1.0
        due_totals = self.compute_sum(self.is_due * weights)
        shares = self.compute_sum(self.is_missed * weights) / np.where(due_totals > 0, due_totals, 1)
        return np.round(shares, DECIMALS)

    def compute_backlog(self) -> np.ndarray:
        """Return the work not handed in, with each piece counted by the share of the class that had handed it in."""
        return self.compute_sum(self.submitted_shares * self.is_outstanding)
