"""The accounts page, for administrators: sign-in addresses, roles, caseloads, courses and offices."""

import uuid
from collections.abc import Sequence

import pandas as pd
import streamlit as st

from core.errors import format_names
from core.ingestion.readers.dispatch import InputFile
from core.server.oidc import allows_usernames
from core.workflows.administration.account_import import import_accounts
from core.workflows.administration.accounts import remove_account, reset_sign_ins, save_account
from core.workspace.permissions import ROLE_PERMISSIONS
from core.workspace.repositories.accounts import Account, list_accounts
from core.workspace.repositories.alerts.instructors import list_courses
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import CaseloadNames, get_caseload_names, list_current_publications
from core.workspace.repositories.risk_lists.reader import get_latest_list
from pages.components.common.messages import display_errors, escape_markdown, rerun_with_confirmation, show_confirmation
from pages.components.common.session import get_session
from pages.components.common.widgets import prefill_widget, show_table

ROLES_HELP = (
    "An advisor sees their own students. An analyst uploads, trains and publishes, and sees every student but no "
    "notes. Leadership sees totals and no student. An instructor sees their courses' rosters, and an office its "
    "referrals, with no risk and no notes. An administrator can do everything. A second role never shows an advisor "
    "other advisors' notes, unless it is Administrator."
)


def select_names(label: str, options: Sequence[str], default: Sequence[str]) -> list[str]:
    return st.multiselect(
        label, sorted({*options, *default}), list(default), accept_new_options=True, placeholder="None"
    )


def show_account_form(account: Account, caseload_names: CaseloadNames, token: str) -> None:
    with st.form(f"account-{token}", border=False, enter_to_submit=False):
        with st.container(horizontal=True):
            email = st.text_input("Sign-in address", account.email, disabled=account.is_linked)
            name = st.text_input("Name", account.name)
        roles = st.pills(
            "Roles",
            list(ROLE_PERMISSIONS),
            selection_mode="multi",
            default=list(account.roles),
            format_func=str.capitalize,
        )
        st.caption(ROLES_HELP)
        advisors = select_names("Their name in the advisor column", caseload_names.advisors, account.advisors)
        programmes = select_names(
            "Programmes, for students whose advisor has no account", caseload_names.programmes, account.programmes
        )
        with st.container(horizontal=True):
            courses = select_names("An instructor's courses", list_courses(get_session()), account.courses)
            office_options = sorted({*load_playbook(get_session()).offices, *account.offices})
            offices = st.multiselect("Offices they answer for", office_options, account.offices, placeholder="None")
        key = prefill_widget(f"capacity-{token}", account.capacity)
        capacity = st.number_input("Students a week", 1, value=None, key=key, placeholder="As in the playbook")
        is_saved = st.form_submit_button("Save", type="primary")
    with display_errors():
        if is_saved:
            edited_account = Account(
                email, name, roles, advisors, programmes, capacity, account.id, courses=courses, offices=offices
            )
            save_account(get_session(), edited_account, allow_username=allows_usernames())
            rerun_with_confirmation(f"The account of {email} is saved.")


def show_confirmation_buttons(label: str, consequence: str) -> bool:
    """Return whether the dialog's `label` button was pressed. Cancel closes the dialog."""
    st.markdown(escape_markdown(consequence))
    with st.container(horizontal=True):
        if st.button("Cancel"):
            st.rerun()
        return st.button(label, type="primary")


def show_removal_dialog(account_id: int, email: str) -> None:
    consequence = (
        f"{email} loses access at once. Their roles and mappings are deleted, and what they logged is kept. "
        "An account added later for this address cannot amend those entries."
    )
    if show_confirmation_buttons("Remove for good", consequence):
        with display_errors():
            remove_account(get_session(), account_id)
            rerun_with_confirmation(f"The account of {email} is removed. What they logged is kept.")


def show_reset_dialog(email: str) -> None:
    consequence = (
        f"Whoever next signs in as {email} gets this account, with its roles, caseload and notes. Use this when the "
        "same person is refused. If the address has passed to someone else, remove the account instead."
    )
    if show_confirmation_buttons("Reset", consequence):
        with display_errors():
            reset_sign_ins(get_session(), [email])
            rerun_with_confirmation(f"{email} can sign in again.")


def show_account_actions(accounts: list[Account], caseload_names: CaseloadNames) -> None:
    if st.button("Add a person", type="primary", icon=":material/person_add:"):
        st.dialog("Add a person", width=640)(show_account_form)(Account(""), caseload_names, uuid.uuid4().hex)
    if not accounts:
        return
    accounts_by_email = {account.email: account for account in accounts}
    account = accounts_by_email[st.selectbox("Account", list(accounts_by_email), key="account", width=320)]
    if st.button("Change", f"change-{account.id}", icon=":material/edit:"):
        st.dialog("Change an account", width=640)(show_account_form)(account, caseload_names, uuid.uuid4().hex)
    if st.button("Reset sign-in", f"reset-{account.id}", icon=":material/lock_reset:", disabled=not account.is_linked):
        st.dialog("Reset this sign-in?")(show_reset_dialog)(account.email)
    if st.button("Remove this account", f"remove-{account.id}", icon=":material/delete:") and account.id:
        st.dialog("Remove this account?")(show_removal_dialog)(account.id, account.email)


def show_account_table(accounts: list[Account]) -> None:
    rows = [
        {
            "Address": account.email,
            "Name": account.name,
            "Roles": ", ".join(account.roles),
            "Advisor column": ", ".join(account.advisors),
            "Programmes": ", ".join(account.programmes),
            "Courses": ", ".join(account.courses),
            "Offices": ", ".join(account.offices),
            "A week": str(account.capacity or ""),
        }
        for account in accounts
    ]
    show_table(pd.DataFrame(rows), "Every account")


def show_account_import(accounts: list[Account]) -> None:
    st.markdown(
        "A table with the column `email`, and any of `name`, `role`, `advisor`, `programme`, `course`, `office` "
        "and `capacity`. Repeat a person's row to give them several."
    )
    uploaded_file = st.file_uploader("The staff file", key=f"staff-{hash(str(accounts))}", max_upload_size=10)
    if uploaded_file and st.button("Import"):
        with display_errors():
            input_file = InputFile(uploaded_file.name, uploaded_file.getvalue())
            account_count = import_accounts(get_session(), input_file, allow_username=allows_usernames())
            rerun_with_confirmation(f"Accounts added or updated: {account_count:,}.")


def render_page() -> None:
    accounts, latest_list = list_accounts(get_session()), get_latest_list(get_session())
    list_ids = {publication.list_id for publication in list_current_publications(get_session())}
    if latest_list:
        list_ids.add(latest_list.id)
    caseload_names = get_caseload_names(get_session(), *sorted(list_ids))
    st.title(f"People who can sign in: {len(accounts):,}", anchor=False)
    show_confirmation()
    if get_session().actor.account_id is None:
        st.info("Sign-in is not set up, so this is a one-person workspace. Accounts added here count once it is.")
    if caseload_names.unmatched:
        message = f"Advisors on the latest lists with no account: {format_names(caseload_names.unmatched, 20)}."
        st.warning(escape_markdown(message), icon=":material/person_off:")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        show_account_actions(accounts, caseload_names)
    if accounts:
        show_account_table(accounts)
    with st.expander("Add or update many from a file", icon=":material/upload_file:"):
        show_account_import(accounts)


render_page()
