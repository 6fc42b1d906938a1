"""`DownloadMiddleware` around a minimal ASGI app, which keeps its files for longer than Streamlit does."""

from types import SimpleNamespace

import pytest
from starlette.responses import Response
from starlette.testclient import TestClient

from core.server.oidc import CALLBACK_PATH, REQUIRED_SETTINGS
from core.workspace.permissions import PermissionDeniedError
from pages.server import download_middleware
from pages.server.download_middleware import BROWSER_COOKIE, DownloadMiddleware, add_owner_parameter, authorize_browser

URL = "https://s.example.edu"
ATTACHMENT = {"Content-Disposition": "attachment"}


@pytest.fixture
def responses():
    return {}


@pytest.fixture
def open_browser(monkeypatch, responses):
    for name, value in zip(
        REQUIRED_SETTINGS, (URL, "https://id.example.edu", "id", "secret", "a@example.edu"), strict=True
    ):
        monkeypatch.setenv(name, value)

    async def app(scope, receive, send):
        await Response(**responses.get(scope["path"], {}))(scope, receive, send)

    def open_browser(*, has_cookie=True):
        """Return a new client, and make its cookies those of the current script run."""
        browser = TestClient(DownloadMiddleware(app), URL)
        if has_cookie:
            browser.get("/")
        monkeypatch.setattr(
            download_middleware, "st", SimpleNamespace(context=SimpleNamespace(cookies=dict(browser.cookies)))
        )
        return browser

    return open_browser


@pytest.mark.parametrize("headers", [ATTACHMENT, {}])
def test_download_is_served_only_to_its_owner_during_the_session(open_browser, responses, headers):
    def reject_session():
        raise PermissionDeniedError

    colleague = open_browser()
    authorize_browser(lambda: None)
    owner = open_browser()
    authorize_browser(lambda: None)
    responses["/file"] = {"content": "rows", "media_type": add_owner_parameter("text/csv"), "headers": headers}
    response = owner.get("/file")
    assert (response.text, response.headers["content-type"], owner.put("/any").status_code) == ("rows", "text/csv", 200)
    assert colleague.get("/file").status_code == 403
    authorize_browser(reject_session)
    assert owner.get("/file").status_code == owner.put("/any").status_code == 403


def test_request_without_cookie_or_owner_is_rejected(open_browser, responses):
    authorized_browser = open_browser()
    authorize_browser(lambda: None)
    responses["/unowned"] = {"content": "rows", "media_type": "text/csv", "headers": ATTACHMENT}
    assert authorized_browser.get("/unowned").status_code == 403
    without_cookie = open_browser(has_cookie=False)
    authorize_browser(lambda: None)
    responses["/file"] = {"content": "rows", "media_type": add_owner_parameter("text/csv"), "headers": ATTACHMENT}
    assert without_cookie.put("/any").status_code == without_cookie.get("/file").status_code == 403


def test_cookie_is_renewed_only_by_the_callback(open_browser):
    browser = open_browser()
    first_value = browser.cookies[BROWSER_COOKIE]
    assert "set-cookie" not in browser.get("/").headers
    assert "HttpOnly; SameSite=Lax; Secure" in browser.get(CALLBACK_PATH).headers["set-cookie"]
    assert browser.cookies[BROWSER_COOKIE] != first_value
