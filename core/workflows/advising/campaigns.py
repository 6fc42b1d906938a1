"""Starts, sends, logs and exports campaigns."""

import pandas as pd

from ...errors import InputError
from ...outreach.campaigns.progress import MEMBER_STATUS_LABELS
from ...reports.exports.writers import export_table
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.campaigns.members import log_campaign_contacts
from ...workspace.repositories.campaigns.messages import enqueue_campaign_messages, preview_messages
from ...workspace.repositories.campaigns.writer import delete_campaign, start_campaign, update_campaign
from ..mail.settings import load_mail_settings

__all__ = [
    "delete_campaign",
    "export_campaign",
    "log_campaign_contacts",
    "send_campaign",
    "start_campaign",
    "update_campaign",
]
_EXPORT_COLUMNS = ["student_id", "name", "contact", "email", "status", "delivery", "subject", "message"]


def send_campaign(session: WorkspaceSession, campaign_id: int, expected_digest: str, default_reply_to: str = "") -> int:
    """Queue the previewed messages, and return their number.

    Raises InputError if e-mail is not configured, and otherwise as `enqueue_campaign_messages`.
    """
    if load_mail_settings() is None:
        raise InputError("E-mail is not set up on this server. Copy or export the addresses and the text instead.")
    return enqueue_campaign_messages(session, campaign_id, expected_digest, default_reply_to)


def export_campaign(session: WorkspaceSession, campaign_id: int, suffix: str) -> bytes:
    """Return a table for a mail merge: the actor's listed students, each with their message, and with no risk."""
    rows = [
        (
            item.member.student_id,
            student.name,
            student.contact,
            item.email.recipient,
            MEMBER_STATUS_LABELS[item.member.status],
            item.member.delivery_status or "",
            item.email.subject,
            item.email.body,
        )
        for item in preview_messages(session, campaign_id).messages
        if (student := item.member.student)
    ]
    write_audit_event(session, "exported", f"{len(rows):,} students of campaign {campaign_id}")
    return export_table(pd.DataFrame(rows, columns=_EXPORT_COLUMNS, dtype="str"), suffix, "Campaign")
