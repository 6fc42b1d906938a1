"""An office's access to the referrals that were sent to it."""

from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import ColumnElement, func, insert, select, update

from ....errors import InputError
from ....outreach.referrals import STATUS_LABELS, Referral, ReferralStatus, validate_reply
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import referral_replies, referrals, students
from ...permissions import Actor, Permission, PermissionDeniedError
from ..audit_log import write_audit_event, write_audit_event_once
from ..scopes import build_scope_condition, select_assigned_names
from ..students.keys import normalize_name
from .storage import IS_CURRENT_STUDENT, IS_OPEN_REFERRAL, select_referrals


@dataclass(frozen=True)
class InboxCounts:
    """One office's referrals. `overdue_count` is part of `open_count`."""

    office: str
    open_count: int = 0
    overdue_count: int = 0
    closed_count: int = 0


def _build_inbox_condition(actor: Actor) -> ColumnElement[bool]:
    return build_scope_condition(actor, "office", referrals.c.office_key) & IS_CURRENT_STUDENT


def count_inbox(session: WorkspaceSession, today: date) -> list[InboxCounts]:
    """Return the counts of each office that is assigned to the actor or has a referral in their scope, by name."""
    query = select(
        referrals.c.office_key,
        func.min(referrals.c.office),
        func.count().filter(IS_OPEN_REFERRAL),
        func.count().filter(IS_OPEN_REFERRAL, referrals.c.due_date < today),
        func.count().filter(~IS_OPEN_REFERRAL),
    ).join_from(referrals, students)
    with session.transaction(Permission.ANSWER_REFERRALS) as connection:
        account_id = session.actor.account_id
        offices = {} if account_id is None else select_assigned_names(connection, "office", account_id)
        counts = {key: InboxCounts(office) for key, office in offices.items()}
        query = query.where(_build_inbox_condition(session.actor)).group_by(referrals.c.office_key)
        counts |= {row[0]: InboxCounts(*row[1:]) for row in connection.execute(query)}
    return [counts[key] for key in sorted(counts)]


def list_inbox(
    session: WorkspaceSession, *, office: str = "", is_open: bool = True, offset: int = 0, limit: int | None = None
) -> list[Referral]:
    """Return the actor's open referrals, the earliest due first, or the others, newest first.

    An empty `office` matches all. A withdrawn referral may have been sent in error, so its message and the student's
    contact details are blank.
    """
    query = select(referrals.c.id).join(students).where(IS_OPEN_REFERRAL if is_open else ~IS_OPEN_REFERRAL)
    query = query.order_by(*referrals.c["due_date", "id"]) if is_open else query.order_by(referrals.c.id.desc())
    if office:
        query = query.where(referrals.c.office_key == normalize_name(office))
    with session.transaction(Permission.ANSWER_REFERRALS) as connection:
        ids = list(connection.scalars(query.where(_build_inbox_condition(session.actor)).offset(offset).limit(limit)))
        page = select_referrals(connection, referrals.c.id.in_(ids))
    write_audit_event_once(session, "viewed", "The referrals")
    return [
        replace(referral, message="", student_contact="") if referral.status is ReferralStatus.WITHDRAWN else referral
        for referral in sorted(page, key=lambda referral: ids.index(referral.id))
    ]


def add_reply(session: WorkspaceSession, referral_id: int, status: ReferralStatus, text: str) -> None:
    """Store a reply, and set the referral's `status`. A repeat of the last reply, as from a double click, adds nothing.

    Raises PermissionDeniedError outside the actor's offices, and `InputError` for an invalid reply or a withdrawn
    referral.
    """
    is_target = referrals.c.id == referral_id
    with session.transaction(Permission.ANSWER_REFERRALS, LockMode.LOG) as connection:
        matches = select_referrals(connection, is_target & _build_inbox_condition(session.actor))
        if not matches:
            raise PermissionDeniedError("That referral is not in an inbox that you can see.")
        (referral,) = matches
        if referral.status is ReferralStatus.WITHDRAWN:
            raise InputError("The advisor has withdrawn this referral, so the reply was not sent.")
        if referral.status is status and referral.replies and text.strip() in ("", referral.replies[-1].text):
            return
        text = validate_reply(status, text)
        statement = insert(referral_replies).values(
            created_by=session.actor.name,
            alias=select(referrals.c.alias).where(is_target).scalar_subquery(),
            referral_id=referral_id,
            status=status,
            text=text,
            # A bare "In progress" needs nothing from the advisor.
            is_read=status is ReferralStatus.IN_PROGRESS and not text,
        )
        connection.execute(statement)
        connection.execute(update(referrals).where(is_target).values(status=status))
        write_audit_event(session, "logged", f"Reply to a referral: {STATUS_LABELS[status]}", referral.student_key)
