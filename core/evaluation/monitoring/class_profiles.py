"""Detects a file that holds only part of a class, which changes the features that compare students with classmates."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.concealment import compute_digest
from ...dataset.features.class_summary import ClassSummary, is_relative_mark
from ...dataset.features.classmates import MIN_CLASS_SIZE
from ...dataset.layout.schema import ColumnSpec
from ...dataset.snapshots.expansion import ExpandedCohort
from ...findings import Cells, Count, Finding, Severity
from ...serialization import FrozenModel

PARTIAL_CLASS = "partial-class"
_MAX_PROFILED_PASSES = 4
# Classes with a smaller fraction of a course's students, such as a summer intake, do not set its smallest size.
_SMALL_CLASS_QUANTILE = 0.02
_MIN_SIZE_RATIO = 0.5
# A harder assessment also moves the marks, so a shift counts only in a class that is smaller than usual.
_MAX_SHIFTED_SIZE_RATIO = 0.8
_MAX_SHIFT_IN_SPREADS = 0.5
_MIN_Z_SCORE = 3
_MIN_BLOCKING_FRACTION = 0.1
_MIN_REPORTED_SIZE, _MIN_BLOCKING_COURSE_SIZE = 30, 100


class ClassStatistics(FrozenModel):
    """The classes of one course or programme in training, at about the as-of `day`."""

    day: float
    min_size: int
    mean_size: float
    mark_range: tuple[float, float] | None = None
    mark_spread: float | None = None

    @classmethod
    def from_classes(cls, classes: pd.DataFrame, day: float) -> Self:
        """Return the statistics of rows of `ClassSummary.classes`. A class that is too small gives no marks."""
        sizes = classes["size"].to_numpy()
        marked = classes[sizes >= MIN_CLASS_SIZE].dropna()
        return cls(
            day=day,
            min_size=np.quantile(sizes, _SMALL_CLASS_QUANTILE, weights=sizes, method="inverted_cdf"),
            mean_size=round(np.average(sizes, weights=sizes), 1),
            mark_range=(round(marked["mean"].min(), 3), round(marked["mean"].max(), 3)) if len(marked) else None,
            mark_spread=round(marked["spread"].mean(), 3) if len(marked) else None,
        )

    def is_much_larger_than(self, size: int) -> bool:
        return size < min(_MIN_SIZE_RATIO * self.min_size, self.min_size - _MIN_Z_SCORE * math.sqrt(self.min_size))

    def is_unlike(self, size: int, mean_mark: float) -> bool:
        if self.mark_range is None or not self.mark_spread or size >= _MAX_SHIFTED_SIZE_RATIO * self.mean_size:
            return False
        shift = max(self.mark_range[0] - mean_mark, mean_mark - self.mark_range[1]) / self.mark_spread
        return shift > max(_MAX_SHIFT_IN_SPREADS, _MIN_Z_SCORE / math.sqrt(size))


class ClassProfile(FrozenModel):
    """The classes of one feature in training: `by_name` under the digest of their name, and `overall` pooled."""

    overall: ClassStatistics
    by_name: dict[str, tuple[ClassStatistics, ...]]

    @classmethod
    def from_classes(cls, classes: pd.DataFrame) -> Self:
        by_name: dict[str, list[ClassStatistics]] = {}
        is_large = classes.groupby("name")["size"].transform("max") >= MIN_CLASS_SIZE
        for (name, day), group in classes[is_large].groupby(["name", "day"]):
            by_name.setdefault(compute_digest(name), []).append(ClassStatistics.from_classes(group, day))
        return cls(overall=ClassStatistics.from_classes(classes.assign(mean=np.nan), 0), by_name=by_name)

    def find_statistics(self, name: str, day: float) -> ClassStatistics | None:
        """Return the statistics of the class `name` that are nearest to `day`, or None if training lacked it."""
        return min(self.by_name.get(compute_digest(name), ()), key=lambda item: abs(item.day - day), default=None)


def build_class_profiles(cohort: Cohort, columns: Iterable[ColumnSpec]) -> dict[str, ClassProfile]:
    """Return a profile for one of `columns` of each table whose features use classmates, by the column's name."""
    candidates = sorted((column for column in columns if column.uses_classmates), key=is_relative_mark)
    selected = {column.table or "": column for column in candidates}
    cohorts = _list_profiled_cohorts(cohort) if selected else []
    profiles = {}
    for table, column in selected.items():
        summaries = [ClassSummary.from_window(part.aggregators[table].window, column) for part in cohorts]
        if frames := [summary.classes for summary in summaries if len(summary.classes)]:
            profiles[column.name] = ClassProfile.from_classes(pd.concat(frames, ignore_index=True))
    return profiles


