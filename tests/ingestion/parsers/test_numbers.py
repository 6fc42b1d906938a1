import numpy as np
import pytest
from table_factories import make_text_column

from core.errors import InputError


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.56", "7", "12,34,567"], [1234.56, 7, 1234567]),
        (["1.234,56", "0,5", "1.200"], [1234.56, 0.5, 1200]),
        (["1\u00a0234,5", "1'234,5"], [1234.5, 1234.5]),
        (["950", "1,200"], [950, 1200]),
        (["85%", "12,5 %"], [85, 12.5]),
        (["$1,200.50", "€30", "40 zł", "R$ 5", "-£2"], [1200.5, 30, 40, 5, -2]),
        (["(45)", "−3", "7.5-", "+2", "1e3"], [-45, -3, -7.5, 2, 1000]),
        (["１２.５", "15 km"], [12.5, 15]),
        (["12,5/20", "19/20"], [12.5, 19]),
        (["28", "30L", "30 e lode"], [28, 30, 30]),
        (["1", "?", "N/A", "-", "", "#DIV/0!", "inf", "1e400", "12o", "19/20"], [1, *[np.nan] * 9]),
    ],
)
def test_numbers_parses_locale_formats(texts, expected):
    np.testing.assert_array_equal(make_text_column(texts).numbers, expected)


def test_numbers_rejects_ambiguous_comma():
    with pytest.raises(InputError, match=r"'1,234' in row 2 could mark decimals or thousands.*--decimal"):
        _ = make_text_column(["1,234", "2,500"]).numbers
    assert make_text_column(["1,234"], decimal=",").numbers[0] == 1.234
    assert make_text_column(["1,234"], decimal=".").numbers[0] == 1234
