import numpy as np
import pandas as pd
import pytest
from factories import train_test_model
from fairlearn import metrics
from scipy.stats import fisher_exact
from scipy.stats.contingency import association, crosstab

from core.dataset.layout.schema import ColumnSpec
from core.dataset.simulation import simulate_university
from core.evaluation.fairness.audit import audit_fairness, compute_fisher_p
from core.evaluation.fairness.parity import compute_parity
from core.evaluation.fairness.verdict import FairnessLevel, judge_fairness
from core.evaluation.statistics.binning import BinnedColumn
from core.reports.text.fairness import describe_disparities, format_headline


def simulate_population(seed, count=1500):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-1, 1.3, count)))
    protected = {
        name: BinnedColumn(list(names), rng.integers(len(names), size=count))
        for name, names in (("sex", "FM"), ("age", "abc"))
    }
    return protected, risk, rng.random(count) < risk


def test_group_metrics_match_fairlearn():
    protected, risk, is_at_risk = simulate_population(0)
    flagged, ages = risk >= np.sort(risk)[-400], protected["age"].codes
    group_metrics = audit_fairness(protected, {}, risk, is_at_risk, 400).group_metrics[1]
    metric_functions = {
        "selection_rate": metrics.selection_rate,
        "false_negative_rate": metrics.false_negative_rate,
        "false_positive_rate": metrics.false_positive_rate,
    }
    expected = metrics.MetricFrame(
        metrics=metric_functions, y_true=is_at_risk, y_pred=flagged, sensitive_features=ages
    ).by_group
    actual = [[getattr(group, name).estimate.value for name in metric_functions] for group in group_metrics.groups]
    np.testing.assert_allclose(actual, expected)
    assert group_metrics.groups[0].calibration.value == pytest.approx((is_at_risk - risk)[ages == 0].mean())
    assert compute_parity(group_metrics).equalized_odds_difference == pytest.approx(
        metrics.equalized_odds_difference(is_at_risk, flagged, sensitive_features=ages)
    )
    assert compute_parity(group_metrics).demographic_parity_ratio == pytest.approx(
        metrics.demographic_parity_ratio(is_at_risk, flagged, sensitive_features=ages)
    )


def test_audit_controls_false_positive_rate_and_interval_coverage():
    audits = [
        audit_fairness(protected, {}, risk, is_at_risk, 400)
        for protected, risk, is_at_risk in map(simulate_population, range(300))
    ]
    assert np.mean([bool(audit.disparities) for audit in audits]) <= 0.05
    assert np.mean([bool(judge_fairness(audit).gaps) for audit in audits]) <= 0.1
    estimates = [group.calibration for audit in audits for group in audit.group_metrics[1].groups]
    assert 0.92 <= np.mean([estimate.low <= 0 <= estimate.high for estimate in estimates]) <= 0.98


def test_audit_ignores_significant_disparity_below_threshold():
    protected, risk, is_at_risk = simulate_population(0, 200_000)
    biased_risk = risk - 0.015 * (protected["sex"].codes == 0)
    audit = audit_fairness(protected, {}, biased_risk, is_at_risk, 50_000)
    assert audit.group_metrics[0].groups[0].calibration.low > 0 and not audit.disparities


def test_audit_flags_only_miscalibrated_group():
    protected, risk, is_at_risk = simulate_population(0, 20_000)
    audit = audit_fairness(
        {"sex": protected["sex"]}, {}, risk * np.where(protected["sex"].codes, 1, 0.6), is_at_risk, 5000
    )
    assert [group.name for _, group, disparity in audit.disparities if disparity.metric == "calibration"] == ["F"]


def test_audit_detects_intersectional_disparity():
    protected, risk, is_at_risk = simulate_population(0, 6000)
    is_underestimated = (protected["sex"].codes == 0) & (protected["age"].codes == 2)
    audit = audit_fairness(protected, {}, np.where(is_underestimated, risk / 3, risk), is_at_risk, 1500)
    disparities = {(group.name, disparity.metric) for _, group, disparity in audit.disparities}
    assert {("F · c", "missed"), ("F · c", "calibration")} <= disparities
    assert not any(name.startswith("M ·") for name, metric in disparities if metric == "missed")


