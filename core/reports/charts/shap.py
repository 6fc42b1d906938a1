"""Charts of per-student SHAP values for a sample of the holdout set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...dataset.layout.schema import ColumnSpec
from ...dataset.values.yes_no import find_truth_values
from ...evaluation.predictions import ShapSample
from ...ingestion.parsers.normalization import normalize_category
from ...model_file.model_card import ModelCard
from ...modeling.preprocessing.encoder import convert_to_numbers
from ..class_labels import format_class_labels
from ..tables.aggregates import compute_feature_importance, compute_theme_importance
from .style import (
    DECREASE_COLOUR,
    DIVERGING_SCALE,
    GREY,
    INCREASE_COLOUR,
    THEME_COLOURS,
    build_row_axis,
    compute_chart_height,
    create_figure,
    escape_plotly_label,
)

_MAX_FEATURES = 15
_MAX_STUDENTS = 300


@dataclass(frozen=True, eq=False)
class ShapPlotData:
    """`shap_values` is students × features, in percentage points of `target`: the risk or one class's probability."""

    card: ModelCard
    sample: ShapSample
    shap_values: np.ndarray
    target: str

    @classmethod
    def from_sample(
        cls,
        card: ModelCard,
        sample: ShapSample,
        outcome: str | None = None,
        programme: str | None = None,
        *,
        subsample: bool = True,
    ) -> Self:
        """Return the data. `subsample` limits the number of students, for charts with a row for each feature."""
        rows = np.flatnonzero(sample.programmes == programme) if programme else np.arange(len(sample))
        sample = sample.take(rows[:: max(1, -(-len(rows) // _MAX_STUDENTS)) if subsample else 1])
        class_mask = np.array(card.classes) == outcome if outcome else card.is_at_risk
        return cls(
            card,
            sample,
            100 * sample.class_contributions @ class_mask,
            f"the chance of {escape_plotly_label(format_class_labels(card)[outcome])}" if outcome else "risk",
        )

    @property
    def value_axis(self) -> dict[str, object]:
        return {"title": f"Effect on {self.target}, in points", "zeroline": True}

    @cached_property
    def top_features(self) -> pd.DataFrame:
        """The features with the largest mean absolute SHAP values, grouped by theme, most important theme first."""
        table = (
            compute_feature_importance(self.card)
            .sort_values("position")
            .assign(points=np.abs(self.shap_values).mean(axis=0))
        )
        theme_ranks = {theme: rank for rank, theme in enumerate(compute_theme_importance(self.card).index)}
        return table.nlargest(_MAX_FEATURES, "points").sort_values(
            "theme", key=lambda themes: themes.map(theme_ranks), kind="stable"
        )

    @property
    def feature_axis(self) -> dict[str, object]:
        return build_row_axis(
            f"{escape_plotly_label(row.label, 40)} <i>· {row.theme}</i>" for row in self.top_features.itertuples()
        )

    def select_top_features(self, matrix: np.ndarray) -> np.ndarray:
        """Return the columns of `matrix` for `top_features`, transposed to a row for each feature."""
        return matrix[:, self.top_features["position"].to_numpy()].T


def plot_beeswarm(plot_data: ShapPlotData) -> go.Figure:
    """Return a beeswarm plot, with a marker for each student and feature."""
    values = plot_data.sample.values
    ranks = np.column_stack([_rank_values(plot_data.card.layout.get_column(name), values[name]) for name in values])
    shap_values, percentiles, display_values = map(
        plot_data.select_top_features, (plot_data.shap_values, ranks, plot_data.sample.display_values)
    )
    y_positions = np.array(
        [row + _compute_swarm_offsets(values, np.ptp(shap_values)) for row, values in enumerate(shap_values)]
    )
    colour_scale = {"colorscale": [DECREASE_COLOUR, "#c9c2b6", INCREASE_COLOUR], "cmin": 0, "cmax": 100}
    colour_scale["colorbar"] = {
        "title": "Student's value",
        "tickvals": [5, 95],
        "ticktext": ["Low, or no", "High, or yes"],
        "thickness": 10,
        "len": 0.5,
    }
    traces = (
        go.Scatter(
            x=shap_values[mask].round(2).tolist(),
            y=y_positions[mask].round(2).tolist(),
            customdata=[escape_plotly_label(text) for text in display_values[mask]],
            mode="markers",
            marker={"size": 5, "opacity": 0.75} | colouring,
            hovertemplate="%{customdata}: %{x:+.1f} points<extra></extra>",
        )
        for mask, colouring in (
            (percentiles < 0, {"color": GREY}),
            (percentiles >= 0, {"color": percentiles[percentiles >= 0], **colour_scale}),
        )
    )
    return create_figure(
        traces,
        compute_chart_height(len(shap_values), 34),
        showlegend=False,
        xaxis=plot_data.value_axis,
        yaxis=plot_data.feature_axis,
    )


def _rank_values(column: ColumnSpec, series: pd.Series) -> np.ndarray:
    """Return each value's rank, from 0 for the lowest to 100 for the highest, or -1 if it is missing or unordered."""
    if column.kind == "category" and not column.letter_grades:
        names = [normalize_category(column.get_value_name(value)) for value in series.cat.categories]
        truth_values = find_truth_values(names)
        ranks = [100 * truth_values[name] if name in truth_values else -1 for name in names]
        return np.array([*ranks, -1])[series.array.codes]
    # Rescaled, because the mean rank of a value that most students share is near the middle.
    mean_ranks = pd.Series(convert_to_numbers(series)).rank()
    span = mean_ranks.max() - mean_ranks.min()
    scaled = 100 * (mean_ranks - mean_ranks.min()) / span if span > 0 else 0 * mean_ranks + 50
    return scaled.fillna(-1).to_numpy().astype(int)


def _compute_swarm_offsets(values: np.ndarray, span: float) -> np.ndarray:
    """Return vertical offsets that stack markers of similar value, alternately above and below the row."""
    bins = np.round(100 * values / max(span, 1e-9))
    order = np.argsort(bins, kind="stable")
    rank_in_bin = np.empty(len(values))
    rank_in_bin[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    offsets = np.ceil(rank_in_bin / 2) * np.where(rank_in_bin % 2, 1, -1)
    return 0.38 * offsets / max(np.abs(offsets).max(), 8)


def plot_violins(plot_data: ShapPlotData) -> go.Figure:
    traces = [
        go.Violin(
            x=shap_values.round(2).tolist(),
            y0=row,
            orientation="h",
            width=0.9,
            points=False,
            spanmode="hard",
            line={"color": THEME_COLOURS[theme], "width": 1},
            hoverinfo="skip",
        )
        for row, (shap_values, theme) in enumerate(
            zip(plot_data.select_top_features(plot_data.shap_values), plot_data.top_features["theme"], strict=True)
        )
    ]
    return create_figure(
        traces,
        compute_chart_height(len(traces), 34),
        showlegend=False,
        xaxis=plot_data.value_axis,
        yaxis=plot_data.feature_axis,
    )


def plot_student_heatmap(plot_data: ShapPlotData) -> go.Figure:
    """Return a heatmap with a column for each student, in ascending order of total SHAP value."""
    shap_values = plot_data.select_top_features(plot_data.shap_values[np.argsort(plot_data.shap_values.sum(axis=1))])
    limit = max(np.quantile(np.abs(shap_values), 0.98), 0.1)
    trace = go.Heatmap(
        DIVERGING_SCALE | {"zmin": -limit, "zmax": limit},
        z=shap_values.round(1).tolist(),
        colorbar={"title": "Points", "thickness": 10, "len": 0.5},
        ygap=2,
        hovertemplate="%{z:+.1f} points<extra></extra>",
    )
    x_axis = {"title": f"Students, in rising order of {plot_data.target}", "showticklabels": False, "zeroline": False}
    return create_figure(
        [trace], compute_chart_height(len(shap_values), 30), xaxis=x_axis, yaxis=plot_data.feature_axis
    )
