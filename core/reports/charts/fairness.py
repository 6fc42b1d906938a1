"""The chart of each group's rates against the overall rates."""

import plotly.graph_objects as go

from ...evaluation.fairness.audit import GroupMetrics, GroupResult
from ...evaluation.fairness.verdict import judge_fairness
from ...evaluation.statistics.estimates import Estimate, Proportion
from ...model_file.model_card import ModelCard
from ..text.fairness import suppress_fairness
from .performance import build_error_bars
from .style import (
    BLUE,
    RED,
    build_row_axis,
    build_vertical_line,
    compute_chart_height,
    create_figure,
    escape_plotly_label,
)

_PANELS = {
    "selection_rate": "Flagged",
    "false_negative_rate": "At risk,<br>and missed",
    "false_positive_rate": "Fine,<br>and flagged",
    "calibration": "Actual minus<br>predicted",
}


def _get_estimate(group: GroupResult, metric: str) -> Estimate | None:
    value = getattr(group, metric)
    return value.estimate if isinstance(value, Proportion) else value


def plot_group_rates(card: ModelCard, breakdown: GroupMetrics, *, suppress: bool = False) -> go.Figure:
    gaps = [gap for gap in judge_fairness(card.evaluation.fairness).gaps if gap.breakdown == breakdown]
    marks = {(gap.group.name, gap.disparity.metric) for gap in gaps}
    marks |= {(group.name, disparity.metric) for group in breakdown.groups for disparity in group.disparities}
    fairness = card.evaluation.fairness.copy_with(group_metrics=[breakdown])
    if suppress:
        fairness = suppress_fairness(fairness)
    groups = [group for group in fairness.group_metrics[0].groups if group.student_count]
    traces, axes, reference_lines = [], {}, []
    for panel, (metric, title) in enumerate(_PANELS.items()):
        suffix = str(panel + 1) if panel else ""
        estimates = {row: estimate for row, group in enumerate(groups) if (estimate := _get_estimate(group, metric))}
        # `Disparity.metric` is the field's stored key.
        key = GroupResult.get_stored_key(metric)
        disparity_mask = [(groups[row].name, key) in marks for row in estimates]
        traces.append(
            go.Scatter(
                x=[estimate.value for estimate in estimates.values()],
                y=list(estimates),
                xaxis=f"x{suffix}",
                error_x=build_error_bars(list(estimates.values())) | {"color": BLUE} if estimates else None,
                mode="markers",
                marker={
                    "size": 11,
                    "color": [RED if has_disparity else BLUE for has_disparity in disparity_mask],
                    "symbol": ["diamond" if has_disparity else "circle" for has_disparity in disparity_mask],
                },
                hovertemplate="%{x:.1%}<extra></extra>",
            )
        )
        axis = {"title": title, "domain": [panel * 0.27, panel * 0.27 + 0.18], "tickformat": ".0%"}
        axes[f"xaxis{suffix}"] = axis | {"rangemode": "tozero", "showgrid": True, "nticks": 4, "tickangle": 0}
        if overall := _get_estimate(fairness.overall, metric):
            reference_lines.append(build_vertical_line(overall.value, f"x{suffix}"))
    y_axis = build_row_axis(escape_plotly_label(group.name, 36) for group in groups)
    return create_figure(
        traces,
        compute_chart_height(len(groups), 32) + 16,
        yaxis=y_axis,
        shapes=reference_lines,
        showlegend=False,
        **axes,
    )
