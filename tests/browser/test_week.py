"""The single-user dashboard, from a published list to a logged contact, and the related pages."""

import io
import tomllib

import pandas as pd
import pytest
import workspace_factories
from axe_playwright_python.sync_playwright import Axe
from browser.page_driver import open_browser, run_server
from factories import get_simulated_dataset, make_source_tables
from playwright.sync_api import expect
from workspace_factories import SPECIAL_CHARACTERS

from core.workflows.datasets.draft import CohortDraft
from core.workspace.repositories.accounts import list_accounts
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.publications import list_active_publications

pytestmark = pytest.mark.usefixtures("chromium")


def get_main_text(driver):
    return driver.page.get_by_test_id("stMain").inner_text()


def focus_with_tab_key(driver, text):
    for _ in range(80):
        driver.page.keyboard.press("Tab")
        active_element = "document.activeElement"
        if text in driver.page.evaluate(
            f"{active_element}.getAttribute('aria-label') || {active_element}.innerText.slice(0, 40)"
        ):
            return
    pytest.fail(f"the keyboard never reached '{text}'")


def test_advising_workflow_with_mouse_and_keyboard(session, home):
    frame = workspace_factories.make_current_frame()
    workspace_factories.publish_frame(session, frame, age_days=7)
    first, second, third = workspace_factories.list_students(session)[:3]
    frame.loc[first.row, "name"] = SPECIAL_CHARACTERS
    workspace_factories.publish_frame(session, frame)
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page, dialog = driver.page, driver.page.get_by_role("dialog")
        driver.open_path()
        # Four clicks: the menu, Log contact, the result and Save.
        driver.click_menu_item("This week")
        driver.expect_text("20 students to contact this week")
        assert SPECIAL_CHARACTERS in get_main_text(driver)
        page.get_by_role("button", name="Log contact").first.click()
        dialog.get_by_role("radio", name="Reached").click()
        dialog.get_by_role("textbox", name="Note").fill(SPECIAL_CHARACTERS)
        # While the form is open, a list is published with a different first student and every row index changed.
        workspace_factories.publish_frame(
            session,
            workspace_factories.set_high_risk_values(frame, range(20)).iloc[::-1],
            records=[get_simulated_dataset().records],
        )
        # Its records raise alerts, which add rows to the queue.
        driver.click_button("Save")
        driver.expect_text("1 of 20 contacted since Monday")
        assert [(history.student_key, history.entry.note) for history in list_entries(session)] == [
            (first.student_key, SPECIAL_CHARACTERS)
        ]

        queue_rows = workspace_factories.get_weekly_queue(session).rows
        next_student = queue_rows[0].student
        assert first.student_key not in [row.student.student_key for row in queue_rows]
        page.reload()
        driver.expect_text(f"{len(queue_rows)} students to contact this week")
        focus_with_tab_key(driver, "Log contact")
        page.keyboard.press("Enter")
        expect(dialog.get_by_role("radio", name="Reached")).to_be_visible()
        driver.wait_until_idle()
        focus_with_tab_key(driver, "Reached")
        page.keyboard.press("Space")
        focus_with_tab_key(driver, "Note")
        page.keyboard.type("By keyboard")
        focus_with_tab_key(driver, "Save")
        page.keyboard.press("Enter")
        driver.expect_text("2 of 20 contacted since Monday")
        assert (list_entries(session)[0].student_key, list_entries(session)[0].entry.note) == (
            next_student.student_key,
            "By keyboard",
        )

        driver.click_menu_item("Students")
        page.get_by_role("textbox", name="Search").fill(first.student_id)
        page.keyboard.press("Enter")
        driver.expect_text("1 shown")
        page.get_by_role("link", name="=1+1").click()
        driver.expect_text("What changed")
        # As the title, in the log, and in the message.
        assert (
            get_main_text(driver).count(SPECIAL_CHARACTERS) == 3
            and page.get_by_test_id("stMain").locator("img").count() == 0
        )
        mailto_url = page.get_by_role("link", name="Open in mail").get_attribute("href")
        assert mailto_url.startswith(f"mailto:{first.contact}?") and "risk" not in mailto_url.lower()
        assert b"What counted most" in driver.download_file("Printable record")
        driver.click_button("Amend")
        dialog.get_by_role("textbox", name="Note").fill("Corrected")
        driver.click_button("Save")
        driver.expect_text("Amended by local user")
        driver.click_button("Disagree")
        dialog.get_by_role("radio", name="Low").click()
        dialog.get_by_role("button", name="Save").click()
        expect(dialog.get_by_text("say why")).to_be_visible()
        dialog.get_by_role("textbox", name="Why").fill("Fees were paid")
        driver.click_button("Save")
        driver.expect_text("Disagreement saved")
        page.get_by_role("tab", name="What if").click()
        page.get_by_role("spinbutton", name="Attendance").fill("99")
        page.keyboard.press("Enter")
        driver.expect_text("So changed, the model would say")
        page.get_by_role("tab", name="Next courses").click()
        driver.expect_text("expected grade")
        page.get_by_role("combobox", name="A course that they are thinking of").click()
        page.get_by_role("option").first.click()
        driver.expect_text("students with grades like theirs")

        driver.open_path(f"student?list=1&row={second.row}")
        driver.expect_text(second.name)
        driver.click_button("Snooze")
        driver.click_button("Save")
        driver.expect_text("Snoozed until")
        queued_names = [
            queue_row.student.name
            for queue_row in workspace_factories.get_weekly_queue(session, extra_capacity=100).rows
        ]
        assert second.name not in queued_names and third.name in queued_names
        driver.click_menu_item("Contact log")
        driver.expect_text("Contacts logged: 2")
        log = pd.read_excel(io.BytesIO(driver.download_file("Export Excel")), engine="calamine", dtype=object)
        assert {"Corrected", SPECIAL_CHARACTERS} <= set(log["note"]) and first.student_id in set(log["student_id"])


