"""The E-mail page, and the server's own delivery."""

import re

from browser.page_driver import open_browser, run_server
from mail_factories import enqueue_mail
from playwright.sync_api import expect
from smtp_server import PASSWORD, run_smtp_server


def test_server_delivers_outbox_and_page_manages_failures(chromium, session, home, tmp_path):
    enqueue_mail(session, "unknown@example.edu", "a@example.edu", "invalid")
    with run_smtp_server(tmp_path) as server:
        server.replies["RCPT"] = ["550 No such user"]
        with run_server(home, **server.environment) as base_url, open_browser(base_url) as driver:
            assert server.received_event.wait(60)
            driver.open_path("mail")
            driver.expect_text("E-mail is on")
            driver.page.get_by_label("Send a test message to").fill("me@example.edu")
            driver.click_button("Send test message")
            driver.expect_text(re.compile("(Sent|Queued) a test message to me@example.edu"))
            assert PASSWORD not in driver.page.content()
            expect(driver.page.get_by_role("button", name="Retry 2 failed")).to_be_visible()
            driver.click_button("Retry 2 failed")
            driver.expect_text("2 messages will be retried")
    assert server.recipients.count("a@example.edu") == 1
