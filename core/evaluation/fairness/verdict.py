"""The verdict of a fairness audit. It is computed from the stored counts, so every model format has one."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from statistics import NormalDist

from ..statistics.estimates import MIN_EVALUATION_CLASS_SIZE, Z_95, Estimate, Proportion
from .audit import (
    MIN_AUDIT_GROUP_SIZE,
    Disparity,
    FairnessMetric,
    FairnessReport,
    GroupMetrics,
    GroupResult,
    compute_mean_error,
    exceeds_threshold,
)

POSSIBLE_GAP_ALPHA = 0.01


class FairnessLevel(Enum):
    NOT_CHECKED = auto()
    TOO_FEW = auto()
    NO_GAP = auto()
    POSSIBLE_GAP = auto()
    CLEAR_GAP = auto()


@dataclass(frozen=True)
class Gap:
    """A large, adverse disparity. `is_clear` means significant after Bonferroni correction, and not only alone."""

    breakdown: GroupMetrics
    group: GroupResult
    disparity: Disparity
    is_clear: bool

    @property
    def size(self) -> float:
        return abs(self.disparity.group_value - self.disparity.rest_value)

    def is_nested_in(self, other: Gap) -> bool:
        """Return whether this gap's group is an intersection within the group of `other`."""
        columns, name = self.breakdown.columns, self.group.name
        return len(columns) == 2 and (
            (other.breakdown.columns == columns[:1] and name.startswith(f"{other.group.name} · "))
            or (other.breakdown.columns == columns[1:] and name.endswith(f" · {other.group.name}"))
        )


@dataclass(frozen=True)
class FairnessVerdict:
    """`gaps` has the clear ones first, each kind from the largest. `clear_group_count` omits nested groups."""

    level: FairnessLevel
    gaps: tuple[Gap, ...]
    clear_group_count: int


def judge_fairness(report: FairnessReport) -> FairnessVerdict:
    """Return the verdict. An intersection's gap is omitted if a group that contains it has the same clear gap."""
    clear_gaps = [Gap(*entry, is_clear=True) for entry in report.disparities]
    parents = [gap for gap in clear_gaps if len(gap.breakdown.columns) == 1]
    outer_groups = {
        (gap.breakdown.columns, gap.group.name) for gap in clear_gaps if not any(map(gap.is_nested_in, parents))
    }
    gaps = [
        gap
        for gap in clear_gaps
        if not any(gap.is_nested_in(parent) and gap.disparity.metric == parent.disparity.metric for parent in parents)
    ]
    gaps = sorted([*gaps, *_find_possible_gaps(report)], key=lambda gap: (not gap.is_clear, -gap.size))
    if gaps:
        level = FairnessLevel.CLEAR_GAP if clear_gaps else FairnessLevel.POSSIBLE_GAP
    elif not report.group_metrics:
        level = FairnessLevel.NOT_CHECKED
    else:
        level = FairnessLevel.NO_GAP if report.has_comparable_groups else FairnessLevel.TOO_FEW
    return FairnessVerdict(level, tuple(gaps), len(outer_groups))


def _find_possible_gaps(report: FairnessReport) -> Iterator[Gap]:
    """Intersections are skipped: without a correction, so many tests would mark some group in most audits."""
    overall = report.overall
    for breakdown in (breakdown for breakdown in report.group_metrics if len(breakdown.columns) == 1):
        for group in breakdown.groups:
            if (overall.student_count or 0) - (group.student_count or 0) < MIN_AUDIT_GROUP_SIZE:
                continue
            tests: dict[FairnessMetric, tuple[float, float, float] | None] = {
                "missed": _compare_rates(group.false_negative_rate, overall.false_negative_rate),
                "false_alarms": _compare_rates(group.false_positive_rate, overall.false_positive_rate),
            }
            tests["calibration"] = _compare_calibration(group, overall) if all(tests.values()) else None
            clear_metrics = {disparity.metric for disparity in group.disparities}
            for metric, test in tests.items():
                if test is None or metric in clear_metrics:
                    continue
                group_value, rest_value, z_score = test
                # Two-sided, because the normal approximation is liberal for a small group.
                p_value = 2 * NormalDist().cdf(-abs(z_score))
                if p_value < POSSIBLE_GAP_ALPHA and exceeds_threshold(metric, group_value, rest_value):
                    disparity = Disparity(metric=metric, group_value=group_value, rest_value=rest_value)
                    yield Gap(breakdown, group, disparity, is_clear=False)


def _compare_rates(rate: Proportion | None, overall: Proportion | None) -> tuple[float, float, float] | None:
    """Return the group's rate, the rest's rate and the pooled z-score, or None if either side is too small."""
    if not rate or not overall or (rest_total := overall.total - rate.total) < MIN_EVALUATION_CLASS_SIZE:
        return None
    group_value, rest_value = rate.count / rate.total, (overall.count - rate.count) / rest_total
    pooled = overall.count / overall.total
    variance = max(pooled * (1 - pooled), 1e-12) * (1 / rate.total + 1 / rest_total)
    return group_value, rest_value, (group_value - rest_value) / variance**0.5


def _compare_calibration(group: GroupResult, overall: GroupResult) -> tuple[float, float, float] | None:
    """Return the group's mean error, the rest's mean error and the z-score of their difference."""
    if not (group.calibration and group.student_count and overall.calibration and overall.student_count):
        return None
    group_sums = _recover_error_sums(group.calibration, group.student_count)
    overall_sums = _recover_error_sums(overall.calibration, overall.student_count)
    group_value, group_variance = compute_mean_error(group.student_count, *group_sums)
    rest_value, rest_variance = compute_mean_error(
        overall.student_count - group.student_count, overall_sums[0] - group_sums[0], overall_sums[1] - group_sums[1]
    )
    return group_value, rest_value, (group_value - rest_value) / (group_variance + rest_variance) ** 0.5


def _recover_error_sums(mean_error: Estimate, row_count: int) -> tuple[float, float]:
    """Return the sums of the errors and of their squares, from which `mean_error` was estimated."""
    variance = ((mean_error.high - mean_error.value) / Z_95) ** 2
    return row_count * mean_error.value, row_count * ((row_count - 1) * variance + mean_error.value**2)
