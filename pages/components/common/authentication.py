"""Signing in and out."""

import logging

import streamlit as st

from core.errors import InputError
from core.server.oidc import revoke_session
from core.workflows.administration.accounts import record_sign_in
from core.workspace.permissions import Actor, PermissionDeniedError
from pages.server.download_middleware import authorize_browser
from pages.server.sign_in_middleware import get_sign_in_error

from .messages import display_errors, escape_markdown, show_error
from .session import get_current_actor, get_session, get_workspace, guard_callback


def require_sign_in() -> Actor | None:
    """Return the actor, or None after showing the sign-in prompt or the authentication error."""
    try:
        actor = get_current_actor()
    except (InputError, PermissionDeniedError) as error:
        st.title("StayCourse", anchor=False)
        show_error(error)
        if st.user.get("is_logged_in"):
            st.button("Sign out", on_click=_sign_out, icon=":material/logout:")
        return None
    if actor is None:
        st.title("StayCourse", anchor=False)
        if message := get_sign_in_error():
            show_error(message)
        st.markdown("Sign in with your institution's account to see your students.")
        st.button("Sign in", on_click=st.login, type="primary", icon=":material/login:")
    elif actor.account_id is not None and not actor.is_simulated:
        authorize_browser(guard_callback(lambda: None))
        if not st.session_state.get("signed_in"):
            with display_errors():
                record_sign_in(get_session())
                st.session_state["signed_in"] = True
    return actor


def show_account(actor: Actor) -> None:
    if actor.account_id is not None and not actor.is_simulated:
        with st.sidebar.container(gap=None):
            st.caption(escape_markdown(f"Signed in as {actor.full_name or actor.name}"))
            st.button("Sign out", on_click=_sign_out, type="tertiary", icon=":material/logout:")


def _sign_out() -> None:
    try:
        revoke_session(get_workspace(), st.user.to_dict())
    except InputError as error:
        # An unwritable workspace must not keep this browser signed in.
        logging.getLogger(__name__).error(
            "The sign-out was not stored; only this browser's cookie is cleared: %s", error
        )
    st.logout()
