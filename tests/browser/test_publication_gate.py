"""A partial export is refused on the Publish screen until its finding is accepted."""

import pytest
from browser.page_driver import open_browser, run_server
from factories import make_source_tables
from playwright.sync_api import expect
from workspace_factories import make_current_frame, publish_frame

from core.workflows.datasets.draft import CohortDraft
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.publications import get_current_publication

pytestmark = pytest.mark.usefixtures("chromium")


def test_analyst_accepts_each_blocking_finding_before_publishing(session, home):
    first = publish_frame(session)
    partial_export = make_source_tables(make_current_frame()[:100].assign(advisor=["Ana A."] * 10 + [""] * 90))
    CohortDraft.from_upload(partial_export).save(session, "One faculty")
    with run_server(home) as base_url, open_browser(base_url) as driver:
        publish_button = driver.page.get_by_role("button", name="Publish to advisors")

        def toggle_acceptance(code):
            driver.page.get_by_test_id("stCheckbox").filter(has_text=code).locator("label").click()
            driver.wait_until_idle()

        driver.open_path("publish")
        driver.click_button("Score and review")
        driver.expect_text("200 of the 300 students on the previous list have vanished")
        expect(publish_button).to_be_disabled()
        toggle_acceptance("students-vanished")
        expect(publish_button).to_be_disabled()

        driver.click_menu_item("This week")
        driver.expect_text("to contact this week")
        expect(driver.page.get_by_text("Published despite")).to_have_count(0)
        assert get_current_publication(session) == first

        driver.click_menu_item("Publish")
        driver.expect_text("have vanished")
        toggle_acceptance("advisors-missing")
        expect(publish_button).to_be_disabled()
        toggle_acceptance("students-vanished")
        publish_button.click()
        driver.expect_text("List 2 is published")
        assert len(read_audit_log(session, actions=("accepted",))) == 2

        for page_title, heading in (
            ("This week", "to contact this week"),
            ("Students", "to contact first, of 100"),
            ("Overview", "of 100 students are at high risk"),
        ):
            driver.click_menu_item(page_title)
            driver.expect_text(heading)
            expect(driver.page.get_by_text("Published despite this finding")).to_have_count(2)
