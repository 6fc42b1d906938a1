"""Selects the rows that a workspace list may hold, when the cohort's checkpoint or time is not the model's."""

import numpy as np

from ...dataset.as_of import AsOf
from ...dataset.cohort import Cohort, build_cohort
from ...dataset.labels.known_outcomes import find_known_outcomes
from ...dataset.labels.labelling import Labels, build_labels
from ...dataset.layout.schema import Layout
from ...ingestion.table import SourceTables


def select_listed_rows(
    sources: SourceTables, cohort: Cohort, labels: Labels, model_layout: Layout, as_of: AsOf
) -> np.ndarray:
    """Return the mask of the rows whose outcome is open. Scoring then drops those who are not enrolled.

    `cohort` and `labels` come from `sources` under the cohort's own layout.
    """
    layout = cohort.layout
    if not model_layout.is_rolling:
        if layout.is_rolling:
            return build_labels(build_cohort(sources, layout.copy_with(checkpoint=model_layout.checkpoint))).unlabelled
        return labels.unlabelled
    if _is_before_latest_time(cohort, as_of):
        return np.ones(len(cohort), bool)
    is_open, outcome = ~cohort.has_left, layout.outcome
    # A horizon counts from the as-of time, so only an outcome that is a column can be known.
    if outcome and not outcome.table and outcome.column in cohort.text_columns:
        is_open &= labels.unlabelled | ~find_known_outcomes(outcome, cohort.text_columns[outcome.column])
    return is_open


def _is_before_latest_time(cohort: Cohort, as_of: AsOf) -> bool:
    """At an earlier time, the outcomes and leaving dates in the files were not known yet."""
    if as_of.stated_time is None or not cohort.layout.is_rolling or cohort.timeline is None:
        return False
    stated, latest = cohort.timeline.select_current(as_of.stated_time), cohort.timeline.select_current(None)
    return bool((stated.is_enrolled & (stated.days < latest.days)).sum() > stated.is_enrolled.sum() / 2)
