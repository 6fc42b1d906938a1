"""Dates as advisors type them in the contact log's forms."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from ..errors import InputError

# Each pattern requires the last field in full, so that a half-typed date is never read as another date.
_FORMATS = {
    r"\d{4}-\d\d?-\d\d": "%Y-%m-%d",
    r"\d{4}/\d\d?/\d\d": "%Y/%m/%d",
    r"\d\d? [a-z]{3} \d{4}": "%d %b %Y",
    r"\d\d? [a-z]+ \d{4}": "%d %B %Y",
}
_INTERVAL = re.compile(r"(?:in )?(\d{1,4}) ?(day|week)s?")


def parse_date(text: str, field_label: str, today: date) -> date | None:
    """Parse "2027-01-21", "21 Jan 2027" or an interval from `today` ("10 days", "2 weeks"); None if `text` is blank.

    Raises `InputError`, naming `field_label`, for anything else, including the ambiguous "01/02/2027".
    """
    normalized = " ".join(text.lower().split())
    if not normalized:
        return None
    if interval := _INTERVAL.fullmatch(normalized):
        return today + timedelta(days=int(interval[1]) * (7 if interval[2] == "week" else 1))
    for pattern, date_format in _FORMATS.items():
        if re.fullmatch(pattern, normalized):
            with suppress(ValueError):
                return datetime.strptime(normalized, date_format).date()
    raise InputError(
        f"{field_label}: '{text.strip()}' is not a complete, valid date. Use the format {today} or {today:%d %b %Y}."
    )
