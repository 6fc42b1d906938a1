"""Enrolment by term: a student is enrolled in each main term in which they have a record, until they graduate."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...findings import Hint
from ...ingestion.parsers.dates import to_day_number
from ...ingestion.parsers.term_order import estimate_ordered_start_days
from ...ingestion.parsers.terms import get_season_month, split_term_codes
from ..layout.checkpoint import compute_term_end_day, format_checkpoint
from ..linkage.records import Records
from ..linkage.timeline import compute_group_max, compute_term_index, parse_ordinals
from .exits import compute_graduation_days, compute_leaving_days, estimate_intake_start_dates
from .state import EnrolmentStatus, Snapshots, convert_to_ordinals, select_statuses

if TYPE_CHECKING:
    from ..cohort import Cohort

_MAX_STAGE = 1000
# A trailing term with a smaller fraction of the previous term's students has early registrations only.
_MIN_TERM_SIZE_FRACTION = 0.1
_MAX_PARTIAL_TERMS = 3
# A smaller intake may have no records in a term by chance, so it is no evidence that the records end.
_MIN_INTAKE_SIZE = 20
# Keeps an intake that starts on the boundary between two parts of the year in the later one.
_START_TOLERANCE_DAYS = 20
# An academic year can be named by its start, so its terms have all begun by this month of the next year.
_NEXT_ACADEMIC_YEAR_MONTH = 9


def select_enrolment_records(cohort: Cohort) -> list[Records]:
    """Return the term tables in which a missing term means absence, unlike a table of payments or appointments."""
    layout = cohort.layout
    tables = {name: records for name, records in cohort.records.items() if records.spec.unit == "term"}
    if layout.outcome and layout.outcome.table in tables:
        return [tables[layout.outcome.table]]
    names = {column.table for column in layout.columns if column.formula and column.theme in ("academic", "workload")}
    selected = [records for name, records in tables.items() if name in names]
    return selected or (list(tables.values()) if layout.is_rolling else [])


class TermTimeline:
    """The terms that the students of `cohort` attended, according to `tables`.

    A stage is a student's own term number, and a time the index of a main term on the calendar. Without
    `has_calendar`, times equal stages.
    """

    def __init__(self, cohort: Cohort, tables: list[Records]) -> None:
        self._cohort, self._tables, self._row_count = cohort, tables, len(cohort)
        self._terms_per_year = cohort.layout.terms_per_year
        self.seasons = next((records.spec.seasons for records in tables if records.spec.seasons), ())
        keys = np.concatenate([self._encode_attendance(records) for records in tables])
        self._attendance_keys = np.unique(keys)
        self._rows, self._stages = np.divmod(self._attendance_keys, _MAX_STAGE)
        first_times = self._compute_first_times()
        self.has_calendar = first_times is not None
        self._offsets = np.zeros(self._row_count) if first_times is None else first_times - 1

    def _encode_attendance(self, records: Records) -> np.ndarray:
        start_terms, seasons = self._cohort.start.terms, records.spec.seasons
        if seasons and start_terms is not None:
            keys = records.time.terms
            first_indices = compute_term_index(start_terms, seasons)[records.cohort_rows]
            stages = np.where(np.isin(keys % 100, seasons), compute_term_index(keys, seasons) - first_indices + 1, 0)
        else:
            stages = parse_ordinals(records.time, self._terms_per_year)
        is_valid = (stages >= 1) & (stages < _MAX_STAGE)
        return records.cohort_rows[is_valid].astype(np.int64) * _MAX_STAGE + stages[is_valid].astype(np.int64)

    def _compute_first_times(self) -> np.ndarray | None:
        start = self._cohort.start
        if self.seasons and start.terms is not None:
            return compute_term_index(start.terms, self.seasons)
        start_dates = estimate_intake_start_dates(self._cohort) if start.dates is None else start.dates
        if not len(self._rows) or np.isnan(start_dates[self._rows]).mean() > 0.1:
            return None
        return np.floor((start_dates + _START_TOLERANCE_DAYS) * self._terms_per_year / 365.25)

    def has_record(self, file_rows: np.ndarray, stages: np.ndarray) -> np.ndarray:
        """Return whether each of `file_rows` has a record in the main term at the same item of `stages`."""
        if not len(self._attendance_keys):
            return np.zeros(len(file_rows), bool)
        keys = file_rows.astype(np.int64) * _MAX_STAGE + np.clip(stages, 0, _MAX_STAGE - 1)
        indices = np.searchsorted(self._attendance_keys, keys).clip(max=len(self._attendance_keys) - 1)
        return self._attendance_keys[indices] == keys

    @cached_property
    def has_any_record(self) -> np.ndarray:
        rows = np.concatenate([records.cohort_rows for records in self._tables])
        return np.bincount(rows, minlength=self._row_count) > 0

    @cached_property
    def graduation_days(self) -> np.ndarray:
        last_stages = compute_group_max(self._rows, self._stages.astype(float), self._row_count)
        return compute_graduation_days(self._cohort, compute_term_end_day(last_stages, self._terms_per_year))

    @cached_property
    def _leaving_days(self) -> np.ndarray:
        return compute_leaving_days(self._cohort)

    @cached_property
    def _institutions(self) -> np.ndarray:
        outcome = self._cohort.layout.outcome
        name = outcome.persistence.institution if outcome and outcome.persistence else None
        if name is None or name not in self._cohort.text_columns:
            return np.zeros(self._row_count, int)
        return self._cohort.text_columns[name].to_categorical().codes.astype(int) + 1

    @cached_property
    def _intake_groups(self) -> np.ndarray:
        intakes = self._cohort.intakes
        if intakes is None:
            return self._institutions
        return self._institutions * (len(intakes.categories) + 1) + intakes.codes + 1

    @cached_property
    def last_covered_stages(self) -> np.ndarray:
        """Each student's stage in the last term for which their institution, or else their intake, has records."""
        groups = self._intake_groups
        intake_stages = np.nan_to_num(compute_group_max(groups[self._rows], self._stages, groups.max() + 1))[groups]
        if not self.seasons:
            return intake_stages
        institutions, times = self._institutions[self._rows], self._offsets[self._rows] + self._stages
        last_times = np.full(self._institutions.max() + 1, np.nan)
        for institution in np.unique(institutions):
            last_times[institution] = _find_last_full_term(times[institutions == institution])
        stages = last_times[self._institutions] - self._offsets
        # Without a start or a record, a student is placed by the others in their intake.
        is_small = np.bincount(groups)[groups] < _MIN_INTAKE_SIZE
        return np.where(np.isnan(stages), np.where(is_small, self._stages.max(initial=0), intake_stages), stages)

    @cached_property
    def latest_time(self) -> int:
        """The latest main term in the records."""
        return int(np.fmax.reduce((self._offsets + self.last_covered_stages)[self._rows], initial=0))

    def select_stage(self, stage: int) -> Snapshots:
        """Return each student at their own term `stage`. One whose records end before it counts as enrolled."""
        return self._build_snapshots(np.full(self._row_count, float(stage)), includes_uncovered=True)

    def select_current(self, as_of: date | str | None) -> Snapshots:
        """Return each student's snapshot at `as_of`, by default the latest term in the records.

        Text is a term code, or the checkpoint of the latest intake that has reached it. Raises `InputError` if the
        records lack that term, or if the files do not show which term a date is in.
        """
        if isinstance(as_of, date) and not self._has_known_months:
            self._require_date_after_records(as_of)
            as_of = None
        if isinstance(as_of, str) and as_of != "start" and not as_of.startswith(("term:", "day:")):
            return self._select_time(self._find_time_of_code(as_of))
        if not self.has_calendar:
            return self._select_latest_stages(as_of)
        time = self.latest_time
        if isinstance(as_of, date):
            time = self._find_time_at_date(as_of)
        elif as_of:
            times = self._offsets[self._rows] + self._stages
            time = int(times[(self._stages == self._parse_stage(as_of)) & (times <= time)].max(initial=-1))
            if time < 0:
                raise self._build_unreached_error(as_of)
        return self._select_time(time)

    def _select_time(self, time: int) -> Snapshots:
        is_finished = self._cohort.has_earlier_outcome if time == self.latest_time else None
        return self._build_snapshots(time - self._offsets, is_finished=is_finished)

    def _select_latest_stages(self, as_of: date | str | None) -> Snapshots:
        if isinstance(as_of, str):
            stage = self._parse_stage(as_of)
            if stage > self._stages.max(initial=0):
                raise self._build_unreached_error(as_of)
            stages = np.full(self._row_count, float(stage))
        elif self._cohort.intakes is None:
            stages = compute_group_max(self._rows, self._stages, self._row_count)
        else:
            stages = self.last_covered_stages
        return self._build_snapshots(stages, is_finished=self._cohort.has_earlier_outcome)

    def _parse_stage(self, checkpoint: str) -> int:
        unit, _, count = checkpoint.partition(":")
        if unit != "term":
            raise InputError(
                t"This model scores students at the end of a term, so the as-of time must be a date or a term"
                t"{Hint('--as-of term:2')}; got {checkpoint}."
            )
        return int(count)

    def _build_unreached_error(self, checkpoint: str) -> InputError:
        return InputError(
            t"{self._tables[0].table.name} ends before any student reached {format_checkpoint(checkpoint)}. Choose an "
            t"earlier as-of time{Hint('--as-of')}, or a later export."
        )

    def _find_time_of_code(self, code: str) -> int:
        labels = {time: label for time, label in self._labels_by_time.items() if time <= self.latest_time}
        for time, label in labels.items():
            if label.casefold().removesuffix(".0") == code.casefold():
                return time
        raise InputError(
            t"The as-of time '{code}' is not a main term in {self._tables[0].table.name}. Give one that is, such as "
            t"{self._format_example()}{Hint('--as-of')}."
        )

    def _format_example(self) -> str:
        return self._labels_by_time.get(self.latest_time, "term:2")

    @cached_property
    def _has_known_months(self) -> bool:
        """Whether the files place the terms on the calendar. A code does not: 20021 can be spring or autumn."""
        if not self.has_calendar:
            return False
        if self.seasons:
            if not np.isfinite(list(self._start_days_by_time.values())).all():
                return False
            labels = list(self._labels_by_time.values())
        elif self._cohort.start.dates is None and self._cohort.intakes is not None:
            labels = list(self._cohort.intakes.categories)
        else:
            return True
        return all(code and get_season_month(code.name) for code in split_term_codes(labels))

    def _require_date_after_records(self, as_of: date) -> None:
        """Raise `InputError` unless the latest term had begun on `as_of`, whichever months the terms have."""
        if as_of >= date.today():
            return
        year = self._split_time(self.latest_time)[0]
        if self.has_calendar and (as_of.year, as_of.month) >= (year + 1, _NEXT_ACADEMIC_YEAR_MONTH):
            return
        example = self._format_example()
        raise InputError(
            t"The terms in {self._tables[0].table.name} do not state their months, so the as-of date {as_of} could "
            t"admit a later term. Give the term, such as {example}{Hint(f'--as-of {example}')}, or omit the date to "
            t"use the latest records."
        )

    def _find_time_at_date(self, as_of: date) -> int:
        """Return the latest term that had ended on `as_of`, or the last in the records if it had begun."""
        day = to_day_number(as_of.year, as_of.month, as_of.day)
        times = np.unique(self._offsets[self._rows] + self._stages)
        times = times[times <= self.latest_time].astype(int)
        start_days = np.array([self._estimate_start_day(time) for time in times.tolist()])
        if not len(times) or day >= start_days[-1] - _START_TOLERANCE_DAYS:
            return self.latest_time
        has_ended = start_days + compute_term_end_day(1.0, self._terms_per_year) - _START_TOLERANCE_DAYS <= day
        return int(times[has_ended].max(initial=times[0] - 1))

    def _estimate_start_day(self, time: int) -> float:
        if not self.seasons:
            return time * 365.25 / self._terms_per_year
        if time in self._start_days_by_time:
            return self._start_days_by_time[time]
        return (time / len(self.seasons) - 1970) * 365.25

    @cached_property
    def _start_days_by_time(self) -> dict[int, float]:
        labels = self._labels_by_time
        order = next((records.spec.get_term_order() for records in self._tables if records.spec.seasons), None)
        return dict(zip(labels, estimate_ordered_start_days(list(labels.values()), order), strict=True))

    @cached_property
    def _labels_by_time(self) -> dict[int, str]:
        if not self.seasons:
            return {}
        time = next(records.time for records in self._tables if records.spec.seasons)
        keys, first_indices = np.unique(time.terms, return_index=True)
        is_main = np.isin(keys % 100, self.seasons)
        times = compute_term_index(keys[is_main], self.seasons).astype(int).tolist()
        return dict(zip(times, time.take(first_indices[is_main]).to_strings().tolist(), strict=True))

    def format_time(self, time: int) -> str:
        """Return the name of the term `time`, as the records spell it if they have a year."""
        if not self.has_calendar:
            return f"term {time}"
        year, index = self._split_time(time)
        return self._labels_by_time.get(time, f"{year}, term {index + 1}")

    def _split_time(self, time: int) -> tuple[int, int]:
        """Return the year of `time`, and its index in that year."""
        year, index = divmod(time, len(self.seasons) or self._terms_per_year)
        return year + (0 if self.seasons else 1970), index

    def iterate_history(self, seed: int) -> Iterator[Snapshots]:
        """Yield the snapshots of all enrolled students for each term, in order. Unlike weeks, none is skipped."""
        # A student without a start has no index on the calendar, so all of their terms would fall into one pass.
        is_covered = (self._stages <= self.last_covered_stages[self._rows]) & ~np.isnan(self._offsets[self._rows])
        snapshots = self._build_snapshots(self._stages[is_covered].astype(float), file_rows=self._rows[is_covered])
        snapshots = snapshots.take(snapshots.is_enrolled)
        for time in np.unique(snapshots.times):
            yield snapshots.take(snapshots.times == time)

    def _build_snapshots(
        self,
        stages: np.ndarray,
        *,
        file_rows: np.ndarray | None = None,
        is_finished: np.ndarray | None = None,
        includes_uncovered: bool = False,
    ) -> Snapshots:
        rows = np.arange(self._row_count) if file_rows is None else file_rows
        days, ordinals = compute_term_end_day(stages, self._terms_per_year), convert_to_ordinals(stages)
        has_no_record, is_uncovered = ~self.has_record(rows, ordinals), stages > self.last_covered_stages[rows]
        if includes_uncovered:
            has_no_record &= ~is_uncovered
        statuses = select_statuses(
            (self.graduation_days[rows] <= days, EnrolmentStatus.GRADUATED),
            (self._leaving_days[rows] <= days, EnrolmentStatus.LEFT),
            (stages < 1, EnrolmentStatus.NOT_STARTED),
            (has_no_record & is_uncovered, EnrolmentStatus.RECORDS_ENDED),
            (has_no_record, EnrolmentStatus.ABSENT),
            (np.zeros(len(rows), bool) if is_finished is None else is_finished, EnrolmentStatus.FINISHED),
        )
        times = convert_to_ordinals(self._offsets[rows] + stages)
        return Snapshots("term", self.has_calendar, rows, days, ordinals, times, statuses)


def _find_last_full_term(times: np.ndarray) -> float:
    """Return the last of `times`, other than trailing terms that only a few students have reached."""
    unique_times, counts = np.unique(times, return_counts=True)
    for index in range(max(1, len(counts) - _MAX_PARTIAL_TERMS), len(counts)):
        if counts[index:].max() < _MIN_TERM_SIZE_FRACTION * counts[index - 1]:
            return float(unique_times[index - 1])
    return float(unique_times[-1])
