"""The as-of time and enrolment status of each row of a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

_ARRAY_FIELDS = ("file_rows", "days", "stages", "times", "statuses")


class EnrolmentStatus(IntEnum):
    ENROLLED = 0
    # Has a leaving date up to the as-of time.
    LEFT = 1
    GRADUATED = 2
    # The course had ended, or the final outcome was known.
    FINISHED = 3
    # Has no record in the term.
    ABSENT = 4
    NOT_STARTED = 5
    # The records of the student's institution or intake end before the as-of time.
    RECORDS_ENDED = 6


@dataclass(frozen=True, eq=False)
class Snapshots:
    """Each array has an item for each row of a cohort.

    `file_rows` indexes the uploaded file. `days` is the as-of time in days since the student's own start: infinity
    without a checkpoint. `stages` is the student's own term number, or the number of completed weeks, as `unit` says.
    `times` orders as-of times in the same unit. If `has_calendar`, equal `times` are the same term or week for all
    students; otherwise they equal `stages`. `days`, `stages` and `times` are meaningful only where `is_enrolled`.
    """

    unit: Literal["term", "week"]
    has_calendar: bool
    file_rows: np.ndarray
    days: np.ndarray
    stages: np.ndarray
    times: np.ndarray
    statuses: np.ndarray

    def __len__(self) -> int:
        return len(self.file_rows)

    @cached_property
    def is_enrolled(self) -> np.ndarray:
        return self.statuses == EnrolmentStatus.ENROLLED

    @property
    def as_of_days(self) -> np.ndarray:
        """`days`, with NaN for a student who is not enrolled."""
        return np.where(self.is_enrolled, self.days, np.nan)

    @cached_property
    def checkpoints(self) -> np.ndarray:
        """Each row's checkpoint, such as "term:5" or "day:63". Empty if not enrolled, or without a checkpoint."""
        has_checkpoint = np.isfinite(self.as_of_days)
        prefix, counts = ("term", self.stages) if self.unit == "term" else ("day", self.days)
        unique_counts, indices = np.unique(np.where(has_checkpoint, counts, -1).astype(int), return_inverse=True)
        texts = [f"{prefix}:{count}" if count > 0 else "start" if count == 0 else "" for count in unique_counts]
        return np.array(texts, object)[indices]

    def take(self, rows: np.ndarray) -> Self:
        """Return the snapshots at `rows`, which are indices or a mask."""
        arrays: dict[str, Any] = {name: getattr(self, name)[rows] for name in _ARRAY_FIELDS}
        return replace(self, **arrays)

    def expand_to_file(self, row_count: int) -> Self:
        """Return an item for each of the file's `row_count` rows. Those not in `file_rows` are `ABSENT`."""
        fill_values = {"days": np.nan, "stages": 0, "times": 0, "statuses": EnrolmentStatus.ABSENT}
        arrays: dict[str, Any] = {
            name: np.full(row_count, value, getattr(self, name).dtype) for name, value in fill_values.items()
        }
        for name, array in arrays.items():
            array[self.file_rows] = getattr(self, name)
        return replace(self, file_rows=np.arange(row_count), **arrays)


def concatenate_snapshots(parts: Sequence[Snapshots]) -> Snapshots:
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAY_FIELDS}
    return Snapshots(parts[0].unit, parts[0].has_calendar, **arrays)


def select_statuses(*conditions: tuple[np.ndarray, EnrolmentStatus]) -> np.ndarray:
    """Return each row's first status in `conditions` whose mask is set, or `ENROLLED`."""
    masks, statuses = zip(*conditions, strict=True)
    return np.select(masks, statuses, EnrolmentStatus.ENROLLED).astype(np.int8)


def convert_to_ordinals(values: np.ndarray) -> np.ndarray:
    """Return `values` rounded down to integers, with 0 for NaN and infinity."""
    return np.floor(np.where(np.isfinite(values), values, 0)).astype(np.int64)
