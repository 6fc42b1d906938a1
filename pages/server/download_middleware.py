"""Restricts downloads to the browser that requested them, and uploads to signed-in browsers.

Streamlit serves a download to anyone who has its URL. `DownloadMiddleware` gives each browser a random cookie, renewed
at each sign-in and sign-out. A download's media type carries a digest of its owner's cookie, and the middleware serves
it only to a request with that cookie whose session is still valid. A missing cookie, owner or session gives a 403.
"""

import hmac
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.errors import InputError
from core.server.oidc import CALLBACK_PATH, SESSION_HOURS, load_oidc_config
from core.workspace.permissions import PermissionDeniedError

BROWSER_COOKIE = "staycourse_browser"
_OWNER_PARAMETER = "; owner="
_HMAC_KEY = secrets.token_bytes(32)
_READ_METHODS = ("GET", "HEAD", "OPTIONS")
_FORBIDDEN_MESSAGE = "This is only for the person who asked for it. Reload StayCourse and ask again."


@dataclass(frozen=True)
class _Authorization:
    require_session: Callable[[], None]
    expires_at: float


_authorizations: dict[str, _Authorization] = {}


def _get_browser_digest(cookies: Mapping[str, str]) -> str:
    """Return the HMAC of the browser cookie, or an empty string without the cookie."""
    value = cookies.get(BROWSER_COOKIE)
    return hmac.digest(_HMAC_KEY, value.encode(), "sha256").hex() if value else ""


def authorize_browser(require_session: Callable[[], None]) -> None:
    """Allow this browser's file transfers for as long as `require_session` does not raise `PermissionDeniedError`."""
    for digest, authorization in _authorizations.copy().items():
        if authorization.expires_at < time.time():
            _authorizations.pop(digest, None)
    if digest := _get_browser_digest(st.context.cookies):
        _authorizations[digest] = _Authorization(require_session, time.time() + SESSION_HOURS * 3600)


def add_owner_parameter(media_type: str) -> str:
    """Return `media_type` with a parameter that identifies this browser as the download's owner."""
    return media_type + _OWNER_PARAMETER + _get_browser_digest(st.context.cookies)


async def _is_authorized(digest: str) -> bool:
    if digest not in _authorizations:
        return False
    try:
        await run_in_threadpool(_authorizations[digest].require_session)
    except InputError, PermissionDeniedError:
        return False
    return True


class DownloadMiddleware:
    """Authorizes file transfers. Without sign-in there is one user, so it only sets response headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._oidc_config = app, load_oidc_config()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        digest, is_rejected = _get_browser_digest(HTTPConnection(scope).cookies), False
        forbidden_response = PlainTextResponse(_FORBIDDEN_MESSAGE, 403)

        async def send_or_reject(message: Message) -> None:
            nonlocal is_rejected
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Frame-Options"], headers["Referrer-Policy"] = "SAMEORIGIN", "same-origin"
                if self._oidc_config and (not digest or scope["path"] == CALLBACK_PATH):
                    _set_browser_cookie(headers, is_secure=self._oidc_config.url.startswith("https:"))
                media_type, separator, owner = headers.get("content-type", "").partition(_OWNER_PARAMETER)
                if separator or "content-disposition" in headers:
                    headers["Content-Type"], headers["Cache-Control"] = media_type, "no-store"
                    if self._oidc_config and not (owner.partition(";")[0] == digest and await _is_authorized(digest)):
                        is_rejected = True
                        await forbidden_response(scope, receive, send)
            if not is_rejected:
                await send(message)

        if self._oidc_config and scope["method"] not in _READ_METHODS and not await _is_authorized(digest):
            await forbidden_response(scope, receive, send)
        else:
            await self._app(scope, receive, send_or_reject)


def _set_browser_cookie(headers: MutableHeaders, *, is_secure: bool) -> None:
    attributes = "Path=/; HttpOnly; SameSite=Lax" + "; Secure" * is_secure
    headers.append("Set-Cookie", f"{BROWSER_COOKIE}={secrets.token_urlsafe(32)}; {attributes}")
    headers["Cache-Control"] = "no-store"
