"""Are we improving: retention curves by intake, programme and group."""

from functools import partial

import pandas as pd

from ...evaluation.statistics.estimates import Estimate
from ...scoring.summaries.results import RetentionBreakdown, RetentionChange, RetentionCurve, RetentionSummary
from ..charts.overview import plot_retention_curves
from .content import NO_VALUE, Exhibit, Panel, View

QUESTION = "Are we improving?"
_MAX_DRAWN_CURVES = 7
_MAX_TABLE_YEARS = 3


def build_retention_panel(retention: RetentionSummary, source_name: str) -> Panel:
    """Return the panel of `retention`, which was computed from the cohort `source_name`."""
    views = [
        _build_view(retention, breakdown, is_by_intake=index == 0)
        for index, breakdown in enumerate(retention.breakdowns)
    ]
    notes = [
        "Retained means enrolled in every main term so far, or graduated. A student counts only for the terms that "
        "they have reached (Kaplan-Meier). A dash marks a term that is not reached yet, or a count under 10. "
        f"Source: “{source_name}”."
    ]
    time_text = _format_term(retention.comparison_term, retention.terms_per_year).lower()
    if (change := retention.change) is None:
        answer = f"Not enough to judge: a trend needs two intakes in order, each on record {time_text}."
        return Panel(QUESTION, answer, value_caption="Not enough to judge", views=views, notes=notes)
    verdict = "Yes" if change.difference.low > 0 else "No" if change.difference.high < 0 else "No clear change"
    return Panel(
        QUESTION,
        f"{verdict}: {change.latest.value:.0%} of intake {retention.latest_intake} were retained {time_text}, against "
        f"{change.earlier.value:.0%} of the intakes before it.",
        value=f"{change.latest.value:.0%}",
        value_caption=f"retained {time_text}; {change.earlier.value:.0%} before",
        views=views,
        notes=notes,
    )


def _format_term(term: int, terms_per_year: int) -> str:
    years, remainder = divmod(term - 1, terms_per_year)
    return f"In term {term}" if remainder else "After a year" if years == 1 else f"After {years} years"


def _build_view(retention: RetentionSummary, breakdown: RetentionBreakdown, *, is_by_intake: bool) -> View:
    curves, terms_per_year = breakdown.curves, retention.terms_per_year
    columns = [(breakdown.title, [curve.name for curve in curves])]
    columns.append(("Students", [f"{curve.student_count:,}" for curve in curves]))
    has_changes = any(curve.change for curve in curves)
    later_terms = [year * terms_per_year + 1 for year in range(2, _MAX_TABLE_YEARS + 1)]
    for term in [retention.comparison_term, *([] if has_changes else later_terms)]:
        if any(term in curve.points for curve in curves):
            columns.append((_format_term(term, terms_per_year), [_format_point(curve, term) for curve in curves]))
    if has_changes:
        columns.append((f"Intake {retention.latest_intake}", [_format_change(curve.change) for curve in curves]))
    drawn_curves = curves[:_MAX_DRAWN_CURVES]
    plot = partial(plot_retention_curves, drawn_curves, is_ordered=is_by_intake)
    subject = breakdown.title[:1].lower() + breakdown.title[1:] if breakdown.title[1:].islower() else breakdown.title
    exhibits = [
        Exhibit(f"Share retained, by {subject}", plot=plot, curves=drawn_curves),
        Exhibit(f"The figures, by {subject}", pd.DataFrame(dict(columns))),
    ]
    notes = ["Up or down marks a difference from the group's earlier intakes that is beyond chance (95% interval)."]
    return View(f"By {subject}", exhibits, notes * has_changes)


def _format_point(curve: RetentionCurve, term: int) -> str:
    point: Estimate | None = curve.points.get(term)
    return f"{point.value:.0%}" if point else NO_VALUE


def _format_change(change: RetentionChange | None) -> str:
    if change is None:
        return NO_VALUE
    direction = "up" if change.difference.low > 0 else "down" if change.difference.high < 0 else ""
    return f"{change.latest.value:.0%}" + f", {direction} from {change.earlier.value:.0%}" * bool(direction)
