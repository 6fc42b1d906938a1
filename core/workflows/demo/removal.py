"""Removes the demo."""

from ...errors import InputError
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import LockMode
from ...workspace.permissions import Permission
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.simulated_data import (
    delete_simulated_data,
    has_simulated_data,
    select_mislabelled_cohort_ids,
)


def can_remove_demo(session: WorkspaceSession) -> bool:
    """Return whether the actor may edit data, and the workspace has simulated data."""
    if not session.actor.has_permission(Permission.EDIT_DATA):
        return False
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        return has_simulated_data(connection)


def remove_demo(session: WorkspaceSession) -> None:
    """Delete everything that is labelled as simulated, in one transaction. The audit log keeps its events.

    Raises InputError, and deletes nothing, if a cohort with that label has real e-mail addresses.
    """
    with session.transaction(Permission.EDIT_DATA, LockMode.EXCLUSIVE) as connection:
        if cohort_ids := select_mislabelled_cohort_ids(connection):
            raise InputError(
                f"Nothing was deleted: cohort {cohort_ids[0]} is labelled as simulated, but its e-mail addresses "
                "look real. If its students and their contact logs can go, delete that cohort first."
            )
        delete_simulated_data(connection)
        write_audit_event(session, "deleted", "The simulated university")
    session.purge_deleted_data()