def _list_profiled_cohorts(cohort: Cohort) -> list[Cohort]:
    """Return `cohort` at the latest terms, or at weeks across the course."""
    if not isinstance(cohort, ExpandedCohort):
        return [cohort]
    # The last pass has the current snapshots, which repeat a term or have no outcome yet.
    passes = cohort.passes[:-1]
    if cohort.snapshots.unit == "term":
        passes = passes[-_MAX_PROFILED_PASSES:]
    elif passes:
        runs = np.array_split(np.arange(len(passes)), min(len(passes), _MAX_PROFILED_PASSES))
        passes = [passes[int(run[len(run) // 2])] for run in runs]
    return [cohort.enrolments.select_snapshots(snapshots) for snapshots in passes]


def check_classes(cohort: Cohort, rows: np.ndarray, profiles: Mapping[str, ClassProfile]) -> list[Finding]:
    """Return a finding for each table whose classes in `rows` are much smaller than, or unlike, those of training."""
    is_scored = np.bincount(rows, minlength=len(cohort)) > 0
    findings = (_check_table(cohort, is_scored, cohort.layout.get_column(name), profiles[name]) for name in profiles)
    return [finding for finding in findings if finding]


def _check_table(cohort: Cohort, is_scored: np.ndarray, column: ColumnSpec, profile: ClassProfile) -> Finding | None:
    if column.table not in cohort.records:
        return None
    summary = ClassSummary.from_window(cohort.aggregators[column.table].window, column)
    is_member = is_scored[summary.member_rows]
    member_rows, member_classes = summary.member_rows[is_member], summary.member_classes[is_member]
    classes: list[Any] = list(summary.classes.iloc[np.unique(member_classes)].itertuples())
    known = {item.Index: statistics for item in classes if (statistics := profile.find_statistics(item.name, item.day))}
    # A new course may well be small, so the pooled sizes apply only if most classes are new.
    fallback = profile.overall if np.isin(member_classes, list(known)).sum() < len(member_classes) / 2 else None
    partial = [
        (item, statistics)
        for item in classes
        if (statistics := known.get(item.Index, fallback))
        and (statistics.is_much_larger_than(item.size) or statistics.is_unlike(item.size, item.mean))
    ]
    if not partial:
        return None
    is_affected = np.isin(member_classes, [item.Index for item, _ in partial])
    example, expected = max(partial, key=lambda pair: pair[1].min_size)
    # Among a university's many courses, a few shrink in every term.
    is_blocking = is_affected.mean() >= _MIN_BLOCKING_FRACTION or (
        cohort.records[column.table].spec.unit != "term" and expected.min_size >= _MIN_BLOCKING_COURSE_SIZE
    )
    if not is_blocking and expected.min_size < _MIN_REPORTED_SIZE:
        return None
    subject = t"The class {Cells([example.name])}" if example.name else t"The class"
    marks = t"" if expected.is_much_larger_than(example.size) else t", and its marks are unlike theirs"
    affected_count = cohort.count_students(member_rows[is_affected])
    text = (
        t"This model compares students with their classmates, and {cohort.file.name} seems to hold only part of the "
        t"class for {Count(affected_count)} of its students, so their risks are unreliable. {subject} has "
        t"{Count(example.size)} enrolled, against about {Count(round(expected.mean_size))} in past classes{marks}. "
        t"Export every enrolled student."
    )
    return Finding(PARTIAL_CLASS, Severity.BLOCKING if is_blocking else Severity.WARNING, text)
