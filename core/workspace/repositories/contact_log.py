"""The contact log. An entry belongs to a student and not to a list row, and is amended but never overwritten."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import date

from sqlalchemy import ColumnElement, Connection, Row, exists, func, insert, select, true

from ...errors import InputError
from ...outreach.contact_log import KIND_LABELS, ContactEntry, ContactResult, EntryHistory, EntryKind, EntryRevision
from ...outreach.list_names import DEFAULT_LIST_NAME
from ...outreach.referrals import Referral
from ...scoring.scored_student import ScoredStudent
from ..database.connection import WorkspaceSession
from ..database.dialects import LockMode
from ..database.schema import entries, list_rows, publications, students
from ..permissions import Permission, PermissionDeniedError
from .audit_log import get_or_create_alias, write_audit_event, write_audit_event_once
from .referrals.storage import sync_referrals
from .risk_lists.reader import STUDENT_COLUMNS, parse_student_rows
from .row_access import (
    STUDENT_DENIED_MESSAGE,
    build_actor_condition,
    build_visible_rows_condition,
    find_latest_published_row,
    require_published_row,
    select_current_list_ids,
)

_COLUMN_NAMES = {"method": "how", "due_date": "until", "is_retracted": "struck_out"}
_ENTRY_COLUMNS = [entries.c[_COLUMN_NAMES.get(field.name, field.name)] for field in fields(ContactEntry)]
_METADATA_COLUMNS = entries.c["id", "amends", "created_at", "created_by", "author_id", "listed_risk", "listed_band"]
_later_entries = entries.alias()
# An entry is identified by the id of its first version.
_ENTRY_ID = func.coalesce(entries.c.amends, entries.c.id)
_IS_LATEST = ~exists().where(_later_entries.c.amends == _ENTRY_ID, _later_entries.c.id > entries.c.id)
IS_ACTIVE_ENTRY = _IS_LATEST & ~entries.c.struck_out
IS_CONTACT = entries.c.kind == "contact"
IS_SUCCESSFUL_CONTACT = IS_CONTACT & (entries.c.result != ContactResult.NO_REPLY)


class AmendmentConflictError(InputError):
    """The entry has a version that the amendment's author has not seen."""


def serialize_entry(entry: ContactEntry) -> dict[str, object]:
    """Return the fields of `entry` by column name. A student's export uses the same keys."""
    return {_COLUMN_NAMES.get(name, name): value for name, value in asdict(entry).items()}


def log_entry(
    session: WorkspaceSession,
    student_key: str,
    entry: ContactEntry,
    token: str,
    amends: int | None = None,
    *,
    expected_version_count: int | None = None,
) -> None:
    """Store `entry`, as a new version of the entry `amends` if that is given, and update its referrals.

    Sending the same `token` and `entry` again, as a double click does, adds nothing. Raises `InputError` for an invalid
    entry, and `AmendmentConflictError` unless the amended entry has `expected_version_count` versions.
    """
    with session.transaction(Permission.ADVISE, LockMode.LOG) as connection:
        published_row = require_published_row(session, connection, student_key)
        entry = entry.validate(date.today(), is_new=amends is None)
        # Text that was edited after a lost response is not a duplicate.
        token = hashlib.sha256(ascii((token, student_key, amends, entry)).encode()).hexdigest()
        if connection.scalar(select(entries.c.id).where(entries.c.token == token)):
            return
        alias = get_or_create_alias(connection, student_key)
        risk, band, publication_id = published_row.risk, published_row.band, published_row.publication_id
        previous = None
        if amends is not None:
            query = select(entries).where(entries.c.id == amends, entries.c.amends.is_(None), entries.c.alias == alias)
            original = connection.execute(query.where(entries.c.kind == entry.kind)).first()
            if original is None:
                raise PermissionDeniedError(STUDENT_DENIED_MESSAGE)
            if not can_amend(session, original.author_id):
                raise PermissionDeniedError("Only its author or an administrator can amend an entry.")
            (history,) = select_entries(connection, (entries.c.id == amends) | (entries.c.amends == amends))
            previous = history.entry
            if expected_version_count not in (None, len(history.revisions)):
                raise AmendmentConflictError(
                    "Not saved: this entry was amended while you were editing it. Save again to see that version."
                )
            risk, band, publication_id = original.listed_risk, original.listed_band, original.publication_id
        metadata = {
            "alias": alias,
            "amends": amends,
            "token": token,
            "listed_risk": risk,
            "listed_band": band,
            "publication_id": publication_id,
        }
        author = {"created_by": session.actor.name, "author_id": session.actor.account_id}
        statement = insert(entries).values(**author, **metadata, **serialize_entry(entry)).returning(entries.c.id)
        version_id = connection.execute(statement).scalar_one()
        write_audit_event(session, "logged", KIND_LABELS[entry.kind] + ", amended" * (amends is not None), student_key)
        sync_referrals(session, connection, amends or version_id, entry, previous, published_row)


