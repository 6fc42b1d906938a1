"""The reliability diagram: predicted probability against observed frequency."""

import plotly.graph_objects as go

from ...model_file.model_card import ModelCard
from ..calibration_bins import select_bins
from .performance import build_error_bars
from .style import AMBER, BLUE, PROPORTION_AXIS, REFERENCE_LINE_STYLE, create_figure, escape_plotly_label


def plot_reliability_diagram(card: ModelCard, outcome: str | None = None, *, suppress: bool = False) -> go.Figure:
    """Return the diagram for the class `outcome` or, if it is None, for the risk, above a histogram of the bin sizes.

    `suppress` merges bins that would reveal a small count.
    """
    evaluation = card.evaluation
    traces = [go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line=REFERENCE_LINE_STYLE, name="Perfect", hoverinfo="skip")]
    for name, report, colour, symbol in (
        ("Before calibration", evaluation.uncalibrated, BLUE, "circle"),
        ("After", evaluation.calibrated, AMBER, "diamond"),
    ):
        if report is None or not (bins := select_bins(card, report, outcome, suppress=suppress)):
            continue
        predicted, bin_sizes = (
            [calibration_bin.predicted for calibration_bin in bins],
            [calibration_bin.student_count for calibration_bin in bins],
        )
        name += " (in use)" * (report is evaluation.calibration)
        points = go.Scatter(
            x=predicted,
            y=[calibration_bin.observed.value for calibration_bin in bins],
            error_y=build_error_bars([calibration_bin.observed for calibration_bin in bins]),
            customdata=bin_sizes,
            mode="lines+markers",
            marker={"color": colour, "symbol": symbol, "size": 8},
            name=name,
            hovertemplate="Predicted %{x:.0%}, observed %{y:.0%}, among %{customdata:,} "
            f"{card.row_unit}s<extra></extra>",
        )
        histogram = go.Bar(
            x=[min(int(probability * 10), 9) / 10 + 0.05 for probability in predicted],
            y=bin_sizes,
            width=0.045,
            offset=0 if report is evaluation.calibrated else -0.045,
            yaxis="y2",
            # Two labels in one bin would overprint.
            text=bin_sizes if report is evaluation.calibration else None,
            constraintext="none",
            textposition="outside",
            textfont={"size": 9},
            cliponaxis=False,
            marker_color=colour,
            showlegend=False,
            hoverinfo="skip",
        )
        traces += [points, histogram]
    return create_figure(
        traces,
        430,
        xaxis=PROPORTION_AXIS | {"title": "Predicted chance" if outcome else "Predicted risk", "anchor": "y2"},
        yaxis=PROPORTION_AXIS
        | {
            "title": "Share who " + ("had this outcome" if outcome else escape_plotly_label(card.outcome_verb)),
            "domain": [0.27, 1],
        },
        yaxis2={
            "title": f"{card.row_unit.capitalize()}s",
            "domain": [0, 0.17],
            "showticklabels": False,
            "showgrid": False,
        },
    )
