"""A rolling model's training data at each stage, so that a list is compared with past students at its own stages."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pydantic import Field

from ...dataset.snapshots.expansion import ExpandedCohort
from ...ingestion.parsers.normalization import normalize_category
from ...modeling.preprocessing.encoder import Encoder
from ...serialization import FrozenModel
from .feature_profiles import FeatureProfile, compute_bin_frequencies, compute_nonzero_quantiles
from .overlap_sketch import compute_duplicate_rate

_MIN_GROUP_SIZE = 100
# A category with more values keeps its overall frequencies, which bounds the card's size.
_MAX_LEVELS = 30
_DECIMALS = 5


class StageProfile(FrozenModel):
    """The snapshots from `first_stage` up to that of the next profile.

    `exit_rate` is the share of them that is not enrolled one stage later. Each of `features` has only the fields that
    vary by stage, and its `frequencies` follow the bins or values of the overall profile.
    """

    first_stage: int = Field(ge=0)
    exit_rate: float = Field(ge=0, le=1)
    duplicate_rate: float = Field(ge=0, le=1)
    features: dict[str, FeatureProfile]


def split_by_stage(stages: np.ndarray, min_size: int) -> dict[int, np.ndarray]:
    """Return the indices in each run of consecutive stages that has `min_size` items, by the run's first stage."""
    first_stages, size = [], min_size
    for stage, count in zip(*np.unique(stages, return_counts=True), strict=True):
        if size >= min_size:
            first_stages.append(int(stage))
            size = 0
        size += int(count)
    if size < min_size and len(first_stages) > 1:
        first_stages.pop()
    groups = find_stage_groups(first_stages, stages)
    return {stage: np.flatnonzero(groups == index) for index, stage in enumerate(first_stages)}


def find_stage_groups(first_stages: Sequence[int], stages: np.ndarray) -> np.ndarray:
    """Return the index of the last of `first_stages` at or before each of `stages`, or 0 if there is none."""
    return (np.searchsorted(first_stages, stages, side="right") - 1).clip(0)


def build_stage_profiles(
    cohort: ExpandedCohort,
    rows: np.ndarray,
    values: pd.DataFrame,
    encoder: Encoder,
    profiles: Mapping[str, FeatureProfile],
) -> list[StageProfile]:
    """Return the profiles of the labelled snapshots `rows`. `values` has every row of `cohort`."""
    exit_counts, durations = _measure_exits(cohort)
    stage_profiles = []
    for first_stage, indices in split_by_stage(cohort.snapshots.stages[rows], _MIN_GROUP_SIZE).items():
        group_rows = rows[indices]
        group_values = values.iloc[group_rows]
        stage_profiles.append(
            StageProfile(
                first_stage=first_stage,
                exit_rate=exit_counts[group_rows].sum() / max(1, durations[group_rows].sum()),
                duplicate_rate=compute_duplicate_rate(encoder.transform(group_values)),
                features={name: _profile_feature(group_values[name], profile) for name, profile in profiles.items()},
            )
        )
    return stage_profiles


