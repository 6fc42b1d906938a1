"""Prompts to run an analysis or an external validation that a model does not have yet."""

import streamlit as st

from core.evaluation.analyses.results import AnalysisName
from core.jobs.requests import ANALYSIS_JOB_TITLE, AnalysisRequest, ExternalValidationRequest
from core.jobs.runner import start_job
from core.model_file.model_card import ModelCard
from core.workflows.job_status import poll_jobs
from core.workspace.permissions import Permission
from core.workspace.repositories.cohorts import list_cohorts
from core.workspace.repositories.models import StoredModel, load_card
from core.workspace.repositories.risk_lists.reader import get_holdout_list
from pages.components.common.cohort_picker import select_cohort
from pages.components.common.jobs import show_jobs, show_progress
from pages.components.common.messages import escape_markdown, show_error
from pages.components.common.session import get_session


def require_sufficient_holdout(card: ModelCard, headline: str) -> None:
    """Show `headline` and stop the page if the holdout set is too small to evaluate the model."""
    if not card.evaluation.has_enough_samples:
        st.title(escape_markdown(headline), anchor=False)
        st.info("Add more past intakes and train again. Until then, do not rely on this model's list.")
        st.stop()


def show_analysis_prompt(models: list[StoredModel], analysis: AnalysisName, label: str = "Run it now") -> None:
    model_ids = {model.id for model in models}
    jobs = [
        job
        for job in poll_jobs(get_session())
        if analysis in job.request.get("studies", ()) and model_ids & set(job.request["model_ids"])
    ]
    if running_job_ids := [job.id for job in jobs if job.status == "running"]:
        show_progress(running_job_ids)
    elif not all(
        get_holdout_list(get_session(), model.id) and load_card(get_session(), model.id).evaluation.supports_analyses
        for model in models
    ):
        st.info("This needs the students that the model was trained on, which a model file does not carry.")
    elif not get_session().actor.has_permission(Permission.EDIT_DATA):
        st.info("An analyst has not run this yet.")
    else:
        for job in (job for job in jobs if job.status == "failed"):
            show_error(job.message)
        st.caption("This takes further fits, which run in the background.")
        if st.button(label, icon=":material/play_arrow:", key=f"run-{analysis}-{sorted(model_ids)}"):
            start_job(
                get_session(), ANALYSIS_JOB_TITLE, AnalysisRequest(model_ids=sorted(model_ids), studies=[analysis])
            )
            st.rerun()


def show_validation_prompt(model: StoredModel, reason: str) -> None:
    if not get_session().actor.has_permission(Permission.EDIT_DATA):
        return
    is_busy = show_jobs()
    cohorts = [cohort for cohort in list_cohorts(get_session()) if cohort.labelled_count]
    with st.container(border=True):
        st.markdown(f":material/fact_check: {reason} Test it on a cohort of other students whose outcomes are known.")
        if not cohorts:
            st.page_link("pages/upload.py", label="Upload and check", icon=":material/upload_file:")
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            cohort_id = select_cohort("Cohort to test on", cohorts, "test-cohort").id
            if st.button(
                "Test the model", f"test-{model.id}-on-{cohort_id}", icon=":material/play_arrow:", disabled=is_busy
            ):
                start_job(
                    get_session(),
                    f"Testing {model.name}",
                    ExternalValidationRequest(cohort_id=cohort_id, model_id=model.id),
                )
                st.rerun()