def test_settings_publishing_withdrawing_and_erasing(session, home):
    workspace_factories.publish_frame(session, age_days=7)
    CohortDraft.from_upload(make_source_tables(workspace_factories.make_current_frame().iloc[10:])).save(
        session, "Next week"
    )
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page = driver.page
        driver.open_path("playbook")
        message = page.get_by_role("textbox", name="Message to the student").first
        message.fill("You are at risk")
        message.blur()
        driver.expect_text("must not mention a score or a risk")
        message.fill("Come and see {office}")
        message.blur()
        driver.expect_text("Come and see Learning Centre")
        page.get_by_role("tab", name="Bands").click()
        page.get_by_text("Top share of the list").click()
        driver.expect_text("Preview: 30")
        driver.click_button("Save")
        driver.expect_text("The playbook is saved")
        page.get_by_role("tab", name="As a file").click()
        exported = tomllib.loads(driver.download_file("Export TOML").decode())
        assert exported["rule"] == {"by": "percent", "high": 10, "medium": 20}

        driver.click_menu_item("People")
        driver.click_button("Add a person")
        page.get_by_role("textbox", name="Sign-in address").fill(workspace_factories.ANA)
        page.get_by_role("dialog").get_by_text("Advisor", exact=True).click()
        page.get_by_role("combobox", name="Their name in the advisor column").click()
        page.get_by_role("option", name="Ana A.").click()
        page.keyboard.press("Tab")
        driver.click_button("Save")
        driver.expect_text("People who can sign in: 1")
        assert list_accounts(session)[0].advisors == ["Ana A."]

        driver.click_menu_item("Publish")
        driver.click_button("Score and review")
        driver.expect_text("290 students: 29 High, 58 Medium, 203 Low.")
        driver.expect_text("10 no longer listed")
        driver.click_button("Publish to advisors")
        driver.expect_text("Advisors see it now")
        assert len(list_active_publications(session)) == 2
        page.get_by_role("button", name="Withdraw").first.click()
        driver.click_button("Withdraw this list")
        driver.expect_text("List 2 is withdrawn")

        student = workspace_factories.list_students(session)[0]
        driver.click_menu_item("Export or erase")
        page.get_by_role("textbox", name="Student id").fill(student.student_id)
        page.keyboard.press("Enter")
        page.get_by_test_id("stPopoverButton").click()
        assert student.name.encode() in driver.download_file("Export everything")
        page.keyboard.press("Escape")
        page.get_by_text("I understand").click()
        driver.wait_until_idle()
        driver.click_button("Erase for good")
        driver.expect_text("Erased, with their places")
        assert workspace_factories.list_students(session, search=student.name) == []
        driver.click_menu_item("Train or load")
        driver.expect_text("Train or load a model")
        assert driver.download_file("Download") == workspace_factories.get_model_file().data
        driver.click_menu_item("Audit log")
        driver.expect_text("lines that match")
        audit_events = pd.read_csv(io.BytesIO(driver.download_file("Export CSV")))
        assert "Model 1" in set(audit_events["what"])
        assert {"uploaded", "scored", "published", "withdrew", "exported", "erased"} <= set(audit_events["action"])


def find_serious_violations(driver, selector="[data-testid=stMain]"):
    """Return axe's serious and critical violations within `selector`.

    The default excludes Streamlit's menu and frame.
    """
    driver.wait_until_idle()
    driver.page.wait_for_function("document.getAnimations().length == 0")
    violations = Axe().run(driver.page, selector).response["violations"]
    serious_violations = (violation for violation in violations if violation["impact"] in ("serious", "critical"))
    return [
        (driver.page.url, violation["id"], node["html"], node["failureSummary"])
        for violation in serious_violations
        for node in violation["nodes"]
    ]


def test_pages_have_no_serious_axe_violations_in_either_theme(session, home):
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session, age_days=7)
    student = workspace_factories.list_students(session)[0]
    workspace_factories.log_contact(
        session, student, "A note", age_days=7, due_date=workspace_factories.get_past_date(0)
    )
    workspace_factories.publish_frame(
        session, workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), range(5))
    )
    violations = []
    with run_server(home) as base_url, open_browser(base_url) as driver:
        for scheme in ("light", "dark"):
            driver.page.emulate_media(color_scheme=scheme)
            driver.open_path(f"student?list=1&row={student.row}")
            driver.expect_text("What changed")
            violations += find_serious_violations(driver)
            driver.click_button("Log contact")
            expect(driver.page.get_by_role("radio", name="Reached")).to_be_visible()
            violations += find_serious_violations(driver, "[role=dialog]")
            driver.click_button("Cancel")
            for page_title, text in (
                ("This week", "to contact this week"),
                ("Students", "to contact first"),
                ("Contact log", "Contacts logged"),
                ("Overview", "Can I trust it?"),
                ("Publish", "Published lists"),
                ("Playbook and bands", "Hello Sam Lee"),
                ("People", "who can sign in"),
                ("Audit log", "lines that match"),
            ):
                driver.click_menu_item(page_title)
                driver.expect_text(text)
                violations += find_serious_violations(driver)
    assert not violations, "\n".join(sorted(set(map(str, violations))))
