"""Friedman's test, Tukey's HSD and Cohen's d, over paired folds or repeated splits.

The Bi-LSTM paper treats four different metrics as four samples. Here the samples are the folds. Their training sets
overlap, which only the t-test and `estimate_fold_mean` correct for.
"""

from dataclasses import dataclass

import numpy as np

from ..statistics.estimates import Estimate
from .significance import adjust_holm, compute_corrected_resampled_p

_MIN_VARIANCE = 1e-24
_MIN_FRIEDMAN_LEARNERS = 3


@dataclass(frozen=True)
class FoldTests:
    """Each list compares the first learner with each of the others. Cohen's d is None if neither's scores vary."""

    t_test_p: list[float]
    tukey_p: list[float]
    cohens_d: list[float | None]


def run_fold_tests(scores: np.ndarray, test_train_ratio: float) -> FoldTests:
    """Return the pairwise tests of `scores`, which is learners × folds. `t_test_p` is Holm-adjusted."""
    from scipy.stats import studentized_range

    learner_count, fold_count = scores.shape
    differences, variances = scores[0].mean() - scores[1:].mean(axis=1), scores.var(axis=1, ddof=1)
    # `scipy.stats.tukey_hsd` integrates for every pair, in both orders, which takes seconds.
    ranges = np.abs(differences) / np.sqrt(max(variances.mean(), _MIN_VARIANCE) / fold_count)
    tukey_p = studentized_range.sf(ranges, learner_count, learner_count * (fold_count - 1))
    pooled_variances = (variances[0] + variances[1:]) / 2
    return FoldTests(
        t_test_p=adjust_holm([compute_corrected_resampled_p(scores[0] - row, test_train_ratio) for row in scores[1:]]),
        tukey_p=tukey_p.tolist(),
        cohens_d=[
            float(difference / np.sqrt(variance)) if variance > _MIN_VARIANCE else None
            for difference, variance in zip(differences, pooled_variances, strict=True)
        ],
    )


def run_friedman_test(scores: np.ndarray) -> tuple[float, float] | None:
    """Return χ² and the p-value for `scores` (learners × folds), or None for under three learners."""
    from scipy.stats import friedmanchisquare

    if len(scores) < _MIN_FRIEDMAN_LEARNERS:
        return None
    if (scores == scores[0]).all():
        return 0.0, 1.0
    result = friedmanchisquare(*scores)
    return float(result.statistic), float(result.pvalue)


def estimate_fold_mean(scores: np.ndarray) -> Estimate:
    """Return the mean of k folds' `scores`, with Nadeau and Bengio's 95% interval, clipped to 0 and 1."""
    from scipy.stats import t

    mean, fold_count = scores.mean(), len(scores)
    variance = scores.var(ddof=1) * (1 / fold_count + 1 / (fold_count - 1))
    margin = t.ppf(0.975, fold_count - 1) * np.sqrt(variance)
    return Estimate(value=mean, low=max(0, mean - margin), high=min(1, mean + margin))
