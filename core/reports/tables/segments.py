"""A rolling model's results by stage and by as-of time, as display tables.

They need no suppression by role: a figure exists only with 20 people on each side, and no total is shown.
"""

from collections.abc import Callable, Sequence

import pandas as pd

from ...evaluation.rolling.results import Segment, SegmentMetrics
from ...model_file.model_card import ModelCard
from ..formatting import format_estimate, format_proportion
from ..suppression import format_count

_NOT_ENOUGH = "not enough to judge"

type _Formatters = dict[str, Callable[[SegmentMetrics], str]]


def _get_ranking_formatters(card: ModelCard) -> _Formatters:
    formatters: _Formatters = {"AUC": lambda metrics: format_estimate(metrics.auc)}
    if baseline := card.evaluation.grade_sorting:
        formatters[baseline.name] = lambda metrics: format_estimate(metrics.grade_auc) if metrics.grade_auc else ""
        formatters["The model is"] = lambda metrics: metrics.verdict or ""
    return formatters


def _get_calibration_formatters(card: ModelCard) -> _Formatters:
    return {
        "Mean risk": lambda metrics: f"{metrics.mean_risk:.0%}",
        f"Share who {card.outcome_verb}": lambda metrics: format_proportion(metrics.observed_rate),
    }


def _build_table(title: str, segments: Sequence[Segment], formatters: _Formatters) -> pd.DataFrame:
    rows = []
    for segment in segments:
        metrics = segment.metrics
        cells = [format_cell(metrics) for format_cell in formatters.values()] if metrics else [_NOT_ENOUGH]
        cells += [""] * (len(formatters) - len(cells))
        rows.append([format_segment_name(segment), format_count(segment.student_count), *cells])
    return pd.DataFrame(rows, columns=[title, "Students", *formatters])


def format_segment_name(segment: Segment) -> str:
    return segment.name.removeprefix("the ").replace("week of", "Week of", 1)


def build_stage_table(card: ModelCard, *, ranking: bool = True, calibration: bool = True) -> pd.DataFrame:
    """Return a row for each stage, with the selected groups of columns. It has no rows for a fixed checkpoint."""
    formatters = _get_ranking_formatters(card) if ranking else {}
    formatters |= _get_calibration_formatters(card) if calibration else {}
    return _build_table("Stage", card.evaluation.rolling.by_stage if card.evaluation.rolling else (), formatters)


def list_backtest_segments(card: ModelCard) -> list[Segment]:
    """Return the results of the backtest analysis, if it has run, and then those of the holdout set's as-of times."""
    evaluation = card.evaluation
    return [*(evaluation.analyses.time_backtest or ()), *(evaluation.rolling.by_time if evaluation.rolling else ())]


def build_time_table(card: ModelCard) -> pd.DataFrame:
    formatters = _get_ranking_formatters(card) | _get_calibration_formatters(card)
    return _build_table("As of", list_backtest_segments(card), formatters)
