"""Infers the time columns of a record table, and the institution's calendar."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ...ingestion.parsers.normalization import tokenize_name
from ...ingestion.parsers.term_order import MAX_TERM_NAMES, list_term_names
from ...ingestion.parsers.terms import get_season_month, split_term_codes
from ...ingestion.table import Table, TextColumn, concatenate_columns
from ..keywords import matches_keyword
from ..layout.schema import TableSpec, TimeUnit
from ..linkage.timeline import contains_ordinals, parse_ordinals
from ..term_calendar.study_years import list_term_codes, parse_study_years
from ..term_calendar.yearless_dates import has_yearless_dates
from ..value_formats import MIN_MATCH_FRACTION, find_main_seasons, has_term_codes
from .columns import infer_kind

_MAX_TERMS_PER_YEAR = 4
_MIN_YEAR_TRANSITIONS = 5
# Below this, the students whose term number does not rise are those who repeat a term.
_MIN_RESTART_FRACTION = 0.3
_MAX_RESIT_FRACTION = 0.4
_MIN_REPEATED_FRACTION = 0.1

TimeColumns = tuple[tuple[str, ...], TimeUnit]


def infer_time_columns(table: Table, keys: Mapping[str, str]) -> TimeColumns | None:
    """Return the headers that give each record's time and their unit, or None if `table` has none."""
    columns = [
        text_column
        for text_column in table.columns.values()
        if text_column.name not in keys and not matches_keyword(text_column.name, "protected", "intake", "quantity")
    ]
    date_columns = [text_column for text_column in columns if infer_kind(text_column) == "date"]
    other_columns = [text_column for text_column in columns if text_column not in date_columns]
    students = next((table[header].codes for header in keys if header in table), np.zeros(len(table), int))
    term_time = _select_term_columns(table, other_columns, students)
    day_time = (
        _select_date_column(date_columns)
        or _select_yearless_column(other_columns)
        or _select_ordinal_column(other_columns, "day")
        or _select_ordinal_column(other_columns, "week")
    )
    if term_time and day_time:
        return term_time if _has_term_results(table, term_time[0], students) else day_time
    return term_time or day_time or _select_year_column(other_columns)


def _has_term_results(table: Table, term_headers: tuple[str, ...], students: np.ndarray) -> bool:
    """Return whether each row describes a term or a course in it, as opposed to an event within the term."""
    headers = [text_column.name for text_column in table.columns.values()]
    if any(matches_keyword(header, "credits") for header in headers):
        return True
    if any(matches_keyword(header, "due", "activity", "week") for header in headers):
        return False
    course_headers = [header for header in headers if matches_keyword(header, "course")]
    key_codes = [students, *(table[header].codes for header in (*term_headers, *course_headers))]
    return bool(pd.DataFrame(np.column_stack(key_codes)).duplicated().mean() < _MAX_RESIT_FRACTION)


def _select_yearless_column(columns: list[TextColumn]) -> TimeColumns | None:
    column = next(filter(has_yearless_dates, columns), None)
    return ((column.name,), "date") if column else None


def _select_date_column(date_columns: list[TextColumn]) -> TimeColumns | None:
    """Of several, such as a course's first and last day, selects the latest: only then is the whole row known."""
    event_columns = [
        text_column for text_column in date_columns if not matches_keyword(text_column.name, "due")
    ] or date_columns
    if len(event_columns) > 1:
        event_columns.sort(key=lambda text_column: -np.nanmean(text_column.dates))
    return ((event_columns[0].name,), "date") if event_columns else None


def _select_ordinal_column(columns: list[TextColumn], unit: TimeUnit) -> TimeColumns | None:
    candidates = [
        column
        for column in columns
        if matches_keyword(column.name, unit)
        and not matches_keyword(column.name, "duration")
        and contains_ordinals(column)
    ]
    best = min(candidates, key=lambda column: matches_keyword(column.name, "due"), default=None)
    return ((best.name,), unit) if best else None