def test_audit_omits_metrics_for_small_groups_and_absent_classes():
    _, risk, is_at_risk = simulate_population(0)
    codes = np.repeat([0, 1, 2, 3], [1385, 100, 12, 3])
    groups = (
        audit_fairness({"faith": BinnedColumn(list("abcd"), codes)}, {}, risk, is_at_risk & (codes != 1), 400)
        .group_metrics[0]
        .groups
    )
    assert [group.name for group in groups] == ["a", "b", "c"]
    assert (
        groups[1].false_negative_rate is None
        and groups[1].calibration is None
        and groups[1].false_positive_rate.total == 100
    )
    assert groups[2].model_dump(exclude_defaults=True) == {"name": "c"}


def test_audit_detects_proxy_feature():
    protected, risk, is_at_risk = simulate_population(0, 20_000)
    rng, sex = np.random.default_rng(1), protected["sex"]
    features = {
        name: BinnedColumn(
            list("wxyz"), np.where(rng.random(20_000) < dependence, sex.codes, rng.integers(4, size=20_000))
        )
        for name, dependence in (("subject", 0.6), ("town", 0))
    }
    (proxy,) = audit_fairness(protected, features, risk, is_at_risk, 400).proxy_features
    assert (proxy.input, proxy.protected) == ("subject", "sex")
    assert proxy.association == pytest.approx(
        association(crosstab(sex.codes, features["subject"].codes).count), abs=1e-3
    )


def test_binned_column_names_number_and_date_ranges():
    ages = BinnedColumn.from_series(ColumnSpec(name="age"), pd.Series([18.0] * 6 + [19, 20, 21, 30, 45, np.nan]), 4)
    assert dict(zip(ages.names, ages.sum_by_bin(), strict=True)) == {
        "18": 6,
        "Over 18, up to 21": 3,
        "Over 21": 2,
        "Not recorded": 1,
    }
    assert BinnedColumn.from_series(ColumnSpec(name="born", kind="date"), pd.Series([11000.0, 11500.0]), 4).names[
        :2
    ] == ["2000", "2001"]


@pytest.mark.parametrize("seed", [0, 1])
def test_audit_detects_simulated_bias_only_when_present(seed):
    fair, biased = (train_test_model(simulate_university(seed=seed, bias=bias).past).model.card for bias in (0, 1.2))
    assert format_headline(fair).startswith("No group") and not describe_disparities(fair)
    assert any(
        sentence.startswith("Sex, Female: their risk is understated") for sentence in describe_disparities(biased)
    )


def test_fisher_p_matches_scipy():
    rng = np.random.default_rng(0)
    for totals in rng.integers(1, [60, 90_000], (30, 2)):
        counts = rng.binomial(totals, rng.random(2) / 5 + 0.3)
        expected = fisher_exact(np.column_stack([counts, totals - counts]), alternative="greater").pvalue
        np.testing.assert_allclose(compute_fisher_p(counts, totals), expected, rtol=1e-6)


def test_verdict_counts_nested_groups_once():
    protected, risk, is_at_risk = simulate_population(0, 20_000)
    audit = audit_fairness(protected, {}, risk * np.where(protected["sex"].codes, 1, 0.6), is_at_risk, 5000)
    verdict = judge_fairness(audit)
    assert {"F", "F · a", "F · b"} <= {group.name for _, group, _ in audit.disparities}
    assert [gap.group.name for gap in verdict.gaps if gap.disparity.metric == "missed"] == ["F"]
    assert verdict.clear_group_count == len({gap.group.name for gap in verdict.gaps if " · " not in gap.group.name})
    assert [gap.size for gap in verdict.gaps] == sorted((gap.size for gap in verdict.gaps), reverse=True)


def test_verdict_names_gap_that_fails_only_the_correction():
    protected, risk, is_at_risk = simulate_population(0, 6000)
    audit = audit_fairness(protected, {}, risk * np.where(protected["sex"].codes, 1, 0.6), is_at_risk, 1500)
    sex = audit.group_metrics[0]
    uncorrected = sex.copy_with(groups=[group.copy_with(disparities=()) for group in sex.groups])
    verdict = judge_fairness(audit.copy_with(group_metrics=[uncorrected]))
    assert verdict.level is FairnessLevel.POSSIBLE_GAP and verdict.gaps[0].group.name == "F"
    actual = {gap.disparity.metric: gap.disparity.rest_value for gap in verdict.gaps if gap.group.name == "F"}
    assert actual == pytest.approx({disparity.metric: disparity.rest_value for disparity in sex.groups[0].disparities})
