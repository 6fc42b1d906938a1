"""Runs saved sources. An analyst names a source by its id, so only an administrator's SQL is ever run."""

from collections.abc import Callable

from ...errors import InputError
from ...ingestion import limits
from ...ingestion.table import SourceTables, Table
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.refresh.plans import PlanSettings
from ...workspace.repositories.refresh.sources import SOURCE_DELETED_MESSAGE, Source, list_sources
from ..datasets.draft_files import FileUse
from ..sources.queries import get_timeout_seconds, run_query

PREVIEW_ROW_COUNT = 20
_PREVIEW_TIMEOUT_SECONDS = 60


def _get_source(session: WorkspaceSession, source_id: int) -> Source:
    session.actor.require_permission(Permission.EDIT_DATA)
    if source := list_sources(session).get(source_id):
        return source
    raise InputError(SOURCE_DELETED_MESSAGE)


def _format_table_name(source: Source) -> str:
    """A query file of the same name gives the same layout."""
    return f"{source.name}.sql"


def _run_source(source: Source, use: FileUse) -> Table:
    return run_query(
        source.connection_name,
        source.query_text,
        source_name=_format_table_name(source),
        max_rows=limits.MAX_RECORD_ROWS if use == "records" else limits.MAX_COHORT_ROWS,
        allow_empty=use != "cohort",
    )


def read_source(session: WorkspaceSession, source_id: int, use: FileUse) -> Table:
    """Return a source's whole result for Upload and check, and audit that. Raises `InputError` as `run_query` does."""
    table = _run_source(_get_source(session, source_id), use)
    write_audit_event(session, "viewed", f"Source {source_id}, of {len(table):,} rows")
    return table


def read_plan_sources(
    session: WorkspaceSession, settings: PlanSettings, on_query: Callable[[Source], None]
) -> SourceTables:
    """Return the results of a plan's sources. Raises `InputError` as `run_query` does."""

    def read_table(source_id: int, use: FileUse) -> Table:
        source = _get_source(session, source_id)
        on_query(source)
        return _run_source(source, use)

    return SourceTables(
        read_table(settings.cohort_source_id, "cohort"),
        tuple(read_table(source_id, "join") for source_id in settings.join_source_ids),
        tuple(read_table(source_id, "records") for source_id in settings.record_source_ids),
    )


def preview_source(session: WorkspaceSession, source_id: int) -> Table:
    """Return the first rows of a saved source, and audit the view. Raises `InputError` as `run_query` does."""
    return _run_preview(session, _get_source(session, source_id), f"A preview of source {source_id}")


def preview_query(session: WorkspaceSession, source: Source) -> Table:
    """As `preview_source`, for an administrator's query that is not saved."""
    session.actor.require_permission(Permission.ADMINISTER)
    return _run_preview(session, source, f"A preview of an unsaved query on the connection {source.connection_name}")


def _run_preview(session: WorkspaceSession, source: Source, audit_detail: str) -> Table:
    session.actor.require_permission(Permission.VIEW_STUDENTS)
    table = run_query(
        source.connection_name,
        source.query_text,
        source_name=_format_table_name(source) if source.name else "The query",
        max_rows=PREVIEW_ROW_COUNT,
        truncate=True,
        allow_empty=True,
        timeout_seconds=min(_PREVIEW_TIMEOUT_SECONDS, get_timeout_seconds()),
    )
    write_audit_event(session, "viewed", audit_detail)
    return table
