"""What a student's value is compared with: the typical range at their stage, and the values that went with risk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import Field

from ...dataset.layout.schema import ColumnSpec
from ...ingestion.parsers.normalization import normalize_category
from ...serialization import FrozenModel

_MIN_STAGE_ROWS = 30
_RANGE_QUANTILES = (1 / 3, 1 / 2, 2 / 3)
_MIN_STANDARD_ERRORS = 1.0


class ReferenceValues(FrozenModel):
    """`ranges` maps a stage (0 unless the model is rolling) to a number's lower tercile, median and upper tercile.

    `risk_sides` has -1 if training rows below that range were at risk more often than their stage's average, and 1 if
    those above it were. `risk_levels` has the indices of such categories in the profile's `known_values`.
    """

    ranges: dict[int, tuple[float, float, float]] = Field(default_factory=dict)
    risk_sides: tuple[int, ...] = ()
    risk_levels: tuple[int, ...] = ()

    def get_ranges(self, stages: np.ndarray) -> np.ndarray:
        """Return an array of shape (rows, 3). A stage without a range takes the next one's, or else the last."""
        known_stages = sorted(self.ranges)
        indices = np.minimum(np.searchsorted(known_stages, stages), len(known_stages) - 1)
        return np.array([self.ranges[stage] for stage in known_stages])[indices]


def get_stages(values: pd.DataFrame, features: Sequence[ColumnSpec]) -> np.ndarray:
    """Return each row's term or week number, or 0 if no feature is the stage."""
    name = next((column.name for column in features if column.formula == "stage"), None)
    return np.zeros(len(values), int) if name is None else np.nan_to_num(values[name].to_numpy(float)).astype(int)


def find_sides(numbers: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Return -1 for a number in the lowest third, 1 in the highest, and 0 if it is missing, the median or near it."""
    low, median, high = ranges.T
    return ((numbers >= high) & (numbers > median)).astype(np.int8) - ((numbers <= low) & (numbers < median))


def compute_excess_risk(is_at_risk: np.ndarray, stages: np.ndarray) -> np.ndarray:
    """Return each label minus the at-risk rate of its stage, so that a running total does not reflect the stage."""
    indices = np.unique(stages, return_inverse=True)[1]
    return is_at_risk - (np.bincount(indices, is_at_risk) / np.bincount(indices))[indices]


def fit_reference_values(
    series: pd.Series, known_values: Sequence[str] | None, stages: np.ndarray, excess_risk: np.ndarray
) -> ReferenceValues | None:
    """Return the reference values of `series`, or None if it is blank or its categories are not listed."""
    if series.isna().all():
        return None
    if isinstance(series.dtype, pd.CategoricalDtype):
        if known_values is None:
            return None
        is_risky = _find_risky_groups(series.array.codes, len(series.cat.categories), excess_risk)
        risky_values = set(map(normalize_category, series.cat.categories[is_risky]))
        return ReferenceValues(risk_levels=[index for index, value in enumerate(known_values) if value in risky_values])
    numbers = series.to_numpy(float)
    is_known = ~np.isnan(numbers)
    numbers, stages = numbers[is_known], stages[is_known]
    groups = {int(stage): group for stage, group in pd.Series(numbers).groupby(stages) if len(group) >= _MIN_STAGE_ROWS}
    reference = ReferenceValues(
        ranges={
            stage: np.quantile(group, _RANGE_QUANTILES, method="higher").round(6).tolist()
            for stage, group in (groups or {0: numbers}).items()
        }
    )
    sides = find_sides(numbers.round(6), reference.get_ranges(stages))
    is_risky = _find_risky_groups(sides + 1, 3, excess_risk[is_known])
    return reference.copy_with(risk_sides=[side for side in (-1, 1) if is_risky[side + 1]])


def _find_risky_groups(codes: np.ndarray, group_count: int, excess_risk: np.ndarray) -> np.ndarray:
    codes, excess_risk = codes[codes >= 0], excess_risk[codes >= 0]
    sums = np.bincount(codes, excess_risk - excess_risk.mean(), group_count)
    return sums > _MIN_STANDARD_ERRORS * excess_risk.std() * np.sqrt(np.bincount(codes, minlength=group_count))
