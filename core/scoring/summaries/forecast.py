"""The expected headcount of a list, with a 95% interval for both chance and drift between years."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ...dataset.layout.checkpoint import convert_to_stage
from ...evaluation.forecast_drift import DEFAULT_DRIFT, DriftMargins
from ...evaluation.statistics.estimates import Z_95, Estimate
from ...findings import MIN_GROUP_SIZE
from .results import GroupForecast, HeadcountForecast

POOLED_GROUP_NAME = "All others"
_MAX_PROGRAMMES = 12
_MAX_YEAR = 5


@dataclass(frozen=True, eq=False)
class RiskSums:
    """`cells` has `students`, and the sums `risk` and `variance`, for each `programme` and `checkpoint` of one list.

    `drift` and `terms_per_year` are those of the list's model.
    """

    cells: pd.DataFrame
    drift: DriftMargins | None
    terms_per_year: int


def forecast_headcount(parts: Sequence[RiskSums]) -> HeadcountForecast | None:
    """Return the forecast for `parts`, which share no student, or None for under `MIN_GROUP_SIZE` students."""
    cells = pd.concat([_add_drift_and_year(part) for part in parts], ignore_index=True)
    if cells["students"].sum() < MIN_GROUP_SIZE:
        return None
    programme_sizes = cells.groupby("programme")["students"].sum().sort_values(ascending=False, kind="stable")
    programmes = select_large_groups(programme_sizes, _MAX_PROGRAMMES)
    years = select_large_groups(cells.groupby("year")["students"].sum(), _MAX_YEAR)
    return HeadcountForecast(
        total=_forecast_group("All students", cells, "total_drift"),
        by_programme=_forecast_breakdown(cells, "programme", programmes),
        by_year=_forecast_breakdown(cells, "year", years),
        is_drift_measured=all(part.drift for part in parts),
    )


def select_large_groups(sizes: pd.Series, max_groups: int) -> list[str]:
    """Return the first `max_groups` named groups of `sizes` that are not small, and whose remainder is not either."""
    selected = sizes[(sizes >= MIN_GROUP_SIZE) & (sizes.index != "")].head(max_groups)
    if len(selected) and 0 < sizes.sum() - selected.sum() < MIN_GROUP_SIZE:
        selected = selected.drop(selected.idxmin())
    return selected.index.tolist()


def _add_drift_and_year(part: RiskSums) -> pd.DataFrame:
    def format_year(checkpoint: str) -> str:
        if not checkpoint.startswith("term:"):
            return ""
        year = min(_MAX_YEAR, math.ceil(convert_to_stage(checkpoint) / part.terms_per_year))
        return f"Year {year}{' and later' * (year == _MAX_YEAR)}"

    # To first order, a shift in log-odds moves each risk by the shift times that risk's variance.
    drift, cells = part.drift or DEFAULT_DRIFT, part.cells
    return cells.assign(
        year=cells["checkpoint"].map(format_year),
        total_drift=drift.total * cells["variance"],
        group_drift=drift.group * cells["variance"],
    )


def _forecast_breakdown(cells: pd.DataFrame, column: str, names: list[str]) -> list[GroupForecast]:
    groups = [(name, cells[cells[column] == name]) for name in names]
    groups.append((POOLED_GROUP_NAME, cells[~cells[column].isin(names)]))
    forecasts = [_forecast_group(name, group, "group_drift") for name, group in groups if len(group)]
    return forecasts if len(forecasts) > 1 else []


def _forecast_group(name: str, cells: pd.DataFrame, drift_column: str) -> GroupForecast:
    student_count = int(cells["students"].sum())
    expected = student_count - float(cells["risk"].sum())
    margin = math.hypot(Z_95 * math.sqrt(cells["variance"].sum()), cells[drift_column].sum())
    retained = Estimate(value=expected, low=max(0, expected - margin), high=min(student_count, expected + margin))
    return GroupForecast(name=name, student_count=student_count, retained=retained)
