"""Computes the summary that is stored with a list."""

import numpy as np

from ...dataset.cohort import Cohort
from ...dataset.labels.labelling import Labels
from ...dataset.layout_inference.outcome import infer_outcome_verb
from ...scoring.summaries.attendance import read_attendance
from ...scoring.summaries.gateway_courses import FinalOutcomes, summarize_gateway_courses
from ...scoring.summaries.results import ListSummary
from ...scoring.summaries.retention import summarize_retention


def summarize_history(cohort: Cohort, labels: Labels) -> ListSummary:
    """Return the retention curves and gateway courses of `cohort`, for whose rows `labels` are."""
    if (attendance := read_attendance(cohort)) is None:
        return ListSummary()
    outcome, final_outcomes = cohort.layout.outcome, None
    if outcome and not outcome.table and labels.at_risk and len(labels.labelled_rows):
        is_at_risk = np.where(labels.outcomes.codes >= 0, labels.outcomes.isin(labels.at_risk), np.nan)
        final_outcomes = FinalOutcomes(is_at_risk, infer_outcome_verb(outcome))
    return ListSummary(
        retention=summarize_retention(attendance), gateway=summarize_gateway_courses(attendance, final_outcomes)
    )
