"""Serializes an outbox message. Its subject and body stay text, whatever characters they have."""

from email import policy
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate

from ...workspace.repositories.mail.attempts import ClaimedMessage
from .settings import MailSettings


class _EncodedSubject(str):
    """A header object, which `EmailMessage` stores unparsed. It would decode an RFC 2047 encoded word in a string."""

    name = "Subject"

    def fold(self, *, policy: policy.Policy) -> str:
        value = Header(str(self), "utf-8", header_name=self.name).encode(linesep=policy.linesep)
        return f"{self.name}: {value}{policy.linesep}"


def _build_address(address: str, display_name: str = "") -> Address:
    username, _, domain = address.rpartition("@")
    return Address(display_name, username, domain)


def requires_smtputf8(message: ClaimedMessage, settings: MailSettings) -> bool:
    """Return whether any address of `message` has a non-ASCII character."""
    return not (settings.sender_address + message.recipient + message.reply_to).isascii()


def serialize_message(message: ClaimedMessage, settings: MailSettings) -> bytes:
    """Return `message` as plain-text MIME with CRLF line ends."""
    email = EmailMessage(policy.SMTP.clone(cte_type="7bit", utf8=requires_smtputf8(message, settings)))
    email["From"] = _build_address(settings.sender_address, settings.sender_name)
    email["To"] = _build_address(message.recipient)
    if message.reply_to:
        email["Reply-To"] = _build_address(message.reply_to)
    subject = " ".join(message.subject.split())
    email["Subject"] = subject if subject.isprintable() and "=?" not in subject else _EncodedSubject(subject)
    email["Date"] = formatdate(localtime=True)
    email["Message-ID"] = f"<{message.message_id}@{settings.sender_address.rpartition('@')[2]}>"
    # RFC 3834: suppresses out-of-office replies.
    email["Auto-Submitted"] = "auto-generated"
    email.set_content(message.body.replace("\0", "\ufffd"))
    return email.as_bytes()