def _is_whole_year(text_column: TextColumn) -> bool:
    return has_term_codes(text_column) and not np.nansum(text_column.sample().terms % 100)


def _select_term_columns(table: Table, columns: list[TextColumn], students: np.ndarray) -> TimeColumns | None:
    candidates = [
        text_column
        for text_column in columns
        if matches_keyword(text_column.name, "term") and not _is_whole_year(text_column)
    ]
    for text_column in candidates:
        if has_term_codes(text_column):
            return (text_column.name,), "term"
    for term_column in [*candidates, *filter(_has_season_names, columns)]:
        if _has_named_terms(term_column):
            return (term_column.name,), "term"
        is_ordinal = contains_ordinals(term_column)
        other_columns = [column for column in columns if column is not term_column]
        for year_column in [] if is_ordinal and matches_keyword(term_column.name, "own_term") else other_columns:
            if _is_whole_year(year_column):
                combined = concatenate_columns([year_column, term_column])
                is_cumulative = is_ordinal and _is_cumulative(term_column, year_column, students)
                if not is_cumulative and (has_term_codes(combined) or _has_named_terms(combined)):
                    return (year_column.name, term_column.name), "term"
            elif _is_term_of_study_year(table, term_column, year_column, students):
                return (year_column.name, term_column.name), "term"
        if is_ordinal:
            return (term_column.name,), "term"
    # Under any other header, a short number such as 1101 is more likely a course than a term.
    fallback_columns = [
        column
        for column in columns
        if has_term_codes(column) and not column.sample().unique_values.str.fullmatch("[0-9]{4}").any()
    ]
    return next(
        (((text_column.name,), "term") for text_column in fallback_columns if not _is_whole_year(text_column)), None
    )


def _has_season_names(text_column: TextColumn) -> bool:
    names = text_column.sample().unique_values.tolist()
    return 1 < len(names) <= MAX_TERM_NAMES and all(get_season_month(tokenize_name(name)) for name in names)


def _has_named_terms(text_column: TextColumn) -> bool:
    """Return whether the values are years with a few names of any kind, such as "Michaelmas 2019"."""
    codes = split_term_codes(text_column.sample().unique_values.tolist())
    names = [code.name for code in codes if code and code.name]
    return 0 < len(set(names)) <= MAX_TERM_NAMES and len(names) >= MIN_MATCH_FRACTION * len(codes)


def _is_cumulative(term_column: TextColumn, year_column: TextColumn, students: np.ndarray) -> bool:
    """Return whether the term numbers run on through a student's years, as opposed to restarting in each year."""
    frame = pd.DataFrame({"student": students, "year": year_column.terms, "term": parse_ordinals(term_column)}).dropna()
    numbers = np.unique(frame["term"])
    if not len(numbers) or numbers[-1] <= 2:
        return False
    ranges = frame.groupby(["student", "year"])["term"].agg(["min", "max"])
    previous_maxima = ranges.groupby("student")["max"].shift()
    has_previous = previous_maxima.notna()
    if has_previous.sum() < _MIN_YEAR_TRANSITIONS:
        return bool(numbers[-1] > _MAX_TERMS_PER_YEAR and (np.diff(numbers) == 1).all())
    # With calendar years, the second year starts below the first year's number, and so counts as a restart too.
    return bool((ranges["min"] <= previous_maxima)[has_previous].mean() < _MIN_RESTART_FRACTION)


def _is_year_of_study(text_column: TextColumn) -> bool:
    return matches_keyword(text_column.name, "year") and contains_ordinals(text_column)


