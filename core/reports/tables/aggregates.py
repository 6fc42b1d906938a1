"""Aggregates of list counts and evaluation results, for pages and reports."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...dataset.layout.schema import THEME_LABELS, ColumnSpec, Theme
from ...model_file.model_card import ModelCard
from ...population import RowUnit
from ...scoring.bands import BANDS, MIN_BAND_SAMPLE_SIZE, Band, Bands
from ...scoring.reasons.themes import REASON_THEME_LABELS
from .. import suppression

HIDDEN_COLUMN = "Not shown"
_POOLED_ROW = "All others"
_MAX_GROUPS = 12


def count_by_band(group_counts: pd.DataFrame) -> pd.Series:
    return group_counts.groupby("band")["students"].sum().reindex(BANDS, fill_value=0)


def pivot_band_counts(group_counts: pd.DataFrame, group: str) -> pd.DataFrame:
    """Return a row for each group and a column for each band, in descending order of High students."""
    counts = group_counts.groupby([group, "band"])["students"].sum().unstack(fill_value=0)
    return counts.reindex(columns=BANDS, fill_value=0).sort_values(list(BANDS), ascending=False)


def count_by_programme(group_counts: pd.DataFrame, *, suppress: bool = False) -> pd.DataFrame:
    """Return band counts by programme, with small ones pooled; empty if no programme can be named.

    `suppress` moves hidden cells to `HIDDEN_COLUMN`.
    """
    counts = pivot_band_counts(group_counts, "programme")
    if not any(counts.index):
        return counts.iloc[:0]
    counts = _pool_small_groups(counts).rename(index={"": "Not recorded"})
    hidden_bands = suppression.select_hidden_counts(count_by_band(group_counts).tolist())
    return _suppress_cells(counts, hidden_bands) if suppress else counts


def count_by_theme(group_counts: pd.DataFrame, *, suppress: bool = False) -> pd.DataFrame:
    """Return High and Medium counts by leading reason. `suppress` is as in `count_by_programme`."""
    counts = (
        pivot_band_counts(group_counts[group_counts["band"] != "Low"], "lead_theme")
        .rename(index=REASON_THEME_LABELS)
        .drop(columns="Low")
    )
    if not suppress:
        return counts
    hidden_bands = suppression.select_hidden_counts(count_by_band(group_counts).tolist())[:2]
    # The table's sum, less the band that is shown, would be the band that is hidden.
    if hidden_bands.sum() == 1:
        return counts.iloc[:0]
    return _suppress_cells(_pool_small_groups(counts), hidden_bands)


def _pool_small_groups(counts: pd.DataFrame) -> pd.DataFrame:
    named_groups = suppression.select_named_groups(counts.sum(axis=1), _MAX_GROUPS)
    if len(named_groups) in (0, len(counts)):
        return counts.loc[named_groups]
    return pd.concat([counts.loc[named_groups], counts.drop(named_groups).sum().to_frame(_POOLED_ROW).T])


def _suppress_cells(counts: pd.DataFrame, hidden_bands: np.ndarray) -> pd.DataFrame:
    hidden = suppression.select_hidden_cells(counts.to_numpy(), hidden_bands)
    visible_counts = counts.mask(hidden, 0)
    if hidden.any():
        visible_counts[HIDDEN_COLUMN] = counts.where(hidden, 0).sum(axis=1)
    # The order of the true counts would rank the hidden ones.
    visible_counts = visible_counts.sort_index().sort_values(
        list(visible_counts.columns), ascending=False, kind="stable"
    )
    return visible_counts.sort_index(key=lambda names: names == _POOLED_ROW, kind="stable")


def format_band_totals(counts: Mapping[Band, int], *, suppress: bool = True) -> dict[Band, str]:
    """Return each band's count as text."""
    texts = suppression.format_partition([counts[band] for band in BANDS], suppress=suppress)
    return dict(zip(BANDS, texts, strict=True))


def select_visible_bands(counts: Mapping[Band, int], *, suppress: bool) -> dict[Band, int]:
    """Return `counts` without the bands that `suppress` hides."""
    hidden = suppression.select_hidden_counts([counts[band] for band in BANDS])
    return {band: counts[band] for band, is_hidden in zip(BANDS, hidden, strict=True) if not (suppress and is_hidden)}


