import time

import psutil
import pytest
import workspace_factories
from factories import get_simulated_dataset, make_source_tables

from core.jobs.requests import ScoreRequest, TrainRequest
from core.jobs.runner import cancel_job, start_job
from core.workflows.datasets.draft import CohortDraft
from core.workflows.job_status import poll_jobs
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.jobs import get_job
from core.workspace.repositories.models import list_models
from core.workspace.repositories.risk_lists.reader import list_risk_lists


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("stop_method", "status"), [("kill", "failed"), ("cancel", "cancelled")])
def test_stopped_job_reports_status_and_saves_nothing(session, stop_method, status):
    request = TrainRequest(
        cohort_id=CohortDraft.from_upload(make_source_tables(get_simulated_dataset().past)).save(session, "Past")
    )
    job_id = start_job(session, "Training", request)
    assert start_job(session, "Training", request) == job_id
    process = psutil.Process(get_job(session, job_id).pid)
    wait_until(lambda: get_job(session, job_id).progress > 0.03)
    process.kill() if stop_method == "kill" else cancel_job(session, job_id)
    wait_until(lambda: not process.is_running())
    (job,) = poll_jobs(session)
    assert job.status == status and "Nothing was saved" in str(job.message)
    assert list_models(session) == list_risk_lists(session) == []


def test_job_uses_workspace_database_and_audits_its_creator(home, postgresql):
    session = Workspace(home, postgresql()).create_session(LOCAL_USER)
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session)
    analyst = workspace_factories.sign_in_as(session, workspace_factories.ANALYST)
    job_id = start_job(analyst, "Scoring", ScoreRequest(cohort_id=1, model_id=1))
    wait_until(lambda: poll_jobs(analyst)[0].status != "running")
    assert get_job(analyst, job_id).status == "done" and len(list_risk_lists(session)) == 2
    assert list(read_audit_log(session, actions=("scored",))["who"]) == [workspace_factories.ANALYST]
    wait_until(lambda: f"Job {job_id} finished" in (home / "jobs.log").read_text())
    session.workspace.engine.dispose()
