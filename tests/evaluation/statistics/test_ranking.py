import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from core.evaluation.statistics.bootstrap import BootstrapEvaluator, estimate_from_resamples
from core.evaluation.statistics.clustered import LinearizedStatistic
from core.evaluation.statistics.ranking import rank_within_times
from core.modeling.metrics import compute_auc

AT_RISK = np.array([False, True])


def test_auc_compares_only_rows_at_same_time():
    rng = np.random.default_rng(0)
    times = rng.choice([-3, 0, 4000], 600)
    labels = rng.random(600) < np.where(times > 0, 0.6, 0.2)
    risk = (labels + rng.normal(size=600)).round(1)
    masks = [times == time for time in np.unique(times)]
    expected = np.average(
        [roc_auc_score(labels[mask], risk[mask]) for mask in masks],
        weights=[labels[mask].sum() * (~labels[mask]).sum() for mask in masks],
    )
    evaluator = BootstrapEvaluator(labels.astype(int), AT_RISK, np.arange(600), 0, times)
    assert evaluator.compute_aucs(risk)[0] == pytest.approx(expected)
    assert compute_auc(risk, labels, times) == pytest.approx(expected)


def test_risk_that_depends_only_on_time_ranks_at_chance():
    times = np.repeat([1, 2], 100)
    labels = np.concatenate([np.arange(100) < 80, np.arange(100) < 20])
    risk = np.where(times == 1, 0.8, 0.2)
    evaluator = BootstrapEvaluator(labels.astype(int), AT_RISK, np.arange(200), 0, times)
    assert roc_auc_score(labels, risk) == pytest.approx(0.8)
    np.testing.assert_allclose(evaluator.compute_aucs(risk), 0.5)
    assert evaluator.count_true_positives_at_k(rank_within_times(risk, times), 100) == 50


def test_linearized_intervals_match_clustered_bootstrap():
    rng = np.random.default_rng(0)
    group_ids, times = np.repeat(np.arange(400), 4), np.tile(np.arange(4), 400)
    labels = (rng.random(400) < 0.3)[group_ids]
    risk = (labels + rng.normal(size=400)[group_ids] + rng.normal(0, 0.3, 1600)).round(1)
    evaluator = BootstrapEvaluator(labels.astype(int), AT_RISK, group_ids, 0, times)
    for statistic, resamples in (
        (LinearizedStatistic.from_auc(risk, labels, times), evaluator.compute_aucs(risk)),
        (LinearizedStatistic.from_mean(labels), evaluator.compute_means(labels.astype(float))),
    ):
        actual, expected = statistic.estimate(group_ids), estimate_from_resamples(resamples)
        assert actual.value == pytest.approx(expected.value)
        assert actual.high - actual.low == pytest.approx(expected.high - expected.low, rel=0.12)


def test_times_with_one_class_are_not_enough_to_judge():
    labels = np.repeat([0, 1], 50)
    assert not BootstrapEvaluator(labels, AT_RISK, np.arange(100), 0, times=labels).has_enough_samples