def can_amend(session: WorkspaceSession, author_id: int | None) -> bool:
    """Authorship follows the account, not its address, which can change or be reassigned."""
    return session.actor.has_permission(Permission.ADMINISTER) or (
        author_id is not None and author_id == session.actor.account_id
    )


def select_entries(connection: Connection, condition: ColumnElement[bool]) -> list[EntryHistory]:
    """Return the matching entries, oldest first. `condition` must exclude students whom the actor may not see."""
    query = (
        select(*_ENTRY_COLUMNS, *_METADATA_COLUMNS, students.c.student_key, publications.c.list_name)
        .join_from(entries, students)
        .outerjoin(publications, publications.c.id == entries.c.publication_id)
        .where(condition)
    )
    versions: dict[int, list[Row]] = {}
    for row in sorted(connection.execute(query).all(), key=lambda row: row.id):
        versions.setdefault(row.amends or row.id, []).append(row)
    histories = [
        EntryHistory(
            first_id,
            rows[0].student_key,
            rows[0].listed_risk,
            rows[0].listed_band,
            tuple(
                EntryRevision(row.created_at, row.created_by, ContactEntry(*row[: len(_ENTRY_COLUMNS)])) for row in rows
            ),
            rows[0].author_id,
            rows[0].list_name or DEFAULT_LIST_NAME,
        )
        for first_id, rows in versions.items()
    ]
    return sorted(histories, key=lambda history: (history.entry.day, history.id))


def list_student_entries(session: WorkspaceSession, student_key: str) -> list[EntryHistory]:
    """Return a student's entries, oldest first. Raises PermissionDeniedError if the actor does not advise them."""
    with session.transaction(Permission.ADVISE) as connection:
        require_published_row(session, connection, student_key)
        return select_entries(connection, students.c.student_key == student_key)


def select_active_entries(connection: Connection, is_included: ColumnElement[bool]) -> list[EntryHistory]:
    """Return the entries that the weekly queue needs: a successful contact supersedes earlier contacts and snoozes."""
    last_contact_query = (
        select(entries.c.alias, func.max(entries.c.day).label("day"))
        .join(students)
        .where(is_included, IS_ACTIVE_ENTRY, IS_SUCCESSFUL_CONTACT)
    )
    last_contact = last_contact_query.group_by(entries.c.alias).subquery()
    id_query = select(entries.c.id).select_from(
        entries.join(students).outerjoin(last_contact, last_contact.c.alias == entries.c.alias)
    )
    is_unresolved = (
        last_contact.c.day.is_(None) | (entries.c.day >= last_contact.c.day) | (entries.c.kind == "disagreement")
    )
    return select_entries(
        connection, entries.c.id.in_(id_query.where(is_included, is_unresolved, IS_ACTIVE_ENTRY).correlate(None))
    )


