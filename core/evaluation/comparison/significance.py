"""Paired significance tests between models that were evaluated on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..analyses.results import RepeatedSplitLosses
from ..statistics.bootstrap import BootstrapEvaluator, estimate_from_resamples
from ..statistics.estimates import Estimate, Verdict


@dataclass(frozen=True)
class PairwiseDifference:
    """Gains are the first model's over the second. Both p-values are Holm-adjusted over all pairs.

    `discordant_counts` are the rows that only the first, and only the second, model classified correctly.
    """

    first_index: int
    second_index: int
    log_loss_gain: Estimate
    auc_gain: Estimate | None
    verdict: Verdict
    discordant_counts: tuple[int, int]
    mcnemar_p: float
    resampled_p: float | None


def compute_mcnemar_p(only_first: int, only_second: int) -> float:
    from statsmodels.stats.contingency_tables import mcnemar

    return float(mcnemar([[0, only_first], [only_second, 0]], exact=True).pvalue)


def compute_corrected_resampled_p(differences: np.ndarray, test_train_ratio: float) -> float:
    """Return the p-value of Nadeau and Bengio's t-test, which corrects for the overlap between repeated splits."""
    from scipy.stats import t

    variance = differences.var(ddof=1) * (1 / len(differences) + test_train_ratio)
    return float(2 * t.sf(abs(differences.mean()) / np.sqrt(max(variance, 1e-24)), len(differences) - 1))


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    from statsmodels.stats.multitest import multipletests

    return multipletests(p_values, method="holm")[1].tolist() if p_values else []


def compute_pairwise_differences(
    evaluator: BootstrapEvaluator,
    probabilities: Sequence[np.ndarray],
    split_losses: Sequence[RepeatedSplitLosses | None],
) -> list[PairwiseDifference]:
    """Return the difference for each pair of models.

    `resampled_p` needs both to have been refitted on the same splits.
    """
    results = [evaluator.evaluate(model_probabilities) for model_probabilities in probabilities]
    is_correct = [model_probabilities.argmax(axis=1) == evaluator.classes for model_probabilities in probabilities]
    pairs = list(combinations(range(len(results)), 2))
    discordant_counts = [
        (int((is_correct[i] & ~is_correct[j]).sum()), int((is_correct[j] & ~is_correct[i]).sum())) for i, j in pairs
    ]
    t_tests = {
        (i, j): compute_corrected_resampled_p(np.subtract(first.losses, second.losses), first.test_train_ratio)
        for i, j in pairs
        if (first := split_losses[i]) and (second := split_losses[j]) and first.digest == second.digest
    }
    t_tests = dict(zip(t_tests, adjust_holm(list(t_tests.values())), strict=True))
    return [
        PairwiseDifference(
            first_index=i,
            second_index=j,
            log_loss_gain=estimate_from_resamples(results[j].losses - results[i].losses),
            auc_gain=results[i].scores.auc and estimate_from_resamples(results[i].aucs - results[j].aucs),
            verdict=evaluator.classify_gain(results[j].losses - results[i].losses),
            discordant_counts=counts,
            mcnemar_p=p_value,
            resampled_p=t_tests.get((i, j)),
        )
        for (i, j), counts, p_value in zip(
            pairs,
            discordant_counts,
            adjust_holm([compute_mcnemar_p(*counts) for counts in discordant_counts]),
            strict=True,
        )
    ]
