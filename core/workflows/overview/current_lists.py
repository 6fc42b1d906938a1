"""Builds the overview of the current lists from stored aggregates. It reads no cohort and no model file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model_file.model_card import ModelCard
from ...reports import suppression
from ...reports.overview import attrition_panel, retention_panel
from ...reports.overview.content import Overview, Panel, View
from ...reports.overview.forecast_panel import PastForecast, build_forecast_panel, predicts_leaving
from ...reports.overview.outreach_panel import build_outreach_panel
from ...reports.overview.trust_panel import build_trust_panel
from ...reports.tables import aggregates
from ...scoring.bands import BANDS
from ...scoring.outcome_monitoring import assess_calibration
from ...scoring.summaries.results import ListSummary
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.models import load_card
from ...workspace.repositories.outcome_counts import load_band_outcomes
from ...workspace.repositories.publications import (
    Publication,
    list_active_publications,
    list_current_publications,
    list_notices,
)
from ...workspace.repositories.risk_lists.reader import StoredList, get_holdout_list, get_list
from ...workspace.repositories.risk_lists.student_detail import get_list_model_card
from ...workspace.repositories.risk_lists.summaries import count_listed_students, load_summary
from .activity import load_activity
from .forecast import forecast_lists

_RESCORE_HINT = "The current list was scored by an earlier version. This fills when the next list is published."
_RETENTION_HINT = "This fills from records with a row for each student and term, including those who left."
_GATEWAY_HINT = "This fills from records with a row for each student, term, course and grade, including those who left."


@dataclass(frozen=True, eq=False)
class _CurrentList:
    publication: Publication
    stored_list: StoredList
    card: ModelCard
    summary: ListSummary | None


def load_overview(session: WorkspaceSession, *, suppress: bool = False) -> Overview | None:
    """Return the overview, or None if no list is published.

    Small counts are hidden with `suppress`, and always from an actor who may not see students.
    """
    suppress = suppress or not session.actor.has_permission(Permission.VIEW_STUDENTS)
    with session.transaction(Permission.VIEW_AGGREGATES):
        if not (lists := _load_current_lists(session)):
            return None
        group_counts = count_listed_students(session, [item.stored_list.id for item in lists])
        band_counts = aggregates.count_by_band(group_counts).to_dict()
        student_count = sum(band_counts.values())
        band_views = attrition_panel.build_band_views(group_counts, _describe_bands(lists, suppress), suppress=suppress)
        activity = load_activity(session, lists[0].publication, band_counts, suppress=suppress)
        first_by_model = {item.stored_list.model_id: item for item in reversed(lists)}.values()
        cards = {item.publication.list_name: item.card for item in lists if item in first_by_model}
        notices = [
            f"{item.publication.list_name}. " * (len(lists) > 1) + finding.render(hints=False)
            for item in lists
            for finding in list_notices(session, item.stored_list.id)
        ]
        notices += [
            f"The list “{item.publication.list_name}” is out of date: its cohort's layout changed after it was scored."
            for item in lists
            if item.stored_list.is_stale
        ]
        panels = [
            _build_forecast_panel(session, lists, student_count, suppress),
            *_build_history_panels(session, lists, band_views),
            build_outreach_panel(activity, suppress=suppress),
            build_trust_panel(cards, suppress=suppress),
        ]
    high_text = aggregates.format_band_totals(band_counts, suppress=suppress)["High"]
    return Overview(
        headline=f"{'Some' if high_text == suppression.HIDDEN else high_text.capitalize()} of "
        f"{suppression.format_count(student_count, suppress=suppress)} students are at high risk",
        caption=_describe_lists(lists),
        notices=notices,
        is_simulated=any(item.stored_list.simulated for item in lists),
        is_suppressed=suppress,
        panels=panels,
    )


def _load_current_lists(session: WorkspaceSession) -> list[_CurrentList]:
    """Return the lists that predict leaving first, and otherwise the largest first."""
    lists = []
    for publication in list_current_publications(session):
        stored_list = get_list(session, publication.list_id)
        card, summary = load_card(session, stored_list.model_id), load_summary(session, stored_list.id)
        lists.append(_CurrentList(publication, stored_list, card, summary))
    return sorted(lists, key=lambda item: not predicts_leaving(item.card))


def _describe_lists(lists: Sequence[_CurrentList]) -> str:
    dates = [
        f"{item.publication.as_of:%d %B %Y}"
        + f" (records to {item.stored_list.as_of_time})" * bool(item.stored_list.as_of_time)
        for item in lists
    ]
    if len(lists) == 1:
        return f"Advisors are working from the list of {dates[0]}."
    names = "; ".join(f"{item.publication.list_name}, of {day}" for item, day in zip(lists, dates, strict=True))
    return f"Advisors are working from {len(lists)} lists: {names}. A student counts once, in their highest band."


def _describe_bands(lists: Sequence[_CurrentList], suppress: bool) -> list[str]:
    """Each list has its own cut-offs, so they are stated only for a single list."""
    if len(lists) > 1:
        return []
    bands, card = lists[0].stored_list.bands, lists[0].card
    return [
        f"{band}: {bands.format_rule(band)}. "
        + aggregates.describe_band_record(bands, band, card.outcome_verb, card.row_unit, suppress=suppress)
        for band in BANDS
    ]


def _get_outcome_key(card: ModelCard) -> tuple[str, int | None]:
    rule = card.layout.outcome and card.layout.outcome.persistence
    return card.outcome_verb, rule.years if rule else None


def _build_forecast_panel(
    session: WorkspaceSession, lists: Sequence[_CurrentList], student_count: int, suppress: bool
) -> Panel:
    first = lists[0]
    included = [item for item in lists if _get_outcome_key(item.card) == _get_outcome_key(first.card)]
    forecast = first.summary.forecast if first.summary else None
    # The stored forecast is of one list as it was scored. Other lists and erasures change who counts.
    if len(lists) > 1 or forecast is None or forecast.total.student_count != student_count:
        forecast = forecast_lists(session, {item.stored_list.id: item.card for item in included})
    omitted_names = [item.publication.list_name for item in lists if item not in included]
    past = _load_past_forecast(session, first.publication.list_name)
    return build_forecast_panel(forecast, first.card, past, omitted_names, suppress=suppress)


def _load_past_forecast(session: WorkspaceSession, list_name: str) -> PastForecast | None:
    """Return the latest publication whose outcomes have arrived, or else the latest that has any."""
    outcomes = load_band_outcomes(session)
    candidates = [item for item in list_active_publications(session, list_name) if item.id in outcomes]
    publication = min(candidates, key=lambda item: assess_calibration(outcomes[item.id]) == "too early", default=None)
    if publication is None:
        return None
    summary = load_summary(session, publication.list_id)
    total = summary.forecast.total if summary and summary.forecast else None
    verb = get_list_model_card(session, publication.list_id).outcome_verb
    return PastForecast(publication.as_of, verb, outcomes[publication.id], total)


def _iterate_summaries(session: WorkspaceSession, lists: Sequence[_CurrentList]) -> Iterator[tuple[str, ListSummary]]:
    """Yield cohort names and summaries. An export of current students lacks the leavers that training had."""
    for item in lists:
        if item.summary:
            yield item.stored_list.cohort_name, item.summary
        holdout_list = get_holdout_list(session, item.stored_list.model_id)
        is_comparable = holdout_list and holdout_list.simulated == item.stored_list.simulated
        if holdout_list and is_comparable and (summary := load_summary(session, holdout_list.id)):
            yield holdout_list.cohort_name, summary


def _build_history_panels(
    session: WorkspaceSession, lists: Sequence[_CurrentList], band_views: Sequence[View]
) -> tuple[Panel, Panel]:
    """Each panel is of one cohort, so that no student counts twice."""
    summaries, hint = list(_iterate_summaries(session, lists)), "" if lists[0].summary else _RESCORE_HINT
    retention_panels = (
        retention_panel.build_retention_panel(summary.retention, name)
        for name, summary in summaries
        if summary.retention
    )
    attrition_panels = (
        attrition_panel.build_attrition_panel(summary.gateway, name, band_views)
        for name, summary in summaries
        if summary.gateway
    )
    return (
        next(retention_panels, Panel(retention_panel.QUESTION, hint or _RETENTION_HINT)),
        next(attrition_panels, Panel(attrition_panel.QUESTION, hint or _GATEWAY_HINT, views=band_views)),
    )
