"""An experiment's design and result in words, for advisors and leadership alike."""

from ...outreach.campaigns.lottery import POWER
from ...outreach.campaigns.results import (
    CONFIDENCE_LEVEL,
    MIN_ARM_SIZE,
    MIN_EXPECTED_CLASS_SIZE,
    MIN_KNOWN_FRACTION,
    ExperimentStatus,
    ExperimentSummary,
)
from ..suppression import SMALL_COUNT, is_small


def describe_detectable_effect(detectable_effect: float | None, outcome_verb: str) -> str:
    """Return a sentence on the result of `compute_detectable_effect`."""
    if detectable_effect is None:
        return "These groups are too small to detect an effect, though the lottery shares out the places fairly."
    return (
        f"The smallest effect that it could detect is {100 * detectable_effect:.1f} percentage points in the share "
        f"who {outcome_verb} ({POWER:.0%} power). A smaller effect can go unnoticed."
    )


def describe_experiment_result(experiment: ExperimentSummary) -> str:
    """Return the verdict, with the intention-to-treat difference and its interval if there is an estimate."""
    result = experiment.result
    if result.status is ExperimentStatus.TOO_EARLY:
        known_text = SMALL_COUNT if is_small(result.known_count) else f"{result.known_count:,}"
        return (
            f"Too early: outcomes are known for {known_text} of {experiment.student_count:,} students. An estimate "
            f"needs {MIN_KNOWN_FRACTION:.0%} of each group, because those who leave are known sooner."
        )
    if result.effect is None:
        return (
            f"Too few to judge: each group needs {MIN_ARM_SIZE} students with an outcome, and about "
            f"{MIN_EXPECTED_CLASS_SIZE} who {experiment.outcome_verb} and {MIN_EXPECTED_CLASS_SIZE} who did not."
        )
    effect = result.effect
    verdict = "The campaign helped" if effect.high < 0 else "The campaign did harm" if effect.low > 0 else ""
    return (
        f"{verdict or 'No clear effect'}: the share who {experiment.outcome_verb} was "
        f"{abs(100 * effect.difference):.1f} percentage points {'lower' if effect.difference < 0 else 'higher'} than "
        f"in the control group ({CONFIDENCE_LEVEL:.0%} interval {100 * effect.low:+z.1f} to {100 * effect.high:+z.1f})."
    )


def list_experiment_notes(experiment: ExperimentSummary) -> list[str]:
    """Return sentences on each arm's rate, the design, attrition and contamination."""
    result, notes = experiment.result, []
    if result.treatment_at_risk_count is not None and result.control_at_risk_count is not None:
        notes.append(
            f"In the campaign, {result.treatment_at_risk_count:,} of {result.treatment_known_count:,} "
            f"{experiment.outcome_verb}; in the control group, {result.control_at_risk_count:,} of "
            f"{result.control_known_count:,}."
        )
    notes.append(
        f"A lottery on {experiment.started_on:%d %b %Y} gave {experiment.treatment_count:,} students a place, and left "
        f"{experiment.control_count:,} as the control group (stratified by risk, seed {experiment.seed})."
    )
    if result.effect:
        notes.append("The difference is adjusted for baseline risk. It counts everyone drawn, whether reached or not.")
    if result.effect is None or (experiment.detectable_effect and not result.effect.is_significant):
        notes.append(describe_detectable_effect(experiment.detectable_effect, experiment.outcome_verb))
    if result.status is ExperimentStatus.TOO_EARLY:
        source = f"the column '{experiment.outcome_column}'" if experiment.outcome_column else "later term records"
        notes.append(f"The result comes with an upload that has {source} for these students, leavers included.")
    elif result.known_count < experiment.student_count:
        notes.append(
            f"Attrition: {experiment.treatment_count - result.treatment_known_count:,} in the campaign and "
            f"{experiment.control_count - result.control_known_count:,} in the control group have no outcome."
        )
    if experiment.treatment_erased_count or experiment.control_erased_count:
        notes.append(
            f"Attrition by erasure since the lottery: {experiment.treatment_erased_count:,} in the campaign and "
            f"{experiment.control_erased_count:,} in the control group."
        )
    if experiment.contaminated_count:
        notes.append(
            f"Later campaigns included {experiment.contaminated_count:,} control students, which can hide an effect."
        )
    return notes
