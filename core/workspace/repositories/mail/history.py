"""Which notifications have been enqueued, or may have been before a restore."""

from datetime import datetime

from sqlalchemy import Connection, func, select

from ...database.schema import audit_log, outbox


def select_last_restore_time(connection: Connection) -> datetime | None:
    """Return when the workspace was last restored. It has no record of what was sent between the backup and then."""
    return connection.scalar(select(func.max(audit_log.c.created_at)).where(audit_log.c.action == "restored"))


def select_last_enqueue_time(connection: Connection, batch: str) -> datetime | None:
    """Return when the newest message of `batch` was enqueued, or None if it has none."""
    return connection.scalar(select(func.max(outbox.c.created_at)).where(outbox.c.batch == batch))


def select_idempotency_keys(connection: Connection, batch: str) -> set[str]:
    """Return the idempotency key of each message of `batch`."""
    return set(connection.scalars(select(outbox.c.idempotency_key).where(outbox.c.batch == batch)))
