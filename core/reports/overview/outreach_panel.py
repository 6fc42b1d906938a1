"""Is anyone acting: High students reached, alerts and referrals closed, and the results of experiments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import pandas as pd

from ...outreach.campaigns.results import ExperimentSummary
from ...scoring.bands import BANDS, Band
from ..charts.overview import plot_band_history
from ..suppression import HIDDEN, is_small
from ..tables.aggregates import select_visible_bands
from ..text.experiments import describe_experiment_result
from ..text.outreach import OutreachSummary
from .content import NO_VALUE, Exhibit, Metric, Panel, View

_QUESTION = "Is anyone acting?"
_MAX_EXPERIMENTS = 3
_MAX_TABLE_LISTS = 6


@dataclass(frozen=True)
class CaseCounts:
    """Alerts or referrals, and the students who have one and who have a closed one."""

    total_count: int
    closed_count: int
    student_count: int
    closed_student_count: int


@dataclass(frozen=True)
class Activity:
    """`contacts` is None if no student is High, or if `is_high_hidden`. `referrals` is None if they are hidden.

    `band_history` has the date and band counts of each publication of `list_name`, oldest first.
    """

    contacts: OutreachSummary | None
    is_high_hidden: bool
    has_contacts: bool
    alerts: CaseCounts
    referrals: CaseCounts | None
    experiments: Sequence[ExperimentSummary]
    list_name: str
    band_history: Sequence[tuple[date, Mapping[Band, int]]]


def build_outreach_panel(activity: Activity, *, suppress: bool) -> Panel:
    contacts, value, value_caption = activity.contacts, NO_VALUE, "No data yet"
    metrics = [
        _build_case_metric("Alerts closed", activity.alerts, "None raised: they need records", suppress=suppress),
        _build_case_metric("Referrals closed", activity.referrals, "None sent by advisors", suppress=suppress),
    ]
    if activity.is_high_hidden:
        answer, value_caption = "Too few students are in a band, so the contacts are hidden.", "Too few to show"
    elif contacts is None:
        answer, value_caption = "No student is High on the current lists.", "No student is High"
    elif not activity.has_contacts:
        answer = "No contact with a High student is logged yet. This fills as advisors log them on This week."
    else:
        is_hidden = contacts.reached_rate == HIDDEN
        value, value_caption = contacts.reached_rate, "of High students reached"
        rate_text = "" if is_hidden else f" ({contacts.reached_rate})"
        answer = f"Advisors have reached {contacts.reached_of_total} High students{rate_text}."
        if contacts.reached_of_total.startswith(HIDDEN):
            answer = "The number of High students reached is hidden, since it would reveal a small count."
        metrics[:0] = [
            Metric("Reached", contacts.reached_rate, contacts.reached_of_total),
            Metric("Days to reach", contacts.median_days, f"Median; {contacts.reached_within_week_count} in a week"),
            Metric("Not yet tried", contacts.unattempted_count, f"{contacts.no_reply_count} more have not replied"),
        ]
    details = [
        f"Experiment “{experiment.name}”. {describe_experiment_result(experiment)}"
        for experiment in sorted(activity.experiments, key=lambda item: item.result.effect is None)[:_MAX_EXPERIMENTS]
    ]
    notes = [
        "Contacts count from when each student was first listed High; alerts and referrals cover six months. "
        "Contacted students differ from the rest, so only an experiment shows an effect."
    ]
    if contacts and contacts.disagreement_count:
        notes.append(f"Advisors would put {contacts.disagreement_count} of the High students in a lower band.")
    return Panel(
        _QUESTION,
        answer,
        value,
        value_caption,
        details=details or ["To learn whether outreach works, run a campaign with a randomised control group."],
        metrics=metrics if any(metric.value != NO_VALUE for metric in metrics) else (),
        views=_build_trend_views(activity, suppress=suppress),
        notes=notes,
    )


def _build_case_metric(label: str, counts: CaseCounts | None, empty_caption: str, *, suppress: bool) -> Metric:
    if counts and not counts.total_count:
        return Metric(label, NO_VALUE, empty_caption)
    if counts is None or (suppress and is_small(counts.student_count)):
        return Metric(label, HIDDEN, "Too few students to show")
    parts = (
        counts.closed_student_count,
        counts.student_count - counts.closed_student_count,
        counts.total_count - counts.closed_count,
    )
    if suppress and any(map(is_small, parts)):
        return Metric(label, HIDDEN, f"of {counts.total_count:,}")
    rate = counts.closed_count / counts.total_count
    return Metric(label, f"{rate:.0%}", f"{counts.closed_count:,} of {counts.total_count:,}")


def _build_trend_views(activity: Activity, *, suppress: bool) -> list[View]:
    lists = [(day, select_visible_bands(counts, suppress=suppress)) for day, counts in activity.band_history]
    if len(lists) < 2:
        return []
    rows = [
        (f"{day:%d %B %Y}", *(f"{counts[band]:,}" if band in counts else HIDDEN for band in BANDS[:2]))
        for day, counts in lists[-_MAX_TABLE_LISTS:]
    ]
    table = pd.DataFrame(rows, columns=["List", *BANDS[:2]])
    title = f"High and Medium students on each published list ({activity.list_name})"
    return [View("Trend", [Exhibit(title, table, partial(plot_band_history, lists))])]
