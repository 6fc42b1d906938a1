"""Selects the timeline that a cohort's checkpoint needs, and one snapshot for each row of its file."""

import math
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...findings import Hint
from ..layout.checkpoint import EVERY_TERM, EVERY_WEEK
from ..layout.schema import Layout
from .exits import compute_leaving_days
from .state import EnrolmentStatus, Snapshots, convert_to_ordinals, select_statuses
from .term_timeline import TermTimeline, select_enrolment_records
from .week_timeline import WeekTimeline

if TYPE_CHECKING:
    from ..cohort import Cohort

type Timeline = TermTimeline | WeekTimeline


def build_timeline(cohort: Cohort) -> Timeline | None:
    """Return the timeline of `cohort`, or None if its checkpoint is fixed and no records show enrolment by term.

    Raises `InputError` if the checkpoint is rolling and the files lack the records for it.
    """
    checkpoint = cohort.layout.checkpoint
    if checkpoint == EVERY_WEEK:
        if any(records.spec.unit != "term" for records in cohort.records.values()):
            return WeekTimeline(cohort)
    elif tables := select_enrolment_records(cohort):
        return TermTimeline(cohort, tables)
    if not cohort.layout.is_rolling:
        return None
    time_text = "a term" if checkpoint == EVERY_TERM else "a day, a week or a date"
    raise InputError(
        t"The checkpoint {checkpoint} needs records with {time_text} on each row{Hint('--records')}, and "
        t"{cohort.file.name} has none. Add them, or use another checkpoint."
    )


def select_snapshots(cohort: Cohort, as_of: date | str | None) -> Snapshots:
    """Return a snapshot for each row: at a fixed checkpoint, or for a rolling one at `as_of`.

    Raises `InputError` if the records do not reach `as_of`, or a leaving date cannot be placed in time.
    """
    layout, row_count = cohort.layout, len(cohort)
    unit, _, count = (layout.checkpoint or "").partition(":")
    if layout.is_rolling and cohort.timeline:
        return cohort.timeline.select_current(as_of)
    if unit == "term" and isinstance(cohort.timeline, TermTimeline):
        return cohort.timeline.select_stage(int(count))
    day = layout.convert_to_day(layout.checkpoint)
    has_left = np.zeros(row_count, bool) if math.isinf(day) else compute_leaving_days(cohort) <= day
    return build_fixed_snapshots(layout, has_left)


def build_fixed_snapshots(layout: Layout, has_left: np.ndarray) -> Snapshots:
    """Return a snapshot at the fixed checkpoint for each item of `has_left`, the mask of those who had left by it."""
    unit, _, count = (layout.checkpoint or "").partition(":")
    row_count = len(has_left)
    days = np.full(row_count, layout.convert_to_day(layout.checkpoint))
    stages = np.full(row_count, int(count)) if unit == "term" else convert_to_ordinals(days / 7)
    statuses = select_statuses((has_left, EnrolmentStatus.LEFT))
    return Snapshots("term" if unit == "term" else "week", False, np.arange(row_count), days, stages, stages, statuses)
