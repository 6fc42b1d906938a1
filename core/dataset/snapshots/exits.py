"""When students left or graduated, in days since their own start."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...ingestion.parsers.term_order import estimate_ordered_start_days
from ...ingestion.table import TextColumn
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, Layout, TimeUnit
from ..layout.upgrade import get_join_time
from ..linkage.timeline import StartTimes, compute_days_since_start
from ..value_formats import find_main_seasons, has_dates, has_term_codes

if TYPE_CHECKING:
    from ..cohort import Cohort

_MAX_TERM_NUMBER = 4
# How many days before their first term students may plausibly withdraw.
_MAX_EARLY_WITHDRAWAL_DAYS = 60
# A degree is conferred up to this many days after its last term has ended.
_CONFERRAL_DELAY_DAYS = 30


def compute_leaving_days(cohort: Cohort) -> np.ndarray:
    """Return the day on which each student left, or NaN. Raises `InputError` if that needs a start that is unknown."""
    if not cohort.has_left.any():
        return np.full(len(cohort), np.nan)
    text_column = cohort.get_text_columns_by_role("left_on")[0]
    if cohort.layout.get_columns_by_role("left_on")[0].kind == "date":
        return _convert_to_days(cohort, text_column, "date", _estimate_start_dates(cohort, text_column.dates))
    if has_term_codes(text_column):
        return _convert_terms_to_days(cohort, text_column)
    units: tuple[TimeUnit, ...] = ("week", "term")
    unit: TimeUnit = next((name for name in units if matches_keyword(text_column.name, name)), "day")
    return _convert_to_days(cohort, text_column, unit, cohort.start)


def find_graduation_column(layout: Layout) -> ColumnSpec | None:
    """Return the column that the outcome names as the time of graduation, or else that of a joined degree table."""
    if layout.outcome and (rule := layout.outcome.persistence) and rule.graduated_on:
        return layout.find_column(rule.graduated_on)
    join_times = {spec.name: get_join_time(layout, spec) for spec in layout.tables if spec.use == "join"}
    return next(
        (
            column
            for column in layout.columns
            if column.table in join_times and (column.operands or (column.name,))[0] == join_times[column.table]
        ),
        None,
    )


def compute_graduation_days(cohort: Cohort, last_days: np.ndarray) -> np.ndarray:
    """Return the day on which each student graduated, or NaN.

    `last_days` has the day of each student's last record. It stands in for a time that cannot be aligned with them.
    """
    column = find_graduation_column(cohort.layout)
    text_column = cohort.text_columns.get(column.name) if column else None
    if text_column is None or not text_column.is_filled.any():
        return np.full(len(cohort), np.nan)
    days = np.full(len(cohort), np.nan)
    if has_dates(text_column):
        start = _estimate_start_dates(cohort, text_column.dates)
        if start.dates is not None:
            days = _convert_to_days(cohort, text_column, "date", start) - _CONFERRAL_DELAY_DAYS
    elif cohort.term_records and cohort.start.terms is not None:
        days = _convert_terms_to_days(cohort, text_column)
    return np.where(text_column.is_filled & np.isnan(days), np.nan_to_num(last_days), days)


def estimate_intake_start_dates(cohort: Cohort) -> np.ndarray:
    """Return the typical first day of each row's intake, to within weeks, or NaN if its name implies none."""
    if cohort.intakes is None:
        return np.full(len(cohort), np.nan)
    return np.array([*estimate_ordered_start_days(list(cohort.intakes.categories), cohort.intake_term_order), np.nan])[
        cohort.intakes.codes
    ]


def _convert_to_days(
    cohort: Cohort, text_column: TextColumn, unit: TimeUnit, start: StartTimes, seasons: tuple[int, ...] = ()
) -> np.ndarray:
    rows = np.arange(len(cohort))
    return compute_days_since_start(text_column, unit, start, rows, seasons, cohort.layout.terms_per_year)


def _convert_terms_to_days(cohort: Cohort, text_column: TextColumn) -> np.ndarray:
    if records := cohort.term_records:
        return _convert_to_days(cohort, text_column, "term", cohort.start, records.spec.seasons)
    return _convert_to_days(cohort, text_column, "term", *_estimate_calendar(text_column, cohort.start))


def _estimate_start_dates(cohort: Cohort, exit_dates: np.ndarray) -> StartTimes:
    """Fill missing start dates with each intake's typical first day, if `exit_dates` are consistent with it."""
    if cohort.start.dates is not None or cohort.intakes is None:
        return cohort.start
    default_dates = estimate_intake_start_dates(cohort)
    days_enrolled = (exit_dates - default_dates)[~np.isnan(exit_dates)]
    is_consistent = len(days_enrolled) == 0 or np.mean(days_enrolled > -_MAX_EARLY_WITHDRAWAL_DAYS) > 0.9
    return replace(cohort.start, dates=default_dates) if is_consistent else cohort.start


def _estimate_calendar(leaving_terms: TextColumn, start: StartTimes) -> tuple[StartTimes, tuple[int, ...]]:
    """Estimate the main seasons without term records, as those in which many students start or leave."""
    seasons = find_main_seasons(leaving_terms.terms)
    if start.terms is None or not seasons:
        return start, seasons
    # An intake given as a year begins in term 1 where terms are numbered, and otherwise in the autumn.
    first_season = (
        min(seasons[-1], 1)
        if seasons[-1] <= _MAX_TERM_NUMBER
        else next((season for season in seasons if season >= 7), 9)
    )
    start_terms = np.where(start.terms % 100 == 0, start.terms + first_season, start.terms)
    return replace(start, terms=start_terms), tuple(sorted({*seasons, *find_main_seasons(start_terms)}))
