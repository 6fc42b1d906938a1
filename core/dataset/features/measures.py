"""The formulas of the features that are built from records. docs/layouts.md describes each."""

import math

import numpy as np
import pandas as pd

from ..keywords import matches_keyword
from ..layout.checkpoint import compute_term_end_day
from ..layout.schema import AVERAGE_MEASURES, ColumnSpec, Scope
from ..linkage.timeline import compute_group_max
from ..values.record_values import RecordValues
from .classmates import Classes, compare_students
from .record_window import DECIMALS, RecordWindow

RECENT_WINDOW_DAYS = 14


def compute_measure(window: RecordWindow, column: ColumnSpec) -> np.ndarray:
    """Return the numeric `column` for each student in `window`."""
    if column.scope == "change":
        latest, previous = (_compute_in_scope(window, column, scope) for scope in ("latest", "previous"))
        return np.round(latest - previous, DECIMALS)
    return _compute_in_scope(window, column, column.scope)


def compute_latest_category(window: RecordWindow, column: ColumnSpec) -> np.ndarray:
    """Return each student's latest code in `window.source.read_categories(column)`, or NaN."""
    codes = window.source.read_categories(column).codes
    window = _select_records(window, column, column.scope)
    window = window.filter(codes[window.indices] >= 0).latest
    return window.compute_max(codes[window.indices].astype(float))


def select_latest_values(window: RecordWindow, column: ColumnSpec) -> tuple[RecordWindow, np.ndarray]:
    """Return the records that have a value for `column` in each student's latest main term, and those values."""
    return _select_values(_select_records(window, column, "latest").latest, column)


def _compute_in_scope(window: RecordWindow, column: ColumnSpec, scope: Scope | None) -> np.ndarray:
    selected = _select_records(window, column, scope)
    if column.formula in AVERAGE_MEASURES:
        return _compute_average(selected, column, scope)
    values = _compute_tally(_select_period(selected, scope), column)
    if scope in ("latest", "previous"):
        values = np.where(_select_period(selected, scope).record_counts > 0, values, np.nan)
    return compare_students(window, values, column.relative) if column.relative else values


def _select_records(window: RecordWindow, column: ColumnSpec, scope: Scope | None) -> RecordWindow:
    """Apply the span and weight of `column`, and keep the main terms or the short sessions as `scope` requires."""
    source, is_short = window.source, None if scope is None else scope == "short"

    def select() -> RecordWindow:
        mask = np.ones(len(window.indices), bool)
        if column.span:
            # The checkpoint "start" sets no lower bound.
            start_day = -math.inf if column.span[0] == "start" else source.layout.convert_to_day(column.span[0])
            mask &= (window.days > start_day) & (window.days <= source.layout.convert_to_day(column.span[1]))
        if column.weight:
            mask &= source.read_weights(column.weight)[window.indices] > 0
        if is_short is not None:
            mask &= source.is_short_session[window.indices] == is_short
        return window.filter(mask)

    return window.get_or_compute(("selection", column.span, column.weight, is_short), select)


def _select_period(window: RecordWindow, scope: Scope | None) -> RecordWindow:
    return window.latest if scope == "latest" else window.earlier.latest if scope == "previous" else window


def _select_values(window: RecordWindow, column: ColumnSpec) -> tuple[RecordWindow, np.ndarray]:
    """Return the records of `window` that have a value for `column`, and those values."""

    def select() -> tuple[RecordWindow, np.ndarray]:
        if column.formula == "lateness":
            values = window.days - window.source.read_due_days(column.operands[0])[window.indices]
        else:
            values = window.source.read_values(column).numbers[window.indices]
        has_value = ~np.isnan(values)
        return window.filter(has_value), values[has_value]

    return window.get_or_compute(("values", *_get_value_key(column)), select)


def _get_value_key(column: ColumnSpec) -> tuple[object, ...]:
    return column.operands, column.real_range, column.formula == "lateness"


def _get_classes(window: RecordWindow, column: ColumnSpec) -> Classes:
    key = "classes", column.within, column.by_family
    return window.get_or_compute(key, lambda: Classes.from_records(window, column))


