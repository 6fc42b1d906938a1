"""One feature's observed at-risk rates and its SHAP dependence plot, which list a category's values in one order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...evaluation.statistics.binning import MISSING_BIN, POOLED_BIN
from ...ingestion.parsers.grades import parse_letter_grade
from ...model_file.model_card import ModelCard
from ..suppression import select_hidden_rates
from .performance import build_error_bars
from .shap import ShapPlotData
from .style import (
    BLUE,
    GREY,
    build_row_axis,
    build_vertical_line,
    compute_chart_height,
    create_figure,
    escape_plotly_label,
)

_MAX_UNPOOLED_VALUES = 3
_MAX_LABEL_LENGTH = 26
_MIN_GRADE_COUNT = 3
_MARKER = {"size": 6, "opacity": 0.55, "color": BLUE}


def _order_categories(names: Sequence[str]) -> list[str]:
    """Return grades from the best, and any other values in the order given, then the pooled and the missing ones."""
    values = [name for name in names if name not in (POOLED_BIN, MISSING_BIN)]
    points = {name: grade_points for name in values if not np.isnan(grade_points := parse_letter_grade(name))}
    if len(points) >= max(_MIN_GRADE_COUNT, len(values) / 2):
        values.sort(key=lambda name: (-points.get(name, -1), name))
    return [*values, *(name for name in (POOLED_BIN, MISSING_BIN) if name in names)]


def assign_category_rows(plot_data: ShapPlotData, feature_name: str) -> tuple[list[str], np.ndarray]:
    """Return the row labels of a categorical feature, and each student's row index.

    The rows are those of the stored rates. A pooled value gets a row of its own if its mean SHAP value is larger than
    any named value's, since the pool would hide the feature's strongest effect.
    """
    card, values = plot_data.card, plot_data.sample.values[feature_name]
    column, rate_names = card.layout.get_column(feature_name), _list_rate_names(card, feature_name)
    names = pd.Series([MISSING_BIN if pd.isna(value) else column.get_value_name(value) for value in values])
    shap_values = pd.Series(plot_data.shap_values[:, card.feature_names.index(feature_name)])
    effects = shap_values.groupby(names).mean().abs().drop(MISSING_BIN, errors="ignore")
    is_named = effects.index.isin(rate_names)
    is_stronger = effects > max(effects[is_named], default=0)
    unpooled = effects[is_stronger].nlargest(_MAX_UNPOOLED_VALUES).index.tolist()
    names = names.where(names.isin([*rate_names, *unpooled, MISSING_BIN]), POOLED_BIN)
    labels = _order_categories(list(dict.fromkeys([*rate_names, *unpooled, *names])))
    return labels, pd.Index(labels).get_indexer(names)


def _list_rate_names(card: ModelCard, feature_name: str) -> list[str]:
    return [rate.value for rate in card.evaluation.univariate.rates[feature_name]]


def plot_rates_by_value(
    card: ModelCard, feature_name: str, plot_data: ShapPlotData | None = None, *, suppress: bool = False
) -> go.Figure:
    """Return a bar chart of the at-risk rate by value. `suppress` omits rates that would reveal a small count.

    With `plot_data`, a category has the same rows as in `plot_dependence`.
    """
    evaluation = card.evaluation
    rates = evaluation.univariate.rates[feature_name]
    if suppress:
        counts = [(rate.at_risk.count, rate.at_risk.total) for rate in rates]
        hidden = select_hidden_rates(counts, (evaluation.test_at_risk, evaluation.test_rows))
        rates = tuple(rate for rate, is_hidden in zip(rates, hidden, strict=True) if not is_hidden)
    labels, rows = [rate.value for rate in rates], list(range(len(rates)))
    if card.layout.get_column(feature_name).kind == "category":
        labels = assign_category_rows(plot_data, feature_name)[0] if plot_data else _order_categories(labels)
        rows = [labels.index(rate.value) for rate in rates]
    estimates = [rate.at_risk.estimate for rate in rates]
    bars = go.Bar(
        x=[estimate.value for estimate in estimates],
        y=rows,
        orientation="h",
        width=0.8,
        marker_color=BLUE,
        error_x=build_error_bars(estimates) | {"color": GREY} if rates else None,
        customdata=[(rate.at_risk.count, rate.at_risk.total) for rate in rates],
        hovertemplate=f"%{{customdata[0]:,}} of %{{customdata[1]:,}} {card.row_unit}s<extra></extra>",
    )
    sizes = {row: f"{rate.at_risk.total:,}" for row, rate in zip(rows, rates, strict=True)}
    return create_figure(
        [bars],
        max(360, compute_chart_height(len(labels))),
        xaxis={"title": f"Share who {escape_plotly_label(card.outcome_verb)}", "tickformat": ".0%", "tickangle": 0},
        yaxis=build_row_axis(
            f"{escape_plotly_label(label, _MAX_LABEL_LENGTH)} ({sizes.get(row, 'few')})"
            for row, label in enumerate(labels)
        ),
        shapes=[build_vertical_line(evaluation.test_at_risk / evaluation.test_rows)],
    )


def plot_dependence(plot_data: ShapPlotData, feature_name: str) -> go.Figure:
    """Return a scatter plot of a feature's value against its SHAP value. Missing values have their own label."""
    card = plot_data.card
    column, feature_index = card.layout.get_column(feature_name), card.feature_names.index(feature_name)
    shap_values = plot_data.shap_values[:, feature_index].round(2)
    texts = np.array([*map(escape_plotly_label, plot_data.sample.display_values[:, feature_index])])
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(texts)).round(2)
    if column.kind == "category":
        labels, rows = assign_category_rows(plot_data, feature_name)
        return create_figure(
            [_build_markers(shap_values, rows + jitter, texts, "x")],
            max(360, compute_chart_height(len(labels))),
            xaxis=plot_data.value_axis | {"tickangle": 0},
            yaxis=build_row_axis(escape_plotly_label(label, _MAX_LABEL_LENGTH) for label in labels),
        )
    numbers = plot_data.sample.values[feature_name].to_numpy(float)
    if column.kind == "date":
        numbers = 1970 + numbers / 365.25
    is_missing = np.isnan(numbers)
    traces = [_build_markers(numbers[~is_missing], shap_values[~is_missing], texts[~is_missing], "y")]
    axes: dict[str, dict[str, object]] = {"xaxis": {"title": escape_plotly_label(column.title, 40)}}
    if is_missing.any():
        missing = _build_markers(jitter[is_missing], shap_values[is_missing], texts[is_missing], "y")
        traces.append(missing.update(xaxis="x2", marker_color=GREY))
        axes["xaxis"]["domain"] = [0, 0.78]
        axes["xaxis2"] = {
            "domain": [0.85, 1],
            "range": [-0.5, 0.5],
            "tickvals": [0],
            "ticktext": [MISSING_BIN.replace(" ", "<br>")],
            "zeroline": False,
        }
    return create_figure(traces, 360, showlegend=False, yaxis=plot_data.value_axis, **axes)


def _build_markers(x: np.ndarray, y: np.ndarray, texts: np.ndarray, shap_axis: str) -> go.Scatter:
    return go.Scatter(
        x=x.tolist(),
        y=y.tolist(),
        customdata=texts.tolist(),
        mode="markers",
        marker=_MARKER,
        hovertemplate=f"%{{customdata}}: %{{{shap_axis}:+.1f}} points<extra></extra>",
    )
