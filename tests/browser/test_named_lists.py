"""A course's list is published beside the university's, and its students reach their advisor's one queue."""

import pytest
from browser.page_driver import open_browser, run_server_with_sign_in
from factories import make_source_tables
from playwright.sync_api import expect
from workspace_factories import ADMIN, ANA, create_accounts, make_current_frame, publish_frame, set_high_risk_values

from core.workflows.datasets.draft import CohortDraft

pytestmark = pytest.mark.usefixtures("chromium")
COURSE = "BIO *101* [a]"


def test_advisor_gets_one_queue_from_two_lists(session, home):
    create_accounts(session)
    publish_frame(session)
    course_frame = set_high_risk_values(make_current_frame()[:40], [0, 2]).drop(columns="advisor")
    CohortDraft.from_upload(make_source_tables(course_frame)).save(session, "Biology")
    with run_server_with_sign_in(home, ADMIN) as base_url, open_browser(base_url) as driver:
        driver.sign_in_as(ADMIN)
        driver.open_path("publish")
        driver.click_button("Score and review")
        driver.expect_text("have vanished")
        driver.choose_option("List name", COURSE)
        driver.expect_text("This is the first list")
        driver.click_button("Publish to advisors")
        driver.expect_text("Advisors have 2 lists")
        driver.expect_text(f"list 2 ({COURSE})")
        driver.click_menu_item("Overview")
        driver.expect_text("of 300 students are at high risk")
        driver.expect_text("Advisors are working from 2 lists")

        advisor = driver.open_new_context()
        advisor.sign_in_as(ANA)
        advisor.expect_text("From a caseload of 120")
        advisor.expect_text(f"List: {COURSE}")
        advisor.expect_text("List: Main")
        student_link = advisor.page.get_by_role("link", name="Anapupil n000")
        expect(student_link).to_have_count(1)
        student_link.click()
        advisor.expect_text(f"{COURSE}:")
        advisor.page.get_by_role("link", name="Main:").click()
        expect(advisor.page.get_by_role("link", name=f"{COURSE}:")).to_be_visible()
        advisor.click_menu_item("Students")
        advisor.expect_text("to contact first, of 120")
        advisor.choose_option("Current list", COURSE)
        advisor.expect_text("to contact first, of 16")

        driver.click_menu_item("Publish")
        driver.expect_text("Published lists")
        driver.page.get_by_test_id("stPopoverButton").filter(has_text="End").first.click()
        driver.click_button("End this list")
        driver.expect_text("List 2 has ended")
        advisor.click_menu_item("This week")
        advisor.expect_text("From a caseload of 120 on the list of")
        expect(advisor.page.get_by_text(COURSE)).to_have_count(0)
