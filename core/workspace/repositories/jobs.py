"""Background jobs as rows, so that they outlive the tab and the server that started them.

A failed job's message can quote a file's cells, so reading one requires Permission.VIEW_STUDENTS.
"""

from dataclasses import dataclass, fields
from typing import Any, Literal

from sqlalchemy import Row, insert, select, update

from ...findings import Message, join_messages
from ..database.connection import WorkspaceSession
from ..database.schema import jobs
from ..permissions import Permission

JobStatus = Literal["running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class Job:
    """`pid` and `process_started` together identify the process, since pids are reused.

    `has_question` means that it failed on a question about its cohort, which an analyst can answer.
    """

    id: int
    title: str
    request: dict[str, Any]
    status: JobStatus
    progress: float
    message: Message
    pid: int | None
    process_started: float | None
    created_by: str
    has_question: bool


_COLUMNS = (*(jobs.c[field.name] for field in fields(Job) if field.name != "has_question"), jobs.c.detail)


def _parse_job(row: Row) -> Job:
    values = row._asdict()
    detail = values.pop("detail") or {"parts": []}
    values["message"] = join_messages("", [row.message, Message.from_json(detail)])
    return Job(**values, has_question="question" in detail)


def add_job(session: WorkspaceSession, title: str, request: dict[str, Any]) -> int:
    values = {"title": title, "request": request, "status": "running", "progress": 0.0, "message": "Starting"}
    with session.transaction(Permission.EDIT_DATA) as connection:
        return connection.execute(
            insert(jobs).values(created_by=session.actor.name, **values).returning(jobs.c.id)
        ).scalar_one()


def get_job(session: WorkspaceSession, job_id: int) -> Job:
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return _parse_job(connection.execute(select(*_COLUMNS).where(jobs.c.id == job_id)).one())


def list_undismissed_jobs(session: WorkspaceSession) -> list[Job]:
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return [
            _parse_job(row)
            for row in connection.execute(select(*_COLUMNS).where(~jobs.c.dismissed).order_by(jobs.c.id))
        ]


def update_running_job(
    session: WorkspaceSession, job_id: int, *, has_question: bool = False, **changes: object
) -> bool:
    """Apply `changes`, or return False if the job has already ended. `message` is a str or a Message."""
    if isinstance(message := changes.get("message"), Message):
        changes |= {"message": "", "detail": message.to_json() | ({"question": True} if has_question else {})}
    statement = update(jobs).where(jobs.c.id == job_id, jobs.c.status == "running")
    with session.transaction(Permission.EDIT_DATA) as connection:
        return connection.execute(statement.values(**changes)).rowcount == 1


def dismiss_finished_jobs(session: WorkspaceSession) -> None:
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(update(jobs).where(jobs.c.status != "running").values(dismissed=True))
