"""Export, erasure and the audit log apply to the identifier in the input, with or without Enter."""

import json

import pytest
import workspace_factories
from browser.page_driver import open_browser, run_server
from playwright.sync_api import expect

from core.workspace.repositories.students.erasure import find_student

pytestmark = pytest.mark.usefixtures("chromium")


def test_export_and_erasure_follow_a_changed_identifier(session, home):
    workspace_factories.publish_frame(session, workspace_factories.make_current_frame()[:30])
    first, second = workspace_factories.list_students(session)[:2]
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page = driver.page
        driver.open_path("privacy")
        identifier_input = page.get_by_role("textbox", name="Student id")
        identifier_input.fill(first.student_id)
        page.keyboard.press("Enter")
        driver.expect_text(first.name)
        expect(page.get_by_role("button", name="Export everything")).to_have_count(0)
        for student in (second, first):
            identifier_input.fill(student.contact)
            page.get_by_test_id("stPopoverButton").click()
            expect(page.get_by_text(f"One JSON file about {student.name}")).to_be_visible()
            assert json.loads(driver.download_file("Export everything"))["name"] == student.name
            page.keyboard.press("Escape")
            driver.wait_until_idle()

        erase_button = page.get_by_role("button", name="Erase for good")
        page.get_by_text("I understand").click()
        expect(erase_button).to_be_enabled()
        identifier_input.fill(second.student_id)
        erase_button.click(force=True)
        driver.expect_text(second.name)
        expect(erase_button).to_be_disabled()
        assert len(workspace_factories.list_students(session)) == 30
        page.get_by_text("I understand").click()
        erase_button.click()
        driver.expect_text("Erased, with their places")
        assert find_student(session, first.student_id) and not find_student(session, second.student_id)

        driver.click_menu_item("Audit log")
        page.get_by_role("textbox", name="About the student").fill(first.contact)
        page.keyboard.press("Enter")
        driver.expect_text("The latest 1 lines")
