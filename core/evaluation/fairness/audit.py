"""Compares each protected group, and each intersection of two, with the rest of the holdout set."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ...findings import MIN_GROUP_SIZE
from ...serialization import FrozenModel
from ..statistics.binning import BinnedColumn
from ..statistics.estimates import MIN_EVALUATION_CLASS_SIZE, Z_95, Estimate, Proportion

FairnessMetric = Literal["missed", "false_alarms", "calibration"]
DISPARITY_THRESHOLDS: dict[FairnessMetric, float] = {"missed": 0.10, "false_alarms": 0.10, "calibration": 0.05}
MIN_AUDIT_GROUP_SIZE = 30
_ALPHA = 0.05
_MAX_INTERSECTED_COLUMNS = 8
_MIN_PROXY_ASSOCIATION = 0.3


class Disparity(FrozenModel):
    metric: FairnessMetric = Field(alias="measure")
    group_value: float = Field(alias="own")
    rest_value: float = Field(alias="others")


class GroupResult(FrozenModel):
    """A metric is None if the group is too small.

    `calibration` is the observed at-risk rate minus the mean predicted risk.
    """

    name: str
    student_count: int | None = Field(default=None, alias="students")
    selection_rate: Proportion | None = Field(default=None, alias="flagged")
    false_negative_rate: Proportion | None = Field(default=None, alias="missed")
    false_positive_rate: Proportion | None = Field(default=None, alias="false_alarms")
    calibration: Estimate | None = None
    disparities: tuple[Disparity, ...] = Field(default=(), alias="gaps")


class GroupMetrics(FrozenModel):
    """Metrics by one or two protected columns.

    An intersection lists only the groups that are large enough to evaluate.
    """

    columns: tuple[str, ...]
    groups: tuple[GroupResult, ...]


class ProxyFeature(FrozenModel):
    input: str
    protected: str
    association: float = Field(alias="strength")


class FairnessReport(FrozenModel):
    overall: GroupResult = Field(alias="everyone")
    group_metrics: tuple[GroupMetrics, ...] = Field(alias="breakdowns")
    proxy_features: tuple[ProxyFeature, ...] = Field(alias="stand_ins")

    @property
    def disparities(self) -> list[tuple[GroupMetrics, GroupResult, Disparity]]:
        return [
            (metrics, group, disparity)
            for metrics in self.group_metrics
            for group in metrics.groups
            for disparity in group.disparities
        ]

    @property
    def has_comparable_groups(self) -> bool:
        """Whether any two groups could be compared."""
        return any(sum(group.calibration is not None for group in metrics.groups) > 1 for metrics in self.group_metrics)


def audit_fairness(
    protected: Mapping[str, BinnedColumn],
    features: Mapping[str, BinnedColumn],
    risk: np.ndarray,
    at_risk: np.ndarray,
    k: int,
    ranks: np.ndarray | None = None,
) -> FairnessReport:
    """Return the metrics and disparities by group.

    A row is predicted positive if it is among the `k` highest of `ranks`, which defaults to `risk`.
    """
    student_codes = next((groups.student_codes for groups in protected.values()), None)
    groupings: dict[tuple[str, ...], BinnedColumn] = {
        (): BinnedColumn(["Everyone"], np.zeros(len(risk), int), student_codes)
    }
    groupings |= {(name,): groups for name, groups in protected.items()}
    for first, second in combinations(list(protected)[:_MAX_INTERSECTED_COLUMNS], 2):
        groupings[first, second] = protected[first].intersect_with(protected[second])
    ranks = risk if ranks is None else ranks
    flagged, errors = ranks >= np.sort(ranks)[-k], at_risk - risk
    # Summed by group: true negatives, false positives, false negatives, true positives, errors and squared errors.
    summands = [*(2 * at_risk + flagged == np.arange(4)[:, None]), errors, errors**2]
    group_keys, sums = [], []
    for columns, groups in groupings.items():
        is_evaluated = groups.select_reportable(MIN_AUDIT_GROUP_SIZE)
        is_listed = (is_evaluated | groups.select_reportable(MIN_GROUP_SIZE)) if len(columns) == 1 else is_evaluated
        # A group with too few people keeps its name but gets no metrics, however many rows it has.
        group_sums = np.transpose([groups.sum_by_bin(summand) for summand in summands]) * is_evaluated[:, None]
        for index in np.flatnonzero(is_listed | (not columns)):
            group_keys.append((columns, groups.names[index]))
            sums.append(group_sums[index])
    results = [_build_group_result(name, totals) for (_, name), totals in zip(group_keys, sums, strict=True)]
    for group_index, disparity in _find_disparities(np.array(sums)):
        results[group_index] = results[group_index].copy_with(
            disparities=[*results[group_index].disparities, disparity]
        )
    group_metrics = [
        GroupMetrics(
            columns=columns,
            groups=[result for key, result in zip(group_keys, results, strict=True) if key[0] == columns],
        )
        for columns in list(groupings)[1:]
    ]
    return FairnessReport(
        overall=results[0],
        group_metrics=[metrics for metrics in group_metrics if len(metrics.columns) == 1 or len(metrics.groups) > 1],
        proxy_features=_find_proxy_features(protected, features),
    )


def _build_group_result(name: str, totals: np.ndarray) -> GroupResult:
    true_negatives, false_positives, false_negatives, true_positives, error, squared_error = totals
    negatives, positives, student_count = (
        true_negatives + false_positives,
        false_negatives + true_positives,
        totals[:4].sum(),
    )
    if student_count < MIN_AUDIT_GROUP_SIZE:
        return GroupResult(name=name)
    mean, variance = compute_mean_error(student_count, error, squared_error)
    calibration = Estimate(value=mean, low=mean - Z_95 * variance**0.5, high=mean + Z_95 * variance**0.5)
    return GroupResult(
        name=name,
        student_count=student_count,
        selection_rate=Proportion(count=false_positives + true_positives, total=student_count),
        false_negative_rate=Proportion(count=false_negatives, total=positives)
        if positives >= MIN_EVALUATION_CLASS_SIZE
        else None,
        false_positive_rate=Proportion(count=false_positives, total=negatives)
        if negatives >= MIN_EVALUATION_CLASS_SIZE
        else None,
        calibration=calibration if min(positives, negatives) >= MIN_EVALUATION_CLASS_SIZE else None,
    )


def compute_mean_error(student_count: Any, error: Any, squared_error: Any) -> tuple[Any, Any]:
    """Return the mean error and the variance of that mean."""
    squared_deviations = np.maximum(squared_error - error**2 / student_count, 1e-12)
    return error / student_count, squared_deviations / (student_count - 1) / student_count


def _find_disparities(sums: np.ndarray) -> list[tuple[int, Disparity]]:
    """Return (group index, disparity) where the gap is large, adverse, and significant after Bonferroni correction."""
    from scipy.special import ndtr

    group_and_rest = np.array([sums, sums[0] - sums])
    negatives, positives = group_and_rest[..., :2].sum(axis=2), group_and_rest[..., 2:4].sum(axis=2)
    is_large_enough = (negatives + positives).min(axis=0) >= MIN_AUDIT_GROUP_SIZE
    tests: list[tuple[Any, ...]] = []
    rates: dict[FairnessMetric, tuple[np.ndarray, np.ndarray]] = {
        "missed": (group_and_rest[..., 2], positives),
        "false_alarms": (group_and_rest[..., 1], negatives),
    }
    for metric, (counts, totals) in rates.items():
        indices = np.flatnonzero(is_large_enough & (totals.min(axis=0) >= MIN_EVALUATION_CLASS_SIZE))
        counts, totals = counts[:, indices], totals[:, indices]
        p_values = list(map(compute_fisher_p, counts.T, totals.T, strict=True))
        tests += [(index, metric, *values) for index, *values in zip(indices, *counts / totals, p_values, strict=True)]
    indices = np.flatnonzero(np.minimum(negatives, positives).min(axis=0) >= MIN_EVALUATION_CLASS_SIZE)
    means, variances = compute_mean_error(
        (negatives + positives)[:, indices], group_and_rest[:, indices, 4], group_and_rest[:, indices, 5]
    )
    p_values = 2 * ndtr(-np.abs(means[0] - means[1]) / variances.sum(axis=0) ** 0.5)
    tests += [(index, "calibration", *values) for index, *values in zip(indices, *means, p_values, strict=True)]
    return [
        (index, Disparity(metric=metric, group_value=group_value, rest_value=rest_value))
        for index, metric, group_value, rest_value, p_value in tests
        if p_value < _ALPHA / len(tests) and exceeds_threshold(metric, group_value, rest_value)
    ]


def exceeds_threshold(metric: FairnessMetric, group_value: float, rest_value: float) -> bool:
    """Return whether the gap is adverse to the group, and at least its `DISPARITY_THRESHOLDS` entry."""
    if metric != "calibration":
        return group_value - rest_value >= DISPARITY_THRESHOLDS[metric]
    # A well-calibrated group is not disadvantaged by miscalibration in the other groups.
    return (
        abs(group_value - rest_value) >= DISPARITY_THRESHOLDS[metric]
        and abs(group_value) >= DISPARITY_THRESHOLDS[metric] / 2
    )


def compute_fisher_p(counts: np.ndarray, totals: np.ndarray) -> float:
    """Return the p-value of Fisher's exact test that the first of the two rates `counts` / `totals` is higher."""
    from scipy.stats import fisher_exact

    return float(fisher_exact(np.column_stack([counts, totals - counts]), alternative="greater").pvalue)


def _find_proxy_features(
    protected: Mapping[str, BinnedColumn], features: Mapping[str, BinnedColumn]
) -> list[ProxyFeature]:
    proxies = [
        ProxyFeature(input=name, protected=protected_name, association=association)
        for protected_name, protected_groups in protected.items()
        for name, groups in features.items()
        if name not in protected and len(protected_groups.codes) >= 2 * MIN_AUDIT_GROUP_SIZE
        if (association := groups.compute_cramers_v(protected_groups)) >= _MIN_PROXY_ASSOCIATION
    ]
    return sorted(proxies, key=lambda proxy: -proxy.association)
