"""Contact log entries: a contact, a snooze, or a disagreement with the band."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Literal, Self

from ..errors import InputError
from ..scoring.bands import BANDS, Band
from .list_names import DEFAULT_LIST_NAME

EntryKind = Literal["contact", "snooze", "disagreement"]
KIND_LABELS: dict[EntryKind, str] = {"contact": "Contact", "snooze": "Snooze", "disagreement": "Disagreement"}
MAX_NOTE_LENGTH = 10_000
MAX_SNOOZE_DURATION = timedelta(days=180)
MAX_FOLLOW_UP_DELAY = timedelta(days=180)
_MAX_ENTRY_AGE = timedelta(days=3650)
# The advisor's local date can be one day ahead of the server's.
_TIME_ZONE_TOLERANCE = timedelta(days=1)


class ContactMethod(StrEnum):
    """Values are stored and exported, so they never change. Screens show `CONTACT_LABELS`."""

    EMAIL = "Email"
    PHONE = "Phone"
    TEXT = "Text"
    IN_PERSON = "In person"
    VIDEO_CALL = "Video call"


class ContactResult(StrEnum):
    """Values are stored and exported, so they never change. Screens show `CONTACT_LABELS`."""

    REACHED = "Reached"
    MEETING_BOOKED = "Meeting booked"
    DECLINED_HELP = "Declined help"
    NO_REPLY = "No reply yet"


CONTACT_LABELS: dict[str, str] = {
    ContactMethod.EMAIL: "Email",
    ContactMethod.PHONE: "Phone",
    ContactMethod.TEXT: "Text",
    ContactMethod.IN_PERSON: "In person",
    ContactMethod.VIDEO_CALL: "Video call",
    ContactResult.REACHED: "Reached",
    ContactResult.MEETING_BOOKED: "Meeting booked",
    ContactResult.DECLINED_HELP: "Declined help",
    ContactResult.NO_REPLY: "No reply yet",
}


@dataclass(frozen=True)
class ContactEntry:
    """`due_date` is a contact's follow-up date or a snooze's end. `band` is the advisor's override.

    Each office in `referral` is sent `referral_message` and `referral_due_date`, and no other field.
    """

    kind: EntryKind
    day: date
    method: str = ""
    result: str = ""
    referral: str = ""
    note: str = ""
    due_date: date | None = None
    band: Band | None = None
    is_retracted: bool = False
    referral_message: str = ""
    referral_due_date: date | None = None

    @property
    def reached(self) -> bool:
        return self.kind == "contact" and self.result != ContactResult.NO_REPLY

    @property
    def summary(self) -> str:
        if self.kind == "snooze":
            return f"Snoozed until {self.due_date:%d %b %Y}"
        if self.kind == "disagreement":
            return f"The advisor's band: {self.band}"
        follow_up = self.due_date and f"follow up on {self.due_date:%d %b %Y}"
        method, result = (CONTACT_LABELS.get(value, value) for value in (self.method, self.result))
        parts = (method, result.lower(), self.referral and f"referred to {self.referral}", follow_up)
        return ", ".join(part for part in parts if part)

    @property
    def full_text(self) -> str:
        """The note, and the message to the office if there is one."""
        has_message = self.referral and self.referral_message
        return "\n".join(filter(None, (self.note, has_message and f"To the office: {self.referral_message}")))

    def is_follow_up_in_range(self, follow_up: date) -> bool:
        return follow_up - self.day <= MAX_FOLLOW_UP_DELAY

    def validate(self, today: date, *, is_new: bool) -> Self:
        """Return a copy with its text fields sanitized. Raises `InputError` if a field is invalid on `today`."""
        if message := self._find_validation_error(today, is_new=is_new):
            raise InputError(message)
        # PostgreSQL cannot store NUL, which pasted text can contain.
        note, referral, referral_message = (
            text.replace("\0", "").strip() for text in (self.note, self.referral, self.referral_message)
        )
        return replace(self, note=note, referral=referral, referral_message=referral_message)

    def _find_validation_error(self, today: date, *, is_new: bool) -> str:
        if len(self.note) > MAX_NOTE_LENGTH:
            return f"A note holds at most {MAX_NOTE_LENGTH:,} characters; this one has {len(self.note):,}."
        if self.day < today - _MAX_ENTRY_AGE and not self.is_retracted:
            return f"The date {self.day} is over 10 years ago. Check the year."
        if self.day > today + _TIME_ZONE_TOLERANCE:
            return "The date is in the future. Log a contact once it has been made."
        if self.due_date is not None and self.due_date < self.day:
            if self.kind == "contact":
                return f"The follow-up date is before the contact, which is dated {self.day}."
            return f"The snooze's end date, {self.due_date}, has passed."
        is_active_contact = self.kind == "contact" and not self.is_retracted
        if is_active_contact and self.due_date and not self.is_follow_up_in_range(self.due_date):
            return (
                f"The follow-up date {self.due_date} is over {MAX_FOLLOW_UP_DELAY.days} days after the contact. "
                f"The latest allowed is {self.day + MAX_FOLLOW_UP_DELAY}."
            )
        if self.kind == "contact" and (self.method not in ContactMethod or self.result not in ContactResult):
            return "Choose how you made contact, and the result."
        if self.kind == "snooze" and (self.due_date is None or (is_new and self.due_date <= today)):
            return "Choose a future date for the end of the snooze."
        if self.kind == "snooze" and self.due_date and self.due_date > today + MAX_SNOOZE_DURATION:
            return f"A snooze lasts at most {MAX_SNOOZE_DURATION.days} days, so that nobody is forgotten."
        if self.kind == "disagreement" and (self.band not in BANDS or not self.note.strip()):
            return "Choose the band that you would give, and say why."
        return ""


@dataclass(frozen=True)
class EntryRevision:
    written_at_utc: datetime
    author: str
    entry: ContactEntry


@dataclass(frozen=True)
class EntryHistory:
    """An entry's `revisions`, oldest first, and the student's risk and band on `list_name` when it was written."""

    id: int
    student_key: str
    listed_risk: float
    listed_band: Band
    revisions: tuple[EntryRevision, ...]
    author_id: int | None = None
    list_name: str = DEFAULT_LIST_NAME

    @property
    def entry(self) -> ContactEntry:
        return self.revisions[-1].entry

    @property
    def author(self) -> str:
        return self.revisions[0].author
