from datetime import date

import numpy as np
import pytest
from table_factories import make_text_column

from core.errors import InputError
from core.ingestion.parsers.dates import format_iso_date

DATE_TEXTS = (
    "2021-03-25|2021/3/25|20210325|2021-03-25T23:10:00Z|25/03/2021|3/25/21|25.03.2021|25/03/21, 00:47|25-MAR-21"
    "|25MAR2021|March 25, 2021|25th March 2021|Thursday, 25 March 2021, 9:05 AM|25. März 2021|25 de marzo de 2021"
    "|25 mars 2021|25 mrt 2021|25 марта 2021 г.|2021年3月25日|2021. 3. 25.|44280|44280.75|1616673600|1616673600000"
)


@pytest.mark.parametrize("text", DATE_TEXTS.split("|"))
def test_dates_parses_each_format(text):
    assert format_iso_date(make_text_column([text]).dates[0]) == "2021-03-25"


def test_dates_infers_order_from_one_unambiguous_value():
    assert format_iso_date(make_text_column(["01/02/2024", "13/02/2024"]).dates[0]) == "2024-02-01"
    assert format_iso_date(make_text_column(["01/02/2024", "02/13/2024"]).dates[0]) == "2024-01-02"


def test_dates_rejects_ambiguous_order():
    with pytest.raises(InputError, match="'01/02/2024 10:00' in row 3 could be day first or month first"):
        _ = make_text_column(["05/05/2024", "01/02/2024 10:00"]).dates
    assert format_iso_date(make_text_column(["01/02/2024"], day_first=False).dates[0]) == "2024-01-02"


def test_dates_returns_nan_for_invalid_dates_and_term_codes():
    assert np.isnan(make_text_column(["2021-02-30", "31/13/2020", "2017-18", "201008", "Fall 2019", ""]).dates).all()


def test_null_date_sentinels_are_missing():
    assert list(make_text_column(["0000-00-00", "31.12.9999", "2021-03-25"]).is_filled) == [False, False, True]


@pytest.mark.parametrize("years_from_now", [-85, -62, -18, 0, 6])
@pytest.mark.parametrize("pattern", ["15/03/{:02}", "15-MAR-{:02}"])
def test_two_digit_year_is_not_far_in_the_future(pattern, years_from_now):
    year = date.today().year + years_from_now
    assert format_iso_date(make_text_column([pattern.format(year % 100)]).dates[0]) == f"{year}-03-15"
