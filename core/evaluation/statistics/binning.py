"""Bins a column into named groups, and measures the association between two binned columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from ...dataset.binning import compute_bin_edges
from ...dataset.concealment import count_students
from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ColumnSpec
from ...findings import MIN_GROUP_SIZE
from ...modeling.preprocessing.encoder import UNBOUNDED

POOLED_BIN = "All rarer values"
MISSING_BIN = "Not recorded"
_MAX_CATEGORIES = 20
_MIN_YEAR, _MAX_YEAR = 1900, 2100


def is_year_or_code(column: ColumnSpec, numbers: Sequence[float] | np.ndarray) -> bool:
    """Return whether `column`, which has `numbers` or has them as its range, is written without separators."""
    if column.kind == "date" or (len(numbers) and np.min(numbers) >= _MIN_YEAR and np.max(numbers) <= _MAX_YEAR):
        return True
    if matches_keyword(column.name, "quantity", "theme_finance", "activity"):
        return False
    is_year_range = len(numbers) > 0 and np.max(numbers) <= _MAX_YEAR
    return matches_keyword(column.name, "code", "term") or (is_year_range and matches_keyword(column.name, "year"))


def format_number(number: float, *, has_separators: bool = True) -> str:
    if abs(number) >= 1000:
        return f"{number:,.0f}" if has_separators else f"{number:.0f}"
    # Adding 0 turns -0 into 0.
    return f"{round(number, 2) + 0:g}" if abs(number) >= 0.1 else f"{number + 0:.2g}"


def format_range(lower: float, upper: float, *, has_separators: bool = True) -> str:
    low, high = (format_number(bound, has_separators=has_separators) for bound in (lower, upper))
    return f"up to {high}" if lower <= -UNBOUNDED else f"over {low}" + (f", up to {high}" if upper < UNBOUNDED else "")


def _count_people(codes: np.ndarray, student_codes: np.ndarray | None, group_count: int) -> np.ndarray:
    if student_codes is not None:
        codes = pd.unique(student_codes.astype(np.int64) * group_count + codes) % group_count
    return np.bincount(codes, minlength=group_count)


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """`codes` holds each row's index in `names`. Rows with the same `student_codes` are one person."""

    names: list[str]
    codes: np.ndarray
    student_codes: np.ndarray | None = None

    @classmethod
    def from_series(
        cls, column: ColumnSpec, series: pd.Series, max_bins: int, student_codes: np.ndarray | None = None
    ) -> Self:
        """Bin a number into at most `max_bins` ranges of similar size, or pool a category's rare values.

        With `student_codes`, one for each row, rarity is counted in distinct students instead of rows.
        """
        if isinstance(series.dtype, pd.CategoricalDtype):
            codes, values = series.array.codes.astype(int), series.cat.categories
            counts = count_students(
                series.array, np.arange(len(series)) if student_codes is None else student_codes
            ).to_numpy()
            frequent_codes = [
                i for i in np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES] if counts[i] >= MIN_GROUP_SIZE
            ]
            bin_indices = np.full(len(values) + 1, len(frequent_codes))
            bin_indices[frequent_codes], bin_indices[-1] = np.arange(len(frequent_codes)), len(frequent_codes) + 1
            names = [*(column.get_value_name(values[i]) for i in frequent_codes), POOLED_BIN]
            return cls([*names, MISSING_BIN], bin_indices[codes], student_codes)
        numbers = series.to_numpy(float)
        if column.kind == "date":
            numbers = 1970 + numbers // 365.25
        sorted_numbers = np.sort(numbers[~np.isnan(numbers)])
        edges = np.unique(sorted_numbers)
        has_separators = not is_year_or_code(column, sorted_numbers)
        names = [format_number(edge, has_separators=has_separators) for edge in edges[:max_bins]]
        if len(edges) > max_bins:
            edges = compute_bin_edges(sorted_numbers, max_bins, "rank")
            names = [
                format_range(*bounds, has_separators=has_separators).capitalize()
                for bounds in pairwise([-UNBOUNDED, *edges, UNBOUNDED])
            ]
            if edges[0] == sorted_numbers[0]:
                names[0] = format_number(edges[0], has_separators=has_separators)
        codes = np.where(np.isnan(numbers), len(names), np.searchsorted(edges, numbers))
        return cls([*names, MISSING_BIN], codes, student_codes)

    def intersect_with(self, other: Self) -> Self:
        names = [f"{first} · {second}" for first in self.names for second in other.names]
        return type(self)(names, self.codes * len(other.names) + other.codes, self.student_codes)

    def select_reportable(self, min_people: int) -> np.ndarray:
        """Return a mask of the groups that have at least `min_people` people.

        Reports infer from row counts whether the omitted remainder is a small group. If a few people with many rows
        would defeat that check, the smallest reportable group is omitted too.
        """
        people_counts = _count_people(self.codes, self.student_codes, len(self.names))
        is_reportable = people_counts >= min_people
        if self.student_codes is None or not is_reportable.any():
            return is_reportable
        omitted_codes = self.student_codes[~is_reportable[self.codes]]
        if len(pd.unique(omitted_codes)) < MIN_GROUP_SIZE <= len(omitted_codes):
            is_reportable[np.flatnonzero(is_reportable)[people_counts[is_reportable].argmin()]] = False
        return is_reportable

    def sum_by_bin(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, weights, len(self.names))

    def compute_cramers_v(self, other: Self) -> float:
        """Return Cramér's V with Bergsma's bias correction, which keeps independent columns near 0 in small samples."""
        row_count = len(self.codes)
        joint_counts = np.bincount(
            self.codes * len(other.names) + other.codes, minlength=len(self.names) * len(other.names)
        )
        table = joint_counts.reshape(len(self.names), -1)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        row_dof, column_dof = np.array(table.shape) - 1
        corrected_dof = min(
            row_dof - row_dof**2 / max(1, row_count - 1), column_dof - column_dof**2 / max(1, row_count - 1)
        )
        if corrected_dof <= 0:
            return 0.0
        phi_squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
        return float(np.sqrt(max(0, phi_squared - row_dof * column_dof / (row_count - 1)) / corrected_dof))
