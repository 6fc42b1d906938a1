"""Renders a campaign's message for each of its students, and queues exactly what was previewed."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection, select

from ....errors import InputError
from ....outreach.mail_addresses import is_valid_address
from ....outreach.message_templates import EmailMessage
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import accounts, assignments
from ...permissions import Permission
from ..audit_log import write_audit_event
from ..mail.outbox import OutgoingMessage, enqueue_messages
from ..students.keys import normalize_name
from .members import CampaignMember, build_message_key, select_members
from .reader import format_batch, get_campaign


@dataclass(frozen=True)
class MemberMessage:
    """`reply_to` is empty if neither the student's advisor nor the actor has an address."""

    member: CampaignMember
    email: EmailMessage
    reply_to: str


@dataclass(frozen=True)
class MessagePreview:
    """`messages` has one for each member who is on a current list. `unlisted_count` counts the others."""

    messages: list[MemberMessage]
    unlisted_count: int

    @property
    def unsent_messages(self) -> list[MemberMessage]:
        return [item for item in self.messages if item.email.recipient and item.member.delivery_status is None]

    @property
    def addresses(self) -> list[str]:
        return list(dict.fromkeys(item.email.recipient for item in self.messages if item.email.recipient))

    @property
    def missing_address_count(self) -> int:
        return sum(not item.email.recipient for item in self.messages)

    @property
    def digest(self) -> str:
        """A hash of everything that would be sent."""
        content = [(item.member.alias, item.email, item.reply_to) for item in self.unsent_messages]
        return hashlib.sha256(ascii(content).encode()).hexdigest()


def preview_messages(session: WorkspaceSession, campaign_id: int, default_reply_to: str = "") -> MessagePreview:
    """Return the message to each member whom the actor advises. Raises as `get_campaign`.

    It is signed by the actor, unless they advise every student: then by the student's own advisor, if the list names
    one. `default_reply_to` stands in where that person has no address.
    """
    actor = session.actor
    actor_address = actor.name if is_valid_address(actor.name) else default_reply_to.strip()
    with session.transaction(Permission.ADVISE) as connection:
        campaign = get_campaign(session, campaign_id)
        members = select_members(session, connection, campaign)
        is_own_caseload = actor.is_limited_to_caseload(Permission.ADVISE)
        advisors = {} if is_own_caseload else _select_advisors(connection)
    messages = []
    for member in members:
        if student := member.student:
            default_name = actor.full_name or (student.advisor if actor.account_id is None else "")
            name, address = advisors.get(normalize_name(student.advisor), (default_name, actor_address))
            email = campaign.text.render_email(name=student.name, contact=student.contact, advisor=name)
            messages.append(MemberMessage(member, email, address))
    return MessagePreview(messages, len(members) - len(messages))


def _select_advisors(connection: Connection) -> dict[str, tuple[str, str]]:
    """Return the name and address for each advisor key. Of several accounts with one key, the oldest is used."""
    query = select(*assignments.c["key", "value"], *accounts.c["name", "email"]).join_from(assignments, accounts)
    query = query.where(assignments.c.kind == "advisor", assignments.c.value != "").order_by(accounts.c.id.desc())
    rows = connection.execute(query)
    return {row.key: (row.name or row.value, row.email) for row in rows if is_valid_address(row.email)}


def enqueue_campaign_messages(
    session: WorkspaceSession, campaign_id: int, expected_digest: str, default_reply_to: str = ""
) -> int:
    """Queue the preview's unsent messages, and return their number. A student gets at most one for each campaign.

    Raises InputError if the preview's digest is not `expected_digest`, a Reply-To address is missing or invalid, or the
    students are simulated.
    """
    with session.transaction(Permission.ADVISE, LockMode.EXCLUSIVE) as connection:
        preview = preview_messages(session, campaign_id, default_reply_to)
        if not (unsent_messages := preview.unsent_messages):
            return 0
        if preview.digest != expected_digest:
            raise InputError("The message or its recipients have changed, so nothing was sent. Check them again.")
        if not all(item.reply_to for item in unsent_messages):
            raise InputError("Enter the address that students' replies should go to.")
        messages = [
            OutgoingMessage(
                idempotency_key=build_message_key(campaign_id, item.member.alias),
                batch=format_batch(campaign_id),
                recipient=item.email.recipient,
                subject=item.email.subject,
                body=item.email.body,
                reply_to=item.reply_to,
                student_key=item.member.student_key,
            )
            for item in unsent_messages
        ]
        message_count = enqueue_messages(session, connection, messages)
        write_audit_event(session, "added", f"E-mail to {message_count:,} students of campaign {campaign_id}")
        return message_count
