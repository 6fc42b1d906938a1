"""Parses locale-formatted numbers: 1,234.56, 1.234,56, 12 %, €300, (45)."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

DecimalMark = Literal[".", ","]

_UNGROUPED_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|BRL|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|INR|CAD|AUD|MXN|COP|CLP|IDR"
    r"|Rp\.?|Rs\.?|RM|Ft|lei|TL|руб\.?|元|円|kr\.?|zł|Kč)"
)
_UNIT = r"(?i:%| (?:km|h|hrs|min|pts|ects|cfu))"
_AFFIX = rf"^(-?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|{_UNIT})$|^'"
_FRACTION_GRADE = r"^([0-9]{1,3}(?:[.,][0-9]+)?) ?/ ?(?:10|20|30|100)$"
_HONOURS_GRADE = r"(?i)^(30|110) ?(?:L|e? ?lode)$"
_AMBIGUOUS_NUMBER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_PATTERN_BY_DECIMAL_MARK = {
    ".": rf"{_UNGROUPED_NUMBER}|[+-]?[1-9][0-9]{{0,2}}(?:(?:,[0-9]{{2}})*(?:[, '’][0-9]{{3}})+)(?:\.[0-9]*)?",
    ",": r"[+-]?(?:[0-9]+|[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?|[1-9][0-9]{0,2}(?:[. '’][0-9]{3})+(?:,[0-9]*)?)",
}
# Far beyond any real amount, and still finite when squared in single precision.
_MAX_MAGNITUDE = 1e18


def _match_pattern(texts: pd.Series, pattern: str) -> np.ndarray:
    """Calls Arrow directly, since pandas takes longer to inspect these patterns than to run them."""
    matches = pc.match_substring_regex(pa.array(texts, pa.large_string()), f"^(?:{pattern})$")
    return matches.fill_null(False).to_numpy(zero_copy_only=False)


def strip_number_formatting(texts: pd.Series) -> pd.Series:
    """Return `texts` without currency symbols, units or "/20", and with typographic and accounting negatives as "-"."""
    if _match_pattern(texts, r"[0-9.,eE+-]*[0-9]").all():
        return texts
    array = pa.array(texts)
    if not pc.all(pc.string_is_ascii(array)).as_py():
        array = pc.replace_substring_regex(pc.utf8_normalize(array, "NFKC"), "[−–]", "-")
    rewrites = [(r"^\((.*)\)$", r"-\1"), (_AFFIX, r"\1"), (r"^([0-9][0-9., ]*)-$", r"-\1"), (_HONOURS_GRADE, r"\1")]
    # 19/20 is a grade in a column with 12/20, and an academic year alone or with 20/21.
    fractions = texts[_match_pattern(texts, "[0-9].*/.*")]
    if _match_pattern(fractions, _FRACTION_GRADE).all() and (fractions != "19/20").any():
        rewrites.append((_FRACTION_GRADE, r"\1"))
    for pattern, replacement in rewrites:
        array = pc.replace_substring_regex(array, pattern, replacement)
    return pd.Series(array, dtype="str")


def infer_decimal_mark(texts: pd.Series) -> DecimalMark | None:
    """Return the decimal mark that fits more of `texts`, or None for a tie."""
    fits_point, fits_comma = (_match_pattern(texts, pattern) for pattern in _PATTERN_BY_DECIMAL_MARK.values())
    vote_margin = int(fits_point.sum()) - int(fits_comma.sum())
    return None if vote_margin == 0 else "." if vote_margin > 0 else ","


def find_ambiguous_numbers(texts: pd.Series) -> pd.Series:
    """Return the values, such as 1,234, that are a different number under each decimal mark."""
    return texts[_match_pattern(texts, _AMBIGUOUS_NUMBER)]


def parse_numbers(texts: pd.Series, decimal_mark: DecimalMark) -> np.ndarray:
    """Return `texts` as floats, with NaN for a non-number.

    A value that fits only the other decimal mark is parsed with it.
    """
    values = np.full(len(texts), np.nan)
    for candidate_mark in (decimal_mark, "," if decimal_mark == "." else "."):
        is_match = np.isnan(values) & _match_pattern(texts, _PATTERN_BY_DECIMAL_MARK[candidate_mark])
        digits = pa.array(texts, pa.large_string()).filter(pa.array(is_match))
        digits = pc.replace_substring_regex(digits, r"^\+|[, '’]" if candidate_mark == "." else r"^\+|[. '’]", "")
        values[is_match] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
        if is_match.all():
            break
    return np.where(np.abs(values) < _MAX_MAGNITUDE, values, np.nan)
