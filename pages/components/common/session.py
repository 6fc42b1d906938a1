"""The workspace, the authenticated actor and their session."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import streamlit as st

from core.server.launch import reject_proxy_headers
from core.server.oidc import SESSION_HOURS, load_oidc_config
from core.workflows.demo.staff import list_role_actors
from core.workspace.database.connection import Workspace, WorkspaceSession, get_default_home
from core.workspace.permissions import LOCAL_USER, Actor, PermissionDeniedError

DEMO_ROLE_KEY = "demo_role"
_open_workspace = st.cache_resource(show_spinner=False)(Workspace)
_page_identity: ContextVar[tuple[Workspace, Actor] | None] = ContextVar("page_identity", default=None)


def get_workspace() -> Workspace:
    return _open_workspace(get_default_home())


def get_current_actor() -> Actor | None:
    """Return the authenticated actor, or None if the user has not signed in.

    Without sign-in it is the local user, or the simulated actor whom they have chosen to view the demo as.
    """
    if oidc_config := load_oidc_config():
        return oidc_config.authenticate_claims(get_workspace(), st.user.to_dict())
    reject_proxy_headers(st.context.headers)
    if role := st.session_state.get(DEMO_ROLE_KEY):
        return list_role_actors(get_workspace().create_session(LOCAL_USER)).get(role, LOCAL_USER)
    return LOCAL_USER


@contextmanager
def reuse_actor(actor: Actor) -> Iterator[None]:
    """Make `get_session` use `actor`, who has just been authenticated, while one page is drawn."""
    token = _page_identity.set((get_workspace(), actor))
    try:
        yield
    finally:
        _page_identity.reset(token)


def get_session() -> WorkspaceSession:
    """Return the current actor's workspace session. Raises `PermissionDeniedError` if signed out.

    Authenticates on every call outside `reuse_actor`, because callbacks and dialogs run without `app.main`.
    """
    if identity := _page_identity.get():
        return identity[0].create_session(identity[1])
    actor = get_current_actor()
    if actor is None:
        raise PermissionDeniedError(
            f"You have signed out, or signed in over {SESSION_HOURS} hours ago. "
            "Copy anything unsaved, then reload to sign in again."
        )
    return get_workspace().create_session(actor)


def guard_callback[T](callback: Callable[[], T]) -> Callable[[], T]:
    """Wrap a deferred `callback` that captured this run's session.

    The wrapper raises `PermissionDeniedError` if the user has since signed out or their permissions have changed.
    """
    oidc_config = load_oidc_config()
    if oidc_config is None:
        return callback
    # A download is generated outside any script run, where `st.user` is empty.
    session, claims = get_session(), st.user.to_dict()

    def run_if_authorized() -> T:
        actor = oidc_config.authenticate_claims(session.workspace, claims)
        if actor is None or actor.permissions != session.actor.permissions:
            raise PermissionDeniedError("Your sign-in or your role has changed, so nothing was done.")
        return callback()

    return run_if_authorized
