"""Charts of feature importance and of univariate associations with the outcome."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...evaluation.analyses.results import RfeResult
from ...model_file.model_card import ModelCard
from ..class_labels import format_class_labels
from ..tables.aggregates import compute_feature_importance, compute_theme_importance
from .style import (
    DECREASE_COLOUR,
    DIVERGING_SCALE,
    INCREASE_COLOUR,
    THEME_COLOURS,
    build_row_axis,
    compute_chart_height,
    create_figure,
    escape_plotly_label,
    plot_heatmap,
)

_MAX_FEATURES = 15
_IMPORTANCE_AXIS_TITLE = "Average effect on a student's risk, in points"


def plot_theme_importance(card: ModelCard) -> go.Figure:
    totals = compute_theme_importance(card)
    bars = go.Bar(
        x=totals.tolist(),
        y=list(range(len(totals))),
        orientation="h",
        marker_color=[THEME_COLOURS[theme] for theme in totals.index],
        hovertemplate="%{x:.1f} points<extra></extra>",
    )
    return create_figure(
        [bars],
        compute_chart_height(len(totals), 34),
        xaxis={"title": "Its inputs' effects, summed"},
        yaxis=build_row_axis(totals.index),
    )


def plot_feature_importance(card: ModelCard) -> go.Figure:
    top_features = compute_feature_importance(card).head(_MAX_FEATURES).reset_index(drop=True)
    bars = (
        go.Bar(
            x=rows["points"].tolist(),
            y=rows.index.tolist(),
            orientation="h",
            name=theme,
            width=0.8,
            marker_color=THEME_COLOURS[theme],
            hovertemplate="%{x:.1f} points",
        )
        for theme, rows in top_features.groupby("theme", sort=False)
    )
    axes = {
        "xaxis": {"title": _IMPORTANCE_AXIS_TITLE},
        "yaxis": build_row_axis(escape_plotly_label(label, 40) for label in top_features["label"]),
    }
    return create_figure(bars, compute_chart_height(len(top_features)) + 30, barmode="overlay", showlegend=True, **axes)


def plot_class_importance(card: ModelCard) -> go.Figure:
    top_features = compute_feature_importance(card).head(_MAX_FEATURES)
    importances = 100 * np.array(
        [card.evaluation.class_importance[card.feature_names[index]] for index in top_features["position"]]
    )
    return plot_heatmap(importances, format_class_labels(card).values(), top_features["label"], "{:.1f}")


def plot_correlations(card: ModelCard) -> go.Figure:
    analysis = card.evaluation.univariate
    names = [
        *(card.layout.get_column(name).title for name in analysis.correlation_features),
        card.outcome_verb.capitalize(),
    ]
    row_labels = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    columns = [str(number) for number in range(1, len(names) + 1)]
    return plot_heatmap(
        np.array(analysis.correlations, float),
        columns,
        row_labels,
        "{:z.2f}",
        DIVERGING_SCALE | {"zmin": -1, "zmax": 1},
    )


def plot_programme_themes(programmes: pd.DataFrame) -> go.Figure:
    shares = programmes.drop(columns="students").rename(columns={"risk": "Mean risk"})
    names = [f"{name} ({student_count:,})" for name, student_count in programmes["students"].items()]
    return plot_heatmap(shares.to_numpy(), shares.columns, names, "{:.0%}")


def plot_rfe_ranking(rfe: RfeResult) -> go.Figure:
    ranking = rfe.ranking
    bars = (
        go.Bar(
            x=[feature.value for feature in ranking if (feature.value > 0) == is_positive],
            y=[index for index, feature in enumerate(ranking) if (feature.value > 0) == is_positive],
            orientation="h",
            name=f"Goes with {'higher' if is_positive else 'lower'} risk",
            width=0.8,
            marker_color=INCREASE_COLOUR if is_positive else DECREASE_COLOUR,
            hovertemplate="%{x:+.2f}<extra></extra>",
        )
        for is_positive in (True, False)
    )
    axes = {
        "xaxis": {"title": "Log-odds for one standard deviation"},
        "yaxis": build_row_axis(_format_rfe_labels(rfe)),
    }
    return create_figure(bars, compute_chart_height(len(ranking), 22), barmode="overlay", **axes)


def plot_multiclass_rfe_ranking(card: ModelCard, rfe: RfeResult) -> go.Figure:
    """Return a heatmap of each class's coefficient for the features that a multiclass RFE selects."""
    heatmap = go.Heatmap(
        z=[feature.class_values for feature in rfe.ranking],
        colorscale=DIVERGING_SCALE["colorscale"],
        zmid=0,
        texttemplate="%{z:+.2f}",
        hovertemplate="%{z:+.2f}<extra></extra>",
        showscale=False,
    )
    class_labels = [escape_plotly_label(label, 24) for label in format_class_labels(card).values()]
    xaxis = {
        "title": "Log-odds for one standard deviation",
        "tickvals": list(range(len(class_labels))),
        "ticktext": class_labels,
        "side": "top",
    }
    yaxis = build_row_axis(_format_rfe_labels(rfe))
    return create_figure([heatmap], compute_chart_height(len(rfe.ranking), 22), xaxis=xaxis, yaxis=yaxis)


def _format_rfe_labels(rfe: RfeResult) -> list[str]:
    return [
        escape_plotly_label(feature.label, 56)
        + f" <i>· {feature.selected_fold_count}/{rfe.fold_count}</i>" * rfe.has_dropped_features
        for feature in rfe.ranking
    ]
