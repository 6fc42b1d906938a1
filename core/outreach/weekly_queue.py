"""Selects and orders the students that an advisor should contact this week."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from pydantic import Field

from ..scoring.bands import BANDS, Band
from ..serialization import FrozenModel
from .contact_log import EntryHistory
from .list_names import DEFAULT_LIST_NAME

FOLLOW_UP_DUE, NEWLY_HIGH, WORSENED = "Follow-up due", "Newly High", "Worsened"
OPEN_ALERT, RAISED_TO_HIGH = "Alert", "Raised to High"
NOT_YET_CONTACTED, DUE_AGAIN, NO_REPLY = "Not yet contacted", "Due another contact", "No reply yet"


class QueueSettings(FrozenModel):
    """The weekly capacity, the cooldown after a contact, and the risk increase that ends a cooldown early."""

    capacity: int = Field(default=20, ge=1, le=500)
    days_after_contact: int = Field(default=14, ge=1, le=365)
    days_after_no_reply: int = Field(default=7, ge=1, le=365)
    worsened_points: int = Field(default=10, ge=1, le=100)


class RiskScore(NamedTuple):
    risk: float
    band: Band
    list_name: str = DEFAULT_LIST_NAME
    is_dismissed: bool = False


class OpenAlerts(NamedTuple):
    """A student's open alerts. `last_entry_id` is that of the last entry, about anyone, before the newest of them."""

    last_entry_id: int
    has_instructor_alert: bool = False


class QueueCandidate(NamedTuple):
    """`log` is ordered oldest first."""

    student_key: str
    score: RiskScore
    log: Sequence[EntryHistory] = ()
    alerts: OpenAlerts | None = None


@dataclass(frozen=True)
class QueueItem:
    """`band` is the advisor's override, if any, and otherwise the model's band.

    `is_raised` is set if that override is High, and `is_newly_raised` until the first contact after it.
    """

    student_key: str
    score: RiskScore
    band: Band
    last_contact: EntryHistory | None = None
    follow_up_due: bool = False
    is_deferred: bool = False
    alerts: OpenAlerts | None = None
    is_raised: bool = False
    is_newly_raised: bool = False

    @property
    def has_instructor_alert(self) -> bool:
        return self.alerts is not None and self.alerts.has_instructor_alert

    @property
    def is_requested(self) -> bool:
        """Whether a person, and not a rule or the model, asked for the contact."""
        return self.follow_up_due or self.is_newly_raised or self.has_instructor_alert

    @property
    def is_flagged(self) -> bool:
        return self.band != "Low" or self.alerts is not None

    @property
    def is_eligible(self) -> bool:
        return (self.is_flagged or self.follow_up_due) and not self.is_deferred


@dataclass(frozen=True)
class QueuePlan:
    items: list[QueueItem]
    contacted_count: int
    waiting_count: int
    deferred_count: int


def build_queue(
    candidates: Iterable[QueueCandidate], settings: QueueSettings, capacity: int, today: date, extra_capacity: int = 0
) -> QueuePlan:
    """Return the students with a request or an alert, then High and Medium ones up to the week's remaining capacity.

    A due follow-up, an instructor's alert and a raise to High are included even beyond `capacity + extra_capacity`.
    So are the rules' alerts, up to `capacity` students at a time. These displace Medium students, but no High one.
    """
    monday = today - timedelta(days=today.weekday())
    items = [_build_item(candidate, settings, today) for candidate in candidates]
    # A student who is contacted and re-enters the queue within the week counts once against capacity.
    contacted_count = sum(
        not item.is_eligible for item in items if item.last_contact and item.last_contact.entry.day >= monday
    )
    eligible_items = sorted((item for item in items if item.is_eligible), key=_get_sort_key)
    other_items = [item for item in eligible_items if not item.is_requested]
    selected_keys = {item.student_key for item in eligible_items if item.is_requested}
    free_slots = max(0, capacity - contacted_count - len(selected_keys))
    selected_keys.update(item.student_key for item in other_items[:free_slots] if item.band == "High")
    selected_keys.update([item.student_key for item in other_items if item.alerts][:capacity])
    waiting_items = sorted(
        (item for item in other_items if item.student_key not in selected_keys), key=lambda item: not item.alerts
    )
    free_slots = max(0, capacity + extra_capacity - contacted_count - len(selected_keys))
    selected_keys.update(item.student_key for item in waiting_items[:free_slots])
    return QueuePlan(
        [item for item in eligible_items if item.student_key in selected_keys],
        contacted_count,
        len(eligible_items) - len(selected_keys),
        sum(item.is_flagged and item.is_deferred for item in items),
    )


