"""A sender's state transitions. Each commits before the SMTP command that depends on it.

A claim leaves the message PENDING, so a crash before DATA is retried. A crash after DATA leaves it SENDING, which
becomes UNCONFIRMED: SMTP has no way to ask whether a message was accepted.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import batched

from sqlalchemy import ColumnElement, case, exists, select, true, update

from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import get_utc_now, outbox
from ...permissions import Permission
from .outbox import RETRY_PERIOD, DeliveryStatus

LEASE_DURATION = timedelta(minutes=5)
# After the first attempt, the second, and so on. The last one repeats.
RETRY_DELAYS = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 15, 60))
# Both databases limit the number of parameters in a statement.
_ID_BATCH_SIZE = 10_000
_columns = outbox.c
_IS_PENDING = _columns.status == DeliveryStatus.PENDING


@dataclass(frozen=True)
class ClaimedMessage:
    """`attempt_count` is the fencing token: a later claim of the message invalidates this one."""

    id: int
    attempt_count: int
    message_id: str
    recipient: str
    reply_to: str
    subject: str
    body: str


def _build_due_condition(*, ignore_backoff: bool) -> ColumnElement[bool]:
    return _IS_PENDING & (true() if ignore_backoff else _columns.next_attempt_at <= get_utc_now())


def _build_claim_condition(message: ClaimedMessage) -> ColumnElement[bool]:
    return (_columns.id == message.id) & (_columns.attempt_count == message.attempt_count)


def _build_retry_time(attempt_count: ColumnElement[int]) -> ColumnElement[datetime]:
    *early_times, last_time = (get_utc_now() + delay for delay in RETRY_DELAYS)
    return case(dict(enumerate(early_times, start=1)), value=attempt_count, else_=last_time)


def expire_messages(session: WorkspaceSession) -> None:
    """Mark the messages of crashed senders UNCONFIRMED, and the pending ones past their retry period FAILED."""
    now = get_utc_now()
    is_abandoned = (_columns.status == DeliveryStatus.SENDING) & (_columns.next_attempt_at < now)
    is_expired = _IS_PENDING & (_columns.expires_at < now)
    with session.transaction(Permission.ADMINISTER) as connection:
        if not connection.scalar(select(exists().where(is_abandoned | is_expired))):
            return
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        error = "StayCourse stopped before it recorded the mail server's reply."
        connection.execute(update(outbox).where(is_abandoned).values(status=DeliveryStatus.UNCONFIRMED, error=error))
        expiry_error = f"Not sent within {RETRY_PERIOD.days} days. " + _columns.error
        connection.execute(update(outbox).where(is_expired).values(status=DeliveryStatus.FAILED, error=expiry_error))


def list_due_ids(session: WorkspaceSession, *, batch: str | None = None, ignore_backoff: bool = False) -> list[int]:
    """Return the ids of the pending messages that are due, in `batch` if it is given, oldest first."""
    query = select(_columns.id).where(_build_due_condition(ignore_backoff=ignore_backoff)).order_by(_columns.id)
    with session.transaction(Permission.ADMINISTER) as connection:
        return list(connection.scalars(query if batch is None else query.where(_columns.batch == batch)))


def claim_message(session: WorkspaceSession, outbox_id: int, *, ignore_backoff: bool = False) -> ClaimedMessage | None:
    """Lease a message and return it, or None if it is not due. With `ignore_backoff`, take over an existing lease."""
    statement = (
        update(outbox)
        .where(_columns.id == outbox_id, _build_due_condition(ignore_backoff=ignore_backoff))
        .values(attempt_count=_columns.attempt_count + 1, next_attempt_at=get_utc_now() + LEASE_DURATION)
        .returning(*_columns["id", "attempt_count", "message_id", "recipient", "reply_to", "subject", "body"])
    )
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        row = connection.execute(statement).first()
    return ClaimedMessage(*row) if row else None


def mark_sending(session: WorkspaceSession, message: ClaimedMessage) -> bool:
    """Return whether DATA may be sent: False if the message was since cancelled, erased or claimed again."""
    statement = update(outbox).where(_build_claim_condition(message), _IS_PENDING)
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        statement = statement.values(status=DeliveryStatus.SENDING, next_attempt_at=get_utc_now() + LEASE_DURATION)
        return connection.execute(statement).rowcount == 1


def record_result(session: WorkspaceSession, message: ClaimedMessage, status: DeliveryStatus, error: str = "") -> None:
    """Store an attempt's result; PENDING schedules a retry. Only SENT is stored after the claim has been lost."""
    if status is DeliveryStatus.SENT:
        statement = update(outbox).where(_columns.id == message.id).values(sent_at=get_utc_now())
    else:
        is_active = _columns.status.in_([DeliveryStatus.PENDING, DeliveryStatus.SENDING])
        statement = update(outbox).where(_build_claim_condition(message), is_active)
        statement = statement.values(next_attempt_at=_build_retry_time(_columns.attempt_count))
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        connection.execute(statement.values(status=status, error=error))


def defer_messages(session: WorkspaceSession, message_ids: Collection[int], error: str) -> None:
    """Count a failed attempt for each pending message of `message_ids`, after an `error` that affects them all."""
    attempt_count = _columns.attempt_count + 1
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        statement = update(outbox).values(
            attempt_count=attempt_count, error=error, next_attempt_at=_build_retry_time(attempt_count)
        )
        for batch_ids in batched(message_ids, _ID_BATCH_SIZE, strict=False):
            connection.execute(statement.where(_IS_PENDING, _columns.id.in_(batch_ids)))
