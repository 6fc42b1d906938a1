import numpy as np

from core.scoring.outcome_monitoring import BandOutcome, assess_calibration

BANDS = (("High", 150, 0.6), ("Medium", 250, 0.25), ("Low", 600, 0.07))


def simulate_statuses(odds_factor):
    rng, statuses = np.random.default_rng(0), []
    for _ in range(500):
        rates = [odds_factor * risk / (1 - risk + odds_factor * risk) for *_, risk in BANDS]
        at_risk_counts = rng.binomial([size for _, size, _ in BANDS], rates)
        statuses.append(
            assess_calibration(
                [BandOutcome(band, n, n, k, n * risk) for (band, n, risk), k in zip(BANDS, at_risk_counts, strict=True)]
            )
        )
    return statuses


def test_assess_calibration_has_low_false_positive_rate_and_high_power():
    assert simulate_statuses(1).count("retrain") <= 10
    assert simulate_statuses(2).count("retrain") >= 490


def test_assess_calibration_requires_enough_labels():
    assert assess_calibration([BandOutcome("High", 20, 20, 20, 2.0)]) == "too few"
    assert assess_calibration([BandOutcome("High", 500, 100, 100, 50.0)]) == "too early"
