"""Predicted probability against observed frequency, for each class."""

import numpy as np
from pydantic import Field

from ..modeling.ensemble.calibration import compute_calibration_bins, compute_calibration_errors
from ..serialization import FrozenModel
from .statistics.bootstrap import BootstrapEvaluator
from .statistics.estimates import Estimate, estimate_proportion


class CalibrationBin(FrozenModel):
    student_count: int = Field(alias="students")
    predicted: float
    observed: Estimate

    @property
    def positive_count(self) -> int:
        return round(self.observed.value * self.student_count)


class CalibrationReport(FrozenModel):
    """`bins` is keyed by class name. `mce` and `ece` are means over the classes.

    `risk_bins` are those of the at-risk classes together. Model format 3 stores them, if there are several.
    """

    bins: dict[str, tuple[CalibrationBin, ...]]
    mce: float
    ece: float
    brier: float
    risk_bins: tuple[CalibrationBin, ...] = Field(default=(), exclude_if=lambda value: not value)


def build_calibration_report(
    probabilities: np.ndarray, evaluator: BootstrapEvaluator, class_names: list[str], at_risk: np.ndarray
) -> CalibrationReport:
    """Return the report. `at_risk` masks the at-risk classes."""
    by_class = {name: _build_bins(probabilities[:, i], evaluator.classes == i) for i, name in enumerate(class_names)}
    mce, ece = compute_calibration_errors(probabilities, evaluator.classes)
    risk = evaluator.compute_risk(probabilities)
    return CalibrationReport(
        bins=by_class,
        mce=mce,
        ece=ece,
        brier=np.mean((risk - evaluator.is_at_risk) ** 2),
        risk_bins=_build_bins(risk, evaluator.is_at_risk) if at_risk.sum() > 1 else (),
    )


def _build_bins(probabilities: np.ndarray, is_positive: np.ndarray) -> list[CalibrationBin]:
    bins = compute_calibration_bins(probabilities, is_positive)
    return [
        CalibrationBin(
            student_count=student_count,
            predicted=predicted,
            observed=estimate_proportion(positive_count, student_count),
        )
        for student_count, positive_count, predicted in zip(
            bins.counts.tolist(), bins.positive_counts.tolist(), bins.mean_probabilities, strict=True
        )
    ]
