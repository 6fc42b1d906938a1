"""An institution's band rule, which overrides the model's thresholds."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..evaluation.results import EvaluationReport
from ..serialization import FrozenModel
from .bands import BANDS, BandOutcomeCounts, Bands, Capacity


class BandRule(FrozenModel):
    """With `by="risk"`, `high` and `medium` are thresholds in percent; otherwise they are the bands' sizes."""

    by: Literal["risk", "percent", "count"]
    high: int = Field(ge=1)
    medium: int = Field(ge=0)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.by == "risk" and not self.medium <= self.high <= 100:
            raise ValueError(
                f"High's threshold ({self.high}) must be no lower than Medium's ({self.medium}) and at most 100"
            )
        if self.by == "percent" and self.high + self.medium > 100:
            raise ValueError(f"High ({self.high}%) and Medium ({self.medium}%) together exceed 100%")
        return self

    def build_capacity(self, student_count: int) -> Capacity | None:
        """Return the bands' sizes for a list of `student_count` students, or None for a rule by risk."""
        if self.by == "count":
            high = min(self.high, max(1, student_count))
            medium = min(self.medium, max(0, student_count - high))
            return Capacity(high=high, medium=medium, list_size=max(1, student_count))
        return Capacity(high=self.high, medium=self.medium) if self.by == "percent" else None

    def build_threshold_bands(self, evaluation: EvaluationReport) -> Bands:
        """Return the bands of a rule by risk, with the holdout set's outcome counts at the same thresholds."""
        true_positives, false_positives = (
            np.diff([0, counts[self.high], counts[self.medium], counts[0]])
            for counts in (evaluation.counts_by_percent.true_positives, evaluation.counts_by_percent.false_positives)
        )
        outcome_counts = {
            band: BandOutcomeCounts(student_count=at_risk + not_at_risk, at_risk_count=at_risk)
            for band, at_risk, not_at_risk in zip(BANDS, true_positives, false_positives, strict=True)
        }
        return Bands(medium_threshold=self.medium / 100, high_threshold=self.high / 100, outcome_counts=outcome_counts)
