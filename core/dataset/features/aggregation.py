"""Features aggregated from records at each row's as-of time. Later records are filtered out before aggregation."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...ingestion.table import TextColumn
from ..layout.checkpoint import EVERY_TERM
from ..layout.schema import ASSIGNMENT_MEASURES, ColumnSpec, Layout
from ..linkage.records import Records
from ..linkage.timeline import StartTimes, check_calendar, compute_group_max, compute_group_min
from ..values.record_values import RecordValues
from .assignments import Assignments, AssignmentWindow
from .classmates import compare_students
from .measures import compute_latest_category, compute_measure
from .record_source import RecordSource
from .record_window import RecordWindow

# A smaller intake may have no records by chance, so it is no evidence that the export is truncated.
_MIN_INTAKE_SIZE = 20


class RecordAggregator:
    """Computes per-student features from one records table.

    `as_of_days` has each row's as-of time, in days since its start: NaN for a student who is not enrolled, whose
    features are missing. It defaults to the layout's checkpoint. `last_days` has the day of each student's last record,
    and `intake_last_days` that of the last in their intake. Both include later records, so no feature may use them.
    """

    def __init__(
        self,
        records: Records,
        layout: Layout,
        start: StartTimes,
        text_columns: Mapping[str, TextColumn],
        intakes: np.ndarray,
        as_of_days: np.ndarray | None = None,
    ) -> None:
        self._records, self._layout, self._intakes, self._row_count = records, layout, intakes, len(intakes)
        self._assignments_by_header: dict[str, Assignments] = {}
        if records.spec.seasons:
            check_calendar(records.time, records.spec.seasons)
        self._source = RecordSource(records, layout, start, text_columns, intakes)
        days = self._source.days
        due_columns = (
            column.operands[0]
            for column in layout.columns
            if column.table == records.spec.name and column.formula in ASSIGNMENT_MEASURES
        )
        self._due_column = next(due_columns, None)
        # If each row has its own due date, a missing time means that the work was not submitted.
        self.undated_count = 0 if self._due_column and self._due_column in records.table else int(np.isnan(days).sum())
        self.last_days = compute_group_max(records.cohort_rows, days, self._row_count)
        self.intake_last_days = compute_intake_last_days(self.last_days, intakes)
        if as_of_days is None:
            as_of_days = np.full(self._row_count, layout.convert_to_day(layout.checkpoint))
        self._cutoff_days = as_of_days

    def select_as_of(self, as_of_days: np.ndarray) -> Self:
        """Return an aggregator at other as-of times, which shares the parsed records with this one.

        Every `cached_property` is computed anew, so state that all as-of times share must be set in `__init__`.
        """
        aggregator = copy.copy(self)
        aggregator.clear_cache()
        aggregator._cutoff_days = as_of_days
        return aggregator

    def clear_cache(self) -> None:
        """Discard the window and every other `cached_property`, which are computed again on access."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)

    @cached_property
    def _as_of_days(self) -> np.ndarray:
        return np.where(np.isinf(self._cutoff_days), self.intake_last_days, self._cutoff_days)

    @cached_property
    def window(self) -> RecordWindow:
        """The records up to the as-of time of each student who has one."""
        return RecordWindow.from_cutoffs(self._source, self._cutoff_days, self._as_of_days)

    @cached_property
    def is_truncated(self) -> np.ndarray:
        """Mask of the students whose intake's records end clearly before their as-of time."""
        days = self._cutoff_days
        is_checked = np.isfinite(days) & (days > 0)
        if self._records.spec.unit == "term":
            return is_checked & ~(self.intake_last_days + 365 / self._layout.terms_per_year > days + 1)
        min_last_day = np.minimum(days - 7, 0.75 * days)
        is_covered = ~is_checked | (self.intake_last_days >= min_last_day)
        if self._due_column and not is_covered.all():
            # A period without records is no evidence of truncation if no work is due in it.
            assignments = self._get_assignments(self._due_column)
            cohort_rows, due_days = assignments.cohort_rows, assignments.due_days
            later_due_days = np.where(due_days > self.intake_last_days[cohort_rows], due_days, np.nan)
            is_covered |= compute_group_min(cohort_rows, later_due_days, self._row_count) > min_last_day
        return ~is_covered

    def has_work_due(self, grace_days: float) -> np.ndarray | None:
        """Return the mask of the students with work due `grace_days` before their as-of time. None if unscheduled."""
        if self._due_column is None or (assignments := self._get_assignments(self._due_column)).schedule_rows is None:
            return None
        first_due_days = compute_group_min(assignments.cohort_rows, assignments.due_days, self._row_count)
        return first_due_days + grace_days <= self._as_of_days

    @cached_property
    def _is_blank(self) -> np.ndarray:
        """Mask of the students whose features are missing: they have no snapshot, or the table does not cover it."""
        has_snapshot = ~np.isnan(self._cutoff_days)
        if not self._layout.is_rolling:
            return ~has_snapshot | self.is_truncated
        # `is_truncated` depends on later records. Here the table covers an intake from its first record on.
        groups = self._intakes.astype(int) + 1
        sizes = np.bincount(groups, has_snapshot)
        has_records = (
            np.bincount(groups[self.window.cohort_rows[self.window.record_counts > 0]], minlength=len(sizes)) > 0
        )
        return ~has_snapshot | ((sizes >= _MIN_INTAKE_SIZE) & ~has_records)[groups]

    def compute_feature(self, column: ColumnSpec) -> np.ndarray | pd.Categorical:
        """Return the values of `column`, which are missing without a snapshot or where the table does not cover it."""
        if column.formula == "stage":
            if self._layout.checkpoint == EVERY_TERM:
                return np.ceil(self._as_of_days * self._layout.terms_per_year / 365)
            return np.floor(self._as_of_days / 7)
        if column.kind == "category":
            codes = self._expand_values(compute_latest_category(self.window, column))
            dtype = self._source.read_categories(column).dtype
            return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), dtype=dtype)
        if column.formula in ASSIGNMENT_MEASURES:
            return self._expand_values(self._compute_assignment_measure(column))
        return self._expand_values(compute_measure(self.window, column))

    def _expand_values(self, values: np.ndarray) -> np.ndarray:
        expanded = self.window.expand_to_cohort(values)
        expanded[self._is_blank] = np.nan
        return expanded

    def _compute_assignment_measure(self, column: ColumnSpec) -> np.ndarray:
        work = self.select_assignments(column)
        if column.formula == "backlog":
            return work.compute_backlog()
        values = work.compute_missed_share() if column.formula == "missed_share" else work.count_missed()
        return compare_students(self.window, values, column.relative) if column.relative else values

    def select_assignments(self, column: ColumnSpec) -> AssignmentWindow:
        """Return the work that `column`, which has one of `ASSIGNMENT_MEASURES`, counts at the as-of times."""
        assignments = self._get_assignments(column.operands[0])
        return self.window.get_or_compute(
            ("assignments", column.operands, column.weight, column.within),
            lambda: AssignmentWindow.from_window(self.window, assignments, column),
        )

    def _get_assignments(self, due_header: str) -> Assignments:
        if due_header not in self._assignments_by_header:
            self._assignments_by_header[due_header] = Assignments.from_source(self._source, due_header)
        return self._assignments_by_header[due_header]

    def read_values(self, column: ColumnSpec, operand_index: int = -1) -> RecordValues:
        """Return the values of one operand of `column`, for every linked record."""
        return self._source.read_values(column, operand_index)

    def select_students(self, is_selected: np.ndarray) -> np.ndarray:
        """Return the mask of the students who have a record up to the checkpoint in the mask `is_selected`."""
        return self.window.expand_to_cohort(self.window.has_any(is_selected[self.window.indices]), False)

    def select_known_records(self, is_selected: np.ndarray) -> np.ndarray:
        """Return `is_selected`, a mask of all records, without those after the checkpoint."""
        mask = np.zeros(len(is_selected), bool)
        if is_selected.any():
            mask[self.window.indices] = is_selected[self.window.indices]
        return mask


def compute_intake_last_days(last_days: np.ndarray, intakes: np.ndarray) -> np.ndarray:
    """Return the maximum of `last_days` in each student's intake, or the overall maximum for a small intake."""
    groups = intakes.astype(int) + 1
    sizes = np.bincount(groups)
    intake_maxima = compute_group_max(groups, last_days, len(sizes))
    return np.where(sizes >= _MIN_INTAKE_SIZE, intake_maxima, np.fmax.reduce(intake_maxima))[groups]
