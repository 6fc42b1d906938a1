"""The durable state of scheduled tasks: when each last ran, and the lease of the process that is running it."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, insert, select, update

from ..database.connection import WorkspaceSession
from ..database.dialects import LOCK_TIMEOUT_SECONDS, LockMode
from ..database.schema import get_utc_now, scheduled_tasks
from ..permissions import Permission

# A renewal can wait for the database's lock, so the lease must outlast that timeout.
LEASE_DURATION = timedelta(seconds=LOCK_TIMEOUT_SECONDS + 60)
_columns = scheduled_tasks.c


def _select_checked_at(connection: Connection, name: str) -> datetime | None:
    return connection.scalar(select(_columns.checked_at).where(_columns.name == name))


def register_task(session: WorkspaceSession, name: str, checked_at: datetime) -> datetime:
    """Return the task's stored `checked_at`. A task that has none is stored with the given one."""
    with session.transaction(Permission.ADMINISTER) as connection:
        if stored_time := _select_checked_at(connection, name):
            return stored_time
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        if stored_time := _select_checked_at(connection, name):
            return stored_time
        connection.execute(insert(scheduled_tasks).values(name=name, checked_at=checked_at))
    return checked_at


def acquire_lease(session: WorkspaceSession, name: str, token: str, checked_at: datetime) -> bool:
    """Lease a registered task to `token`. Return False if it is leased, or has run since `checked_at` was read."""
    now = get_utc_now()
    is_free = _columns.lease_expires_at.is_(None) | (_columns.lease_expires_at < now)
    statement = update(scheduled_tasks).where(_columns.name == name, _columns.checked_at == checked_at, is_free)
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        result = connection.execute(statement.values(lease_token=token, lease_expires_at=now + LEASE_DURATION))
        return result.rowcount == 1


def renew_lease(session: WorkspaceSession, name: str, token: str) -> None:
    """Extend the lease, if `token` still holds it."""
    statement = update(scheduled_tasks).where(_columns.name == name, _columns.lease_token == token)
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        connection.execute(statement.values(lease_expires_at=get_utc_now() + LEASE_DURATION))


def release_lease(session: WorkspaceSession, name: str, token: str, checked_at: datetime) -> None:
    """End the lease and store `checked_at`, if `token` still holds it."""
    statement = update(scheduled_tasks).where(_columns.name == name, _columns.lease_token == token)
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        connection.execute(statement.values(lease_token=None, lease_expires_at=None, checked_at=checked_at))
