"""Point estimates with confidence intervals, and curves."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...serialization import FrozenModel

Verdict = Literal["better", "no different", "worse", "not enough to judge"]
# Applies to the at-risk rows and to the other rows separately.
MIN_EVALUATION_CLASS_SIZE = 20
Z_95 = 1.959964


class Estimate(FrozenModel):
    """A point estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


class MetricEstimates(FrozenModel):
    """AUC and Brier score take the at-risk classes as positive.

    `auc` is None unless the holdout set has positives and negatives.
    """

    accuracy: Estimate
    auc: Estimate | None
    log_loss: Estimate
    brier: Estimate


class ThresholdCounts(FrozenModel):
    """The true and false positives at each of a sequence of risk thresholds."""

    true_positives: tuple[int, ...] = Field(alias="caught")
    false_positives: tuple[int, ...] = Field(alias="false_alarms")


class RecallAtKCurve(FrozenModel):
    """For each k in `k_values`, the fraction of all at-risk students who are among the k highest risks."""

    k_values: tuple[int, ...] = Field(alias="contacted")
    value: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    @model_validator(mode="after")
    def _validate_lengths(self) -> Self:
        if not 0 < len(self.k_values) == len(self.value) == len(self.low) == len(self.high):
            raise ValueError("`k_values`, `value`, `low` and `high` must be non-empty and of equal length")
        return self

    def interpolate(self, k: float) -> Estimate:
        return Estimate(**{name: np.interp(k, self.k_values, getattr(self, name)) for name in Estimate.model_fields})


class Proportion(FrozenModel):
    count: int = Field(ge=0)
    total: int = Field(gt=0)

    @model_validator(mode="after")
    def _validate_count(self) -> Self:
        if self.count > self.total:
            raise ValueError(f"`count` ({self.count}) must not exceed `total` ({self.total})")
        return self

    @property
    def estimate(self) -> Estimate:
        return estimate_proportion(self.count, self.total)


def estimate_proportion(count: int, total: int) -> Estimate:
    """Return `count` / `total` with its Wilson interval, which keeps its coverage for small counts."""
    from statsmodels.stats.proportion import proportion_confint

    fraction = count / total
    low, high = proportion_confint(count, total, method="wilson")
    # At 0 or 1, rounding can leave the fraction just outside its interval.
    return Estimate(value=fraction, low=min(low, fraction), high=max(high, fraction))
