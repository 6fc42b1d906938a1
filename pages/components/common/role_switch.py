"""The switch that shows the demo as one of its simulated staff would see it. It exists only without sign-in."""

import streamlit as st

from core.server.oidc import load_oidc_config
from core.workflows.demo.staff import list_role_actors
from core.workspace.permissions import LOCAL_USER, Actor

from .menu import find_start_page
from .messages import escape_markdown
from .session import DEMO_ROLE_KEY, get_workspace

_ROLE_LABELS = {"advisor": "An advisor", "instructor": "An instructor", "office": "An office", "leadership": "The dean"}
_WIDGET_KEY, _HAS_SWITCHED_KEY = "demo_role_widget", "has_switched_role"


def _store_role() -> None:
    st.session_state[DEMO_ROLE_KEY] = st.session_state[_WIDGET_KEY]
    st.session_state[_HAS_SWITCHED_KEY] = True


def show_role_switch(actor: Actor, pages: dict[str, st.Page]) -> None:
    """Show the switch in the sidebar if the demo has staff, and open the start page of a newly selected role."""
    if load_oidc_config() or not (actors := list_role_actors(get_workspace().create_session(LOCAL_USER))):
        st.session_state.pop(DEMO_ROLE_KEY, None)
        return
    # A widget's state does not survive `st.switch_page`, so the role has a key of its own.
    role = st.session_state.get(DEMO_ROLE_KEY)
    st.session_state[_WIDGET_KEY] = role if role in actors else ""
    with st.sidebar.container(gap="xsmall"):
        st.selectbox(
            "View the demo as",
            ["", *actors],
            format_func=lambda option: _ROLE_LABELS.get(option, "Every role"),
            key=_WIDGET_KEY,
            on_change=_store_role,
        )
        if actor.is_simulated:
            st.caption(escape_markdown(f"{actor.full_name} (simulated)"))
    if st.session_state.pop(_HAS_SWITCHED_KEY, False) and (start_page := find_start_page(actor)):
        st.switch_page(pages[start_page.name])
