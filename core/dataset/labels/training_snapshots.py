"""Selects the snapshots that a rolling model is trained and tested on."""

import numpy as np
import pandas as pd

from ...findings import Count, Finding, Hint, Severity
from ..cohort import Cohort
from ..layout.checkpoint import EVERY_WEEK
from ..snapshots.expansion import ExpandedCohort
from ..snapshots.state import Snapshots, concatenate_snapshots
from .history import label_history, list_history, mask_outcomes
from .horizons import can_derive_outcomes
from .labelling import Labels
from .outcomes import drop_rare_classes, select_at_risk_classes

# More snapshots than this cost time and memory, and leave the loss almost unchanged. With more than two classes a
# booster fits a tree for each, so they share this number.
MAX_TRAINING_SNAPSHOTS = 140_000
# The weeks of one enrolment share an outcome, and differ little.
MAX_MEAN_WEEKS_PER_ENROLMENT = 6
# The outcome is decided from the stage at which one side has at most this fraction of its usual share.
_MAX_DECIDED_SHARE_RATIO = 0.02
_MIN_DECIDED_EXPECTED_COUNT = 5


def expand_cohort(cohort: Cohort, labels: Labels, seed: int) -> tuple[Cohort, Labels]:
    """Return the rows to train on and their labels: `cohort` and `labels` themselves for a fixed checkpoint.

    For a rolling one, the rows are a sample by `seed` of the labelled snapshots, followed by the current snapshots of
    the unlabelled students.
    """
    outcome = cohort.layout.outcome
    if not cohort.layout.is_rolling or outcome is None or not len(labels.labelled_rows):
        return cohort, labels
    passes = list_history(cohort, seed)
    history, findings = concatenate_snapshots(passes), list(labels.findings)
    if can_derive_outcomes(cohort):
        outcomes = label_history(cohort, history)[0]
    else:
        outcomes = _mask_decided_stages(labels.outcomes[history.file_rows], labels.at_risk, history, findings)
        findings += _check_leaving_dates(cohort)
    indices = _sample_snapshots(outcomes, history, seed)
    current = cohort.snapshots.take(cohort.snapshots.is_enrolled)
    current_indices = np.flatnonzero(labels.unlabelled[current.file_rows])
    expanded = ExpandedCohort.from_passes(
        cohort, [*passes, current], np.concatenate([indices, len(history) + current_indices])
    )
    row_indices = np.concatenate([indices, np.full(len(current_indices), -1)])
    outcomes, rare_class_findings = drop_rare_classes(outcomes.take(row_indices, allow_fill=True), expanded.group_ids)
    if not any(finding.code == "rare-outcomes" for finding in findings):
        findings += rare_class_findings
    at_risk = select_at_risk_classes(outcome, list(outcomes.categories))
    return expanded, Labels(outcomes, at_risk, row_indices < 0, findings, expanded.student_codes)


def _sample_snapshots(outcomes: pd.Categorical, history: Snapshots, seed: int) -> np.ndarray:
    """Return the sorted indices of a systematic sample of the labelled snapshots.

    It spreads over all enrolments, and gives each snapshot the same chance: a fixed number for each enrolment would
    overweight those who left early.
    """
    rng, class_count = np.random.default_rng(seed), len(outcomes.categories)
    indices = rng.permutation(np.flatnonzero(outcomes.codes >= 0))
    count = MAX_TRAINING_SNAPSHOTS // (class_count if class_count > 2 else 1)
    if history.unit == "week":
        count = min(count, MAX_MEAN_WEEKS_PER_ENROLMENT * len(np.unique(history.file_rows[indices])))
    if len(indices) > count:
        indices = indices[np.argsort(history.file_rows[indices], kind="stable")]
        indices = indices[((np.arange(count) + rng.random()) * len(indices) / count).astype(int)]
    return np.sort(indices)


def _mask_decided_stages(
    outcomes: pd.Categorical, at_risk: list[str], history: Snapshots, findings: list[Finding]
) -> pd.Categorical:
    """Unlabel the last stages, if being enrolled in them decides the outcome, as a second year does for retention."""
    is_known = outcomes.codes >= 0
    stages, is_at_risk = history.stages[is_known], outcomes.isin(at_risk)[is_known]
    if not is_at_risk.any() or is_at_risk.all():
        return outcomes
    later_counts, later_at_risk_counts = (
        np.bincount(stages, weights)[::-1].cumsum()[::-1] for weights in (None, is_at_risk)
    )
    expected_counts = later_counts * is_at_risk[stages == stages.min()].mean()
    is_decided = (expected_counts >= _MIN_DECIDED_EXPECTED_COUNT) & (
        later_at_risk_counts <= _MAX_DECIDED_SHARE_RATIO * expected_counts
    )
    is_decided &= np.isin(np.arange(len(is_decided)), stages[stages > stages.min()])
    # A long tail of stages without anyone at risk must not take an earlier, undecided stage with it.
    is_decided &= np.bincount(stages, is_at_risk) <= _MAX_DECIDED_SHARE_RATIO * np.bincount(stages) * is_at_risk.mean()
    if not is_decided.any():
        return outcomes
    first_stage = int(is_decided.argmax())
    text = (
        t"Almost nobody who is enrolled from {history.unit} {first_stage} on is at risk, so the outcome is decided by "
        t"then. The model is trained and tested on the earlier {history.unit}s only."
    )
    findings.append(Finding("outcome-decided", Severity.NOTE, text))
    return mask_outcomes(outcomes, history.stages >= first_stage)


def _check_leaving_dates(cohort: Cohort) -> list[Finding]:
    """By term, a missing record shows that a student has left. By week, only a leaving date does."""
    if cohort.layout.checkpoint != EVERY_WEEK or cohort.has_left.any():
        return []
    text = (
        t"No column says when students left, so all {Count(len(cohort))} {cohort.row_unit}s count as enrolled until "
        t"their course ends. The model can recognise those who have already left by their inactivity, so its test "
        t"figures overstate how early it warns. Add a leaving date{Hint('--left-on')}."
    )
    return [Finding("leaving-dates-missing", Severity.WARNING, text)]
