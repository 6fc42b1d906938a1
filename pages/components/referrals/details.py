"""The parts of a referral that both the advisor and the office see."""

from collections.abc import Iterable
from datetime import date

import streamlit as st

from core.outreach.referrals import STATUS_LABELS, Referral, ReferralReply, ReferralStatus
from pages.components.common.messages import escape_markdown

_STATUS_COLOURS = {
    ReferralStatus.NEW: "blue",
    ReferralStatus.IN_PROGRESS: "violet",
    ReferralStatus.DONE: "green",
    ReferralStatus.DECLINED: "orange",
}


def format_status(referral: Referral, today: date) -> str:
    """Return the status badge as Markdown, with the due date of an open referral."""
    badge = f":{_STATUS_COLOURS.get(referral.status, 'gray')}-badge[{STATUS_LABELS[referral.status]}]"
    if referral.is_overdue(today):
        return f"{badge} :red-badge[:material/schedule: Overdue, was due {referral.due_date:%d %b}]"
    return f"{badge} :gray-badge[Due {referral.due_date:%d %b}]" if referral.is_open else badge


def show_replies(replies: Iterable[ReferralReply]) -> None:
    for reply in replies:
        st.caption(escape_markdown(f"{STATUS_LABELS[reply.status]} · {reply.author}, {reply.written_at_utc:%d %b %Y}"))
        if reply.text:
            st.text(reply.text)
