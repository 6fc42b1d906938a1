"""Ranking and calibration for each stage of study and each as-of time, from every test snapshot."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.labels.horizons import compute_label_end_times
from ...dataset.snapshots.week_timeline import WeekTimeline
from ..statistics.clustered import LinearizedStatistic
from ..statistics.estimates import MIN_EVALUATION_CLASS_SIZE
from .results import Segment, SegmentMetrics

MAX_BACKTEST_TIMES = 8
_MAX_YEAR = 5
_MAX_WEEK_RANGES = 8


@dataclass(frozen=True, eq=False)
class SnapshotPredictions:
    """Each array has an item for each of `rows`, which index `cohort`. `grade_risk` is the grade baseline's."""

    cohort: Cohort
    rows: np.ndarray
    is_at_risk: np.ndarray
    risk: np.ndarray
    grade_risk: np.ndarray | None

    def evaluate_segment(self, name: str, mask: np.ndarray) -> Segment:
        """Return the result for the snapshots in `mask`, with intervals that are clustered by student."""
        rows, is_at_risk, risk = self.rows[mask], self.is_at_risk[mask], self.risk[mask]
        group_ids, times = self.cohort.group_ids[rows], self.cohort.snapshots.times[rows]
        segment = Segment(name=name, student_count=len(np.unique(group_ids)), metrics=None)
        is_comparable = np.isin(times, np.intersect1d(times[is_at_risk], times[~is_at_risk]))
        class_sizes = (len(np.unique(group_ids[side & is_comparable])) for side in (is_at_risk, ~is_at_risk))
        if min(class_sizes) < MIN_EVALUATION_CLASS_SIZE:
            return segment
        auc, grade_estimate, verdict = LinearizedStatistic.from_auc(risk, is_at_risk, times), None, None
        if self.grade_risk is not None:
            grade_auc = LinearizedStatistic.from_auc(self.grade_risk[mask], is_at_risk, times)
            grade_estimate, gain = grade_auc.estimate(group_ids), (auc - grade_auc).estimate(group_ids, minimum=-1)
            verdict = "better" if gain.low > 0 else "worse" if gain.high < 0 else "no different"
        metrics = SegmentMetrics(
            auc=auc.estimate(group_ids),
            grade_auc=grade_estimate,
            verdict=verdict,
            mean_risk=risk.mean(),
            observed_rate=LinearizedStatistic.from_mean(is_at_risk).estimate(group_ids),
        )
        return segment.copy_with(metrics=metrics)

    def evaluate_stages(self) -> list[Segment]:
        """Return a segment for each year of study, or for each range of weeks."""
        snapshots = self.cohort.snapshots.take(self.rows)
        stages = snapshots.stages.clip(1)
        if snapshots.unit == "term":
            years = np.ceil(stages / self.cohort.layout.terms_per_year).astype(int).clip(max=_MAX_YEAR)
            return [
                self.evaluate_segment(f"Year {year}{' and later' * (year == _MAX_YEAR)}", years == year)
                for year in np.unique(years).tolist()
            ]
        last_week = int(stages.max())
        width = max(2, math.ceil(last_week / _MAX_WEEK_RANGES))
        first_weeks = (stages - 1) // width * width + 1
        return [
            self.evaluate_segment(_format_weeks(week, min(week + width - 1, last_week)), first_weeks == week)
            for week in np.unique(first_weeks).tolist()
        ]

    def evaluate_times(self, times: np.ndarray) -> list[Segment]:
        """Return a segment for each of the as-of times `times`."""
        timeline, row_times = self.cohort.timeline, self.cohort.snapshots.times[self.rows]
        assert timeline is not None
        return [self.evaluate_segment(timeline.format_time(time), row_times == time) for time in times.tolist()]


def _format_weeks(first_week: int, last_week: int) -> str:
    return f"Week {first_week}" if first_week == last_week else f"Weeks {first_week} to {last_week}"


def compute_outcome_times(cohort: Cohort) -> np.ndarray:
    """Return the as-of time by which each snapshot's label had ended, or infinity without a calendar.

    A final outcome ends with the student's course or, by term, after the last term of anyone in their intake.
    """
    snapshots, timeline = cohort.snapshots, cohort.timeline
    if not snapshots.has_calendar or timeline is None:
        return np.full(len(snapshots), np.inf)
    if (end_times := compute_label_end_times(cohort.layout, snapshots)) is not None:
        return end_times
    if isinstance(timeline, WeekTimeline):
        return snapshots.times + np.floor((timeline.end_days[snapshots.file_rows] - snapshots.days) / 7) + 1
    first_times = snapshots.times - snapshots.stages
    return pd.Series(snapshots.times).groupby(first_times).transform("max").to_numpy() + 1


def select_backtest_times(cohort: Cohort, train_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
    """Return as-of times of `test_rows` by which every label of `train_rows` had ended."""
    times = np.unique(cohort.snapshots.times[test_rows])
    return limit_times(cohort, times[times >= compute_outcome_times(cohort)[train_rows].max()])


def limit_times(cohort: Cohort, times: np.ndarray) -> np.ndarray:
    """Return at most `MAX_BACKTEST_TIMES` of the sorted `times`: the latest terms, or evenly spaced weeks."""
    if cohort.snapshots.unit == "term" or len(times) <= MAX_BACKTEST_TIMES:
        return times[-MAX_BACKTEST_TIMES:]
    return times[np.linspace(0, len(times) - 1, MAX_BACKTEST_TIMES).round().astype(int)]
