"""The section of This week that shows offices' replies and overdue referrals."""

from datetime import date

import streamlit as st

from core.outreach.referrals import Referral
from core.reports.text.referrals import format_missing_recipient
from core.workflows.advising.referrals import close_referral, mark_replies_read, postpone_referral
from core.workspace.repositories.contact_log import find_entry_students
from core.workspace.repositories.referrals.advisors import list_referral_updates
from core.workspace.repositories.row_access import CaseloadFilter
from pages.components.advising.student_rows import show_student_link
from pages.components.common.messages import escape_markdown
from pages.components.common.session import get_session

from .details import format_status, show_replies

# The section is above the queue, which it must not push off the screen.
_PAGE_SIZE = 3
_LIMIT_KEY = "referral-update-limit"


def show_referral_updates(caseload_filter: CaseloadFilter, today: date) -> None:
    """Show the referrals in the caseload that need the advisor's attention, or nothing if there are none."""
    # The container always exists, so that a first reply does not remount the queue below it.
    section = st.container(gap="xsmall", key="referral-updates")
    limit = st.session_state.get(_LIMIT_KEY, _PAGE_SIZE)
    referrals, total_count = list_referral_updates(get_session(), today, caseload_filter, limit)
    if not referrals:
        return
    students_by_key = find_entry_students(get_session(), referrals)
    section.markdown(f"**Referrals with a reply or overdue: {total_count:,}**")
    for referral in referrals:
        student_column, detail_column, action_column = section.container(border=True).columns(
            (17, 58, 17), gap="xsmall"
        )
        with student_column.container(gap=None):
            if referral.student_key in students_by_key:
                show_student_link(*students_by_key[referral.student_key])
            else:
                st.text(referral.student_title)
        with detail_column.container(gap="xxsmall"):
            _show_details(referral, today)
        with action_column.container(gap=None, horizontal_alignment="right"):
            _show_actions(referral, today)
    if total_count > limit:
        section.button(
            "More referrals", type="tertiary", on_click=st.session_state.__setitem__, args=(_LIMIT_KEY, limit + 10)
        )


def _show_details(referral: Referral, today: date) -> None:
    st.markdown(f"**{escape_markdown(referral.office)}** {format_status(referral, today)}")
    if referral.message:
        st.caption(escape_markdown(f"Asked on {referral.sent_at_utc:%d %b}: {referral.message}"), wrap=False)
    if referral.is_open and not referral.has_recipient:
        st.text(format_missing_recipient(referral.office))
    show_replies([reply for reply in referral.replies if not reply.is_read] or referral.replies[-1:])


def _show_actions(referral: Referral, today: date) -> None:
    if not all(reply.is_read for reply in referral.replies):
        last_reply_id = referral.replies[-1].id
        st.button(
            "Mark as read",
            key=f"read-reply-{last_reply_id}",
            icon=":material/done:",
            on_click=lambda: mark_replies_read(get_session(), referral.id, last_reply_id),
        )
        return
    st.button(
        "Wait a week",
        key=f"postpone-referral-{referral.id}",
        icon=":material/update:",
        on_click=lambda: postpone_referral(get_session(), referral.id, date.today()),
    )
    st.button(
        "Close referral",
        key=f"close-referral-{referral.id}",
        type="tertiary",
        on_click=lambda: close_referral(get_session(), referral.id),
    )
