"""Templates of the email to a student, which must never mention a score or a risk."""

import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from pydantic import AfterValidator

from ..serialization import FrozenModel
from .placeholders import PLACEHOLDER_NAMES, fill_template, repair_template

_FORBIDDEN_TERMS = re.compile(
    r"\b(risk\w*|scor(?:e|es|ed|ing)|drop(?:ping)?[ -]?outs?|predict\w*|flagged|algorithm\w*|probabilit\w*)\b", re.I
)
_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_EMAIL_ADDRESS = re.compile(r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")


def _validate_template(text: str) -> str:
    if match := _FORBIDDEN_TERMS.search(text):
        raise ValueError(f"a message to a student must not mention a score or a risk, and this one says '{match[0]}'")
    if unknown_names := set(_PLACEHOLDER.findall(text)) - set(PLACEHOLDER_NAMES):
        raise ValueError(f"a message can hold {{name}}, {{advisor}} and {{office}}, but not {{{min(unknown_names)}}}")
    return text


TemplateText = Annotated[str, AfterValidator(_validate_template)]


def find_email_address(contact: str) -> str:
    """Return the first e-mail address in a student's contact details, or ""."""
    match = _EMAIL_ADDRESS.search(contact)
    return match[0] if match else ""


@dataclass(frozen=True)
class EmailMessage:
    """`recipient` is empty if the student's contact details contain no email address."""

    recipient: str
    subject: str
    body: str

    @property
    def mailto(self) -> str:
        body = quote(self.body.replace("\n", "\r\n"), safe="")
        return f"mailto:{quote(self.recipient, safe='@')}?subject={quote(self.subject, safe='')}&body={body}"


class MessageTemplate(FrozenModel):
    """The subject, greeting and closing that are shared by every theme's message."""

    subject: TemplateText = "Checking in"
    greeting: TemplateText = "Hello {name},"
    closing: TemplateText = "Best wishes,\n{advisor}"

    def render_email(self, message: str, *, name: str, contact: str, advisor: str, office: str) -> EmailMessage:
        values = {"name": name, "advisor": advisor or "Your advisor", "office": office}

        def render_part(field_name: str) -> str:
            template = getattr(self, field_name)
            return template and fill_template(
                repair_template(template) or getattr(MessageTemplate(), field_name), values
            )

        parts = render_part("greeting"), fill_template(repair_template(message), values), render_part("closing")
        body = "\n\n".join(filter(None, parts))
        return EmailMessage(find_email_address(contact), " ".join(render_part("subject").split()), body)
