"""Starts refreshes as jobs, on request and on their schedules, so that none runs in the server's process."""

from threading import Event

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger

from ..workflows.job_status import poll_jobs
from ..workflows.refresh.status import is_plan_due, reconcile_runs
from ..workflows.scheduling import ScheduledTask
from ..workspace.database.connection import WorkspaceSession
from ..workspace.repositories.refresh.plans import RefreshPlan, list_plans
from .requests import RefreshRequest
from .runner import start_job


def is_refresh_running(session: WorkspaceSession) -> bool:
    """Return whether a refresh holds the lease, or its job is about to take it."""
    has_job = any(job.status == "running" and job.request["kind"] == "refresh" for job in poll_jobs(session))
    return reconcile_runs(session) or has_job


def start_refresh(session: WorkspaceSession, plan: RefreshPlan, *, only_if_due: bool = False) -> int:
    """Start a job that runs `plan`, and return the job's id."""
    return start_job(session, f"Refreshing {plan.list_name}", RefreshRequest(plan_id=plan.id, only_if_due=only_if_due))


def _get_trigger(session: WorkspaceSession) -> BaseTrigger | None:
    """Each plan's runs record what is due, so the task only polls. It also detects a manual run that has died."""
    return IntervalTrigger(seconds=15) if list_plans(session) else None


def _start_due_refresh(session: WorkspaceSession, _stop_event: Event) -> None:
    if is_refresh_running(session):
        return
    if plan := next((plan for plan in list_plans(session) if is_plan_due(session, plan)), None):
        start_refresh(session, plan, only_if_due=True)


REFRESH_TASK = ScheduledTask("refresh schedule", _get_trigger, _start_due_refresh, is_due_initially=True)
