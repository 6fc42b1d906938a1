"""Detects the format of a column's values, which can differ between exports that share a layout."""

import numpy as np

from ..ingestion.parsers import dates, numbers
from ..ingestion.table import TextColumn
from .keywords import matches_keyword

MIN_MATCH_FRACTION = 0.9
# A term with less than this fraction of the largest term's records is a short session.
_MIN_MAIN_TERM_FRACTION = 0.45


def is_mostly_parsed(values: np.ndarray) -> bool:
    return bool(np.mean(~np.isnan(values)) >= MIN_MATCH_FRACTION)


def has_dates(text_column: TextColumn) -> bool:
    """Return whether most values are dates. Plain numbers, such as 20200901, count only under a date header."""
    sample = text_column.sample().unique_values
    if sample.empty or not sample.str.contains("[0-9]{2}").any():
        return False
    is_number = ~np.isnan(numbers.parse_numbers(numbers.strip_number_formatting(sample), "."))
    has_date_name = matches_keyword(text_column.name, "date") and not matches_keyword(text_column.name, "quantity")
    if is_number.mean() >= 0.5 and not has_date_name:
        return False
    date_texts = dates.factorize_dates(sample)[1]
    return any(is_mostly_parsed(dates.parse_dates(date_texts, day_first=order)) for order in (True, False))


def has_term_codes(text_column: TextColumn) -> bool:
    sample = text_column.sample()
    return len(sample.unique_values) > 0 and len(text_column.unique_values) <= 1000 and is_mostly_parsed(sample.terms)


def find_main_seasons(term_keys: np.ndarray) -> tuple[int, ...]:
    """Return the positions in the year of the main terms.

    Each position is measured by its largest term, since the files may cover more autumns than springs.
    """
    keys, counts = np.unique(term_keys[~np.isnan(term_keys)], return_counts=True)
    return tuple(
        int(position) for position in np.unique(keys[counts >= _MIN_MAIN_TERM_FRACTION * counts.max(initial=0)] % 100)
    )
