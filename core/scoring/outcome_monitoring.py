"""Compares a published list's predictions with the observed outcomes, and decides whether to retrain."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal

from .bands import MIN_BAND_SAMPLE_SIZE, Band

MonitoringStatus = Literal["too early", "too few", "holds", "retrain"]
# Departures are observed before retention, so a list's early outcomes are biased towards at-risk.
_MIN_LABELLED_FRACTION = 0.8
# Across three bands, a calibrated model exceeds this by chance in about 1% of lists.
_Z_THRESHOLD = 3.0
_MIN_RATE_DIFFERENCE = 0.05


@dataclass(frozen=True)
class BandOutcome:
    """`expected_count` is the sum of the published risks of the `labelled_count` students whose outcome is known."""

    band: Band
    student_count: int
    labelled_count: int
    at_risk_count: int
    expected_count: float

    @property
    def has_enough_labels(self) -> bool:
        return self.labelled_count >= MIN_BAND_SAMPLE_SIZE

    @property
    def is_miscalibrated(self) -> bool:
        """Whether the observed count differs from the expected count both materially and significantly."""
        difference = abs(self.at_risk_count - self.expected_count)
        standard_deviation = sqrt(
            max(0.0, self.expected_count * (1 - self.expected_count / max(1, self.labelled_count)))
        )
        return self.has_enough_labels and difference > max(
            _Z_THRESHOLD * standard_deviation, _MIN_RATE_DIFFERENCE * self.labelled_count
        )


def assess_calibration(bands: Sequence[BandOutcome]) -> MonitoringStatus:
    if sum(band.labelled_count for band in bands) < _MIN_LABELLED_FRACTION * sum(band.student_count for band in bands):
        return "too early"
    if not any(band.has_enough_labels for band in bands):
        return "too few"
    return "retrain" if any(band.is_miscalibrated for band in bands) else "holds"
