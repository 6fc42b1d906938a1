"""Converts terms, weeks and dates to the checkpoint's axis: days since each student's own start."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...errors import InputError
from ...findings import Hint
from ...ingestion.table import TextColumn
from ..layout.checkpoint import compute_term_end_day
from ..layout.schema import TimeUnit

# Short sessions account for a fifth of the records at most. A much larger fraction means different term codes.
_MAX_OFF_CALENDAR_FRACTION = 0.4
_ROMAN_NUMERALS = {"I": 1, "II": 2, "III": 3, "IV": 4, "V": 5, "VI": 6, "VII": 7, "VIII": 8, "IX": 9, "X": 10}


@dataclass(frozen=True)
class StartTimes:
    """Each student's start as a term key, a date, or both. A field is None if the files do not provide it."""

    terms: np.ndarray | None = None
    dates: np.ndarray | None = None


def compute_term_index(keys: np.ndarray, seasons: tuple[int, ...]) -> np.ndarray:
    """Return a running index of main terms. A short session gets that of the next main term, so it never leaks."""
    year, season = np.divmod(keys, 100)
    return year * len(seasons) + np.searchsorted(seasons, season)


def compute_career_index(keys: np.ndarray, start_keys: np.ndarray, seasons: tuple[int, ...]) -> np.ndarray:
    """Return the 1-based index of each term in `keys` among the main terms since the same item of `start_keys`."""
    return compute_term_index(keys, seasons) - compute_term_index(start_keys, seasons) + 1


def parse_ordinals(text_column: TextColumn, terms_per_year: int = 0) -> np.ndarray:
    """Return the number in values such as "3", "Week 3" or "S3". With `terms_per_year`, "2 1" is term 1 of year 2."""

    def parse_ordinal(text: str) -> float:
        numbers = [float(number) for number in re.findall(r"(?<![0-9])-?[0-9]+(?:\.[0-9]+)?", text)]
        if terms_per_year and len(numbers) == 2:
            return (numbers[0] - 1) * terms_per_year + numbers[1]
        return numbers[0] if numbers else _ROMAN_NUMERALS.get(text.split()[-1].upper(), np.nan)

    return text_column.map_values(parse_ordinal)


def renumber_repeated_terms(terms: TextColumn, years: TextColumn, cohort_rows: np.ndarray) -> TextColumn:
    """Return the students' own term numbers, raised so that a repeated term follows the earlier years."""
    numbers = parse_ordinals(terms)
    sort_keys = pd.Series(np.where(numbers > 0, years.terms * 1000 + numbers, np.nan))
    ranks = sort_keys.groupby(cohort_rows).rank(method="dense").to_numpy()
    codes, unique_numbers = pd.factorize(np.fmax(numbers, ranks))
    return replace(
        terms, codes=codes, unique_values=pd.Series([f"{number:g}" for number in unique_numbers], dtype="str")
    )


def contains_ordinals(text_column: TextColumn) -> bool:
    sample = text_column.sample().unique_values.tolist()
    pattern = r"\D{0,12}[0-9]{1,3}(?:\.0)?\D{0,14}"
    return bool(sample) and all(
        re.fullmatch(pattern, text) or text.split()[-1].upper() in _ROMAN_NUMERALS for text in sample
    )


def check_calendar(text_column: TextColumn, seasons: tuple[int, ...]) -> None:
    """Raise `InputError` if too many terms in `text_column` are outside `seasons`."""
    is_off_calendar = text_column.is_filled & ~np.isin(text_column.terms % 100, seasons)
    if is_off_calendar.sum() > _MAX_OFF_CALENDAR_FRACTION * text_column.is_filled.sum():
        raise InputError(
            t"{text_column.file_name}, column '{text_column.name}': terms such as "
            t"{text_column.format_first_cell(is_off_calendar)} are not coded as the layout expects. Export them with "
            t"the same term codes as before."
        )


def compute_days_since_start(
    text_column: TextColumn,
    unit: TimeUnit,
    start: StartTimes,
    cohort_rows: np.ndarray,
    seasons: tuple[int, ...],
    terms_per_year: int,
) -> np.ndarray:
    """Return the day by which each row of `text_column` had occurred. `cohort_rows` gives each row's student.

    Raises `InputError` if `start` lacks the dates or terms that `unit` requires.
    """
    if unit == "day":
        return text_column.numbers
    if unit == "week":
        return 7 * parse_ordinals(text_column)
    if unit == "term" and not seasons:
        return compute_term_end_day(parse_ordinals(text_column, terms_per_year), terms_per_year)
    start_values = start.dates if unit == "date" else start.terms
    if start_values is None:
        raise InputError(
            t"{text_column.file_name}, column '{text_column.name}', cannot be compared to the checkpoint without each "
            t"student's starting {unit}. Name the column that holds it{Hint('--start')}."
        )
    if unit == "date":
        return text_column.dates - start_values[cohort_rows]
    career_indices = compute_career_index(text_column.terms, start_values[cohort_rows], seasons)
    return compute_term_end_day(career_indices, terms_per_year)


def compute_group_min(groups: np.ndarray, values: np.ndarray, group_count: int) -> np.ndarray:
    """Return the minimum of `values` in each group, or NaN for a group without a value."""
    minima = np.full(group_count, np.nan)
    np.fmin.at(minima, groups, values)
    return minima


def compute_group_max(groups: np.ndarray, values: np.ndarray, group_count: int) -> np.ndarray:
    return -compute_group_min(groups, -values, group_count)
