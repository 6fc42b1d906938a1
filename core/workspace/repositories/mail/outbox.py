"""Enqueues e-mail and reads its status. A message is enqueued in the transaction of the change that it reports."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select, update
from sqlalchemy.dialects import postgresql, sqlite

from ....errors import InputError
from ....outreach.mail_addresses import is_valid_address
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import get_utc_now, outbox, students
from ...permissions import Permission
from ..audit_log import get_or_create_alias, write_audit_event
from ..students.keys import is_simulated_key

RETRY_PERIOD = timedelta(days=3)
INVALID_RECIPIENT_ERROR = "The recipient is not a valid e-mail address."


class DeliveryStatus(StrEnum):
    """SENDING lasts from the DATA command to its reply. An UNCONFIRMED message may or may not have been delivered."""

    PENDING = "pending"
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"
    UNCONFIRMED = "unconfirmed"
    CANCELLED = "cancelled"


# Only an administrator's retry sends a message that has one of these.
FAILURE_STATUSES = (DeliveryStatus.FAILED, DeliveryStatus.UNCONFIRMED)
UNRESOLVED_STATUSES = (DeliveryStatus.PENDING, DeliveryStatus.SENDING, *FAILURE_STATUSES)


@dataclass(frozen=True)
class OutgoingMessage:
    """A plain-text message. A second one with the same `idempotency_key` is ignored.

    `batch` groups messages for status queries, such as "campaign:3". A message to a student must have `student_key`, so
    that it is exported and erased with them.
    """

    idempotency_key: str
    batch: str
    recipient: str
    subject: str
    body: str
    reply_to: str = ""
    student_key: str | None = None


@dataclass(frozen=True)
class MessageState:
    """`error` describes the latest failed attempt. Times are in UTC."""

    id: int
    batch: str
    recipient: str
    subject: str
    student_key: str | None
    status: DeliveryStatus
    attempt_count: int
    error: str
    created_at: datetime
    next_attempt_at: datetime
    sent_at: datetime | None


def enqueue_messages(session: WorkspaceSession, connection: Connection, messages: Sequence[OutgoingMessage]) -> int:
    """Add `messages` to the outbox, and return how many were new. One with an invalid recipient is stored as FAILED.

    The caller checks the actor's access to each student, and holds LockMode.LOG if there is one. Raises InputError for
    a simulated student or an invalid `reply_to`.
    """
    now, rows = get_utc_now(), []
    for message in messages:
        if message.student_key and is_simulated_key(message.student_key):
            raise InputError("E-mail is never sent to simulated students.")
        if message.reply_to and not is_valid_address(message.reply_to):
            raise InputError(f"Reply-To must be one e-mail address; got '{message.reply_to}'.")
        is_valid = is_valid_address(message.recipient)
        rows.append(
            {
                "created_by": session.actor.name,
                "idempotency_key": message.idempotency_key,
                "batch": message.batch,
                "alias": get_or_create_alias(connection, message.student_key) if message.student_key else None,
                "recipient": message.recipient,
                "reply_to": message.reply_to,
                "subject": message.subject,
                "body": message.body,
                "message_id": uuid.uuid4().hex,
                "status": DeliveryStatus.PENDING if is_valid else DeliveryStatus.FAILED,
                "attempt_count": 0,
                "error": "" if is_valid else INVALID_RECIPIENT_ERROR,
                "next_attempt_at": now,
                "expires_at": now + RETRY_PERIOD,
            }
        )
    if not rows:
        return 0
    insert = sqlite.insert(outbox) if connection.dialect.name == "sqlite" else postgresql.insert(outbox)
    statement = insert.on_conflict_do_nothing(index_elements=["idempotency_key"]).returning(outbox.c.id)
    return len(connection.execute(statement, rows).all())


def _select_states(
    connection: Connection, condition: ColumnElement[bool], limit: int | None = None
) -> list[MessageState]:
    query = select(
        *outbox.c["id", "batch", "recipient", "subject", "status", "attempt_count", "error"],
        *outbox.c["created_at", "next_attempt_at", "sent_at"],
        students.c.student_key,
    ).outerjoin_from(outbox, students)
    rows = connection.execute(query.where(condition).order_by(outbox.c.id.desc()).limit(limit))
    states: list[dict[str, Any]] = [{**row._asdict(), "status": DeliveryStatus(row.status)} for row in rows]
    return [MessageState(**state) for state in states]


def select_batch_states(connection: Connection, batch: str) -> list[MessageState]:
    """Return the messages of `batch`, newest first. The caller filters them to the students whom the actor may see."""
    return _select_states(connection, outbox.c.batch == batch)


def select_student_messages(connection: Connection, student_keys: Collection[str]) -> list[dict[str, Any]]:
    """Return every message to the students of `student_keys`, oldest first, for a data subject's export."""
    query = select(
        *outbox.c["created_at", "created_by", "recipient", "reply_to", "subject", "body", "status", "error", "sent_at"]
    ).join_from(outbox, students)
    rows = connection.execute(query.where(students.c.student_key.in_(student_keys)).order_by(outbox.c.id))
    return [row._asdict() for row in rows]


def list_messages(
    session: WorkspaceSession, statuses: Collection[DeliveryStatus], limit: int | None = None
) -> list[MessageState]:
    """Return the messages that have one of `statuses`, newest first."""
    with session.transaction(Permission.ADMINISTER) as connection:
        return _select_states(connection, outbox.c.status.in_(statuses), limit)


def count_messages(session: WorkspaceSession) -> dict[DeliveryStatus, int]:
    """Return the number of messages with each status."""
    with session.transaction(Permission.ADMINISTER) as connection:
        counts = dict(connection.execute(select(outbox.c.status, func.count()).group_by(outbox.c.status)).all())
    return {status: counts.get(status, 0) for status in DeliveryStatus}


def retry_messages(session: WorkspaceSession, message_ids: Collection[int]) -> int:
    """Make the failed, unconfirmed and pending messages among `message_ids` due now, and return their number."""
    now = get_utc_now()
    values = {"status": DeliveryStatus.PENDING, "next_attempt_at": now, "expires_at": now + RETRY_PERIOD}
    return _update_unsent_messages(session, message_ids, values, "retried")


def cancel_messages(session: WorkspaceSession, message_ids: Collection[int]) -> int:
    """Cancel the failed, unconfirmed and pending messages among `message_ids`, and return their number."""
    return _update_unsent_messages(session, message_ids, {"status": DeliveryStatus.CANCELLED}, "cancelled")


def _update_unsent_messages(
    session: WorkspaceSession, message_ids: Collection[int], values: dict[str, Any], audit_detail: str
) -> int:
    is_unsent = outbox.c.status.in_([DeliveryStatus.PENDING, *FAILURE_STATUSES])
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        statement = update(outbox).where(outbox.c.id.in_(message_ids), is_unsent).values(values)
        if message_count := connection.execute(statement).rowcount:
            write_audit_event(session, "changed", f"E-mail messages {audit_detail}: {message_count:,}")
        return message_count


def suspend_restored_messages(connection: Connection) -> None:
    """Mark a restored backup's undelivered messages UNCONFIRMED: they may have been sent since it was written."""
    is_undelivered = outbox.c.status.in_([DeliveryStatus.PENDING, DeliveryStatus.SENDING, DeliveryStatus.FAILED])
    error = "Restored from a backup. It may have been sent after the backup was written."
    connection.execute(update(outbox).where(is_undelivered).values(status=DeliveryStatus.UNCONFIRMED, error=error))
