"""Starts and cancels jobs. Each runs in a separate process."""

import contextlib
import logging
import os
import subprocess
import sys
import threading

import psutil

from .. import ROOT
from ..workflows.job_status import find_job_process, poll_jobs
from ..workspace.database.connection import DATABASE_URL_VARIABLE, WorkspaceSession
from ..workspace.permissions import Permission
from ..workspace.repositories.jobs import add_job, dismiss_finished_jobs, get_job, update_running_job
from .requests import JobRequest

_logger = logging.getLogger(__name__)


def start_job(session: WorkspaceSession, title: str, request: JobRequest) -> int:
    """Start a job and return its id, or return the id of an identical running job, as after a double click."""
    payload, home = request.model_dump(mode="json"), session.workspace.home
    with session.transaction(Permission.EDIT_DATA):
        for job in poll_jobs(session):
            if job.status == "running" and job.request == payload:
                return job.id
        # A refresh can start at night, before an analyst has read why their own job failed.
        if request.kind != "refresh":
            dismiss_finished_jobs(session)
        job_id = add_job(session, title, payload)
        with (home / "jobs.log").open("ab") as log_file:
            process = subprocess.Popen(
                [sys.executable, "-m", "core.jobs.worker", str(home), str(job_id)],
                cwd=ROOT,
                env=os.environ | {DATABASE_URL_VARIABLE: session.workspace.url},
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        update_running_job(session, job_id, pid=process.pid, process_started=psutil.Process(process.pid).create_time())
    _logger.info("Job %d (%s) runs as process %d", job_id, request.kind, process.pid)
    threading.Thread(target=process.wait, daemon=True).start()
    return job_id


def cancel_job(session: WorkspaceSession, job_id: int) -> None:
    # A refresh publishes its list before it trains a candidate.
    is_refresh = get_job(session, job_id).request["kind"] == "refresh"
    message = "Cancelled." if is_refresh else "Cancelled. Nothing was saved."
    was_running = update_running_job(session, job_id, status="cancelled", message=message)
    if was_running and (process := find_job_process(get_job(session, job_id))):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
