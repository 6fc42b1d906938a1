"""Classifies an outcome's values as at risk, not at risk or open, from keywords."""

from enum import Enum, auto

from ..ingestion.parsers.normalization import MISSING_VALUE_MARKERS, normalize_category
from .keywords import equals_keyword, matches_keyword, remove_keywords


class ValueMeaning(Enum):
    """`ENROLLED` is resolved to `OPEN` or `NOT_AT_RISK` by the column's other values."""

    AT_RISK = auto()
    NOT_AT_RISK = auto()
    OPEN = auto()
    ENROLLED = auto()
    UNKNOWN = auto()


def is_failure(value: str) -> bool:
    is_negated = matches_keyword(value, "negation")
    return (matches_keyword(value, "failing") and not is_negated) or (
        matches_keyword(value, "passing") and is_negated and not matches_keyword(value, "yet")
    )


def is_at_risk_value(value: str) -> bool:
    if matches_keyword(value, "negation"):
        return is_failure(value) or (matches_keyword(value, "staying") and not matches_keyword(value, "yet"))
    return matches_keyword(value, "leaving", "failing")


def classify_outcome_values(name: str, values: list[str]) -> dict[str, ValueMeaning]:
    """Return the meaning of each of `values` in the column `name`. Missing-value markers are omitted."""
    meanings = {
        value: _classify_value(name, value)
        for value in values
        if normalize_category(value) not in MISSING_VALUE_MARKERS - {"none"}
    }
    # With only "Dropout", "Enrolled" is the negative class. With "Graduate" too, it is unlabelled.
    has_graduates = any(
        meaning is ValueMeaning.NOT_AT_RISK and matches_keyword(value, "finished", "passing", "succeeded")
        for value, meaning in meanings.items()
    )
    enrolled_meaning = ValueMeaning.OPEN if has_graduates else ValueMeaning.NOT_AT_RISK
    return {
        value: enrolled_meaning if meaning is ValueMeaning.ENROLLED else meaning for value, meaning in meanings.items()
    }


def _classify_value(name: str, value: str) -> ValueMeaning:
    if matches_keyword(value, "yes", "no"):
        means_leaving, means_staying = matches_keyword(name, "leaving", "failing"), matches_keyword(name, "staying")
        if means_leaving == means_staying or matches_keyword(name, "negation"):
            return ValueMeaning.UNKNOWN
        return ValueMeaning.AT_RISK if matches_keyword(value, "yes") == means_leaving else ValueMeaning.NOT_AT_RISK
    is_negated = matches_keyword(value, "negation")
    is_at_risk = is_at_risk_value(value) or matches_keyword(value, "ended", "cancelled")
    if matches_keyword(value, "yet", "paused"):
        return ValueMeaning.UNKNOWN if is_at_risk else ValueMeaning.OPEN
    if is_at_risk:
        # "Left with a diploma" and "Withdrawn, transferred" can each be counted either way.
        is_qualified = not is_negated and matches_keyword(value, "finished", "staying", "other_exit")
        return ValueMeaning.UNKNOWN if is_qualified else ValueMeaning.AT_RISK
    if is_negated:
        # The negation must apply to the keyword, as it does not in "Withdrawn, no reason given".
        remainder = remove_keywords(value, "negation", "auxiliary")
        return ValueMeaning.NOT_AT_RISK if equals_keyword(remainder, "leaving", "failing") else ValueMeaning.UNKNOWN
    if matches_keyword(value, "other_exit"):
        return ValueMeaning.UNKNOWN
    if matches_keyword(value, "undecided", "enrolled"):
        return ValueMeaning.UNKNOWN if matches_keyword(value, "finished") else ValueMeaning.ENROLLED
    is_success = len(value) > 1 and matches_keyword(value, "finished", "passing", "staying", "succeeded", "stayed")
    return ValueMeaning.NOT_AT_RISK if is_success else ValueMeaning.UNKNOWN
