"""Saves and removes accounts, and records sign-ins."""

from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.accounts import remove_account, reset_sign_ins, save_account
from ...workspace.repositories.audit_log import write_audit_event_once

__all__ = ["record_sign_in", "remove_account", "reset_sign_ins", "save_account"]


def record_sign_in(session: WorkspaceSession) -> None:
    """Write the actor's sign-in to the audit log, unless it was written recently."""
    write_audit_event_once(session, "signed in", "Opened the dashboard")
