"""The Sources page, and the server's own schedule."""

from browser.page_driver import open_browser, run_server
from factories import get_simulated_training
from playwright.sync_api import expect
from refresh_factories import STUDENTS_QUERY, advance_refresh_time, configure_sqlite_source, write_table
from workspace_factories import make_current_frame

from core.workspace.repositories.models import add_model
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.refresh.plans import list_plans
from core.workspace.repositories.refresh.runs import list_runs


def test_administrator_sets_up_refresh_and_accepts_blocked_run(chromium, session, home, tmp_path, monkeypatch):
    url = configure_sqlite_source(tmp_path, monkeypatch)
    write_table(url, make_current_frame())
    add_model(session, "Retention", get_simulated_training().model)
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page = driver.page
        driver.open_path("sources")
        driver.expect_text("No list refreshes itself yet")
        page.get_by_role("textbox", name="Name").fill("students")
        page.get_by_role("textbox", name="Query").fill("SELECT missing FROM students")
        driver.click_button("Preview")
        driver.expect_text("no such column")
        page.get_by_role("textbox", name="Query").fill(STUDENTS_QUERY)
        driver.click_button("Preview")
        driver.expect_text("The first 20 rows")
        driver.click_button("Save source")
        driver.expect_text("Saved the source students")
        driver.click_button("Save refresh")
        driver.expect_text("Runs every Monday at 05:00")
        driver.click_button("Run now")
        driver.expect_text("Published list 1")
        assert "sis.db" not in page.content()

        driver.click_menu_item("Upload and check")
        page.get_by_text("Use a saved source").click()
        driver.click_button("Read the source")
        driver.expect_text("students.sql has 300 students")

        write_table(url, make_current_frame().iloc[:150])
        advance_refresh_time(session, 8)
        driver.click_menu_item("This week")
        driver.expect_text("This list is overdue")
        for _ in range(600):
            run = list_runs(session, list_plans(session)[0].id)[0]
            if run.needs_review:
                break
            page.wait_for_timeout(200)
        assert run.started_by == "scheduler"
        driver.click_menu_item("Sources")
        driver.expect_text("150 of the 300 students")
        expect(page.get_by_role("button", name="Run now")).to_be_enabled()
        expect(page.get_by_role("button", name="Publish to advisors")).to_be_disabled()
        page.get_by_text("and publish despite it").click()
        driver.click_button("Publish to advisors")
        driver.expect_text("Accepted and published by local user")
    assert get_current_publication(session).student_count == 150
