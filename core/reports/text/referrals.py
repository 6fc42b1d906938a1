"""Sentences about referrals."""

from collections.abc import Collection, Sequence

from ...outreach.referrals import Referral, ReferralStatus


def format_missing_recipient(office: str) -> str:
    return f"{office} has no account here, so tell them yourself."


def format_delivery(referral: Referral) -> str:
    """Return what saving a contact did to `referral`."""
    if referral.status is ReferralStatus.WITHDRAWN:
        return f"The referral to {referral.office} is withdrawn."
    if not referral.has_recipient:
        return format_missing_recipient(referral.office)
    if not referral.is_open:
        return f"{referral.office} has already finished with this referral."
    return f"The referral is with {referral.office}, due by {referral.due_date:%d %b %Y}."


def format_recipients(offices: Sequence[str], assigned_offices: Collection[str]) -> str:
    """Return which of `offices` receive a referral, or an empty string if all do."""
    if not assigned_offices:
        return "No office has an account here, so tell the office yourself."
    if all(office in assigned_offices for office in offices):
        return ""
    return f"With an account here: {', '.join(assigned_offices)}. Tell any other office yourself."


def format_inbox_title(open_count: int, overdue_count: int) -> str:
    if not open_count:
        return "No open referrals"
    title = f"{open_count:,} open referral{'s' * (open_count != 1)}"
    return f"{title}, {overdue_count:,} overdue" if overdue_count else title
