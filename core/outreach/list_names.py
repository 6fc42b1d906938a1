"""List names. A publication replaces only the list of the same name."""

import unicodedata
from collections.abc import Iterable

from ..errors import InputError
from ..findings import Hint

DEFAULT_LIST_NAME = "Main"
MAX_LIST_NAME_LENGTH = 60


def resolve_list_name(text: str, known_names: Iterable[str]) -> str:
    """Return the default or known name that differs from `text` only by case or whitespace, or else `text`, trimmed.

    Raises `InputError` if `text` is blank, too long, or has a control character.
    """
    name = " ".join(text.split())
    if not (key := _build_name_key(name)):
        raise InputError(t"The list name is blank{Hint('--list')}.")
    if len(name) > MAX_LIST_NAME_LENGTH:
        raise InputError(t"A list name has at most {MAX_LIST_NAME_LENGTH} characters; got {len(name)}{Hint('--list')}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(t"A list name cannot contain control characters; got {name!a}{Hint('--list')}.")
    return next((known for known in (DEFAULT_LIST_NAME, *known_names) if _build_name_key(known) == key), name)


def _build_name_key(name: str) -> str:
    """Format characters, such as a zero-width space, are invisible, so they count as whitespace."""
    characters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(char for char in characters if not char.isspace() and unicodedata.category(char) != "Cf")
