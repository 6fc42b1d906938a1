"""Reconciles the stored status of jobs with their processes, and dismisses finished jobs."""

import contextlib
import logging

import psutil

from ..workspace.database.connection import WorkspaceSession
from ..workspace.permissions import Permission
from ..workspace.repositories.jobs import Job, dismiss_finished_jobs, list_undismissed_jobs, update_running_job

__all__ = ["dismiss_finished_jobs", "find_job_process", "find_process", "poll_jobs"]

# A process's start time is derived from the system clock, which may have been adjusted since.
_START_TIME_TOLERANCE_SECONDS = 5.0
_logger = logging.getLogger(__name__)


def poll_jobs(session: WorkspaceSession) -> list[Job]:
    """Return the undismissed jobs, after marking as failed any running job whose process has exited."""
    if not session.actor.has_permission(Permission.EDIT_DATA):
        return []
    for job in list_undismissed_jobs(session):
        if job.status == "running" and find_job_process(job) is None:
            message = "The job's process exited early, possibly out of memory. Nothing was saved; start it again."
            if update_running_job(session, job.id, status="failed", message=message):
                _logger.warning("Job %d: process %s exited without a result", job.id, job.pid)
    return list_undismissed_jobs(session)


def find_job_process(job: Job) -> psutil.Process | None:
    return None if job.pid is None else find_process(job.pid, job.process_started or 0)


def find_process(pid: int, start_time: float) -> psutil.Process | None:
    """Return the live process with `pid` that started at `start_time`, or None."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        is_same_process = abs(process.create_time() - start_time) < _START_TIME_TOLERANCE_SECONDS
        if is_same_process and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None
