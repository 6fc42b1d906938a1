"""The risk bands: their thresholds and holdout outcome counts."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..evaluation.results import EvaluationReport
from ..population import RowUnit
from ..serialization import FrozenModel

Band = Literal["High", "Medium", "Low"]
BANDS: tuple[Band, ...] = ("High", "Medium", "Low")
MIN_BAND_SAMPLE_SIZE = 30
_HIGH_ODDS_RATIO = 3


def count_by_band(bands: np.ndarray) -> dict[Band, int]:
    return {band: int((bands == band).sum()) for band in BANDS}


class BandOutcomeCounts(FrozenModel):
    student_count: int = Field(alias="students")
    at_risk_count: int = Field(alias="at_risk")


class Capacity(FrozenModel):
    """The top `high` of a list of about `list_size` students are High, and the next `medium` are Medium.

    If `list_size` is None, both are percentages.
    """

    high: int = Field(ge=1)
    medium: int = Field(ge=0)
    list_size: int | None = Field(default=None, ge=1, alias="among")

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if self.high + self.medium > (total := self.list_size or 100):
            raise ValueError(f"High ({self.high}) and Medium ({self.medium}) together exceed the total of {total}")
        return self

    def compute_cumulative_counts(self, student_count: int) -> tuple[int, int]:
        """Return the number of High students and the number of High or Medium students."""
        # Scale the counts down for a partial list, in which every student would otherwise be High.
        is_full_list = self.list_size is not None and student_count >= self.list_size / 2
        scale = 1 if is_full_list else student_count / (self.list_size or 100)
        return min(student_count, round(scale * self.high)), min(
            student_count, round(scale * (self.high + self.medium))
        )


def format_threshold(percent: float) -> str:
    """Return a threshold in percent. Only those of model formats 1 and 2 can need the decimal."""
    return f"{percent:.1f}".removesuffix(".0") + "%"


class Bands(FrozenModel):
    """The thresholds of one list. If `capacity` is set, they come from that list's ranking.

    `sizes` then has its numbers of High and Medium students, unless release 0.2.0 or earlier stored it.
    """

    medium_threshold: float = Field(alias="medium_from")
    high_threshold: float = Field(alias="high_from")
    outcome_counts: dict[Band, BandOutcomeCounts] = Field(alias="records")
    capacity: Capacity | None = None
    sizes: tuple[int, int] | None = Field(default=None, exclude_if=lambda value: value is None)

    @classmethod
    def fit(cls, base_rate: float, holdout_risk: np.ndarray, is_at_risk: np.ndarray) -> Self:
        """Return bands in which Low is below `base_rate` and High is at least three times the base odds.

        Both thresholds are rounded to whole percentages, so that the ones shown are the ones applied.
        """
        odds = _HIGH_ODDS_RATIO * base_rate / (1 - base_rate)
        medium_percent = min(max(round(100 * base_rate), 1), 98)
        high_percent = min(max(round(100 * odds / (1 + odds)), medium_percent + 1), 99)
        bands = cls(medium_threshold=medium_percent / 100, high_threshold=high_percent / 100, outcome_counts={})
        return bands.count_outcomes(holdout_risk, is_at_risk)

    @classmethod
    def from_capacity(
        cls, capacity: Capacity, risk: np.ndarray, student_risk: np.ndarray, evaluation: EvaluationReport
    ) -> Self:
        """Return bands sized by `capacity`, which counts students. Ties at a threshold get the higher band.

        `risk` has a value for each row, and `student_risk` each student's highest. The outcome counts are for the same
        fractions of the holdout set's rows.
        """
        counts = np.array(capacity.compute_cumulative_counts(len(student_risk)))
        # No risk reaches 2, so a count of 0 leaves the band empty.
        thresholds = np.append(2.0, np.sort(student_risk)[::-1])[counts]
        student_counts = (student_risk >= thresholds[:, None]).sum(axis=1)
        row_counts = counts + (risk >= thresholds[:, None]).sum(axis=1) - student_counts
        holdout_counts = np.round(np.array([0, *row_counts, len(risk)]) / max(1, len(risk)) * evaluation.test_rows)
        true_positives = [
            round(evaluation.stack.recall_at_k.interpolate(count).value * evaluation.test_at_risk)
            for count in holdout_counts
        ]
        outcome_counts = {
            band: BandOutcomeCounts(student_count=student_count, at_risk_count=at_risk_count)
            for band, student_count, at_risk_count in zip(
                BANDS, np.diff(holdout_counts), np.diff(true_positives), strict=True
            )
        }
        return cls(
            medium_threshold=thresholds[1],
            high_threshold=thresholds[0],
            outcome_counts=outcome_counts,
            capacity=capacity,
            sizes=np.diff(student_counts, prepend=0).tolist(),
        )

    def count_outcomes(self, holdout_risk: np.ndarray, is_at_risk: np.ndarray) -> Self:
        """Return the same thresholds with the outcome counts of this holdout set."""
        assigned = self.assign(holdout_risk)
        outcome_counts = {
            band: BandOutcomeCounts(
                student_count=int((assigned == band).sum()), at_risk_count=int(is_at_risk[assigned == band].sum())
            )
            for band in BANDS
        }
        return self.copy_with(outcome_counts=outcome_counts)

    @property
    def high_percent(self) -> float:
        """`high_threshold` in percent, without floating-point noise."""
        return round(100 * self.high_threshold, 9)

    def assign(self, risk: np.ndarray) -> np.ndarray:
        """Return the band of each risk, or an empty string for NaN."""
        return np.select([risk >= self.high_threshold, risk >= self.medium_threshold, risk >= 0], BANDS, "")

    def format_rule(self, band: Band) -> str:
        """Return who is in `band` on this list."""
        if self.capacity:
            high, medium = self._format_sizes(self.capacity)
            return {"High": f"Top {high}", "Medium": f"Next {medium}"}.get(band, "The rest")
        medium, high = format_threshold(100 * self.medium_threshold), format_threshold(100 * self.high_threshold)
        return {"High": f"Risk of {high} or more", "Medium": f"Risk of {medium} to {high}"}.get(
            band, f"Risk under {medium}"
        )

    def format_rules(self) -> str:
        """Return who is High and who is Medium on this list."""
        return f"High: {self.format_rule('High').lower()}. Medium: {self.format_rule('Medium').lower()}."

    def _format_sizes(self, capacity: Capacity) -> list[str]:
        if capacity.list_size is None:
            return [f"{capacity.high}%", f"{capacity.medium}%"]
        if self.sizes:
            return [f"{size:,}" for size in self.sizes]
        # `capacity` is scaled down for a partial list, so without `sizes` only the bands' shares are known.
        counts = [self.outcome_counts[band].student_count for band in BANDS]
        return [f"{count / max(1, sum(counts)):.0%}" for count in counts[:2]]

    def format_outcomes(self, band: Band, verb: str, unit: RowUnit = "student") -> str:
        counts = self.outcome_counts[band]
        if counts.student_count < MIN_BAND_SAMPLE_SIZE:
            return f"No record yet: under {MIN_BAND_SAMPLE_SIZE} past {unit}s were in this band."
        return f"Of {counts.student_count:,} past {unit}s in this band, {counts.at_risk_count:,} {verb}."
