"""Charts of student counts by band, group and class, and of the forecast and retention."""

from collections.abc import Mapping, Sequence
from datetime import date

import pandas as pd
import plotly.graph_objects as go

from ...dataset.labels.labelling import Labels
from ...scoring.bands import BANDS, Band
from ...scoring.summaries.results import GroupForecast, RetentionCurve
from ..formatting import format_count_estimate, format_proportion
from .history import BAND_SYMBOLS, build_date_axis
from .style import (
    AMBER,
    BAND_COLOURS,
    BAND_GLYPHS,
    BLUE,
    GREEN,
    GREY,
    PINK,
    RED,
    SKY,
    build_row_axis,
    compute_chart_height,
    create_figure,
    escape_plotly_label,
)

_CURVE_COLOURS = (BLUE, AMBER, GREEN, PINK, RED, SKY, GREY)


def plot_bands_by_group(counts: pd.DataFrame) -> go.Figure:
    """`counts` has a row for each group and a column for each band, and may have one for suppressed cells."""
    bars = (
        go.Bar(
            x=band_counts.tolist(),
            y=list(range(len(counts))),
            orientation="h",
            name=f"{BAND_GLYPHS[band]} {band}" if band in BANDS else band,
            marker_color=BAND_COLOURS.get(band, GREY),
            text=[f"{count:,}" if count else "" for count in band_counts],
            textposition="inside",
            textangle=0,
            insidetextanchor="middle",
            hovertemplate="%{x:,} students",
        )
        for band, band_counts in counts.items()
    )
    return create_figure(
        bars,
        max(250, compute_chart_height(len(counts))),
        barmode="stack",
        xaxis={"title": "Students"},
        yaxis=build_row_axis(escape_plotly_label(name, 32) for name in counts.index),
        uniformtext={"mode": "hide", "minsize": 10},
    )


def plot_band_history(lists: Sequence[tuple[date, Mapping[Band, int]]]) -> go.Figure:
    """Return the High and Medium counts of `lists`, oldest first. Low is omitted, since it would flatten both lines.

    A missing band is drawn as a gap.
    """
    lines = (
        go.Scatter(
            x=list(range(len(lists))),
            y=[counts.get(band) for _, counts in lists],
            name=f"{BAND_GLYPHS[band]} {band}",
            mode="lines+markers",
            line_color=BAND_COLOURS[band],
            marker={"symbol": BAND_SYMBOLS[band], "size": 10},
            hovertemplate="%{y:,} students",
        )
        for band in BANDS[:2]
    )
    return create_figure(
        lines, 250, xaxis=build_date_axis([day for day, _ in lists]), yaxis={"title": "Students", "rangemode": "tozero"}
    )


def plot_group_forecasts(groups: Sequence[GroupForecast]) -> go.Figure:
    """Return each group's expected share with its interval, and the headcount on the right."""
    rows = list(range(len(groups)))
    shares = [group.retained.value / group.student_count for group in groups]
    points = go.Scatter(
        x=shares,
        y=rows,
        mode="markers",
        marker={"color": BLUE, "size": 10},
        error_x={
            "array": [(group.retained.high - group.retained.value) / group.student_count for group in groups],
            "arrayminus": [(group.retained.value - group.retained.low) / group.student_count for group in groups],
            "color": BLUE,
            "width": 0,
        },
        hovertemplate="%{x:.0%}<extra></extra>",
    )
    headcounts = (f"{format_count_estimate(group.retained)} of {group.student_count:,}" for group in groups)
    return create_figure(
        # Plotly draws an axis only if a trace uses it.
        [points, go.Scatter(yaxis="y2")],
        compute_chart_height(len(groups)) - 40,
        showlegend=False,
        xaxis={"tickformat": ".0%", "showgrid": True, "nticks": 5, "tickangle": 0},
        yaxis=build_row_axis(escape_plotly_label(group.name, 24) for group in groups),
        yaxis2=build_row_axis(headcounts) | {"overlaying": "y", "side": "right", "automargin": True},
    )


def plot_retention_curves(curves: Sequence[RetentionCurve], *, is_ordered: bool) -> go.Figure:
    """With `is_ordered`, the last curve is emphasised and earlier ones fade."""
    lines = []
    for index, curve in enumerate(curves):
        age, points = len(curves) - 1 - index, curve.points.values()
        colour = (BLUE if age else RED) if is_ordered else _CURVE_COLOURS[index % len(_CURVE_COLOURS)]
        lines.append(
            go.Scatter(
                x=[1, *curve.points],
                y=[1, *(point.value for point in points)],
                name=escape_plotly_label(curve.name, 24),
                mode="lines+markers",
                line={"color": colour, "width": 3 if is_ordered and not age else 2},
                marker={"symbol": index, "size": 7},
                opacity=max(0.45, 1.15 - 0.17 * age) if is_ordered and age else 1,
                text=["100%", *map(format_proportion, points)],
                hovertemplate="Term %{x}: %{text}",
            )
        )
    return create_figure(lines, 290, xaxis={"title": "Term of study", "dtick": 1}, yaxis={"tickformat": ".0%"})


def plot_class_balance(labels: Labels) -> go.Figure:
    counts = labels.outcomes.value_counts()
    names = [escape_plotly_label(name, 28) + " (at risk)" * (name in labels.at_risk) for name in counts.index]
    student_counts = [*counts.tolist(), int(labels.unlabelled.sum())]
    bars = go.Bar(
        x=student_counts,
        y=list(range(len(student_counts))),
        orientation="h",
        marker_color=[*(RED if name in labels.at_risk else BLUE for name in counts.index), GREY],
        texttemplate="%{x:,}",
        hoverinfo="skip",
    )
    return create_figure(
        [bars],
        compute_chart_height(len(student_counts), 36),
        xaxis={"title": f"{labels.count_population().unit.capitalize()}s"},
        yaxis=build_row_axis([*names, "Not known yet"]),
    )
