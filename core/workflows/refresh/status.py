"""Reconciles the stored status of runs with their processes, and decides which plans are due."""

import socket
from datetime import datetime

import psutil
from sqlalchemy import Connection

from ...findings import Finding, Message, Severity
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.schema import get_utc_now
from ...workspace.permissions import Permission
from ...workspace.repositories.publications import list_publications
from ...workspace.repositories.refresh.candidates import fail_candidate, select_training_candidates
from ...workspace.repositories.refresh.plans import RefreshPlan
from ...workspace.repositories.refresh.runs import (
    ProcessIdentity,
    RefreshRun,
    RunStatus,
    close_job,
    finish_run,
    is_lease_held,
    list_runs,
    revoke_lease,
    select_run,
    select_running_runs,
)
from ..job_status import find_process
from .notifications import enqueue_failure_notice

_INTERRUPTION_TEXT = t"Its process ended early: it was killed or ran out of memory, or the server stopped."


def get_process_identity() -> ProcessIdentity:
    """Return the identity of this process."""
    process = psutil.Process()
    return ProcessIdentity(socket.gethostname(), process.pid, process.create_time())


def reconcile_runs(session: WorkspaceSession) -> bool:
    """End the runs and trainings whose process has died, and return whether a refresh is in progress."""
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        if not _find_abandoned_runs(connection):
            return is_lease_held(connection)
    with session.transaction(Permission.EDIT_DATA) as connection:
        abandoned_runs = {run.id: run for run in _find_abandoned_runs(connection)}
        for run in abandoned_runs.values():
            finding = Finding("refresh-interrupted", Severity.BLOCKING, _INTERRUPTION_TEXT)
            if close_job(connection, run):
                finish_run(connection, run.id, RunStatus.CANCELLED, [])
            elif finish_run(connection, run.id, RunStatus.INTERRUPTED, [finding]):
                enqueue_failure_notice(session, select_run(connection, run.id))
        for candidate in select_training_candidates(connection):
            if candidate.run_id in abandoned_runs:
                fail_candidate(connection, candidate.id, Message(_INTERRUPTION_TEXT))
        # A process reconciles before it takes the lease, so the holder is that of the abandoned runs.
        if abandoned_runs:
            revoke_lease(connection)
        return is_lease_held(connection)


def _find_abandoned_runs(connection: Connection) -> list[RefreshRun]:
    runs = select_running_runs(connection)
    runs += [select_run(connection, candidate.run_id) for candidate in select_training_candidates(connection)]
    if not runs or not is_lease_held(connection):
        return runs
    # Only the lease's expiry shows that a process on another host has died.
    local_runs = (run for run in runs if run.process.host == socket.gethostname())
    return [run for run in local_runs if find_process(run.process.pid, run.process.start_time) is None]


def has_list_ended(session: WorkspaceSession, plan: RefreshPlan) -> bool:
    """Return whether a person ended the plan's list. Only a run that names the plan then publishes it again."""
    history = (item for item in list_publications(session) if item.list_name == plan.list_name)
    # The demo can publish under an ended list's name, which must not resume that list's schedule.
    latest = min((item for item in history if not item.withdrawn_at), key=lambda item: item.simulated, default=None)
    return latest is not None and latest.ended_at is not None


def get_due_time(session: WorkspaceSession, plan: RefreshPlan) -> datetime | None:
    """Return the time of the plan's next scheduled run, which is in the past if one was missed, or None.

    Any run counts for the times before its start. One that was interrupted does not, unless it is the second in a row:
    a run that exhausts the memory must not repeat forever.
    """
    if plan.settings.schedule is None or has_list_ended(session, plan):
        return None
    runs = list_runs(session, plan.id, limit=2)
    if [run.status is RunStatus.INTERRUPTED for run in runs] in ([True], [True, False]):
        runs = runs[1:]
    return plan.settings.schedule.get_next_time(max([plan.scheduled_at, *(run.started_at for run in runs)]))


def is_plan_due(session: WorkspaceSession, plan: RefreshPlan) -> bool:
    """Return whether a scheduled time has passed since the plan's last run."""
    due_time = get_due_time(session, plan)
    return due_time is not None and due_time <= get_utc_now()
