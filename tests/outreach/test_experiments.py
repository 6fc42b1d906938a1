import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from benchmarks.experiments import Scenario, simulate_experiments
from core.errors import InputError
from core.outreach.campaigns.estimation import analyze_experiment
from core.outreach.campaigns.lottery import compute_detectable_effect, compute_strata, draw_lottery
from core.outreach.campaigns.message import CampaignText
from core.outreach.campaigns.results import ExperimentStatus


def make_experiment(count=400, risk_shape=(4, 6)):
    rng = np.random.default_rng(0)
    risks = rng.beta(*risk_shape, count)
    is_treated = draw_lottery(compute_strata(risks), count // 2, 1)
    return is_treated, risks, (rng.random(count) < risks).astype(float)


def test_lottery_is_reproducible_stratified_and_uniform():
    strata = compute_strata(np.random.default_rng(0).random(47))
    draws = np.array([draw_lottery(strata, 13, seed) for seed in range(3000)])
    assert (draws.sum(axis=1) == 13).all() and (draws[5] == draw_lottery(strata, 13, 5)).all()
    for stratum in range(5):
        assert np.abs(draws[:, strata == stratum].sum(axis=1) - 13 * np.mean(strata == stratum)).max() < 1
    assert draws.mean(axis=0) == pytest.approx(13 / 47, abs=0.03)


@pytest.mark.parametrize("treatment_count", [-1, 0, 9, 41, 50, 60])
def test_lottery_rejects_small_arms(treatment_count):
    with pytest.raises(InputError, match="at least 10"):
        draw_lottery(np.zeros(50, int), treatment_count, 0)


def test_detectable_effect_matches_two_proportion_formula():
    assert compute_detectable_effect(np.full(800, 0.5), 400) == pytest.approx(0.099, abs=0.001)
    assert compute_detectable_effect(np.full(50, 0.5), 25) is None


def test_estimate_matches_regression_with_interaction():
    is_treated, risks, outcomes = make_experiment()
    frame = pd.DataFrame({"y": outcomes, "treated": is_treated.astype(float), "risk": risks - risks.mean()})
    expected = ols("y ~ treated * risk", frame).fit(cov_type="HC2", use_t=True)
    effect = analyze_experiment(is_treated, risks, outcomes).effect
    assert effect.difference == pytest.approx(expected.params["treated"])
    assert [effect.low, effect.high] == pytest.approx(expected.conf_int().loc["treated"].tolist(), abs=1e-4)


def test_simulated_coverage_and_false_positive_rate():
    scenario = Scenario("Unequal arms", 300, 100)
    assert 0.93 <= simulate_experiments(scenario, 0.25, 1000, seed=0).coverage <= 0.97
    assert 0.03 <= simulate_experiments(scenario, 0, 1000, seed=1).claim_rate <= 0.07


@pytest.mark.parametrize("risk_shape", [(4, 6), (17, 3), (97, 3)])
def test_leavers_alone_are_too_early(risk_shape):
    is_treated, risks, outcomes = make_experiment(risk_shape=risk_shape)
    result = analyze_experiment(is_treated, risks, np.where(outcomes == 1, 1, np.nan))
    assert (result.status, result.effect, result.treatment_at_risk_count) == (ExperimentStatus.TOO_EARLY, None, None)


def test_unknown_outcomes_widen_interval_until_too_early():
    is_treated, risks, outcomes = make_experiment()
    complete = analyze_experiment(is_treated, risks, outcomes).effect
    stayer_indices = np.flatnonzero(is_treated & (outcomes == 0))
    outcomes[stayer_indices[:10]] = np.nan
    partial = analyze_experiment(is_treated, risks, outcomes).effect
    assert partial.low <= complete.low and partial.high > complete.high
    outcomes[stayer_indices[10]] = np.nan
    assert analyze_experiment(is_treated, risks, outcomes).status is ExperimentStatus.TOO_EARLY


@pytest.mark.parametrize("options", [{"count": 58}, {"risk_shape": (1, 60)}])
def test_small_arms_or_rare_outcomes_are_too_few(options):
    assert analyze_experiment(*make_experiment(**options)).status is ExperimentStatus.TOO_FEW


def test_equal_risks_give_difference_in_rates():
    is_treated, risks, outcomes = make_experiment()
    risks = np.where(np.arange(len(risks)) == 0, 0.9, 0.4)
    effect = analyze_experiment(is_treated, risks, outcomes).effect
    assert effect.difference == pytest.approx(outcomes[is_treated].mean() - outcomes[~is_treated].mean())


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"name": " "}, "Name must have"),
        ({"body": "x" * 10_001}, "Message must have"),
        ({"subject": "Your risk"}, "Subject: .* says 'risk'"),
        ({"body": "Hello {first name}"}, "but not {first name}"),
        ({"body": "Visit {office}"}, "but not {office}"),
        ({"booking_url": "example.edu/book"}, "must start with"),
        ({"booking_url": "https://example.edu/a\nb"}, "must start with"),
        ({"booking_url": "https://example.edu/at_risk"}, "says 'risk'"),
    ],
)
def test_campaign_text_rejects_invalid_fields(changes, expected):
    with pytest.raises(InputError, match=expected):
        CampaignText(**{"name": "Name"} | changes).validate()
