"""Charts of model performance on the holdout set."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from ...dataset.layout.checkpoint import format_checkpoint
from ...evaluation.results import ConfusionMatrix, EvaluationReport, LearnerResult, ModelResult
from ...evaluation.statistics.estimates import Estimate
from ...model_file.model_card import ModelCard
from ..class_labels import format_class_labels
from ..suppression import HIDDEN, select_hidden_confusion_cells
from ..tables.aggregates import compute_threshold_confusion
from .style import (
    BLUE,
    GRADE_LINE_STYLE,
    GREY,
    LOGISTIC_LINE_STYLE,
    PROPORTION_AXIS,
    REFERENCE_LINE_STYLE,
    RULE_LINE_STYLE,
    SEQUENTIAL_SCALE,
    STACK_LINE_STYLE,
    LineStyle,
    build_row_axis,
    compute_chart_height,
    create_figure,
    plot_heatmap,
    wrap_plotly_label,
)


def list_styled_results(evaluation: EvaluationReport) -> list[tuple[ModelResult, LineStyle]]:
    """Return the items of `evaluation.model_results`, each with its line style."""
    results = (evaluation.stack, evaluation.grade_sorting, evaluation.logistic, evaluation.one_column)
    styles = (STACK_LINE_STYLE, GRADE_LINE_STYLE, LOGISTIC_LINE_STYLE, RULE_LINE_STYLE)
    return [(result, style) for result, style in zip(results, styles, strict=True) if result]


def build_error_bars(estimates: Sequence[Estimate]) -> dict[str, object]:
    above, below = zip(
        *((max(0, estimate.high - estimate.value), max(0, estimate.value - estimate.low)) for estimate in estimates),
        strict=True,
    )
    return {"array": above, "arrayminus": below, "thickness": 1.2, "width": 3}


def _plot_confusion_matrix(
    counts: np.ndarray, true_labels: Sequence[str], predicted_labels: Sequence[str], *, as_rates: bool, suppress: bool
) -> go.Figure:
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    text_format, display_values = ("{:.0%}", rates) if as_rates else ("{:,.0f}", counts)
    hidden = select_hidden_confusion_cells(counts) & suppress
    return plot_heatmap(
        # A hidden cell's colour would reveal its rate.
        np.where(hidden, 0, rates),
        predicted_labels,
        true_labels,
        text_format,
        SEQUENTIAL_SCALE | {"zmax": 1},
        display_values=np.where(hidden, np.nan, display_values),
        missing_text=HIDDEN,
        row_height=max(28, 160 // len(counts)),
    )


def plot_threshold_confusion_matrix(card: ModelCard, threshold: float, *, as_rates: bool, suppress: bool) -> go.Figure:
    """Return the binary confusion matrix at a risk of `threshold` percent. `suppress` hides small counts."""
    counts, true_labels = compute_threshold_confusion(card, threshold), [card.outcome_verb.capitalize(), "Did not"]
    return _plot_confusion_matrix(counts, true_labels, ["Flagged", "Not flagged"], as_rates=as_rates, suppress=suppress)


def plot_class_confusion_matrix(
    card: ModelCard, confusion: ConfusionMatrix, *, as_rates: bool, suppress: bool
) -> go.Figure:
    """Return the confusion matrix of all classes. `suppress` hides small counts."""
    labels = list(format_class_labels(card).values())
    figure = _plot_confusion_matrix(np.array(confusion), labels, labels, as_rates=as_rates, suppress=suppress)
    return figure.update_xaxes(title="Predicted").update_yaxes(title="Actual")


def _build_curve_traces(card: ModelCard, *, precision: bool) -> list[go.Scatter]:
    evaluation, lines = card.evaluation, []
    for result, line in list_styled_results(evaluation):
        true_positives, false_positives = (
            np.array(result.threshold_counts.true_positives),
            np.array(result.threshold_counts.false_positives),
        )
        recall = true_positives / max(1, evaluation.test_at_risk)
        if precision:
            x, y = recall[1:], true_positives[1:] / (true_positives + false_positives)[1:]
        else:
            x, y = false_positives / max(1, evaluation.test_rows - evaluation.test_at_risk), recall
        lines.append(go.Scatter(x=x.tolist(), y=y.tolist(), mode="lines", name=result.name, line=line))
    return lines


def _build_chance_trace(y: Sequence[float]) -> go.Scatter:
    return go.Scatter(x=[0, 1], y=y, mode="lines", line=REFERENCE_LINE_STYLE, name="Chance", hoverinfo="skip")


def plot_roc_curve(card: ModelCard) -> go.Figure:
    return create_figure(
        [*_build_curve_traces(card, precision=False), _build_chance_trace([0, 1])],
        380,
        xaxis=PROPORTION_AXIS | {"title": "Other students flagged"},
        yaxis=PROPORTION_AXIS | {"title": "At-risk students reached"},
    )


def plot_precision_recall_curve(card: ModelCard) -> go.Figure:
    base_rate = card.evaluation.test_at_risk / card.evaluation.test_rows
    return create_figure(
        [*_build_curve_traces(card, precision=True), _build_chance_trace([base_rate, base_rate])],
        380,
        xaxis=PROPORTION_AXIS | {"title": "At-risk students reached"},
        yaxis=PROPORTION_AXIS | {"title": "Flagged students who were at risk"},
    )


def plot_learner_log_losses(card: ModelCard) -> go.Figure:
    learners = sorted(card.evaluation.learners, key=lambda learner: learner.scores.log_loss.value)
    results: list[ModelResult | LearnerResult] = [card.evaluation.stack, *learners]
    losses = [result.scores.log_loss for result in results]
    trace = go.Scatter(
        x=[loss.value for loss in losses],
        y=list(range(len(losses))),
        mode="markers",
        marker={"size": 12, "color": [BLUE] + [GREY] * len(learners)},
        error_x=build_error_bars(losses) | {"color": GREY},
        hovertemplate="%{x:.4f}<extra></extra>",
    )
    axes = {
        "xaxis": {"title": "Log-loss (lower is better)"},
        "yaxis": build_row_axis(wrap_plotly_label(result.name) for result in results),
    }
    return create_figure([trace], compute_chart_height(len(results), 34), **axes)


def plot_auc_series(
    tick_labels: Sequence[str], series: Sequence[tuple[str, LineStyle, Sequence[Estimate | None]]]
) -> go.Figure:
    """Each of `series` is a name, a style and an AUC or None for each tick. The first is drawn with its intervals."""
    lines = []
    for model_index, (name, line, aucs) in enumerate(series):
        auc_by_tick = {tick: auc for tick, auc in enumerate(aucs) if auc}
        lines.append(
            go.Scatter(
                x=list(auc_by_tick),
                y=[auc.value for auc in auc_by_tick.values()],
                error_y=build_error_bars(list(auc_by_tick.values())) if auc_by_tick and model_index == 0 else None,
                mode="lines+markers",
                name=name,
                line=line,
            )
        )
    axis = {"tickvals": list(range(len(tick_labels))), "ticktext": tick_labels, "range": [-0.4, len(tick_labels) - 0.6]}
    return create_figure(lines, xaxis=axis | {"zeroline": False}, yaxis={"title": "AUC (0.5 is chance, 1 is perfect)"})


def plot_auc_by_checkpoint(series: Sequence[ModelCard]) -> go.Figure:
    tick_labels = [
        f"{format_checkpoint(card.layout.checkpoint).capitalize()}<br>"
        f"{card.evaluation.test_at_risk:,} at risk still here"
        for card in series
    ]
    lines: dict[str, tuple[LineStyle, list[Estimate | None]]] = {}
    for tick, card in enumerate(series):
        for result, style in list_styled_results(card.evaluation):
            aucs = lines.setdefault(result.name, (style, [None] * len(series)))[1]
            aucs[tick] = result.scores.auc if card.evaluation.has_enough_samples else None
    return plot_auc_series(tick_labels, [(name, *line) for name, line in lines.items()])


def plot_backtest(card: ModelCard) -> go.Figure:
    evaluation, steps = card.evaluation, card.evaluation.analyses.backtest or ()
    aucs: list[list[Estimate | None]] = [
        [step.aucs[index] if step.aucs else None for step in steps] for index in range(3)
    ]
    if evaluation.grade_sorting:
        aucs.insert(1, [step.grade_auc for step in steps])
    lines = [
        (result.name, style, line_aucs)
        for (result, style), line_aucs in zip(list_styled_results(evaluation), aucs, strict=True)
    ]
    return plot_auc_series([wrap_plotly_label(step.intake) for step in steps], lines)
