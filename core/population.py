"""The wording of counts. A student is a person; where one has several rows, each row is an enrolment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .errors import pluralize

type RowUnit = Literal["student", "enrolment"]


@dataclass(frozen=True)
class PopulationSize:
    """`student_count` is None if rows are enrolments and the number of people is not known."""

    row_count: int
    student_count: int | None

    @property
    def unit(self) -> RowUnit:
        return "student" if self.student_count == self.row_count else "enrolment"

    def __add__(self, other: PopulationSize) -> PopulationSize:
        """Return the size of two groups that share no student."""
        if self.student_count is None or other.student_count is None:
            return PopulationSize(self.row_count + other.row_count, None)
        return PopulationSize(self.row_count + other.row_count, self.student_count + other.student_count)

    def __str__(self) -> str:
        """Return "80 students", "240 enrolments of 80 students" or "240 enrolments"."""
        text = pluralize(self.row_count, self.unit)
        if self.unit == "student" or self.student_count is None:
            return text
        return f"{text} of {pluralize(self.student_count, 'student')}"


def restore_population_size(row_count: int, student_count: int | None, id_names: Sequence[str]) -> PopulationSize:
    """Return a stored size. 0.1.0 and 0.2.0 stored no `student_count`: a composite id then implies enrolments."""
    return PopulationSize(row_count, row_count if student_count is None and len(id_names) < 2 else student_count)


def count_population(row_count: int, student_codes: np.ndarray | None, rows: np.ndarray | None) -> PopulationSize:
    """Return the size of `rows` (indices or a mask; None for all). Without `student_codes`, each row is a student."""
    codes = np.arange(row_count) if student_codes is None else student_codes
    selected = codes if rows is None else codes[rows]
    return PopulationSize(len(selected), int(np.count_nonzero(np.bincount(selected))))
