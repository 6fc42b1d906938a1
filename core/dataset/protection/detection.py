"""Decides whether a column is protected, by its header, its values and the other columns of its table."""

from collections.abc import Callable

import numpy as np

from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import Table, TextColumn
from ..keywords import matches_keyword
from ..values.yes_no import MAX_YES_NO_SPELLINGS, find_truth_values
from .headers import has_protected_header, is_protected_flag, list_nearby_race_flags
from .summary import ColumnSummary
from .values import has_protected_values

# The overlap that independent flags would have. Some students report several races, so a little is allowed.
_MIN_EXPECTED_OVERLAP, _MAX_OVERLAP_RATIO = 6, 0.15


def is_protected(
    column: ColumnSummary, headers: tuple[str, ...], intake_year: Callable[[], float | None] = lambda: None
) -> bool:
    """Return whether `column` states a protected attribute. `headers` are those of its table, in order."""
    return (
        has_protected_header(column) or is_protected_flag(column, headers) or has_protected_values(column, intake_year)
    )


def is_protected_column(text_column: TextColumn, table: Table) -> bool:
    """Return whether `text_column`, a column of `table`, states a protected attribute."""
    headers = tuple(table.frame.columns.tolist())
    summary = ColumnSummary.from_text_column(text_column)
    return is_protected(summary, headers, lambda: _find_intake_year(table)) or _completes_race_flags(text_column, table)


def _completes_race_flags(text_column: TextColumn, table: Table) -> bool:
    """Return whether `text_column` is a flag that is set only where the race flags beside it are not."""
    headers = tuple(table.frame.columns.tolist())
    if len(text_column.unique_values) > MAX_YES_NO_SPELLINGS or text_column.name not in headers:
        return False
    flags = [table[header] for header in list_nearby_race_flags(text_column.name, headers)]
    if len(flags) < 2 or len(text_column.codes) != len(table):
        return False
    is_set, has_race = _find_set_rows(text_column), np.any([_find_set_rows(flag) for flag in flags], axis=0)
    expected_overlap = is_set.sum() * has_race.mean()
    return bool(
        expected_overlap >= _MIN_EXPECTED_OVERLAP and (is_set & has_race).sum() <= _MAX_OVERLAP_RATIO * expected_overlap
    )


def _find_set_rows(text_column: TextColumn) -> np.ndarray:
    truth_values = find_truth_values(text_column.unique_values)
    return text_column.map_values(lambda value: truth_values.get(normalize_category(value), False)) == 1


def _find_intake_year(table: Table) -> float | None:
    for text_column in table.columns.values():
        if matches_keyword(text_column.name, "intake"):
            years = text_column.sample().unique_values.str.extract(r"((?:19|20)[0-9]{2})")[0].dropna()
            if len(years):
                return float(np.median(years.astype(int)))
    return None
