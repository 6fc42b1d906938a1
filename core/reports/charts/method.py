"""Charts of ensemble selection, SMOTE and network training."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from ...evaluation.analyses.results import SmoteProjection
from ...evaluation.comparison.learners import Comparison
from ...model_file.model_card import ModelCard
from ...modeling.learners.neural.network import EpochMetrics
from ..class_labels import format_class_labels
from .style import (
    AMBER,
    BLUE,
    GREEN,
    PINK,
    PROPORTION_AXIS,
    RED,
    REFERENCE_LINE_STYLE,
    SKY,
    build_vertical_line,
    create_figure,
    escape_plotly_label,
)

_OTHER_COLOURS = (BLUE, GREEN, SKY, AMBER, PINK)
_DASHES = ("dash", "dot", "dashdot")


def plot_score_by_k(card: ModelCard) -> go.Figure:
    ensembles, uses_log_loss = card.evaluation.by_k, card.recipe.selection_metric == "log-loss"
    attribute = "log_loss" if uses_log_loss else "balanced_score"
    cv_scores = [getattr(ensemble.cv_metrics, attribute) for ensemble in ensembles]
    selection_scores = [ensemble.selection_score for ensemble in ensembles if ensemble.selection_score is not None]
    series = [
        (cv_scores, "Cross-validated" if selection_scores else "Cross-validated, which chooses K", BLUE, "solid"),
        ([getattr(ensemble.holdout_metrics, attribute) for ensemble in ensembles], "Held out", AMBER, "dash"),
    ]
    if selection_scores:
        series.append((selection_scores, "With minority recall and stability, which chooses K", GREEN, "dot"))
    lines = [
        go.Scatter(
            x=[ensemble.k for ensemble in ensembles],
            y=scores,
            mode="lines+markers",
            name=name,
            line={"color": colour, "dash": dash},
            marker={"size": [15 if ensemble.is_selected else 7 for ensemble in ensembles]},
            hovertemplate="%{y:.4f}",
        )
        for scores, name, colour, dash in series
    ]
    axis_title = "Log-loss (lower is better)" if uses_log_loss else "Mean of five measures"
    return create_figure(
        lines, 280, xaxis={"title": "Learners in the stack (K)", "dtick": 1}, yaxis={"title": axis_title}
    )


def plot_smote_projection(card: ModelCard, projection: SmoteProjection, *, after: bool) -> go.Figure:
    max_count = max(count for cells in projection.after for *_, count in cells)
    traces = []
    for index, (name, cells) in enumerate(
        zip(card.classes, projection.after if after else projection.before, strict=True)
    ):
        x, y, counts = np.transpose(cells)
        # Offset each class within a grid cell, so that markers do not overlap.
        angle = 2 * np.pi * index / len(card.classes)
        colour = RED if name == card.at_risk[0] else _OTHER_COLOURS[index % len(_OTHER_COLOURS)]
        traces.append(
            go.Scatter(
                x=(x + 0.2 * np.cos(angle)).round(2).tolist(),
                y=(y + 0.2 * np.sin(angle)).round(2).tolist(),
                customdata=counts.tolist(),
                mode="markers",
                name=f"{escape_plotly_label(format_class_labels(card)[name], 20)} ({counts.sum():,})",
                marker={
                    "size": (3 + 13 * np.sqrt(counts / max_count)).round(1).tolist(),
                    "color": colour,
                    "opacity": 0.6,
                    "line": {"width": 0},
                },
                hovertemplate=f"%{{customdata:,}} {card.row_unit}s<extra></extra>",
            )
        )
    xaxis, yaxis = (
        {
            "title": f"Component {number} ({share:.0%} of the spread)",
            "showticklabels": False,
            "showgrid": False,
            "zeroline": False,
        }
        for number, share in enumerate(projection.explained_variance_ratio, 1)
    )
    return create_figure(traces, 400, xaxis=xaxis, yaxis=yaxis)


def plot_training_curves(epochs: Sequence[EpochMetrics], metric: str) -> go.Figure:
    """Return the training and validation curves of `metric`, which is "loss" or "accuracy"."""
    lines = [
        go.Scatter(
            x=list(range(1, len(epochs) + 1)),
            y=[round(getattr(epoch, attribute), 4) for epoch in epochs],
            mode="lines",
            name=name,
            line={"color": colour, "dash": dash},
        )
        for attribute, name, colour, dash in (
            (metric, "Training", BLUE, "solid"),
            (f"validation_{metric}", "Validation", AMBER, "dash"),
        )
    ]
    best_epoch = 1 + int(np.argmin([epoch.validation_loss for epoch in epochs]))
    return create_figure(
        lines,
        260,
        xaxis={"title": "Epoch"},
        yaxis={"title": metric.capitalize()},
        shapes=[build_vertical_line(best_epoch)],
    )


def plot_learner_roc_curves(card: ModelCard, comparison: Comparison) -> go.Figure:
    positive_count, negative_count = (
        card.evaluation.test_at_risk,
        card.evaluation.test_rows - card.evaluation.test_at_risk,
    )
    colours = (AMBER, GREEN, PINK, SKY, RED)
    lines = [
        go.Scatter(
            x=np.divide(learner.threshold_counts.false_positives, max(1, negative_count)).round(4).tolist(),
            y=np.divide(learner.threshold_counts.true_positives, max(1, positive_count)).round(4).tolist(),
            mode="lines",
            name=escape_plotly_label(learner.name),
            line={"color": colours[index % len(colours)], "dash": _DASHES[index % len(_DASHES)]}
            if index
            else {"color": BLUE, "width": 3},
        )
        for index, learner in enumerate(comparison.learners)
    ]
    return create_figure(
        [
            *lines,
            go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line=REFERENCE_LINE_STYLE, name="Chance", hoverinfo="skip"),
        ],
        400,
        xaxis=PROPORTION_AXIS | {"title": "Other students flagged"},
        yaxis=PROPORTION_AXIS | {"title": "At-risk students reached"},
        legend={"orientation": "v"},
    )
