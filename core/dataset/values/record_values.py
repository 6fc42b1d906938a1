"""A column of records as numbers and results. Every feature that is built from grades reads them here."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...ingestion.table import TextColumn
from ..concealment import ValueSet
from ..layout.schema import ColumnSpec, Layout
from ..linkage.records import Records
from .grade_scale import PASS_MARK_WITHOUT_E, GradeColumn, get_counted_result, list_grade_headers, read_grades
from .reading import read_numbers


@dataclass(frozen=True, eq=False)
class RecordValues:
    """Each array has an item for each record. `numbers` has a grade's points, and NaN where there are none.

    `is_unreadable` marks an unrecognised code or word. `is_unknown` adds sentinels and codes defined as unknown.
    """

    text_column: TextColumn
    grades: GradeColumn
    is_grade: bool
    numbers: np.ndarray
    is_sentinel: np.ndarray
    is_unreadable: np.ndarray
    is_unknown: np.ndarray

    @classmethod
    def from_column(
        cls, text_column: TextColumn, layout: Layout, *, is_grade: bool, real_range: tuple[float, float] | None = None
    ) -> Self:
        """Read `text_column`. Unless `is_grade`, the layout's scale applies only if most of its values have points."""
        numbers = read_numbers(text_column, real_range)
        is_sentinel = np.isnan(numbers) & ~np.isnan(text_column.numbers)
        grades = read_grades(text_column, numbers, layout.grades)
        points = grades.apply_points(numbers)
        is_word = text_column.is_filled & np.isnan(numbers) & ~is_sentinel
        if not is_grade and (is_word & ~np.isnan(points)).sum() <= text_column.is_filled.sum() / 2:
            return cls(text_column, grades, False, numbers, is_sentinel, is_word, is_word | is_sentinel)
        is_sentinel &= ~grades.select_rows(grades.listed_indices)
        return cls(
            text_column, grades, True, points, is_sentinel, grades.is_unrecognised, grades.is_unknown | is_sentinel
        )

    def find_matches(self, column: ColumnSpec) -> np.ndarray:
        """Return the mask of the records in the `matching_values` or the `matching_range` of `column`."""
        is_match = np.zeros(len(self.numbers), bool)
        if column.matching_values:
            matching_values = ValueSet(column.matching_values)
            is_match = self.text_column.map_values(lambda value: value in matching_values) == 1
        if column.matching_range:
            is_match |= (self.numbers >= column.matching_range[0]) & (self.numbers <= column.matching_range[1])
        return is_match

    def find_passes(self, column: ColumnSpec) -> np.ndarray:
        """Return the mask of the records that earn credits under the `earned` formula of `column`."""
        is_match, is_pass = self.find_matches(column), self.grades.has_result("pass")
        min_points = column.matching_range[0] if column.matching_range else 0.0
        passes = np.where(self._is_decided_by_result(min_points), is_pass, is_match)
        return np.where(self._is_listed, passes & is_pass, passes | (is_match & np.isnan(self.numbers)))

    def find_counted(self, column: ColumnSpec) -> tuple[np.ndarray, np.ndarray]:
        """Return the masks of the records that `column` counts, and of those for which that is unknown."""
        result = get_counted_result(column)
        if result is None:
            return self.find_matches(column), np.zeros(len(self.numbers), bool)
        has_result = self.grades.has_result(result)
        if column.formula == "withdrawn":
            is_counted = has_result
        elif column.threshold is not None and column.formula == "below":
            is_below = (self.numbers < column.threshold) | (has_result & self._is_listed)
            is_counted = np.where(self._is_decided_by_result(column.threshold), has_result, is_below)
        elif self.is_grade:
            is_counted = np.where(self._is_listed, has_result, has_result | self.find_matches(column))
        else:
            return self.find_matches(column) | has_result, np.zeros(len(self.numbers), bool)
        # A sentinel is a grade that is missing, like a blank, and so is not one that could be counted.
        return is_counted, self.is_unknown & ~self.is_sentinel

    @property
    def _is_listed(self) -> np.ndarray:
        return self.grades.select_rows(self.grades.listed_indices)

    def _is_decided_by_result(self, threshold: float) -> np.ndarray:
        """A code's points decide only against a `threshold` above the pass mark, or if the scale does not list it."""
        return np.isnan(self.numbers) | (self._is_listed & (threshold <= PASS_MARK_WITHOUT_E))


def read_record_values(
    records: Records, layout: Layout, header: str, real_range: tuple[float, float] | None = None
) -> RecordValues:
    """Return the column `header` of `records`. Raises `InputError` if they lack it."""
    is_grade = header in list_grade_headers(layout, records.spec.name)
    return RecordValues.from_column(records.get_column(header), layout, is_grade=is_grade, real_range=real_range)
