"""Correcting a layout, withdrawing and republishing lists, and deleting a cohort."""

import re

import pytest
import workspace_factories
from browser.page_driver import open_browser, run_server
from factories import make_source_tables
from playwright.sync_api import expect
from result_factories import change_advisor_column, make_two_advisor_frame

from core.workflows.datasets.draft import CohortDraft
from core.workspace.repositories.publications import get_current_publication

pytestmark = pytest.mark.usefixtures("chromium")


def expect_selection(driver, label, text):
    picker = driver.page.get_by_role("combobox", name=label)
    expect(picker).to_have_value(re.compile(re.escape(text)))
    driver.wait_until_idle()


def withdraw_current_list(driver):
    driver.page.get_by_role("button", name="Withdraw").first.click()
    driver.click_button("Withdraw this list")


def test_analyst_corrects_withdraws_republishes_and_deletes(session, home):
    workspace_factories.publish_frame(session, make_two_advisor_frame())
    CohortDraft.from_upload(make_source_tables(workspace_factories.make_current_frame().iloc[:200])).save(
        session, "Newer export"
    )
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page = driver.page
        driver.open_path("publish")
        expect_selection(driver, "Cohort", "2. Newer export")
        driver.click_button("Score and review")
        driver.expect_text("200 students:")

        driver.click_menu_item("Students")
        driver.expect_text("to contact first, of 300")
        expect(page.get_by_text("Advisors do not have this list")).to_have_count(0)
        driver.choose_option("Risk list", "List 2")
        driver.expect_text("Advisors do not have this list: it is not published")

        change_advisor_column(session)
        driver.click_menu_item("Cohorts")
        driver.expect_text("Out of date")
        page.get_by_role("button", name="Layout").last.click()
        driver.click_button("Save and go on to publish")
        driver.expect_text("List 1, which advisors have, is out of date")
        expect_selection(driver, "Cohort", "1. ")
        driver.click_button("Score and review")
        driver.expect_text("300 students:")
        driver.click_button("Publish to advisors")
        driver.expect_text("List 3 is published")
        assert {student.advisor for student in workspace_factories.list_students(session)} == {"Tess T."}

        driver.choose_option("Cohort", "2. Newer export")
        driver.expect_text("200 students:")
        page.get_by_test_id("stCheckbox").filter(has_text="students-vanished").locator("label").click()
        driver.wait_until_idle()
        driver.click_button("Publish to advisors")
        driver.expect_text("List 2 is published")
        driver.click_menu_item("Students")
        driver.expect_text("to contact first, of 200")
        driver.choose_option("Risk list", "List 3")
        driver.expect_text("Advisors do not have this list: a later list replaced it")

        driver.click_menu_item("Publish")
        driver.expect_text("300 students:")
        driver.click_button("Publish to advisors")
        driver.expect_text("List 4 is published")
        driver.expect_text("This is already published, as list 4")
        withdraw_current_list(driver)
        driver.expect_text("List 4 is withdrawn")
        driver.click_menu_item("Students")
        driver.expect_text("to contact first, of 200")
        driver.choose_option("Risk list", "List 4")
        driver.expect_text("Advisors do not have this list: it was withdrawn")

        driver.click_menu_item("Publish")
        driver.expect_text("Published lists")
        withdraw_current_list(driver)
        driver.expect_text("List 2 is withdrawn")
        driver.click_menu_item("Cohorts")
        driver.expect_text("Newer export")
        page.get_by_role("button", name="Delete").first.click()
        driver.click_button("Delete for good")
        expect(page.get_by_text("Newer export")).to_have_count(0)
        driver.click_menu_item("Publish")
        driver.expect_text(re.compile("list 2.*Withdrawn.*List deleted"))
        assert get_current_publication(session).list_id == 3
