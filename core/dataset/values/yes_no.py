"""Recognises the spellings of yes and no in one column, such as Y, Yes, TRUE and 1."""

from collections.abc import Iterable

from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS, normalize_category
from ..keywords import matches_keyword

# Enough for several spellings of each, and a third answer such as "Declined".
MAX_YES_NO_SPELLINGS = 24
_MAX_OTHER_VALUES = 2


def find_truth_values(values: Iterable[str]) -> dict[str, bool]:
    """Return the truth value of each normalized spelling of yes or no. Empty unless `values` are a yes/no column."""
    keys = set(map(normalize_category, values)) - MISSING_VALUE_MARKERS
    if len(keys) > MAX_YES_NO_SPELLINGS:
        return {}
    truth_values = {key: matches_keyword(key, "yes") for key in keys if key.isalpha() and _is_yes_or_no(key)}
    # An initial counts only beside its word, since S and F are also a season and a sex.
    truth_values |= {word[0]: truth for word, truth in sorted(truth_values.items()) if word[0] in keys}
    if {"t", "f"} <= keys:
        truth_values |= {"t": True, "f": False}
    digit_keys = {key for key in keys if key.isdigit()}
    if digit_keys <= {"0", "1"}:
        truth_values |= {key: key == "1" for key in digit_keys}
    return truth_values if len(keys) - len(truth_values) <= _MAX_OTHER_VALUES else {}


def _is_yes_or_no(key: str) -> bool:
    return matches_keyword(key, "yes", "no")
