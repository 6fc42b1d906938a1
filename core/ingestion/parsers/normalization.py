"""Normalizes category values, headers and search text, and defines the missing-value markers."""

import re
import unicodedata
from functools import lru_cache

_NULL_DATES = ("0000-00-00", "00.00.0000", "00/00/0000", "9999-12-31", "31.12.9999", "31/12/9999", "12/31/9999")
# Missing in number, date and outcome columns only. In a category column, "None" can be a valid value.
MISSING_VALUE_MARKERS = frozenset(
    {"?", "-", "--", "---", "–", "—", ".", "..", "*", "n/a", "na", "n.a.", "n.a", "nan", "nat", "null", "none"}
    | {"nil", "\\n", "#n/a", "#nv", "#n/d", "#div/0!", "#value!", "#ref!", "#num!", "<na>", "n/d", "k.a."}
    | {"missing", "unknown", "k.a", "k. a.", "n.d.", "n.d", "s/d", "s/i", "n.v.t.", "nvt", "b/d", "brak", "н/д"}
    | {"#name?", "#wert!", "#valeur!", "#¡valor!", "#valor!", "#n/b", "#н/д"}
    # Sentinels that databases store for a missing date.
    | {day + time for day in _NULL_DATES for time in ("", " 00:00:00")}
)

_ASCII_PUNCTUATION = str.maketrans("’–—", "'--")
_INTEGER_PATTERN = re.compile(r"0*(\d+)(?:[.,]0+)?")
_DIGIT_SEPARATOR = re.compile(r"(?<=\d)(?:[^\w%#+<=>]|_)+(?=\d)")
_STROKED_LETTERS = str.maketrans("łøıđ", "loid")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")


@lru_cache(maxsize=8192)
def normalize_category(value: str) -> str:
    """Return the key on which category values match.

    It ignores case, spacing, a final full stop, and "01" or "1.0" for 1.
    """
    key = " ".join(unicodedata.normalize("NFKC", value).casefold().translate(_ASCII_PUNCTUATION).split())
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    integer_match = _INTEGER_PATTERN.fullmatch(key)
    return integer_match[1] if integer_match else key


@lru_cache(maxsize=8192)
def normalize_header(header: str) -> str:
    """Return the key on which headers match: `compact_header`, but "HW 1.12" stays different from "HW 11.2"."""
    parts = _DIGIT_SEPARATOR.split(unicodedata.normalize("NFKC", header))
    return ".".join(map(compact_header, parts))


def compact_header(header: str) -> str:
    """Return `header` without case, spacing and punctuation other than % and #. Workspaces store this form."""
    casefolded = unicodedata.normalize("NFKC", header).casefold()
    return (
        "".join(char for char in casefolded if char in "%#" or unicodedata.category(char)[0] not in "PZC") or casefolded
    )


def _strip_accents(text: str) -> str:
    stripped = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    # Recomposes Korean syllables.
    return unicodedata.normalize("NFC", stripped)


def normalize_search_text(text: str) -> str:
    """Return `text` in lower case without accents, so that a search for "jose" matches José."""
    return text.lower() if text.isascii() else _strip_accents(text).casefold()


@lru_cache(maxsize=8192)
def tokenize_name(name: str) -> str:
    """Return `name` as space-separated lower-case tokens without accents: "Término2_GPA" gives "termino 2 gpa"."""
    unaccented = _strip_accents(name)
    return " ".join(re.findall(r"[^\W_]+", _WORD_BOUNDARY.sub(" ", unaccented).casefold().translate(_STROKED_LETTERS)))