def format_band_sizes(bands: Bands) -> dict[Band, str]:
    """Return, as suppressed text, each band's number of held-out students."""
    return format_band_totals({band: bands.outcome_counts[band].student_count for band in BANDS})


def format_band_outcomes(bands: Bands) -> dict[Band, str]:
    """Return, as suppressed text, how many of each band's held-out students were at risk."""
    rates = {
        band: (bands.outcome_counts[band].at_risk_count, bands.outcome_counts[band].student_count) for band in BANDS
    }
    sizes = select_visible_bands({band: size for band, (_, size) in rates.items()}, suppress=True)
    visible_rates = [rates[band] if sizes.get(band, 0) >= MIN_BAND_SAMPLE_SIZE else None for band in BANDS]
    overall = sum(count for count, _ in rates.values()), sum(size for _, size in rates.values())
    hidden = suppression.select_hidden_rates(visible_rates, overall)

    def format_outcome(at_risk_count: int, student_count: int, is_hidden: bool) -> str:
        if student_count < MIN_BAND_SAMPLE_SIZE:
            return "too few to judge"
        if not is_hidden:
            return f"{at_risk_count:,} ({at_risk_count / student_count:.0%})"
        if suppression.can_show_rate(at_risk_count, student_count):
            return suppression.HIDDEN
        return (
            suppression.SMALL_COUNT
            if at_risk_count < student_count - at_risk_count
            else f"all but {suppression.SMALL_COUNT}"
        )

    return {band: format_outcome(*rates[band], is_hidden) for band, is_hidden in zip(BANDS, hidden, strict=True)}


def describe_band_record(bands: Bands, band: Band, verb: str, unit: RowUnit = "student", *, suppress: bool) -> str:
    """Return a sentence on what became of the held-out students in `band`."""
    if not suppress or bands.outcome_counts[band].student_count < MIN_BAND_SAMPLE_SIZE:
        return bands.format_outcomes(band, verb, unit)
    outcome = format_band_outcomes(bands)[band]
    if suppression.HIDDEN in (outcome, size := format_band_sizes(bands)[band]):
        return "Its past record is hidden, since it would reveal a small count."
    return f"Of {size} past {unit}s in this band, {outcome} {verb}."


def list_thresholds(card: ModelCard) -> list[float]:
    """Return the thresholds, in percent, that have stored counts: the whole numbers, and the model's own for High."""
    return sorted({*map(float, range(101)), card.bands.high_percent})


def compute_threshold_confusion(card: ModelCard, threshold: float) -> np.ndarray:
    """Return the holdout counts [[TP, FN], [FP, TN]] when a risk of `threshold` percent or more is flagged.

    `threshold` is one of `list_thresholds`.
    """
    evaluation, counts = card.evaluation, card.evaluation.counts_by_percent
    if threshold == card.bands.high_percent:
        high = card.bands.outcome_counts["High"]
        flagged = np.array([high.at_risk_count, high.student_count - high.at_risk_count])
    else:
        flagged = np.array([counts.true_positives[int(threshold)], counts.false_positives[int(threshold)]])
    totals = np.array([evaluation.test_at_risk, evaluation.test_rows - evaluation.test_at_risk])
    return np.column_stack([flagged, totals - flagged])


def get_theme(column: ColumnSpec) -> Theme:
    return "background" if column.is_background else column.theme


def compute_feature_importance(card: ModelCard) -> pd.DataFrame:
    """Return each feature's `position`, `label`, `theme` and mean absolute SHAP value in `points`, largest first."""
    rows = [
        (position, column.title, THEME_LABELS[get_theme(column)], 100 * card.evaluation.importance.get(column.name, 0))
        for position, column in enumerate(card.feature_columns)
    ]
    table = pd.DataFrame(rows, columns=["position", "label", "theme", "points"])
    return table.sort_values("points", ascending=False, kind="stable")


def compute_theme_importance(card: ModelCard) -> pd.Series:
    return compute_feature_importance(card).groupby("theme")["points"].sum().sort_values(ascending=False)
