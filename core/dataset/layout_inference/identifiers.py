"""Distinguishes columns of identifiers from amounts and categories."""

import numpy as np

from ...ingestion.parsers.normalization import tokenize_name
from ...ingestion.table import Table, TextColumn
from ..keywords import list_tokenizations, matches_header, matches_keyword
from ..layout.schema import Kind

_MIN_UNIQUE_FRACTION = 0.98
_MIN_UNIQUE_COUNT = 31
# Amounts have about one tie for every two pairs of consecutive values, so 14 pairs and no tie has p < 0.001.
_MIN_CONSECUTIVE_PAIRS = 14
_MIN_SERIAL_LENGTH = 5
_MIN_LONG_SERIAL_LENGTH = 8
_THEME_GROUPS = tuple(
    f"theme_{theme}" for theme in ("background", "finance", "engagement", "workload", "academic", "programme")
)


def has_id_header(header: str) -> bool:
    """Return whether `header` names an id, also where its words are glued, as in "IDAlumno"."""
    if matches_keyword(header, "not_an_id", "not_a_person", "quantity", "theme_finance"):
        return False
    # Splitting alone would find an id in "idle" or "humid", so a glued header must name the student too.
    return matches_keyword(header, "id") or any(
        matches_keyword(tokens, "id") and matches_keyword(tokens, "student") for tokens in list_tokenizations(header)
    )


def rank_id_header(header: str) -> tuple[bool, bool]:
    """Return a sort key that puts the likeliest header of the student's id first."""
    return not matches_header(header, "student"), not has_id_header(header)


def is_identifier(text_column: TextColumn, table: Table, kind: Kind) -> bool:
    """Return whether `text_column`, a column of `table`, identifies a student or a row."""
    name, sample, unique_count = text_column.name, text_column.sample().unique_values, len(text_column.unique_values)
    unique_fraction = unique_count / max(1, int(text_column.is_filled.sum()))
    if kind == "date" or sample.str.fullmatch(r"-?[0-9]*[.,][0-9]*[1-9][0-9]*").mean() > 0.5:
        return False
    if has_id_header(name):
        # A student may have a row for each course, but a column with few unique values is a category.
        return unique_fraction > (0.05 if matches_header(name, "student") and unique_count > 10 else 0.5)
    if matches_keyword(name, "quantity"):
        return False
    if matches_keyword(name, "student") and len(tokenize_name(name).split()) == 1:
        return unique_fraction > 0.5 and bool(sample.str.fullmatch(r"\S*[0-9]\S*").all())
    if unique_fraction <= _MIN_UNIQUE_FRACTION or unique_count < _MIN_UNIQUE_COUNT or matches_keyword(name, "contact"):
        return False
    if sample.str.fullmatch(r"[0-9]{1,18}").all():
        return not matches_keyword(name, "rank", "theme_finance") and _has_serial_numbers(text_column, table)
    has_uniform_format = sample.str.fullmatch(r"\S*[0-9]\S*").all() and np.ptp(sample.str.len()) <= 1
    is_text = kind == "text" or sample.str.fullmatch(r"[0-9]+").all()
    return bool(
        has_uniform_format and is_text and text_column.is_filled.all() and not matches_keyword(name, *_THEME_GROUPS)
    )


def _has_serial_numbers(text_column: TextColumn, table: Table) -> bool:
    """Return whether the nearly unique integers of `text_column` were assigned rather than measured."""
    name, sample = text_column.name, text_column.sample().unique_values
    is_integer = text_column.unique_values.str.fullmatch(r"[0-9]{1,18}")
    values = np.sort(text_column.unique_values[is_integer].astype("int64").to_numpy())
    has_theme = matches_keyword(name, *_THEME_GROUPS)
    if has_theme and not matches_keyword(name, "serial"):
        return False
    tie_count = int(text_column.is_filled.sum()) - len(values)
    if np.count_nonzero(np.diff(values) == 1) >= _MIN_CONSECUTIVE_PAIRS + 10 * tie_count:
        return True
    lengths = sample.str.len()
    if np.mean(values % 5 == 0) > 0.5 or not text_column.is_filled.all():
        return False
    if matches_keyword(name, "serial") or sample.str.startswith("0").sum() > 1:
        return True
    if lengths.min() < _MIN_SERIAL_LENGTH or np.ptp(lengths) > 1:
        return False
    lower_quartile, median, upper_quartile = np.quantile(values, [0.25, 0.5, 0.75])
    value_range = np.ptp(values)
    has_common_prefix = value_range < 0.1 * median
    if has_common_prefix or (np.ptp(lengths) == 0 and lengths.min() >= _MIN_LONG_SERIAL_LENGTH):
        return True
    # Random ids fill their range evenly, whereas amounts are skewed or bell-shaped.
    is_uniform = upper_quartile - lower_quartile > 0.38 * value_range and (
        abs(median - values[0] - value_range / 2) < 0.15 * value_range
    )
    return bool(is_uniform and not any(map(has_id_header, table.frame.columns)))
