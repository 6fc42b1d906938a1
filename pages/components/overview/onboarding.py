"""The three ways to get a first cohort, and the removal of the demo."""

import streamlit as st

from core.errors import InputError
from core.jobs.requests import DemoRequest
from core.jobs.runner import start_job
from core.workflows.datasets.uci_download import add_uci_cohort
from core.workflows.demo.removal import can_remove_demo, remove_demo
from pages.components.common.messages import show_error
from pages.components.common.session import get_session


def show_demo_button(*, disabled: bool = False, primary: bool = False) -> None:
    if st.button(
        "Try the demo", icon=":material/science:", type="primary" if primary else "secondary", disabled=disabled
    ):
        start_job(get_session(), "Simulated university", DemoRequest.from_environment())
        st.switch_page("pages/overview.py")


def show_remove_demo_button(*, disabled: bool = False) -> None:
    """Show nothing unless the workspace has simulated data that the actor may remove."""
    if not can_remove_demo(get_session()):
        return
    with st.popover("Remove the demo", icon=":material/delete:", disabled=disabled):
        st.text("Every simulated cohort, model, list, contact, campaign and account is deleted. Real data stays.")
        if st.button("Remove for good", type="primary"):
            with st.spinner("Removing"):
                remove_demo(get_session())
            st.switch_page("pages/overview.py")


def show_uci_button() -> None:
    if st.button("Download UCI 697", icon=":material/download:"):
        try:
            with st.spinner("Downloading"):
                add_uci_cohort(get_session())
        except InputError as error:
            show_error(error)
        else:
            st.switch_page("pages/train.py")


def show_onboarding(*, is_busy: bool) -> None:
    demo_column, uci_column, upload_column = st.columns(3, border=True)
    with demo_column:
        st.subheader("See it working", anchor=False)
        st.markdown("A simulated university of 8,000 students in mid-year, with its advisors at work.")
        show_demo_button(disabled=is_busy, primary=True)
    with uci_column:
        st.subheader("Use public data", anchor=False)
        st.markdown("4,424 real, anonymous students of a Portuguese polytechnic, fetched from the UCI repository.")
        show_uci_button()
    with upload_column:
        st.subheader("Use your own", anchor=False)
        st.markdown(
            "An export with a row for each student, and what became of the past ones. It stays on this machine."
        )
        if st.button("Upload a cohort", icon=":material/upload_file:"):
            st.switch_page("pages/upload.py")
