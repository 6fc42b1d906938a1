"""Parses calendar dates into days since 1970-01-01. Times of day are dropped."""

import datetime
import math
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .normalization import tokenize_name

_TIME_SUFFIX = r"(?:,? |T| - )[0-9]{1,2}:[0-9]{2}.*$"
_DATE_SUFFIX = r"(?:\.| ?[rг]\.?)?(?:,? [0-9]{1,2}[.h][0-9]{2}.*)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_WEEKDAY = r"(?:[^\W\d]+\.?,? )?"
_MONTH_NAME = r"(?P<month>[^\W\d]{3,})\.?"
_YEAR_LAST_PATTERN = re.compile(rf"(?P<day>[0-9]{{1,2}})[-/.] ?(?P<month>[0-9]{{1,2}})[-/.] ?{_YEAR}{_DATE_SUFFIX}")
_DATE_PATTERNS = (
    re.compile(
        rf"(?P<year>[12][0-9]{{3}})[-/.年년] ?(?P<month>[0-9]{{1,2}})[-/.月월] ?"
        rf"(?P<day>[0-9]{{1,2}})[日일]?{_DATE_SUFFIX}"
    ),
    _YEAR_LAST_PATTERN,
    re.compile(r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[01][0-9])(?P<day>[0-3][0-9])(?:\.0)?"),
    re.compile(
        rf"{_WEEKDAY}(?P<day>[0-9]{{1,2}})(?:\.|st|nd|rd|th|er)?(?: de)?[-/ ]?"
        rf"{_MONTH_NAME},?(?: de)?[-/ ]?{_YEAR}{_DATE_SUFFIX}"
    ),
    re.compile(rf"{_WEEKDAY}{_MONTH_NAME} (?P<day>[0-9]{{1,2}})(?:st|nd|rd|th)?,? (?P<year>[0-9]{{4}}){_DATE_SUFFIX}"),
)
# Prefixes of each month's name in the main European languages.
_MONTH_PREFIXES = (
    "jan ene gen sty янв",
    "feb fev lut фев",
    "mar maa mrt mrz мар",
    "apr avr abr kwi апр",
    "may mai mag mei maj маи мая",
    "jun juin giu cze июн",
    "jul juil lug lip июл",
    "aug aou ago sie авг",
    "sep set wrz сен",
    "oct okt out ott paz окт",
    "nov lis ноя",
    "dec dez dic gru дек",
)
_MONTH_BY_PREFIX = {prefix: month for month, prefixes in enumerate(_MONTH_PREFIXES, 1) for prefix in prefixes.split()}
_EPOCH = datetime.date(1970, 1, 1)
_EPOCH_SERIAL_NUMBER = 25569
# An expected graduation is a few years ahead; a mature student's birth is many decades back.
_MAX_YEARS_AHEAD = 10
# A spreadsheet's serial number from 1954 to 2050, and Unix time in seconds or milliseconds from 2001 to 2033.
_SERIAL_NUMBER = r"(?:[2-4][0-9]|5[0-4])[0-9]{3}(?:[.,][0-9]+)?"
_UNIX_TIME = r"1[0-9]{9}(?:[0-9]{3}|\.[0-9]+)?"


def factorize_dates(texts: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return a code for each of `texts` and the unique values without their time of day, of which a log has few."""
    array = pa.array(texts, pa.large_string())
    if (is_unix := texts.str.fullmatch(_UNIX_TIME)).any():
        seconds = pc.utf8_slice_codeunits(pc.if_else(pa.array(is_unix), array, "0"), 0, 10).cast(pa.int64())
        unix_dates = seconds.cast(pa.timestamp("s")).cast(pa.date32()).cast(pa.large_string())
        array = pc.if_else(pa.array(is_unix), unix_dates, array)
    codes, date_texts = pd.factorize(pd.Series(pc.replace_substring_regex(array, _TIME_SUFFIX, ""), dtype="str"))
    return codes, pd.Series(date_texts, dtype="str")


def _match_year_last(date_texts: pd.Series) -> dict[int, re.Match[str]]:
    return {i: match for i, text in enumerate(date_texts.tolist()) if (match := _YEAR_LAST_PATTERN.fullmatch(text))}


def infer_day_first(date_texts: pd.Series) -> bool | None:
    """Return whether the day precedes the month, or None if no value shows it. Dotted dates are day first."""
    matches = _match_year_last(date_texts).values()
    vote_margin = sum((int(match["day"]) > 12) - (int(match["month"]) > 12) for match in matches)
    if vote_margin == 0 and any(match[0][match.end("day")] == "." for match in matches):
        return True
    return None if vote_margin == 0 else vote_margin > 0


def find_ambiguous_dates(date_texts: pd.Series) -> pd.Series:
    """Return the values, such as 01/02/2024, that are a different date in each order of day and month."""
    pairs = {i: {int(match["day"]), int(match["month"])} for i, match in _match_year_last(date_texts).items()}
    return date_texts.iloc[[i for i, pair in pairs.items() if len(pair) == 2 and max(pair) <= 12]]


def parse_dates(date_texts: pd.Series, *, day_first: bool) -> np.ndarray:
    """Parse the unique values from `factorize_dates` into day numbers, with NaN for a value that is not a date."""
    return np.array([_parse_date(text, day_first) for text in date_texts.tolist()], float)


def _parse_date(text: str, day_first: bool) -> float:
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DATE_PATTERNS)), None)
    if match is None:
        return int(text[:5]) - _EPOCH_SERIAL_NUMBER if re.fullmatch(_SERIAL_NUMBER, text) else math.nan
    month_text = tokenize_name(match["month"])
    month = (
        int(month_text)
        if month_text.isdecimal()
        else _MONTH_BY_PREFIX.get(month_text[:4]) or _MONTH_BY_PREFIX.get(month_text[:3], 0)
    )
    year, day = expand_year(int(match["year"])), int(match["day"])
    if match.re is _YEAR_LAST_PATTERN and not day_first:
        day, month = month, day
    try:
        return to_day_number(year, month, day)
    except ValueError:
        return math.nan


def expand_year(year: int) -> int:
    """Expand a two-digit `year` to the latest matching year that is at most `_MAX_YEARS_AHEAD` from now."""
    if year >= 100:
        return year
    latest_year = datetime.date.today().year + _MAX_YEARS_AHEAD
    return latest_year - (latest_year - year) % 100


def to_day_number(year: int, month: int, day: int) -> int:
    return (datetime.date(year, month, day) - _EPOCH).days


def format_iso_date(day_number: float) -> str:
    return str(np.datetime64(int(day_number), "D"))
