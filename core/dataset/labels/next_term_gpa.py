"""The outcome "next term's GPA band", derived from term records."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import InputError, format_names
from ...findings import Hint
from ..cohort import Cohort
from ..features.aggregation import compute_intake_last_days
from ..layout.checkpoint import EVERY_TERM
from ..layout.schema import Outcome
from ..linkage.timeline import compute_days_since_start, compute_group_max, compute_term_index
from ..snapshots.state import Snapshots
from ..snapshots.term_timeline import TermTimeline
from ..values.grade_scale import MAX_GRADE_POINTS
from ..values.record_values import read_record_values
from .outcomes import discretize_values

DEFAULT_GPA_CUTS = (2.0, 2.5, 3.0)
_MAX_STAGE = 1000


@dataclass(frozen=True, eq=False)
class GpaBands:
    """`is_pending` masks students who were enrolled at the checkpoint, and whose next term has no grades yet."""

    next_term: pd.Categorical
    latest_term: pd.Categorical
    is_pending: np.ndarray


def compute_gpa_bands(outcome: Outcome, cohort: Cohort, snapshots: Snapshots | None = None) -> GpaBands:
    """Return each snapshot's band in the next main term, and in the student's latest graded term up to it.

    `snapshots` defaults to the cohort's rows. Raises `InputError` if the checkpoint is not by term, or the grades are
    missing or exceed the default scale.
    """
    rule, layout = outcome.next_term, cohort.layout
    assert rule is not None
    if not (layout.checkpoint == EVERY_TERM or str(layout.checkpoint).startswith("term")):
        raise InputError(t"Next term's GPA is forecast at the end of a term. Choose one{Hint('--checkpoint term:1')}.")
    snapshots, cohort = cohort.snapshots if snapshots is None else snapshots, cohort.enrolments
    records = cohort.records[rule.table]
    cohort_rows, seasons, terms_per_year = records.cohort_rows, records.spec.seasons, layout.terms_per_year
    days = compute_days_since_start(records.time, "term", cohort.start, cohort_rows, seasons, terms_per_year)
    if seasons:
        days = np.where(np.isin(records.time.terms % 100, seasons), days, np.nan)
    grades = read_record_values(records, layout, rule.grade).numbers
    is_graded = ~np.isnan(grades)
    if not is_graded.any():
        raise InputError(f"{records.table.name}, column '{rule.grade}', holds no grades to forecast a GPA from.")
    if outcome.cuts == DEFAULT_GPA_CUTS and (max_grade := np.quantile(grades[is_graded], 0.99)) > MAX_GRADE_POINTS:
        raise InputError(
            t"{records.table.name}, column '{rule.grade}', runs up to {max_grade:g}, and the cut points "
            t"{format_names(DEFAULT_GPA_CUTS)} are for a scale of 4. Set other cut points{Hint('--cut')}."
        )
    weights = (
        np.nan_to_num(read_record_values(records, layout, rule.credits).numbers).clip(0)
        if rule.credits
        else np.zeros(len(grades))
    )
    row_count, file_rows, stages = len(cohort), snapshots.file_rows, snapshots.stages
    record_stages = np.ceil(days * terms_per_year / 365)
    is_graded &= (record_stages >= 1) & (record_stages < _MAX_STAGE)
    term_keys, term_indices = np.unique(
        cohort_rows[is_graded].astype(np.int64) * _MAX_STAGE + record_stages[is_graded].astype(int), return_inverse=True
    )
    means = _compute_weighted_means(term_indices, grades[is_graded], weights[is_graded], len(term_keys))
    # The sentinel is the result of a search that finds no earlier term.
    term_keys, means = np.append(-1, term_keys), np.append(np.nan, means)
    keys = file_rows.astype(np.int64) * _MAX_STAGE + stages.clip(0, _MAX_STAGE - 2)
    latest, following = (np.searchsorted(term_keys, keys + offset, side="right") - 1 for offset in (0, 1))
    if seasons and cohort.start.terms is not None:
        last_graded = np.fmax.reduce(compute_term_index(records.time.terms, seasons)[is_graded], initial=0)
        last_graded_stages = last_graded - compute_term_index(cohort.start.terms, seasons) + 1
    else:
        intakes = np.zeros(row_count, int) if cohort.intakes is None else cohort.intakes.codes
        last_stages = compute_group_max(cohort_rows[is_graded], record_stages[is_graded], row_count)
        last_graded_stages = compute_intake_last_days(last_stages, intakes)
    assert isinstance(cohort.timeline, TermTimeline)
    return GpaBands(
        next_term=discretize_values(np.where(following > latest, means[following], np.nan), outcome.cuts),
        latest_term=discretize_values(
            np.where(term_keys[latest] // _MAX_STAGE == file_rows, means[latest], np.nan), outcome.cuts
        ),
        is_pending=cohort.timeline.has_record(file_rows, stages) & ~(last_graded_stages[file_rows] > stages),
    )


def _compute_weighted_means(
    groups: np.ndarray, grades: np.ndarray, weights: np.ndarray, group_count: int
) -> np.ndarray:
    """Fall back to the unweighted mean for a term without credits."""
    weights = np.where(np.bincount(groups, weights, group_count)[groups] > 0, weights, 1.0)
    totals = np.bincount(groups, weights, group_count)
    # Rounded, so that a GPA of exactly 3 cannot fall just under that cut point.
    return np.round(np.bincount(groups, weights * grades, group_count) / np.where(totals > 0, totals, np.nan), 9)