def _is_term_of_study_year(
    table: Table, term_column: TextColumn, year_column: TextColumn, students: np.ndarray
) -> bool:
    """Return whether `year_column` is a year of study, in each of which the terms restart."""
    if len(year_column.unique_values) > MAX_TERM_NAMES or not contains_ordinals(year_column):
        return False
    years = parse_study_years(year_column)
    if not _is_year_of_study(year_column) and not _separates_terms(table, term_column, year_column, students):
        return False
    if not contains_ordinals(term_column):
        names = term_column.unique_values.tolist()
        return 1 < len(names) <= MAX_TERM_NAMES and not any(split_term_codes(names))
    # Year 2 has the first term's code again, as opposed to terms 3 and 4.
    numbers = parse_ordinals(term_column)
    return bool(((years > 1) & (numbers == np.nanmin(numbers))).any())


def _separates_terms(table: Table, term_column: TextColumn, year_column: TextColumn, students: np.ndarray) -> bool:
    """Return whether a student has several averages for one term, which `year_column`, such as "Level", separates."""
    headers = [text_column.name for text_column in table.columns.values()]
    if (
        any(matches_keyword(header, "course", "item", "week", "due") for header in headers)
        or not any(matches_keyword(header, "average") for header in headers)
        or matches_keyword(year_column.name, "grade", "credits")
        or np.nanmin(parse_study_years(year_column)) != 1
    ):
        return False
    keys = pd.DataFrame({"student": students, "term": term_column.codes, "year": year_column.codes})
    return bool(keys.duplicated(["student", "term"]).mean() > _MIN_REPEATED_FRACTION and not keys.duplicated().any())


def _select_year_column(columns: list[TextColumn]) -> TimeColumns | None:
    year_columns = [column for column in columns if _is_year_of_study(column) or _is_whole_year(column)]
    return (
        ((max(year_columns, key=lambda text_column: matches_keyword(text_column.name, "year")).name,), "term")
        if year_columns
        else None
    )


def add_seasons(spec: TableSpec, table: Table) -> TableSpec:
    """Return `spec` with the institution's calendar, so that "term 2" means the same in every later file."""
    if spec.unit != "term" or spec.seasons or spec.term_codes or not spec.time:
        return spec
    time_column = concatenate_columns([table[name] for name in spec.time])
    if not spec.term_order and not has_term_codes(time_column):
        if not _has_named_terms(time_column):
            return _add_year_column(spec, table)
        # Provisional: `infer_calendars` tests this order on the records.
        spec = spec.copy_with(term_order=list_term_names(time_column.unique_values.tolist()))
    return spec.copy_with(seasons=find_main_seasons(replace(time_column, term_order=spec.get_term_order()).terms))


def add_term_codes(spec: TableSpec, table: Table) -> TableSpec:
    """Return `spec` with the terms of a year of study, if it is timed by one. `infer_calendars` orders names."""
    if spec.unit != "term" or spec.seasons or len(spec.time) != 2:
        return spec
    return spec.copy_with(term_codes=list_term_codes(table[spec.time[1]])[:MAX_TERM_NAMES])


def _add_year_column(spec: TableSpec, table: Table) -> TableSpec:
    """Return `spec` with the column of years that shows when a student repeated one of their own term numbers."""
    if len(spec.time) > 1 or spec.year_column or _is_year_of_study(table[spec.time[0]]):
        return spec
    headers = (
        column.name
        for column in table.columns.values()
        if matches_keyword(column.name, "year")
        and not matches_keyword(column.name, "protected", "intake")
        and _is_whole_year(column)
    )
    return spec.copy_with(year_column=next(headers, None))


def infer_terms_per_year(spec: TableSpec, table: Table) -> int | None:
    """Return the number of terms in a year, or None if the records do not show it. Yearly records have one."""
    if spec.unit != "term" or spec.seasons:
        return len(spec.seasons) if 1 <= len(spec.seasons) <= 12 else None
    if spec.term_codes:
        return len(spec.term_codes)
    if len(spec.time) == 2:
        return int(np.clip(np.nanmax(parse_ordinals(table[spec.time[1]])), 1, 12))
    return None if matches_keyword(spec.time[0], "term") else 1
