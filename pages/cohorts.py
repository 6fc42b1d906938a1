"""The page that lists stored cohorts and their risk lists, and scores a cohort with the selected model."""

from functools import partial

import streamlit as st

from core.workflows.datasets.stored_cohorts import can_delete_cohort, delete_cohort
from core.workflows.datasets.upload_state import UploadState
from core.workspace.repositories.cohorts import StoredCohort, list_cohorts
from core.workspace.repositories.models import StoredModel
from core.workspace.repositories.risk_lists.reader import StoredList, list_risk_lists
from pages.components.common.jobs import show_jobs, show_score_button
from pages.components.common.list_status import format_status_badges
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import select_model
from pages.components.common.session import get_session
from pages.components.common.widgets import show_delete_button
from pages.components.overview.onboarding import show_demo_button, show_remove_demo_button, show_uci_button
from pages.components.upload.draft_state import open_upload


def show_cohort_summary(cohort: StoredCohort, cohort_lists: list[StoredList]) -> None:
    title = escape_markdown(f"{cohort.id}. {cohort.name}")
    st.markdown(
        f"**{title}**"
        + " :violet-badge[Simulated]" * cohort.simulated
        + " :gray-badge[Files deleted]" * cohort.is_expired
    )
    unit_text = " enrolments" * (cohort.size.unit == "enrolment")
    st.caption(
        f"{cohort.created_at:%d %B %Y}. {cohort.size}: "
        f"{cohort.labelled_count:,}{unit_text} with a known outcome, {cohort.unlabelled_count:,} open."
    )
    for risk_list in cohort_lists:
        label = "Look back" if risk_list.is_holdout else f"Risk list {risk_list.id}"
        badges = format_status_badges(risk_list)
        st.caption(f":material/list: {label}, by model {risk_list.model_id}, {risk_list.created_at:%d %B %Y} {badges}")


def show_cohort_row(
    cohort: StoredCohort, cohort_lists: list[StoredList], model: StoredModel | None, *, is_job_running: bool
) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            show_cohort_summary(cohort, cohort_lists)
        if model and cohort.unlabelled_count and not cohort.is_expired:
            show_score_button(
                f"Score with model {model.id}", cohort, model, is_job_running=is_job_running, is_primary=True
            )
        if not cohort.is_expired and st.button("Layout", key=f"layout-{cohort.id}", icon=":material/edit:"):
            open_upload(UploadState.from_stored_cohort(get_session(), cohort.id))
            st.switch_page("pages/upload.py")
        if can_delete_cohort(cohort, cohort_lists):
            show_delete_button(
                f"cohort-{cohort.id}",
                "Its files and risk lists are deleted, and so is whatever its outcomes showed about earlier lists and "
                "experiments. Models and the publication history stay.",
                partial(delete_cohort, get_session(), cohort.id),
            )


def render_page() -> None:
    model = select_model()
    st.title("Cohorts and risk lists", anchor=False)
    is_job_running = show_jobs()
    cohorts, risk_lists = list_cohorts(get_session(), include_expired=True), list_risk_lists(get_session())
    if not cohorts:
        st.info("No cohort is stored yet. Upload one, or start from an example.")
    for cohort in cohorts:
        cohort_lists = [risk_list for risk_list in risk_lists if risk_list.cohort_id == cohort.id]
        show_cohort_row(cohort, cohort_lists, model, is_job_running=is_job_running)
    with st.container(horizontal=True):
        if st.button("Upload a cohort", icon=":material/upload_file:"):
            st.switch_page("pages/upload.py")
        if st.button("Publish a list", icon=":material/campaign:"):
            st.switch_page("pages/publish.py")
        show_demo_button(disabled=is_job_running)
        show_remove_demo_button(disabled=is_job_running)
        show_uci_button()


render_page()
