"""Formatting of estimates, p-values, risks and verdicts, shared by text, tables and charts."""

from ..evaluation.statistics.estimates import Estimate, Proportion

VERDICT_PHRASES = {"better": "better than", "no different": "no different from", "worse": "worse than"}


def format_estimate(estimate: Estimate | None, digits: int = 3) -> str:
    """Return "value (low to high)", or a placeholder if `estimate` is None."""
    if estimate is None:
        return "not enough to judge"
    return f"{estimate.value:.{digits}f} ({estimate.low:.{digits}f} to {estimate.high:.{digits}f})"


def format_proportion(estimate: Estimate | Proportion | None) -> str:
    """Return the value and interval as percentages, or a placeholder if `estimate` is None."""
    estimate = estimate.estimate if isinstance(estimate, Proportion) else estimate
    return (
        "too few to judge" if estimate is None else f"{estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})"
    )


def format_count_estimate(estimate: Estimate) -> str:
    """Return "1,020 (990 to 1,050)"."""
    return f"{estimate.value:,.0f} ({estimate.low:,.0f} to {estimate.high:,.0f})"


def format_signed_estimate(estimate: Estimate | None, digits: int = 3, scale: float = 1) -> str:
    """Return the value and interval, signed and multiplied by `scale`, or a placeholder if `estimate` is None."""
    if estimate is None:
        return "too few to judge"
    value, low, high = (f"{scale * number:+z.{digits}f}" for number in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def format_p_value(p_value: float | None) -> str:
    return "not run" if p_value is None else "under 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_risk(risk: float) -> str:
    """Return `risk` as a percentage, never 0% or 100%, since no prediction is certain."""
    return "over 99%" if risk > 0.99 else "under 1%" if risk < 0.01 else f"{risk:.0%}"
