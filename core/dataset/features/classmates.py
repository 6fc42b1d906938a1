"""Compares values with those of classmates: the students who are enrolled at the same as-of time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..layout.schema import ColumnSpec, Comparison, Layout, TableSpec
from .record_source import combine_codes
from .record_window import DECIMALS, RecordWindow, list_distinct

MIN_CLASS_SIZE = 10


def list_course_columns(layout: Layout, spec: TableSpec) -> list[str]:
    """Return the cohort's columns that tell one of a student's enrolments from another."""
    key_names = spec.keys.values() if set(layout.ids[:1]) <= set(spec.keys.values()) else ()
    names = dict.fromkeys([*layout.ids[1:], *(name for name in key_names if name not in layout.ids)])
    return list(names) if layout.ids else []


def compute_peer_codes(window: RecordWindow) -> np.ndarray:
    """Return a code for each student, shared by those in the same course with the same as-of time on the calendar.

    The time is part of the code, since a student with a later as-of time has records that are not known yet.
    """
    source, rows = window.source, window.cohort_rows
    spec = source.records.spec
    if spec.seasons and source.start.terms is not None:
        parts = [window.calendar_terms]
    else:
        parts = [source.intakes[rows], window.as_of_days]
        parts += [source.start.dates[rows]] if source.start.dates is not None else []
    names = [name for name in list_course_columns(source.layout, spec) if name in source.text_columns]
    return combine_codes(*parts, *(source.text_columns[name].to_categorical().codes[rows] for name in names))


def get_peer_codes(window: RecordWindow) -> np.ndarray:
    return window.get_or_compute("peers", lambda: compute_peer_codes(window))


@dataclass(frozen=True, eq=False)
class Classes:
    """`codes` has the class of each value. `sizes` has the number of distinct students in each class."""

    codes: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_records(cls, window: RecordWindow, column: ColumnSpec) -> Self:
        """Return the class of each record in `window`: its student's peers with a record of the same item."""
        items = window.source.get_item_codes(column)[window.indices]
        codes = pd.factorize(get_peer_codes(window)[window.students] * (items.max(initial=0) + 1) + items)[0]
        student_count = max(1, window.student_count)
        return cls(codes, np.bincount(list_distinct(codes * student_count + window.students) // student_count))

    @classmethod
    def from_students(cls, window: RecordWindow, has_value: np.ndarray) -> Self:
        """Return the class of each student in the mask `has_value`."""
        codes = get_peer_codes(window)[has_value]
        return cls(codes, np.bincount(codes))

    def compare(self, values: np.ndarray, comparison: Comparison) -> np.ndarray:
        """Return `values`, which has no NaN, relative to each one's class. NaN in a class under `MIN_CLASS_SIZE`."""
        counts = np.bincount(self.codes)[self.codes]
        if comparison == "distance":
            relative_values = values - np.bincount(self.codes, values)[self.codes] / counts
        else:
            relative_values = 100 * self._count_lower_values(values) / counts
        return np.where(self.sizes[self.codes] >= MIN_CLASS_SIZE, np.round(relative_values, DECIMALS), np.nan)

    def _count_lower_values(self, values: np.ndarray) -> np.ndarray:
        """An equal value counts as a half."""
        ranks, levels = pd.factorize(values, sort=True)
        level_count = max(1, len(levels))
        cells, keys = pd.factorize(self.codes * level_count + ranks, sort=True)
        cell_counts, class_counts = np.bincount(cells), np.bincount(self.codes)
        class_offsets = np.cumsum(class_counts) - class_counts
        return (np.cumsum(cell_counts) - cell_counts / 2 - class_offsets[keys // level_count])[cells]


def compare_students(window: RecordWindow, values: np.ndarray, comparison: Comparison) -> np.ndarray:
    """Return `values`, which has an item for each student in `window`, relative to their peers."""
    has_value, relative_values = ~np.isnan(values), np.full(len(values), np.nan)
    relative_values[has_value] = Classes.from_students(window, has_value).compare(values[has_value], comparison)
    return relative_values
