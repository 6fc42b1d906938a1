"""The e-mail page, for administrators: the settings' status, a test message, and the messages that are not sent."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from core.errors import InputError, pluralize
from core.workflows.mail.administration import cancel_messages, retry_messages, send_test_message
from core.workflows.mail.settings import SENDER_VARIABLE, SMTP_URL_VARIABLE, MailSettings, load_mail_settings
from core.workspace.repositories.mail.outbox import DeliveryStatus, MessageState, count_messages, list_messages
from pages.components.common.messages import display_errors, rerun_with_confirmation, show_confirmation, show_error
from pages.components.common.session import get_session

MAX_ROWS = 500
# The title and explanation of each status that an administrator can act on.
SECTIONS = {
    DeliveryStatus.UNCONFIRMED: ("Unconfirmed", "These may have been delivered. A retry can send a second copy."),
    DeliveryStatus.FAILED: ("Failed", "These were not delivered, and are not retried automatically."),
    DeliveryStatus.PENDING: ("Waiting", "These are retried automatically for three days."),
}


def show_settings() -> MailSettings | None:
    try:
        settings = load_mail_settings()
    except InputError as error:
        show_error(f"E-mail is off. {error}")
        return None
    if settings is None:
        st.info(
            f"E-mail is off. To send digests and campaigns, set `{SMTP_URL_VARIABLE}` and `{SENDER_VARIABLE}` in the "
            "server's environment, and restart it.",
            icon=":material/info:",
        )
    else:
        server = f"{settings.host}:{settings.port} ({settings.encryption})"
        st.text(f"E-mail is on. It is sent from {settings.sender_address} through {server}.")
    return settings


def show_test_form() -> None:
    with st.form("test-message", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        recipient = st.text_input("Send a test message to", placeholder="you@example.edu", width=360)
        is_submitted = st.form_submit_button("Send test message")
    with st.container(), display_errors():
        if is_submitted:
            with st.spinner("Sending"):
                message = send_test_message(get_session(), recipient)
            if message.error:
                show_error(message.error)
            else:
                action = "Sent" if message.status is DeliveryStatus.SENT else "Queued"
                rerun_with_confirmation(f"{action} a test message to {message.recipient}.")


def build_table(messages: Sequence[MessageState]) -> pd.DataFrame:
    rows = [
        (f"{message.created_at:%Y-%m-%d %H:%M}", message.recipient, message.subject, message.error)
        for message in messages
    ]
    return pd.DataFrame(rows, columns=["Queued (UTC)", "To", "Subject", "Last error"], dtype="str")


def handle_retry(message_ids: Sequence[int]) -> None:
    message_count = retry_messages(get_session(), message_ids)
    rerun_with_confirmation(f"{pluralize(message_count, 'message')} will be retried within a minute.")


def handle_cancel(message_ids: Sequence[int]) -> None:
    rerun_with_confirmation(f"Cancelled {pluralize(cancel_messages(get_session(), message_ids), 'message')}.")


def show_section(status: DeliveryStatus, total_count: int, *, can_send: bool) -> None:
    messages, (title, explanation) = list_messages(get_session(), [status], MAX_ROWS), SECTIONS[status]
    if not messages:
        return
    st.subheader(title, anchor=False)
    st.caption(explanation + f" The newest {len(messages):,} are shown." * (total_count > len(messages)))
    # A selection is by row index, so the key changes with the messages.
    key = f"{status}-{hash(tuple(message.id for message in messages))}"
    event = st.dataframe(
        build_table(messages),
        hide_index=True,
        column_config={"Last error": st.column_config.TextColumn(width="large")},
        on_select="rerun",
        selection_mode="multi-row",
        key=key,
        alt=f"{title} messages, newest first",
    )
    selected_ids = [messages[index].id for index in event["selection"]["rows"]]
    message_ids = selected_ids or [message.id for message in messages]
    scope = f"{len(message_ids):,} {'selected' if selected_ids else title.lower()}"
    # Callbacks, so that a click applies to the messages that were shown even if the sender has since changed the list.
    with st.container(horizontal=True):
        st.button(
            f"Retry {scope}", key=f"retry-{key}", disabled=not can_send, on_click=handle_retry, args=[message_ids]
        )
        with st.popover(f"Cancel {scope}"):
            st.text("A cancelled message cannot be retried.")
            label = f"Cancel {pluralize(len(message_ids), 'message')}"
            st.button(label, key=f"cancel-{key}", type="primary", on_click=handle_cancel, args=[message_ids])


def render_page() -> None:
    st.title("E-mail", anchor=False)
    show_confirmation()
    settings = show_settings()
    if settings:
        show_test_form()
    counts = count_messages(get_session())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Sent", f"{counts[DeliveryStatus.SENT]:,}")
        st.metric("Waiting", f"{counts[DeliveryStatus.PENDING] + counts[DeliveryStatus.SENDING]:,}")
        st.metric("Failed", f"{counts[DeliveryStatus.FAILED]:,}")
        st.metric("Unconfirmed", f"{counts[DeliveryStatus.UNCONFIRMED]:,}")
        st.button("Refresh", icon=":material/refresh:")
    for status in SECTIONS:
        show_section(status, counts[status], can_send=settings is not None)


render_page()
