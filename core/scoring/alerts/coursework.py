"""Facts in records by day, week or date: missed work and inactivity."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from ...dataset.features.assignments import AssignmentWindow
from ...dataset.features.classmates import get_peer_codes
from ...dataset.features.details import get_assignment_names
from ...dataset.features.record_window import RecordWindow
from ...dataset.layout.schema import ASSIGNMENT_MEASURES
from ...dataset.layout_inference.feature_builder import GRADES_FACT, find_course_headers
from .facts import MAX_MISSED_WORK_AGE_DAYS, MIN_INACTIVE_DAYS, AlertKind
from .record_view import RecordView, RowFact

# Work that less of the class handed in is optional, or is recorded elsewhere.
_MIN_SUBMITTED_SHARE = 0.2
# Work of weight 0 counts only with this share, as does work due after the last record, which the export may predate.
_CONCLUSIVE_SUBMITTED_SHARE = 0.5
# A class whose median student has been inactive for longer is on a break, or does not use the platform.
_MAX_CLASS_INACTIVE_DAYS = 7
_MAX_LOG_AGE_DAYS = 28


def iterate_missed_work(view: RecordView) -> Iterator[RowFact]:
    """Yield a fact for each piece of work that was due recently and is not handed in."""
    column = view.find_column(lambda column: column.formula in ASSIGNMENT_MEASURES)
    if column is None:
        return
    work, window = view.aggregator.select_assignments(column.copy_with(weight=None)), view.window
    rows, due_days = window.cohort_rows[work.students], work.assignments.due_days[work.indices]
    age_days, shares = np.floor(window.as_of_days[work.students] - due_days), work.submitted_shares
    is_expected = (due_days <= view.covered_days[rows]) & ~(shares < _MIN_SUBMITTED_SHARE)
    if column.weight:
        is_expected &= work.assignments.get_weights(column.weight)[work.indices] > 0
    is_expected |= shares >= _CONCLUSIVE_SUBMITTED_SHARE
    selected = np.flatnonzero(work.is_missed & is_expected & (age_days <= MAX_MISSED_WORK_AGE_DAYS))
    selected = selected[np.argsort(due_days[selected], kind="stable")]
    indices = work.indices[selected]
    names, courses = get_assignment_names(work, indices), _get_course_names(work, indices)
    for index, name, course in zip(selected, names, courses, strict=True):
        due_text = view.format_day(rows[index], due_days[index])
        summary = f"Missed {name or 'an assignment'}, due {due_text}"
        yield view.build_fact(
            rows[index], AlertKind.MISSED_WORK, f"{name}\0{due_text}", summary, age_days[index], course
        )


def _get_course_names(work: AssignmentWindow, indices: np.ndarray) -> list[str]:
    assignments, records = work.assignments, work.window.source.records
    table = records.table if assignments.schedule_rows is None or records.schedule is None else records.schedule
    headers = find_course_headers(table, records.spec)
    columns = [assignments.get_column(header).take(indices).to_strings() for header in headers]
    return [" ".join(parts) for parts in zip(*columns, strict=True)] if columns else [""] * len(indices)


def iterate_inactivity(views: Sequence[RecordView]) -> Iterator[RowFact]:
    """Yield a fact for each student who has no recent record in any of `views`, while their class is active.

    A submission counts as activity, but submissions alone are too sparse to show inactivity.
    """
    logs = [view for view in views if view.window.record_counts.any() and _is_activity_log(view)]
    if not logs:
        return
    view, window = logs[0], logs[0].window
    rows, peers = window.cohort_rows, get_peer_codes(window)
    windows = map(_select_activity, views)
    last_days = reduce(np.fmax, (item.expand_to_cohort(item.last_days) for item in windows))[rows]
    covered_days = reduce(np.fmax, (log.covered_days for log in logs))[rows]
    # An export of the last weeks says nothing about the days before its first record.
    first_days = pd.Series(window.compute_min(window.days)).groupby(peers).transform("min").to_numpy()
    inactive_since = np.fmax(last_days, np.maximum(first_days, 0))
    inactive_days = np.floor(np.minimum(window.as_of_days, covered_days) - inactive_since)
    class_days = pd.Series(inactive_days).groupby(peers).transform("median").to_numpy()
    is_current = window.as_of_days - covered_days <= _MAX_LOG_AGE_DAYS
    is_inactive = (inactive_days >= MIN_INACTIVE_DAYS) & (class_days <= _MAX_CLASS_INACTIVE_DAYS) & is_current
    for index in np.flatnonzero(is_inactive):
        identity = "" if np.isnan(last_days[index]) else view.format_day(rows[index], last_days[index])
        summary = f"No activity for {inactive_days[index]:.0f} days"
        yield view.build_fact(rows[index], AlertKind.INACTIVITY, identity, summary, inactive_days[index])


def _is_activity_log(view: RecordView) -> bool:
    if view.find_column(lambda column: column.formula == "recent"):
        return True
    work_measures = (*ASSIGNMENT_MEASURES, "late")
    return not view.find_column(lambda column: column.formula in work_measures or column.fact == GRADES_FACT)


def _select_activity(view: RecordView) -> RecordWindow:
    """Return the records other than those of an absence, or of an amount of 0 such as a week without clicks."""
    window, source = view.window, view.window.source
    if amounts := view.find_column(lambda column: column.formula == "recent"):
        window = window.filter(source.read_values(amounts).numbers[window.indices] != 0)
    if absences := view.find_column(lambda column: column.formula == "matching" and column.fact == "attendance"):
        window = window.filter(~source.find_counted(absences)[0][window.indices])
    return window
