"""Starts the dashboard. Without sign-in, it serves this machine only."""

import runpy
import sys
from collections.abc import Iterable

from .. import ROOT
from ..errors import InputError
from ..workspace.database.connection import Workspace, get_default_home
from .oidc import OidcConfig, is_loopback, load_oidc_config

_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"}
_NO_SIGN_IN_REASON = "there is no sign-in, so anyone who could reach it would see every student."
_OIDC_HINT = "or set up OIDC sign-in as docs/server.md describes."


def require_loopback(host: str | None) -> None:
    """Raise `InputError` unless `host` is a loopback address."""
    if not is_loopback(host):
        raise InputError(
            f"StayCourse will not listen on {host or 'every address'}: {_NO_SIGN_IN_REASON} Use 127.0.0.1, {_OIDC_HINT}"
        )


def reject_proxy_headers(header_names: Iterable[str]) -> None:
    """Raise `InputError` if `header_names` show that the request came through a proxy."""
    if _PROXY_HEADERS & {name.lower() for name in header_names}:
        raise InputError(
            f"StayCourse will not answer through a proxy: {_NO_SIGN_IN_REASON} Open it on its own machine, {_OIDC_HINT}"
        )


def is_same_origin(origin: str | None, host: str | None, oidc_config: OidcConfig | None) -> bool:
    """Return whether `origin` is this server's, or absent: only browsers send one.

    Behind a proxy, `host` may be the proxy's name for this server, so the configured URL also matches.
    """
    return (
        origin is None or origin.partition("://")[2] == host or (oidc_config is not None and origin == oidc_config.url)
    )


def serve_dashboard(host: str, port: int) -> None:
    """Run the Streamlit server. Raises `InputError` for an unsafe `host` or invalid settings."""
    oidc_config = load_oidc_config()
    if oidc_config is None:
        require_loopback(host)
    # Report a database error to the operator at startup, rather than to the first visitor.
    Workspace(get_default_home()).engine.dispose()
    command = ["streamlit", "run", str(ROOT / "app.py")]
    command += ["--server.address", host, "--server.port", str(port)]
    if oidc_config:
        # An explicit address also stops Streamlit from looking up this machine's public IP address.
        command += ["--server.headless", "true", "--browser.serverAddress", oidc_config.host]
    for name in dict.fromkeys(("localhost", "127.0.0.1", "::1", oidc_config.host if oidc_config else host)):
        command += ["--server.allowedHosts", name]
    # Run in this process: it has already imported many of the server's modules, and it receives the signals.
    sys.argv = command
    runpy.run_module("streamlit", run_name="__main__")
