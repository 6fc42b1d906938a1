"""Recognises a protected attribute by a header, checked against the column's values and its neighbours."""

from collections import Counter
from functools import lru_cache

from ...ingestion.parsers.normalization import tokenize_name
from ..keywords import (
    equals_keyword,
    list_tokenizations,
    matches_header,
    matches_keyword,
    remove_keywords,
)
from .locale_names import is_country_or_language
from .summary import ColumnSummary
from .values import MAX_LABEL_COUNT

# Yes, no, and codes for unknown, refused and not asked.
_MAX_FLAG_VALUES = 5
_MAX_FLAG_DISTANCE = 4
_RACE_GROUPS = ("race_label", "race_colour")
_FLAG_GROUPS = (*_RACE_GROUPS, "sex_label", "religion_label", "marital_label", "citizenship_label")


def has_protected_header(column: ColumnSummary) -> bool:
    """Return whether the header names a protected attribute, and not a course or its grade."""
    header = column.header
    if matches_keyword(header, "protected_subject"):
        header = remove_keywords(header, "protected_subject")
    if column.unique_count > _MAX_FLAG_VALUES and matches_keyword(header, "assessed"):
        return matches_keyword(header, "age")
    if matches_header(header, "protected", "protected_stem"):
        return True
    if column.unique_count > MAX_LABEL_COUNT or any(map(_is_amount, column.values)):
        return False
    return any(
        matches_keyword(tokens, "protected_abbreviation")
        or matches_keyword(remove_keywords(tokens, "affix"), "protected_abbreviation")
        for tokens in list_tokenizations(header)
    )


def _is_amount(value: str) -> bool:
    whole, _, fraction = value.replace(",", ".").partition(".")
    return whole.isdecimal() and (
        bool(fraction.strip("0")) or (len(whole) > 2 and set(whole) != {"9"} and whole != "504")
    )


def is_protected_flag(column: ColumnSummary, headers: tuple[str, ...]) -> bool:
    """Return whether `column` marks the members of one protected group. `headers` are those of its table, in order."""
    if column.unique_count > _MAX_FLAG_VALUES:
        return False
    return column.header in _find_flag_headers(headers) or _is_label_header(column.header, *_FLAG_GROUPS)


def list_nearby_race_flags(header: str, headers: tuple[str, ...]) -> list[str]:
    """Return the other `headers` that name a race, if one of them is close to `header`."""
    flag_headers = _find_race_headers(headers)
    is_near = any(abs(headers.index(flag) - headers.index(header)) <= _MAX_FLAG_DISTANCE for flag in flag_headers)
    return [flag for flag in flag_headers if flag != header] if is_near else []


@lru_cache(maxsize=32)
def _find_race_headers(headers: tuple[str, ...]) -> tuple[str, ...]:
    members = _find_flag_headers(headers)
    return tuple(
        header
        for header in headers
        if (header in members and matches_keyword(header, *_RACE_GROUPS)) or _is_label_header(header, *_RACE_GROUPS)
    )


def _is_label_header(header: str, *groups: str) -> bool:
    return any(
        equals_keyword(tokens, *groups) or equals_keyword(remove_keywords(tokens, "affix"), *groups)
        for tokens in list_tokenizations(header)
    )


@lru_cache(maxsize=32)
def _find_flag_headers(headers: tuple[str, ...]) -> frozenset[str]:
    """Return the headers that are protected as members of a set, such as "dem_white", "dem_black" and "dem_other"."""
    contexts = {
        header: remove_keywords(header, *_FLAG_GROUPS)
        for header in headers
        if matches_keyword(header, *_FLAG_GROUPS) and not matches_keyword(header, "protected_subject", "studied")
    }
    colour_contexts = {
        remove_keywords(header, "other_colour") for header in headers if matches_keyword(header, "other_colour")
    }
    set_contexts = {
        context
        for context, count in Counter(contexts.values()).items()
        if count >= 2 and context not in colour_contexts
    }
    members = {header for header, context in contexts.items() if context in set_contexts}
    race_indices = [
        index
        for index, header in enumerate(headers)
        if (header in members and matches_keyword(header, *_RACE_GROUPS)) or _is_label_header(header, *_RACE_GROUPS)
    ]
    if len(race_indices) >= 2:
        neighbours = headers[max(0, race_indices[0] - _MAX_FLAG_DISTANCE) : race_indices[-1] + _MAX_FLAG_DISTANCE + 1]
        members |= {
            header
            for header in neighbours
            if _is_label_header(header, "race_flag_remainder")
            or (
                matches_keyword(header, "race_flag_remainder")
                and remove_keywords(header, "race_flag_remainder") in set_contexts
            )
        }
    return frozenset(members | _find_country_flags(headers))


def _find_country_flags(headers: tuple[str, ...]) -> set[str]:
    """Return the one-hot columns of a country or language, such as "cc_Nigeria", "cc_India" and "cc_Brazil"."""
    groups: dict[str, dict[str, str]] = {}
    for header in headers:
        prefix, _, label = tokenize_name(header).partition(" ")
        if label and not any(map(str.isdigit, label)):
            groups.setdefault(prefix, {})[header] = label
    return {
        header
        for prefix, labels in groups.items()
        if len(labels) >= 3
        and matches_keyword(prefix, "origin_prefix")
        and sum(map(is_country_or_language, labels.values())) >= max(3, len(labels) / 2)
        for header in labels
    }
