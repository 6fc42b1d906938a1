"""The distribution of each feature in the training set."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from ...dataset.binning import compute_bin_edges
from ...dataset.concealment import ValueSet
from ...dataset.layout.schema import ColumnSpec
from ...ingestion.parsers.normalization import normalize_category
from ...serialization import FrozenModel
from .reference_values import ReferenceValues, compute_excess_risk, fit_reference_values, get_stages

_MAX_LEVELS = 2000
_MAX_INTEGER_CODES = 30


class FeatureProfile(FrozenModel):
    """`frequencies` is by normalised value for a category, and by the bins between `edges` for a number.

    `known_values` lists the values of a category or of a small set of integers. It is None if there are so many that
    the list could identify a student. `nonzero_quantiles` is the 10th, 50th and 90th percentile without zeros. In a
    model card, a rare category is listed as its digest. Model formats 1 and 2 have no `reference`.
    """

    missing_rate: float = Field(alias="blank")
    zero_rate: float = Field(default=1.0, alias="zero")
    typical_value: float | str | None = Field(default=None, alias="typical")
    known_values: tuple[str, ...] | None = Field(default=None, alias="seen")
    edges: tuple[float, ...] = ()
    frequencies: tuple[float, ...] = Field(default=(), alias="shares")
    value_range: tuple[float, float] | None = Field(default=None, alias="extremes")
    nonzero_quantiles: tuple[float, float, float] | None = Field(default=None, alias="spread")
    reference: ReferenceValues | None = Field(default=None, exclude_if=lambda value: value is None)

    @classmethod
    def from_series(cls, series: pd.Series) -> Self:
        missing_rate, non_missing = float(series.isna().mean()), series.dropna()
        if non_missing.empty:
            return cls(missing_rate=missing_rate)
        if isinstance(series.dtype, pd.CategoricalDtype):
            counts = non_missing.value_counts()
            counts = counts[counts > 0]
            if len(counts) > min(_MAX_LEVELS, max(_MAX_INTEGER_CODES, len(non_missing) / 2)):
                return cls(missing_rate=missing_rate)
            return cls(
                missing_rate=missing_rate,
                typical_value=counts.index[0],
                known_values=[*map(normalize_category, counts.index)],
                frequencies=counts / len(non_missing),
            )
        numbers = np.sort(non_missing.to_numpy(float))
        distinct = np.unique(numbers)
        is_integer_coded = len(distinct) <= _MAX_INTEGER_CODES and (distinct % 1 == 0).all()
        edges = compute_bin_edges(numbers, 10, "rank")
        return cls(
            missing_rate=missing_rate,
            zero_rate=np.mean(numbers == 0),
            typical_value=numbers[len(numbers) // 2],
            known_values=[f"{value:.0f}" for value in distinct] if is_integer_coded else None,
            edges=edges,
            frequencies=compute_bin_frequencies(numbers, edges),
            value_range=(numbers[0], numbers[-1]),
            nonzero_quantiles=compute_nonzero_quantiles(numbers),
        )

    def get_ranges(self, stages: np.ndarray) -> np.ndarray:
        """Return a number's typical range and median at `stages`, as `ReferenceValues.get_ranges` does."""
        if self.reference and self.reference.ranges:
            return self.reference.get_ranges(stages)
        return np.full((len(stages), 3), self.typical_value if isinstance(self.typical_value, float) else np.nan)

    @property
    def risk_levels(self) -> ValueSet | None:
        """The categories that were at risk more often than the average in training, or None if that is unknown."""
        if self.reference is None or self.known_values is None:
            return None
        indices = set(self.reference.risk_levels)
        return ValueSet(value for index, value in enumerate(self.known_values) if index in indices)

    def find_unseen(self, series: pd.Series) -> np.ndarray:
        """Return a mask of the rows whose category or integer code did not occur in training."""
        if self.known_values is None:
            return np.zeros(len(series), bool)
        if isinstance(series.dtype, pd.CategoricalDtype):
            known_values = ValueSet(self.known_values)
            return np.array([*(value not in known_values for value in series.cat.categories), False])[
                series.array.codes
            ]
        return (series.notna() & ~series.isin([float(value) for value in self.known_values])).to_numpy()

    def find_out_of_range(self, series: pd.Series) -> np.ndarray:
        if self.value_range is None:
            return np.zeros(len(series), bool)
        return ((series < self.value_range[0] - 1e-9) | (series > self.value_range[1] + 1e-9)).to_numpy()


def build_profiles(
    values: pd.DataFrame, features: Sequence[ColumnSpec], is_at_risk: np.ndarray
) -> dict[str, FeatureProfile]:
    """Return the profile of each column of `values`. Those of `features` that can be reasons get a `reference`."""
    profiles = {name: FeatureProfile.from_series(series) for name, series in values.items()}
    stages = get_stages(values, features)
    excess_risk = compute_excess_risk(is_at_risk, stages)
    for name in (column.name for column in features if not column.is_background):
        reference = fit_reference_values(values[name], profiles[name].known_values, stages, excess_risk)
        profiles[name] = profiles[name].copy_with(reference=reference)
    return profiles


def compute_bin_frequencies(numbers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(edges, numbers), minlength=len(edges) + 1) / len(numbers)


def compute_nonzero_quantiles(numbers: np.ndarray) -> tuple[float, float, float] | None:
    nonzero = numbers[numbers != 0]
    if not len(nonzero):
        return None
    low, median, high = np.quantile(nonzero, [0.1, 0.5, 0.9])
    return low, median, high
