"""An alert becomes a contact and a referral, among signed-in users, on both databases."""

import pytest
from alert_factories import IVY, create_instructor, publish_courses
from browser.page_driver import open_browser, run_server_with_sign_in
from playwright.sync_api import expect
from workspace_factories import (
    ADMIN,
    ANA,
    BEN,
    SPECIAL_CHARACTERS,
    create_accounts,
    get_weekly_queue,
    list_students,
    log_contact,
    sign_in_as,
)

from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.referrals.inbox import list_inbox

AID = "aid@example.edu"
STUDENT = "Anapupil n002"
ALERT_NOTE, ADVISING_NOTE = "Absent from three labs", "Told me about a bereavement"
MESSAGE, REPLY = f"Needs a hardship grant {SPECIAL_CHARACTERS}", f"Grant approved {SPECIAL_CHARACTERS}"


@pytest.fixture(params=["sqlite", "postgresql"])
def campus(request, home, chromium):
    url = request.getfixturevalue("postgresql")() if request.param == "postgresql" else ""
    session = Workspace(home, url).create_session(LOCAL_USER)
    create_accounts(session)
    create_instructor(session)
    save_account(session, Account(AID, "Ada Aid", ["office"], offices=["Financial Aid"]))
    publish_courses(session)
    log_contact(session, list_students(session, search="n001")[0], referral="Registrar", referral_message="Transcript")
    with (
        run_server_with_sign_in(home, ADMIN, **{DATABASE_URL_VARIABLE: url}) as base_url,
        open_browser(base_url) as driver,
    ):
        yield session, driver
    session.workspace.close()


def sign_in_and_capture(driver, email):
    """Return a buffer that accumulates every frame that the server sends to `driver`, rendered or not."""
    received = bytearray()
    driver.page.on("websocket", lambda socket: socket.on("framereceived", received.extend))
    driver.sign_in_as(email)
    return received


def find_received(received, *texts):
    return [text for text in texts if text.encode() in received]


def list_queued_names(session, email):
    return [row.student.name for row in get_weekly_queue(sign_in_as(session, email)).rows]


def test_alert_becomes_referral_and_each_role_receives_only_its_part(campus):
    session, instructor = campus
    advisor, office = instructor.open_new_context(), instructor.open_new_context()
    assert STUDENT not in list_queued_names(session, ANA)

    instructor_frames = sign_in_and_capture(instructor, IVY)
    roster_row = instructor.page.get_by_test_id("stExpander").filter(has_text=STUDENT)
    roster_row.get_by_text(STUDENT).click()
    roster_row.get_by_text("Not attending").click()
    roster_row.get_by_role("textbox", name="Note").fill(ALERT_NOTE)
    roster_row.get_by_role("button", name="Send alert").click()
    instructor.expect_text(f"Alert sent about {STUDENT}")
    assert STUDENT not in list_queued_names(session, BEN)

    advisor_frames = sign_in_and_capture(advisor, ANA)
    queue_row = advisor.page.get_by_test_id("stHorizontalBlock").filter(has_text=ALERT_NOTE)
    expect(queue_row).to_contain_text(STUDENT)
    queue_row.get_by_role("button", name="Log contact").click()
    dialog = advisor.page.get_by_role("dialog")
    expect(dialog).to_contain_text("With an account here: Financial Aid.")
    dialog.get_by_text("Reached", exact=True).click()
    dialog.get_by_text("Financial Aid", exact=True).click()
    dialog.get_by_role("textbox", name="Another office").fill("Chaplaincy")
    dialog.get_by_role("textbox", name="Note").fill(ADVISING_NOTE)
    dialog.get_by_role("textbox", name="Message to the office").fill(MESSAGE)
    dialog.get_by_role("button", name="Save").dblclick()
    expect(dialog).to_have_count(0)
    expect(queue_row).to_have_count(0)
    assert [referral.office for referral in list_inbox(session)] == ["Registrar", "Financial Aid", "Chaplaincy"]

    office_frames = sign_in_and_capture(office, AID)
    office.expect_text("1 open referral")
    office.expect_text(MESSAGE)
    office.expect_text(list_students(session, search=STUDENT)[0].contact)
    expect(office.page.locator(".st-key-menu").get_by_role("link")).to_have_count(1)
    office.page.get_by_role("textbox", name="Reply").fill(REPLY)
    office.click_button("Done")
    office.expect_text("No open referrals")

    advisor.click_menu_item("This week")
    advisor.expect_text(REPLY)
    advisor.click_button("Mark as read")
    expect(advisor.page.get_by_text(REPLY)).to_have_count(0)
    instructor.click_menu_item("My courses")
    instructor.expect_text("Taken up: 1 of your 1 alert")

    risk_texts = ("High", "Medium")
    texts = (ALERT_NOTE, ADVISING_NOTE, MESSAGE, REPLY, "Transcript", "Benpupil", *risk_texts)
    assert find_received(instructor_frames, *texts) == [ALERT_NOTE, "Benpupil"]
    assert find_received(office_frames, *texts) == [MESSAGE]
    assert find_received(advisor_frames, "Transcript", "Benpupil", "High") == ["High"]
