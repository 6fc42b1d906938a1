"""An advisor starts an experiment from Students, sends its message through SMTP, and follows the replies."""

import time

import numpy as np
import pytest
from browser.page_driver import open_browser, run_server_with_sign_in
from campaign_factories import get_arm_ids, get_real_model, publish_real_frame
from factories import make_source_tables
from mail_factories import deliver_mail, list_statuses
from playwright.sync_api import expect
from smtp_server import use_smtp_server
from workspace_factories import ADMIN, ANA, BEN, SPECIAL_CHARACTERS, create_accounts, make_current_frame

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.workspace.repositories.cohorts import add_cohort

pytestmark = pytest.mark.usefixtures("chromium")


def reject_recipient(smtp_server, rejected_address):
    accept_recipient = smtp_server.handle_RCPT

    async def handle_recipient(server, session, envelope, address, options):
        if address == rejected_address:
            return "550 5.1.1 No such user"
        return await accept_recipient(server, session, envelope, address, options)

    smtp_server.handle_RCPT = handle_recipient


def wait_for_delivery(session):
    """The server's scheduler delivers too, so a message can still be in progress when `deliver_mail` returns."""
    deadline = time.monotonic() + 60
    while {"pending", "sending"} & set(list_statuses(session)):
        assert time.monotonic() < deadline, "the outbox was not delivered within 60 s"
        deliver_mail(session)
        time.sleep(0.1)


def test_advisor_runs_experiment(session, home, tmp_path, monkeypatch):
    create_accounts(session)
    frame = make_current_frame()
    publish_real_frame(session, frame)
    with (
        use_smtp_server(tmp_path, monkeypatch) as smtp_server,
        run_server_with_sign_in(home, ADMIN) as base_url,
        open_browser(base_url) as driver,
    ):
        page = driver.page
        driver.sign_in_as(ANA)
        driver.click_menu_item("Students")
        driver.click_button("Start a campaign")
        driver.expect_text("A campaign for 120 students")
        page.get_by_role("textbox", name="Name").fill(SPECIAL_CHARACTERS)
        page.get_by_role("textbox", name="Subject").fill("Your risk")
        page.get_by_text("draw a lottery").click()
        driver.expect_text("The other 60 are the control group")
        driver.click_button("Draw the lottery and start")
        driver.expect_text("must not mention a score or a risk")
        page.get_by_role("link", name="Back to Students").click()
        driver.click_button("Start a campaign")
        driver.expect_text("The other 60 are the control group")
        expect(page.get_by_role("textbox", name="Name")).to_have_value(SPECIAL_CHARACTERS)
        page.get_by_role("textbox", name="Subject").fill("Coffee, {name}?")
        driver.click_button("Draw the lottery and start")
        driver.expect_text("Responded: 0 of 60 students in your caseload")

        page.get_by_role("tab", name="Message").click()
        driver.expect_text(f"Reply-To: {ANA}")
        expect(page.get_by_role("button", name="Send")).to_be_disabled()
        page.get_by_text("it should go to 60 students").click()
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        treated = frame[frame["student_id"].isin(get_arm_ids(session, 1, "treatment"))]
        reject_recipient(smtp_server, treated["email"].iloc[0])
        driver.click_button("Send")
        driver.expect_text("Queued for sending: 60 messages")
        wait_for_delivery(session)
        page.get_by_role("tab", name="Students").click()
        driver.expect_text("59 sent, 1 failed")
        # The server also sends the advisors' digests.
        messages = [message for message in smtp_server.messages if message["To"] not in (ANA, BEN)]
        assert sorted(message["To"] for message in messages) == sorted(treated["email"].iloc[1:])
        assert {message["Reply-To"] for message in messages} == {ANA}

        page.get_by_test_id("stPopoverButton").filter(has_text="Log one contact for all").click()
        driver.click_button("Log for all")
        driver.expect_text("Contact logged for 59 students")
        page.get_by_role("button", name="Log contact").first.click()
        page.get_by_role("dialog").get_by_role("radio", name="Meeting booked").click()
        driver.click_button("Save")
        driver.expect_text("Responded: 1 of 60")
        page.get_by_role("tab", name="Did it help?").click()
        driver.expect_text("Too early: outcomes are known for 0 of 120")

        has_left = np.random.default_rng(0).random(300) < np.where(frame.index.isin(treated.index), 0.1, 0.6)
        sources = make_source_tables(frame.assign(outcome=np.where(has_left, "Left", "Stayed")))
        layout = get_real_model().card.layout
        add_cohort(session, "Outcomes", sources, layout, build_labels(build_cohort(sources, layout)))
        page.reload()
        page.get_by_role("tab", name="Did it help?").click()
        driver.expect_text("The campaign helped")