def get_urgency_key(risk: float, band: Band, is_dismissed: bool = False) -> tuple[int, bool, float]:
    """Return a sort key that puts the most urgent first. The band leads, because each list has its own cut-offs.

    Dismissed students come last in their band: their risk is the highest, and outreach is least likely to change it.
    """
    return BANDS.index(band), is_dismissed, -risk


def _get_sort_key(item: QueueItem) -> tuple[bool, bool, int, bool, float, str]:
    """A person's judgement comes first, since the risk of such a student would put them last."""
    urgency = get_urgency_key(item.score.risk, item.band, item.score.is_dismissed)
    return not item.has_instructor_alert, not item.is_raised, *urgency, item.student_key


def _build_item(candidate: QueueCandidate, settings: QueueSettings, today: date) -> QueueItem:
    key, score, log, alerts = candidate
    band, last_contact, follow_up, snoozed_until = score.band, None, None, today
    is_raised = is_newly_raised = False
    for history in log:
        entry = history.entry
        if entry.is_retracted:
            continue
        if entry.kind == "snooze":
            # A snooze does not cover an alert that is raised after it.
            is_superseded = alerts is not None and history.id <= alerts.last_entry_id
            snoozed_until = today if is_superseded else entry.due_date or today
        elif entry.kind == "disagreement":
            # An override to a lower band expires once the risk has worsened since it was logged.
            is_worse = _has_worsened(_get_logged_score(history), score, settings)
            is_lower = BANDS.index(entry.band or score.band) > BANDS.index(score.band)
            band = score.band if is_worse and is_lower else entry.band or score.band
            is_raised = is_newly_raised = entry.band == "High"
            snoozed_until = today if is_raised else snoozed_until
        else:
            last_contact, snoozed_until, is_newly_raised = history, today, False
            # An unanswered attempt before the follow-up date does not clear the follow-up.
            if entry.due_date or entry.reached or (follow_up and entry.day >= follow_up):
                follow_up = entry.due_date
    is_due = follow_up is not None and follow_up <= today
    is_deferred = snoozed_until > today
    ends_cooldown = is_due or is_newly_raised or alerts is not None
    if last_contact and not ends_cooldown and not _has_worsened(_get_logged_score(last_contact), score, settings):
        cooldown_days = settings.days_after_contact if last_contact.entry.reached else settings.days_after_no_reply
        # Stored entries can hold a follow-up date beyond the limit, which must not keep the student out of the queue.
        return_date = follow_up if follow_up and last_contact.entry.is_follow_up_in_range(follow_up) else None
        is_deferred |= today < (return_date or last_contact.entry.day + timedelta(days=cooldown_days))
    return QueueItem(key, score, band, last_contact, is_due, is_deferred, alerts, is_raised, is_newly_raised)


def _get_logged_score(history: EntryHistory) -> RiskScore:
    return RiskScore(history.listed_risk, history.listed_band, history.list_name)


def _has_worsened(previous: RiskScore, current: RiskScore, settings: QueueSettings) -> bool:
    # Two lists predict different outcomes, so only their bands are comparable.
    if previous.list_name != current.list_name:
        return BANDS.index(current.band) < BANDS.index(previous.band)
    return round(100 * (current.risk - previous.risk), 6) >= settings.worsened_points


def get_queue_reason(item: QueueItem, previous_scores: Mapping[str, RiskScore] | None, settings: QueueSettings) -> str:
    """Return why `item` is queued. Change is measured from the last contact, or else from `previous_scores`."""
    last_contact = item.last_contact
    baseline = _get_logged_score(last_contact) if last_contact else (previous_scores or {}).get(item.student_key)
    if item.follow_up_due:
        return FOLLOW_UP_DUE
    if item.alerts:
        return OPEN_ALERT
    if item.is_newly_raised:
        return RAISED_TO_HIGH
    if item.score.band == "High" and (baseline.band != "High" if baseline else previous_scores is not None):
        return NEWLY_HIGH
    if baseline and _has_worsened(baseline, item.score, settings):
        return WORSENED
    return NOT_YET_CONTACTED if last_contact is None else DUE_AGAIN if last_contact.entry.reached else NO_REPLY
