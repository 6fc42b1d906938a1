"""Finds the alert facts of a cohort at its as-of time. Later records are filtered out first."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ...dataset.as_of import AsOf
from ...dataset.cohort import Cohort
from ...dataset.snapshots.week_timeline import WeekTimeline
from ...errors import InputError
from .coursework import iterate_inactivity, iterate_missed_work
from .facts import AlertFact
from .record_view import RecordView
from .term_results import iterate_gpa_falls, iterate_new_probations


def find_alert_facts(cohort: Cohort, rows: np.ndarray, as_of: AsOf | None) -> list[list[AlertFact]]:
    """Return the facts about each of `rows`.

    A model with a fixed checkpoint stays in use after it, so the facts are those at `as_of`, by default the latest
    time in the records, and not those at the checkpoint.
    """
    views = list(_iterate_views(cohort, as_of))
    term_views = [view for view in views if view.records.spec.unit == "term"]
    day_views = [view for view in views if view not in term_views]
    facts_by_row: dict[int, dict[str, AlertFact]] = {}
    for row, fact in chain(
        *map(iterate_missed_work, day_views),
        iterate_inactivity(day_views),
        *map(iterate_gpa_falls, term_views),
        *map(iterate_new_probations, term_views),
    ):
        facts_by_row.setdefault(row, {}).setdefault(fact.key, fact)
    return [list(facts_by_row[row].values()) if row in facts_by_row else [] for row in rows.tolist()]


def _iterate_views(cohort: Cohort, as_of: AsOf | None) -> Iterator[RecordView]:
    for name, records in cohort.records.items():
        aggregator, is_by_term = cohort.aggregators[name], records.spec.unit == "term"
        if not cohort.layout.is_rolling:
            aggregator = aggregator.select_as_of(_compute_current_days(cohort, as_of, is_by_term=is_by_term))
        view = RecordView(cohort, aggregator)
        if not is_by_term and any(other.spec.unit == "term" for other in cohort.records.values()):
            view = _end_at_last_record(view, as_of)
        yield view


def _compute_current_days(cohort: Cohort, as_of: AsOf | None, *, is_by_term: bool) -> np.ndarray:
    """Return each row's day at `as_of`, or NaN for a student who is not known to be enrolled then."""
    timeline = cohort.timeline if is_by_term else WeekTimeline(cohort)
    stated_day = cohort.layout.convert_to_day(as_of.checkpoint if as_of else None)
    if timeline is None:
        return np.where(cohort.snapshots.is_enrolled, stated_day, np.nan)
    try:
        return timeline.select_current(as_of.stated_time if as_of else None).as_of_days
    except InputError:
        # The timeline has another unit than `as_of`, or does not reach it. The model does not need it to.
        return np.where(cohort.snapshots.is_enrolled & np.isfinite(stated_day), stated_day, np.nan)


def _end_at_last_record(view: RecordView, as_of: AsOf | None) -> RecordView:
    """Term records put the as-of time at the end of the term, which may be weeks ahead."""
    cohort, window = view.cohort, view.window
    days = window.expand_to_cohort(window.as_of_days)
    is_in_term = days - view.covered_days <= 365 / cohort.layout.terms_per_year
    days = np.where(is_in_term, np.minimum(days, view.covered_days), np.nan)
    if as_of and as_of.is_day_stated and cohort.start.dates is not None:
        days = np.minimum(days, as_of.day_number - cohort.start.dates)
    return RecordView(cohort, view.aggregator.select_as_of(days))
