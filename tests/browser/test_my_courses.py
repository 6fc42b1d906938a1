"""An instructor's alert, from the roster to the advisor's week and back, with both signed in."""

from alert_factories import IVY, create_instructor, publish_courses
from browser.page_driver import open_browser, run_server_with_sign_in
from playwright.sync_api import expect
from workspace_factories import ADMIN, ANA, SPECIAL_CHARACTERS, create_accounts


def test_instructor_alert_is_taken_up_without_revealing_risk_or_notes(session, home, chromium):
    create_accounts(session)
    create_instructor(session)
    publish_courses(session)
    with run_server_with_sign_in(home, ADMIN) as base_url, open_browser(base_url) as ivy:
        received = bytearray()
        ivy.page.on("websocket", lambda socket: socket.on("framereceived", received.extend))
        ivy.sign_in_as(IVY)
        ivy.expect_text("30 students.")
        ivy.expect_text(SPECIAL_CHARACTERS)
        row = ivy.page.get_by_test_id("stExpander").filter(has_text="Anapupil n000")
        row.get_by_text("Anapupil n000").click()
        row.get_by_role("textbox", name="Note").fill(SPECIAL_CHARACTERS)
        row.get_by_role("button", name="Send alert").click()
        ivy.expect_text("Choose a reason.")
        row.get_by_text("Not attending").click()
        row.get_by_role("button", name="Send alert").click()
        ivy.expect_text("Taken up: 0 of your 1 alert.")

        ana = ivy.open_new_context()
        ana.sign_in_as(ANA)
        ana.expect_text("Not attending (BIO 101, from Ivy Instructor)")
        expect(ana.page.get_by_text(SPECIAL_CHARACTERS, exact=True)).to_be_visible()
        ana.page.get_by_role("button", name="Log contact").first.click()
        dialog = ana.page.get_by_role("dialog")
        dialog.get_by_text("Reached", exact=True).click()
        dialog.get_by_role("textbox", name="Note").fill("A private note")
        ana.click_button("Save")
        ana.expect_text("Contact saved for Anapupil n000")
        expect(ana.page.get_by_text("Not attending")).to_have_count(0)

        ivy.page.reload()
        ivy.expect_text("Taken up: 1 of your 1 alert.")
        assert b"Taken up on" in received
        assert not any(text in received for text in (b"A private note", b"Medium", b"n040"))
