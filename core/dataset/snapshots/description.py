"""A cohort's as-of time, and the reasons why a student is not enrolled at it, in words."""

from typing import TYPE_CHECKING

import numpy as np

from ...ingestion.parsers.dates import format_iso_date
from ..layout.checkpoint import format_checkpoint
from ..layout.schema import Layout
from .state import EnrolmentStatus

if TYPE_CHECKING:
    from ..cohort import Cohort

_STATUS_NOTES = {
    EnrolmentStatus.LEFT: "Had already left at {}.",
    EnrolmentStatus.GRADUATED: "Had graduated by {}.",
    EnrolmentStatus.FINISHED: "Had finished by {}.",
    EnrolmentStatus.ABSENT: "Was not enrolled at {}.",
    EnrolmentStatus.NOT_STARTED: "Had not started by {}.",
    EnrolmentStatus.RECORDS_ENDED: "Not known to be enrolled: their records end before {}.",
}


def format_as_of_time(cohort: Cohort) -> str:
    """Return a rolling cohort's as-of time, such as "Fall 2021", "2021-10-15" or "day 30".

    It is empty for a fixed checkpoint, and if nobody is enrolled.
    """
    if not cohort.layout.is_rolling or cohort.timeline is None or not cohort.snapshots.is_enrolled.any():
        return ""
    snapshots = cohort.snapshots.take(cohort.snapshots.is_enrolled)
    if snapshots.unit == "term" and snapshots.has_calendar:
        name = cohort.timeline.format_time(int(snapshots.times.max()))
        return name if any(map(str.isalpha, name)) else f"term {name}"
    if snapshots.unit == "week" and cohort.start.dates is not None:
        return format_iso_date(np.max(cohort.start.dates[snapshots.file_rows] + snapshots.days))
    unit, counts = ("term", snapshots.stages) if snapshots.unit == "term" else ("day", snapshots.days.astype(int))
    low, high = counts.min(), counts.max()
    return f"{unit} {low}" if low == high else f"{unit}s {low} to {high}, by each student's own start"


def describe_statuses(layout: Layout, statuses: np.ndarray) -> np.ndarray:
    """Return a note for each of `statuses`, which is empty for `ENROLLED`."""
    time_text = "the as-of time" if layout.is_rolling else format_checkpoint(layout.checkpoint)
    return np.array([_STATUS_NOTES.get(status, "").format(time_text) for status in EnrolmentStatus], object)[statuses]
