"""The referral inbox, for offices."""

import math
from datetime import date

import streamlit as st

from core.outreach.referrals import Referral, ReferralStatus
from core.reports.text.referrals import format_inbox_title
from core.workspace.permissions import Permission
from core.workspace.repositories.referrals.inbox import count_inbox, list_inbox
from core.workspace.repositories.students.keys import is_simulated_key
from pages.components.common.messages import escape_markdown, show_confirmation
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session
from pages.components.referrals.details import format_status, show_replies
from pages.components.referrals.reply_form import show_reply_form, show_unsent_reply

PAGE_SIZE = 10


def show_student(referral: Referral) -> None:
    st.markdown(f"**{escape_markdown(referral.student_title)}**")
    st.text("\n".join(filter(None, (referral.student_name and referral.student_id, referral.student_contact))))
    if referral.is_open and not referral.student_contact:
        st.caption("Their record has no contact details. Ask the advisor.")


def show_request(referral: Referral, today: date) -> None:
    st.markdown(f"**{escape_markdown(referral.office)}** {format_status(referral, today)}")
    amendment = f", amended {referral.amended_at_utc:%d %b %Y}" if referral.amended_at_utc else ""
    st.caption(escape_markdown(f"From {referral.author}, {referral.sent_at_utc:%d %b %Y}{amendment}"))
    if referral.status is not ReferralStatus.WITHDRAWN:
        st.text(referral.message or "The advisor left no message.")
    show_replies(referral.replies)


def show_referral(referral: Referral, today: date) -> None:
    card = st.container(border=True, key=f"referral-{referral.id}")
    student_column, request_column, reply_column = card.columns((22, 42, 36), gap="small")
    with student_column.container(gap="xxsmall"):
        show_student(referral)
    with request_column.container(gap="xxsmall"):
        show_request(referral, today)
    if referral.status is not ReferralStatus.WITHDRAWN:
        with reply_column if referral.is_open else reply_column.expander("Reply again", type="compact"):
            show_reply_form(referral)


def show_referrals(office: str, referral_count: int, today: date, *, is_open: bool) -> None:
    cards, page_count = st.container(gap="xsmall"), math.ceil(referral_count / PAGE_SIZE)
    page_number = st.pagination(page_count, key=f"inbox-page-{office}-{is_open}") if page_count > 1 else 1
    offset = (page_number - 1) * PAGE_SIZE
    referrals = list_inbox(get_session(), office=office, is_open=is_open, offset=offset, limit=PAGE_SIZE)
    with cards:
        if any(is_simulated_key(referral.student_key) for referral in referrals):
            show_simulated_badge()
        for referral in referrals:
            show_referral(referral, today)


def render_page() -> None:
    today = date.today()
    counts = count_inbox(get_session(), today)
    title = st.container()
    show_confirmation()
    failure = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = st.segmented_control("Show", ("Open", "Closed"), default="Open", required=True, key="inbox-view")
        offices, office = [item.office for item in counts], None
        if len(offices) > 1:
            office = st.selectbox("Office", offices, None, key="inbox-office", placeholder="All offices", width=260)
    counts = [item for item in counts if office in (None, item.office)]
    open_count = sum(item.open_count for item in counts)
    title.title(format_inbox_title(open_count, sum(item.overdue_count for item in counts)), anchor=False)
    if referral_count := open_count if view == "Open" else sum(item.closed_count for item in counts):
        show_referrals(office or "", referral_count, today, is_open=view == "Open")
    elif not offices and not get_session().actor.has_permission(Permission.ANSWER_ALL_REFERRALS):
        st.info("No office is assigned to your account. An administrator can assign one under People.")
    elif view == "Open":
        st.info("A referral arrives here when an advisor logs a contact and chooses an office under “Referred to”.")
    else:
        st.info("No referral is closed yet. Reply to an open one with “Done” or “Cannot help”.")
    with failure:
        show_unsent_reply()


render_page()
