"""An advisor's access to the referrals of their students."""

from datetime import date

from sqlalchemy import ColumnElement, Connection, false, or_, select, true, update

from ....outreach.referrals import DEFAULT_RESPONSE_TIME, Referral, ReferralStatus
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import list_rows, referral_replies, referrals, students
from ...permissions import Permission, PermissionDeniedError
from ..audit_log import write_audit_event
from ..row_access import (
    ALL_CASELOADS,
    STUDENT_DENIED_MESSAGE,
    CaseloadFilter,
    build_actor_condition,
    build_visible_rows_condition,
    find_latest_published_row,
    require_published_row,
    select_current_list_ids,
)
from ..scopes import select_assigned_names
from .storage import IS_CURRENT_STUDENT, IS_OPEN_REFERRAL, select_referrals


def list_assigned_offices(session: WorkspaceSession) -> list[str]:
    """Return the names of the offices that have an account."""
    with session.transaction(Permission.ADVISE) as connection:
        return list(select_assigned_names(connection, "office").values())


def list_student_referrals(session: WorkspaceSession, student_key: str) -> list[Referral]:
    """Return a student's referrals, oldest first. Raises PermissionDeniedError if the actor does not advise them."""
    with session.transaction(Permission.ADVISE) as connection:
        require_published_row(session, connection, student_key)
        return select_referrals(connection, students.c.student_key == student_key)


def list_referral_updates(
    session: WorkspaceSession, today: date, caseload_filter: CaseloadFilter = ALL_CASELOADS, limit: int | None = None
) -> tuple[list[Referral], int]:
    """Return the first `limit` referrals that have an unread reply or are overdue on `today`, and their total count.

    Those with a reply come first, and then the earliest due. `caseload_filter` applies only to an actor who is not
    limited to their own caseload.
    """
    unread_ids = select(referral_replies.c.referral_id).where(referral_replies.c.is_read == false())
    has_unread_reply = referrals.c.id.in_(unread_ids.correlate(None))
    has_update = (has_unread_reply | (IS_OPEN_REFERRAL & (referrals.c.due_date < today))) & IS_CURRENT_STUDENT
    query = select(referrals.c.id).join(students).where(has_update)
    with session.transaction(Permission.ADVISE) as connection:
        if connection.scalar(query.limit(1)) is None:
            return [], 0
        query = query.where(_build_caseload_condition(session, connection, caseload_filter, has_update))
        ids = list(connection.scalars(query.order_by(has_unread_reply.desc(), referrals.c.due_date, referrals.c.id)))
        page = select_referrals(connection, referrals.c.id.in_(ids[:limit]))
    return sorted(page, key=lambda referral: ids.index(referral.id)), len(ids)


def _build_caseload_condition(
    session: WorkspaceSession, connection: Connection, caseload_filter: CaseloadFilter, has_update: ColumnElement[bool]
) -> ColumnElement[bool]:
    """A referral follows its student to a new advisor, and stays with its author if the student leaves every list."""
    key, list_ids = students.c.student_key, select_current_list_ids(connection).values()
    if session.actor.is_limited_to_caseload(Permission.ADVISE):
        is_in_caseload = build_actor_condition(session, connection, key)
        is_author = referrals.c.author_id == session.actor.account_id
        other_keys = connection.scalars(select(key).join(referrals).where(is_author, has_update, ~is_in_caseload)).all()
        former_keys = [other for other in set(other_keys) if find_latest_published_row(session, connection, other)]
        return is_in_caseload | key.in_(former_keys)
    if caseload_filter == ALL_CASELOADS:
        return true()
    row_conditions = (
        build_visible_rows_condition(session, connection, list_id, caseload_filter, permission=Permission.ADVISE)
        for list_id in list_ids
    )
    conditions = [key.in_(select(list_rows.c.student_key).where(condition)) for condition in row_conditions]
    if caseload_filter.account_id is not None:
        return or_(referrals.c.author_id == caseload_filter.account_id, *conditions)
    return or_(false(), *conditions)


def mark_replies_read(session: WorkspaceSession, referral_id: int, last_reply_id: int) -> None:
    """Mark a referral's replies up to `last_reply_id` as read, so that one that was not displayed stays unread.

    Raises PermissionDeniedError if the actor does not advise the student.
    """
    is_displayed = (referral_replies.c.referral_id == referral_id) & (referral_replies.c.id <= last_reply_id)
    with session.transaction(Permission.ADVISE, LockMode.LOG) as connection:
        student_key = _require_advisee(session, connection, referral_id)
        statement = update(referral_replies).where(is_displayed, ~referral_replies.c.is_read).values(is_read=True)
        if connection.execute(statement).rowcount:
            write_audit_event(session, "viewed", "A reply to a referral", student_key)


def postpone_referral(session: WorkspaceSession, referral_id: int, today: date) -> None:
    """Make an open referral due `DEFAULT_RESPONSE_TIME` after `today`. Raises as `close_referral` does."""
    _update_open_referral(session, referral_id, "Referral, postponed", due_date=today + DEFAULT_RESPONSE_TIME)


def close_referral(session: WorkspaceSession, referral_id: int) -> None:
    """Close a referral, if it is open. Raises PermissionDeniedError if the actor does not advise the student."""
    _update_open_referral(session, referral_id, "Referral, closed", status=ReferralStatus.CLOSED)


def _update_open_referral(session: WorkspaceSession, referral_id: int, audit_detail: str, **values: object) -> None:
    with session.transaction(Permission.ADVISE, LockMode.LOG) as connection:
        student_key = _require_advisee(session, connection, referral_id)
        statement = update(referrals).where(referrals.c.id == referral_id, IS_OPEN_REFERRAL).values(**values)
        if connection.execute(statement).rowcount:
            write_audit_event(session, "logged", audit_detail, student_key)


def _require_advisee(session: WorkspaceSession, connection: Connection, referral_id: int) -> str:
    """Return the key of the referral's student. An administrator may act for a student who is on no list."""
    student_key = connection.scalar(select(students.c.student_key).join(referrals).where(referrals.c.id == referral_id))
    if student_key is None:
        raise PermissionDeniedError(STUDENT_DENIED_MESSAGE)
    if session.actor.is_limited_to_caseload(Permission.ADVISE):
        require_published_row(session, connection, student_key)
    return student_key
