from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, stdtrit

from core.evaluation.forecast_drift import DEFAULT_DRIFT, DriftMargins, estimate_drift
from core.scoring.summaries.forecast import RiskSums, forecast_headcount

YEAR_COUNT, INTAKE_SIZE = 6, 2000


def forecast_risks(risk, drift, programmes="", checkpoints=""):
    cells = pd.DataFrame({"risk": risk, "programme": programmes, "checkpoint": checkpoints})
    return forecast_headcount([RiskSums(cells.assign(students=1, variance=risk * (1 - risk)), drift, 2)])


def make_intake_cohort(intakes):
    return SimpleNamespace(
        layout=SimpleNamespace(is_rolling=False, terms_per_year=2),
        snapshots=SimpleNamespace(unit="term", stages=np.ones(len(intakes), int)),
        intakes=pd.Categorical(intakes),
        programmes=np.full(len(intakes), ""),
    )


def test_interval_covers_a_drifting_year_only_with_the_estimated_drift():
    rng, intakes = np.random.default_rng(0), np.repeat(np.arange(YEAR_COUNT), INTAKE_SIZE)
    cohort, is_covered = make_intake_cohort(intakes), []
    for _ in range(60):
        log_odds, shifts = rng.normal(-1.5, 1, len(intakes)), rng.normal(0, 0.2, YEAR_COUNT + 1)
        risk = expit(log_odds + shifts[:-1].mean())
        has_left = rng.random(len(intakes)) < expit(log_odds + shifts[intakes])
        drift = estimate_drift(cohort, np.arange(len(intakes)), risk, has_left)
        actual = (rng.random(INTAKE_SIZE) > expit(log_odds[:INTAKE_SIZE] + shifts[-1])).sum()
        forecasts = (forecast_risks(risk[:INTAKE_SIZE], item) for item in (drift, DriftMargins(total=0, group=0)))
        is_covered.append([item.total.retained.low <= actual <= item.total.retained.high for item in forecasts])
    with_drift, without_drift = np.mean(is_covered, axis=0)
    assert with_drift > 0.85 and without_drift < 0.6


def test_one_intake_gets_the_default_drift():
    risk = np.full(100, 0.2)
    assert estimate_drift(make_intake_cohort([2020] * 100), np.arange(100), risk, np.arange(100) < 20) is None
    assert DEFAULT_DRIFT.total == pytest.approx(0.15 * stdtrit(4, 0.975), abs=0.001)
    forecast = forecast_risks(risk, None)
    assert not forecast.is_drift_measured and forecast.total == forecast_risks(risk, DEFAULT_DRIFT).total


def test_small_groups_are_pooled_with_enough_others():
    programmes = ["Law"] * 50 + ["Art"] * 20 + ["Harp"] * 3
    forecast = forecast_risks(np.full(73, 0.25), None, programmes, ["term:2"] * 40 + ["term:3"] * 20 + ["term:11"] * 13)
    assert [(group.name, group.retained.value) for group in forecast.by_programme] == [
        ("Law", 37.5),
        ("All others", 17.25),
    ]
    assert {group.name: group.student_count for group in forecast.by_year} == {
        "Year 1": 40,
        "Year 2": 20,
        "Year 5 and later": 13,
    }
    assert forecast_risks(np.full(9, 0.25), None) is None
