"""Checks each statistic against a library, and each interval's coverage by simulation."""

import numpy as np
import pytest
from scipy.stats import binomtest

from core.evaluation.statistics.bootstrap import BootstrapEvaluator, estimate_from_resamples
from core.evaluation.statistics.estimates import estimate_proportion
from core.modeling.metrics import ClassificationMetrics, compute_summary_metrics

AT_RISK = np.array([False, True])
SIMULATION_COUNT = 400


def simulate_predictions(rng, count, noise=0.5):
    """Return labels, and the probabilities of two different but equally accurate models."""
    logits = rng.normal(-1, 1.3, count)
    labels = (rng.random(count) < 1 / (1 + np.exp(-logits))).astype(int)
    risks = 1 / (1 + np.exp(-logits - rng.normal(0, noise, (2, count))))
    return labels, *(np.column_stack([1 - risk, risk]) for risk in risks)


def make_evaluator(labels, seed=0):
    return BootstrapEvaluator(labels, AT_RISK, np.arange(len(labels)), seed)


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 17), (81, 263), (50, 50)])
def test_wilson_interval_matches_scipy(count, total):
    estimate = estimate_proportion(count, total)
    assert (estimate.low, estimate.high) == pytest.approx(
        tuple(binomtest(count, total).proportion_ci(method="wilson")), abs=1e-6
    )


def test_bootstrap_intervals_have_nominal_coverage():
    rng = np.random.default_rng(0)
    labels, population, _ = simulate_predictions(rng, 1_000_000)
    risk, population_metrics = population[:, 1], ClassificationMetrics.from_predictions(population, labels, AT_RISK)
    true_values = dict(population_metrics) | {
        "brier": np.mean((risk - labels) ** 2),
        "reach": labels[risk > np.quantile(risk, 0.8)].sum() / labels.sum(),
    }
    covered = []
    for seed in range(SIMULATION_COUNT):
        labels, probabilities, _ = simulate_predictions(rng, 400)
        evaluator = make_evaluator(labels, seed)
        estimates = dict(evaluator.evaluate(probabilities).scores)
        estimates |= {
            name: estimate_from_resamples(values)
            for name, values in compute_summary_metrics(
                evaluator.compute_confusion_matrices(probabilities), AT_RISK
            ).items()
        }
        estimates["reach"] = estimate_from_resamples(
            evaluator.compute_recall_at_k(probabilities[:, 1], np.array([80]))[:, 0]
        )
        covered.append([estimate.low <= true_values[name] <= estimate.high for name, estimate in estimates.items()])
    coverage = dict(zip(estimates, np.mean(covered, axis=0), strict=True))
    assert len(coverage) == 10 and all(0.92 <= fraction <= 0.98 for fraction in coverage.values()), coverage


def test_classify_gain_controls_type_1_error_and_detects_worse_model():
    rng, verdicts = np.random.default_rng(1), []
    for seed in range(SIMULATION_COUNT):
        labels, first, second = simulate_predictions(rng, 400)
        evaluator = make_evaluator(labels, seed)
        verdicts.append(evaluator.classify_gain(evaluator.evaluate(second).losses - evaluator.evaluate(first).losses))
    # 5% plus two standard errors at `SIMULATION_COUNT`.
    assert 0.02 < 1 - verdicts.count("no different") / SIMULATION_COUNT < 0.072
    gains = evaluator.evaluate(first[::-1]).losses - evaluator.evaluate(first).losses
    assert (evaluator.classify_gain(gains), evaluator.classify_gain(-gains)) == ("better", "worse")


def test_bootstrap_resamples_by_student():
    labels, probabilities, _ = simulate_predictions(np.random.default_rng(2), 300)
    original = make_evaluator(labels).evaluate(probabilities).scores.log_loss
    tripled = BootstrapEvaluator(np.tile(labels, 3), AT_RISK, np.tile(np.arange(300), 3), 0).evaluate(
        np.tile(probabilities, (3, 1))
    )
    assert dict(tripled.scores.log_loss) == pytest.approx(dict(original))


def test_recall_curve_counts_ties_proportionally():
    evaluator, risk = (
        make_evaluator(np.array([1, 0, 1, 0, 0, 1, 0, 1])),
        np.array([0.9, 0.8, 0.5, 0.5, 0.5, 0.5, 0.2, 0.1]),
    )
    assert [4 * fraction for fraction in evaluator.compute_recall_curve(risk).value] == [0, 1, 1, 1.5, 2, 2.5, 3, 3, 4]
    assert evaluator.count_true_positives_at_k(risk, 4) == 2


def test_single_class_has_no_auc_or_verdict():
    evaluator = make_evaluator(np.zeros(100, int))
    result = evaluator.evaluate(np.full((100, 2), 0.5))
    assert result.scores.auc is None
    assert evaluator.classify_gain(result.losses) == "not enough to judge"
