"""A person's decisions: on a run that failed or was blocked, and on a candidate model."""

from collections.abc import Collection
from datetime import date

from ...errors import InputError
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.cohorts import delete_cohort
from ...workspace.repositories.refresh.candidates import decide_candidate
from ...workspace.repositories.refresh.runs import (
    RefreshRun,
    Resolution,
    RunStatus,
    list_unresolved_runs,
    resolve_run,
    select_run,
)
from ...workspace.repositories.refresh.schedule import convert_to_local_time
from ...workspace.repositories.risk_lists.reader import ListStatus, list_risk_lists
from ..publishing.publish import PublishResult, publish_list

__all__ = ["accept_run", "decide_candidate", "dismiss_run", "get_data_date", "supersede_runs"]


def get_data_date(run: RefreshRun) -> date:
    """Return the date on which `run` read its data."""
    return convert_to_local_time(run.started_at).date()


def accept_run(session: WorkspaceSession, run_id: int, accept: Collection[str]) -> PublishResult:
    """Publish a blocked run's list, dated as it was read, despite the findings whose codes are in `accept`.

    Raises `InputError` if the run has no list to review, and otherwise as `publish_list`.
    """
    with session.transaction(Permission.EDIT_DATA) as connection:
        run = select_run(connection, run_id)
        if not run.needs_review or run.list_id is None:
            raise InputError("That run has no list to publish: it was accepted, dismissed or replaced by a later run.")
        result = publish_list(session, run.list_id, get_data_date(run), accept=accept, list_name=run.list_name)
        resolve_run(connection, run.id, Resolution.ACCEPTED, session.actor.name)
        return result


def dismiss_run(session: WorkspaceSession, run_id: int) -> None:
    """End the review of a run, and delete its blocked list. Raises `InputError` if it needs no review."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        run = select_run(connection, run_id)
        if not run.needs_review:
            raise InputError("That run was already accepted, dismissed or replaced by a later run.")
        resolve_run(connection, run.id, Resolution.DISMISSED, session.actor.name)
        write_audit_event(session, "changed", f"Refresh {run.plan_id}: run {run.id} dismissed")
    _delete_blocked_list(session, run)


def supersede_runs(session: WorkspaceSession, latest: RefreshRun) -> None:
    """End the review of the runs before `latest`. A blocked list is kept until a run has scored newer data."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        runs = [run for run in list_unresolved_runs(session, latest.plan_id) if run.id < latest.id]
        if latest.list_id is None:
            runs = [run for run in runs if run.status is not RunStatus.BLOCKED]
        for run in runs:
            resolve_run(connection, run.id, Resolution.SUPERSEDED)
    for run in runs:
        _delete_blocked_list(session, run)


def _delete_blocked_list(session: WorkspaceSession, run: RefreshRun) -> None:
    """The cohort is kept if an analyst has corrected, scored or trained on it."""
    if run.list_id is None:
        return
    stored_lists = list_risk_lists(session)
    blocked = next((item for item in stored_lists if item.id == run.list_id), None)
    if blocked is None or blocked.status is not ListStatus.UNPUBLISHED or blocked.is_stale:
        return
    if sum(item.cohort_id == blocked.cohort_id for item in stored_lists) == 1:
        delete_cohort(session, blocked.cohort_id)
