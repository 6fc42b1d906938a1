"""The band policy, which alone decides the bands of a list."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from ..evaluation.results import EvaluationReport
from .band_rule import BandRule
from .bands import Bands, Capacity


class BandSource(Enum):
    """What sets the bands, in order of precedence."""

    PLAYBOOK_RULE = auto()
    CAPACITY = auto()
    MODEL_THRESHOLDS = auto()


_SOURCE_PHRASES = {
    BandSource.PLAYBOOK_RULE: "By the band rule in Settings",
    BandSource.CAPACITY: "By this model's capacity",
    BandSource.MODEL_THRESHOLDS: "By this model's own cut-offs",
}


def compute_student_risks(risk: np.ndarray, student_keys: np.ndarray | None) -> np.ndarray:
    """Return each student's highest `risk`. A row whose item of `student_keys` is None is a student of its own."""
    if student_keys is None:
        return risk
    highest_risks = pd.Series(risk).groupby(student_keys, sort=False).max()
    return np.concatenate([highest_risks.to_numpy(float), risk[pd.isna(student_keys)]])


@dataclass(frozen=True, eq=False)
class BandPolicy:
    """The playbook's `rule` if there is one, else the model's `capacity`, else `model_bands`."""

    model_bands: Bands
    evaluation: EvaluationReport
    capacity: Capacity | None = None
    rule: BandRule | None = None

    @property
    def source(self) -> BandSource:
        if self.rule:
            return BandSource.PLAYBOOK_RULE
        return BandSource.CAPACITY if self.capacity else BandSource.MODEL_THRESHOLDS

    @property
    def is_ranked(self) -> bool:
        """Whether a student's band depends on the other students' risks."""
        return self.rule.by != "risk" if self.rule else self.capacity is not None

    def compute_bands(self, risk: np.ndarray, student_risk: np.ndarray | None = None) -> Bands:
        """Return the bands of a list whose rows have `risk`.

        `student_risk` has each student's highest risk, and is needed if a student can have several rows.
        """
        student_risk = risk if student_risk is None else student_risk
        if self.rule and self.rule.by == "risk":
            return self.rule.build_threshold_bands(self.evaluation)
        capacity = self._get_capacity(len(student_risk))
        return Bands.from_capacity(capacity, risk, student_risk, self.evaluation) if capacity else self.model_bands

    def preview_bands(self, student_count: int) -> Bands:
        """Return the rules and holdout outcomes for a list of `student_count` students without tied risks."""
        return self.compute_bands(np.linspace(0, 1, student_count))

    def count_high(self, student_count: int) -> int | None:
        """Return how many of `student_count` students are High, or None if that depends on their risks."""
        capacity = self._get_capacity(student_count)
        return capacity.compute_cumulative_counts(student_count)[0] if capacity else None

    def describe_bands(self, student_count: int, bands: Bands | None = None) -> str:
        """Return the source, and who is High and Medium: under `bands`, or else among `student_count` students."""
        return f"{_SOURCE_PHRASES[self.source]}. {(bands or self.preview_bands(student_count)).format_rules()}"

    def _get_capacity(self, student_count: int) -> Capacity | None:
        return self.rule.build_capacity(student_count) if self.rule else self.capacity
