"""Measures the coverage, false-positive rate and power of an experiment's interval in a seeded simulation.

python -m benchmarks.experiments [--runs N]
"""

import argparse
from dataclasses import dataclass

import numpy as np

from core.outreach.campaigns.estimation import analyze_experiment
from core.outreach.campaigns.lottery import compute_detectable_effect, compute_strata, draw_lottery


@dataclass(frozen=True)
class Scenario:
    """Listed risks follow a beta distribution of `risk_shape`, and true risks are those to the power `risk_exponent`.

    Each student who stays has an unknown outcome with the probability `missing_rate`.
    """

    name: str
    eligible_count: int
    treatment_count: int
    risk_shape: tuple[float, float] = (4, 6)
    risk_exponent: float = 1
    missing_rate: float = 0


@dataclass(frozen=True)
class SimulationResult:
    """`coverage` and `claim_rate` are fractions of the `estimate_count` runs that gave an estimate."""

    estimate_count: int
    coverage: float
    claim_rate: float


SCENARIOS = (
    Scenario("40 of 80", 80, 40),
    Scenario("200 of 400", 400, 200),
    Scenario("50 of 1,000", 1000, 50),
    Scenario("1,000 of 3,000, mean risk 10%", 3000, 1000, risk_shape=(0.6, 5.4)),
    Scenario("200 of 400, miscalibrated risks", 400, 200, risk_exponent=1.7),
    Scenario("500 of 1,000, 4% of stayers unknown", 1000, 500, missing_rate=0.04),
)


def simulate_experiments(
    scenario: Scenario, risk_reduction: float | None, run_count: int, seed: int
) -> SimulationResult:
    """Simulate a campaign that lowers each true risk by the fraction `risk_reduction`.

    If that is None, the mean effect is the smallest detectable one, so `claim_rate` is the power.
    """
    rng, covered, claimed = np.random.default_rng(seed), [], []
    for _ in range(run_count):
        risks = rng.beta(*scenario.risk_shape, scenario.eligible_count)
        true_risks, reduction = risks**scenario.risk_exponent, risk_reduction
        if reduction is None:
            reduction = (compute_detectable_effect(risks, scenario.treatment_count) or 0) / true_risks.mean()
        is_treated = draw_lottery(compute_strata(risks), scenario.treatment_count, int(rng.integers(2**31)))
        outcomes = (rng.random(len(risks)) < true_risks * (1 - reduction * is_treated)).astype(float)
        outcomes[(outcomes == 0) & (rng.random(len(risks)) < scenario.missing_rate)] = np.nan
        if effect := analyze_experiment(is_treated, risks, outcomes).effect:
            covered.append(effect.low <= -reduction * true_risks.mean() <= effect.high)
            claimed.append(effect.is_significant)
    return SimulationResult(len(covered), float(np.mean(covered)), float(np.mean(claimed)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    run_count = parser.parse_args().runs
    print("| Places | Runs with an estimate | Coverage | False positives | Power at the stated effect |")
    print("|---|---|---|---|---|")
    for index, scenario in enumerate(SCENARIOS):
        effect, null, detectable = (
            simulate_experiments(scenario, reduction, count, seed=3 * index + offset)
            for offset, (reduction, count) in enumerate(((0.25, run_count), (0, run_count), (None, run_count // 4)))
        )
        print(
            f"| {scenario.name} | {effect.estimate_count / run_count:.0%} | {effect.coverage:.1%} | "
            f"{null.claim_rate:.1%} | {detectable.claim_rate:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
