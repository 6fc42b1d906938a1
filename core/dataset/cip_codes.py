"""Names the codes of the Classification of Instructional Programs (CIP) by their two-digit family."""

import re
import tomllib
from functools import cache, lru_cache

from .. import read_asset
from ..ingestion.parsers.normalization import tokenize_name

_CIP_HEADER = re.compile(r"\b(cip(code)?|program of study)\b")
# A spreadsheet drops leading zeros. Three or four digits are a family and a group, and five or six a whole code.
_CIP_CODE = re.compile(r"([0-9]{1,2}?)(?:[.,][0-9]{1,4}|[0-9]{4}(?:\.0)?|[0-9]{2})?")
_NAMED_CODE = re.compile(r"(.+) \(([0-9.,]+)\)")


@cache
def _load_family_names() -> dict[str, str]:
    return tomllib.loads(read_asset("cip_families.toml"))


@lru_cache(maxsize=1024)
def has_cip_header(headers: tuple[str, ...]) -> bool:
    """The values alone do not tell CIP from other classifications with the same structure."""
    return any(_CIP_HEADER.search(tokenize_name(header)) for header in headers)


def find_family_name(code: str) -> str | None:
    """Return the family of a code such as 09.0401, 90401 or 09, or None if it is not a CIP code."""
    match = _CIP_CODE.fullmatch(code)
    return _load_family_names().get(match[1].zfill(2)) if match else None


def format_cip_code(code: str) -> str:
    """Return the family's name and `code`, which tells its programmes apart. Other text is returned unchanged."""
    name = find_family_name(code)
    return f"{name} ({code})" if name else code


def split_cip_name(text: str) -> tuple[str, str]:
    """Return the family and the code in a result of `format_cip_code`, or `text` twice if it has no code."""
    match = _NAMED_CODE.fullmatch(text)
    return (match[1], match[2]) if match and find_family_name(match[2]) == match[1] else (text, text)
