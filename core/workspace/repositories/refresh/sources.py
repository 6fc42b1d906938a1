"""Sources: saved queries. A source holds the name of its connection, and never the URL."""

from dataclasses import dataclass

from sqlalchemy import delete, insert, select, update

from ....errors import InputError, format_names
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import saved_sources
from ...permissions import Permission
from ..audit_log import write_audit_event
from .plans import list_plans

SOURCE_DELETED_MESSAGE = "That source has been deleted."


@dataclass(frozen=True)
class Source:
    """`id` is None until it is saved."""

    name: str
    connection_name: str
    query_text: str
    id: int | None = None


def list_sources(session: WorkspaceSession) -> dict[int, Source]:
    """Return the sources by id, oldest first. A query can quote a student's id, so this requires VIEW_STUDENTS."""
    query = select(*saved_sources.c["name", "connection_name", "query_text", "id"]).order_by(saved_sources.c.id)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return {row.id: Source(*row) for row in connection.execute(query)}


def store_source(session: WorkspaceSession, source: Source) -> int:
    """Insert or update `source`, and return its id. Raises InputError if its name is in use or it has been deleted."""
    values = {"name": source.name, "connection_name": source.connection_name, "query_text": source.query_text}
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        other_names = [other.name.casefold() for other in list_sources(session).values() if other.id != source.id]
        if source.name.casefold() in other_names:
            raise InputError(f"There is already a source named '{source.name}'. Choose another name.")
        statement = (
            insert(saved_sources).values(created_by=session.actor.name, **values)
            if source.id is None
            else update(saved_sources).where(saved_sources.c.id == source.id).values(values)
        )
        source_id: int | None = connection.scalar(statement.returning(saved_sources.c.id))
        if source_id is None:
            raise InputError(SOURCE_DELETED_MESSAGE)
        action_detail = f"Source {source_id}, on the connection {source.connection_name}"
        write_audit_event(session, "added" if source.id is None else "changed", action_detail)
        return source_id


def delete_source(session: WorkspaceSession, source_id: int) -> None:
    """Delete a source. Raises InputError if a plan reads it."""
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        if list_names := [plan.list_name for plan in list_plans(session) if source_id in plan.settings.source_ids]:
            raise InputError(f"The refresh of {format_names(list_names)} reads this source. Change the refresh first.")
        if connection.execute(delete(saved_sources).where(saved_sources.c.id == source_id)).rowcount:
            write_audit_event(session, "deleted", f"Source {source_id}")
