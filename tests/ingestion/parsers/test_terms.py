import numpy as np
import pytest

from core.ingestion.parsers.dates import format_iso_date
from core.ingestion.parsers.terms import estimate_term_start_days, parse_term_keys


@pytest.mark.parametrize(
    "sorted_codes",
    [
        "2013B|2013J|2014B",
        "200908|201002|201008",
        "19881|19883|19891",
        "2198|2202|2208",
        "1999-00|2017-18|2018/2019",
        "2010-09|2010-11|2011-02",
        "Spring 2019|Summer 2019|Fall 2019|Winter 2020",
        "FA99|SP00|FA00",
        "2017-18 Fall|2017-18 Spring|2018-19 Fall",
        "SoSe 2019|WS 19/20|SS 20|Wintersemester 2020/21",
        "FS 2019|HS 2019|FS 2020",
        "2019S|2019W|2020S",
        "2019W|2019S|2019F",
        "A2019|H2020|E2020|A2020",
        "V19|H19|V20",
        "2019/20Z|2019/20L|2020/21Z",
        "semestr zimowy 2019/20|semestr letni 2019/20",
        "2019.1|2019-II|1º semestre de 2020",
        "2019-20 S1|2019-20 S2|2020-21 S1",
        "весна 2019|осень 2019",
        "2019年春季|2019年秋季|2020年春季",
        "2019年度前期|2019年度後期",
    ],
)
def test_parse_term_keys_orders_chronologically(sorted_codes):
    assert (np.diff(parse_term_keys(sorted_codes.split("|"))) > 0).all()


def test_parse_term_keys_returns_nan_for_other_values():
    assert np.isnan(parse_term_keys(["Fall", "3", "18-19", "MATH 2010", "2019-09-01", "9999", "Under 25"])).all()


def test_estimate_term_start_days_uses_start_month():
    days = estimate_term_start_days(["Fall 2019", "WS 19/20", "2019-20 S2", "2014B", "202030"])
    assert [format_iso_date(day) for day in days[:4]] == ["2019-09-01", "2019-10-01", "2020-02-01", "2014-02-01"]
    assert np.isnan(days[4])
