"""Detects scoring data in which the features that carry much of a model are unlike those of past students.

The usual cause is a feature that was recorded after the outcome, so that current students all have its initial value.
The check needs only the profiles and importances, which every model format stores.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...dataset.concealment import match_key
from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ColumnSpec, Layout
from ...errors import InputError, format_names
from ...findings import Finding, Hint, Severity, join_messages
from ..statistics.binning import format_number
from .feature_profiles import FeatureProfile, compute_bin_frequencies

INPUT_SHIFT = "input-shift"
_MIN_ROWS = 10
_MIN_REPRESENTATIVE_ROWS = 100
# Shares of the model's total mean absolute SHAP value.
_MIN_FEATURE_IMPORTANCE = 0.04
_MIN_SHIFTED_IMPORTANCE = 0.2
# The Kolmogorov-Smirnov distance of a numeric feature, or the gain in share of one category.
_MIN_DISTANCE = 0.6
_MIN_CONSTANT_DISTANCE = 0.5
_MAX_SUBGROUP_SHARE = 0.6
_MIN_DEFAULT_SHARE = 0.6
_MAX_REMAINING_RATIO = 0.1
_SIGNIFICANCE_LEVEL = 1e-3


@dataclass(frozen=True)
class InputShift:
    """`descriptions` maps each shifted feature to its shift, and `importance_share` is their share of the model."""

    descriptions: dict[str, str]
    importance_share: float

    def to_finding(self) -> Finding:
        details = join_messages("; ", (t"'{name}' {description}" for name, description in self.descriptions.items()))
        message = (
            t"Inputs that carry {self.importance_share:.0%} of the model are unlike those of past students, so the "
            t"risks would be wrong: {details}. Such inputs were usually recorded later for past students. Train again "
            t"without them{Hint('--exclude')}, or, if the shift is real, accept it{Hint(f'--accept {INPUT_SHIFT}')}."
        )
        return Finding(INPUT_SHIFT, Severity.BLOCKING, message)


def detect_input_shift(
    layout: Layout, values: pd.DataFrame, profiles: Mapping[str, FeatureProfile], importance: Mapping[str, float]
) -> InputShift | None:
    """Return the shifted features in `values` if they hold much of `importance`, or None."""
    total_importance = sum(importance.values())
    if len(values) < _MIN_ROWS or not total_importance:
        return None
    columns = {column.name: column for column in layout.columns if column.name in profiles}
    is_subgroup = len(values) < _MIN_REPRESENTATIVE_ROWS or any(
        _is_grouping(column) and _compute_past_share(values[name], profiles[name]) <= _MAX_SUBGROUP_SHARE
        for name, column in columns.items()
    )
    descriptions = {}
    for name in sorted(importance, key=importance.__getitem__, reverse=True):
        if importance[name] < _MIN_FEATURE_IMPORTANCE * total_importance:
            break
        if _is_comparable(layout, columns[name], is_subgroup=is_subgroup) and (
            description := _describe_shift(values[name], profiles[name], is_subgroup=is_subgroup)
        ):
            descriptions[name] = description
    share = sum(importance[name] for name in descriptions) / total_importance
    return InputShift(descriptions, share) if share >= _MIN_SHIFTED_IMPORTANCE else None


def require_shift_accepted(findings: Iterable[Finding], accepted_codes: Collection[str]) -> None:
    """Raise `InputError` if `findings` has an input shift that is not in `accepted_codes`, or a code is unknown."""
    if unknown_codes := [code for code in accepted_codes if code != INPUT_SHIFT]:
        raise InputError(
            t"Unknown finding code {format_names(unknown_codes)}{Hint('--accept')}. Scoring accepts {INPUT_SHIFT}."
        )
    for finding in findings:
        if finding.code == INPUT_SHIFT and not accepted_codes:
            raise InputError(finding)


def _is_grouping(column: ColumnSpec) -> bool:
    """Return whether an export may be restricted to some values of `column`, as to one programme or campus."""
    return column.kind == "category" and (
        column.programme or matches_keyword(column.title, "programme", "institution", "organisational_unit")
    )


def _is_comparable(layout: Layout, column: ColumnSpec, *, is_subgroup: bool) -> bool:
    # Aggregates of records end at the checkpoint, and differ between courses by their schedules.
    lineage = layout.get_lineage(column)
    if column.within_intake or _is_grouping(column) or any(source.formula and source.table for source in lineage):
        return False
    # A subgroup has its own entry grades and course load. An undated feature may still be a later one.
    return not is_subgroup or any(source.known_at is None for source in lineage if not source.is_derived)


def _compute_category_shares(series: pd.Series, profile: FeatureProfile) -> pd.DataFrame:
    """Return the current and the past share of each category that occurs in `series`."""
    past_shares = dict(zip(profile.known_values or (), profile.frequencies, strict=False))
    shares = series.value_counts(normalize=True)
    shares = shares[shares > 0]
    past = [past_shares.get(match_key(value, past_shares), 0.0) for value in shares.index]
    return pd.DataFrame({"current": shares.to_numpy(), "past": past})


def _compute_past_share(series: pd.Series, profile: FeatureProfile) -> float:
    return float(_compute_category_shares(series, profile)["past"].sum()) if profile.known_values else 1.0


def _describe_shift(series: pd.Series, profile: FeatureProfile, *, is_subgroup: bool) -> str | None:
    missing_rate, filled = series.isna().mean(), series.dropna()
    if _has_collapsed(missing_rate, profile.missing_rate, len(series)) or (
        missing_rate - profile.missing_rate >= _MIN_DISTANCE
    ):
        return f"is blank for {missing_rate:.0%}, against {profile.missing_rate:.0%}"
    if len(filled) < _MIN_ROWS or not profile.frequencies:
        return None
    if isinstance(series.dtype, pd.CategoricalDtype):
        current, past = _compute_category_shares(filled, profile).iloc[0]
        is_concentrated = not is_subgroup and current - past >= _MIN_DISTANCE
        if is_concentrated or _has_collapsed(current, past, len(filled)):
            return f"has one value for {current:.0%}, against {past:.0%}"
        return None
    numbers = filled.to_numpy(float)
    # Model format 1 stores no `zero_rate`, and reads as 1.
    if _has_collapsed(zero_rate := np.mean(numbers == 0), profile.zero_rate, len(numbers)):
        return f"is 0 for {zero_rate:.0%}, against {profile.zero_rate:.0%}"
    return _describe_numeric_shift(numbers, profile, is_subgroup=is_subgroup)


def _has_collapsed(current_share: float, past_share: float, row_count: int) -> bool:
    """Return whether a feature's usual value has displaced the others, as for a flag that is set only on leaving."""
    return bool(
        past_share >= _MIN_DEFAULT_SHARE
        and 1 - current_share <= _MAX_REMAINING_RATIO * (1 - past_share)
        and past_share ** (current_share * row_count) < _SIGNIFICANCE_LEVEL
    )


def _describe_numeric_shift(numbers: np.ndarray, profile: FeatureProfile, *, is_subgroup: bool) -> str | None:
    median, past_median = float(np.median(numbers)), float(profile.typical_value or 0)
    is_constant = np.ptp(numbers) == 0
    # A rate or a price that a whole intake shares, such as that year's GDP, is new every year.
    if is_constant and (median % 1 or median > past_median):
        return None
    frequencies = compute_bin_frequencies(numbers, np.array(profile.edges))
    distance = np.abs(np.cumsum(frequencies - np.array(profile.frequencies))).max()
    if distance < (_MIN_CONSTANT_DISTANCE if is_constant else _MIN_DISTANCE):
        return None
    # A subgroup can lie at either end of the past range, but rarely at half of the typical amount.
    if is_subgroup and not (is_constant or 0 <= 2 * median <= past_median):
        return None
    return f"is typically {format_number(median)}, against {format_number(past_median)}"
