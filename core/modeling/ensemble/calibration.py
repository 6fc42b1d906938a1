"""Calibration error, probability calibration, and the cross-validated decision whether to apply it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...serialization import FrozenModel
from ..predictors.additive import compute_log_losses, softmax
from .meta_learners import fit_weighted_meta_learner

BIN_COUNT = 10
# Isotonic regression is piecewise constant. Mixing in the raw probability preserves the ranking.
_RAW_PROBABILITY_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class CalibrationBins:
    """One class's predictions in equal-width bins. Empty bins are omitted."""

    counts: np.ndarray
    positive_counts: np.ndarray
    mean_probabilities: np.ndarray

    @property
    def absolute_errors(self) -> np.ndarray:
        return np.abs(self.positive_counts / self.counts - self.mean_probabilities)


def compute_calibration_bins(probabilities: np.ndarray, is_positive: np.ndarray) -> CalibrationBins:
    bin_indices = np.searchsorted(np.linspace(0, 1, BIN_COUNT + 1)[1:-1], probabilities)
    counts, positive_counts, probability_sums = (
        np.bincount(bin_indices, weights, BIN_COUNT) for weights in (None, is_positive, probabilities)
    )
    is_nonempty = counts > 0
    return CalibrationBins(
        counts[is_nonempty],
        positive_counts[is_nonempty].astype(int),
        probability_sums[is_nonempty] / counts[is_nonempty],
    )


def compute_calibration_errors(probabilities: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the maximum and expected calibration errors (MCE, ECE), macro-averaged over the classes."""
    class_bins = [compute_calibration_bins(column, labels == i) for i, column in enumerate(probabilities.T)]
    mce = np.mean([bins.absolute_errors.max() for bins in class_bins])
    return float(mce), float(np.mean([np.average(bins.absolute_errors, weights=bins.counts) for bins in class_bins]))


class Calibrator(FrozenModel):
    """Platt scaling for two classes, and one-vs-rest isotonic regression for more."""

    method: Literal["sigmoid", "isotonic"]
    slope: float = Field(default=1.0, gt=0)
    intercept: float = Field(default=0.0, alias="shift")
    curves: tuple[tuple[tuple[float, float], ...], ...] = ()

    @model_validator(mode="after")
    def _validate_curves(self) -> Self:
        for curve in map(np.array, self.curves):
            if not len(curve) or (np.diff(curve, axis=0) < 0).any() or curve.min() < 0 or curve.max() > 1:
                raise ValueError("a calibration curve must be non-empty, non-decreasing and within [0, 1]")
        return self

    @classmethod
    def fit(cls, probabilities: np.ndarray, labels: np.ndarray) -> Self:
        if probabilities.shape[1] == 2:
            logistic = fit_weighted_meta_learner(_compute_log_odds(probabilities)[None], labels, np.ones(1))
            return cls(method="sigmoid", slope=max(logistic.weights[0], 1e-3), intercept=logistic.intercept[0])
        return cls(
            method="isotonic",
            curves=[_fit_isotonic_curve(column, labels == i) for i, column in enumerate(probabilities.T)],
        )

    def transform(self, probabilities: np.ndarray) -> np.ndarray:
        if self.method == "sigmoid":
            return softmax(self.slope * _compute_log_odds(probabilities) + self.intercept)
        calibrated = [
            np.interp(raw, *np.array(curve).T) for raw, curve in zip(probabilities.T, self.curves, strict=True)
        ]
        mixed = (1 - _RAW_PROBABILITY_WEIGHT) * np.column_stack(calibrated) + _RAW_PROBABILITY_WEIGHT * probabilities
        return mixed / mixed.sum(axis=1, keepdims=True)


def _fit_isotonic_curve(probabilities: np.ndarray, is_positive: np.ndarray) -> list[list[float]]:
    """Return the breakpoints of the isotonic fit: both endpoints of each constant segment."""
    from scipy.optimize import isotonic_regression

    unique_values, inverse, counts = np.unique(probabilities, return_inverse=True, return_counts=True)
    result = isotonic_regression(np.bincount(inverse, is_positive) / counts, weights=counts)
    breakpoints = np.union1d(result.blocks[:-1], result.blocks[1:] - 1)
    return np.column_stack([unique_values, result.x.clip(0, 1)])[breakpoints].tolist()


def _compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities[:, 1:].clip(1e-15) / probabilities[:, :1].clip(1e-15))


class CalibrationDecision(FrozenModel):
    """Cross-validated metrics on the training set. Each pair is (uncalibrated, calibrated)."""

    method: str
    mce: tuple[float, float]
    log_loss: tuple[float, float]
    mce_only: bool = Field(alias="on_mce_alone")

    @property
    def is_accepted(self) -> bool:
        return self.mce[1] < self.mce[0] and (self.mce_only or self.log_loss[1] < self.log_loss[0])


def fit_calibrator(
    probabilities: np.ndarray, labels: np.ndarray, folds: np.ndarray, *, mce_only: bool
) -> tuple[Calibrator, CalibrationDecision]:
    """Return a calibrator fitted on all rows, and the decision whether to use it, cross-validated over `folds`."""
    calibrated = np.empty_like(probabilities)
    for fold in np.unique(folds):
        validation_mask = folds == fold
        fold_calibrator = Calibrator.fit(probabilities[~validation_mask], labels[~validation_mask])
        calibrated[validation_mask] = fold_calibrator.transform(probabilities[validation_mask])
    calibrator = Calibrator.fit(probabilities, labels)
    variants = (probabilities, calibrated)
    return calibrator, CalibrationDecision(
        method=calibrator.method,
        mce_only=mce_only,
        mce=[compute_calibration_errors(variant, labels)[0] for variant in variants],
        log_loss=[compute_log_losses(variant, labels).mean() for variant in variants],
    )
