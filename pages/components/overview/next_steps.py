"""What Overview shows until a list is published."""

import streamlit as st

from core.reports.overview.trust_panel import build_trust_panel
from core.workspace.permissions import Permission
from core.workspace.repositories.models import list_models, load_card
from core.workspace.repositories.risk_lists.reader import get_latest_list
from pages.components.common.jobs import show_jobs
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session

from .onboarding import show_onboarding
from .panels import show_panel


def show_next_steps() -> None:
    session = get_session()
    can_edit_data = session.actor.has_permission(Permission.EDIT_DATA)
    if not (models := list_models(session)):
        st.title("Which students are at risk of leaving, why, and what to do", anchor=False)
        st.markdown(
            "StayCourse learns from your past students and gives advisors a short list of current ones to contact."
        )
        if can_edit_data:
            show_onboarding(is_busy=show_jobs(include_succeeded=False))
        else:
            st.info("There is nothing to show yet. This screen fills once an analyst has trained a model.")
        return
    model = models[0]
    if model.simulated:
        show_simulated_badge()
    show_jobs(include_succeeded=False)
    st.title("A model is ready, and no list is published", anchor=False)
    if not can_edit_data:
        st.info("This screen fills once an analyst has published a list of current students.")
    elif (latest_list := get_latest_list(session)) and not latest_list.is_stale:
        st.info(escape_markdown(f"{latest_list.cohort_name} is scored. Publish its list to fill this screen."))
        st.page_link("pages/publish.py", label="Review and publish", icon=":material/campaign:")
    else:
        st.info("Upload your current students, then score and publish them to fill this screen.")
        with st.container(horizontal=True):
            st.page_link("pages/upload.py", label="Upload current students", icon=":material/upload_file:")
            st.page_link("pages/publish.py", label="Score and publish", icon=":material/campaign:")
    suppress = not session.actor.has_permission(Permission.VIEW_STUDENTS)
    show_panel(build_trust_panel({model.name: load_card(session, model.id)}, suppress=suppress))
    st.caption(escape_markdown(f"This is the latest model: {model.id}, {model.name}."))
