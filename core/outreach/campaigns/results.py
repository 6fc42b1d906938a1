"""An experiment's result, and the thresholds below which it has no estimate."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

CONFIDENCE_LEVEL = 0.95
# Departures are recorded before retention, so the first outcomes to arrive are not a random sample of either arm.
MIN_KNOWN_FRACTION = 0.95
MIN_ARM_SIZE = 30
MIN_EXPECTED_CLASS_SIZE = 10


class ExperimentStatus(StrEnum):
    """Values are stored."""

    TOO_EARLY = "too-early"
    TOO_FEW = "too-few"
    ESTIMATED = "estimated"


@dataclass(frozen=True)
class EffectEstimate:
    """The treatment arm's rate of the at-risk outcome minus the control arm's, so a benefit is negative."""

    difference: float
    low: float
    high: float

    @property
    def is_significant(self) -> bool:
        return self.high < 0 or self.low > 0


@dataclass(frozen=True)
class ExperimentResult:
    """`known` counts are of students with an outcome. `effect` and the `at_risk` counts need the status ESTIMATED."""

    status: ExperimentStatus = ExperimentStatus.TOO_EARLY
    treatment_known_count: int = 0
    control_known_count: int = 0
    treatment_at_risk_count: int | None = None
    control_at_risk_count: int | None = None
    effect: EffectEstimate | None = None

    @property
    def known_count(self) -> int:
        return self.treatment_known_count + self.control_known_count


@dataclass(frozen=True)
class ExperimentSummary:
    """An experiment's design and its current result. It names no student.

    `treatment_count` and `control_count` are as drawn, and include the students erased since. `outcome_column` is None
    for an outcome derived from term records. `contaminated_count` counts the controls who joined a later campaign.
    """

    campaign_id: int
    name: str
    list_name: str
    started_on: date
    simulated: bool
    seed: int
    reserved_until: date
    outcome_verb: str
    outcome_column: str | None
    treatment_count: int
    control_count: int
    detectable_effect: float | None
    treatment_erased_count: int
    control_erased_count: int
    contaminated_count: int
    result: ExperimentResult

    @property
    def student_count(self) -> int:
        return self.treatment_count + self.control_count


def has_enough_data(smaller_arm_size: int, pooled_rate: float) -> bool:
    """Return whether the interval's normal approximation holds. Each arm's own rate would select on the effect."""
    expected_class_size = smaller_arm_size * min(pooled_rate, 1 - pooled_rate)
    return smaller_arm_size >= MIN_ARM_SIZE and expected_class_size >= MIN_EXPECTED_CLASS_SIZE
