"""Recognises the differences from the training data that follow from the calendar or from an export's format."""

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.layout.checkpoint import EVERY_WEEK
from ...dataset.layout.schema import ColumnSpec
from ...findings import Finding
from ...ingestion.readers.canvas_gradebook import is_section_header
from ...ingestion.readers.header_detection import TABLE_EMPTY

# Work is handed in late, and is recorded some days after that.
_GRACE_DAYS = 7
# The other measures are counts, shares and ranks, whose meaning an export's units cannot change.
_UNIT_MEASURES = ("total", "mean", "latest", "minimum", "pace")


def find_rows_with_work_due(cohort: Cohort, table: str | None, rows: np.ndarray) -> np.ndarray:
    """Return the mask of `rows` without those for whom `table` has nothing due yet, or else who are in week 1."""
    if table is None or table not in cohort.records:
        return np.ones(len(rows), bool)
    if (has_work_due := cohort.aggregators[table].has_work_due(_GRACE_DAYS)) is not None:
        return has_work_due[rows]
    return (cohort.snapshots.days[rows] >= _GRACE_DAYS) | (cohort.layout.checkpoint != EVERY_WEEK)


def follows_schedule(cohort: Cohort, column: ColumnSpec) -> bool:
    """Return whether `column` is a rolling feature that differs between courses and years by their calendars alone."""
    if not cohort.layout.is_rolling or column.formula is None or column.table is None:
        return False
    if column.formula not in _UNIT_MEASURES or column.relative:
        return True
    return column.formula == "total" and cohort.layout.checkpoint == EVERY_WEEK


def is_naturally_empty(cohort: Cohort, column: ColumnSpec, rows: np.ndarray) -> bool:
    """Return whether `column` aggregates records, and is empty in `rows` only because too few are due yet.

    A mean needs one record and a trend needs two. Records that exist but all lack the value are an export's fault.
    A class that is too small to compare with has a finding of its own.
    """
    if column.formula is None or column.table is None:
        return False
    aggregator = cohort.aggregators[column.table]
    if column.formula in ("backlog", "season") or not find_rows_with_work_due(cohort, column.table, rows).any():
        return True
    column = column.copy_with(relative=None, scope="latest" if column.scope in ("previous", "change") else column.scope)
    latest_column = column.copy_with(formula="latest") if column.formula == "trend" else column
    if not pd.isna(aggregator.compute_feature(latest_column)[rows]).all():
        return True
    count_column = column.copy_with(formula="count", kind="number", scope=None)
    record_counts = np.asarray(aggregator.compute_feature(count_column))[rows]
    if cohort.layout.is_rolling:
        # The count is missing until an intake's first record. `require_records_cover` detects a truncated table.
        return not (record_counts > 0).any()
    # A count is missing where the records are truncated.
    return bool((record_counts == 0).any() and not (record_counts > 0).any())


def drop_expected_findings(findings: list[Finding], cohort: Cohort, rows: np.ndarray) -> list[Finding]:
    """Return `findings` without those that are normal for a list of `rows`, or concern only other rows."""
    omitted_codes = set()
    if not any(aggregator.is_truncated[rows].any() for aggregator in cohort.aggregators.values()):
        omitted_codes.add("records-end-early")
    if cohort.layout.is_rolling:
        omitted_codes.add(TABLE_EMPTY)
    weekly_tables = [records for records in cohort.records.values() if cohort.layout.checkpoint == EVERY_WEEK]
    # `check_record_coverage` compares the students without records with those at the same week in training.
    unmatched = [item for records in weekly_tables for item in records.findings if item.code == "unmatched-students"]
    return [finding for finding in findings if finding.code not in omitted_codes and finding not in unmatched]


def is_renamed_each_term(cohort: Cohort, column: ColumnSpec) -> bool:
    """Return whether `column` is a Canvas section, which models stored by 0.2.0 have as a feature."""
    return column.name in cohort.text_columns and is_section_header(
        cohort.text_columns[column.name].name, cohort.findings
    )
