"""A campaign's message: its preview, sending it, and its addresses and text to copy."""

import streamlit as st

from core.errors import pluralize
from core.outreach.mail_addresses import is_valid_address
from core.workflows.advising.campaigns import send_campaign, update_campaign
from core.workflows.mail.settings import is_mail_configured
from core.workspace.repositories.campaigns.messages import MemberMessage, MessagePreview, preview_messages
from core.workspace.repositories.campaigns.reader import Campaign
from pages.components.common.messages import display_errors, rerun_with_confirmation
from pages.components.common.session import get_session

from .campaign_forms import show_text_fields


def show_message(campaign: Campaign) -> None:
    can_send = is_mail_configured() and not campaign.simulated
    preview_column, action_column = st.columns((3, 2), gap="medium")
    reply_to = ""
    if can_send and not is_valid_address(get_session().actor.name):
        reply_to = action_column.text_input("Replies go to", placeholder="Your e-mail address", key="campaign-reply-to")
    preview = preview_messages(get_session(), campaign.id, reply_to)
    with preview_column:
        if messages := preview.unsent_messages or preview.messages:
            _show_preview(messages[0])
        if campaign.is_editable:
            _show_editor(campaign)
    with action_column:
        if can_send:
            _show_send_controls(campaign, preview, reply_to)
        elif campaign.simulated:
            st.info("These students are simulated, so no e-mail is sent.")
        else:
            st.info("E-mail is not set up here. Copy the addresses and the text, or use Export for a mail merge.")
        if preview.missing_address_count:
            st.caption(f"With no e-mail address: {pluralize(preview.missing_address_count, 'student')}.")
        if preview.unlisted_count:
            st.caption(f"On no current list, and left out: {pluralize(preview.unlisted_count, 'student')}.")
        _show_copyable_text(campaign, preview, expanded=not can_send)


def _show_preview(message: MemberMessage) -> None:
    headers = {"To": message.email.recipient, "Reply-To": message.reply_to, "Subject": message.email.subject}
    with st.container(border=True, key="campaign-preview"):
        st.caption("Preview of the first message")
        st.text("\n".join(f"{name}: {value}" for name, value in headers.items() if value))
        st.text(message.email.body)


def _show_editor(campaign: Campaign) -> None:
    with st.expander("Edit the text", icon=":material/edit:"):
        # With the stored text in their keys, the fields never overwrite a colleague's edit with an older text.
        text = show_text_fields(campaign.text, f"{campaign.id}-{hash(campaign.text)}")
        if st.button("Save the text"):
            with display_errors():
                update_campaign(get_session(), campaign.id, text)
                rerun_with_confirmation("The text is saved. Messages that are already queued keep their text.")


def _show_send_controls(campaign: Campaign, preview: MessagePreview, reply_to: str) -> None:
    if not preview.unsent_messages:
        st.info("Nobody is left to e-mail: each student gets this campaign's message once.")
        return
    students_text, digest = pluralize(len(preview.unsent_messages), "student"), preview.digest
    # With the digest in its key, a confirmation never carries over to other text or recipients.
    is_confirmed = st.checkbox(f"I have read the preview, and it should go to {students_text}", key=f"confirm-{digest}")
    if st.button("Send", icon=":material/send:", type="primary", disabled=not is_confirmed) and is_confirmed:
        with display_errors():
            message_count = send_campaign(get_session(), campaign.id, digest, reply_to)
            rerun_with_confirmation(f"Queued for sending: {pluralize(message_count, 'message')}.")


def _show_copyable_text(campaign: Campaign, preview: MessagePreview, *, expanded: bool) -> None:
    email = campaign.text.render_email(name="", contact="", advisor=get_session().actor.full_name)
    with st.expander("Addresses and text to copy", expanded=expanded, icon=":material/content_copy:"):
        st.caption("Paste the addresses into Bcc, so that students do not see each other.")
        st.code("; ".join(preview.addresses), None, wrap_lines=True, height=110)
        st.code(email.subject, None, wrap_lines=True)
        st.code(email.body, None, wrap_lines=True)
