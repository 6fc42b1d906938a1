"""Sessions on PostgreSQL through restarts, sign-outs, provider outages and changed claims."""

import re
from contextlib import ExitStack, closing

import pytest
import workspace_factories
from browser.page_driver import make_sign_in_settings, open_browser, run_provider, run_server
from playwright.sync_api import expect
from ports import find_free_port
from workspace_factories import ADMIN, ANA, ANALYST, BEN, DEAN

from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.accounts import Account, list_accounts, save_account
from pages.server.download_middleware import BROWSER_COOKIE

SIGN_IN_PROMPT = "Sign in with your institution's account"


class Deployment:
    """A server and a provider that can each be stopped, and started again on the same port."""

    def __init__(self, home, database_url):
        self.home, self.port, self.provider_port = home, find_free_port(), find_free_port()
        self.server, self.provider = ExitStack(), ExitStack()
        self.session = Workspace(home, database_url).create_session(LOCAL_USER)
        self.issuer = f"http://127.0.0.1:{self.provider_port}"
        self.settings = make_sign_in_settings(self.port, self.issuer, ADMIN) | {DATABASE_URL_VARIABLE: database_url}

    def start_provider(self):
        self.provider.enter_context(run_provider(self.provider_port))

    def restart_server(self):
        self.server.close()
        self.base_url = self.server.enter_context(run_server(self.home, port=self.port, **self.settings))

    def close(self):
        self.server.close()
        self.provider.close()
        self.session.workspace.close()


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, postgresql, chromium):
    with closing(Deployment(tmp_path_factory.mktemp("home"), postgresql())) as deployment:
        workspace_factories.create_accounts(deployment.session)
        workspace_factories.publish_frame(deployment.session)
        deployment.start_provider()
        deployment.restart_server()
        yield deployment


@pytest.fixture
def driver(deployment):
    with open_browser(deployment.base_url) as default_driver:
        # Only a context that was created explicitly can have several tabs.
        yield default_driver.open_new_context()


def set_claims(deployment, driver, subject, **claims):
    assert driver.page.request.put(f"{deployment.issuer}/users/{subject}", data=claims).ok


def copy_cookies(driver, name_pattern=".*"):
    """Return a new browser context with the cookies of `driver` whose names match `name_pattern`."""
    new_driver = driver.open_new_context()
    cookies = driver.page.context.cookies()
    new_driver.page.context.add_cookies([cookie for cookie in cookies if re.fullmatch(name_pattern, cookie["name"])])
    return new_driver


def sign_out(driver):
    driver.click_button("Sign out")
    driver.page.wait_for_url(lambda url: not url.startswith(driver.base_url))


def test_restart_keeps_sessions_and_sign_outs(deployment, driver):
    dean, advisor = driver, driver.open_new_context()
    dean.sign_in_as(DEAN)
    advisor.sign_in_as(ANA)
    advisor.click_menu_item("Students")
    advisor.expect_text("of 120")
    second_tab, cookie_copy = dean.open_new_tab(), copy_cookies(dean)
    for browser in (second_tab, cookie_copy):
        browser.open_path()
        browser.expect_text("students are at high risk")
    sign_out(dean)

    deployment.restart_server()
    for browser in (second_tab, cookie_copy):
        browser.open_path("performance")
        browser.expect_text(SIGN_IN_PROMPT)
    # This tab reconnects by itself, without a reload.
    expect(advisor.page.get_by_test_id("stApp")).to_have_attribute("data-test-connection-state", "CONNECTED")
    advisor.wait_until_idle()
    assert advisor.download_file("Export CSV").count(b"Anapupil") == 120
    dean.sign_in_as(DEAN)
    second_tab.open_path()
    second_tab.expect_text("students are at high risk")
    cookie_copy.open_path()
    cookie_copy.expect_text(SIGN_IN_PROMPT)


def test_file_transfers_need_the_browser_cookie_and_a_valid_session(driver):
    driver.sign_in_as(ANALYST)
    driver.click_menu_item("Upload and check")
    assert b"student_id" in driver.download_file("Download a template")
    driver.upload_files("The cohort", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"student_id,age\n1,20\n"})
    driver.expect_text("a.csv")
    driver.click_menu_item("Students")
    driver.expect_text("of 300")
    driver.open_export()
    with driver.page.expect_download() as download_info:
        driver.click_button("Export CSV")
    url, upload_url = download_info.value.url, f"{driver.base_url}/_stcore/upload_file/session/file"
    cookie_copy, without_cookie = copy_cookies(driver), copy_cookies(driver, f"(?!{BROWSER_COOKIE}).*")
    assert b"pupil" in cookie_copy.page.request.get(url).body()
    assert without_cookie.page.request.get(url).status == 403

    second_tab = driver.open_new_tab()
    second_tab.open_path()
    expect(second_tab.page.get_by_role("button", name="Sign out")).to_be_visible()
    sign_out(second_tab)
    upload = cookie_copy.page.request.put(upload_url, data=b"a,b")
    assert upload.status == 403 and "only for the person" in upload.text()
    second_tab.sign_in_as(DEAN)
    second_tab.click_menu_item("Reports")
    assert b"<html" in second_tab.download_file("Download the leadership brief")


