"""Detects records that are missing for many more students than in training."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.layout.checkpoint import compute_term_end_day
from ...dataset.layout.schema import ColumnSpec
from ...dataset.snapshots.state import EnrolmentStatus
from ...dataset.snapshots.term_timeline import TermTimeline
from ...findings import Count, Finding, Severity
from .expected_changes import find_rows_with_work_due
from .feature_profiles import FeatureProfile
from .stage_profiles import StageProfile, compute_exit_rates

RECORDS_MISSING = "records-missing"
# For a student without records, the first formulas give 0 and the second a missing value.
_SUM_FORMULAS = ("count", "total", "active", "earned")
_VALUE_FORMULAS = ("mean", "latest")
_MIN_MISSING_COUNT = 5
_MIN_EXCESS_RATE = 0.1
_MIN_ODDS_RATIO = 3
_MIN_Z_SCORE = 3


def check_record_coverage(
    cohort: Cohort, values: pd.DataFrame, rows: np.ndarray, profiles: Mapping[str, FeatureProfile]
) -> list[Finding]:
    """Return a blocking finding for each table that has no data for many more of `rows` than in training.

    The training rate is bounded by that of the table's most often filled feature, so every model format has one.
    Students for whom the schedule has nothing due yet are not counted.
    """
    columns_by_table: dict[str | None, list[ColumnSpec]] = {}
    for column in map(cohort.layout.get_column, profiles):
        if _is_coverage_indicator(column):
            columns_by_table.setdefault(column.table, []).append(column)
    findings = []
    for table, columns in columns_by_table.items():
        due_rows = rows[find_rows_with_work_due(cohort, table, rows)]
        is_missing = np.all(
            [_find_empty_rows(column, values[column.name].iloc[due_rows]) for column in columns], axis=0
        )
        expected_rate = min(_get_empty_rate(column, profiles[column.name]) for column in columns)
        if not _exceeds_rate(int(is_missing.sum()), len(due_rows), expected_rate):
            continue
        source = f"{cohort.file.name} from after their start"
        if table:
            source = cohort.records[table].table.name if table in cohort.records else f"'{table}'"
        missing_count, student_count = map(cohort.count_students, (due_rows[is_missing], due_rows))
        text = (
            t"{Count(missing_count)} of {Count(student_count)} students have no data in {source}, against at most "
            t"{expected_rate:.0%} in training, so their risks are unreliable. Check that the export is complete."
        )
        findings.append(Finding(RECORDS_MISSING, Severity.BLOCKING, text))
    return findings


def check_term_coverage(cohort: Cohort, stage_profiles: Sequence[StageProfile]) -> list[Finding]:
    """Return a blocking finding if far more of the previous term's students are not enrolled than in training.

    They are not listed, so `check_record_coverage` does not see them.
    """
    if not stage_profiles or not isinstance(timeline := cohort.timeline, TermTimeline):
        return []
    snapshots = cohort.snapshots
    was_enrolled = timeline.has_record(snapshots.file_rows, snapshots.stages - 1)
    previous_days = compute_term_end_day(snapshots.stages - 1.0, cohort.layout.terms_per_year)
    was_enrolled &= ~(timeline.graduation_days <= previous_days)
    is_missing = was_enrolled & ~snapshots.is_enrolled
    if not is_missing.any():
        return []
    expected_rate = float(compute_exit_rates(stage_profiles, snapshots.stages[was_enrolled] - 1).mean())
    if not _exceeds_rate(int(is_missing.sum()), int(was_enrolled.sum()), expected_rate):
        return []
    missing_count, student_count = map(cohort.count_students, (is_missing, was_enrolled))
    text = (
        t"{Count(missing_count)} of the previous term's {Count(student_count)} students are not enrolled in the "
        t"as-of term, so they are not listed. In training, {expected_rate:.0%} left or graduated between such terms. "
        t"Check that the export is complete."
    )
    return [Finding(RECORDS_MISSING, Severity.BLOCKING, text)]


def compute_unrecorded_rate(cohort: Cohort) -> float:
    """Return the share of the rows of `cohort` that count as absent because they have no term record at all."""
    return float(_find_unrecorded_rows(cohort).mean())


def check_unrecorded_students(cohort: Cohort, expected_rate: float) -> list[Finding]:
    """Return a blocking finding if far more students than `expected_rate` have no term record, and so are unlisted."""
    is_unrecorded = _find_unrecorded_rows(cohort)
    if not _exceeds_rate(int(is_unrecorded.sum()), len(cohort), expected_rate):
        return []
    missing_count, student_count = map(cohort.count_students, (is_unrecorded, np.arange(len(cohort))))
    text = (
        t"{Count(missing_count)} of {Count(student_count)} students have no term record, against "
        t"{expected_rate:.0%} in training, so they are not listed. Check that the export is complete."
    )
    return [Finding(RECORDS_MISSING, Severity.BLOCKING, text)]


def _find_unrecorded_rows(cohort: Cohort) -> np.ndarray:
    if not isinstance(timeline := cohort.timeline, TermTimeline):
        return np.zeros(len(cohort), bool)
    return ~timeline.has_any_record & (cohort.snapshots.statuses == EnrolmentStatus.ABSENT)


def _is_coverage_indicator(column: ColumnSpec) -> bool:
    """In the cohort's own file, the columns that are dated after the start stand in for records."""
    if column.formula:
        return column.formula in (*_SUM_FORMULAS, *_VALUE_FORMULAS) and not (column.within_intake or column.relative)
    return column.table is not None or column.known_at not in (None, "start")


def _find_empty_rows(column: ColumnSpec, series: pd.Series) -> np.ndarray:
    return (series.fillna(0) == 0 if column.formula in _SUM_FORMULAS else series.isna()).to_numpy()


def _get_empty_rate(column: ColumnSpec, profile: FeatureProfile) -> float:
    zero_rate = profile.zero_rate if column.formula in _SUM_FORMULAS else 0
    return profile.missing_rate + (1 - profile.missing_rate) * zero_rate


def _exceeds_rate(missing_count: int, row_count: int, expected_rate: float) -> bool:
    if missing_count < _MIN_MISSING_COUNT:
        return False
    rate, standard_error = missing_count / row_count, math.sqrt(expected_rate * (1 - expected_rate) / row_count)
    has_high_odds = rate * (1 - expected_rate) >= _MIN_ODDS_RATIO * expected_rate * (1 - rate)
    return has_high_odds and rate - expected_rate > max(_MIN_EXCESS_RATE, _MIN_Z_SCORE * standard_error)
