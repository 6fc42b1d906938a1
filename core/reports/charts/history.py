"""Charts across published lists."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import plotly.graph_objects as go

from ...outreach.timeline import EventKind, TimelineEvent
from ...scoring.bands import Band
from ..formatting import format_risk
from .style import AMBER, BAND_COLOURS, GREEN, GREY, PINK, create_figure

BAND_SYMBOLS = {"High": "triangle-up", "Medium": "diamond", "Low": "triangle-down"}
_MAX_TICKS = 6
_MAX_DATE_TICKS = 4
_MAX_LARGE_MARKERS = 15
_EVENT_ROW_HEIGHT = 0.18
_EVENT_MARKERS = {
    EventKind.ALERT: {"color": AMBER, "symbol": "x", "size": 10},
    EventKind.CONTACT: {"color": GREEN, "symbol": "circle", "size": 10},
    EventKind.REFERRAL: {"color": PINK, "symbol": "square", "size": 9},
}


def build_date_axis(dates: Sequence[date]) -> dict[str, Any]:
    """Return an axis indexed by position, since two lists can share a date."""
    indices = list(range(len(dates) - 1, -1, -(1 + (len(dates) - 1) // _MAX_TICKS)))
    date_format = "%d %b" if len({day.year for day in dates}) == 1 else "%d %b %Y"
    return {
        "tickvals": indices,
        "ticktext": [dates[index].strftime(date_format) for index in indices],
        "showgrid": False,
        "zeroline": False,
    }


def plot_timeline(history: Sequence[tuple[date, float, Band]], events: Sequence[TimelineEvent]) -> go.Figure:
    """Return the risk on each list over a date axis, above a row of markers for each other kind of `events`."""
    dates, risks, bands = zip(*history, strict=True)
    line = go.Scatter(
        x=dates,
        y=risks,
        mode="lines+markers",
        line_color=GREY,
        marker={
            "color": [BAND_COLOURS[band] for band in bands],
            "symbol": [BAND_SYMBOLS[band] for band in bands],
            "size": 12 if len(dates) <= _MAX_LARGE_MARKERS else 7,
        },
        text=[f"{day:%d %b %Y}: {band}, {format_risk(risk)}" for day, risk, band in history],
        hoverinfo="text",
    )
    traces, all_dates, ticks = [line], [*dates], {0.0: "0%", 0.5: "50%", 1.0: "100%"}
    for kind, marker in _EVENT_MARKERS.items():
        if days := [event.day for event in events if event.kind is kind and not event.is_retracted]:
            position = min(ticks) - _EVENT_ROW_HEIGHT
            ticks[position] = f"{kind}s"
            all_dates += days
            texts = [f"{kind}, {day:%d %b %Y}" for day in days]
            y = [position] * len(days)
            traces.append(go.Scatter(x=days, y=y, mode="markers", marker=marker, text=texts, hoverinfo="text"))
    # Explicit ticks, since Plotly divides a span of a few days into hours.
    first_day, day_count = min(all_dates), (max(all_dates) - min(all_dates)).days
    tick_days = [first_day + timedelta(offset) for offset in range(0, day_count + 1, 1 + day_count // _MAX_DATE_TICKS)]
    padding = timedelta(1 + day_count // 30)
    return create_figure(
        traces,
        150 + 22 * len(traces),
        showlegend=False,
        xaxis={
            "tickvals": tick_days,
            "tickformat": "%d %b" if day_count < 365 else "%b %Y",
            "range": [first_day - padding, max(all_dates) + padding],
        },
        yaxis={
            "tickvals": [*ticks],
            "ticktext": [*ticks.values()],
            "range": [min(ticks) - 0.1, 1.1],
            "zeroline": False,
        },
    )