def _measure_exits(cohort: ExpandedCohort) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each row is missing from the next pass, and the stages until then: 0 if there is none."""
    has_exited, durations = np.zeros(len(cohort), bool), np.zeros(len(cohort))
    # The last pass has the current snapshots, and is not part of the sequence.
    for index, snapshots in enumerate(cohort.passes[1:-1]):
        rows = np.flatnonzero(cohort.pass_indices == index)
        has_exited[rows] = ~np.isin(cohort.snapshots.file_rows[rows], snapshots.file_rows)
        durations[rows] = 1 if snapshots.unit == "term" else snapshots.stages[0] - cohort.snapshots.stages[rows]
    return has_exited, durations


def _profile_feature(series: pd.Series, overall: FeatureProfile) -> FeatureProfile:
    profile, filled = FeatureProfile(missing_rate=round(float(series.isna().mean()), _DECIMALS)), series.dropna()
    if filled.empty:
        return profile
    if isinstance(series.dtype, pd.CategoricalDtype):
        if not 0 < len(overall.frequencies) <= _MAX_LEVELS:
            return profile
        shares = filled.value_counts(normalize=True).groupby(normalize_category).sum()
        return profile.copy_with(frequencies=shares.reindex(overall.known_values, fill_value=0).round(_DECIMALS))
    numbers = np.sort(filled.to_numpy(float))
    return profile.copy_with(
        zero_rate=round(float(np.mean(numbers == 0)), _DECIMALS),
        typical_value=numbers[len(numbers) // 2],
        frequencies=compute_bin_frequencies(numbers, np.array(overall.edges)).round(_DECIMALS),
        nonzero_quantiles=compute_nonzero_quantiles(numbers),
    )


def match_duplicate_rate(stage_profiles: Sequence[StageProfile], stages: np.ndarray) -> float | None:
    """Return the share of past students at `stages` whose features equal another's, or None for a fixed model."""
    if not stage_profiles or not len(stages):
        return None
    groups = find_stage_groups([profile.first_stage for profile in stage_profiles], stages)
    return float(np.array([profile.duplicate_rate for profile in stage_profiles])[groups].mean())


def compute_exit_rates(stage_profiles: Sequence[StageProfile], stages: np.ndarray, stage_count: int = 1) -> np.ndarray:
    """Return the share of past students at each of `stages` who were not enrolled `stage_count` stages later."""
    first_stages = [profile.first_stage for profile in stage_profiles]
    rates, survival_rates = np.array([profile.exit_rate for profile in stage_profiles]), np.ones(len(stages))
    for offset in range(stage_count):
        survival_rates *= 1 - rates[find_stage_groups(first_stages, stages + offset)]
    return 1 - survival_rates


def match_profiles(
    profiles: Mapping[str, FeatureProfile], stage_profiles: Sequence[StageProfile], stages: np.ndarray
) -> Mapping[str, FeatureProfile]:
    """Return `profiles` for past students in the same mix of stages as `stages`, or unchanged for a fixed model."""
    if not stage_profiles or not len(stages):
        return profiles
    groups = find_stage_groups([profile.first_stage for profile in stage_profiles], stages)
    indices, counts = np.unique(groups, return_counts=True)
    return {
        name: _mix_profiles(profile, [stage_profiles[index].features.get(name, profile) for index in indices], counts)
        for name, profile in profiles.items()
    }


def _mix_profiles(overall: FeatureProfile, parts: list[FeatureProfile], counts: np.ndarray) -> FeatureProfile:
    filled_counts = counts * (1 - np.array([part.missing_rate for part in parts]))
    mixed = overall.copy_with(missing_rate=1 - filled_counts.sum() / counts.sum())
    indices = [
        index
        for index, part in enumerate(parts)
        if filled_counts[index] and len(part.frequencies) == len(overall.frequencies) > 0
    ]
    if not indices:
        return mixed
    parts, weights = [parts[index] for index in indices], filled_counts[indices]
    mixed = mixed.copy_with(frequencies=np.average([part.frequencies for part in parts], 0, weights))
    if overall.value_range is None:
        return mixed
    medians = [float(part.typical_value or 0) for part in parts]
    spreads = np.array([part.nonzero_quantiles or (np.nan,) * 3 for part in parts])
    has_spread, nonzero_quantiles = ~np.isnan(spreads[:, 0]), None
    if has_spread.any():
        lows, middles, highs = spreads[has_spread].T
        nonzero_quantiles = lows.min(), _compute_weighted_median(middles, weights[has_spread]), highs.max()
    return mixed.copy_with(
        zero_rate=np.average([part.zero_rate for part in parts], weights=weights),
        typical_value=_compute_weighted_median(np.array(medians), weights),
        nonzero_quantiles=nonzero_quantiles,
    )


def _compute_weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
