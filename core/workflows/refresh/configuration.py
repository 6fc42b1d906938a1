"""Validates and saves sources and refresh plans, which only an administrator may do."""

import re
from dataclasses import replace

from ...errors import InputError
from ...outreach.list_names import resolve_list_name
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import LockMode
from ...workspace.permissions import Permission
from ...workspace.repositories.publications import list_publications
from ...workspace.repositories.refresh.plans import PlanSettings, delete_plan, list_plans, store_plan
from ...workspace.repositories.refresh.sources import Source, delete_source, store_source
from ..sources.connections import get_connection_url
from ..sources.statements import extract_statement

__all__ = ["delete_plan", "delete_source", "save_plan", "save_source"]

# The name becomes a table's file name.
_SOURCE_NAME_PATTERN = re.compile(r"\w[\w -]{0,59}")
_CREDENTIAL_PATTERN = re.compile(r"\w://[^\s/:@]*:[^\s@]+@|'[^'\n]*\b(?:password|pwd)=[^\s']", re.IGNORECASE)


def save_source(session: WorkspaceSession, source: Source) -> int:
    """Store `source` without running it, and return its id. Raises `InputError` if it is invalid."""
    session.actor.require_permission(Permission.ADMINISTER)
    name = " ".join(source.name.split()).removesuffix(".sql")
    if not _SOURCE_NAME_PATTERN.fullmatch(name):
        raise InputError("A source's name has 1 to 60 letters, digits, spaces, '_' or '-', such as students.")
    if _CREDENTIAL_PATTERN.search(source.query_text):
        raise InputError("The query contains a password, which would be stored and backed up. Remove it.")
    extract_statement(name, source.query_text, get_connection_url(source.connection_name).get_backend_name())
    return store_source(session, replace(source, name=name))


def save_plan(session: WorkspaceSession, list_name: str, settings: PlanSettings, *, replace_plan: bool = False) -> int:
    """Store the plan of `list_name`, and return its id.

    Raises `InputError` if it is invalid, or if the list has a plan and `replace_plan` is false.
    """
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE):
        if len(set(settings.source_ids)) < len(settings.source_ids):
            raise InputError("A source can be only one of the cohort, the joined tables and the records.")
        planned_names = [plan.list_name for plan in list_plans(session)]
        published_names = [publication.list_name for publication in list_publications(session)]
        list_name = resolve_list_name(list_name, [*published_names, *planned_names])
        if list_name in planned_names and not replace_plan:
            raise InputError(f"The list '{list_name}' already has a refresh. Edit that one, or name another list.")
        return store_plan(session, list_name, settings)
