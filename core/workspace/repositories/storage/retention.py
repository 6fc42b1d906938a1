"""How long uploads are kept. An expired cohort loses its files; its lists, risk history and logs stay."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from ....errors import InputError
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import (
    cohort_students,
    cohorts,
    file_parts,
    get_utc_now,
    jobs,
    publications,
    retention_policies,
    risk_lists,
    row_segments,
    students,
)
from ...permissions import Permission
from ..audit_log import write_audit_event
from ..row_access import IS_OPEN_PUBLICATION
from ..students.identities import build_listed_condition, prune_students
from .list_archives import UNARCHIVED_ROWS_PER_STUDENT
from .segments import delete_unreferenced_rows

MIN_RETENTION_DAYS, MAX_RETENTION_DAYS = 7, 36_500


@dataclass(frozen=True)
class StorageStatus:
    """`retention_days` is None while uploads are kept forever. `upload_bytes` is their stored size."""

    retention_days: int | None
    upload_count: int
    upload_bytes: int
    expired_count: int


@dataclass(frozen=True)
class ExpiringUpload:
    cohort_id: int
    name: str
    created_at: datetime


def get_storage_status(session: WorkspaceSession) -> StorageStatus:
    with session.transaction(Permission.ADMINISTER) as connection:
        counts = connection.execute(select(func.count(), func.count(cohorts.c.expired_at))).one()
        size_queries = (
            select(func.sum(func.length(file_parts.c.cells))),
            select(func.sum(func.length(row_segments.c.content))).where(row_segments.c.owner == file_parts.name),
        )
        upload_bytes = sum(connection.scalar(query) or 0 for query in size_queries)
        return StorageStatus(_select_retention_days(connection), counts[0] - counts[1], upload_bytes, counts[1])


def _select_retention_days(connection: Connection) -> int | None:
    return connection.scalar(select(retention_policies.c.upload_days).order_by(retention_policies.c.id.desc()).limit(1))


def store_retention_days(session: WorkspaceSession, retention_days: int | None) -> None:
    """Keep uploads for `retention_days`, or forever if it is None. Raises InputError if it is out of range."""
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        if retention_days is not None and not MIN_RETENTION_DAYS <= retention_days <= MAX_RETENTION_DAYS:
            raise InputError(
                f"Uploads can be kept for {MIN_RETENTION_DAYS} to {MAX_RETENTION_DAYS:,} days; got {retention_days:,}."
            )
        connection.execute(insert(retention_policies).values(created_by=session.actor.name, upload_days=retention_days))
        period = "forever" if retention_days is None else f"for {retention_days:,} days"
        write_audit_event(session, "changed", f"Uploads are kept {period}")


def list_expiring_uploads(session: WorkspaceSession, retention_days: int | None) -> list[ExpiringUpload]:
    """Return the uploads that a period of `retention_days` would delete today, oldest first."""
    with session.transaction(Permission.ADMINISTER) as connection:
        return _select_expiring_uploads(connection, retention_days)


def _select_expiring_uploads(connection: Connection, retention_days: int | None) -> list[ExpiringUpload]:
    if retention_days is None:
        return []
    is_old = cohorts.c.created_at < get_utc_now() - timedelta(retention_days)
    # Analyses and course advice read a model's cohort. Erasure finds a stale list's rows through its cohort's files.
    needs_files = risk_lists.c.is_trial | (risk_lists.c.layout_version != cohorts.c.layout_version)
    query = select(*cohorts.c["id", "name", "created_at"]).where(
        is_old, cohorts.c.expired_at.is_(None), ~exists().where(risk_lists.c.cohort_id == cohorts.c.id, needs_files)
    )
    active_ids = _select_active_cohort_ids(connection)
    return [
        ExpiringUpload(*row) for row in connection.execute(query.order_by(cohorts.c.id)) if row.id not in active_ids
    ]


def _select_active_cohort_ids(connection: Connection) -> set[int]:
    """Return the cohorts of running jobs, of each current list, and of the list that a withdrawal would restore."""
    requests = connection.scalars(select(jobs.c.request).where(jobs.c.status == "running"))
    cohort_ids = {request["cohort_id"] for request in requests if "cohort_id" in request}
    query = select(publications.c.list_name, risk_lists.c.cohort_id).where(IS_OPEN_PUBLICATION)
    query = query.join_from(publications, risk_lists, risk_lists.c.id == publications.c.list_id)
    counts = Counter[str]()
    for list_name, cohort_id in connection.execute(query.order_by(publications.c.id.desc())):
        counts[list_name] += 1
        if counts[list_name] <= UNARCHIVED_ROWS_PER_STUDENT:
            cohort_ids.add(cohort_id)
    return cohort_ids


def delete_expired_uploads(session: WorkspaceSession) -> int:
    """Delete the files of the cohorts that are older than the retention period, and return the number of cohorts."""
    session.actor.require_permission(Permission.EDIT_DATA)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        if not _select_expiring_uploads(connection, _select_retention_days(connection)):
            return 0
    with session.transaction(Permission.EDIT_DATA, LockMode.EXCLUSIVE) as connection:
        retention_days = _select_retention_days(connection)
        cohort_ids = [upload.cohort_id for upload in _select_expiring_uploads(connection, retention_days)]
        connection.execute(update(cohorts).where(cohorts.c.id.in_(cohort_ids)).values(expired_at=get_utc_now()))
        connection.execute(delete(file_parts).where(file_parts.c.cohort_id.in_(cohort_ids)))
        # A listed student's membership is what tells them from a classmate with the same e-mail address.
        unlisted_aliases = select(students.c.alias).where(~build_listed_condition())
        members = cohort_students.c
        connection.execute(
            delete(cohort_students).where(members.cohort_id.in_(cohort_ids), members.alias.in_(unlisted_aliases))
        )
        delete_unreferenced_rows(connection, file_parts)
        prune_students(connection)
        for cohort_id in cohort_ids:
            write_audit_event(session, "deleted", f"The files of cohort {cohort_id}, after {retention_days:,} days")
    session.purge_deleted_data()
    return len(cohort_ids)
