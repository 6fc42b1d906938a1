"""A shared server on PostgreSQL, behind a real OpenID Connect provider."""

import os
import subprocess
import sys

import pytest
import workspace_factories
from browser.page_driver import ROOT, open_browser, run_server_with_sign_in
from playwright.sync_api import expect
from workspace_factories import ADMIN, ANA, BEN, DEAN

from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.accounts import list_accounts, remove_account

PAGES = sorted(path.stem for path in (ROOT / "pages").glob("[a-z]*.py") if path.stem != "overview")


def capture_websocket_frames(driver):
    """Return a buffer that accumulates every frame that the server sends to `driver`, rendered or not."""
    received = bytearray()
    driver.page.on("websocket", lambda socket: socket.on("framereceived", received.extend))
    return received


@pytest.fixture
def shared_server(home, postgresql, chromium):
    url = postgresql()
    session = Workspace(home, url).create_session(LOCAL_USER)
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session)
    with (
        run_server_with_sign_in(home, ADMIN, **{DATABASE_URL_VARIABLE: url}) as base_url,
        open_browser(base_url) as driver,
    ):
        yield session, driver
    session.workspace.engine.dispose()


def test_cold_server_sends_no_data_to_anonymous_or_unknown_user(shared_server):
    _, driver = shared_server
    received = capture_websocket_frames(driver)
    for page in ["student", *PAGES, ""]:
        driver.open_path(f"{page}?list=1&row=0")
        driver.expect_text("Sign in with your institution's account")
    driver.sign_in_as("stranger@example.edu")
    for page in ("student", "upload", ""):
        driver.open_path(f"{page}?list=1&row=0")
        driver.expect_text("has no account here")
    assert b"no account here" in received and b"pupil" not in received and b"high risk" not in received
    upload = driver.page.request.put(f"{driver.base_url}/_stcore/upload_file/session/file", data=b"a,b")
    assert upload.status == 403 and "only for the person" in upload.text()


def test_roles_limit_pages_students_and_downloads(shared_server):
    session, ana = shared_server
    ben, dean, admin = ana.open_new_context(), ana.open_new_context(), ana.open_new_context()
    received = {driver: capture_websocket_frames(driver) for driver in (ana, ben, dean)}
    student_by_advisor = {
        advisor: workspace_factories.list_students(session, search=name)[0]
        for advisor, name in ((ana, "Anapupil"), (ben, "Benpupil"))
    }
    download_urls = {}
    for advisor, email, other_advisor in ((ana, ANA, ben), (ben, BEN, ana)):
        advisor.sign_in_as(email)
        advisor.expect_text("20 students to contact this week")
        advisor.page.get_by_role("button", name="Log contact").first.click()
        advisor.page.get_by_role("radio", name="Reached").click()
        advisor.click_button("Save")
        advisor.expect_text(f"Contact saved for {student_by_advisor[advisor].name}")
        advisor.click_menu_item("Students")
        advisor.expect_text("of 120")
        with advisor.page.expect_download() as download_info:
            exported = advisor.download_file("Export CSV")
        download_urls[advisor] = download_info.value.url
        assert exported.count(student_by_advisor[advisor].name[:8].encode()) == exported.count(b"pupil") == 120
        assert advisor.page.request.get(download_urls[advisor]).body() == exported
        for other_user in (other_advisor, dean):
            response = other_user.page.request.get(download_urls[advisor])
            assert response.status == 403 and b"pupil" not in response.body()
        advisor.page.get_by_role("textbox", name="Search").fill(student_by_advisor[other_advisor].student_id)
        advisor.page.keyboard.press("Enter")
        advisor.expect_text("No student matches")
        advisor.click_menu_item("Contact log")
        advisor.expect_text("Contacts logged: 1")
        advisor.open_path(f"student?list=1&row={student_by_advisor[other_advisor].row}")
        advisor.expect_text("not on a list that you can see")
    for page in ("people", "cohorts"):
        ana.open_path(page)
        ana.expect_text("not open to your role")
    assert b"Anapupil" in received[ana] and b"Benpupil" not in received[ana] and b"Cypupil" not in received[ana]
    assert b"Benpupil" in received[ben] and b"Anapupil" not in received[ben]

    dean.sign_in_as(DEAN)
    dean.expect_text("students are at high risk")
    dean.expect_text("Is anyone acting?")
    for title in ("Performance", "Capacity", "Reliability diagrams", "Factors", "Fairness", "Method", "Reports"):
        dean.click_menu_item(title)
        expect(dean.page).to_have_title(title)
        dean.wait_until_idle()
        expect(dean.page.get_by_text("may not")).to_have_count(0)
    for page in ("student", "students", "week", "contacts", "compare"):
        dean.open_path(f"{page}?list=1&row=0")
        dean.expect_text("not open to your role")
    assert b"pupil" not in received[dean] and not any(
        student_id.encode() in received[dean] for student_id in workspace_factories.make_current_frame()["student_id"]
    )

    admin.sign_in_as(ADMIN)
    admin.click_menu_item("This week")
    admin.click_button("Show them")
    admin.expect_text("From a caseload of 60")
    remove_account(session, next(account.id for account in list_accounts(session) if account.email == ANA))
    ana.click_menu_item("This week")
    ana.expect_text("has no account here")


def test_streamlit_run_rejects_non_loopback_address_without_sign_in():
    command = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.address", "0.0.0.0"]
    result = subprocess.run(command, cwd=ROOT, env=os.environ, capture_output=True, text=True, timeout=120)
    assert result.returncode != 0 and "there is no sign-in" in result.stderr
