"""Shared chart layout, and colours that colour-blind readers can distinguish on light and dark themes."""

import html
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

BLUE, SKY, GREEN, AMBER, RED, PINK, GREY = ("#2b7bba", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#8c8c8c")
INCREASE_COLOUR, DECREASE_COLOUR = RED, BLUE
BAND_COLOURS = {"High": RED, "Medium": AMBER, "Low": BLUE}
BAND_GLYPHS = {"High": "▲", "Medium": "◆", "Low": "▼"}
THEME_COLOURS = {
    "Academic progress": BLUE,
    "Workload": AMBER,
    "Finance": GREEN,
    "Programme fit": PINK,
    "Engagement": SKY,
    "Other": RED,
    "Background": GREY,
}
type LineStyle = Mapping[str, object]
STACK_LINE_STYLE: LineStyle = {"color": BLUE, "width": 3}
GRADE_LINE_STYLE: LineStyle = {"color": RED, "dash": "longdash"}
LOGISTIC_LINE_STYLE: LineStyle = {"color": AMBER, "dash": "dash"}
RULE_LINE_STYLE: LineStyle = {"color": GREEN, "dash": "dot"}
REFERENCE_LINE_STYLE = {"color": GREY, "width": 1, "dash": "dash"}
# Light enough for dark text on every cell.
SEQUENTIAL_SCALE: dict[str, Any] = {"colorscale": ["#f1f6fb", "#5aa3dc"], "zmin": 0}
DIVERGING_SCALE: dict[str, Any] = {"colorscale": ["#4b97d2", "#f2eee8", "#ec7f2b"]}
PROPORTION_AXIS = {"tickformat": ".0%", "range": [-0.02, 1.02]}


def escape_plotly_label(text: str, max_length: int = 52) -> str:
    """Return `text` truncated to `max_length` and escaped, since Plotly interprets HTML tags in labels."""
    return html.escape(text if len(text) <= max_length else text[: max_length - 1] + "…", quote=False)


def wrap_plotly_label(text: str, width: int = 24) -> str:
    return "<br>".join(escape_plotly_label(line) for line in textwrap.wrap(text, width, max_lines=3, placeholder="…"))


def create_figure(traces: Iterable[Any], height: int = 340, **layout: Any) -> go.Figure:
    default_layout = {
        "height": height,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0, "traceorder": "normal"},
        "dragmode": False,
    }
    return go.Figure(list(traces), default_layout | layout)


def build_row_axis(labels: Iterable[str]) -> dict[str, Any]:
    """Return an axis that labels rows 0, 1, 2… from the top. It is positional, so equal labels are not merged."""
    texts = list(labels)
    return {
        "tickvals": list(range(len(texts))),
        "ticktext": texts,
        "range": [len(texts) - 0.4, -0.6],
        "showgrid": False,
        "zeroline": False,
    }


def build_vertical_line(x: float, axis: str = "x") -> dict[str, Any]:
    return {
        "type": "line",
        "xref": axis,
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": REFERENCE_LINE_STYLE,
    }


def plot_heatmap(
    values: np.ndarray,
    column_labels: Iterable[str],
    row_labels: Iterable[str],
    text_format: str,
    colour_scale: Mapping[str, Any] = SEQUENTIAL_SCALE,
    *,
    display_values: np.ndarray | None = None,
    missing_text: str = "",
    row_height: int = 28,
) -> go.Figure:
    """Return a heatmap of `values`, annotated with `display_values` (default: `values`); NaN is `missing_text`."""
    texts = [
        [missing_text if np.isnan(value) else text_format.format(value) for value in row]
        for row in (values if display_values is None else display_values)
    ]
    trace = go.Heatmap(
        {"zmax": np.nanmax(values, initial=1e-9), **colour_scale},
        z=values.tolist(),
        text=texts,
        texttemplate="%{text}",
        textfont={"size": min(18, row_height // 4 + 5), "color": "#101820"},
        showscale=False,
        hoverinfo="skip",
        xgap=2,
        ygap=2,
    )
    names = [wrap_plotly_label(name, 12) for name in column_labels]
    x_axis = {
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "side": "top",
        "tickangle": 0 if len(names) < 8 or max(map(len, names)) < 4 else None,
        "zeroline": False,
    }
    return create_figure(
        [trace],
        compute_chart_height(len(values), row_height),
        xaxis=x_axis,
        yaxis=build_row_axis(map(escape_plotly_label, row_labels)),
    )


def compute_chart_height(row_count: int, row_height: int = 26) -> int:
    return 90 + row_height * row_count
