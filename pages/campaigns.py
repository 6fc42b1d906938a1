"""Campaigns, for advisors: who has responded, the message, and an experiment's result."""

import math
from functools import partial

import streamlit as st

from core.errors import pluralize
from core.outreach.campaigns.progress import MEMBER_STATUS_LABELS, MemberStatus
from core.outreach.campaigns.results import ExperimentSummary
from core.outreach.contact_log import CONTACT_LABELS, ContactMethod
from core.reports.text.experiments import describe_experiment_result, list_experiment_notes
from core.workflows.advising.campaigns import delete_campaign, export_campaign, log_campaign_contacts
from core.workspace.permissions import Permission
from core.workspace.repositories.campaigns.members import CampaignMember, CampaignProgress, get_progress, list_members
from core.workspace.repositories.campaigns.reader import Campaign, get_experiment, list_campaigns
from core.workspace.repositories.mail.outbox import FAILURE_STATUSES, DeliveryStatus
from pages.components.advising.campaign_forms import SELECTION_KEY
from pages.components.advising.campaign_messages import show_message
from pages.components.advising.entry_forms import show_entry_button
from pages.components.advising.student_rows import show_student_link
from pages.components.common.downloads import show_table_export
from pages.components.common.messages import display_errors, escape_markdown, rerun_with_confirmation, show_confirmation
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session
from pages.components.common.widgets import show_delete_button

PAGE_SIZE = 15
STATUS_COLOURS = {MemberStatus.NOT_CONTACTED: "gray", MemberStatus.NO_REPLY: "orange", MemberStatus.RESPONDED: "green"}
DELIVERY_LABELS = {
    DeliveryStatus.PENDING: "queued",
    DeliveryStatus.SENDING: "being sent",
    DeliveryStatus.SENT: "sent",
    DeliveryStatus.FAILED: "failed",
    DeliveryStatus.UNCONFIRMED: "not confirmed as sent",
    DeliveryStatus.CANCELLED: "cancelled",
}


def select_campaign(campaigns: list[Campaign]) -> Campaign:
    campaigns_by_id = {campaign.id: campaign for campaign in campaigns}
    if st.session_state.get(SELECTION_KEY) not in campaigns_by_id:
        st.session_state[SELECTION_KEY] = campaigns[0].id
    campaign_id = st.selectbox(
        "Campaign",
        list(campaigns_by_id),
        format_func=lambda option: f"{option}. {campaigns_by_id[option].text.name}",
        key=SELECTION_KEY,
        persist_state="session",
        width=420,
    )
    return campaigns_by_id[campaign_id]


def show_bulk_contact(campaign: Campaign, uncontacted_count: int) -> None:
    label, key = "Log one contact for all", f"log-all-{campaign.id}-{uncontacted_count}"
    with st.popover(label, icon=":material/edit_note:", disabled=not uncontacted_count, key=key):
        st.caption(f"Logs an attempt today for those not yet contacted: {pluralize(uncontacted_count, 'student')}.")
        method = st.segmented_control(
            "How",
            list(ContactMethod),
            default=ContactMethod.EMAIL,
            required=True,
            format_func=lambda item: CONTACT_LABELS[item],
        )
        if st.button("Log for all", type="primary") and method:
            with display_errors():
                logged_count = log_campaign_contacts(get_session(), campaign.id, method)
                message = f"Contact logged for {pluralize(logged_count, 'student')}."
                if logged_count < uncontacted_count:
                    message += " The others have left the lists, or cannot be reached that way."
                rerun_with_confirmation(message)


def show_delivery(progress: CampaignProgress) -> None:
    counts = [f"{count:,} {DELIVERY_LABELS[status]}" for status, count in progress.delivery_counts.items() if count]
    if progress.failure_count:
        st.error(
            f"E-mail: {', '.join(counts)}. Failures are listed first: reach those students another way, or ask an "
            "administrator to retry.",
            icon=":material/error:",
        )
    elif counts:
        st.caption(f"E-mail: {', '.join(counts)}.")


