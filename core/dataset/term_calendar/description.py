"""The calendar of each records table, for display."""

from dataclasses import dataclass

import numpy as np

from ...ingestion.parsers.term_order import list_term_names, sort_term_names
from ..cohort import Cohort
from ..linkage.records import Records
from ..linkage.timeline import compute_group_min


@dataclass(frozen=True)
class CalendarSummary:
    """`names` are the terms of one written year, earliest first. `text` lists a year of the file's own codes."""

    table: str
    file_name: str
    names: tuple[str, ...]
    text: str


def summarize_calendars(cohort: Cohort) -> list[CalendarSummary]:
    """Return the calendar of each records table whose terms have a year."""
    return [
        _summarize_calendar(records, len(cohort))
        for records in cohort.records.values()
        if records.spec.seasons and not np.isnan(records.time.terms).all()
    ]


def _summarize_calendar(records: Records, row_count: int) -> CalendarSummary:
    time = records.time
    keys, rows = np.unique(time.terms, return_index=True, equal_nan=True)
    keys, rows = keys[~np.isnan(keys)], rows[~np.isnan(keys)]
    first_keys = compute_group_min(records.cohort_rows, time.terms, row_count)
    entry_position = np.bincount((first_keys[~np.isnan(first_keys)] % 100).astype(int)).argmax()
    # The earliest year, from the commonest first term, that has the most terms.
    windows = [(keys >= key) & (keys < key + 100) for key in keys[keys % 100 == entry_position]]
    window = max(windows, key=np.sum)
    labels = [
        label if key % 100 in records.spec.seasons else f"{label}, a short term"
        for key, label in zip(keys[window], time.take(rows[window]).to_strings(), strict=True)
    ]
    names = list_term_names(time.take(rows).to_strings().tolist())
    return CalendarSummary(
        records.spec.name,
        records.table.name,
        sort_term_names(names, time.term_order) if time.term_order else names,
        " → ".join(labels),
    )
