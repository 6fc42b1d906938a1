"""One student's charts: the waterfall of their feature contributions, and their terms."""

from collections.abc import Sequence

import plotly.graph_objects as go

from ...scoring.contributions import FeatureContribution
from ...scoring.records.student_record import StudentRecord
from ..formatting import format_risk
from .style import (
    BLUE,
    DECREASE_COLOUR,
    GREY,
    INCREASE_COLOUR,
    SKY,
    build_row_axis,
    compute_chart_height,
    create_figure,
    escape_plotly_label,
)

_MAX_TERM_TICKS = 4
# Plotly's legend ignores a marker's `opacity`.
_PALE_SKY = "rgba(86, 180, 233, 0.35)"


def plot_waterfall(contributions: Sequence[FeatureContribution], baseline_risk: float, risk: float) -> go.Figure:
    labels = [
        f"{escape_plotly_label(contribution.label)}<br><b>{escape_plotly_label(contribution.value, 32)}</b> "
        f"· typical {escape_plotly_label(contribution.typical, 32)}"
        if contribution.value
        else contribution.label
        for contribution in contributions
    ]
    bars = go.Waterfall(
        orientation="h",
        measure=["absolute", *["relative"] * len(contributions), "total"],
        x=[100 * baseline_risk, *(100 * contribution.contribution for contribution in contributions), 0],
        y=list(range(len(contributions) + 2)),
        text=[
            format_risk(baseline_risk),
            *(f"{100 * contribution.contribution:+.1f}" for contribution in contributions),
            format_risk(risk),
        ],
        textposition="outside",
        cliponaxis=False,
        increasing={"marker": {"color": INCREASE_COLOUR}},
        decreasing={"marker": {"color": DECREASE_COLOUR}},
        totals={"marker": {"color": GREY}},
        connector={"line": {"color": GREY, "width": 1}},
        hoverinfo="skip",
    )
    return create_figure(
        [bars],
        compute_chart_height(len(contributions) + 2, 38),
        xaxis={"title": "Risk, in percentage points"},
        yaxis=build_row_axis(["A typical student", *labels, "<b>This student</b>"]),
        margin={"l": 8, "r": 60, "t": 8, "b": 8},
    )


def plot_terms(record: StudentRecord) -> go.Figure | None:
    """Return the grade in each term above the credits, each beside the programme's, or None without either."""
    terms, noun = record.terms, record.credit_label
    means = [*map(record.get_programme_means, terms)]
    has_earned = any(term.earned is not None for term in terms)
    labels = [escape_plotly_label(term.label, 16) for term in terms]
    grade_lines = (
        (record.grade_label, [term.grade for term in terms], {"color": BLUE, "width": 3}),
        ("Programme", [mean.grade for mean in means], {"color": GREY, "dash": "dash"}),
    )
    credit_bars = (
        (f"{noun} taken", [term.attempted for term in terms], {"color": _PALE_SKY if has_earned else SKY}),
        ("Passed", [term.earned for term in terms], {"color": SKY}),
    )
    mean_credits = [mean.earned if has_earned else mean.attempted for mean in means]
    grade_traces = [
        go.Scatter(name=name, y=values, line=style, mode="lines+markers", connectgaps=True)
        for name, values, style in grade_lines
    ]
    credit_traces = [
        *(go.Bar(name=name, y=values, marker=style) for name, values, style in credit_bars),
        go.Scatter(name="Programme", y=mean_credits, line=grade_lines[1][2], mode="lines+markers", connectgaps=True),
    ]
    panels = [
        (title, shown_traces)
        for title, traces in ((noun, credit_traces), (record.grade_label, grade_traces))
        if (shown_traces := [trace for trace in traces if any(value is not None for value in trace.y)])
    ]
    if not panels:
        return None
    axes, legend_names = {}, set()
    for index, (title, traces) in enumerate(panels):
        suffix = "2" * index
        domain = [(0, 0.4), (0.5, 1)][index] if len(panels) > 1 else (0, 1)
        axes[f"yaxis{suffix}"] = {"title": title, "domain": domain, "rangemode": "tozero"}
        for trace in traces:
            trace.update(yaxis=f"y{suffix}", customdata=labels, showlegend=trace.name not in legend_names)
            trace.update(x=[*range(len(terms))], hovertemplate="%{customdata}: %{y}")
            legend_names.add(trace.name)
    ticks = [*range(len(terms) - 1, -1, -(1 + (len(terms) - 1) // _MAX_TERM_TICKS))]
    return create_figure(
        [trace for _, traces in reversed(panels) for trace in traces],
        70 + 115 * len(panels),
        barmode="overlay",
        xaxis={"tickvals": ticks, "ticktext": [labels[index] for index in ticks], "zeroline": False},
        **axes,
    )
