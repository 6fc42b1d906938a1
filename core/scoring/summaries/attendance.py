"""Whether each student was enrolled, or had graduated, in each of their first terms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.layout.checkpoint import compute_term_end_day
from ...dataset.snapshots.term_timeline import TermTimeline

_MAX_YEARS = 4
# Without graduation dates, a later absence may be a graduation.
_MAX_YEARS_WITHOUT_GRADUATIONS = 2
# An intake that falls under this fraction of its previous term's size has reached the end of its records.
_MIN_CONTINUING_FRACTION = 0.1
# An export in which nearly everyone with a history is still enrolled omits those who left.
_MAX_ENROLLED_FRACTION = 0.99
# If the first term on record starts this many times more students than any other, it includes continuing ones.
_MAX_FIRST_INTAKE_RATIO = 1.5
_MAX_INTAKES = 5


@dataclass(frozen=True, eq=False)
class Attendance:
    """`rows` has one cohort row for each student who is on record from their first term. Other arrays align with it.

    `is_retained[i, k]` is whether student i was enrolled in their term k + 1, or had graduated by then. It is known for
    the first `observed_terms[i]` terms. `intakes` is ordered if the intakes' order is known.
    """

    cohort: Cohort
    timeline: TermTimeline
    rows: np.ndarray
    intakes: pd.Categorical
    is_retained: np.ndarray
    observed_terms: np.ndarray

    def select_recent_intakes(self, is_eligible: np.ndarray) -> np.ndarray:
        """Return the codes of the latest main intakes of the eligible students, in order.

        An intake of under half the size of a recent one, such as a summer's, differs too much to be compared.
        """
        codes = self.intakes.codes[is_eligible]
        sizes = np.bincount(codes[codes >= 0])
        candidates = np.flatnonzero(sizes)
        recent_size = sizes[candidates[-_MAX_INTAKES:]].max(initial=0)
        return candidates[2 * sizes[candidates] >= recent_size][-_MAX_INTAKES:]


def read_attendance(cohort: Cohort) -> Attendance | None:
    """Return None unless `cohort` has term records that include the students who left."""
    timeline, terms_per_year = cohort.timeline, cohort.layout.terms_per_year
    if not isinstance(timeline, TermTimeline):
        return None
    rows = np.flatnonzero(timeline.has_record(np.arange(len(cohort)), np.ones(len(cohort), int)))
    rows = _drop_continuing_students(cohort, rows[~pd.Index(cohort.group_ids[rows]).duplicated()])
    if not len(rows):
        return None
    has_graduations = not np.isnan(timeline.graduation_days).all()
    term_count = terms_per_year * (_MAX_YEARS if has_graduations else _MAX_YEARS_WITHOUT_GRADUATIONS) + has_graduations

    def find_retained(terms: np.ndarray) -> np.ndarray:
        has_graduated = timeline.graduation_days[rows] <= compute_term_end_day(terms, terms_per_year)
        return timeline.has_record(rows, terms) | has_graduated

    is_retained = np.column_stack([find_retained(np.full(len(rows), term + 1)) for term in range(term_count)])
    intakes = pd.Categorical(["All students"] * len(rows)) if cohort.intakes is None else cohort.intakes[rows]
    covered_terms = timeline.last_covered_stages[rows].astype(int)
    observed_terms = np.minimum(covered_terms, _count_recorded_terms(is_retained, intakes.codes))
    is_still_retained = find_retained(covered_terms)[observed_terms > 1]
    if not len(is_still_retained) or is_still_retained.mean() > _MAX_ENROLLED_FRACTION:
        return None
    return Attendance(cohort, timeline, rows, intakes, is_retained, observed_terms)


def _drop_continuing_students(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """Where intakes are inferred from the records, the first has everyone who was enrolled when they begin."""
    if cohort.start_column is not None or cohort.intakes is None:
        return rows
    codes = cohort.intakes.codes[rows]
    intake_codes, sizes = np.unique(codes, return_counts=True)
    is_inflated = len(sizes) > 1 and sizes[0] > _MAX_FIRST_INTAKE_RATIO * sizes[1:].max()
    return rows[codes != intake_codes[0]] if is_inflated else rows


def _count_recorded_terms(is_retained: np.ndarray, intake_codes: np.ndarray) -> np.ndarray:
    """Return, for each student, the number of terms that were exported for their intake."""
    sizes = pd.DataFrame(is_retained).groupby(intake_codes).transform("sum").to_numpy()
    continues = sizes[:, 1:] > _MIN_CONTINUING_FRACTION * sizes[:, :-1]
    return 1 + continues.cumprod(axis=1).sum(axis=1)