def _build_visibility_condition(session: WorkspaceSession, connection: Connection) -> ColumnElement[bool]:
    """An advisor reads their caseload's entries, and those of their students who are no longer listed."""
    if not session.actor.is_limited_to_caseload(Permission.ADVISE):
        return true()
    key = students.c.student_key
    is_in_caseload = build_actor_condition(session, connection, key)
    authored_keys = (
        select(key).join(entries).where(entries.c.author_id == session.actor.account_id, ~is_in_caseload).distinct()
    )
    former_keys = [
        student_key
        for student_key in connection.scalars(authored_keys).all()
        if find_latest_published_row(session, connection, student_key)
    ]
    return is_in_caseload | key.in_(former_keys) if former_keys else is_in_caseload


def list_entries(
    session: WorkspaceSession, kinds: Sequence[EntryKind] = (), offset: int = 0, limit: int | None = None
) -> list[EntryHistory]:
    """Return the visible entries of `kinds`, or of every kind if it is empty, newest first."""
    with session.transaction(Permission.ADVISE) as connection:
        condition = _build_visibility_condition(session, connection) & entries.c.kind.in_(kinds or list(KIND_LABELS))
        if limit is not None:
            page = (
                select(_ENTRY_ID).join_from(entries, students).where(condition, _IS_LATEST).offset(offset).limit(limit)
            )
            entry_ids = connection.scalars(page.order_by(entries.c.day.desc(), _ENTRY_ID.desc())).all()
            condition = entries.c.id.in_(entry_ids) | entries.c.amends.in_(entry_ids)
        histories = select_entries(connection, condition)
    write_audit_event_once(session, "viewed", "The contact log")
    return histories[::-1]


@dataclass(frozen=True)
class ContactLogCounts:
    """`counts_by_kind` includes retracted entries, since the log shows them. The other counts do not."""

    counts_by_kind: dict[EntryKind, int]
    contact_count: int
    reached_count: int


def count_entries(session: WorkspaceSession) -> ContactLogCounts:
    """Return counts of the entries that the actor may read."""
    is_valid = ~entries.c.struck_out
    reached_count = func.count(entries.c.alias.distinct()).filter(is_valid, IS_SUCCESSFUL_CONTACT)
    query = select(entries.c.kind, func.count(), func.count().filter(is_valid, IS_CONTACT), reached_count)
    query = query.join_from(entries, students).group_by(entries.c.kind)
    with session.transaction(Permission.ADVISE) as connection:
        rows = connection.execute(query.where(_build_visibility_condition(session, connection), _IS_LATEST)).all()
    return ContactLogCounts({row[0]: row[1] for row in rows}, sum(row[2] for row in rows), sum(row[3] for row in rows))


def find_entry_students(
    session: WorkspaceSession, histories: Iterable[EntryHistory | Referral]
) -> dict[str, tuple[int, ScoredStudent]]:
    """Return the list id and row of each student's `find_latest_published_row`, by student key, if it is visible."""
    students_by_key, keys = {}, {history.student_key for history in histories}
    with session.transaction(Permission.ADVISE) as connection:
        # With one current list, a row on it is the student's latest, so one query finds most of them.
        if len(list_ids := list(select_current_list_ids(connection).values())) == 1:
            is_visible = build_visible_rows_condition(session, connection, list_ids[0], permission=Permission.ADVISE)
            query = select(*STUDENT_COLUMNS).where(is_visible, list_rows.c.leads, list_rows.c.student_key.in_(keys))
            for student in parse_student_rows(session, list_ids[0], connection.execute(query).all()):
                students_by_key[student.student_key] = (list_ids[0], student)
        for key in keys - students_by_key.keys():
            if published_row := find_latest_published_row(session, connection, key):
                conditions = (list_rows.c.list_id == published_row.list_id, list_rows.c.row == published_row.row)
                row = connection.execute(select(*STUDENT_COLUMNS).where(*conditions)).one()
                (student,) = parse_student_rows(session, published_row.list_id, [row])
                students_by_key[key] = (published_row.list_id, student)
    return students_by_key
