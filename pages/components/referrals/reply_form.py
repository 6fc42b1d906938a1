"""An office's reply to a referral.

The reply is saved in a callback, which runs even if the referral has left the page since the form was displayed.
"""

import streamlit as st

from core.errors import InputError
from core.outreach.referrals import REPLY_STATUSES, STATUS_LABELS, Referral, ReferralStatus
from core.workflows.advising.referrals import add_reply
from core.workspace.permissions import PermissionDeniedError
from pages.components.common.messages import render_for_screen, set_confirmation, show_error
from pages.components.common.session import get_session

_FAILURE_KEY = "referral-reply-failure"


def show_reply_form(referral: Referral) -> None:
    """Show a text area, and a button for each status that sends it."""
    text_key = f"referral-reply-{referral.id}"
    with st.form(f"referral-form-{referral.id}", border=False, enter_to_submit=False):
        hint = "Your reply to the advisor. The student can ask to read it."
        st.text_area("Reply", height=68, key=text_key, placeholder=hint, label_visibility="collapsed")
        _show_failure(referral.id)
        with st.container(horizontal=True, gap="xsmall"):
            for status in REPLY_STATUSES:
                st.form_submit_button(
                    STATUS_LABELS[status],
                    key=f"{text_key}-{status}",
                    type="primary" if status is ReferralStatus.DONE else "secondary",
                    on_click=_save_reply,
                    args=(referral, status, text_key),
                )


def _save_reply(referral: Referral, status: ReferralStatus, text_key: str) -> None:
    text = st.session_state.get(text_key, "")
    try:
        add_reply(get_session(), referral.id, status, text)
    except (InputError, PermissionDeniedError) as error:
        st.session_state[_FAILURE_KEY] = (referral.id, render_for_screen(error), text)
        return
    st.session_state[text_key] = ""
    set_confirmation(f"The referral of {referral.student_title} is marked “{STATUS_LABELS[status]}”.")


def _show_failure(referral_id: int) -> None:
    placeholder, failure = st.empty(), st.session_state.get(_FAILURE_KEY)
    if failure and failure[0] == referral_id:
        with placeholder:
            show_error(st.session_state.pop(_FAILURE_KEY)[1])


def show_unsent_reply() -> None:
    """Show the error and the text of a failed reply whose form is not on the page. Call it after every form."""
    if failure := st.session_state.pop(_FAILURE_KEY, None):
        _, message, text = failure
        show_error(message)
        if text:
            st.text(f"Your reply was:\n{text}")
