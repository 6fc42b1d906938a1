"""The Overview page: leadership's five questions, answered for the current lists."""

import streamlit as st

from core.reports.suppression import SUPPRESSION_NOTE
from core.workflows.overview.current_lists import load_overview
from core.workspace.permissions import Permission
from core.workspace.repositories.publications import list_current_publications
from core.workspace.repositories.risk_lists.reader import get_list
from pages.components.common.jobs import show_jobs
from pages.components.common.list_notices import show_list_notices
from pages.components.common.list_status import warn_if_stale
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session
from pages.components.overview.next_steps import show_next_steps
from pages.components.overview.onboarding import show_remove_demo_button
from pages.components.overview.panels import show_metrics, show_panel


def render_page() -> None:
    session = get_session()
    if (overview := load_overview(session)) is None:
        show_next_steps()
        return
    if overview.is_simulated:
        show_simulated_badge()
    is_job_running = show_jobs(include_succeeded=False)
    st.title(overview.headline, anchor=False)
    st.caption(escape_markdown(overview.caption))
    publications = list_current_publications(session)
    for publication in publications:
        warn_if_stale(get_list(session, publication.list_id))
        show_list_notices(publication.list_id, list_name=publication.list_name * (len(publications) > 1))
    show_metrics(overview.key_figures, has_border=True)
    for panel in overview.panels:
        show_panel(panel)
    with st.container(horizontal=True):
        st.page_link("pages/performance.py", label="See the evidence", icon=":material/monitoring:")
        st.page_link("pages/reports.py", label="Print the brief", icon=":material/print:")
        if session.actor.has_permission(Permission.VIEW_STUDENTS) or session.actor.has_permission(Permission.ADVISE):
            st.page_link("pages/students.py", label="See the students", icon=":material/groups:")
        if overview.is_simulated:
            show_remove_demo_button(disabled=is_job_running)
    if overview.is_suppressed:
        st.caption(SUPPRESSION_NOTE)


render_page()
