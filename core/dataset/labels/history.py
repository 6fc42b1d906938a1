"""Every past snapshot of a rolling cohort, with the outcome at its horizon."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...findings import Finding, Severity
from ..cohort import Cohort
from ..intakes import find_immature_intakes
from ..snapshots.state import Snapshots
from .horizons import derive_outcomes
from .outcomes import select_at_risk_classes

# An export in which nearly all students with a history are still enrolled omits those who left.
_MAX_ENROLLED_FRACTION = 0.99


def list_history(cohort: Cohort, seed: int = 0) -> list[Snapshots]:
    """Return the snapshots of all enrolled students for each as-of time, or one empty item if nobody ever was."""
    assert cohort.timeline is not None
    return list(cohort.timeline.iterate_history(seed)) or [cohort.snapshots.take(np.zeros(0, int))]


def label_history(cohort: Cohort, history: Snapshots) -> tuple[pd.Categorical, list[Finding]]:
    """Return the class of each snapshot in `history`, for an outcome with a horizon, and findings.

    It is missing where the records at the horizon are absent or look incomplete, and in a file of current students.
    """
    outcome, outcomes = cohort.layout.outcome, derive_outcomes(cohort, history)
    assert outcome is not None and cohort.timeline is not None
    is_known = outcomes.codes >= 0
    if outcome.next_term or not is_known.any():
        return outcomes, []
    if cohort.snapshots.is_enrolled[np.unique(history.file_rows[is_known])].mean() > _MAX_ENROLLED_FRACTION:
        text = (
            t"{cohort.file.name} has only students who are still enrolled, so it can be scored but not trained on. "
            t"To train, export the students who left too."
        )
        return mask_outcomes(outcomes, is_known), [Finding("current-students-only", Severity.NOTE, text)]
    if not history.has_calendar:
        return outcomes, []
    unique_times, time_codes = np.unique(history.times, return_inverse=True)
    terms = pd.Categorical.from_codes(time_codes, [*map(cohort.timeline.format_time, unique_times.tolist())], True)
    is_at_risk = outcomes.isin(select_at_risk_classes(outcome, list(outcomes.categories)))
    immature_terms = find_immature_intakes(terms[is_known], is_known[is_known], is_at_risk[is_known])
    findings = [
        Finding(
            "term-too-recent", Severity.NOTE, t"Term {name} is too recent to judge, and is not trained on: {reason}."
        )
        for name, reason in immature_terms.items()
    ]
    return mask_outcomes(outcomes, terms.isin(list(immature_terms))), findings


def select_last_outcomes(outcomes: pd.Categorical, file_rows: np.ndarray, row_count: int) -> pd.Categorical:
    """Return the last known item of `outcomes`, which are in time order, for each of `row_count` file rows."""
    is_known = outcomes.codes >= 0
    last_indices = np.full(row_count, -1)
    np.maximum.at(last_indices, file_rows[is_known], np.flatnonzero(is_known))
    return outcomes.take(last_indices, allow_fill=True)


def find_rows_with_snapshots(passes: Sequence[Snapshots], row_count: int) -> np.ndarray:
    return np.bincount(np.concatenate([snapshots.file_rows for snapshots in passes]), minlength=row_count) > 0


def mask_outcomes(outcomes: pd.Categorical, is_masked: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(np.where(is_masked, -1, outcomes.codes), outcomes.categories)
