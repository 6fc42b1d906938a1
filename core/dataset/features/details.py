"""The facts behind a feature's value, so that a reason can name them."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...ingestion.table import Table
from ..keywords import matches_keyword
from ..layout.schema import ASSIGNMENT_MEASURES, ColumnSpec
from ..linkage.records import Records
from .assignments import AssignmentWindow

if TYPE_CHECKING:
    from ..cohort import Cohort


@dataclass(frozen=True, eq=False)
class MissedWork:
    """One piece of work for each row: of those not handed in, the one that most of the class had handed in.

    `names` is "" where there is none, or the files do not name it. `submitted_shares` is NaN where there is none, or
    the class is too small. `is_due` is false for work that classmates handed in early. `counts` has all missed work.
    """

    names: np.ndarray
    submitted_shares: np.ndarray
    is_due: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class ValueChange:
    """The two values that a change is the difference of, for each row."""

    previous: np.ndarray
    latest: np.ndarray


type FeatureDetail = MissedWork | ValueChange


def take_detail(detail: FeatureDetail, indices: np.ndarray) -> FeatureDetail:
    """Return the items of `detail` at `indices`."""
    return type(detail)(*(getattr(detail, field.name)[indices] for field in fields(detail)))


def find_missed_work(cohort: Cohort, column: ColumnSpec, rows: np.ndarray) -> MissedWork | None:
    """Return the work behind `column` for `rows`, or None unless it measures missed work.

    `cohort` must have one row for each row of its file.
    """
    if column.formula not in ASSIGNMENT_MEASURES or column.table not in cohort.records:
        return None
    work = cohort.aggregators[column.table].select_assignments(column)
    window, shares = work.window, work.submitted_shares
    candidates = np.flatnonzero(work.is_missed | (work.is_outstanding & (shares > 0) & (column.formula == "backlog")))
    due_days = work.assignments.due_days[work.indices[candidates]]
    candidates = candidates[np.lexsort((-due_days, -shares[candidates], ~work.is_due[candidates]))]
    students, first_indices = np.unique(work.students[candidates], return_index=True)
    selected = np.full(len(cohort), -1)
    selected[window.cohort_rows[students]] = candidates[first_indices]
    selected = selected[rows]
    names = np.full(len(rows), "", object)
    names[selected >= 0] = get_assignment_names(work, work.indices[selected[selected >= 0]])
    return MissedWork(
        names,
        np.append(shares, np.nan)[selected],
        np.append(work.is_due, False)[selected],
        window.expand_to_cohort(work.compute_sum(work.is_missed))[rows],
    )


def find_value_change(cohort: Cohort, column: ColumnSpec, rows: np.ndarray) -> ValueChange | None:
    """Return the values behind `column` for `rows`, or None unless it is a change or a trend.

    The previous value of a trend is the average of all earlier ones.
    """
    if column.table not in cohort.records or (column.scope != "change" and column.formula != "trend"):
        return None
    aggregator = cohort.aggregators[column.table]
    latest_column = column.copy_with(**{"scope": "latest"} if column.scope == "change" else {"formula": "latest"})
    latest, change = (np.asarray(aggregator.compute_feature(spec))[rows] for spec in (latest_column, column))
    return ValueChange(np.round(latest - change, 6), latest)


def get_assignment_names(work: AssignmentWindow, indices: np.ndarray) -> np.ndarray:
    """Return the name of each of `work.assignments` at `indices`, or "" where the files do not name it."""
    assignments, records = work.assignments, work.window.source.records
    if assignments.schedule_rows is not None and records.schedule is not None:
        course_headers = [header for header in records.spec.keys if header in records.schedule]
        due_days = np.full(len(records.schedule), np.nan)
        due_days[assignments.schedule_rows] = assignments.due_days
        return _name_scheduled_items(records.schedule, course_headers, due_days)[assignments.schedule_rows[indices]]
    return get_record_names(records, indices, work.column.within)


def get_record_names(records: Records, indices: np.ndarray, item_headers: tuple[str, ...]) -> np.ndarray:
    """Return the name of the work on each record at `indices`: its title, or else the last of `item_headers`, or ""."""
    header = _find_name_header(records.table) or next(reversed(item_headers), None)
    if header is None:
        return np.full(len(indices), "", object)
    column = records.get_column(header).take(indices)
    return column.expand_to_rows(_qualify_numbers(column.unique_values.to_numpy(object)), "")


def _name_scheduled_items(schedule: Table, course_headers: list[str], due_days: np.ndarray) -> np.ndarray:
    """Without a name, an item is its type and its number among those of its course, such as "TMA 2"."""
    if header := _find_name_header(schedule):
        return _qualify_numbers(schedule[header].to_strings())
    type_column = next((column for column in schedule.columns.values() if matches_keyword(column.name, "type")), None)
    types = type_column.to_strings() if type_column else np.full(len(schedule), "", object)
    groups = [types, *(schedule[header].codes for header in course_headers)]
    numbers = pd.Series(due_days).groupby(groups).rank(method="first", na_option="bottom")
    return np.array(
        [f"{kind or 'assessment'} {number:.0f}" for kind, number in zip(types, numbers, strict=True)], object
    )


def _find_name_header(table: Table) -> str | None:
    headers = [
        column.name
        for column in table.columns.values()
        if matches_keyword(column.name, "item", "title")
        and not matches_keyword(column.name, "id", "type", "due", "date", "grade", "weight", "student", "course_word")
    ]
    return max(headers, key=lambda header: matches_keyword(header, "title"), default=None)


def _qualify_numbers(names: np.ndarray) -> np.ndarray:
    return np.array([f"assessment {name}" if name.isdigit() else name for name in names], object)
