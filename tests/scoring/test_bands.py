import numpy as np
import pytest
from factories import get_simulated_training

from core.scoring.band_policy import compute_student_risks
from core.scoring.band_rule import BandRule
from core.scoring.bands import Bands, Capacity


def test_bands_fit_uses_base_rate_and_counts_outcomes():
    risk, is_at_risk = np.repeat([0.1, 0.2, 0.42, 0.43], 20), np.arange(80) >= 50
    bands = Bands.fit(0.2, risk, is_at_risk)
    assert bands.assign(np.array([0.19, 0.2, 0.42, 0.43, np.nan])).tolist() == [
        "Low",
        "Medium",
        "Medium",
        "High",
        "",
    ]
    assert bands.format_outcomes("Medium", "left") == "Of 40 past students in this band, 10 left."
    assert bands.format_outcomes("High", "left").startswith("No record yet")


@pytest.mark.parametrize(
    ("capacity", "student_count", "expected"),
    [
        (Capacity(high=50, medium=70, list_size=1000), 1000, (50, 70)),
        (Capacity(high=50, medium=70, list_size=1000), 940, (50, 70)),
        (Capacity(high=50, medium=70, list_size=1000), 100, (5, 7)),
        (Capacity(high=50, medium=70, list_size=1000), 1, (0, 0)),
        (Capacity(high=10, medium=0), 300, (30, 0)),
    ],
)
def test_capacity_sets_band_sizes(capacity, student_count, expected):
    card, risk = (
        get_simulated_training().model.card.copy_with(capacity=capacity),
        np.random.default_rng(0).random(student_count),
    )
    bands = card.get_band_policy().compute_bands(risk)
    assigned = bands.assign(risk)
    if capacity.list_size:
        assert bands.format_rules() == f"High: top {expected[0]}. Medium: next {expected[1]}."
    assert ((assigned == "High").sum(), (assigned == "Medium").sum()) == expected


def test_capacity_outcome_counts_match_holdout():
    training = get_simulated_training()
    holdout_list = training.score_holdout()
    is_at_risk = np.asarray(training.plan.labels.outcomes[holdout_list.rows] == "Left")
    bands = (
        training.model.card.copy_with(capacity=Capacity(high=20, medium=30))
        .get_band_policy()
        .compute_bands(holdout_list.explanation.risk)
    )
    assigned = bands.assign(holdout_list.explanation.risk)
    for band, counts in bands.outcome_counts.items():
        assert (counts.student_count, counts.at_risk_count) == (
            (assigned == band).sum(),
            is_at_risk[assigned == band].sum(),
        )


@pytest.mark.parametrize("base_rate", [0.001, 0.1573, 0.32, 0.999])
def test_fitted_thresholds_are_whole_percentages(base_rate):
    bands = Bands.fit(base_rate, np.zeros(1), np.zeros(1, bool))
    assert 0 < bands.medium_threshold < bands.high_threshold < 1
    assert {bands.medium_threshold, bands.high_threshold} <= set(np.arange(101) / 100)


def test_stored_bands_are_described_as_applied():
    bands = get_simulated_training().model.card.bands.copy_with(medium_threshold=0.1573, high_threshold=0.3641)
    assert bands.format_rules() == "High: risk of 36.4% or more. Medium: risk of 15.7% to 36.4%."
    card = get_simulated_training().model.card.copy_with(capacity=Capacity(high=100, medium=200, list_size=1000))
    assert card.get_band_policy().preview_bands(380).copy_with(sizes=None).format_rule("High") == "Top 10%"


def test_policy_counts_students_and_prefers_the_rule():
    risk, keys = np.random.default_rng(0).random(900), np.array([*range(440), *range(440), *[None] * 20], object)
    student_risk = compute_student_risks(risk, keys)
    card = get_simulated_training().model.card.copy_with(capacity=Capacity(high=60, medium=60, list_size=460))
    policy = card.get_band_policy(BandRule(by="count", high=300, medium=0))
    bands = policy.compute_bands(risk, student_risk)
    assert len(student_risk) == 460 and (bands.assign(student_risk) == "High").sum() == 300 == policy.count_high(460)
    assert policy.describe_bands(460) == "By the band rule in Settings. High: top 300. Medium: next 0."
    holdout_share = bands.outcome_counts["High"].student_count / card.evaluation.test_rows
    assert holdout_share == pytest.approx((bands.assign(risk) == "High").mean(), abs=0.005)
