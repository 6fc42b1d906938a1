"""The intention-to-treat effect of a campaign, adjusted for baseline risk."""

from dataclasses import replace
from math import sqrt

import numpy as np

from .results import (
    CONFIDENCE_LEVEL,
    MIN_KNOWN_FRACTION,
    EffectEstimate,
    ExperimentResult,
    ExperimentStatus,
    has_enough_data,
)

# Near 1, one student determines the slope and HC2 divides by zero.
_MAX_LEVERAGE = 0.9
_MIN_RISK_RANGE = 1e-9


def analyze_experiment(is_treated: np.ndarray, risks: np.ndarray, outcomes: np.ndarray) -> ExperimentResult:
    """Return the result for `outcomes`: 1 for an at-risk outcome, 0 for another, and NaN if it is unknown.

    The estimate is from the known outcomes. Its interval also covers those with all unknown outcomes set to 0 and to
    1, because the outcome itself can be why it is unknown.
    """
    is_known, arms = ~np.isnan(outcomes), (is_treated, ~is_treated)
    treatment_count, control_count = (int(is_known[arm].sum()) for arm in arms)
    result = ExperimentResult(ExperimentStatus.TOO_EARLY, treatment_count, control_count)
    if not is_known.any() or any(is_known[arm].sum() < MIN_KNOWN_FRACTION * arm.sum() for arm in arms):
        return result
    pooled_rate = float(outcomes[is_known].mean())
    if pooled_rate in (0, 1) and not is_known.all():
        return result
    if not has_enough_data(min(treatment_count, control_count), pooled_rate):
        return replace(result, status=ExperimentStatus.TOO_FEW)
    estimates = [_estimate_effect(is_treated[is_known], risks[is_known], outcomes[is_known])]
    if not is_known.all():
        estimates += [_estimate_effect(is_treated, risks, np.where(is_known, outcomes, value)) for value in (0, 1)]
    low, high = min(item.low for item in estimates), max(item.high for item in estimates)
    return replace(
        result,
        status=ExperimentStatus.ESTIMATED,
        treatment_at_risk_count=int(np.nansum(outcomes[is_treated])),
        control_at_risk_count=int(np.nansum(outcomes[~is_treated])),
        effect=EffectEstimate(estimates[0].difference, max(low, -1.0), min(high, 1.0)),
    )


def _estimate_effect(is_treated: np.ndarray, risks: np.ndarray, outcomes: np.ndarray) -> EffectEstimate:
    """Regress each arm on centred risk, which equals one regression with an interaction term.

    The degrees of freedom are Welch's, since the arms can differ greatly in size.
    """
    from scipy.stats import t as student_t

    centred_risks = risks - risks.mean()
    fits = [_fit_arm(centred_risks[arm], outcomes[arm]) for arm in (is_treated, ~is_treated)]
    difference, variance = fits[0][0] - fits[1][0], fits[0][1] + fits[1][1]
    denominator = sum(arm_variance**2 / arm_degrees for _, arm_variance, arm_degrees in fits)
    degrees_of_freedom = variance**2 / denominator if denominator else 1.0
    margin = float(student_t.ppf((1 + CONFIDENCE_LEVEL) / 2, degrees_of_freedom)) * sqrt(variance)
    return EffectEstimate(difference, difference - margin, difference + margin)


def _fit_arm(centred_risks: np.ndarray, outcomes: np.ndarray) -> tuple[float, float, float]:
    """Return the arm's rate at the mean risk of both arms, its HC2 variance and the residual degrees of freedom."""
    from statsmodels.regression.linear_model import OLS

    design = np.ones((len(outcomes), 1))
    squared_deviations = (centred_risks - centred_risks.mean()) ** 2
    if np.ptp(centred_risks) > _MIN_RISK_RANGE and squared_deviations.max() < _MAX_LEVERAGE * squared_deviations.sum():
        design = np.column_stack([design, centred_risks])
    fit = OLS(outcomes, design).fit(cov_type="HC2")
    return float(fit.params[0]), float(fit.cov_params()[0, 0]), float(fit.df_resid)
