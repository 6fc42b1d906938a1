"""The entry point of a job's process. Results are saved last, in one transaction, so a stopped job stores nothing."""

import logging
import sys
import time
from pathlib import Path

from pydantic import TypeAdapter

from ..errors import InputError, UnresolvedQuestionError
from ..logs import configure_logging
from ..workspace.database.connection import Workspace, WorkspaceSession
from ..workspace.permissions import LOCAL_USER, ROLE_PERMISSIONS, Actor, Permission
from ..workspace.repositories.audit_log import Action, write_audit_event
from ..workspace.repositories.jobs import get_job, update_running_job
from .handlers import handle_request
from .requests import JobRequest

_AUDIT_ACTIONS: dict[str, Action] = {"train": "trained", "demo": "trained", "score": "scored", "retest": "scored"}
# `__name__` is "__main__" in a job's process.
_logger = logging.getLogger(__spec__.name)


def run_job(session: WorkspaceSession, job_id: int) -> None:
    def report_progress(fraction: float, step: str) -> None:
        if not update_running_job(session, job_id, progress=fraction, message=step):
            sys.exit()

    # This is a write, so it blocks until the job's row has been committed.
    report_progress(0.02, "Reading the files")
    job = get_job(session, job_id)
    session = session.workspace.create_session(Actor(job.created_by, ROLE_PERMISSIONS["analyst"]))
    start_time = time.monotonic()
    try:
        request: JobRequest = TypeAdapter(JobRequest).validate_python(job.request)
        _logger.info("Job %d (%s) started", job_id, request.kind)
        save = handle_request(session, request, report_progress)
        report_progress(0.97, "Saving")
        with session.transaction(Permission.EDIT_DATA):
            report_progress(1.0, "Saving")
            message = save()
            if action := _AUDIT_ACTIONS.get(request.kind):
                write_audit_event(session, action, job.title)
            update_running_job(session, job_id, status="done", message=message, dismissed=not message)
        _logger.info("Job %d finished in %.1f s", job_id, time.monotonic() - start_time)
    except InputError as error:
        _logger.warning("Job %d rejected its input; the dashboard shows why", job_id)
        has_question = isinstance(error, UnresolvedQuestionError) and "cohort_id" in job.request
        update_running_job(session, job_id, status="failed", message=error.message, has_question=has_question)
    except Exception:
        _logger.error("Job %d failed", job_id)
        log_path = session.workspace.home / "jobs.log"
        message = f"The job failed with an unexpected error. Nothing was saved; see {log_path}."
        update_running_job(session, job_id, status="failed", message=message)
        raise


if __name__ == "__main__":
    configure_logging()
    run_job(Workspace(Path(sys.argv[1])).create_session(LOCAL_USER), int(sys.argv[2]))