def show_member(member: CampaignMember) -> None:
    student_column, status_column, action_column = st.columns((4, 5, 2), gap="xsmall", vertical_alignment="center")
    with student_column.container(gap=None):
        if member.publication and member.student:
            show_student_link(member.publication.list_id, member.student)
        else:
            st.text(member.name or f"Student {member.student_id}")
            st.caption("On no current list")
    with status_column.container(gap=None):
        st.markdown(f":{STATUS_COLOURS[member.status]}-badge[{MEMBER_STATUS_LABELS[member.status]}]")
        if member.delivery_status:
            has_error = member.delivery_status in (*FAILURE_STATUSES, DeliveryStatus.PENDING)
            error = member.delivery_error if has_error else ""
            st.caption(escape_markdown(f"E-mail {DELIVERY_LABELS[member.delivery_status]}. {error}"))
        elif member.student:
            st.caption(escape_markdown(member.student.contact or "No contact details"))
    if member.student:
        with action_column:
            show_entry_button("contact", member.student, "secondary")


def show_members(campaign: Campaign, progress: CampaignProgress) -> None:
    counts = progress.status_counts
    with st.container(horizontal=True, vertical_alignment="bottom"):
        statuses = st.pills(
            "Show",
            list(MemberStatus),
            selection_mode="multi",
            format_func=MEMBER_STATUS_LABELS.__getitem__,
            key="campaign-statuses",
            label_visibility="collapsed",
        )
        st.space("stretch")
        show_bulk_contact(campaign, counts[MemberStatus.NOT_CONTACTED])
    match_count = sum(counts[status] for status in statuses or MemberStatus)
    if not match_count:
        st.info("No student matches. Clear the filter." if statuses else "None of its students is in your caseload.")
        return
    st.caption(" · ".join(f"{MEMBER_STATUS_LABELS[status]}: {count:,}" for status, count in counts.items()))
    rows = st.container(gap="xsmall")
    page_number = st.pagination(math.ceil(match_count / PAGE_SIZE), key=f"campaign-page-{campaign.id}-{statuses}")
    for member in list_members(get_session(), campaign.id, statuses, (page_number - 1) * PAGE_SIZE, PAGE_SIZE):
        with rows.container(border=True):
            show_member(member)


def show_experiment(experiment: ExperimentSummary) -> None:
    st.markdown(f"**{escape_markdown(describe_experiment_result(experiment))}**")
    st.markdown("\n".join(f"- {escape_markdown(note)}" for note in list_experiment_notes(experiment)))


def render_page() -> None:
    campaigns = list_campaigns(get_session())
    if not campaigns:
        st.title("Campaigns", anchor=False)
        st.info("A campaign sends one message to a fixed group. Filter Students, then choose Start a campaign.")
        st.page_link("pages/students.py", icon=":material/groups:")
        return
    heading = st.container()
    show_confirmation()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        campaign = select_campaign(campaigns)
        progress = get_progress(get_session(), campaign.id)
        st.caption(
            escape_markdown(f"Started on {campaign.started_on:%d %b %Y} by {campaign.created_by}"), width="stretch"
        )
        stem = f"{'simulated-' * campaign.simulated}campaign-{campaign.id}"
        export = partial(export_campaign, get_session(), campaign.id)
        show_table_export(export, stem, "Each listed student's address, status and message.")
        if campaign.is_editable and not (campaign.is_experiment or any(progress.delivery_counts.values())):
            delete = partial(delete_campaign, get_session(), campaign.id)
            show_delete_button(f"campaign-{campaign.id}", "Contacts that were logged are kept.", delete)
    with heading:
        if campaign.simulated:
            show_simulated_badge()
        scope = " in your caseload" if get_session().actor.is_limited_to_caseload(Permission.ADVISE) else ""
        students_text = pluralize(progress.student_count, "student") + scope
        st.title(f"Responded: {progress.status_counts[MemberStatus.RESPONDED]:,} of {students_text}", anchor=False)
    with st.container():
        show_delivery(progress)
    labels = ["Students", "Message", *["Did it help?"] * campaign.is_experiment]
    members_tab, message_tab, *result_tabs = st.tabs(labels, key=f"campaign-tab-{campaign.id}", on_change="rerun")
    if members_tab.open:
        with members_tab:
            show_members(campaign, progress)
    elif message_tab.open:
        with message_tab:
            show_message(campaign)
    elif experiment := get_experiment(get_session(), campaign.id):
        with result_tabs[0]:
            show_experiment(experiment)


render_page()
