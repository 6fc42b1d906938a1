"""The placeholders of a message template: {name}, {advisor} and {office}."""

import re
from collections.abc import Mapping

PLACEHOLDER_NAMES = ("name", "advisor", "office")
_VALID = re.compile(r"\{(name|advisor|office)\}")
# Any run of braces with the text they enclose, or an unpaired brace with the word it touches.
_BRACED = re.compile(r"\{+[^{}\n]*\}+|\{+\w*|\w*\}+")
_SENTENCE = re.compile(r"(?:\{[^{}\n]*\}|[^.!?\n]|[.!?](?=\S))+[.!?]? *")
_NAME_SYNONYM = re.compile(r"(?:student'?s? ?)?(?:first|given|full|preferred)? ?name")


def find_invalid_placeholder(template: str) -> str | None:
    """Return the first unknown or malformed placeholder in `template`, as typed, or None."""
    return next((braced for braced in _BRACED.findall(template) if not _VALID.fullmatch(braced)), None)


def repair_template(template: str) -> str:
    """Return `template` with only valid placeholders. Earlier releases stored templates with invalid ones.

    A misspelling such as {first name} or {{ office }} is corrected. A sentence with any other is removed.
    """
    if find_invalid_placeholder(template) is None:
        return template
    corrected = _BRACED.sub(_correct_placeholder, template)
    return _SENTENCE.sub(lambda match: "" if find_invalid_placeholder(match[0]) else match[0], corrected).strip()


def _correct_placeholder(match: re.Match[str]) -> str:
    name = re.sub(r"[\s_.-]+", " ", match[0].strip("{}")).strip().lower()
    name = "name" if _NAME_SYNONYM.fullmatch(name) else name.removesuffix(" name").removesuffix("'s")
    return f"{{{name}}}" if name in PLACEHOLDER_NAMES else match[0]


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """Substitute `values` in one pass, so that a value that looks like a placeholder stays as typed."""
    return _VALID.sub(lambda match: values[match[1]], template if values["name"] else template.replace(" {name}", ""))
