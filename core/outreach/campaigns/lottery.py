"""Random assignment to a campaign, stratified by risk, and the smallest effect that the assignment can detect."""

from enum import StrEnum
from math import sqrt
from statistics import NormalDist

import numpy as np

from ...errors import InputError
from ...findings import MIN_GROUP_SIZE
from .results import CONFIDENCE_LEVEL, has_enough_data

POWER = 0.8
STRATUM_COUNT = 5


class Arm(StrEnum):
    """Values are stored. Every member of a campaign without a lottery is in TREATMENT."""

    TREATMENT = "treatment"
    CONTROL = "control"


def validate_arm_sizes(eligible_count: int, treatment_count: int) -> None:
    """Raise `InputError` unless each arm would have at least `MIN_GROUP_SIZE` students."""
    if min(treatment_count, eligible_count - treatment_count) < MIN_GROUP_SIZE:
        raise InputError(
            f"A lottery needs at least {MIN_GROUP_SIZE} students in the campaign and {MIN_GROUP_SIZE} in the control "
            f"group; got {treatment_count:,} places for {eligible_count:,} students."
        )


def compute_strata(risks: np.ndarray) -> np.ndarray:
    """Return each student's quintile of `risks`, from 0 for the lowest. Ties are split by index."""
    ranks = np.argsort(np.argsort(risks, kind="stable"))
    return ranks * STRATUM_COUNT // len(risks)


def draw_lottery(strata: np.ndarray, treatment_count: int, seed: int) -> np.ndarray:
    """Return a mask of `treatment_count` students. Raises as `validate_arm_sizes`.

    Systematic sampling from shuffled `strata` gives every student the same probability, and every stratum its
    proportional count to within one.
    """
    eligible_count, rng = len(strata), np.random.default_rng(seed)
    validate_arm_sizes(eligible_count, treatment_count)
    order = np.lexsort((rng.random(eligible_count), strata))
    offset = int(rng.integers(eligible_count))
    indices = (np.arange(treatment_count) * eligible_count + offset) // treatment_count
    is_treated = np.zeros(eligible_count, bool)
    is_treated[order[indices]] = True
    return is_treated


def compute_detectable_effect(risks: np.ndarray, treatment_count: int) -> float | None:
    """Return the smallest difference in rates that is detected with `POWER`, if `risks` are calibrated.

    Returns None if the expected counts are too small for an estimate, or if the difference exceeds the expected rate.
    """
    control_count, expected_rate = len(risks) - treatment_count, float(risks.mean())
    if not has_enough_data(min(treatment_count, control_count), expected_rate):
        return None
    residual_variance = float(np.mean(risks * (1 - risks)))
    multiplier = NormalDist().inv_cdf((1 + CONFIDENCE_LEVEL) / 2) + NormalDist().inv_cdf(POWER)
    effect = multiplier * sqrt(residual_variance * (1 / treatment_count + 1 / control_count))
    return effect if effect < expected_rate else None
