"""Validates and saves the entries of the contact log."""

from dataclasses import replace
from datetime import date

from ...errors import InputError
from ...outreach.contact_log import ContactEntry
from ...outreach.date_parsing import parse_date
from ...workspace.repositories.contact_log import log_entry

__all__ = ["log_entry", "parse_entry_dates"]


def parse_entry_dates(
    entry: ContactEntry, day_text: str, due_date_text: str, today: date, referral_due_text: str = ""
) -> ContactEntry:
    """Return `entry` with the parsed dates. Raises `InputError` if one is invalid or `day_text` is empty."""
    day = parse_date(day_text, "Date", today)
    if day is None:
        raise InputError("Date is empty. Enter the day of the contact.")
    due_date_label = "Follow up on" if entry.kind == "contact" else "Back in the queue on"
    return replace(
        entry,
        day=day,
        due_date=parse_date(due_date_text, due_date_label, today),
        referral_due_date=parse_date(referral_due_text, "Due by", today),
    )
