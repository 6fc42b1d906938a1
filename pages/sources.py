"""The saved queries, and the lists that refresh themselves from them."""

import streamlit as st

from core.jobs.refresh import is_refresh_running, start_refresh
from core.workflows.refresh.status import get_due_time, has_list_ended
from core.workspace.permissions import Permission
from core.workspace.repositories.refresh.candidates import list_candidates
from core.workspace.repositories.refresh.plans import RefreshPlan, list_plans
from core.workspace.repositories.refresh.runs import list_runs, list_unresolved_runs
from core.workspace.repositories.refresh.schedule import convert_to_local_time
from core.workspace.repositories.refresh.sources import Source, list_sources
from pages.components.common.jobs import show_jobs
from pages.components.common.messages import escape_markdown, show_confirmation, show_notes
from pages.components.common.session import get_session
from pages.components.sources.candidate_offer import show_candidates
from pages.components.sources.plan_editor import show_new_plan_form, show_plan_editor
from pages.components.sources.run_review import format_run, show_run_history, show_run_review
from pages.components.sources.source_editor import show_sources

MAX_RUN_COUNT = 30


@st.fragment(run_every=2)
def show_external_run() -> None:
    if not is_refresh_running(get_session()):
        st.rerun()
    st.info("A refresh is running outside the dashboard.", icon=":material/sync:")


def format_plan(plan: RefreshPlan, sources: dict[int, Source]) -> str:
    settings = plan.settings
    names = ", ".join(sources[source_id].name for source_id in settings.source_ids)
    model_text = f"scored by model {settings.model_id}" if settings.model_id else "but its model has been deleted"
    if has_list_ended(get_session(), plan):
        schedule_text = "The list has ended, so only Run now publishes it again."
    elif due_time := get_due_time(get_session(), plan):
        schedule_text = f"Runs {settings.schedule}. Next: {convert_to_local_time(due_time):%d %B %Y, %H:%M}."
    else:
        schedule_text = "Runs only on request."
    return f"Read from {names}, {model_text}. {schedule_text}"


def show_plan(plan: RefreshPlan, sources: dict[int, Source], *, is_running: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.subheader(escape_markdown(plan.list_name), anchor=False)
            st.caption(escape_markdown(format_plan(plan, sources)))
        if st.button("Run now", f"run-{plan.id}", icon=":material/play_arrow:", disabled=is_running):
            start_refresh(get_session(), plan)
            st.rerun()
    runs = list_runs(get_session(), plan.id, MAX_RUN_COUNT)
    # One container for conditional elements, so that the editor below keeps its position and is not remounted.
    with st.container():
        if not runs:
            st.text("It has not run yet.")
        elif not runs[0].needs_review:
            st.text(format_run(runs[0]))
            show_notes("Findings of this run", runs[0].findings)
        for run in list_unresolved_runs(get_session(), plan.id):
            show_run_review(run)
        show_candidates(list_candidates(get_session(), plan.id))
        if runs:
            show_run_history(runs)
    if get_session().actor.has_permission(Permission.ADMINISTER):
        show_plan_editor(plan, sources)


def render_page() -> None:
    st.title("Sources", anchor=False)
    show_confirmation()
    is_running = is_refresh_running(get_session())
    with st.container():
        if not show_jobs(include_succeeded=False) and is_running:
            show_external_run()
    plans, sources = list_plans(get_session()), list_sources(get_session())
    with st.container():
        for plan in plans:
            with st.container(border=True, key=f"plan-{plan.id}"):
                show_plan(plan, sources, is_running=is_running)
        if not plans:
            st.markdown(
                "No list refreshes itself yet. An administrator saves queries, then adds a refresh that reads them."
            )
        if sources and get_session().actor.has_permission(Permission.ADMINISTER):
            show_new_plan_form(plans, sources)
    st.header("Saved queries", anchor=False)
    show_sources(sources, plans)


render_page()
