"""The rows on which a rolling cohort is audited. Each sample has one row for each enrolment, as the checks assume."""

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..labels.history import mask_outcomes, select_last_outcomes
from ..labels.horizons import can_derive_outcomes, derive_outcomes
from ..labels.labelling import Labels
from ..labels.outcomes import STAYED
from ..linkage.timeline import compute_group_max
from ..snapshots.expansion import ExpandedCohort
from ..snapshots.state import Snapshots, concatenate_snapshots
from ..snapshots.term_timeline import TermTimeline

# Each pass reads all records, so a large export gets few.
_MAX_RECORD_READS = 1_500_000
_MIN_PASSES, _MAX_PASSES = 3, 10
_MAX_SNAPSHOTS = 20_000
_MIN_GRADUATES = 50


def select_enrolment_sample(
    cohort: ExpandedCohort, labels: Labels, train_rows: np.ndarray
) -> tuple[Cohort, Labels, np.ndarray]:
    """Return the file's rows, their labels and the training rows, for auditing columns that no snapshot changes.

    Each row is at its first training snapshot and has the label of its last. A column that was recorded when a student
    left reveals that label, though it says little about their earlier ones.
    """
    base, snapshots = cohort.base, cohort.snapshots.take(train_rows)
    outcomes = labels.outcomes[train_rows]
    if can_derive_outcomes(base):
        # The rows of `cohort` are a sample, which may omit a student's last term.
        history = concatenate_snapshots(cohort.passes)
        snapshots = history.take(
            (history.times <= snapshots.times.max()) & np.isin(history.file_rows, snapshots.file_rows)
        )
        outcomes = derive_outcomes(base, snapshots).set_categories(labels.classes)
    last_outcomes = select_last_outcomes(outcomes, snapshots.file_rows, len(base))
    if (is_censored := _find_censored(base, snapshots, last_outcomes)) is not None:
        last_outcomes = mask_outcomes(last_outcomes, is_censored)
    first_indices = np.unique(snapshots.file_rows, return_index=True)[1]
    is_unlabelled = np.isin(np.arange(len(base)), cohort.snapshots.file_rows[labels.unlabelled])
    file_labels = Labels(last_outcomes, labels.at_risk, is_unlabelled, [], base.student_codes)
    return base.select_snapshots(snapshots.take(first_indices)), file_labels, file_labels.labelled_rows


def _find_censored(cohort: Cohort, snapshots: Snapshots, last_outcomes: pd.Categorical) -> np.ndarray | None:
    """Return the mask of the students who had neither left nor graduated at their last label, or None to keep them.

    Some of them leave later, which blurs a column that says so. They are kept if there are too few graduates.
    """
    outcome, timeline = cohort.layout.outcome, cohort.timeline
    if outcome is None or outcome.persistence is None or not isinstance(timeline, TermTimeline):
        return None
    label_end_days = (
        compute_group_max(snapshots.file_rows, snapshots.days, len(cohort)) + 365 * outcome.persistence.years
    )
    has_stayed, has_graduated = last_outcomes == STAYED, timeline.graduation_days <= label_end_days + 1
    return has_stayed & ~has_graduated if (has_stayed & has_graduated).sum() >= _MIN_GRADUATES else None


def select_snapshot_sample(
    cohort: ExpandedCohort, labels: Labels, train_rows: np.ndarray
) -> tuple[Cohort, Labels, np.ndarray]:
    """Return a random training snapshot of each enrolment, from a few as-of times, with its label and row index."""
    record_count = sum(len(records.rows) for records in cohort.records.values())
    pass_count = int(np.clip(_MAX_RECORD_READS // max(1, record_count), _MIN_PASSES, _MAX_PASSES))
    pass_indices = cohort.pass_indices[train_rows]
    selected_passes = np.quantile(pass_indices, (np.arange(pass_count) + 0.5) / pass_count, method="lower")
    if len(np.unique(pass_indices)) > pass_count:
        train_rows = train_rows[np.isin(pass_indices, selected_passes)]
    rows = np.random.default_rng(0).permutation(train_rows)
    rows = rows[~pd.Index(cohort.snapshots.file_rows[rows]).duplicated()][:_MAX_SNAPSHOTS]
    sample_labels = Labels(labels.outcomes[rows], labels.at_risk, np.zeros(len(rows), bool), [])
    return cohort.take(rows), sample_labels, np.arange(len(rows))
