"""The card of a student's timeline."""

from datetime import date

import streamlit as st

from core.outreach.alerts import ALERT_STATUS_LABELS, Alert, AlertStatus
from core.outreach.contact_log import EntryHistory
from core.outreach.referrals import STATUS_LABELS, Referral
from core.outreach.timeline import OfficeReply, RiskChange, TimelineEvent
from core.reports.charts.history import plot_timeline
from core.reports.formatting import format_risk
from core.reports.text.referrals import format_missing_recipient
from core.scoring.scored_student import ScoredStudent
from core.workflows.advising.student_profile import StudentProfile
from pages.components.common.messages import escape_markdown
from pages.components.common.widgets import format_band_badge, show_chart
from pages.components.referrals.details import format_status

from .entry_forms import show_entry

_MAX_RECENT_EVENTS = 8


def show_timeline(profile: StudentProfile) -> None:
    """Show the timeline, or nothing for a list that is not published."""
    if not (events := profile.timeline):
        return
    with st.card("Timeline", icon=":material/timeline:", height="content"):
        if len(profile.risk_history) > 1:
            show_chart(plot_timeline(profile.risk_history, events), "Their risk on each list, with the events below")
        for event in events[:_MAX_RECENT_EVENTS]:
            _show_event(event, profile.student)
        if earlier_events := events[_MAX_RECENT_EVENTS:]:
            with st.expander(f"{len(earlier_events):,} earlier", type="compact"):
                for event in earlier_events:
                    _show_event(event, profile.student)
        if profile.log == []:
            st.caption("No contact is logged yet.")


def _show_event(event: TimelineEvent, student: ScoredStudent) -> None:
    prefix = f"**{event.day:%d %b %Y}** ·"
    with st.container(gap=None):
        match event.subject:
            case RiskChange(risk, band, previous_risk):
                origin = "when first listed" if previous_risk is None else f"from {format_risk(previous_risk)}"
                st.markdown(f"{prefix} {format_band_badge(band)} Risk {format_risk(risk)}, {origin}")
            case Alert() as alert:
                colour = "orange" if alert.status is AlertStatus.OPEN else "gray"
                badge = f":{colour}-badge[:material/notifications: Alert, {ALERT_STATUS_LABELS[alert.status].lower()}]"
                st.markdown(f"{prefix} {badge} {escape_markdown(alert.title)}")
                if alert.note:
                    st.text(alert.note)
            case EntryHistory() as history:
                show_entry(history, student)
            case Referral() as referral:
                status = format_status(referral, date.today())
                st.markdown(f"{prefix} Referral to {escape_markdown(referral.office)} {status}")
                if referral.message:
                    st.text(referral.message)
                if referral.is_open and not referral.has_recipient:
                    st.caption(escape_markdown(format_missing_recipient(referral.office)))
            case OfficeReply(office, reply):
                summary = f"Reply from {office}: {STATUS_LABELS[reply.status].lower()} · {reply.author}"
                st.markdown(f"{prefix} {escape_markdown(summary)}")
                if reply.text:
                    st.text(reply.text)