def test_failed_sign_in_reports_cause_and_fix(deployment, driver):
    subject_field = driver.page.locator("input[name=sub]")
    driver.open_path()
    driver.click_button("Sign in")
    driver.click_button("Deny access")
    driver.expect_text("the sign-in service denied it")

    def stop_provider_before_callback(route):
        response = route.fetch(max_redirects=0)
        deployment.provider.close()
        route.fulfill(response=response)

    driver.click_button("Sign in")
    subject_field.fill(BEN)
    driver.page.route(f"{deployment.issuer}/oauth2/authorize*", stop_provider_before_callback, times=1)
    driver.page.keyboard.press("Enter")
    try:
        driver.expect_text("STAYCOURSE_OIDC_CLIENT_SECRET")
        driver.click_button("Sign in")
        driver.expect_text("The sign-in service cannot be reached")
    finally:
        deployment.provider.close()
        deployment.start_provider()

    for subject, claims, expected in (
        ("no-email", {"preferred_username": "ben"}, "STAYCOURSE_OIDC_CLAIM"),
        ("ldap-user", {"email": BEN, "email_verified": False}, "Trust Email"),
    ):
        set_claims(deployment, driver, subject, **claims)
        driver.sign_in_as(subject)
        driver.expect_text(expected)
        sign_out(driver)
    driver.sign_in_as(BEN)
    driver.expect_text("to contact this week")
    sign_out(driver)
    driver.open_path()
    driver.expect_text(SIGN_IN_PROMPT)
    expect(driver.page.get_by_test_id("stAlert")).to_have_count(0)


def test_account_lifecycle_on_people(deployment, driver):
    def get_emails():
        return [account.email for account in list_accounts(deployment.session)]

    admin, person, dialog = driver, driver.open_new_context(), driver.page.get_by_role("dialog")
    admin.sign_in_as(ADMIN)
    admin.click_menu_item("People")
    admin.click_button("Add a person")
    for email, expected in (("di", "'di' is not valid"), ("di@example.edu", "at least one role")):
        dialog.get_by_role("textbox", name="Sign-in address").fill(email)
        admin.click_button("Save")
        expect(dialog.get_by_text(expected)).to_be_visible()
    dialog.get_by_text("Leadership", exact=True).click()
    admin.click_button("Save")
    admin.expect_text("is saved")

    for subject, email, expected in (
        ("first", "di@example.edu", "students are at high risk"),
        ("first", "di.new@example.edu", "students are at high risk"),
        ("second", "di.new@example.edu", "Reset sign-in"),
    ):
        person.page.context.clear_cookies()
        set_claims(deployment, person, subject, email=email)
        person.sign_in_as(subject)
        person.expect_text(expected)
    admin.open_path("people")
    admin.choose_option("Account", "di.new@example.edu")
    admin.click_button("Reset sign-in")
    dialog.get_by_role("button", name="Reset").click()
    admin.expect_text("can sign in again")
    person.open_path()
    person.expect_text("students are at high risk")

    admin.click_button("Remove this account")
    admin.click_button("Cancel")
    expect(dialog).to_have_count(0)
    assert "di.new@example.edu" in get_emails()
    admin.click_button("Remove this account")
    admin.click_button("Remove for good")
    admin.expect_text("is removed")
    assert not any(email.startswith("di") for email in get_emails())


def test_advisor_with_analyst_role_sees_only_caseload_notes(deployment, driver):
    session = deployment.session
    save_account(session, Account("cy@example.edu", roles=["advisor", "analyst"], advisors=["Cy C."]))
    caseload_student, other_student = (
        workspace_factories.list_students(session, search=name)[0] for name in ("Cypupil", "Benpupil")
    )
    workspace_factories.log_contact(session, caseload_student, "Note in the caseload")
    workspace_factories.log_contact(session, other_student, "Note outside the caseload")
    received = bytearray()
    driver.page.on("websocket", lambda socket: socket.on("framereceived", received.extend))
    driver.sign_in_as("cy@example.edu")
    driver.click_menu_item("This week")
    driver.expect_text("From a caseload of 60")
    expect(driver.page.get_by_role("combobox", name="Caseload")).to_have_count(0)
    driver.click_menu_item("Contact log")
    driver.expect_text("Note in the caseload")
    exported = driver.download_file("Export CSV")
    driver.open_path(f"student?list=1&row={other_student.row}")
    driver.expect_text(other_student.name)
    expect(driver.page.get_by_role("button", name="Log contact")).to_have_count(0)
    printable_record = driver.download_file("Printable record")
    assert b"Note in the" in exported and b"Note in the" in received and other_student.name.encode() in printable_record
    assert b"Note outside" not in exported + printable_record + received
