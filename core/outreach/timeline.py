"""One student's events in time order: changes of risk, alerts, contact log entries and referrals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from ..scoring.bands import Band
from .alerts import Alert
from .contact_log import EntryHistory
from .referrals import Referral, ReferralReply

# A smaller change since the last event shown is on the chart only, so that weekly lists do not bury the contacts.
_MIN_RISK_CHANGE = 0.1


class EventKind(StrEnum):
    RISK = "Risk"
    ALERT = "Alert"
    CONTACT = "Contact"
    LOG_ENTRY = "Log entry"
    REFERRAL = "Referral"
    REPLY = "Reply"


@dataclass(frozen=True)
class RiskChange:
    """`previous_risk` is that of the preceding `RiskChange`, and None on the student's first list."""

    risk: float
    band: Band
    previous_risk: float | None


@dataclass(frozen=True)
class OfficeReply:
    office: str
    reply: ReferralReply


@dataclass(frozen=True)
class TimelineEvent:
    """`created_at` orders the events of one `day`."""

    day: date
    created_at: datetime
    kind: EventKind
    subject: RiskChange | Alert | EntryHistory | Referral | OfficeReply

    @property
    def is_retracted(self) -> bool:
        return isinstance(self.subject, EntryHistory) and self.subject.entry.is_retracted


def build_timeline(
    risks: Sequence[tuple[date, float, Band]],
    alerts: Iterable[Alert],
    log: Iterable[EntryHistory],
    referrals: Iterable[Referral],
) -> list[TimelineEvent]:
    """Return the events, newest first. Of `risks`, oldest first, it has the first, new bands and large changes."""
    events, shown = [], None
    for day, risk, band in risks:
        if shown is None or band != shown.band or abs(risk - shown.risk) >= _MIN_RISK_CHANGE:
            shown = RiskChange(risk, band, shown.risk if shown else None)
            events.append(TimelineEvent(day, datetime.min, EventKind.RISK, shown))
    events += [TimelineEvent(alert.raised_on, alert.created_at, EventKind.ALERT, alert) for alert in alerts]
    for history in log:
        kind = EventKind.CONTACT if history.entry.kind == "contact" else EventKind.LOG_ENTRY
        events.append(TimelineEvent(history.entry.day, history.revisions[0].written_at_utc, kind, history))
    for referral in referrals:
        events.append(TimelineEvent(referral.sent_at_utc.date(), referral.sent_at_utc, EventKind.REFERRAL, referral))
        for reply in referral.replies:
            written_at, subject = reply.written_at_utc, OfficeReply(referral.office, reply)
            events.append(TimelineEvent(written_at.date(), written_at, EventKind.REPLY, subject))
    return sorted(events, key=lambda event: (event.day, event.created_at))[::-1]
