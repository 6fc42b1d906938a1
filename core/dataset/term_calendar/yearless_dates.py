"""Dates without a year, such as "14 Feb, 09:15" in some Moodle logs."""

import datetime
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import Answer, InputError, UnresolvedQuestionError
from ...findings import Hint
from ...ingestion.parsers import dates
from ...ingestion.table import Table, TextColumn
from ..layout.schema import MAX_LOG_YEAR, MIN_LOG_YEAR, Layout, TableSpec
from ..value_formats import is_mostly_parsed

_LEAP_YEAR = 2000


def _parse_months(date_texts: pd.Series) -> np.ndarray:
    """Return the 0-based month of each text that is a day and a month name without a year, and otherwise NaN."""
    days = dates.parse_dates(date_texts + f" {_LEAP_YEAR}", day_first=True)
    months = np.nan_to_num(days).astype(int).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    return np.where(np.isnan(days), np.nan, months)


def has_yearless_dates(text_column: TextColumn) -> bool:
    sample = text_column.sample().unique_values
    if sample.empty or not sample.str.contains("[0-9]").all():
        return False
    return is_mostly_parsed(_parse_months(dates.factorize_dates(sample)[1]))


def add_missing_years(text_column: TextColumn, first_year: int) -> TextColumn:
    """Return `text_column` with a year on each date that has none, and without times of day.

    The log is taken to start in `first_year`, after the longest run of months without a record.
    """
    codes, date_texts = dates.factorize_dates(text_column.unique_values)
    months = _parse_months(date_texts)
    is_yearless = ~np.isnan(months)
    if not is_yearless.any():
        return text_column
    used_months = np.unique(months[is_yearless])
    first_month = used_months[np.argmax(np.diff(used_months, prepend=used_months[-1] - 12))]
    texts = [
        text if np.isnan(month) else f"{text} {first_year + (month < first_month)}"
        for text, month in zip(date_texts, months, strict=True)
    ]
    return replace(
        text_column, codes=text_column.expand_to_rows(codes, -1), unique_values=pd.Series(texts, dtype="str")
    )


def set_log_year(spec: TableSpec, time_column: TextColumn, log_year: int | None) -> TableSpec:
    """Return `spec` with `log_year` if `time_column` needs one. Raises `UnresolvedQuestionError` if none is known."""
    if not has_yearless_dates(time_column):
        return spec
    if log_year is not None and not MIN_LOG_YEAR <= log_year <= MAX_LOG_YEAR:
        raise InputError(
            t"The log's year{Hint('--log-year')} must be from {MIN_LOG_YEAR} to {MAX_LOG_YEAR}; got {log_year}."
        )
    if log_year or spec.log_year:
        return spec.copy_with(log_year=log_year or spec.log_year)
    current_year = datetime.date.today().year
    raise UnresolvedQuestionError(
        "log-year-missing",
        t"{time_column.file_name}, column '{time_column.name}': dates such as "
        t"{time_column.format_first_cell(time_column.is_filled)} have no year. Give the year of the earliest "
        t"record{Hint('--log-year')}.",
        [
            Answer(
                "Year of the earliest record",
                value_option="log_year",
                choices=[str(year) for year in range(current_year, _LEAP_YEAR, -1)],
            )
        ],
    )


def align_log_year(spec: TableSpec, table: Table, layout: Layout, text_columns: Mapping[str, TextColumn]) -> TableSpec:
    """Return `spec` with the `log_year` nearest to the students' start dates, since a later log has a later year."""
    start = text_columns.get(layout.start[0]) if layout.start else None
    if not spec.log_year or start is None or layout.get_column(layout.start[0]).kind != "date":
        return spec
    log_days = add_missing_years(table[spec.time[0]], spec.log_year).dates
    if np.isnan(log_days).all() or np.isnan(start.dates).all():
        return spec
    # A log may run long after its students started, so the year only ever moves forward.
    year_count = (np.nanmedian(start.dates) - np.nanmin(log_days)) / 365.25
    return spec.copy_with(log_year=min(MAX_LOG_YEAR, spec.log_year + max(0, round(year_count))))
