"""Fairlearn's parity metrics for one protected column, computed from the stored counts."""

from dataclasses import dataclass

import numpy as np

from .audit import GroupMetrics


@dataclass(frozen=True)
class ParityMetrics:
    """The lowest selection rate over the highest, and the largest gap in the false negative or false positive rate."""

    demographic_parity_ratio: float
    equalized_odds_difference: float


def compute_parity(group_metrics: GroupMetrics) -> ParityMetrics | None:
    """Return the metrics over the groups that are large enough to evaluate, or None without two and a flagged row."""
    from fairlearn.metrics import demographic_parity_ratio, equalized_odds_difference

    counts = [
        (fpr.total - fpr.count, fpr.count, fnr.count, fnr.total - fnr.count)
        for group in group_metrics.groups
        if (fnr := group.false_negative_rate) and (fpr := group.false_positive_rate)
    ]
    if len(counts) < 2 or not np.array(counts)[:, 1::2].any():
        return None
    at_risk, flagged = np.tile([[0, 0, 1, 1], [0, 1, 0, 1]], len(counts))
    metric_arguments = {"sensitive_features": np.repeat(np.arange(len(counts)), 4), "sample_weight": np.ravel(counts)}
    return ParityMetrics(
        *(
            float(metric(at_risk, flagged, **metric_arguments))
            for metric in (demographic_parity_ratio, equalized_odds_difference)
        )
    )
