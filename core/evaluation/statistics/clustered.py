"""Intervals that are clustered by student, from each row's influence on a statistic.

They approximate the bootstrap's at the cost of one resample, which matters for many segments of a large test set.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...modeling.metrics import locate_positives
from .estimates import Z_95, Estimate


@dataclass(frozen=True, eq=False)
class LinearizedStatistic:
    """`influences` has each row's first-order effect on `value`, and sums to 0."""

    value: float
    influences: np.ndarray

    @classmethod
    def from_mean(cls, values: np.ndarray) -> Self:
        return cls(values.mean(), (values - values.mean()) / len(values))

    @classmethod
    def from_auc(cls, risk: np.ndarray, is_at_risk: np.ndarray, times: np.ndarray) -> Self:
        """Return the AUC over pairs of rows at the same as-of time, of which there must be one."""
        concordant_counts, pair_counts = np.zeros((2, len(risk)))
        for mask, scores in ((is_at_risk, risk), (~is_at_risk, -risk)):
            first, below, not_above, end = locate_positives(scores, np.flatnonzero(mask), np.flatnonzero(~mask), times)[
                1
            ]
            concordant_counts[mask], pair_counts[mask] = (below + not_above) / 2 - first, end - first
        auc = concordant_counts.sum() / pair_counts.sum()
        return cls(auc, (concordant_counts - auc * pair_counts) / pair_counts[is_at_risk].sum())

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.value - other.value, self.influences - other.influences)

    def estimate(self, group_ids: np.ndarray, minimum: float = 0) -> Estimate:
        """Return the value with its normal interval, clipped to the range from `minimum` to 1."""
        margin = Z_95 * np.linalg.norm(np.bincount(group_ids, self.influences))
        return Estimate(value=self.value, low=max(minimum, self.value - margin), high=min(1, self.value + margin))
