"""A campaign's name and its message to students, which must never mention a score or a risk."""

import re
from dataclasses import dataclass, replace
from typing import Self

from pydantic import HttpUrl, TypeAdapter, ValidationError

from ...errors import InputError, format_validation_error
from ..message_templates import EmailMessage, MessageTemplate, TemplateText
from ..placeholders import find_invalid_placeholder

_MAX_LINE_LENGTH = 150
_MAX_BODY_LENGTH = 10_000
_MAX_URL_LENGTH = 900


@dataclass(frozen=True)
class CampaignText:
    """Students never see `name`. `subject` and `body` can hold {name} and {advisor}. `booking_url` is optional."""

    name: str = ""
    subject: str = "Checking in"
    body: str = (
        "Hello {name},\n\nI would like to hear how your term is going. Could we meet for fifteen minutes?\n\n"
        "Best wishes,\n{advisor}"
    )
    booking_url: str = ""

    def validate(self) -> Self:
        """Return a copy with normalized whitespace. Raises `InputError`, which names the invalid field."""
        name, subject = (" ".join(line.replace("\0", "").split()) for line in (self.name, self.subject))
        body, booking_url = "\n".join(self.body.replace("\0", "").splitlines()).strip(), self.booking_url.strip()
        for label, value, max_length in (
            ("Name", name, _MAX_LINE_LENGTH),
            ("Subject", subject, _MAX_LINE_LENGTH),
            ("Message", body, _MAX_BODY_LENGTH),
        ):
            if not 0 < len(value) <= max_length:
                raise InputError(f"{label} must have 1 to {max_length:,} characters; got {len(value):,}.")
        for label, template in (("Subject", subject), ("Message", body)):
            if placeholder := find_invalid_placeholder(template) or ("{office}" if "{office}" in template else None):
                raise InputError(f"{label} can hold {{name}} and {{advisor}}, but not {placeholder}.")
            _validate_wording(label, template)
        if booking_url:
            _validate_booking_url(booking_url)
        return replace(self, name=name, subject=subject, body=body, booking_url=booking_url)

    def render_email(self, *, name: str, contact: str, advisor: str) -> EmailMessage:
        """Return one student's message. The booking link is its last line."""
        template = MessageTemplate(subject=self.subject, greeting="", closing="")
        message = template.render_email(self.body, name=name, contact=contact, advisor=advisor, office="")
        if not self.booking_url:
            return message
        return replace(message, body=f"{message.body}\n\nBook a time: {self.booking_url}")


def _validate_wording(label: str, text: str) -> None:
    try:
        TypeAdapter(TemplateText).validate_python(text)
    except ValidationError as error:
        raise InputError(f"{label}: {format_validation_error(error)}.") from None


def _validate_booking_url(url: str) -> None:
    error = InputError(
        f"Booking link must start with https:// or http://, with no spaces and at most {_MAX_URL_LENGTH} characters."
    )
    if len(url) > _MAX_URL_LENGTH or not (url.isprintable() and re.fullmatch(r"(?i)https?://\S+", url)):
        raise error
    try:
        HttpUrl(url)
    except ValidationError:
        raise error from None
    _validate_wording("Booking link", re.sub(r"[\W_]+", " ", url))
