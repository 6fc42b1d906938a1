"""Outbox test data."""

from datetime import timedelta

from sqlalchemy import select, update

from core.workflows.mail.delivery import deliver_outbox
from core.workflows.mail.settings import require_mail_settings
from core.workspace.database.dialects import LockMode
from core.workspace.database.schema import outbox
from core.workspace.permissions import Permission
from core.workspace.repositories.mail.outbox import DeliveryStatus, OutgoingMessage, enqueue_messages, list_messages


def enqueue_mail(session, *recipients, subject="Subject", body="Body", **fields):
    messages = [OutgoingMessage(recipient, "batch", recipient, subject, body, **fields) for recipient in recipients]
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        return enqueue_messages(session, connection, messages)


def deliver_mail(session, **options):
    return deliver_outbox(session, require_mail_settings(), **options)


def list_states(session):
    """Return every message, oldest first."""
    return list_messages(session, list(DeliveryStatus))[::-1]


def list_statuses(session):
    return [state.status for state in list_states(session)]


def advance_outbox_time(session, **duration):
    """Move every stored deadline earlier, as if `duration` had passed."""
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        for row in connection.execute(select(outbox)).all():
            values = {name: getattr(row, name) - timedelta(**duration) for name in ("next_attempt_at", "expires_at")}
            connection.execute(update(outbox).where(outbox.c.id == row.id).values(values))
