"""The recall-at-k chart: at-risk students reached for each list length."""

import numpy as np
import plotly.graph_objects as go

from ...evaluation.comparison.custom_rule import RuleEvaluation
from ...evaluation.statistics.estimates import RecallAtKCurve
from ...scoring.bands import MIN_BAND_SAMPLE_SIZE
from ..text.capacity import CapacityScenario
from .performance import list_styled_results
from .style import BLUE, GREY, PINK, REFERENCE_LINE_STYLE, build_vertical_line, create_figure

_MAX_COARSE_STEPS = 10


def _coarsen_curve(curve: RecallAtKCurve) -> RecallAtKCurve:
    row_count = curve.k_values[-1]
    step_count = min(_MAX_COARSE_STEPS, max(1, row_count // MIN_BAND_SAMPLE_SIZE))
    k_values = np.linspace(0, row_count, step_count + 1).round().tolist()
    estimates = [curve.interpolate(k) for k in k_values]
    return RecallAtKCurve(
        k_values=k_values,
        value=[round(estimate.value, 2) for estimate in estimates],
        low=[round(estimate.low, 2) for estimate in estimates],
        high=[round(estimate.high, 2) for estimate in estimates],
    )


def plot_recall_at_k(scenario: CapacityScenario, rule: RuleEvaluation | None, *, suppress: bool = False) -> go.Figure:
    """Return the chart. `suppress` draws it at steps too coarse to reveal individual students, and without tooltips."""
    evaluation, at_risk_count = scenario.card.evaluation, scenario.at_risk_count
    scale = scenario.student_count / evaluation.test_rows
    curves = [(result.name, result.recall_at_k, line) for result, line in list_styled_results(evaluation)]
    curves += [("Your rule, then at random", rule.recall_at_k, {"color": PINK, "dash": "dashdot"})] if rule else []
    if suppress:
        curves = [(name, _coarsen_curve(curve), line) for name, curve, line in curves]
    model_curve = curves[0][1]
    x = scale * np.array(model_curve.k_values)
    interval_trace = go.Scatter(
        x=[*x, *x[::-1]],
        y=(at_risk_count * np.array([*model_curve.high, *model_curve.low[::-1]])).tolist(),
        fill="toself",
        fillcolor=BLUE,
        opacity=0.18,
        mode="none",
        name="95% interval",
        hoverinfo="skip",
    )
    lines = [
        go.Scatter(
            x=(scale * np.array(curve.k_values)).tolist(),
            y=(at_risk_count * np.array(curve.value)).tolist(),
            mode="lines",
            name=name,
            line=line,
            hovertemplate="Contacting %{x:,.0f} reaches %{y:,.0f}",
        )
        for name, curve, line in curves
    ]
    random_baseline = go.Scatter(
        x=[0, scenario.student_count],
        y=[0, at_risk_count],
        mode="lines",
        name="At random",
        line=REFERENCE_LINE_STYLE,
        hoverinfo="skip",
    )
    return create_figure(
        [interval_trace, *lines, random_baseline],
        360,
        hovermode=False if suppress else "closest",
        xaxis={
            "title": f"Past {scenario.card.row_unit}s contacted, from the top",
            "range": [0, scenario.student_count],
        },
        yaxis={"title": "At-risk students reached", "rangemode": "tozero"},
        shapes=[build_vertical_line(scenario.contact_count) | {"line": {"color": GREY, "width": 2}}],
    )
