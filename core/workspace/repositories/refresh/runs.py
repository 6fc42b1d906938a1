"""The runs of refresh plans. Their findings can quote cells, so reading them requires Permission.VIEW_STUDENTS."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, Row, except_, exists, insert, select, update

from ....errors import InputError
from ....findings import Finding
from ...database.connection import WorkspaceSession
from ...database.schema import get_utc_now, jobs, publications, refresh_plans, refresh_runs, risk_lists, scheduled_tasks
from ...permissions import Permission

# One lease covers every plan, so that only one refresh at a time has its tables in memory.
REFRESH_LEASE = "refresh"


class RunStatus(StrEnum):
    """UNCHANGED means that the data gave the current list again. INTERRUPTED means that the process died."""

    RUNNING = "running"
    PUBLISHED = "published"
    UNCHANGED = "unchanged"
    BLOCKED = "blocked"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


class Resolution(StrEnum):
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"
    SUPERSEDED = "superseded"


FAILURE_STATUSES = (RunStatus.BLOCKED, RunStatus.FAILED, RunStatus.INTERRUPTED)
_BLOCKED_LIST_IDS = select(refresh_runs.c.list_id).where(
    refresh_runs.c.status == RunStatus.BLOCKED, refresh_runs.c.resolution.is_(None)
)
# The cohorts of blocked runs that await review. Their outcomes count only once one of their lists is published.
UNREVIEWED_COHORT_IDS = except_(
    *(
        select(risk_lists.c.cohort_id).where(risk_lists.c.id.in_(list_ids.correlate(None))).correlate(None)
        for list_ids in (_BLOCKED_LIST_IDS, select(publications.c.list_id))
    )
)


@dataclass(frozen=True)
class ProcessIdentity:
    """`start_time` tells apart processes with the same `pid`."""

    host: str
    pid: int
    start_time: float


@dataclass(frozen=True)
class RefreshRun:
    """`list_id` is the published list, the blocked one, or the current one if the data was unchanged."""

    id: int
    plan_id: int
    list_name: str
    started_at: datetime
    started_by: str
    process: ProcessIdentity
    status: RunStatus
    findings: list[Finding]
    list_id: int | None
    resolution: Resolution | None
    resolved_by: str | None

    @property
    def needs_review(self) -> bool:
        return self.status in FAILURE_STATUSES and self.resolution is None


def select_runs(connection: Connection, condition: ColumnElement[bool], limit: int | None = None) -> list[RefreshRun]:
    """Return the runs that match `condition`, newest first; the caller checks the actor's permissions."""
    publisher = select(publications.c.created_by).where(publications.c.list_id == refresh_runs.c.list_id).limit(1)
    query = select(refresh_runs, refresh_plans.c.list_name, publisher.scalar_subquery().label("published_by"))
    query = query.join_from(refresh_runs, refresh_plans).where(condition).order_by(refresh_runs.c.id.desc())
    return [_parse_run(row) for row in connection.execute(query.limit(limit))]


def _parse_run(row: Row) -> RefreshRun:
    status, resolution = RunStatus(row.status), Resolution(row.resolution) if row.resolution else None
    # Derived, because a blocked list can also be published from the Publish page.
    is_accepted = status is RunStatus.BLOCKED and row.published_by is not None
    return RefreshRun(
        id=row.id,
        plan_id=row.plan_id,
        list_name=row.list_name,
        started_at=row.created_at,
        started_by=row.created_by,
        process=ProcessIdentity(row.host, row.pid, row.process_started),
        status=status,
        findings=[*map(Finding.from_json, row.findings)],
        list_id=row.list_id,
        resolution=Resolution.ACCEPTED if is_accepted else resolution,
        resolved_by=row.published_by if is_accepted else row.resolved_by,
    )


def list_runs(session: WorkspaceSession, plan_id: int, limit: int | None = None) -> list[RefreshRun]:
    """Return a plan's runs, newest first."""
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return select_runs(connection, refresh_runs.c.plan_id == plan_id, limit)


def list_unresolved_runs(session: WorkspaceSession, plan_id: int) -> list[RefreshRun]:
    """Return a plan's runs that need a review, newest first."""
    columns = refresh_runs.c
    condition = (columns.plan_id == plan_id) & columns.status.in_(FAILURE_STATUSES) & columns.resolution.is_(None)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return [run for run in select_runs(connection, condition) if run.needs_review]


def select_run(connection: Connection, run_id: int) -> RefreshRun:
    """Return a run. Raises InputError if its plan has been deleted."""
    if runs := select_runs(connection, refresh_runs.c.id == run_id):
        return runs[0]
    raise InputError("That refresh has been deleted.")


def select_running_runs(connection: Connection) -> list[RefreshRun]:
    """Return the runs whose stored status is RUNNING. Their processes may have died."""
    return select_runs(connection, refresh_runs.c.status == RunStatus.RUNNING)


def insert_run(connection: Connection, plan_id: int, actor_name: str, process: ProcessIdentity) -> int:
    """Return the id of a new RUNNING run."""
    values = {"plan_id": plan_id, "created_by": actor_name, "status": RunStatus.RUNNING, "findings": []}
    values |= {"host": process.host, "pid": process.pid, "process_started": process.start_time}
    run_id: int = connection.execute(insert(refresh_runs).values(values).returning(refresh_runs.c.id)).scalar_one()
    return run_id


def finish_run(
    connection: Connection, run_id: int, status: RunStatus, findings: Sequence[Finding], list_id: int | None = None
) -> bool:
    """Store a run's result. Return False, and change nothing, if it is not RUNNING."""
    statement = update(refresh_runs).where(refresh_runs.c.id == run_id, refresh_runs.c.status == RunStatus.RUNNING)
    values = {"status": status, "findings": [finding.to_json() for finding in findings], "list_id": list_id}
    return connection.execute(statement.values(values)).rowcount == 1


def resolve_run(connection: Connection, run_id: int, resolution: Resolution, actor_name: str | None = None) -> None:
    """Record that a run needs no review."""
    statement = update(refresh_runs).where(refresh_runs.c.id == run_id)
    connection.execute(statement.values(resolution=resolution, resolved_by=actor_name))


def is_lease_held(connection: Connection) -> bool:
    """Return whether a process holds the refresh lease, and so may have students' rows in memory."""
    is_held = (scheduled_tasks.c.name == REFRESH_LEASE) & (scheduled_tasks.c.lease_expires_at >= get_utc_now())
    return bool(connection.scalar(select(exists().where(is_held))))


def revoke_lease(connection: Connection) -> None:
    """End the refresh lease before it expires. The caller has established that its holder is dead."""
    statement = update(scheduled_tasks).where(scheduled_tasks.c.name == REFRESH_LEASE)
    connection.execute(statement.values(lease_token=None, lease_expires_at=None))


def close_job(connection: Connection, run: RefreshRun) -> bool:
    """Dismiss the job of a run whose process has died, since the run reports that. Return whether it was cancelled."""
    query = select(*jobs.c["id", "status", "request"]).order_by(jobs.c.id.desc())
    job = connection.execute(query.where(jobs.c.pid == run.process.pid, jobs.c.created_at <= run.started_at)).first()
    if job is None or job.request["kind"] != "refresh":
        return False
    status = "failed" if job.status == "running" else job.status
    connection.execute(update(jobs).where(jobs.c.id == job.id).values(status=status, dismissed=True))
    return bool(status == "cancelled")
