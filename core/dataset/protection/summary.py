"""What detection needs to know of a column. A file and a stored model can both supply it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...ingestion.parsers import dates
from ...ingestion.table import TextColumn

_DAYS_PER_YEAR = 365.25
_MIN_DATE_FRACTION = 0.9


@dataclass(frozen=True)
class ColumnSummary:
    """`values` samples the unique values, and `unique_count` counts all of them.

    `years` has the 2nd, 50th and 98th percentile of a column of years or dates.
    """

    header: str
    values: tuple[str, ...]
    unique_count: int
    years: tuple[float, float, float] | None = None

    @classmethod
    def from_text_column(cls, text_column: TextColumn) -> Self:
        values = tuple(text_column.sample().unique_values.tolist())
        return cls(text_column.name, values, len(text_column.unique_values), _compute_year_range(text_column, values))


def is_year(value: float) -> bool:
    return 1900 <= value <= 2100 and value % 1 == 0


def _compute_year_range(text_column: TextColumn, values: tuple[str, ...]) -> tuple[float, float, float] | None:
    if sum(len(value) >= 4 and value[0].isdigit() for value in values) <= len(values) / 2:
        return None
    numbers = [value.removesuffix(".0") for value in values]
    if len(text_column.unique_values) <= 200 and sum(map(_is_year_text, numbers)) >= max(1, len(values) - 2):
        years = text_column.map_values(
            lambda value: float(value) if _is_year_text(value.removesuffix(".0")) else np.nan
        )
    elif any(value.replace(".", "", 1).replace(",", "", 1).isdigit() for value in values[:5]):
        return None
    else:
        texts = dates.factorize_dates(text_column.sample().unique_values)[1]
        days = np.fmax(dates.parse_dates(texts, day_first=True), dates.parse_dates(texts, day_first=False))
        if not len(days) or np.mean(~np.isnan(days)) < _MIN_DATE_FRACTION:
            return None
        years = 1970 + days // _DAYS_PER_YEAR
    if np.isnan(years).all():
        return None
    low, median, high = np.nanquantile(years, [0.02, 0.5, 0.98])
    return low, median, high


def _is_year_text(text: str) -> bool:
    return len(text) == 4 and text.isdecimal() and is_year(int(text))
