"""The records that are known at an as-of time, and their reductions by student."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..linkage.timeline import compute_group_max, compute_group_min, compute_term_index
from .record_source import RecordSource

# Rounded so that the order of the rows cannot move a value across a tree's threshold.
DECIMALS = 9


@dataclass(frozen=True, eq=False)
class RecordWindow:
    """A subset of the records of the students who have a snapshot.

    `cohort_rows` and `as_of_days` have an item for each such student, as the result of each reduction does. `indices`
    selects the records from `source`, and `students` has each one's index into `cohort_rows`.
    """

    source: RecordSource
    cohort_rows: np.ndarray
    as_of_days: np.ndarray
    indices: np.ndarray
    students: np.ndarray
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def from_cutoffs(cls, source: RecordSource, cutoff_days: np.ndarray, as_of_days: np.ndarray) -> Self:
        """Return the records up to each cohort row's item of `cutoff_days`, which is NaN without a snapshot."""
        has_snapshot, record_rows = ~np.isnan(cutoff_days), source.records.cohort_rows
        indices = np.flatnonzero(source.days <= cutoff_days[record_rows])
        students = (np.cumsum(has_snapshot) - 1)[record_rows[indices]]
        return cls(source, np.flatnonzero(has_snapshot), as_of_days[has_snapshot], indices, students)

    @property
    def student_count(self) -> int:
        return len(self.cohort_rows)

    @cached_property
    def days(self) -> np.ndarray:
        return self.source.days[self.indices]

    @cached_property
    def term_numbers(self) -> np.ndarray:
        """Each student's own term number at the as-of time."""
        return np.ceil(self.as_of_days * self.source.layout.terms_per_year / 365)

    @cached_property
    def calendar_terms(self) -> np.ndarray:
        """The running index of each student's as-of term, or NaN if the records have no calendar."""
        seasons, start_terms = self.source.records.spec.seasons, self.source.start.terms
        if not seasons or start_terms is None:
            return np.full(self.student_count, np.nan)
        return compute_term_index(start_terms[self.cohort_rows], seasons) + self.term_numbers - 1

    def get_or_compute[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return the result of `compute`, which is called once for each `key`."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def filter(self, mask: np.ndarray) -> Self:
        """Return the window of the records in `mask`, with the same students."""
        if mask.all():
            return self
        return type(self)(self.source, self.cohort_rows, self.as_of_days, self.indices[mask], self.students[mask])

    @cached_property
    def last_days(self) -> np.ndarray:
        return self.compute_max(self.days)

    @cached_property
    def is_latest(self) -> np.ndarray:
        """Mask of the records at their student's latest time."""
        return self.days == self.last_days[self.students]

    @cached_property
    def latest(self) -> Self:
        return self.filter(self.is_latest)

    @cached_property
    def earlier(self) -> Self:
        return self.filter(~self.is_latest)

    @cached_property
    def record_counts(self) -> np.ndarray:
        return np.bincount(self.students, minlength=self.student_count).astype(float)

    def compute_sum(self, values: np.ndarray) -> np.ndarray:
        """Return each student's sum of `values`, skipping NaN."""
        if values.dtype == bool:
            return np.bincount(self.students[values], minlength=self.student_count).astype(float)
        return np.bincount(self.students, np.where(np.isnan(values), 0, values), self.student_count).astype(float)

    def compute_mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return each student's mean of `values`, skipping NaN. It is NaN for a student without a value."""
        has_value = ~np.isnan(values)
        totals = self.compute_sum(values if weights is None else values * weights)
        counts = self.compute_sum(has_value if weights is None else has_value * weights)
        divisors = np.where(counts > 0, counts, np.nan)
        return np.round(totals / divisors, DECIMALS)

    def compute_min(self, values: np.ndarray) -> np.ndarray:
        return compute_group_min(self.students, values, self.student_count)

    def compute_max(self, values: np.ndarray) -> np.ndarray:
        return compute_group_max(self.students, values, self.student_count)

    def has_any(self, mask: np.ndarray) -> np.ndarray:
        return self.compute_sum(mask) > 0

    def count_distinct(self, values: np.ndarray) -> np.ndarray:
        """Return each student's number of distinct `values`, skipping NaN."""
        codes, levels = pd.factorize(values)
        level_count = max(1, len(levels))
        pairs = list_distinct((self.students * level_count + codes)[codes >= 0])
        return np.bincount(pairs // level_count, minlength=self.student_count).astype(float)

    def expand_to_cohort(self, values: np.ndarray, fill_value: float = np.nan) -> np.ndarray:
        """Return `values`, which has an item for each student, with an item for each cohort row."""
        expanded = np.full(self.source.row_count, fill_value)
        expanded[self.cohort_rows] = values
        return expanded


def list_distinct(keys: np.ndarray) -> np.ndarray:
    """Return the distinct integers in `keys`, sorted. For mostly distinct keys, sorting is faster than hashing."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=keys[:1] - 1) != 0]
