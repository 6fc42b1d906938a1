"""Pages that stay open while the workspace changes, and forms with initial values."""

import pytest
import workspace_factories
from browser.page_driver import open_browser, run_server, run_server_with_sign_in
from factories import get_simulated_training
from playwright.sync_api import expect
from workspace_factories import ADMIN, ANA, ANALYST

from core.workspace.repositories.accounts import Account, list_accounts, remove_account, save_account
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.models import add_model, list_models, load_card

pytestmark = pytest.mark.usefixtures("chromium")


def test_open_page_rejects_actions_after_sign_out_or_account_removal(session, home):
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session)
    add_model(session, "Spare", get_simulated_training().model)
    with run_server_with_sign_in(home, ADMIN) as base_url, open_browser(base_url) as driver:
        delete_tab, sign_out_tab = driver.open_new_context(), driver.open_new_context()
        for browser in (delete_tab, sign_out_tab):
            browser.sign_in_as(ANALYST)
        stale_tab, export_tab, capacity_tab = (
            sign_out_tab.open_new_tab(),
            delete_tab.open_new_tab(),
            delete_tab.open_new_tab(),
        )
        stale_tab.open_path("students")
        stale_tab.expect_text("to contact first")
        sign_out_tab.click_button("Sign out")
        sign_out_tab.page.wait_for_url(lambda url: not url.startswith(base_url))
        stale_tab.click_menu_item("Performance")
        stale_tab.expect_text("Sign in with your institution's account")

        delete_tab.click_menu_item("Train or load")
        delete_tab.expect_text("Spare")
        capacity_tab.open_path("capacity")
        capacity_tab.expect_text("Make the top")
        export_tab.open_path("students")
        export_tab.choose_option("Model", "Model 1")
        export_tab.expect_text("to contact first")
        export_tab.open_export()
        remove_account(session, next(account.id for account in list_accounts(session) if account.email == ANALYST))
        delete_tab.page.get_by_role("button", name="Delete").first.click()
        for tab, button in ((delete_tab, "Delete for good"), (capacity_tab, "Make the top")):
            tab.click_button(button)
            tab.expect_text("has no account here")
        assert [load_card(session, model.id).capacity for model in list_models(session)] == [None, None]
        export_tab.click_button("Export CSV")
        expect(export_tab.page.get_by_text("Failed to generate")).to_be_visible()
        assert read_audit_log(session, actions=("exported",)).empty


def test_forms_clear_follow_up_referral_and_capacity(session, home):
    workspace_factories.publish_frame(session)
    workspace_factories.log_contact(
        session,
        workspace_factories.list_students(session)[0],
        due_date=workspace_factories.get_past_date(-3),
        referral="Library",
    )
    save_account(session, Account(ANA, roles=["advisor"], capacity=600))
    with run_server(home) as base_url, open_browser(base_url) as driver:
        dialog = driver.page.get_by_role("dialog")
        driver.open_path("contacts")
        driver.click_button("Amend")
        driver.click_button("Save")
        driver.expect_text("Contact amended")
        entry = list_entries(session)[0].entry
        assert (entry.due_date, entry.referral) == (workspace_factories.get_past_date(-3), "Library")
        driver.click_button("Amend")
        dialog.get_by_role("textbox", name="Follow up on").clear()
        dialog.get_by_role("textbox", name="Another office").clear()
        driver.click_button("Save")
        expect(dialog).to_have_count(0)
        entry = list_entries(session)[0].entry
        assert (entry.due_date, entry.referral) == (None, "")

        driver.click_menu_item("People")
        driver.click_button("Change")
        expect(dialog.get_by_role("spinbutton")).to_have_value("600")
        driver.page.keyboard.press("Escape")
        expect(dialog).to_have_count(0)
        driver.click_button("Change")
        capacity = dialog.get_by_role("spinbutton", name="Students a week")
        expect(capacity).to_have_value("600")
        capacity.fill("")
        capacity.blur()
        driver.click_button("Save")
        driver.expect_text("is saved")
        assert list_accounts(session)[0].capacity is None
