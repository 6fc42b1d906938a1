"""Outcomes that are derived from term records, and so are known a fixed number of terms after a snapshot."""

import numpy as np
import pandas as pd

from ...errors import InputError
from ...findings import Hint
from ..cohort import Cohort
from ..layout.checkpoint import EVERY_WEEK, compute_term_end_day, format_checkpoint
from ..layout.schema import Layout, RetentionOutcome
from ..snapshots.state import Snapshots
from ..snapshots.term_timeline import TermTimeline
from .next_term_gpa import compute_gpa_bands
from .outcomes import LEFT, STAYED


def can_derive_outcomes(cohort: Cohort) -> bool:
    """Return whether the outcome has a horizon, and the files have the records and columns that it reads."""
    outcome = cohort.layout.outcome
    if outcome is None or outcome.table not in cohort.records:
        return False
    rule = outcome.persistence
    return rule is None or all(name in cohort.text_columns for name in (rule.graduated_on, rule.institution) if name)


def derive_outcomes(cohort: Cohort, snapshots: Snapshots) -> pd.Categorical:
    """Return the class of each of `snapshots`, or a missing value if its horizon is after the end of the records.

    Raises `InputError` if the checkpoint does not fit the outcome, or the terms cannot be aligned.
    """
    cohort, outcome = cohort.enrolments, cohort.layout.outcome
    assert outcome is not None
    if outcome.persistence:
        return _derive_retention(outcome.persistence, cohort, snapshots)
    return compute_gpa_bands(outcome, cohort, snapshots).next_term


def compute_label_end_times(layout: Layout, snapshots: Snapshots) -> np.ndarray | None:
    """Return the time at which each snapshot's label is known, or None without a horizon or a calendar."""
    outcome = layout.outcome
    if outcome is None or outcome.table is None or not snapshots.has_calendar:
        return None
    if outcome.persistence is None:
        return snapshots.times + 1
    return snapshots.times - snapshots.stages + _compute_horizon_stages(outcome.persistence, layout, snapshots)


def _count_horizon_terms(rule: RetentionOutcome, layout: Layout) -> int:
    return rule.years * (len(layout.get_table(rule.table).seasons) or layout.terms_per_year)


def _compute_horizon_stages(rule: RetentionOutcome, layout: Layout, snapshots: Snapshots) -> np.ndarray:
    """The horizon counts from the snapshot for a rolling checkpoint, and from the first term for a fixed one."""
    first_stages = snapshots.stages if layout.is_rolling else np.ones(len(snapshots), int)
    return first_stages + _count_horizon_terms(rule, layout)


def _derive_retention(rule: RetentionOutcome, cohort: Cohort, snapshots: Snapshots) -> pd.Categorical:
    """`LEFT` is for students who are neither enrolled in the horizon term nor graduated by then."""
    layout, timeline = cohort.layout, cohort.timeline
    if layout.checkpoint == EVERY_WEEK:
        raise InputError(
            t"Who returned is derived term by term, so the checkpoint cannot be {EVERY_WEEK}. Choose every term"
            t"{Hint('--checkpoint every-term')}, or a fixed checkpoint."
        )
    first_revealing_day = layout.convert_to_day(f"term:{_count_horizon_terms(rule, layout) + 1}")
    if not layout.is_rolling and layout.convert_to_day(layout.checkpoint) >= first_revealing_day:
        raise InputError(
            f"At {format_checkpoint(layout.checkpoint)} the outcome is already known. Choose an earlier checkpoint."
        )
    if not isinstance(timeline, TermTimeline) or not (timeline.seasons or cohort.intakes is not None):
        raise InputError(
            t"To determine who returned, {cohort.records[rule.table].table.name} needs terms with a year, such as "
            t"Fall 2019, or the cohort needs an intake column{Hint('--intake')}."
        )
    rows, horizon_stages = snapshots.file_rows, _compute_horizon_stages(rule, layout, snapshots)
    has_graduated = timeline.graduation_days[rows] <= compute_term_end_day(horizon_stages, layout.terms_per_year)
    has_stayed = timeline.has_record(rows, horizon_stages) | has_graduated
    is_known = (horizon_stages <= timeline.last_covered_stages[rows]) & timeline.has_any_record[rows]
    return pd.Categorical.from_codes(np.where(is_known, has_stayed, -1), [LEFT, STAYED])
