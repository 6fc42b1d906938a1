"""Accounts, with their roles and their assigned caseloads, courses and offices."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete, exists, insert, select, update

from ...errors import InputError, format_names
from ..database.connection import WorkspaceSession
from ..database.dialects import LockMode
from ..database.schema import accounts, assignments
from ..permissions import SIMULATED_ADDRESS_SUFFIX, Permission, Role, get_permissions
from .audit_log import write_audit_event
from .playbooks import load_playbook
from .scopes import select_assigned_names
from .students.keys import normalize_name, normalize_programme

# The limit of PostgreSQL's integer column. SQLite's is larger, but its backups must restore to either.
_MAX_INTEGER = 2**31 - 1
_USERNAME_PATTERN = re.compile(r"[^\s,;<>]+")
_EMAIL_PATTERN = re.compile(r'[^@():"\[\]\\]+@[\w-]+(\.[\w-]+)+')
_MAX_ADDRESS_LENGTH = 254


@dataclass(frozen=True)
class Account:
    """`advisors` are values of the advisor column. If `capacity` is None, the playbook's applies.

    `is_linked` is read-only: whether someone has signed in since the account was added or reset.
    """

    email: str
    name: str = ""
    roles: Sequence[Role] = ()
    advisors: Sequence[str] = ()
    programmes: Sequence[str] = ()
    capacity: int | None = None
    id: int | None = None
    is_linked: bool = False
    courses: Sequence[str] = ()
    offices: Sequence[str] = ()

    @property
    def display_name(self) -> str:
        return self.name or self.email

    @property
    def is_simulated(self) -> bool:
        return self.email.endswith(SIMULATED_ADDRESS_SUFFIX)


def list_accounts(session: WorkspaceSession) -> list[Account]:
    """Return every account, ordered by address."""
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        assigned_values: dict[tuple[int, str], list[str]] = defaultdict(list)
        for assignment in connection.execute(select(assignments).where(assignments.c.value != "").order_by("key")):
            assigned_values[assignment.account_id, assignment.kind].append(assignment.value)
        return [
            Account(
                row.email,
                row.name,
                row.roles,
                assigned_values[row.id, "advisor"],
                assigned_values[row.id, "programme"],
                row.capacity,
                row.id,
                row.identity is not None,
                assigned_values[row.id, "course"],
                assigned_values[row.id, "office"],
            )
            for row in connection.execute(select(accounts).order_by(accounts.c.email))
        ]


def save_account(session: WorkspaceSession, account: Account, *, allow_username: bool = False) -> int:
    """Add an account that has no `id`, or change one that has, and return its id.

    A new address must be an e-mail address, unless `allow_username`. Raises `InputError` for invalid values.
    """
    email, can_advise = normalize_address(account.email), Permission.ADVISE in get_permissions(account.roles)
    values = {"email": email, "name": account.name.strip(), "roles": list(account.roles), "capacity": account.capacity}
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        account_id = account.id
        existing_row = connection.execute(select(accounts).where(accounts.c.id == account_id)).first()
        if existing_row is None and account_id is not None:
            raise InputError("That account has been removed.")
        if existing_row is None or existing_row.email != email:
            if existing_row and existing_row.identity:
                raise InputError(
                    f"The address {existing_row.email} comes from the sign-in service. Reset sign-in to edit it."
                )
            _validate_address(email, allow_username=allow_username)
            if connection.scalar(select(exists().where(accounts.c.email == email))):
                raise InputError(f"{email} already has an account.")
            if existing_row:
                write_audit_event(session, "changed", f"Account {existing_row.email}: address changed to {email}")
        _validate_account(session, account)
        offices = _resolve_offices(session, connection, account.offices)
        if account_id is None:
            statement = insert(accounts).values(created_by=session.actor.name, **values).returning(accounts.c.id)
            account_id = connection.execute(statement).scalar_one()
        connection.execute(update(accounts).where(accounts.c.id == account_id).values(values))
        connection.execute(delete(assignments).where(assignments.c.account_id == account_id))
        # An advisor column that holds their own address needs no mapping.
        values_by_key = {("advisor", email): ""} if can_advise else {}
        for kind, names, normalize in (
            ("advisor", account.advisors, normalize_name),
            ("programme", account.programmes, normalize_programme),
            ("course", account.courses, normalize_name),
            ("office", offices, normalize_name),
        ):
            values_by_key |= {(kind, normalize(name)): name for name in names if name.strip()}
        if rows := [{"kind": kind, "key": key, "value": value} for (kind, key), value in values_by_key.items()]:
            connection.execute(insert(assignments).values(account_id=account_id), rows)
        caseload = ", ".join([*account.advisors, *account.programmes]) or "none"
        details = [f"Account {email}: {', '.join(account.roles)}", f"caseload: {caseload}"]
        for label, names in (("courses", account.courses), ("offices", offices)):
            if names:
                details.append(f"{label}: {', '.join(names)}")
        write_audit_event(session, "changed", "; ".join(details))
        return account_id


def _resolve_offices(session: WorkspaceSession, connection: Connection, names: Sequence[str]) -> list[str]:
    """Return `names` in the playbook's spelling. Raises `InputError` for an unknown office.

    An office that was removed from the playbook stays valid while an account has it, since it may have open referrals.
    """
    if not names:
        return []
    playbook_offices = load_playbook(session).offices
    offices = select_assigned_names(connection, "office") | {normalize_name(name): name for name in playbook_offices}
    if unknown_names := [name for name in names if normalize_name(name) not in offices]:
        raise InputError(
            f"The playbook names no office '{unknown_names[0]}'. Its offices are {format_names(playbook_offices, 20)}. "
            "Add another under Playbook and bands."
        )
    return [offices[normalize_name(name)] for name in names]


def normalize_address(email: str) -> str:
    # Only ASCII is lowercased, since other letters can lowercase to those of another user's address.
    return "".join(character.lower() if character.isascii() else character for character in email.strip())


def _validate_address(email: str, *, allow_username: bool) -> None:
    if unprintable := next((character for character in email if not character.isprintable()), None):
        raise InputError(
            f"The address contains the invisible character U+{ord(unprintable):04X}. Type it, do not paste it."
        )
    is_username = len(email) <= _MAX_ADDRESS_LENGTH and _USERNAME_PATTERN.fullmatch(email)
    if not is_username or not (allow_username or _EMAIL_PATTERN.fullmatch(email)):
        expected = "user name or address" if allow_username else "e-mail address"
        problem = f"'{email[:_MAX_ADDRESS_LENGTH]}' is not valid" if email else "The address is empty"
        raise InputError(f"{problem}. Give the one {expected} with which they sign in, such as ana@example.edu.")


def _validate_account(session: WorkspaceSession, account: Account) -> None:
    permissions = get_permissions(account.roles)
    if not account.roles:
        raise InputError("An account needs at least one role. Add one, or remove the account.")
    if Permission.ADVISE not in permissions and (account.advisors or account.programmes):
        raise InputError("Only an advisor or an administrator can have a caseload. Add that role, or clear it.")
    if Permission.TEACH not in permissions and account.courses:
        raise InputError("Only an instructor or an administrator can have courses. Add that role, or clear them.")
    if Permission.ANSWER_REFERRALS not in permissions and account.offices:
        raise InputError("Offices need the Office or Administrator role. Add that role, or clear them.")
    if account.capacity is not None and account.capacity < 1:
        raise InputError(f"A weekly capacity must be at least one student; got {account.capacity:,}.")
    if account.capacity is not None and account.capacity > _MAX_INTEGER:
        raise InputError(f"A weekly capacity must be at most {_MAX_INTEGER:,} students; got {account.capacity:,}.")
    if account.id is not None and account.id == session.actor.account_id and "administrator" not in account.roles:
        raise InputError("You cannot remove your own administrator role. Ask another administrator.")


def remove_account(session: WorkspaceSession, account_id: int) -> None:
    """Delete an account. Its entries stay, under its address. Raises InputError for the actor's own account."""
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        if account_id == session.actor.account_id:
            raise InputError("You cannot remove your own account. Ask another administrator.")
        for email in connection.scalars(
            delete(accounts).where(accounts.c.id == account_id).returning(accounts.c.email)
        ):
            write_audit_event(session, "deleted", f"Account {email}")


def get_weekly_capacity(session: WorkspaceSession, account_id: int | None) -> int | None:
    """Return the account's weekly capacity, or None if it has none."""
    with session.transaction(Permission.ADVISE) as connection:
        return connection.scalar(select(accounts.c.capacity).where(accounts.c.id == account_id))


def reset_sign_ins(session: WorkspaceSession, emails: Sequence[str]) -> None:
    """Unlink these accounts from their provider subjects; the next sign-in with each address links it again.

    Roles, caseloads and authorship are kept. Raises `InputError`, and changes nothing, if an address has no account.
    """
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        for email in dict.fromkeys(map(normalize_address, emails)):
            statement = update(accounts).where(accounts.c.email == email).values(identity=None, email_issued_at=None)
            if not connection.execute(statement).rowcount:
                raise InputError(f"{email} has no account, so no sign-in was reset.")
            write_audit_event(session, "changed", f"Account {email}: sign-in reset")
