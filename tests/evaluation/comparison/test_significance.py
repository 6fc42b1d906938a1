import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp

from core.evaluation.analyses.results import RepeatedSplitLosses
from core.evaluation.comparison.significance import (
    adjust_holm,
    compute_corrected_resampled_p,
    compute_mcnemar_p,
    compute_pairwise_differences,
)
from core.evaluation.statistics.bootstrap import BootstrapEvaluator


@pytest.mark.parametrize(("first", "second"), [(1, 9), (12, 5), (30, 30)])
def test_mcnemar_matches_exact_binomial_test(first, second):
    assert compute_mcnemar_p(first, second) == pytest.approx(binomtest(first, first + second).pvalue)


def test_p_values_are_one_for_identical_models():
    assert compute_mcnemar_p(0, 0) == compute_corrected_resampled_p(np.zeros(10), 0.25) == 1


def test_adjust_holm_applies_step_down_correction():
    assert adjust_holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_corrected_t_test_inflates_variance():
    gains = np.random.default_rng(0).normal(0.01, 0.01, 10)
    assert compute_corrected_resampled_p(gains, 0) == pytest.approx(ttest_1samp(gains, 0).pvalue)
    # With ten splits that each test a fifth, the variance is 1 + 10 / 4 times the uncorrected test's.
    scaled_gains = gains.mean() + (gains - gains.mean()) * np.sqrt(3.5)
    assert compute_corrected_resampled_p(gains, 0.25) == pytest.approx(ttest_1samp(scaled_gains, 0).pvalue)


def test_pairwise_differences_run_t_test_only_on_equal_splits():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    accurate, inaccurate = (
        np.eye(2)[np.where(rng.random(400) < accuracy, labels, 1 - labels)] * 0.6 + 0.2 for accuracy in (0.9, 0.6)
    )
    splits = [
        RepeatedSplitLosses(digest=digest, test_train_ratio=0.25, losses=rng.normal(loss, 0.01, 10))
        for digest, loss in ((1, 0.4), (1, 0.8), (2, 0.4))
    ]
    differences = compute_pairwise_differences(
        BootstrapEvaluator(labels, np.array([True, False]), np.arange(400), 0), [accurate, inaccurate, accurate], splits
    )
    assert [difference.verdict for difference in differences] == ["better", "no different", "worse"]
    assert differences[0].mcnemar_p == pytest.approx(3 * compute_mcnemar_p(*differences[0].discordant_counts))
    assert differences[0].log_loss_gain.low > 0 < differences[0].auc_gain.low
    assert differences[0].resampled_p < 0.001 and differences[1].resampled_p is None
