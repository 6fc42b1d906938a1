"""An administrator's actions on the outbox: a test message, retry and cancellation."""

import uuid

from ...errors import InputError
from ...outreach.mail_addresses import is_valid_address
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import LockMode
from ...workspace.permissions import Permission
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.mail.outbox import (
    MessageState,
    OutgoingMessage,
    cancel_messages,
    enqueue_messages,
    retry_messages,
    select_batch_states,
)
from .delivery import deliver_outbox
from .settings import require_mail_settings

__all__ = ["cancel_messages", "retry_messages", "send_test_message"]


def send_test_message(session: WorkspaceSession, recipient: str) -> MessageState:
    """Send a test message through the outbox now, and return its state.

    Raises InputError if e-mail is not configured or `recipient` is invalid.
    """
    batch, recipient = f"test:{uuid.uuid4().hex}", recipient.strip()
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        settings = require_mail_settings()
        if not is_valid_address(recipient):
            raise InputError(f"Enter one e-mail address, such as ana@example.edu; got '{recipient}'.")
        body = "This is a test message from StayCourse. Its e-mail settings work."
        enqueue_messages(
            session, connection, [OutgoingMessage(batch, batch, recipient, "StayCourse test message", body)]
        )
        write_audit_event(session, "added", "A test e-mail message")
    deliver_outbox(session, settings, batch=batch)
    with session.transaction(Permission.ADMINISTER) as connection:
        return select_batch_states(connection, batch)[0]
