"""Referrals: requests from an advisor to an office, and the office's replies."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from ..errors import InputError
from .contact_log import MAX_FOLLOW_UP_DELAY, MAX_NOTE_LENGTH, ContactEntry

DEFAULT_RESPONSE_TIME = timedelta(days=7)
OFFICE_SEPARATOR = ";"


class ReferralStatus(StrEnum):
    """Values are stored and exported, so they never change. Screens show `STATUS_LABELS`.

    An advisor sets CLOSED. WITHDRAWN means that the contact was struck out, or amended to omit the office.
    """

    NEW = "new"
    IN_PROGRESS = "in_progress"
    DONE = "done"
    DECLINED = "declined"
    CLOSED = "closed"
    WITHDRAWN = "withdrawn"


STATUS_LABELS = {
    ReferralStatus.NEW: "New",
    ReferralStatus.IN_PROGRESS: "In progress",
    ReferralStatus.DONE: "Done",
    ReferralStatus.DECLINED: "Cannot help",
    ReferralStatus.CLOSED: "Closed by the advisor",
    ReferralStatus.WITHDRAWN: "Withdrawn",
}
OPEN_STATUSES = (ReferralStatus.NEW, ReferralStatus.IN_PROGRESS)
REPLY_STATUSES = (ReferralStatus.IN_PROGRESS, ReferralStatus.DONE, ReferralStatus.DECLINED)


@dataclass(frozen=True)
class ReferralReply:
    """`status` is the one that the reply set. `is_read` is whether an advisor has dismissed it from their week."""

    id: int
    written_at_utc: datetime
    author: str
    status: ReferralStatus
    text: str
    is_read: bool


@dataclass(frozen=True)
class Referral:
    """Everything that an office may see, so it must hold no risk and no advising note. `replies` are oldest first.

    `entry_id` is the contact's `EntryHistory.id`. `has_recipient` is whether any account is assigned to `office`.
    """

    id: int
    entry_id: int
    student_key: str
    student_id: str
    student_name: str
    student_contact: str
    office: str
    author: str
    sent_at_utc: datetime
    amended_at_utc: datetime | None
    message: str
    due_date: date
    status: ReferralStatus
    has_recipient: bool
    replies: tuple[ReferralReply, ...]

    @property
    def student_title(self) -> str:
        return self.student_name or f"Student {self.student_id}"

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    def is_overdue(self, today: date) -> bool:
        return self.is_open and self.due_date < today


def split_offices(label: str, known_offices: Iterable[str] = ()) -> list[str]:
    """Return the offices in a contact's "Referred to" `label`. A name in `known_offices` may contain the separator."""
    offices = [office for office in known_offices if OFFICE_SEPARATOR in office and office in label]
    for office in offices:
        label = label.replace(office, "")
    return offices + [name for part in label.split(OFFICE_SEPARATOR) if (name := " ".join(part.split()))]


def validate_referral_fields(entry: ContactEntry, previous: ContactEntry | None, today: date) -> None:
    """Raise `InputError` if a referral field of `entry` is invalid. A value equal to that in `previous` is valid."""
    previous_message, previous_due_date = (
        (previous.referral_message, previous.referral_due_date) if previous else ("", None)
    )
    has_new_message = entry.referral_message not in ("", previous_message)
    due_date = None if entry.referral_due_date == previous_due_date else entry.referral_due_date
    _validate_length("A message to an office", entry.referral_message)
    if (has_new_message or due_date) and not split_offices(entry.referral):
        raise InputError("Choose an office under “Referred to”, or clear “Message to the office” and “Due by”.")
    if due_date and not today <= due_date <= today + MAX_FOLLOW_UP_DELAY:
        raise InputError(f"“Due by” must be from {today} to {today + MAX_FOLLOW_UP_DELAY}; got {due_date}.")


def validate_reply(status: ReferralStatus, text: str) -> str:
    """Return `text`, sanitized. Raises `InputError` if it or `status` is invalid for an office's reply."""
    text = text.replace("\0", "").strip()
    _validate_length("A reply", text)
    if status not in REPLY_STATUSES:
        raise InputError(f"A reply's status must be one of {', '.join(REPLY_STATUSES)}; got '{status}'.")
    if status is ReferralStatus.DECLINED and not text:
        raise InputError("The reply is empty. Say why your office cannot help, so that the advisor can try another.")
    return text


def _validate_length(subject: str, text: str) -> None:
    if len(text) > MAX_NOTE_LENGTH:
        raise InputError(f"{subject} holds at most {MAX_NOTE_LENGTH:,} characters; this one has {len(text):,}.")
