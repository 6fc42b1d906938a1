"""The SMTP settings, which are read from the environment and never stored."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parseaddr
from enum import StrEnum
from urllib.parse import unquote, urlsplit

from ...errors import InputError
from ...outreach.mail_addresses import is_valid_address

SMTP_URL_VARIABLE = "STAYCOURSE_SMTP_URL"
SENDER_VARIABLE = "STAYCOURSE_MAIL_FROM"
DASHBOARD_URL_VARIABLE = "STAYCOURSE_URL"
_LOCAL_DASHBOARD_URL = "http://127.0.0.1:8501"


class Encryption(StrEnum):
    IMPLICIT_TLS = "TLS"
    STARTTLS = "STARTTLS"
    NONE = "no encryption"


_SCHEMES = {
    "smtps": (Encryption.IMPLICIT_TLS, 465),
    "smtp": (Encryption.STARTTLS, 587),
    "smtp+insecure": (Encryption.NONE, 25),
}
# It never quotes the URL, any part of which may be a password that was not percent-encoded.
_INVALID_URL_MESSAGE = (
    f"{SMTP_URL_VARIABLE} must look like smtp://user:password@host:587 (STARTTLS) or smtps://user:password@host:465 "
    "(TLS), with no path or query. Percent-encode any /, ?, # or % in the user name and password."
)


@dataclass(frozen=True)
class MailSettings:
    """`dashboard_url` is the base of the links in digests."""

    host: str
    port: int
    encryption: Encryption
    username: str = field(repr=False)
    password: str = field(repr=False)
    sender_name: str
    sender_address: str
    dashboard_url: str


def load_mail_settings(environment: Mapping[str, str] = os.environ) -> MailSettings | None:
    """Return the settings, or None if e-mail is off. Raises InputError if they are incomplete or invalid."""
    url_text, sender = (environment.get(name, "").strip() for name in (SMTP_URL_VARIABLE, SENDER_VARIABLE))
    if not url_text and not sender:
        return None
    if not url_text or not sender:
        missing_name = SENDER_VARIABLE if url_text else SMTP_URL_VARIABLE
        raise InputError(f"E-mail needs both {SMTP_URL_VARIABLE} and {SENDER_VARIABLE}; {missing_name} is not set.")
    try:
        url = urlsplit(url_text)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        raise InputError(_INVALID_URL_MESSAGE) from None
    if url.scheme not in _SCHEMES or not host or url.path.strip("/") or url.query or url.fragment or port == 0:
        raise InputError(_INVALID_URL_MESSAGE)
    encryption, default_port = _SCHEMES[url.scheme]
    username, password = unquote(url.username or ""), unquote(url.password or "")
    if bool(username) != bool(password):
        raise InputError(f"{SMTP_URL_VARIABLE} must have both a user name and a password, or neither.")
    if not (username + password).isascii():
        raise InputError(f"The user name and password in {SMTP_URL_VARIABLE} must be ASCII.")
    if password and encryption is Encryption.NONE:
        raise InputError(f"{SMTP_URL_VARIABLE} cannot have a password with smtp+insecure://. Use smtp:// or smtps://.")
    sender_name, sender_address = parseaddr(sender)
    if not sender.isprintable() or not is_valid_address(sender_address):
        raise InputError(f"{SENDER_VARIABLE} must be one address, such as Advising <advising@example.edu>.")
    dashboard_url = environment.get(DASHBOARD_URL_VARIABLE, "").strip().rstrip("/") or _LOCAL_DASHBOARD_URL
    return MailSettings(
        host, port or default_port, encryption, username, password, sender_name, sender_address, dashboard_url
    )


def require_mail_settings() -> MailSettings:
    """Return the settings. Raises InputError if e-mail is off, or they are invalid."""
    if settings := load_mail_settings():
        return settings
    raise InputError(f"E-mail is off. Set {SMTP_URL_VARIABLE} and {SENDER_VARIABLE} to turn it on.")


def is_mail_configured() -> bool:
    """Return whether the environment has valid settings."""
    try:
        return load_mail_settings() is not None
    except InputError:
        return False
