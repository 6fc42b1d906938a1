"""Alerts: facts that need an advisor's attention whatever the risk, and the playbook's rules that raise them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from ..errors import InputError
from ..scoring.alerts.facts import (
    MAX_MISSED_WORK_AGE_DAYS,
    MIN_GPA_FALL_PERCENT,
    MIN_INACTIVE_DAYS,
    AlertFact,
    AlertKind,
)
from ..scoring.reasons.themes import ReasonTheme
from ..serialization import FrozenModel

# A rule's alert expires when no current list has its fact, and the last list that had it is this old.
ALERT_LIFETIME = timedelta(days=30)
MAX_INACTIVE_DAYS = 180
MAX_ALERT_NOTE_LENGTH = 2_000
ALERT_KIND_LABELS = {
    AlertKind.MISSED_WORK: "Missed assignment",
    AlertKind.INACTIVITY: "No activity",
    AlertKind.GPA_FALL: "Fall in GPA",
    AlertKind.PROBATION: "New probation",
    AlertKind.INSTRUCTOR: "Instructor's alert",
}


class AlertRule(FrozenModel):
    enabled: bool = True

    def is_met_by(self, _value: float, /) -> bool:
        return True


class MissedWorkRule(AlertRule):
    """Work that is not handed in, and was due from `days_overdue` to `within_days` days ago."""

    days_overdue: int = Field(default=1, ge=0, le=MAX_MISSED_WORK_AGE_DAYS)
    within_days: int = Field(default=28, ge=1, le=MAX_MISSED_WORK_AGE_DAYS)

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.days_overdue > self.within_days:
            raise ValueError(f"days_overdue ({self.days_overdue}) must not exceed within_days ({self.within_days})")
        return self

    def is_met_by(self, value: float, /) -> bool:
        return self.days_overdue <= value <= self.within_days


class InactivityRule(AlertRule):
    days: int = Field(default=14, ge=MIN_INACTIVE_DAYS, le=MAX_INACTIVE_DAYS)

    def is_met_by(self, value: float, /) -> bool:
        return value >= self.days


class GpaFallRule(AlertRule):
    """A fall from one term to the next, as a percentage of the grade scale: 25 is one point on a four-point scale."""

    percent_of_scale: int = Field(default=25, ge=MIN_GPA_FALL_PERCENT, le=100)

    def is_met_by(self, value: float, /) -> bool:
        return value >= self.percent_of_scale


class AlertRules(FrozenModel):
    """Each field is named by the `AlertKind` that its rule raises."""

    missed_work: MissedWorkRule = MissedWorkRule()
    inactivity: InactivityRule = InactivityRule()
    gpa_fall: GpaFallRule = GpaFallRule()
    probation: AlertRule = AlertRule()

    def select_facts(self, facts: Iterable[AlertFact]) -> list[AlertFact]:
        """Return the items of `facts` that raise an alert."""
        return [fact for fact in facts if (rule := getattr(self, fact.kind)).enabled and rule.is_met_by(fact.value)]


class AlertStatus(StrEnum):
    OPEN = "open"
    # A contact was logged after the alert was raised.
    CLOSED = "closed"
    EXPIRED = "expired"
    # Every publication that raised it has been withdrawn.
    RETRACTED = "retracted"


ALERT_STATUS_LABELS = {
    AlertStatus.OPEN: "Open",
    AlertStatus.CLOSED: "Taken up",
    AlertStatus.EXPIRED: "Expired",
    AlertStatus.RETRACTED: "Retracted",
}


@dataclass(frozen=True)
class Alert:
    """`summary` is a rule's fact or an instructor's reason. `raised_by` and `note` are empty for a rule's alert.

    `closed_on` is the date of the contact that closed it.
    """

    id: int
    student_key: str
    kind: AlertKind
    course: str
    summary: str
    note: str
    raised_by: str
    raised_on: date
    created_at: datetime
    closed_on: date | None
    status: AlertStatus

    @property
    def title(self) -> str:
        """One line of plain text, without the note."""
        return format_alert(self.summary, self.course, self.raised_by and f"from {self.raised_by}")

    @property
    def theme(self) -> ReasonTheme:
        """The playbook's theme whose action suits the alert."""
        return _THEMES.get(self.summary if self.kind is AlertKind.INSTRUCTOR else self.kind, "other")


def format_alert(summary: str, *details: str) -> str:
    """Return `summary`, followed in parentheses by those of `details` that are not empty."""
    return f"{summary} ({', '.join(filter(None, details))})" if any(details) else summary


class InstructorReason(StrEnum):
    """Values are stored and shown to advisors as the alert's summary."""

    ATTENDANCE = "Not attending"
    MISSING_WORK = "Missing work"
    LOW_MARKS = "Low marks"
    WELLBEING = "Wellbeing concern"
    OTHER = "Other concern"


_THEMES: dict[str, ReasonTheme] = {
    AlertKind.MISSED_WORK: "coursework",
    AlertKind.INACTIVITY: "engagement",
    AlertKind.GPA_FALL: "academic",
    AlertKind.PROBATION: "probation",
    InstructorReason.ATTENDANCE: "engagement",
    InstructorReason.MISSING_WORK: "coursework",
    InstructorReason.LOW_MARKS: "academic",
}


def validate_instructor_alert(reason: str | None, note: str) -> tuple[InstructorReason, str]:
    """Return the reason and the sanitized note. Raises `InputError` if either is missing or invalid."""
    # PostgreSQL cannot store NUL, which pasted text can contain.
    note = note.replace("\0", "").strip()
    if reason is None or reason not in InstructorReason:
        raise InputError("Choose a reason.")
    if reason == InstructorReason.OTHER and not note:
        raise InputError(f"The reason '{reason}' needs a note.")
    if len(note) > MAX_ALERT_NOTE_LENGTH:
        raise InputError(f"A note holds at most {MAX_ALERT_NOTE_LENGTH:,} characters; this one has {len(note):,}.")
    return InstructorReason(reason), note
