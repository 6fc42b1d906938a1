"""Reads a column's numbers and categories as its specification defines them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...ingestion.parsers.grades import format_grade_with_points, parse_letter_grade
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import TextColumn, build_categorical
from ..concealment import match_key
from ..layout.schema import ColumnSpec, Grade
from .sentinels import SENTINEL_CANDIDATES, find_sentinel_codes, find_sentinels
from .yes_no import MAX_YES_NO_SPELLINGS, find_truth_values


def parse_distinct_numbers(text_column: TextColumn) -> np.ndarray:
    """Return the number in each of the `unique_values`, which may include values that only other rows have."""
    indices = np.arange(len(text_column.unique_values))
    return replace(text_column, codes=indices, row_numbers=indices).numbers


def find_sentinel_rows(text_column: TextColumn, real_range: tuple[float, float] | None = None) -> np.ndarray:
    """Return the mask of the rows whose number stands for a missing value."""
    numbers = text_column.numbers
    # A sentinel is at one end of the column, so most columns need no further test.
    extremes = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    if not np.isin(extremes, SENTINEL_CANDIDATES).any():
        return np.zeros(len(numbers), bool)
    distinct = np.unique(parse_distinct_numbers(text_column))
    return np.isin(numbers, find_sentinels(distinct, text_column.name, real_range))


def read_numbers(text_column: TextColumn, real_range: tuple[float, float] | None = None) -> np.ndarray:
    """Return each row's number, with NaN for a sentinel or a word. In a yes/no column, yes is 1 and no is 0."""
    numbers = np.where(find_sentinel_rows(text_column, real_range), np.nan, text_column.numbers)
    if len(text_column.unique_values) > MAX_YES_NO_SPELLINGS or not np.isnan(numbers).any():
        return numbers
    truth_values = find_truth_values(text_column.unique_values)
    if not truth_values or not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
        return numbers
    return text_column.map_values(lambda value: truth_values.get(normalize_category(value), np.nan))


def find_words(text_column: TextColumn) -> np.ndarray:
    """Return the mask of the rows that hold text other than a number, a missing-value marker, or yes or no."""
    is_word = text_column.is_filled & np.isnan(text_column.numbers)
    return is_word & np.isnan(read_numbers(text_column)) if is_word.any() else is_word


def read_categories(text_column: TextColumn, column: ColumnSpec, scale: Mapping[str, Grade]) -> pd.Categorical:
    """Return the categories, with one spelling each of yes and no, and without the sentinels among numeric codes.

    A letter grade whose points in `scale` are not the common ones is labelled with them, for the encoder.
    """
    values = text_column.to_categorical()
    if sentinels := find_sentinel_codes(text_column.unique_values.tolist()):
        return values.remove_categories(values.categories.intersection(list(sentinels)))
    if column.letter_grades:
        return relabel_categories(values, _find_grade_labels(values, scale))
    return relabel_categories(values, find_yes_no_labels(text_column, column.yes_no_values))


def relabel_categories(values: pd.Categorical, labels: Mapping[str, str]) -> pd.Categorical:
    """Return `values` with `labels`, which is keyed by normalized category. Categories with one label are merged."""
    categories = values.categories.tolist() if labels else []
    relabelled = [labels.get(normalize_category(value), value) for value in categories]
    return values if relabelled == categories else build_categorical(values.codes, relabelled)


def _find_grade_labels(values: pd.Categorical, scale: Mapping[str, Grade]) -> dict[str, str]:
    listed = {normalize_category(code): grade for code, grade in scale.items() if grade.confirmed}
    labels = {}
    for code in values.categories:
        if grade := listed.get(match_key(code, listed)):
            points = np.nan if grade.points is None else grade.points
            if not np.isclose(points, parse_letter_grade(code), equal_nan=True):
                labels[normalize_category(code)] = format_grade_with_points(code, grade.points)
    return labels


def find_yes_no_labels(text_column: TextColumn, preferred_spellings: Sequence[str]) -> dict[str, str]:
    """Return the spelling of each yes and no: the first in `preferred_spellings`, or else the most frequent."""
    if len(text_column.unique_values) > 2 * MAX_YES_NO_SPELLINGS:
        return {}
    counts = dict(zip(text_column.unique_values.tolist(), text_column.value_counts.tolist(), strict=True))
    truth_values = find_truth_values([*counts, *preferred_spellings])
    by_frequency = sorted(counts, key=lambda value: (-counts[value], value))
    spelling_by_key = {normalize_category(value): value for value in reversed(by_frequency)}
    spelling_by_truth: dict[bool, str] = {}
    for value in (*preferred_spellings, *by_frequency):
        if (key := normalize_category(value)) in truth_values:
            spelling_by_truth.setdefault(truth_values[key], spelling_by_key.get(key, value))
    return {key: spelling_by_truth[truth] for key, truth in truth_values.items()}
