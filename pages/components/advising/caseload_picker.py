"""The caseload filter for actors who are not limited to their own caseload."""

from collections.abc import Sequence

import streamlit as st

from core.workspace.permissions import Permission, get_permissions
from core.workspace.repositories.accounts import list_accounts
from core.workspace.repositories.publications import get_caseload_names
from core.workspace.repositories.row_access import ALL_CASELOADS, CaseloadFilter
from pages.components.common.session import get_session

UNASSIGNED_LABEL = "Nobody's (unassigned)"


def select_caseload(
    list_ids: Sequence[int],
    key: str,
    *,
    permission: Permission = Permission.VIEW_STUDENTS,
    default_to_actor: bool = False,
) -> CaseloadFilter:
    """Show a caseload select box and return the selected filter.

    Shows nothing if `permission` is limited to the actor's caseload; the workspace enforces that limit.
    """
    actor = get_session().actor
    if actor.is_limited_to_caseload(permission):
        return ALL_CASELOADS
    advisors = [
        account for account in list_accounts(get_session()) if Permission.ADVISE in get_permissions(account.roles)
    ]
    options, default_index = {"Everyone's": ALL_CASELOADS}, 0
    if advisors:
        options[UNASSIGNED_LABEL] = CaseloadFilter(unassigned=True)
    for account in advisors:
        if default_to_actor and account.id == actor.account_id and (account.advisors or account.programmes):
            default_index = len(options)
        options[f"{account.name} ({account.email})" if account.name else account.email] = CaseloadFilter(account.id)
    for name in get_caseload_names(get_session(), *list_ids).unmatched:
        options.setdefault(name, CaseloadFilter(advisor=name))
    if len(options) == 1:
        return ALL_CASELOADS
    return options[st.selectbox("Caseload", list(options), default_index, key=key, persist_state="session", width=220)]
