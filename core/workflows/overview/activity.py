"""Collects what staff have done for the students on the current lists."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date

from ...reports.overview.outreach_panel import Activity, CaseCounts
from ...reports.tables.aggregates import select_visible_bands
from ...reports.text.outreach import summarize_outreach
from ...scoring.bands import Band
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.alerts.reader import count_alerts
from ...workspace.repositories.campaigns.experiments import list_experiments
from ...workspace.repositories.outreach_statistics import HISTORY_WINDOW, compute_outreach_statistics
from ...workspace.repositories.publications import Publication, list_active_publications
from ...workspace.repositories.referrals.statistics import compute_referral_statistics


def load_activity(
    session: WorkspaceSession, publication: Publication, band_counts: Mapping[Band, int], *, suppress: bool
) -> Activity:
    """Return the activity on all current lists, which have `band_counts`. The trend is of `publication`'s name."""
    statistics, contacts = compute_outreach_statistics(session), None
    is_high_hidden = statistics is None or "High" not in select_visible_bands(band_counts, suppress=suppress)
    if statistics and statistics.high_count and not is_high_hidden:
        contacts = summarize_outreach(**asdict(statistics), suppress=suppress)
    since = publication.as_of - HISTORY_WINDOW
    alerts = count_alerts(session, since, simulated=publication.simulated)
    history = list_active_publications(session, publication.list_name)
    return Activity(
        contacts=contacts,
        is_high_hidden=is_high_hidden,
        has_contacts=bool(statistics and statistics.attempted_count),
        alerts=CaseCounts(alerts.raised_count, alerts.closed_count, alerts.student_count, alerts.closed_student_count),
        referrals=_count_referrals(session, since),
        experiments=list_experiments(session),
        list_name=publication.list_name,
        band_history=[(item.as_of, item.band_counts) for item in reversed(history)],
    )


def _count_referrals(session: WorkspaceSession, since: date) -> CaseCounts | None:
    if (statistics := compute_referral_statistics(session, since, date.today())) is None:
        return None
    return CaseCounts(
        statistics.referral_count, statistics.closed_count, statistics.student_count, statistics.closed_student_count
    )
