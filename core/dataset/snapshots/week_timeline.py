"""Enrolment by day: a student is enrolled from the start of their course until they leave or it ends."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...errors import InputError
from ...findings import Hint
from ...ingestion.parsers.dates import format_iso_date, to_day_number
from ..linkage.joins import factorize_keys
from ..linkage.timeline import compute_days_since_start, compute_group_max
from .exits import compute_graduation_days, compute_leaving_days, estimate_intake_start_dates
from .state import EnrolmentStatus, Snapshots, convert_to_ordinals, select_statuses

if TYPE_CHECKING:
    from ..cohort import Cohort

# Consecutive weeks are almost the same snapshot, so a long course is sampled.
MAX_HISTORY_WEEKS = 20
# Resits and late work follow a course's end by months, so the end is a quantile of its students' last records.
_COURSE_END_QUANTILE = 0.95
_MIN_CLASS_SIZE = 20
# A class is still running if its end, as far as the records show it, is at most this long ago.
_MAX_IDLE_DAYS = 28
_MAX_LATE_DAYS = 56
_START_GROUP_DAYS = 91


class WeekTimeline:
    """The days on which the students of `cohort` were enrolled. A stage is a number of completed weeks.

    A time is a week on the calendar, which is estimated if only the intake's name gives the start.
    """

    def __init__(self, cohort: Cohort) -> None:
        self._cohort, self._row_count = cohort, len(cohort)
        self._last_days = reduce(np.fmax, map(self._compute_last_days, cohort.records))
        start_dates = cohort.start.dates
        self._has_start_dates = start_dates is not None
        start_dates = estimate_intake_start_dates(cohort) if start_dates is None else start_dates
        self.has_calendar = self._has_start_dates or bool(np.isnan(start_dates).mean() <= 0.1)
        self._start_dates = start_dates if self.has_calendar else np.zeros(self._row_count)

    def _compute_last_days(self, table_name: str) -> np.ndarray:
        cohort = self._cohort
        records = cohort.records[table_name]
        spec = records.spec
        days = compute_days_since_start(
            records.time, spec.unit, cohort.start, records.cohort_rows, spec.seasons, cohort.layout.terms_per_year
        )
        return compute_group_max(records.cohort_rows, days, self._row_count)

    @cached_property
    def _intakes(self) -> np.ndarray:
        """A group for each row, in the order of the starts if that is known."""
        if (intakes := self._cohort.intakes) is not None:
            return intakes.codes.astype(int) + 1
        elapsed_days = self._start_dates - np.fmin.reduce(self._start_dates)
        return convert_to_ordinals(elapsed_days / _START_GROUP_DAYS + 1)

    @cached_property
    def end_days(self) -> np.ndarray:
        """The day on which each student's course ended or, if it is still running, on which its records end."""
        courses = self._cohort.id_columns[1:]
        course_codes = factorize_keys(courses, courses)[0] + 1 if courses else np.zeros(self._row_count, int)
        last_days, end_days = pd.Series(self._last_days), np.full(self._row_count, np.nan)
        class_codes = course_codes * (self._intakes.max() + 1) + self._intakes
        for groups, min_size in ((class_codes, _MIN_CLASS_SIZE), (self._intakes, 1)):
            grouped = last_days.groupby(groups)
            quantiles = grouped.quantile(_COURSE_END_QUANTILE, interpolation="higher")
            end_days = np.where(
                np.isnan(end_days), quantiles.where(grouped.count() >= min_size).reindex(groups), end_days
            )
        return end_days

    @cached_property
    def _last_course_days(self) -> np.ndarray:
        """`_last_days`, with the course's end in place of a resit or a mistyped time long after it."""
        return np.where(self._last_days > self.end_days + _MAX_LATE_DAYS, self.end_days, self._last_days)

    @cached_property
    def _exit_days(self) -> tuple[np.ndarray, np.ndarray]:
        return compute_graduation_days(self._cohort, self._last_days), compute_leaving_days(self._cohort)

    def select_current(self, as_of: date | str | None) -> Snapshots:
        """Return each student's snapshot at `as_of`, by default the latest day in the records.

        A checkpoint is that of the latest intake. A date needs start dates, and is otherwise taken as the latest day.
        Raises `InputError` for a term.
        """
        if isinstance(as_of, str) and as_of != "start" and not as_of.startswith("day:"):
            raise InputError(
                t"This model scores students by day, so the as-of time must be a date or a day"
                t"{Hint('--as-of day:30')}; got {as_of}."
            )
        intakes, has_started = self._intakes, self._last_days >= 0
        intake_days = compute_group_max(intakes, self._last_course_days, intakes.max() + 1)[intakes]
        stated_day = self._cohort.layout.convert_to_day(as_of) if isinstance(as_of, str) else None
        if self._cohort.intakes is not None and not self._cohort.intakes.ordered:
            days = intake_days if stated_day is None else np.full(self._row_count, stated_day)
            return self._build_snapshots(days, self._cohort.has_earlier_outcome)
        latest_intake = intakes[has_started].max() if has_started.any() else intakes.max()
        has_outcome = self._cohort.has_earlier_outcome
        # A class can run for weeks before its first record.
        if has_outcome[intakes == latest_intake].mean() > 0.5:
            latest_intake = intakes[intakes > latest_intake].min()
        is_latest = intakes == latest_intake
        if self._has_start_dates:
            days = self._find_as_of_date(as_of, stated_day, is_latest) - self._start_dates
        else:
            day = max(0.0, np.nan_to_num(intake_days[is_latest][0])) if stated_day is None else stated_day
            days = self._align_with_latest_intake(day, is_latest, intake_days)
        has_ended = ~(days <= self.end_days + _MAX_IDLE_DAYS)
        # An outcome in the files may not have been known yet at a time before the latest record.
        is_past = as_of is not None and (days < intake_days)[is_latest].mean() > 0.5
        has_ended |= has_outcome & (days >= self.end_days - _MAX_IDLE_DAYS) if is_past else has_outcome
        return self._build_snapshots(days, has_ended & ~is_latest)

    def _find_as_of_date(self, as_of: date | str | None, stated_day: float | None, is_latest: np.ndarray) -> float:
        if isinstance(as_of, date):
            return to_day_number(as_of.year, as_of.month, as_of.day)
        if stated_day is not None:
            return float(np.nanmedian(self._start_dates[is_latest])) + stated_day
        has_started = self._last_days >= 0
        # A start date without a record can be in the future, so it counts only while the latest intake has no record.
        is_counted = has_started if has_started[is_latest].any() else has_started | is_latest
        last_dates = self._start_dates + np.fmax(self._last_course_days, 0)
        last_date = np.fmax.reduce(last_dates[is_counted])
        return float(np.floor(last_date))

    def _align_with_latest_intake(self, day: float, is_latest: np.ndarray, intake_days: np.ndarray) -> np.ndarray:
        """Return each row's day when the latest intake is at `day`. An earlier intake has ended if that is unknown."""
        is_later = self._intakes > self._intakes[is_latest][0]
        days = np.full(self._row_count, np.inf)
        if self.has_calendar:
            days = self._start_dates[is_latest][0] + day - self._start_dates
            # The starts are estimates, so a running intake's own records give its day more exactly.
            days = np.where(np.abs(days - intake_days) <= _MAX_IDLE_DAYS, intake_days, days)
        return np.select([is_latest, is_later], [day, -1], days)

    def format_time(self, time: int) -> str:
        """Return the name of the week `time`."""
        return f"the week of {format_iso_date(7 * time)}" if self.has_calendar else f"week {time}"

    def iterate_history(self, seed: int) -> Iterator[Snapshots]:
        """Yield the snapshots of all enrolled students at the end of each week of their course, in order.

        Of more than `MAX_HISTORY_WEEKS`, `seed` selects one from each run of consecutive weeks.
        """
        if not (self.end_days > 0).any():
            return
        weeks = np.arange(1, max(1, int(np.nanmax(self.end_days)) // 7) + 1)
        rng = np.random.default_rng(seed)
        for run in np.array_split(weeks, min(len(weeks), MAX_HISTORY_WEEKS)):
            # The first week is always included, so that who has a snapshot does not depend on `seed`.
            days = np.full(self._row_count, 7.0 * (1 if run[0] == 1 else rng.choice(run)))
            snapshots = self._build_snapshots(days, ~(days <= self.end_days))
            if snapshots.is_enrolled.any():
                yield snapshots.take(snapshots.is_enrolled)

    def _build_snapshots(self, days: np.ndarray, is_finished: np.ndarray) -> Snapshots:
        graduation_days, leaving_days = self._exit_days
        statuses = select_statuses(
            (graduation_days <= days, EnrolmentStatus.GRADUATED),
            (leaving_days <= days, EnrolmentStatus.LEFT),
            (~(days >= 0), EnrolmentStatus.NOT_STARTED),
            (is_finished, EnrolmentStatus.FINISHED),
        )
        stages, times = convert_to_ordinals(days / 7), convert_to_ordinals((self._start_dates + days) / 7)
        return Snapshots("week", self.has_calendar, np.arange(self._row_count), days, stages, times, statuses)
