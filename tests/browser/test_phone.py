"""An advisor's screens at a phone's width, down to a student's record."""

import pytest
from browser.page_driver import open_browser, run_server
from factories import get_simulated_dataset
from playwright.sync_api import expect
from workspace_factories import SPECIAL_CHARACTERS, list_students, log_contact, make_current_frame, publish_frame

from core.outreach.referrals import ReferralStatus
from core.workspace.repositories.referrals.advisors import list_student_referrals
from core.workspace.repositories.referrals.inbox import add_reply

pytestmark = pytest.mark.usefixtures("chromium")
PHONE_VIEWPORT = {"width": 390, "height": 844}


def open_through_menu(driver, title, expected_text):
    sidebar = driver.page.get_by_test_id("stSidebar")
    driver.page.get_by_test_id("stExpandSidebarButton").click()
    sidebar.get_by_role("link", name=title).click()
    driver.expect_text(expected_text)
    expect(sidebar).to_have_attribute("data-collapsed", "true")


def test_advising_screens_fit_phone_and_show_record(session, home):
    frame, records = make_current_frame(), get_simulated_dataset().records
    records = records[records["student_id"].isin(frame["student_id"])].copy()
    records.loc[records.drop_duplicates("student_id").index, "course"] = SPECIAL_CHARACTERS
    publish_frame(session, frame, age_days=7)
    publish_frame(session, frame, records=[records])
    student = list_students(session)[0]
    log_contact(session, student, referral="Financial Aid")
    (referral,) = list_student_referrals(session, student.student_key)
    add_reply(session, referral.id, ReferralStatus.DONE, "Fees deferred")
    with run_server(home) as base_url, open_browser(base_url, has_touch=True) as driver:
        main = driver.page.get_by_test_id("stMain")
        driver.page.set_viewport_size(PHONE_VIEWPORT)
        driver.open_path("students")
        driver.expect_text("to contact first")
        open_through_menu(driver, "This week", "to contact this week")
        assert main.get_by_role("heading", level=1).bounding_box()["width"] > 0.85 * PHONE_VIEWPORT["width"]
        open_through_menu(driver, "Students", "to contact first")
        expect(main.get_by_text("Top reasons")).to_be_hidden()

        main.get_by_role("link", name=student.name).click()
        for event_text in ("when first listed", "Email, reached", "Referral to Financial Aid", "Fees deferred"):
            driver.expect_text(event_text)
        driver.expect_text(f"{frame['term1_gpa'][student.row]:g} (programme: ")
        expect(main.get_by_role("cell").filter(has_text=SPECIAL_CHARACTERS)).to_be_visible()
        assert main.evaluate("element => element.scrollWidth <= element.clientWidth")
