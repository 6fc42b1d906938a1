"""Backtests the headcount forecast's 95% intervals on MIDFIELD: python -m benchmarks.forecast DATA_DIRECTORY

A model is trained on the records up to each of --terms. It forecasts that term and each main term of the next three
years, each from the records up to that term.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from core.dataset.cohort import Cohort, build_cohort
from core.evaluation.forecast_drift import DriftMargins
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model
from core.model_file.model_card import Model
from core.reports.formatting import format_count_estimate
from core.scoring.summaries.forecast import RiskSums, forecast_headcount
from core.scoring.summaries.results import GroupForecast

from .rolling import read_sources, train_export
from .rolling_cases import cut_midfield
from .timing import print_header, print_row

# In a MIDFIELD term code, 2 is the step from autumn to spring, and 10 is a year.
_TERM_OFFSETS = (0, 2, 10, 12, 20, 22, 30)
_YEAR = 10
_NO_DRIFT = DriftMargins(total=0, group=0)


def list_forecasts(
    students: pd.DataFrame, risk: np.ndarray, model: Model, drift: DriftMargins | None
) -> list[tuple[str, GroupForecast]]:
    """Return the breakdown and the forecast of each group."""
    cells = students.assign(students=1, risk=risk, variance=risk * (1 - risk))
    forecast = forecast_headcount([RiskSums(cells, drift, model.card.layout.terms_per_year)])
    assert forecast is not None
    breakdowns = {"All students": (forecast.total,), "Programme": forecast.by_programme, "Year": forecast.by_year}
    return [(name, group) for name, groups in breakdowns.items() for group in groups]


def find_leavers(data_directory: Path, terms: list[int], ids: pd.Series) -> dict[int, np.ndarray]:
    """Return, for each term, the mask of `ids` with no record a year later and no degree by then."""
    records = pd.read_csv(data_directory / "midfield/term.csv.gz", usecols=["mcid", "term"])
    degrees = pd.read_csv(data_directory / "midfield/degree.csv.gz", usecols=["mcid", "term_degree"])
    return {
        term: ~ids.isin(records["mcid"][records["term"] == term + _YEAR]).to_numpy()
        & ~ids.isin(degrees["mcid"][degrees["term_degree"] <= term + _YEAR]).to_numpy()
        for term in terms
    }


def evaluate_term(cohort: Cohort, term: int, has_left: np.ndarray, model: Model) -> list[dict[str, object]]:
    """Print the term's total, and return whether each group's interval covers its result, with and without drift."""
    assert cohort.timeline is not None
    card, cohort = model.card, cohort.select_snapshots(cohort.timeline.select_current(str(term)))
    rows = np.flatnonzero(cohort.snapshots.is_enrolled)
    values = cohort.compute_values(card.feature_columns).iloc[rows]
    risk = model.predictor.predict(values)[:, card.is_at_risk].sum(axis=1)
    students = pd.DataFrame({"programme": cohort.programmes[rows], "checkpoint": cohort.snapshots.checkpoints[rows]})
    # A forecast from the true outcomes is each group's result.
    results = list_forecasts(students, has_left[rows].astype(float), model, _NO_DRIFT)
    forecasts, narrow_forecasts = (list_forecasts(students, risk, model, drift) for drift in (card.drift, _NO_DRIFT))
    total, actual = forecasts[0][1].retained, results[0][1].retained.value
    print_row(term, f"{len(rows):,}", format_count_estimate(total), f"{actual:,.0f}")
    return [
        {
            "breakdown": breakdown,
            "is_covered": group.retained.low <= result.retained.value <= group.retained.high,
            "is_covered_without_drift": narrow.retained.low <= result.retained.value <= narrow.retained.high,
            "half_width": (group.retained.high - group.retained.low) / 2 / group.student_count,
            "error": abs(group.retained.value - result.retained.value) / group.student_count,
        }
        for (breakdown, group), (_, narrow), (_, result) in zip(forecasts, narrow_forecasts, results, strict=True)
    ]


def backtest_model(data_directory: Path, training_term: int, sample_fraction: float) -> None:
    terms = [training_term + offset for offset in _TERM_OFFSETS]
    with tempfile.TemporaryDirectory() as past_name, tempfile.TemporaryDirectory() as later_name:
        past = cut_midfield(data_directory, Path(past_name), training_term, sample_fraction)
        train_export(past.training_export, Path(past_name) / "model", past.training_options)
        model = read_model(InputFile.from_path(Path(past_name) / "model"))
        later = cut_midfield(data_directory, Path(later_name), terms[-1], sample_fraction).cuts[0]
        cohort = build_cohort(read_sources(later.export), model.card.layout)
    print(f"\n## Trained up to {training_term}\n\nDrift margins in log-odds: {model.card.drift}\n")
    print_header("Term", "Students", "Forecast", "Result")
    leavers = find_leavers(data_directory, terms, later.truth["id"])
    results = pd.DataFrame([row for term in terms for row in evaluate_term(cohort, term, leavers[term], model)])
    print()
    print_header("Forecast", "Intervals", "Covered", "Covered without drift", "Mean half-width", "Mean error")
    for breakdown, rows in results.groupby("breakdown"):
        counts = (rows[name].sum() for name in ("is_covered", "is_covered_without_drift"))
        sizes = (f"{100 * rows[name].mean():.1f} points" for name in ("half_width", "error"))
        print_row(breakdown, len(rows), *counts, *sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--terms", type=int, nargs="+", default=[20001, 20051], help="autumn terms to train up to")
    parser.add_argument("--sample", type=float, default=1.0, help="the fraction of the students to use")
    arguments = parser.parse_args()
    for term in arguments.terms:
        backtest_model(arguments.data_directory, term, arguments.sample)


if __name__ == "__main__":
    main()
