"""Controls for background jobs: starting one, and its live progress."""

import streamlit as st

from core.jobs.requests import ScoreRequest
from core.jobs.runner import cancel_job, start_job
from core.workflows.job_status import dismiss_finished_jobs, poll_jobs
from core.workspace.repositories.cohorts import StoredCohort
from core.workspace.repositories.jobs import Job
from core.workspace.repositories.models import StoredModel

from .messages import escape_markdown
from .session import get_session


def show_jobs(*, include_succeeded: bool = True) -> bool:
    """Show the jobs' status and return whether any is running. Analysis jobs are shown by the pages that use them."""
    jobs = [job for job in poll_jobs(get_session()) if job.request["kind"] != "study"]
    for job in jobs:
        if job.status == "running" or (job.status == "done" and not include_succeeded):
            continue
        show_alert = {"done": st.success, "failed": st.error, "cancelled": st.info}[job.status]
        show_alert(escape_markdown(f"{job.title}: {job.message.render(hints=False)}"))
        with st.container(horizontal=True, vertical_alignment="center"):
            if job.status == "done":
                st.page_link("pages/performance.py", label="See how good it is", icon=":material/monitoring:")
                st.page_link("pages/students.py", label="Browse the students", icon=":material/groups:")
                st.page_link("pages/publish.py", label="Publish a list", icon=":material/campaign:")
            if job.has_question and st.button("Answer the question", key=f"answer-{job.id}", type="primary"):
                _open_question(job)
            st.button(
                "Dismiss",
                key=f"dismiss-{job.id}",
                type="tertiary",
                on_click=lambda: dismiss_finished_jobs(get_session()),
            )
    running_ids = [job.id for job in jobs if job.status == "running"]
    if running_ids:
        show_progress(running_ids)
    return bool(running_ids)


def _open_question(job: Job) -> None:
    # Imported here, because they load the training code, which most screens that show jobs do not need.
    from core.jobs.questions import load_question_state
    from pages.components.upload.draft_state import open_upload

    with st.spinner("Reading and checking"):
        open_upload(load_question_state(get_session(), job))
    dismiss_finished_jobs(get_session())
    st.switch_page("pages/upload.py")


@st.fragment(run_every=0.5)
def show_progress(job_ids: list[int]) -> None:
    running_jobs = [job for job in poll_jobs(get_session()) if job.status == "running" and job.id in job_ids]
    if [job.id for job in running_jobs] != job_ids:
        st.rerun()
    for job in running_jobs:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.progress(job.progress, escape_markdown(f"{job.title}: {job.message}"))
            st.button(
                "Cancel",
                key=f"cancel-{job.id}",
                on_click=lambda job_id: cancel_job(get_session(), job_id),
                args=(job.id,),
            )
    st.caption("You can close this tab; the work goes on.")


def show_score_button(
    label: str, cohort: StoredCohort, model: StoredModel, *, is_job_running: bool, is_primary: bool = False
) -> None:
    key, is_disabled = f"score-{cohort.id}-by-{model.id}", is_job_running or model.withdrawn_at is not None
    if st.button(
        label, key, icon=":material/play_arrow:", type="primary" if is_primary else "secondary", disabled=is_disabled
    ):
        start_job(get_session(), f"Scoring {cohort.name}", ScoreRequest(cohort_id=cohort.id, model_id=model.id))
        st.rerun()
