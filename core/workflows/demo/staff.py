"""The simulated university's accounts. They cannot sign in, and the first real publication deletes them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...ingestion.parsers.normalization import normalize_search_text
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import ROLE_PERMISSIONS, SIMULATED_ADDRESS_SUFFIX, Actor, Permission, Role
from ...workspace.repositories.accounts import Account, list_accounts, save_account
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.publications import get_caseload_names
from ...workspace.repositories.simulated_data import delete_simulated_accounts, has_simulated_accounts

INSTRUCTOR_PROGRAMME, INSTRUCTOR_COURSE = "Computer Science", "CSC 112"
DEMO_ADMINISTRATOR = Actor(f"advising.office{SIMULATED_ADDRESS_SUFFIX}", ROLE_PERMISSIONS["administrator"])


@contextmanager
def use_actor(session: WorkspaceSession, actor: Actor) -> Iterator[None]:
    """Replace the session's actor. Unlike a second session, this keeps the enclosing transaction."""
    previous_actor, session.actor = session.actor, actor
    try:
        yield
    finally:
        session.actor = previous_actor


def add_staff(session: WorkspaceSession, list_id: int, first_advisor: str) -> None:
    """Add an account for each advisor of list `list_id` and each of the playbook's offices, an instructor and a dean.

    `list_role_actors` returns `first_advisor` as the advisor.
    """
    with session.transaction(Permission.EDIT_DATA) as connection, use_actor(session, DEMO_ADMINISTRATOR):
        delete_simulated_accounts(connection)
        advisors = sorted(get_caseload_names(session, list_id).advisors, key=first_advisor.__ne__)
        staff = [
            *(Account("", name, ["advisor"], advisors=[name]) for name in advisors),
            *(Account("", name, ["office"], offices=[name]) for name in load_playbook(session).offices),
            Account("", "Miriam Lindqvist", ["instructor"], courses=[INSTRUCTOR_COURSE]),
            Account("", "Theodora Achebe", ["leadership"]),
        ]
        local_parts: set[str] = set()
        for index, account in enumerate(staff):
            local_part = ".".join(re.findall(r"[a-z0-9]+", normalize_search_text(account.name)))
            if not local_part or local_part in local_parts:
                local_part = f"staff-{index}"
            local_parts.add(local_part)
            save_account(session, replace(account, email=local_part + SIMULATED_ADDRESS_SUFFIX))


def list_staff(session: WorkspaceSession, role: Role) -> list[Account]:
    """Return the simulated accounts that have `role`, oldest first."""
    return [account for account in _list_simulated_accounts(session) if role in account.roles]


def _list_simulated_accounts(session: WorkspaceSession) -> list[Account]:
    return sorted((item for item in list_accounts(session) if item.is_simulated), key=lambda item: item.id or 0)


def build_actor(account: Account, role: Role) -> Actor:
    """Return `account` with `role` alone, whichever other roles it has been given."""
    return Actor(account.email, ROLE_PERMISSIONS[role], account.id, account.name)


def list_role_actors(session: WorkspaceSession) -> dict[Role, Actor]:
    """Return a simulated actor for each role that the demo can be viewed in. It is empty without the demo."""
    roles: tuple[Role, ...] = ("advisor", "instructor", "office", "leadership")
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        # Every page runs this, and a real workspace can have thousands of accounts.
        accounts = _list_simulated_accounts(session) if has_simulated_accounts(connection) else []
    return {
        role: build_actor(account, role)
        for role in roles
        if (account := next((item for item in accounts if role in item.roles), None))
    }
