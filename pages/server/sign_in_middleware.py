"""Explains a failed sign-in. Streamlit answers "Authentication error", or returns to the start with no message.

Each step of a sign-in sets a short-lived cookie to the error that applies if the visitor is not signed in after it.
"""

import streamlit as st
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.server.oidc import CALLBACK_PATH

_ERROR_COOKIE = "staycourse_sign_in_error"
_MAX_AGE_SECONDS = 60
_LOGIN_PATH, _LOGOUT_PATH = "/auth/login", "/auth/logout"
_MESSAGES = {
    "unreachable": "The sign-in service cannot be reached. Try again in a few minutes. If it persists, ask your IT "
    "department to check the service, STAYCOURSE_OIDC_ISSUER, and this server's connection to it.",
    "denied": "The sign-in was cancelled, or the sign-in service denied it. Try again, or ask your IT department "
    "whether you are assigned to this application.",
    "incomplete": "The sign-in could not be completed. Try again. If it persists, ask your IT department to check "
    "the service, STAYCOURSE_OIDC_CLIENT_SECRET, which may have expired, and this server's clock.",
}


def get_sign_in_error() -> str | None:
    """Return the message for this browser's last sign-in attempt, if it failed."""
    message = _MESSAGES.get(st.context.cookies.get(_ERROR_COOKIE, ""))
    return f"{message} The server's log has the cause." if message and not st.user.get("is_logged_in") else None


class SignInErrorMiddleware:
    """Sets or clears the error cookie, and redirects a failed start of a sign-in to the sign-in screen."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in (_LOGIN_PATH, _LOGOUT_PATH, CALLBACK_PATH):
            await self._app(scope, receive, send)
            return
        is_redirected = False

        async def send_or_redirect(message: Message) -> None:
            nonlocal is_redirected
            if message["type"] == "http.response.start":
                if is_redirected := scope["path"] == _LOGIN_PATH and message["status"] >= 400:
                    redirect = RedirectResponse("/", 302, {"Set-Cookie": _format_cookie("unreachable")})
                    await redirect(scope, receive, send)
                else:
                    parameters = QueryParams(scope["query_string"])
                    error_code = "denied" if "error" in parameters else "incomplete" if "code" in parameters else ""
                    MutableHeaders(scope=message).append("Set-Cookie", _format_cookie(error_code))
            if not is_redirected:
                await send(message)

        await self._app(scope, receive, send_or_redirect)


def _format_cookie(error_code: str) -> str:
    """An empty `error_code` deletes the cookie."""
    max_age = _MAX_AGE_SECONDS if error_code else 0
    return f"{_ERROR_COOKIE}={error_code}; Max-Age={max_age}; Path=/; HttpOnly; SameSite=Lax"
