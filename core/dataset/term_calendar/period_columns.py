"""Reads wide columns that are named by year or term, such as "2019 Grant", relative to each student's intake."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from ...errors import InputError
from ...findings import Hint
from ...ingestion.parsers.normalization import normalize_header
from ...ingestion.parsers.term_order import TermOrder, list_term_names, parse_ordered_term_keys
from ...ingestion.parsers.terms import get_season_month
from ...ingestion.table import Table, TextColumn
from ..layout.schema import ColumnSpec, Layout, PeriodSpec
from ..linkage.timeline import compute_term_index
from ..values.reading import read_categories, read_numbers

_YEAR = r"(?:19[5-9]\d|20[0-6]\d)"
_PERIOD = re.compile(
    rf"(?<!\d)(?:(?P<range>{_YEAR}[-/_–. ]?(?:{_YEAR}|\d\d)|\d\d[-/_–]\d\d)|(?P<year>{_YEAR}))"
    r"(?P<number>[-/_. ]?(?:[STQ]|[Ss]em(?:ester)?|[Tt]erm)?[_ ]?\d\d?)?(?!\d)"
)
_COMPACT_PERIOD = re.compile(r"(?<!\d)([1-3]\d)([1-4]\d)(?!\d)")
# Two digits are a year only after a word that says so. Below 13, they could be the number of a term or a week.
_SHORT_YEAR = re.compile(
    r"(?<![A-Za-z])(?:[AFC]Y|FA|SP|SU|(?i:fall|autumn|spring|summer|winter))[_ ']?(1[3-9]|[23]\d)(?!\d)"
)
_LEADING_WORD = re.compile(r"([A-Z]?[^\W\d_A-Z]+|[A-Z]+)[-/_. ]*$")
_TRAILING_WORD = re.compile(r"[-/_. ]*([A-Z]?[^\W\d_A-Z]+|[A-Z]+)")
# Short season names that are commoner in headers as other abbreviations, such as HS for high school.
_AMBIGUOUS_SEASON_NAMES = {"hs", "fs", "sum", "var", "host", "ht", "vt"}
# An intake given as a year starts in the autumn.
_DEFAULT_INTAKE_POSITION = 9


def _is_season_name(match: re.Match[str]) -> bool:
    return bool(get_season_month(match[1].lower())) and match[1].lower() not in _AMBIGUOUS_SEASON_NAMES


@lru_cache(maxsize=4096)
def split_period_header(header: str) -> tuple[str, str] | None:
    """Return `header` with "{}" for its year or term, and that period as a term code; or None if it has none."""
    match = _PERIOD.search(header)
    compact = next(filter(_is_compact_year, _COMPACT_PERIOD.finditer(header)), None)
    # Only the whole series shows whether 2021 is a year, or short for 2020-21.
    if compact and (match is None or match.span() == compact.span()):
        return _extend_period(header, compact[0], *compact.span())
    if match is None:
        short = _SHORT_YEAR.search(header)
        return short and _extend_period(header, f"20{short[1]}", *short.span(1))
    code, (start, end) = match["year"], match.span()
    if match["range"]:
        digits = re.sub(r"\D", "", match["range"])
        is_short = len(digits) == 4
        year = 2000 + int(digits[:2]) if is_short else int(digits[:4])
        is_range = (year + 1) % 100 == int(digits[-2:])
        if not is_range and len(digits) != 6:
            return None
        # Only the whole series shows whether 201920 is an academic year, or term 20 of 2019.
        code = f"{year}-{digits[-2:]}"
    if match["number"]:
        code += f" {re.sub(r'\D', '', match['number'])}"
        return f"{header[:start]}{{}}{header[end:]}", code
    return _extend_period(header, code, start, end)


def _is_compact_year(match: re.Match[str]) -> bool:
    return int(match[1]) + 1 == int(match[2])


def _extend_period(header: str, code: str, start: int, end: int) -> tuple[str, str]:
    """Return the result of `split_period_header` for the year `code` at `start:end`, with any adjacent season."""
    if (word := _LEADING_WORD.search(header[:start])) and _is_season_name(word):
        code, start = f"{code} {word[1]}", word.start()
    elif (word := _TRAILING_WORD.match(header, end)) and _is_season_name(word):
        code, end = f"{code} {word[1]}", word.end()
    return f"{header[:start]}{{}}{header[end:]}", code


def get_family_key(pattern: str) -> str:
    return normalize_header(pattern.replace("{}", "#"))


def find_family(pattern: str, columns: Iterable[TextColumn]) -> dict[str, TextColumn]:
    """Return those of `columns` whose headers match `pattern`, by term code."""
    parts = ((split_period_header(column.name), column) for column in columns)
    return {part[1]: column for part, column in parts if part and get_family_key(part[0]) == get_family_key(pattern)}


def add_joined_period_columns(layout: Layout, tables: Mapping[str, Table]) -> Layout:
    """Return `layout` with the unlisted columns of its joined `tables` that continue one of its series."""
    patterns = {column.period.header for column in layout.columns if column.period}
    new_columns = {
        normalize_header(text_column.name): ColumnSpec(name=text_column.name, role="ignored", table=spec.name)
        for spec in layout.tables
        if spec.use == "join" and spec.name in tables
        for pattern in sorted(patterns)
        for text_column in find_family(pattern, tables[spec.name].columns.values()).values()
        if layout.find_column(text_column.name) is None
    }
    return layout.copy_with(columns=[*layout.columns, *new_columns.values()]) if new_columns else layout


def list_period_terms(layout: Layout) -> list[tuple[str, ...]]:
    """Return the term names of each series of columns in `layout` that is named by term."""
    codes_by_family: dict[str, list[str]] = {}
    for pattern, code in filter(None, map(split_period_header, layout.column_names)):
        codes_by_family.setdefault(get_family_key(pattern), []).append(code)
    return [names for names in map(list_term_names, codes_by_family.values()) if len(names) > 1]


def read_intake_keys(column: ColumnSpec, intake: TextColumn, term_order: Sequence[str] = ()) -> np.ndarray:
    """Return each student's intake as a term key. The position of a date is its month."""
    if column.kind != "date":
        return replace(intake, term_order=TermOrder(tuple(term_order)) if term_order else None).terms
    months = np.nan_to_num(intake.dates).astype(int).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    return np.where(np.isnan(intake.dates), np.nan, 100 * (1970 + months // 12) + months % 12 + 1)


def compute_period_indices(period: PeriodSpec, codes: list[str]) -> np.ndarray:
    """Return the calendar index of each of `codes`: its year, or its running index among `period.seasons`."""
    keys = np.array(parse_ordered_term_keys(codes, TermOrder(period.term_order) if period.term_order else None))
    if not period.seasons:
        return keys // 100
    return np.where(np.isin(keys % 100, period.seasons), compute_term_index(keys, period.seasons), np.nan)


def compute_first_indices(period: PeriodSpec, intake_keys: np.ndarray) -> np.ndarray:
    """Return the calendar index of each student's first period."""
    years, positions = np.divmod(intake_keys, 100)
    if period.entry_season is not None:
        positions = np.full(len(years), period.entry_season)
    keys = 100 * (years + period.year_offset) + np.where(positions == 0, _DEFAULT_INTAKE_POSITION, positions)
    if period.seasons:
        return compute_term_index(keys, period.seasons)
    return keys // 100 - (keys % 100 < period.first_month)


def compute_period_column(
    column: ColumnSpec, layout: Layout, file: Table, text_columns: Mapping[str, TextColumn]
) -> np.ndarray | pd.Categorical:
    """Return each student's value in their own period `column.period.index`, or NaN if the files have no such column.

    Raises `InputError` if the intake column is missing, or no student has a column for that period.
    """
    period = column.period
    assert period is not None
    intake = next((spec for spec in layout.get_columns_by_role("intake") if spec.name in text_columns), None)
    if intake is None:
        raise InputError(
            t"'{column.name}' is dated by each student's intake, and {file.name} has no intake column"
            t"{Hint('--intake')}. Export it with one."
        )
    blocked_keys = {normalize_header(spec.name) for spec in layout.columns if spec.role not in ("input", "ignored")}
    sources = (*file.columns.values(), *text_columns.values())
    family = find_family(period.header, (text for text in sources if normalize_header(text.name) not in blocked_keys))
    intake_keys = read_intake_keys(intake, text_columns[intake.name], period.term_order)
    expected_indices = compute_first_indices(period, intake_keys) + period.index - 1
    indices = compute_period_indices(period, list(family))
    if len(file) and not np.isin(expected_indices, indices).any():
        raise InputError(
            t"{file.name} has no column '{period.header.replace('{}', '<period>')}' that gives '{column.name}' for its "
            t"intakes. Export it with that column, or use a model for an earlier checkpoint{Hint('--checkpoint')}."
        )
    is_number = column.kind == "number"
    values = np.full(len(intake_keys), np.nan, float if is_number else object)
    for index, text_column in zip(indices, family.values(), strict=True):
        if (is_selected := expected_indices == index).any():
            source = (
                read_numbers(text_column, column.real_range)
                if is_number
                else np.asarray(read_categories(text_column, column, layout.grades), object)
            )
            values[is_selected] = source[is_selected]
    return values if is_number else pd.Categorical(pd.Series(values, dtype="str"))
