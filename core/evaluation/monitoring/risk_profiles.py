"""The distribution of a rolling model's holdout risks at each stage, overall and in each large programme."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import Field

from ...serialization import FrozenModel
from .stage_profiles import find_stage_groups, split_by_stage

_MIN_GROUP_SIZE = 50
_MAX_PROGRAMMES = 20
_QUANTILE_COUNT = 25


class RiskProfile(FrozenModel):
    """The `row_count` holdout snapshots from `first_stage` on, in `programme` or, if that is empty, in any.

    Each of `quantiles` stands for an equal share of their risks.
    """

    programme: str = ""
    first_stage: int = Field(ge=0)
    row_count: int = Field(ge=1)
    quantiles: tuple[float, ...] = Field(min_length=1)


def build_risk_profiles(
    risks: np.ndarray, stages: np.ndarray, programmes: np.ndarray, student_codes: np.ndarray
) -> list[RiskProfile]:
    """Return the profiles of the holdout snapshots, for which each array has an item."""
    sizes = pd.Series(student_codes).groupby(programmes).nunique().drop("", errors="ignore")
    names = sizes[sizes >= _MIN_GROUP_SIZE].nlargest(_MAX_PROGRAMMES).index
    masks = {"": np.ones(len(risks), bool)} | {name: programmes == name for name in names}
    levels = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
    return [
        RiskProfile(
            programme=name,
            first_stage=first_stage,
            row_count=len(indices),
            quantiles=np.quantile(risks[mask][indices], levels).round(4),
        )
        for name, mask in masks.items()
        for first_stage, indices in split_by_stage(stages[mask], _MIN_GROUP_SIZE).items()
    ]


def match_risks(
    risk_profiles: Sequence[RiskProfile], stages: np.ndarray, programmes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return holdout risks and their weights, in the mix of a list's `stages` and `programmes`.

    The weights sum to the effective number of holdout snapshots behind that mix.
    """
    names = {profile.programme for profile in risk_profiles}
    programmes = np.where(pd.Index(programmes).isin(names), programmes, "")
    risks, weights, inverse_size = [], [], 0.0
    for name in np.unique(programmes):
        profiles = [profile for profile in risk_profiles if profile.programme == name]
        groups = find_stage_groups([profile.first_stage for profile in profiles], stages[programmes == name])
        for index, count in zip(*np.unique(groups, return_counts=True), strict=True):
            profile, share = profiles[index], count / len(stages)
            risks += profile.quantiles
            weights += [share / len(profile.quantiles)] * len(profile.quantiles)
            inverse_size += share**2 / profile.row_count
    return np.array(risks), np.array(weights) / inverse_size
