"""Reads referrals and keeps them consistent with their contacts, in a transaction whose permission has been checked."""

from collections import defaultdict
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, insert, select, update

from ....outreach.contact_log import ContactEntry
from ....outreach.referrals import (
    DEFAULT_RESPONSE_TIME,
    OPEN_STATUSES,
    Referral,
    ReferralReply,
    ReferralStatus,
    split_offices,
    validate_referral_fields,
)
from ...database.connection import WorkspaceSession
from ...database.schema import accounts, get_utc_now, list_rows, publications, referral_replies, referrals, students
from ..audit_log import write_audit_event
from ..row_access import IS_ACTIVE_PUBLICATION
from ..scopes import select_assigned_names
from ..students.keys import normalize_name

IS_OPEN_REFERRAL = referrals.c.status.in_(OPEN_STATUSES)
# A real publication supersedes simulated students. The condition needs a join with `students`.
IS_CURRENT_STUDENT = ~students.c.student_key.startswith("simulated:") | ~exists().where(
    IS_ACTIVE_PUBLICATION, ~publications.c.simulated
)


def select_referrals(connection: Connection, condition: ColumnElement[bool]) -> list[Referral]:
    """Return the matching referrals, oldest first. `condition` must exclude those that the actor may not see."""
    query = select(referrals, students.c.student_key, *accounts.c["name", "email"]).join_from(referrals, students)
    query = query.outerjoin(accounts, accounts.c.id == referrals.c.author_id).where(condition)
    if not (rows := connection.execute(query.order_by(referrals.c.id)).all()):
        return []
    matching_ids = select(referrals.c.id).join(students).where(condition).correlate(None)
    reply_query = select(referral_replies).where(referral_replies.c.referral_id.in_(matching_ids))
    replies: dict[int, list[ReferralReply]] = defaultdict(list)
    for reply in connection.execute(reply_query.order_by(referral_replies.c.id)):
        status = ReferralStatus(reply.status)
        replies[reply.referral_id].append(
            ReferralReply(reply.id, reply.created_at, reply.created_by, status, reply.text, reply.is_read)
        )
    assigned_offices = select_assigned_names(connection, "office")
    return [
        Referral(
            id=row.id,
            entry_id=row.entry_id,
            student_key=row.student_key,
            student_id=row.student_id,
            student_name=row.student_name,
            student_contact=row.student_contact,
            office=row.office,
            author=f"{row.name} ({row.email})" if row.name else row.email or row.created_by,
            sent_at_utc=row.sent_at,
            amended_at_utc=row.amended_at,
            message=row.message,
            due_date=row.due_date,
            status=ReferralStatus(row.status),
            has_recipient=row.office_key in assigned_offices,
            replies=tuple(replies[row.id]),
        )
        for row in rows
    ]


def sync_referrals(
    session: WorkspaceSession,
    connection: Connection,
    entry_id: int,
    entry: ContactEntry,
    previous: ContactEntry | None,
    published_row: Row,
) -> None:
    """Send, amend or withdraw the referrals of the contact `entry_id`, whose version `entry` replaces `previous`.

    `published_row` is the student's `require_published_row`. Raises `InputError` for invalid referral fields.
    """
    if entry.kind != "contact":
        return
    today = date.today()
    validate_referral_fields(entry, previous, today)
    if not (entry.referral or previous):
        return
    assigned_offices = select_assigned_names(connection, "office")

    def parse_offices(label: str) -> dict[str, str]:
        return {normalize_name(name): name for name in split_offices(label, assigned_offices.values())}

    offices = {} if entry.is_retracted else parse_offices(entry.referral)
    stored_rows = connection.execute(select(referrals).where(referrals.c.entry_id == entry_id)).all()
    is_listed_row = (list_rows.c.list_id == published_row.list_id) & (list_rows.c.row == published_row.row)
    student_query = select(*list_rows.c["student_key", "student_id", "name", "contact"], students.c.alias)
    student_query = student_query.join(students, students.c.student_key == list_rows.c.student_key)
    student = connection.execute(student_query.where(is_listed_row)).one()
    for row in stored_rows:
        is_requested = offices.pop(row.office_key, None) is not None
        changes = _compute_changes(row, entry, previous, today) if is_requested else _compute_withdrawal(row)
        if changes:
            connection.execute(update(referrals).where(referrals.c.id == row.id).values(changes))
            detail = "Referral, amended" if is_requested else "Referral, withdrawn"
            write_audit_event(session, "logged", detail, student.student_key)
    # In a contact from 0.2.0 or earlier the office is only a label, which is sent once it gets a message or a due date.
    is_label_only = not (entry.referral_message or entry.referral_due_date)
    labels = parse_offices(previous.referral) if previous and is_label_only else {}
    for office_key, office in offices.items():
        if office_key in labels:
            continue
        statement = insert(referrals).values(
            created_by=session.actor.name,
            author_id=session.actor.account_id,
            alias=student.alias,
            entry_id=entry_id,
            student_id=student.student_id,
            student_name=student.name,
            student_contact=student.contact,
            office=assigned_offices.get(office_key, office),
            office_key=office_key,
            message=entry.referral_message,
            **_build_sent_values(entry, today),
        )
        connection.execute(statement)
        write_audit_event(session, "logged", "Referral", student.student_key)


def _build_sent_values(entry: ContactEntry, today: date) -> dict[str, Any]:
    """A referral that is sent again after its due date has passed gets the default one."""
    due_date = entry.referral_due_date
    if due_date is None or due_date < today:
        due_date = today + DEFAULT_RESPONSE_TIME
    return {"status": ReferralStatus.NEW, "sent_at": get_utc_now(), "due_date": due_date}


def _compute_withdrawal(row: Row) -> dict[str, Any]:
    """A finished referral keeps its status, which records what the office did."""
    return {"status": ReferralStatus.WITHDRAWN} if row.status in OPEN_STATUSES else {}


def _compute_changes(row: Row, entry: ContactEntry, previous: ContactEntry | None, today: date) -> dict[str, Any]:
    """A withdrawn referral is sent again, and so is a finished one whose message has changed."""
    changes: dict[str, Any] = {}
    # An erasure rewrites a mention of another student in the referral's copy only, which an amendment must not restore.
    is_resent = row.status == ReferralStatus.WITHDRAWN
    is_edited = previous is None or entry.referral_message != previous.referral_message
    if (is_edited or is_resent) and entry.referral_message != row.message:
        changes = {"message": entry.referral_message, "amended_at": get_utc_now()}
    if is_resent or (changes and row.status not in OPEN_STATUSES):
        return changes | _build_sent_values(entry, today)
    # The comparison is with `previous`, since `postpone_referral` changes only the referral's own date.
    if previous and entry.referral_due_date != previous.referral_due_date:
        changes["due_date"] = entry.referral_due_date or today + DEFAULT_RESPONSE_TIME
    return changes
