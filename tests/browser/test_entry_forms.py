"""Typed text, filters and exports across validation errors, stray input, a second tab and a server restart."""

import io
from datetime import date

import pandas as pd
import pytest
import workspace_factories
from browser.page_driver import open_browser, run_server, run_server_with_sign_in
from playwright.sync_api import expect
from ports import find_free_port

from core.outreach.contact_log import ContactEntry
from core.workspace.repositories.contact_log import list_entries, log_entry

pytestmark = pytest.mark.usefixtures("chromium")

NOTE = "Spoke for an hour about fees"


def get_field(driver, label):
    return driver.page.get_by_role("dialog").get_by_role("textbox", name=label)


def expect_save_error(driver, message):
    driver.click_button("Save")
    expect(driver.page.get_by_role("dialog").get_by_text(message)).to_be_visible()
    driver.wait_until_idle()


def read_export(driver):
    return pd.read_csv(io.BytesIO(driver.download_file("Export CSV")), dtype=str)


def test_contact_form_survives_stray_input_errors_and_restart(session, home):
    workspace_factories.publish_frame(session)
    student, port = workspace_factories.list_students(session)[0], find_free_port()
    with open_browser(f"http://127.0.0.1:{port}") as driver:
        page, dialog = driver.page, driver.page.get_by_role("dialog")
        with run_server(home, port=port):
            driver.open_path("students")
            driver.expect_text("to contact first")
            driver.click_menu_item("This week")
            page.get_by_role("button", name="Log contact").first.click()
            get_field(driver, "Note").fill("Discarded")
            driver.click_button("Cancel")
            expect(dialog).to_have_count(0)
            page.get_by_role("button", name="Log contact").first.click()
            expect(get_field(driver, "Note")).to_have_value("")
            dialog.get_by_role("radio", name="Phone").click()
            dialog.get_by_role("radio", name="Reached").click()
            get_field(driver, "Another office").fill("Chaplaincy")
            get_field(driver, "Note").fill(NOTE)
            page.mouse.click(20, 400)
            page.keyboard.press("Escape")
            page.go_back()
            page.get_by_text("to contact first").wait_for()
            page.go_forward()
            page.get_by_text("to contact this week").wait_for()
            driver.wait_until_idle()
            for text, message in (
                ("2027-0", "not a complete"),
                (str(workspace_factories.get_past_date(-1800)), "over 180 days"),
            ):
                get_field(driver, "Follow up on").fill(text)
                expect_save_error(driver, message)
                expect(get_field(driver, "Follow up on")).to_have_value(text)
            assert list_entries(session) == []
            get_field(driver, "Follow up on").fill("2 weeks")
            get_field(driver, "Note").fill(f"{NOTE}, and housing")
        expect(dialog.get_by_role("button", name="Save")).to_be_disabled()
        with run_server(home, port=port):
            expect(dialog.get_by_role("button", name="Save")).to_be_enabled()
            dialog.get_by_role("button", name="Save").dblclick()
            driver.expect_text("19 students to contact this week")
            expect(dialog).to_have_count(0)
    expected = ContactEntry(
        "contact",
        date.today(),
        "Phone",
        "Reached",
        "Chaplaincy",
        f"{NOTE}, and housing",
        workspace_factories.get_past_date(-14),
    )
    assert [(history.student_key, history.entry) for history in list_entries(session)] == [
        (student.student_key, expected)
    ]


def test_second_tab_sees_concurrent_amendment_and_keeps_its_text(session, home):
    workspace_factories.publish_frame(session)
    workspace_factories.log_contact(session, workspace_factories.list_students(session)[0], "Original")
    with run_server(home) as base_url, open_browser(base_url) as driver:
        first, second = driver.open_new_context(), driver.open_new_context()
        for tab, note in ((first, "First tab"), (second, "Second tab")):
            tab.open_path("contacts")
            tab.click_button("Amend")
            get_field(tab, "Note").fill(note)
        first.click_button("Save")
        first.expect_text("Contact amended")
        expect_save_error(second, "amended this entry while you were editing")
        expect(second.page.get_by_role("dialog").get_by_text("First tab")).to_be_visible()
        expect(get_field(second, "Note")).to_have_value("Second tab")
        assert list_entries(session)[0].entry.note == "First tab"
        second.click_button("Replace that version with mine")
        second.expect_text("Contact amended")
    assert [revision.entry.note for revision in list_entries(session)[0].revisions] == [
        "Original",
        "First tab",
        "Second tab",
    ]


def test_exports_filters_and_copied_text_match_the_screen(session, home):
    name = "a@b.example www.b.example http://b.example :smile: :material_home: :streamlit: -> -- <= 10:30 ::x{y}"
    frame = workspace_factories.make_current_frame()
    frame.loc[0, "name"] = name
    list_id = workspace_factories.publish_frame(session, frame).list_id
    (student,) = workspace_factories.list_students(session, search="smile")
    workspace_factories.log_contact(session, student)
    log_entry(
        session,
        student.student_key,
        ContactEntry("snooze", date.today(), due_date=workspace_factories.get_past_date(-3)),
        "token",
    )
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page = driver.page
        driver.open_path(f"student?list={list_id}&row={student.row}")
        driver.expect_text("Printable record")
        title = page.get_by_role("heading", level=1)
        assert title.inner_text().startswith(f"{name}: ") and title.locator("a, img, [role=img]").count() == 0
        assert student.contact in page.get_by_test_id("stMain").inner_text()

        driver.click_menu_item("Contact log")
        driver.expect_text("Contacts logged")
        assert name in page.get_by_test_id("stPageLink").filter(has_text="person").first.inner_text()
        page.get_by_test_id("stButtonGroup").get_by_text("Snooze").click()
        assert list(read_export(driver)["kind"]) == ["snooze"]

        driver.click_menu_item("Audit log")
        page.get_by_role("textbox", name="About the student").fill(student.student_id)
        assert set(read_export(driver)["student"]) == {student.student_id}

        driver.click_menu_item("Students")
        driver.expect_text("300 shown")
        page.get_by_role("textbox", name="Search").fill("cypupil")
        assert len(read_export(driver)) == 60
        driver.choose_option("Theme", "Finance")
        driver.choose_option(
            "Programme", workspace_factories.list_students(session, search="cypupil", themes=("finance",))[0].programme
        )
        caption = page.get_by_text("shown, highest risk first").inner_text()
        for go_back in (
            page.go_back,
            lambda: driver.click_menu_item("Students"),
            page.get_by_text("All students").click,
        ):
            page.get_by_test_id("stMain").get_by_role("link", name="Cypupil").first.click()
            driver.expect_text("Printable record")
            go_back()
            driver.expect_text("to contact first")
            expect(page.get_by_text("shown, highest risk first")).to_have_text(caption)


def test_contact_form_keeps_text_after_sign_out_in_another_tab(session, home):
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session)
    with run_server_with_sign_in(home, workspace_factories.ADMIN) as base_url, open_browser(base_url) as driver:
        advisor = driver.open_new_context()
        advisor.sign_in_as(workspace_factories.ANA)
        advisor.page.get_by_role("button", name="Log contact").first.click()
        advisor.page.get_by_role("radio", name="Reached").click()
        get_field(advisor, "Note").fill(NOTE)
        other_tab = advisor.open_new_tab()
        other_tab.open_path("week")
        other_tab.click_button("Sign out")
        other_tab.page.wait_for_url(lambda url: not url.startswith(base_url))
        expect_save_error(advisor, "Copy anything unsaved")
        expect(get_field(advisor, "Note")).to_have_value(NOTE)
    assert list_entries(session) == []
