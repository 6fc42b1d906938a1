"""Sends, answers and follows up referrals."""

from ...outreach.contact_log import ContactEntry
from ...outreach.referrals import Referral
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import LockMode
from ...workspace.permissions import Permission
from ...workspace.repositories.contact_log import log_entry
from ...workspace.repositories.referrals.advisors import (
    close_referral,
    list_student_referrals,
    mark_replies_read,
    postpone_referral,
)
from ...workspace.repositories.referrals.inbox import add_reply

__all__ = ["add_reply", "close_referral", "log_entry_with_referrals", "mark_replies_read", "postpone_referral"]


def log_entry_with_referrals(
    session: WorkspaceSession,
    student_key: str,
    entry: ContactEntry,
    token: str,
    amends: int | None = None,
    *,
    expected_version_count: int | None = None,
) -> list[Referral]:
    """Call `log_entry`, and return the referrals that it added or changed. Raises what `log_entry` raises."""
    with session.transaction(Permission.ADVISE, LockMode.LOG):
        previous_referrals = list_student_referrals(session, student_key)
        log_entry(session, student_key, entry, token, amends, expected_version_count=expected_version_count)
        return [item for item in list_student_referrals(session, student_key) if item not in previous_referrals]
