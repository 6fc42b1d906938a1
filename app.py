"""The dashboard's entry point: authentication, navigation and middleware."""

from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from core import ASSETS
from core.errors import InputError
from core.server.launch import require_loopback
from core.server.oidc import load_oidc_config
from core.workspace.database.connection import get_default_home
from core.workspace.permissions import PermissionDeniedError
from pages.components.common.menu import DEFAULT_PAGE, PAGE_SPECS, create_pages, find_start_page, show_menu
from pages.components.common.messages import display_errors, show_error
from pages.server.download_middleware import DownloadMiddleware
from pages.server.lifespan import run_background_work
from pages.server.origin_middleware import OriginMiddleware
from pages.server.preload import wait_for_preload
from pages.server.sign_in_middleware import SignInErrorMiddleware


def main() -> None:
    wait_for_preload()
    # Deferred, so that the server listens before pandas is imported.
    from pages.components.advising.entry_dialog import show_entry_dialog
    from pages.components.common.authentication import require_sign_in, show_account
    from pages.components.common.role_switch import show_role_switch
    from pages.components.common.session import reuse_actor

    # Streamlit would fetch a Material icon from Google.
    st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=250)
    st.logo(str(ASSETS / "logo.svg"), size="large")
    actor = require_sign_in()
    pages = create_pages()
    page = st.navigation(list(pages.values()), position="hidden")
    show_entry_dialog()
    if actor is None:
        return
    page_spec = PAGE_SPECS[page.url_path or DEFAULT_PAGE]
    show_menu(actor, pages, page_spec)
    show_account(actor)
    show_role_switch(actor, pages)
    if page_spec.is_open_to(actor):
        with display_errors(), reuse_actor(actor):
            page.run()
    elif page_spec.name == DEFAULT_PAGE and (start_page := find_start_page(actor)):
        st.switch_page(pages[start_page.name])
    else:
        show_error(f"“{page_spec.title}” is not open to your role. Choose a screen from the menu.")


def _handle_script_error(error: Exception) -> bool:
    """Show a user-facing `error` from a callback or dialog, which run outside `main`. Return whether it was handled."""
    if is_user_error := isinstance(error, InputError | PermissionDeniedError):
        show_error(error)
    return is_user_error


try:
    _oidc_config = load_oidc_config()
    if _oidc_config is None:
        require_loopback(st.get_option("server.address"))
    _secrets: dict[str, Any] | None = (
        {"auth": _oidc_config.build_streamlit_auth(get_default_home())} if _oidc_config else None
    )
except InputError as error:
    raise SystemExit(f"Error: {error}") from None

# A callable: given a script, a cold server would run a page's URL without calling main().
app = st.App(
    main,
    secrets=_secrets,
    lifespan=run_background_work,
    middleware=[Middleware(OriginMiddleware), Middleware(DownloadMiddleware), Middleware(SignInErrorMiddleware)],
    on_script_error=_handle_script_error,
)
