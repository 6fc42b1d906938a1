from datetime import date

import pytest

from core.errors import InputError
from core.outreach.date_parsing import parse_date

TODAY = date(2027, 1, 7)


@pytest.mark.parametrize(
    "text", ["2027-01-21", "2027/1/21", " 21 jan  2027", "21 January 2027", "in 2 weeks", "14 days"]
)
def test_parse_date_accepts_dates_and_intervals_but_no_prefix_of_them(text):
    assert parse_date(text, "Date", TODAY) == date(2027, 1, 21)
    complete = text.strip().removesuffix("s")
    for length in range(1, len(complete)):
        with pytest.raises(InputError, match="Follow up on: "):
            parse_date(complete[:length], "Follow up on", TODAY)


@pytest.mark.parametrize("text", ["2027-02-30", "01/02/2027", "0000-01-01", "99999999 weeks", "soon"])
def test_parse_date_rejects_invalid_and_ambiguous_dates(text):
    with pytest.raises(InputError, match=text):
        parse_date(text, "Date", TODAY)


def test_parse_date_returns_none_for_blank_text():
    assert parse_date(" ", "Date", TODAY) is None