def _compute_average(window: RecordWindow, column: ColumnSpec, scope: Scope | None) -> np.ndarray:
    window, values = _select_values(window, column)
    if comparison := column.relative:
        key = comparison, column.within, column.by_family, *_get_value_key(column)
        values = window.get_or_compute(key, lambda: _get_classes(window, column).compare(values, comparison))
    if scope == "previous":
        window, values = window.earlier, values[~window.is_latest]
    if scope in ("latest", "previous") or column.formula == "latest":
        window, values = window.latest, values[window.is_latest]
    if column.formula == "minimum":
        return window.compute_min(values)
    if column.formula == "trend":
        latest_means = _compute_mean(window.latest, values[window.is_latest], column)
        return latest_means - _compute_mean(window.earlier, values[~window.is_latest], column)
    return _compute_mean(window, values, column)


def _compute_mean(window: RecordWindow, values: np.ndarray, column: ColumnSpec) -> np.ndarray:
    weights = window.source.read_weights(column.weight)[window.indices] if column.weight else None
    return window.compute_mean(values, weights)


def _compute_tally(window: RecordWindow, column: ColumnSpec) -> np.ndarray:
    source = window.source
    match column.formula:
        case "count":
            return window.record_counts
        case "active":
            return window.count_distinct(np.floor(window.days))
        case "silence":
            return window.as_of_days - np.nan_to_num(window.last_days)
        case "late":
            return window.compute_sum(window.days > source.read_due_days(column.operands[0])[window.indices])
        case "season" if source.records.spec.unit != "term":
            return source.start_half_years[window.cohort_rows]
        case "season":
            return window.calendar_terms % max(1, len(source.records.spec.seasons)) + 1
        case "gaps":
            return _count_gaps(window)
        case "changes":
            return _count_changes(window, source.read_categories(column).codes)
        case "earned":
            return _compute_earned_credits(window, column)
        case "withdrawn" | "matching" | "below":
            is_match, is_unknown = source.find_counted(column)
            counts = window.compute_sum(is_match[window.indices])
            # A count of 0 is unknown if a record is. A positive count is kept, since imputation would hide it.
            return np.where((counts == 0) & window.has_any(is_unknown[window.indices]), np.nan, counts)
        case "recent":
            window = window.filter(window.days > window.as_of_days[window.students] - RECENT_WINDOW_DAYS)
    totals = _compute_total(window, source.read_values(column))
    if column.formula == "pace":
        term_counts = np.where(window.term_numbers > 0, window.term_numbers, np.nan)
        return np.round(totals / term_counts, DECIMALS)
    return totals


def _compute_total(window: RecordWindow, amounts: RecordValues) -> np.ndarray:
    """The total is unknown if one of its records is, or if all of them are blank."""
    numbers, is_unknown = amounts.numbers[window.indices], window.has_any(amounts.is_unknown[window.indices])
    # Many exports leave the credits earned blank for a failed course.
    if not matches_keyword(amounts.text_column.name, "earned"):
        is_unknown |= (window.record_counts > 0) & ~window.has_any(~np.isnan(numbers))
    return np.where(is_unknown, np.nan, window.compute_sum(numbers))


def _compute_earned_credits(window: RecordWindow, column: ColumnSpec) -> np.ndarray:
    credits = window.source.read_values(column, 0)
    is_pass, is_undecided = (mask[window.indices] for mask in window.source.find_passes(column))
    totals = _compute_total(window.filter(is_pass), credits)
    return np.where(window.has_any(is_undecided & (credits.numbers[window.indices] > 0)), np.nan, totals)


def _count_gaps(window: RecordWindow) -> np.ndarray:
    """Count the main terms without a record, from a student's first one to the last that has ended."""
    terms_per_year = window.source.layout.terms_per_year
    window = window.filter(~window.source.is_short_session[window.indices])
    has_ended = compute_term_end_day(window.term_numbers, terms_per_year) <= window.as_of_days
    first_terms = np.ceil(window.compute_min(window.days) * terms_per_year / 365)
    return window.term_numbers + has_ended - first_terms - window.count_distinct(window.days)


def _count_changes(window: RecordWindow, source_codes: np.ndarray) -> np.ndarray:
    """Count the times at which a student's category differs from the one before. Of several at a time, one is used."""
    window = window.filter(source_codes[window.indices] >= 0)
    times, distinct_days = pd.factorize(window.days, sort=True)
    time_count = max(1, len(distinct_days))
    keys, periods = np.unique(window.students * time_count + times, return_inverse=True)
    codes, students = compute_group_max(periods, source_codes[window.indices] * 1.0, len(keys)), keys // time_count
    is_change = (students[1:] == students[:-1]) & (codes[1:] != codes[:-1])
    counts = np.bincount(students[1:][is_change], minlength=window.student_count)
    return np.where(window.record_counts > 0, counts, np.nan)
