"""Sign-in: finds the account of an authenticated identity, and links the account to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, select, update

from ..database.connection import Workspace, WorkspaceSession
from ..database.dialects import LockMode
from ..database.schema import accounts, assignments, list_rows, publications
from ..permissions import ROLE_PERMISSIONS, Actor, Permission, PermissionDeniedError, get_permissions
from .accounts import Account, normalize_address, save_account
from .audit_log import write_audit_event, write_audit_event_once


@dataclass(frozen=True)
class Identity:
    """A user's claims from the configured `provider`. `subject` is stable across changes of address.

    A subject is "<namespace> <id>". `other_subjects` are the same user's ids in other namespaces. `issued_at` is the ID
    token's `iat`.
    """

    email: str
    name: str
    provider: str
    subject: str
    other_subjects: Sequence[str] = ()
    issued_at: float = 0

    def has_subject(self, link: Sequence[str] | None) -> bool:
        """`link` is an account's stored [provider, subject]."""
        return link is not None and link[1] in (self.subject, *self.other_subjects)

    def has_same_provider(self, link: Sequence[str] | None) -> bool:
        """The namespace identifies a provider whose issuer setting has been respelled."""
        namespaces = tuple(f"{subject.partition(' ')[0]} " for subject in (self.subject, *self.other_subjects))
        return link is not None and (link[0] == self.provider or link[1].startswith(namespaces))


def authenticate_user(workspace: Workspace, identity: Identity, administrators: Sequence[str]) -> Actor:
    """Return the actor for an authenticated `identity`. It runs at every rerun, so account changes apply at once.

    An account is found by subject first, and by address only until it is linked to a subject. Raises
    `PermissionDeniedError` if neither finds one.
    """
    email, administrator_emails = normalize_address(identity.email), set(map(normalize_address, administrators))
    session = workspace.create_session(Actor(email, ROLE_PERMISSIONS["administrator"]))
    if session.actor.is_simulated:
        write_audit_event_once(session, "refused", "The address is a simulated account's")
        raise PermissionDeniedError(f"{email} is a simulated account's address, which cannot sign in.")
    with session.transaction(Permission.ADMINISTER) as connection:
        match = _match_account(connection, identity, administrator_emails)
    if match.changes or match.is_new_administrator:
        with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
            # Match again under the write lock: a concurrent sign-in may have made the change.
            if _match_account(connection, identity, administrator_emails).is_new_administrator:
                save_account(session, Account(email, identity.name, ["administrator"]), allow_username=True)
            _update_account(session, connection, _match_account(connection, identity, administrator_emails))
            match = _match_account(connection, identity, administrator_emails)
    if match.account is None and not match.is_address_taken:
        write_audit_event_once(session, "refused", "No account has this address")
        raise PermissionDeniedError(f"{email} has no account here. Ask an administrator to add you under People.")
    if match.account is None:
        write_audit_event_once(session, "refused", "Someone else first signed in with this address")
        fix = (
            f"run “staycourse reset-sign-in {email}” on the server"
            if email in administrator_emails
            else "ask an administrator to choose “Reset sign-in” for it under People"
        )
        raise PermissionDeniedError(
            f"Someone else first signed in as {email}, or the sign-in service's id for you has changed. "
            f"If the account is yours, {fix}. If the address was someone else's, their account must be removed first."
        )
    account = match.account
    roles = account.roles + ["administrator"] * (account.email in administrator_emails)
    return Actor(account.email, get_permissions(roles), account.id, account.name)


@dataclass(frozen=True)
class _AccountMatch:
    """The `account` that an identity may use, and the column `changes` that bring it up to date."""

    account: Row | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    is_address_taken: bool = False
    is_new_administrator: bool = False


def _match_account(connection: Connection, identity: Identity, administrator_emails: set[str]) -> _AccountMatch:
    email, link = normalize_address(identity.email), [identity.provider, identity.subject]
    address_holder = connection.execute(select(accounts).where(accounts.c.email == email)).first()
    account: Row | None = address_holder
    if account is None or not identity.has_subject(account.identity):
        rows = connection.execute(select(accounts).order_by(accounts.c.id.desc())).all()
        account = next((row for row in rows if identity.has_subject(row.identity)), None)
    if account is None:
        if address_holder is None:
            return _AccountMatch(is_new_administrator=email in administrator_emails)
        if identity.has_same_provider(address_holder.identity):
            return _AccountMatch(is_address_taken=True)
        account = address_holder
    changes: dict[str, Any] = {}
    if account.identity != link:
        changes = {"identity": link, "name": account.name or identity.name}
    # A configured address stays on its account: once free, it would make its next holder an administrator.
    # An older token, from another browser, must not bring the previous address back.
    if (
        address_holder is None
        and account.email not in administrator_emails
        and identity.issued_at > (account.email_issued_at or 0)
    ):
        changes |= {"email": email, "email_issued_at": identity.issued_at}
    return _AccountMatch(account, changes)


def _update_account(session: WorkspaceSession, connection: Connection, match: _AccountMatch) -> None:
    account = match.account
    if account is None or not match.changes:
        return
    connection.execute(update(accounts).where(accounts.c.id == account.id).values(match.changes))
    if "identity" in match.changes and account.identity:
        write_audit_event(session, "changed", f"Account {account.email}: linked to a new id of the sign-in service")
    if email := match.changes.get("email"):
        write_audit_event(
            session, "changed", f"Account {account.email}: address changed to {email} by the sign-in service"
        )
        if Permission.ADVISE in get_permissions(account.roles):
            _move_address_assignment(connection, account.id, account.email, email)


def _move_address_assignment(connection: Connection, account_id: int, old_email: str, new_email: str) -> None:
    """While a published list names `old_email` as an advisor, it becomes a mapping that People shows."""
    is_advisor_assignment = (assignments.c.account_id == account_id) & (assignments.c.kind == "advisor")
    is_implicit = is_advisor_assignment & (assignments.c.key == old_email) & (assignments.c.value == "")
    published_list_ids = select(publications.c.list_id).where(publications.c.withdrawn_at.is_(None))
    if connection.scalar(
        select(exists().where(list_rows.c.list_id.in_(published_list_ids), list_rows.c.advisor_key == old_email))
    ):
        connection.execute(update(assignments).where(is_implicit).values(value=old_email))
    connection.execute(
        delete(assignments).where(is_implicit | (is_advisor_assignment & (assignments.c.key == new_email)))
    )
    connection.execute(insert(assignments).values(account_id=account_id, kind="advisor", key=new_email, value=""))
