"""The students who have a place in a campaign, within the actor's caseload. The control group is never read here."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from sqlalchemy import ColumnElement, Connection, Select, case, exists, func, insert, select

from ....errors import InputError
from ....outreach.campaigns.progress import BULK_TOKEN_PREFIX, MemberStatus
from ....outreach.contact_log import KIND_LABELS, ContactEntry, ContactMethod, ContactResult
from ....outreach.message_templates import find_email_address
from ....scoring.scored_student import ScoredStudent
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import audit_log, campaign_members, entries, list_rows, outbox, publications, students
from ...permissions import Permission
from ..audit_log import write_audit_event_once
from ..contact_log import IS_ACTIVE_ENTRY, IS_CONTACT, IS_SUCCESSFUL_CONTACT, serialize_entry
from ..mail.outbox import FAILURE_STATUSES, DeliveryStatus
from ..publications import Publication, list_current_publications
from ..risk_lists.reader import STUDENT_COLUMNS, parse_student_rows
from ..row_access import (
    IS_CURRENT_PUBLICATION,
    build_actor_condition,
    build_visible_rows_condition,
    find_latest_published_row,
)
from ..students.identities import select_in_batches
from ..students.keys import extract_student_id
from .reader import IS_TREATED, Campaign, format_batch, get_campaign


@dataclass(frozen=True)
class CampaignMember:
    """`publication` and `student` are None for a student who is on no current list, and who gets no further outreach.

    `delivery_status` is None until the campaign's message to them is queued.
    """

    student_key: str
    alias: str
    name: str
    status: MemberStatus
    delivery_status: DeliveryStatus | None
    delivery_error: str
    publication: Publication | None
    student: ScoredStudent | None

    @property
    def student_id(self) -> str:
        return self.student.student_id if self.student else extract_student_id(self.student_key)

    @property
    def address(self) -> str:
        return find_email_address(self.student.contact) if self.student else ""


@dataclass(frozen=True)
class CampaignProgress:
    status_counts: dict[MemberStatus, int]
    delivery_counts: dict[DeliveryStatus, int]

    @property
    def student_count(self) -> int:
        return sum(self.status_counts.values())

    @property
    def failure_count(self) -> int:
        return sum(self.delivery_counts[status] for status in FAILURE_STATUSES)


def _build_scope_condition(session: WorkspaceSession, connection: Connection, campaign_id: int) -> ColumnElement[bool]:
    """As in the contact log, an advisor keeps the students whom they contacted and who have left every list."""
    condition, key = (campaign_members.c.campaign_id == campaign_id) & IS_TREATED, students.c.student_key
    if not session.actor.is_limited_to_caseload(Permission.ADVISE):
        return condition
    current_ids = select(publications.c.list_id).where(IS_CURRENT_PUBLICATION)
    is_listed = exists().where(list_rows.c.student_key == key, list_rows.c.list_id.in_(current_ids))
    authored_aliases = select(entries.c.alias).where(entries.c.author_id == session.actor.account_id)
    query = select(key).join(campaign_members).where(condition, students.c.alias.in_(authored_aliases), ~is_listed)
    former_keys = [
        student_key
        for student_key in connection.scalars(query).all()
        if find_latest_published_row(session, connection, student_key)
    ]
    is_in_caseload = build_actor_condition(session, connection, key)
    return condition & (is_in_caseload | key.in_(former_keys) if former_keys else is_in_caseload)


def _build_member_query(session: WorkspaceSession, connection: Connection, campaign: Campaign) -> Select:
    """Any contact since the start counts, whether it was logged here, from the queue or by a colleague."""
    alias = campaign_members.c.alias
    is_since_start = (entries.c.day >= campaign.started_on) & (entries.c.created_at >= campaign.created_at)
    contacts = select(func.count()).where(entries.c.alias == alias, is_since_start, IS_ACTIVE_ENTRY)
    contacts = contacts.correlate(campaign_members)
    status = case(
        (contacts.where(IS_SUCCESSFUL_CONTACT).scalar_subquery() > 0, MemberStatus.RESPONDED.value),
        (contacts.where(IS_CONTACT).scalar_subquery() > 0, MemberStatus.NO_REPLY.value),
        else_=MemberStatus.NOT_CONTACTED.value,
    )
    query = select(
        *students.c["student_key", "alias", "name"],
        campaign_members.c.risk,
        status.label("status"),
        outbox.c.status.label("delivery_status"),
        outbox.c.error,
    ).join_from(campaign_members, students)
    query = query.outerjoin(outbox, outbox.c.idempotency_key == alias + build_message_key(campaign.id, ""))
    return query.where(_build_scope_condition(session, connection, campaign.id))


def build_message_key(campaign_id: int, alias: str) -> str:
    """Return the idempotency key of the campaign's one message to a student. It starts with `alias`."""
    return f"{alias}:{format_batch(campaign_id)}"


