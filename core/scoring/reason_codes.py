"""Formats a feature's value beside the typical value."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..dataset.layout.schema import ColumnSpec
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from ..evaluation.statistics.binning import format_number, is_year_or_code

MAX_REASONS = 3
NOT_RECORDED = "not recorded"
# A contribution below half a percentage point of risk is treated as noise.
MIN_REASON_CONTRIBUTION = 0.005


def format_feature_value(column: ColumnSpec, profile: FeatureProfile, value: float | str | None) -> str:
    if value is None or pd.isna(value):
        return NOT_RECORDED
    if isinstance(value, str):
        return column.get_value_name(value)
    is_fraction = (
        column.formula == "ratio" and profile.nonzero_quantiles is not None and profile.nonzero_quantiles[2] <= 1
    )
    if is_fraction:
        return f"{value:.0%}"
    has_separators = abs(value) >= 1000 and not is_year_or_code(column, profile.value_range or ())
    return format_number(value, has_separators=has_separators)


def format_feature_values(
    values: pd.DataFrame, features: list[ColumnSpec], profiles: Mapping[str, FeatureProfile]
) -> np.ndarray:
    """Return display strings of shape (students, features). `values` must be raw, never imputed."""
    display_values = np.empty((len(values), len(features)), object)
    for i, column in enumerate(features):
        codes, distinct = pd.factorize(values[column.name])
        texts = [format_feature_value(column, profiles[column.name], value) for value in distinct.tolist()]
        display_values[:, i] = np.array([*texts, NOT_RECORDED], object)[codes]
    return display_values


def format_typical_values(column: ColumnSpec, profile: FeatureProfile, stages: np.ndarray) -> np.ndarray:
    """Return the display string of the typical value at each of `stages`."""
    distinct, indices = np.unique(stages, return_inverse=True)
    is_by_stage = column.kind == "number"
    values = profile.get_ranges(distinct)[:, 1].tolist() if is_by_stage else [profile.typical_value] * len(distinct)
    return np.array([format_feature_value(column, profile, value) for value in values], object)[indices]


def format_title(column: ColumnSpec) -> str:
    """Return the title of `column` for advisors, who know neither the files' names nor their classification."""
    if column.kind == "category" and column.has_cip_codes and column.title.casefold().startswith("cip"):
        return "Programme"
    if column.kind == "category" and column.formula == "latest":
        return column.title.removesuffix(", latest")
    return column.title.replace(f"Entries in {column.table}", "Records on file") if column.table else column.title


def format_reason(column: ColumnSpec, value: str, typical: str) -> str:
    is_programme = column.programme or (column.by_family and column.kind == "category")
    is_comparable = typical not in (value, NOT_RECORDED) and not is_programme
    return f"{format_title(column)}: {value}" + (f" (typical: {typical})" if is_comparable else "")
