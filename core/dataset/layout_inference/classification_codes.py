"""Recognises numbers that are classification codes, such as the CIP code 13.1202 or 131202."""

import re

import numpy as np

from ...ingestion.parsers.normalization import tokenize_name
from ...ingestion.table import TextColumn
from ..keywords import matches_keyword
from ..values.sentinels import find_sentinel_codes

_CODE_HEADER = re.compile(r"\b(cip|isced|asced|code|codigo|codice|cod|kod)\b")
_DOTTED_CODE = re.compile(r"([0-9]{1,2})(?:[.,]([0-9]{1,4}))?")
_COMPACT_CODE = re.compile(r"([0-9]{1,2})([0-9]{4})")
_MIN_ROWS_PER_CODE = 4
_MAX_CIP_SERIES, _MAX_COMMON_CIP_SUFFIX = 61, 20


def has_classification_codes(text_column: TextColumn) -> bool:
    """Return whether the values have the structure of CIP codes, or are dotted numbers under a header for codes."""
    values = text_column.sample().unique_values.tolist()
    sentinels = find_sentinel_codes(values)
    values = [value for value in values if value not in sentinels]
    if len(values) < 2 or matches_keyword(text_column.name, "quantity", "average"):
        return False
    matches = [match for value in values if (match := _DOTTED_CODE.fullmatch(value) or _COMPACT_CODE.fullmatch(value))]
    fractions = [match[2] or "" for match in matches]
    if len(matches) < 0.9 * len(values) or not any(fractions):
        return False
    if _CODE_HEADER.search(tokenize_name(text_column.name)):
        return True
    series = np.array([int(match[1]) for match in matches])
    # A spreadsheet drops the trailing zeros of 52.0200, but an amount rarely has more than two decimals.
    is_detailed = np.mean([len(fraction) > 2 for fraction in fractions]) >= 0.5
    if not is_detailed or text_column.is_filled.sum() < _MIN_ROWS_PER_CODE * len(text_column.unique_values):
        return False
    if matches_keyword(text_column.name, "programme"):
        return bool(series.max() > 5)
    # The last two digits number the programmes of a group from 01, and 99 is "other". Amounts are round or uniform.
    suffixes = np.array([int(fraction.ljust(4, "0")[2:]) for fraction in fractions])
    is_common_suffix = ((suffixes > 0) & (suffixes <= _MAX_COMMON_CIP_SUFFIX)) | (suffixes == 99)
    return bool(len(values) >= 3 and 9 <= series.max() <= _MAX_CIP_SERIES and is_common_suffix.mean() >= 0.75)