def get_progress(session: WorkspaceSession, campaign_id: int) -> CampaignProgress:
    """Return counts of the members whom the actor advises. Raises as `get_campaign`."""
    status_counts, delivery_counts = dict.fromkeys(MemberStatus, 0), dict.fromkeys(DeliveryStatus, 0)
    with session.transaction(Permission.ADVISE) as connection:
        members = _build_member_query(session, connection, get_campaign(session, campaign_id)).subquery()
        groups = members.c.status, members.c.delivery_status
        for status, delivery_status, count in connection.execute(select(*groups, func.count()).group_by(*groups)):
            status_counts[MemberStatus(status)] += count
            if delivery_status:
                delivery_counts[DeliveryStatus(delivery_status)] += count
    return CampaignProgress(status_counts, delivery_counts)


def list_members(
    session: WorkspaceSession,
    campaign_id: int,
    statuses: Collection[MemberStatus] = (),
    offset: int = 0,
    limit: int | None = None,
) -> list[CampaignMember]:
    """Return the members whom the actor advises and who have one of `statuses`, or any if it is empty.

    Those whose message failed come first, then the riskiest at the start. Raises as `get_campaign`.
    """
    with session.transaction(Permission.ADVISE) as connection:
        members = select_members(session, connection, get_campaign(session, campaign_id), statuses, offset, limit)
    write_audit_event_once(session, "viewed", f"The students of campaign {campaign_id}")
    return members


def select_members(
    session: WorkspaceSession,
    connection: Connection,
    campaign: Campaign,
    statuses: Collection[MemberStatus] = (),
    offset: int = 0,
    limit: int | None = None,
) -> list[CampaignMember]:
    """Return what `list_members` does, without an audit event."""
    members = _build_member_query(session, connection, campaign).subquery()
    failures_first = case((members.c.delivery_status.in_([*FAILURE_STATUSES]), 0), else_=1)
    query = select(members).order_by(failures_first, members.c.risk.desc(), members.c.student_key)
    if statuses:
        query = query.where(members.c.status.in_([status.value for status in statuses]))
    rows = connection.execute(query.offset(offset).limit(limit)).all()
    listings = _select_listings(session, connection, campaign.list_name, [row.student_key for row in rows])
    return [
        CampaignMember(
            row.student_key,
            row.alias,
            row.name,
            MemberStatus(row.status),
            DeliveryStatus(row.delivery_status) if row.delivery_status else None,
            row.error or "",
            *listings.get(row.student_key, (None, None)),
        )
        for row in rows
    ]


def _select_listings(
    session: WorkspaceSession, connection: Connection, list_name: str, student_keys: list[str]
) -> dict[str, tuple[Publication, ScoredStudent]]:
    """Return each student's visible row on the current list of `list_name`, or else on another current list."""
    listings: dict[str, tuple[Publication, ScoredStudent]] = {}
    for publication in sorted(list_current_publications(session), key=lambda item: item.list_name != list_name):
        if not (remaining_keys := [key for key in student_keys if key not in listings]):
            break
        is_visible = build_visible_rows_condition(
            session, connection, publication.list_id, permission=Permission.ADVISE
        )
        query = select(*STUDENT_COLUMNS).where(is_visible, list_rows.c.leads)
        rows = list(select_in_batches(connection, query, list_rows.c.student_key, remaining_keys))
        for student in parse_student_rows(session, publication.list_id, rows):
            listings[student.student_key] = publication, student
    return listings


def log_campaign_contacts(
    session: WorkspaceSession, campaign_id: int, method: ContactMethod, day: date | None = None
) -> int:
    """Log an unanswered contact on `day`, by default today, for each member not yet contacted. Return their number.

    An e-mail is not logged for a student with no address, or whose message failed or was cancelled. Raises InputError
    for an invalid `day`, and otherwise as `get_campaign`.
    """
    with session.transaction(Permission.ADVISE, LockMode.LOG) as connection:
        campaign = get_campaign(session, campaign_id)
        entry = ContactEntry(
            "contact", day or date.today(), method, ContactResult.NO_REPLY, note=f"Part of campaign {campaign_id}."
        ).validate(date.today(), is_new=True)
        if entry.day < campaign.started_on:
            raise InputError(f"day must not be before the campaign's start, {campaign.started_on}; got {entry.day}.")
        rows = [
            {
                "alias": member.alias,
                "token": BULK_TOKEN_PREFIX + uuid.uuid4().hex,
                "listed_risk": member.student.risk,
                "listed_band": member.student.band,
                "publication_id": member.publication.id,
            }
            for member in select_members(session, connection, campaign, [MemberStatus.NOT_CONTACTED])
            if member.student and member.publication and (method != ContactMethod.EMAIL or _is_reachable(member))
        ]
        if rows:
            author = {"created_by": session.actor.name, "author_id": session.actor.account_id}
            connection.execute(insert(entries).values(**author, **serialize_entry(entry)), rows)
            event = {"created_by": session.actor.name, "action": "logged", "detail": KIND_LABELS["contact"]}
            connection.execute(insert(audit_log).values(event), [{"alias": row["alias"]} for row in rows])
        return len(rows)


def _is_reachable(member: CampaignMember) -> bool:
    return bool(member.address) and member.delivery_status not in (DeliveryStatus.FAILED, DeliveryStatus.CANCELLED)
