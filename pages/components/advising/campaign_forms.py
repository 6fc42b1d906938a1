"""The fields of a campaign's text, and the button on Students that starts one."""

import uuid
from dataclasses import dataclass

import streamlit as st

from core.outreach.campaigns.message import CampaignText
from core.workspace.permissions import Permission
from core.workspace.repositories.risk_lists.reader import ListStatus, StoredList, StudentFilter
from pages.components.common.session import get_session

DRAFT_KEY, SELECTION_KEY = "campaign-draft", "campaign-id"


@dataclass(frozen=True)
class CampaignDraft:
    """`token` lasts until the campaign starts, so that its text survives a change of filter."""

    token: str
    list_name: str
    student_filter: StudentFilter


def show_start_button(risk_list: StoredList, student_filter: StudentFilter, *, disabled: bool) -> None:
    """Show nothing unless `risk_list` is current and the actor advises students."""
    can_advise = get_session().actor.has_permission(Permission.ADVISE)
    if not (can_advise and risk_list.list_name and risk_list.status is ListStatus.CURRENT):
        return
    if st.button("Start a campaign", icon=":material/forward_to_inbox:", type="tertiary", disabled=disabled):
        previous = st.session_state.get(DRAFT_KEY)
        token = previous.token if previous else uuid.uuid4().hex
        st.session_state[DRAFT_KEY] = CampaignDraft(token, risk_list.list_name, student_filter)
        st.switch_page("pages/new_campaign.py")


def show_text_fields(initial: CampaignText, key: str) -> CampaignText:
    """Return the text as typed. The fields have no `max_chars`, which would silently discard a long paste."""
    name = st.text_input(
        "Name", initial.name, placeholder="Students never see it", key=f"name-{key}", persist_state="session"
    )
    subject = st.text_input("Subject", initial.subject, key=f"subject-{key}", persist_state="session")
    body = st.text_area(
        "Message",
        initial.body,
        190,
        help="{name} is the student's name, and {advisor} their advisor's. It cannot mention a score or a risk.",
        key=f"body-{key}",
        persist_state="session",
    )
    booking_url = st.text_input(
        "Booking link (optional)",
        initial.booking_url,
        placeholder="https://",
        key=f"link-{key}",
        persist_state="session",
    )
    return CampaignText(name, subject, body, booking_url)
