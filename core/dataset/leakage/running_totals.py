"""Detects totals that keep growing while a student stays, such as cumulative credits or terms enrolled.

In an export of past students such a total records how long each stayed. No single sign separates it from a strong
feature, so the signs are combined: the header, the values by outcome and by intake, the records and current students.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec
from .audit_sample import AuditSample, Suspicion, compute_exceedance_probability, sample_rows

_CODE = "running-total"
_MIN_GROUP_ROWS = 20
_MIN_OUTCOME_AUC = 0.65
_MIN_SHIFT_AUC = 0.85
_MAX_UNSHIFTED_AUC = 0.6
_MIN_MEDIAN_RATIO = 1.5
_MIN_PARTIAL_CORRELATION = 0.9
# The most credits that students commonly take in one term (US hours), and in one year (ECTS).
_MAX_TERM_CREDITS, _MAX_YEAR_CREDITS = 24, 75
_MIN_RELATIVE_SPREAD = 0.4
_ADDITIVE_MEASURES = ("total", "earned", "below", "withdrawn", "matching")


class RunningTotalDetector:
    """Examines the training rows in `sample`, and the features of the students in the mask `is_unlabelled`."""

    def __init__(self, cohort: Cohort, sample: AuditSample, is_unlabelled: np.ndarray) -> None:
        self._cohort, self._sample, self._is_unlabelled = cohort, sample, is_unlabelled

    def detect_totals(self) -> list[Suspicion]:
        """Return a suspicion for each undated numeric column that looks like a running total."""
        columns = (
            column
            for column in self._sample.columns
            if column.kind == "number" and column.formula is None and column.known_at is None
        )
        return list(filter(None, map(self._check_column, columns)))

    def _check_column(self, column: ColumnSpec) -> Suspicion | None:
        numbers, is_at_risk = self._sample.values[column.name].to_numpy(float), self._sample.is_at_risk
        stayer_values = numbers[~is_at_risk & ~np.isnan(numbers)]
        if len(stayer_values) < _MIN_GROUP_ROWS or np.nanmin(numbers) < 0 or np.nanmin(numbers) == np.nanmax(numbers):
            return None
        if table_name := self._find_matching_records(numbers):
            reason = f"it follows each student's total over all of {table_name}, including rows after the checkpoint"
            return Suspicion(_CODE, [column.name], reason, is_conclusive=True)
        if matches_keyword(column.title, "average", "not_a_total", "earlier_schooling"):
            return None
        has_total_name = has_running_total_name(column.title, numbers)
        is_lower = compute_exceedance_probability(stayer_values, numbers[is_at_risk]) >= _MIN_OUTCOME_AUC
        if not has_total_name and not is_lower:
            return None
        current_values = self._compute_current_values(column)
        shifts = []
        if self._declines_by_intake(numbers):
            shifts.append("it falls from earlier intakes to later ones")
        if _is_far_lower(current_values, stayer_values):
            shifts.append("it is far lower for this file's current students")
        elif len(current_values) and compute_exceedance_probability(numbers, current_values) <= _MAX_UNSHIFTED_AUC:
            # The newest students have as much as past ones, so the total does not grow with time.
            return None
        is_named = has_total_name or _spans_several_years(column.title, stayer_values)
        signs = ["its name suggests a total"] * is_named + ["it is lower for students at risk"] * is_lower + shifts
        if len(signs) < 2:
            return None
        reason = f"it looks like a total that keeps growing while a student stays ({'; '.join(signs)})"
        return Suspicion(_CODE, [column.name], reason, is_conclusive=len(signs) > 2)

    @cached_property
    def _current_rows(self) -> np.ndarray:
        """The unlabelled students of the latest intake that has enough of them."""
        rows, intakes = np.flatnonzero(self._is_unlabelled), self._cohort.intakes
        if intakes is not None and intakes.ordered:
            codes = intakes.codes[rows]
            large_codes = np.flatnonzero(np.bincount(codes[codes >= 0]) >= _MIN_GROUP_ROWS)
            rows = rows[codes >= large_codes[-1]] if len(large_codes) else rows
        return sample_rows(rows, 1)

    def _compute_current_values(self, column: ColumnSpec) -> np.ndarray:
        if len(self._current_rows) < _MIN_GROUP_ROWS:
            return np.zeros(0)
        values = self._cohort.compute_values([column])[column.name].iloc[self._current_rows].dropna().to_numpy(float)
        return values if len(values) >= _MIN_GROUP_ROWS else np.zeros(0)

    def _declines_by_intake(self, numbers: np.ndarray) -> bool:
        """Return whether, among students who stayed, the latest intake has far less than the earliest."""
        intakes = self._cohort.intakes
        if intakes is None or not intakes.ordered:
            return False
        codes = intakes.codes[self._sample.rows]
        is_used = ~self._sample.is_at_risk & ~np.isnan(numbers) & (codes >= 0)
        groups = [
            group.to_numpy()
            for _, group in pd.Series(numbers[is_used]).groupby(codes[is_used])
            if len(group) >= _MIN_GROUP_ROWS
        ]
        if len(groups) < 2:
            return False
        medians = np.array([np.median(group) for group in groups])
        # A total levels off in the intakes that have graduated, but does not rise again.
        return _is_far_lower(groups[-1], groups[0]) and bool((np.diff(medians) <= 0.15 * medians[0]).all())

    @cached_property
    def _record_totals(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """For each additive measure of the records: the file name, its value at the checkpoint, and its final value."""
        cohort, rows = self._cohort, self._sample.rows
        if cohort.layout.checkpoint is None or not cohort.records:
            return []
        full_cohort = replace(cohort, layout=cohort.layout.copy_with(checkpoint=None))
        measures = [
            (table, ColumnSpec(name=formula, table=table, formula=formula))
            for table in cohort.records
            for formula in ("count", "active")
        ] + [
            (column.table, column)
            for column in cohort.layout.columns
            if column.table in cohort.records
            and column.formula in _ADDITIVE_MEASURES
            and not (column.span or column.scope or column.relative)
        ]
        return [
            (
                cohort.records[table].table.name,
                np.asarray(cohort.aggregators[table].compute_feature(measure))[rows],
                np.asarray(full_cohort.aggregators[table].compute_feature(measure))[rows],
            )
            for table, measure in measures
        ]

    def _find_matching_records(self, numbers: np.ndarray) -> str | None:
        """Return the name of a records file whose rows after the checkpoint explain `numbers`, or None."""
        for table_name, early_totals, final_totals in self._record_totals:
            matrix = np.column_stack([numbers, final_totals, early_totals])
            matrix = matrix[~np.isnan(matrix).any(axis=1)]
            if len(matrix) >= _MIN_GROUP_ROWS and _compute_partial_correlation(matrix) >= _MIN_PARTIAL_CORRELATION:
                return table_name
        return None


def _compute_partial_correlation(matrix: np.ndarray) -> float:
    """Return the correlation of the first two columns given the third, or 0 if the third determines either."""
    covariance = np.cov(matrix, rowvar=False)
    partial = covariance[:2, :2] - np.outer(covariance[:2, 2], covariance[:2, 2]) / max(covariance[2, 2], 1e-12)
    if (np.diag(partial) <= 1e-6 * np.diag(covariance)[:2]).any():
        return 0.0
    return float(partial[0, 1] / np.sqrt(partial[0, 0] * partial[1, 1]))


def has_running_total_name(name: str, numbers: np.ndarray) -> bool:
    """Return whether the header `name` describes a running total, and `numbers` can exceed one term's amount."""
    if matches_keyword(name, "enrolment_duration"):
        return True
    if matches_keyword(name, "credit_hours") and np.nanquantile(numbers, 0.95) <= _MAX_TERM_CREDITS:
        return False
    is_countable = matches_keyword(name, "credits", "credit_hours", "earned")
    return matches_keyword(name, "running_total") or (is_countable and matches_keyword(name, "cumulative", "total"))


def _spans_several_years(name: str, stayer_values: np.ndarray) -> bool:
    """Return whether a column of credits holds more than a year's load, and varies as it would with time enrolled."""
    low, median, high = np.quantile(stayer_values, [0.25, 0.5, 0.75])
    is_credits = matches_keyword(name, "credit_hours", "credits")
    return bool(is_credits and high > _MAX_YEAR_CREDITS and high - low >= _MIN_RELATIVE_SPREAD * median)


def _is_far_lower(values: np.ndarray, reference: np.ndarray) -> bool:
    return bool(
        compute_exceedance_probability(reference, values) >= _MIN_SHIFT_AUC
        and _MIN_MEDIAN_RATIO * np.median(values) <= np.median(reference)
    )
