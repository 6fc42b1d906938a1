"""Sends the outbox's due messages. Any number of processes may do so at once."""

import smtplib
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from threading import Event

from ...outreach.mail_addresses import is_valid_address
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.mail.attempts import (
    ClaimedMessage,
    claim_message,
    defer_messages,
    expire_messages,
    list_due_ids,
    mark_sending,
    record_result,
)
from ...workspace.repositories.mail.outbox import INVALID_RECIPIENT_ERROR, DeliveryStatus
from .mime import requires_smtputf8, serialize_message
from .settings import MailSettings
from .smtp import SmtpSessionError, close_connection, format_error, format_reply, open_connection

_AUTHENTICATION_REQUIRED = 530
_SERVICE_CLOSING = 421


@dataclass
class DeliveryReport:
    """`unsent_count` messages were due and not confirmed as sent. `error` describes the last failure."""

    sent_count: int = 0
    unsent_count: int = 0
    error: str = ""


class _Sender:
    """Holds one SMTP connection, which it replaces after any failure."""

    def __init__(self, session: WorkspaceSession, settings: MailSettings) -> None:
        self._session, self._settings = session, settings
        self._client: smtplib.SMTP | None = None

    def close(self) -> None:
        if self._client:
            close_connection(self._client)
            self._client = None

    def send_message(self, message: ClaimedMessage) -> tuple[DeliveryStatus, str] | None:
        """Return the new status and its error, or None if the claim was lost. Raises SmtpSessionError."""
        if not is_valid_address(message.recipient):
            return DeliveryStatus.FAILED, INVALID_RECIPIENT_ERROR
        is_reused = self._client is not None
        client = self._client = self._client or open_connection(self._settings)
        options = ["SMTPUTF8"] if requires_smtputf8(message, self._settings) else []
        if options and not client.has_extn("smtputf8"):
            return DeliveryStatus.FAILED, "An address has non-ASCII characters, and the mail server lacks SMTPUTF8."
        content = serialize_message(message, self._settings)
        try:
            code, reply = client.mail(self._settings.sender_address, options)
            if not _is_success(code):
                raise smtplib.SMTPResponseException(code, reply)
            code, reply = client.rcpt(message.recipient)
            if code in (_AUTHENTICATION_REQUIRED, _SERVICE_CLOSING):
                raise smtplib.SMTPResponseException(code, reply)
        except OSError as error:
            self.close()
            # Servers limit the number of messages on one connection.
            if is_reused:
                return self.send_message(message)
            raise SmtpSessionError(format_error(error, self._settings)) from None
        if not _is_success(code):
            return self._classify_rejection(code, reply)
        if not mark_sending(self._session, message):
            return None
        try:
            code, reply = client.data(content)
        except smtplib.SMTPDataError as error:
            return self._classify_rejection(error.smtp_code, error.smtp_error)
        except OSError as error:
            return DeliveryStatus.UNCONFIRMED, format_error(error, self._settings)
        if _is_success(code):
            return DeliveryStatus.SENT, ""
        # smtplib returns -1 for a reply that it cannot parse.
        if not 400 <= code < 600:
            return DeliveryStatus.UNCONFIRMED, format_reply(code, reply, self._settings)
        return self._classify_rejection(code, reply)

    def _classify_rejection(self, code: int, reply: bytes | str) -> tuple[DeliveryStatus, str]:
        status = DeliveryStatus.FAILED if code >= 500 else DeliveryStatus.PENDING
        return status, format_reply(code, reply, self._settings)


def _is_success(code: int) -> bool:
    return 200 <= code < 300


def deliver_outbox(
    session: WorkspaceSession,
    settings: MailSettings,
    *,
    batch: str | None = None,
    ignore_backoff: bool = False,
    stop_event: Event | None = None,
) -> DeliveryReport:
    """Attempt each due message once, or only those of `batch`, until `stop_event` is set. Return what happened.

    An SMTP failure is stored on its messages, and is not raised.
    """
    expire_messages(session)
    report, due_ids = DeliveryReport(), deque(list_due_ids(session, batch=batch, ignore_backoff=ignore_backoff))
    with closing(_Sender(session, settings)) as sender:
        while due_ids and not (stop_event and stop_event.is_set()):
            message = claim_message(session, due_ids.popleft(), ignore_backoff=ignore_backoff)
            if message is None:
                continue
            try:
                result = sender.send_message(message)
            except SmtpSessionError as error:
                report.unsent_count += 1 + len(due_ids)
                report.error = str(error)
                record_result(session, message, DeliveryStatus.PENDING, report.error)
                # After a success the cause is probably a rate limit, so the rest stay due without a longer backoff.
                if not report.sent_count:
                    defer_messages(session, due_ids, report.error)
                break
            if result:
                record_result(session, message, *result)
            if result and result[0] is DeliveryStatus.SENT:
                report.sent_count += 1
                continue
            sender.close()
            if result:
                report.unsent_count += 1
                report.error = result[1]
    return report
