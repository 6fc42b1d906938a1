"""The playbook: maps a student's band and reason themes to interventions and the offices responsible."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Self

import tomli_w
from pydantic import Field, StringConstraints, ValidationError, model_validator

from .. import ASSETS
from ..errors import InputError, format_names, format_validation_error
from ..ingestion.readers.dispatch import InputFile
from ..scoring.band_rule import BandRule
from ..scoring.bands import BANDS, Band
from ..scoring.reasons.themes import ReasonTheme
from ..scoring.scored_student import ScoredStudent
from ..serialization import FrozenModel
from .alerts import AlertRules
from .message_templates import EmailMessage, MessageTemplate, TemplateText
from .placeholders import find_invalid_placeholder, repair_template
from .weekly_queue import QueueSettings

NonEmptyString = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
# The actions of the other themes do not suit these, so a playbook without them gets the default playbook's.
_THEMES_WITH_DEFAULTS = ("pace", "probation", "dismissal")


class SupportLevel(FrozenModel):
    name: NonEmptyString
    timing: str = Field(default="", alias="when")


class ThemeIntervention(FrozenModel):
    """The intervention for one theme, with an action for each band."""

    kind: NonEmptyString
    office: NonEmptyString
    message: TemplateText = ""
    actions: dict[Band, NonEmptyString]


@dataclass(frozen=True)
class Intervention:
    kind: str
    action: str
    office: str
    message: str


class Playbook(FrozenModel):
    """`get_theme_entry` has the fallbacks for themes with no entry. If `rule` is None, the model's bands apply."""

    display_name = "playbook"

    bands: dict[Band, SupportLevel]
    themes: dict[ReasonTheme, ThemeIntervention]
    message_template: MessageTemplate = Field(default=MessageTemplate(), alias="letter")
    queue_settings: QueueSettings = Field(default=QueueSettings(), alias="week")
    alert_rules: AlertRules = Field(default=AlertRules(), alias="alerts")
    other_offices: tuple[NonEmptyString, ...] = ()
    rule: BandRule | None = None

    @model_validator(mode="after")
    def _check_coverage(self) -> Self:
        if "other" not in self.themes:
            raise ValueError("the [themes.other] section is missing")
        bands_by_section = {f"themes.{theme}.actions": set(entry.actions) for theme, entry in self.themes.items()}
        for section, bands in ({"bands": set(self.bands)} | bands_by_section).items():
            if missing := [band for band in BANDS if band not in bands]:
                raise ValueError(f"[{section}] lacks {format_names(missing)}")
        return self

    def get_theme_entry(self, theme: ReasonTheme) -> ThemeIntervention:
        """Return the entry of `theme`. Without one, missed work takes that of `engagement`, and most take `other`.

        A default action keeps the office and message of `other`, which are the institution's own.
        """
        if theme in self.themes:
            return self.themes[theme]
        fallback = self.themes["other"]
        if theme in _THEMES_WITH_DEFAULTS:
            return get_default_playbook().themes[theme].copy_with(office=fallback.office, message=fallback.message)
        return self.themes.get("engagement", fallback) if theme == "coursework" else fallback

    def get_interventions(self, band: Band, themes: Sequence[ReasonTheme]) -> list[Intervention]:
        """Return one intervention for each distinct theme in `themes`, in order."""
        entries = [self.get_theme_entry(theme) for theme in themes] or [self.get_theme_entry("other")]
        items = (Intervention(entry.kind, entry.actions[band], entry.office, entry.message) for entry in entries)
        return list(dict.fromkeys(items))

    def format_interventions(self, band: Band, themes: Sequence[ReasonTheme]) -> str:
        actions = "; ".join(f"{item.action} ({item.office})" for item in self.get_interventions(band, themes))
        return f"{self.bands[band].name}: {actions}"

    def render_email(self, student: ScoredStudent, advisor: str = "") -> EmailMessage:
        """Return the email for the theme of the student's top reason. It quotes only the name from their record."""
        intervention = self.get_interventions(student.band, student.themes)[0]
        message = repair_template(intervention.message) or self.themes["other"].message
        return self.message_template.render_email(
            message,
            name=student.name,
            contact=student.contact,
            advisor=advisor or student.advisor,
            office=intervention.office,
        )

    def check_placeholders(self) -> None:
        """Raise InputError on a malformed placeholder. Loading accepts one, since earlier releases stored them."""
        templates = {f"themes.{theme}.message": entry.message for theme, entry in self.themes.items()}
        for key, template in (templates | {f"letter.{name}": text for name, text in self.message_template}).items():
            if placeholder := find_invalid_placeholder(template):
                raise InputError(
                    f"This cannot be saved yet. {key}: '{placeholder}' is not a placeholder. "
                    "A message can hold {name}, {advisor} and {office}, and no other braces."
                )

    @property
    def offices(self) -> list[str]:
        return sorted({*(entry.office for entry in self.themes.values()), *self.other_offices})

    def to_toml(self) -> bytes:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True)).encode()


def validate_playbook(data: Mapping[str, object]) -> Playbook:
    """Return the playbook that `data` describes. Raises `InputError` if a field or a placeholder is invalid."""
    try:
        playbook = Playbook.model_validate(data)
    except ValidationError as error:
        raise InputError(f"This cannot be saved yet. {format_validation_error(error)}") from error
    playbook.check_placeholders()
    return playbook


def read_playbook(input_file: InputFile) -> Playbook:
    return Playbook.from_toml(input_file.name, input_file.data)


@cache
def get_default_playbook() -> Playbook:
    return read_playbook(InputFile.from_path(ASSETS / "playbook.toml"))
