"""Opens an encrypted, authenticated SMTP connection, and describes its errors without the credentials."""

import smtplib
import ssl
from contextlib import suppress

from .settings import SMTP_URL_VARIABLE, Encryption, MailSettings

TIMEOUT_SECONDS = 60
_MAX_REPLY_LENGTH = 300


class SmtpSessionError(Exception):
    """A failure that is not specific to one message. Its text is safe to store and show."""


def open_connection(settings: MailSettings) -> smtplib.SMTP:
    """Return a connection that is ready for MAIL FROM. Raises SmtpSessionError; never falls back to plain text."""
    client: smtplib.SMTP | None = None
    try:
        # Without a context, smtplib verifies neither the certificate nor the host name.
        context = ssl.create_default_context()
        if settings.encryption is Encryption.IMPLICIT_TLS:
            client = smtplib.SMTP_SSL(settings.host, settings.port, timeout=TIMEOUT_SECONDS, context=context)
        else:
            client = smtplib.SMTP(settings.host, settings.port, timeout=TIMEOUT_SECONDS)
        client.ehlo_or_helo_if_needed()
        if settings.encryption is Encryption.STARTTLS:
            client.starttls(context=context)
            client.ehlo_or_helo_if_needed()
        if settings.username:
            client.login(settings.username, settings.password)
    except OSError as error:
        if client:
            client.close()
        raise SmtpSessionError(format_error(error, settings)) from None
    return client


def close_connection(client: smtplib.SMTP) -> None:
    with suppress(OSError):
        client.quit()
    client.close()


def format_reply(code: int, reply: bytes | str, settings: MailSettings) -> str:
    """Return the server's reply as one printable line, without the password."""
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    if settings.password:
        text = text.replace(settings.password, "***")
    text = "".join(character if character.isprintable() else " " for character in text)
    return f"The mail server replied: {code} {text[:_MAX_REPLY_LENGTH]}"


def format_error(error: OSError, settings: MailSettings) -> str:
    """Return the cause of `error` and, where it is known, the fix."""
    match error:
        case smtplib.SMTPAuthenticationError():
            # The reply is omitted, because it can echo the encoded credentials.
            return f"The mail server rejected the user name or password in {SMTP_URL_VARIABLE} ({error.smtp_code})."
        case smtplib.SMTPResponseException():
            return format_reply(error.smtp_code, error.smtp_error, settings)
        case ssl.SSLCertVerificationError():
            return (
                f"The mail server's certificate failed verification ({error.verify_message}). Check the host name, or "
                "set SSL_CERT_FILE to a bundle that includes your certificate authority."
            )
        case ssl.SSLError():
            return f"TLS with the mail server failed ({error.reason}). Port 465 needs smtps://, and port 587 smtp://."
    return f"The connection to {settings.host}:{settings.port} failed: {error.strerror or error}"
