"""The append-only audit log."""

import uuid
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

import pandas as pd
from sqlalchemy import Connection, case, exists, insert, select

from ..database.connection import WorkspaceSession
from ..database.dialects import LockMode
from ..database.schema import audit_log, get_utc_now, students
from ..permissions import Permission
from .students.keys import extract_student_id

Action = Literal[
    "signed in",
    "refused",
    "uploaded",
    "trained",
    "added",
    "scored",
    "accepted",
    "published",
    "withdrew",
    "ended",
    "viewed",
    "logged",
    "exported",
    "changed",
    "deleted",
    "erased",
    "backed up",
    "restored",
]
# A page reruns at every click, which is not a new view.
_DEDUPLICATION_WINDOW = timedelta(minutes=15)


def write_audit_event(session: WorkspaceSession, action: Action, detail: str, student_key: str | None = None) -> None:
    """Append an event, as part of the enclosing transaction if there is one. `detail` must not name a student."""
    with session.transaction(_get_any_permission(session), LockMode.LOG) as connection:
        alias = get_or_create_alias(connection, student_key) if student_key else None
        connection.execute(
            insert(audit_log).values(created_by=session.actor.name, action=action, detail=detail, alias=alias)
        )


def write_audit_event_once(
    session: WorkspaceSession, action: Action, detail: str, student_key: str | None = None
) -> None:
    """Append an event, unless the actor has an identical one within the deduplication window."""
    columns = audit_log.c
    conditions = [columns.created_by == session.actor.name, columns.created_at > get_utc_now() - _DEDUPLICATION_WINDOW]
    conditions += [columns.action == action, columns.detail == detail]
    if student_key:
        conditions.append(columns.alias.in_(select(students.c.alias).where(students.c.student_key == student_key)))
    with session.transaction(_get_any_permission(session)) as connection:
        is_recorded = connection.scalar(select(exists().where(*conditions)))
    if not is_recorded:
        write_audit_event(session, action, detail, student_key)


def _get_any_permission(session: WorkspaceSession) -> Permission:
    """Any permission allows an actor to write audit events."""
    return next(filter(session.actor.has_permission, Permission), Permission.VIEW_AGGREGATES)


def get_or_create_alias(connection: Connection, student_key: str) -> str:
    """Return the student's surrogate key, inserting the student if they are unknown."""
    alias = connection.scalar(select(students.c.alias).where(students.c.student_key == student_key))
    if alias is None:
        alias = uuid.uuid4().hex
        connection.execute(insert(students).values(alias=alias, student_key=student_key))
    return alias


def read_audit_log(
    session: WorkspaceSession,
    *,
    actor_name: str = "",
    actions: tuple[str, ...] = (),
    student_keys: Sequence[str] | None = None,
    limit: int | None = None,
) -> pd.DataFrame:
    """Return events, newest first.

    An empty `actor_name` or `actions` matches all, but empty `student_keys` match none.
    """
    columns = audit_log.c
    student = case(
        (columns.alias.is_(None), ""), (students.c.alias.is_(None), ":(erased)"), else_=students.c.student_key
    )
    query = select(columns.created_at, columns.created_by, columns.action, columns.detail, student)
    query = query.outerjoin(students, students.c.alias == columns.alias).order_by(columns.id.desc()).limit(limit)
    if actions:
        query = query.where(columns.action.in_(actions))
    if student_keys is not None:
        query = query.where(students.c.student_key.in_(student_keys))
    with session.transaction(Permission.ADMINISTER) as connection:
        if search_text := actor_name.strip().casefold():
            # SQLite knows the case of ASCII letters only, and PostgreSQL of those in its locale.
            names = connection.scalars(select(columns.created_by).distinct())
            query = query.where(columns.created_by.in_([name for name in names if search_text in name.casefold()]))
        events = [
            (f"{created_at:%Y-%m-%d %H:%M:%S}", *fields, extract_student_id(key))
            for created_at, *fields, key in connection.execute(query)
        ]
    return pd.DataFrame(events, columns=["time_utc", "who", "action", "what", "student"], dtype="str")
