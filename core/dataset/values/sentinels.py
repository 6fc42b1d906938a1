"""Finds the numbers, such as -1 and 999, that an export writes in place of a missing value."""

import re
from collections.abc import Iterable

import numpy as np

from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS, tokenize_name
from ..keywords import matches_keyword

_SMALL_NEGATIVES = np.array([-1.0, -2, -3, -4, -5, -6, -7, -8, -9])
_LARGE_MAGNITUDES = np.array(
    [10.0**digits - offset for digits in range(2, 10) for offset in (1, 2, 3)] + [99.9, 99.99, 999.9, 999.99, 888, 8888]
)
SENTINEL_CANDIDATES = np.concatenate([_SMALL_NEGATIVES, -_LARGE_MAGNITUDES, [-88, -77], _LARGE_MAGNITUDES])
# How many times larger than every real value a large sentinel is. Money and activity have long tails.
_MIN_DISTANCE_RATIO, _MIN_LONG_TAIL_DISTANCE_RATIO = 4, 20
_MAX_SMALL_SENTINEL_COUNT = 3
# A scale from -2 to 2, or a difference, has a positive side of similar length.
_MAX_SIGNED_ASYMMETRY = 3
_SENTINEL_CODE, _NUMERIC_CODE = re.compile(r"-([123]|9+)([.,]0+)?"), re.compile(r"[0-9]+([.,][0-9]+)?")
_MIN_LONG_CODE_DIGITS = 5
_SIGNED_HEADER = re.compile(
    r"\b(change|chg|dif+(eren\w*)?|delta|trend|gap|growth|gain|net|balance|saldo|solde|offset|relative|deviation|z|"
    r"zscore|residual|slope|early|before|variation|variacion|variacao|variazione|cambio|\w*anderung|verschil|zmiana)\b"
)


def find_sentinels(values: np.ndarray, header: str, real_range: tuple[float, float] | None = None) -> np.ndarray:
    """Return the sentinels among `values`, the distinct numbers of the column `header`.

    A value within `real_range` is never a sentinel.
    """
    values = values[~np.isnan(values)]
    is_candidate = np.isin(values, SENTINEL_CANDIDATES)
    if real_range:
        is_candidate &= (values < real_range[0]) | (values > real_range[1])
    candidates, real_values = values[is_candidate], np.append(values[~is_candidate], real_range or ())
    if not len(real_values):
        return candidates[candidates < _SMALL_NEGATIVES.min()]
    is_small = np.isin(candidates, _SMALL_NEGATIVES)
    small, large = candidates[is_small], candidates[~is_small]
    has_signed_header = bool(_SIGNED_HEADER.search(tokenize_name(header)))
    is_signed = has_signed_header or real_values.min() < 0 or (not real_range and _is_signed_scale(small, real_values))
    has_long_tail = matches_keyword(header, "theme_finance", "activity")
    ratio = _MIN_LONG_TAIL_DISTANCE_RATIO if has_long_tail else _MIN_DISTANCE_RATIO
    max_magnitude = np.abs(real_values).max()
    is_distant = (np.abs(large) > ratio * max_magnitude) & (max_magnitude > 0)
    return large[is_distant] if is_signed else np.append(small, large[is_distant | (large < 0)])


def find_sentinel_codes(values: Iterable[str]) -> set[str]:
    """Return the values, such as "-1.0", that stand for a missing one among long numeric codes such as 13.1202."""
    values = [value for value in values if value.lower() not in MISSING_VALUE_MARKERS]
    sentinels = set(filter(_SENTINEL_CODE.fullmatch, values))
    codes = [value for value in values if value not in sentinels] if sentinels else []
    has_long_code = any(sum(map(str.isdigit, code)) >= _MIN_LONG_CODE_DIGITS for code in codes)
    return sentinels if has_long_code and all(map(_NUMERIC_CODE.fullmatch, codes)) else set()


def _is_signed_scale(negatives: np.ndarray, other_values: np.ndarray) -> bool:
    """Return whether the small integers `negatives` continue the scale of `other_values` below zero."""
    if not len(negatives):
        return False
    # The Danish grades run from -3 to 12.
    if len(negatives) > _MAX_SMALL_SENTINEL_COUNT or not np.isin(negatives, (-1, -2, -7, -8, -9)).any():
        return True
    is_contiguous = negatives.min() == -len(negatives) and other_values.min() == 0 and not (other_values % 1).any()
    if len(negatives) == 1:
        return bool(is_contiguous and other_values.max() == 1)
    return bool(is_contiguous and other_values.max() <= _MAX_SIGNED_ASYMMETRY * len(negatives) - 2)
