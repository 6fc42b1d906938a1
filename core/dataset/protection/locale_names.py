"""The names and codes of countries and languages, from the Unicode CLDR data in Babel. It is loaded on first use."""

import re
from functools import cache

from ...ingestion.parsers.normalization import tokenize_name
from ..concealment import compute_digest

LOCALES = (
    "en", "de", "fr", "es", "pt", "it", "nl", "pl", "cs", "sv", "da", "nb", "fi", "hu", "ro", "el", "tr", "ru", "uk",
    "ar", "id", "vi", "zh", "ja", "ko",
)  # fmt: skip
_PSEUDO_TERRITORIES = frozenset({"EU", "EZ", "UN", "QO", "XA", "XB", "ZZ"})
# The names of most other languages without a two-letter code are rare, and many are ordinary words.
_THREE_LETTER_LANGUAGES = frozenset({"yue", "fil", "hmn", "ceb", "haw"})
_DEMONYM_SUFFIXES = (
    "", "n", "an", "ian", "ean", "ese", "ish", "i", "ano", "ana", "iano", "iana", "eno", "ena", "ense", "es", "esa",
    "eiro", "eira", "ien", "ienne", "ain", "aine", "ais", "aise", "ois", "oise", "isch", "anisch", "esisch", "ianisch",
)  # fmt: skip
_MIN_STEM_LENGTH = 4
_QUALIFIER = re.compile(r"\s*[(,].*")


@cache
def _load_names() -> frozenset[str]:
    from babel import Locale

    names: set[str] = set()
    for locale in map(Locale, LOCALES):
        names |= {name for code, name in locale.territories.items() if _is_country_code(code)}
        names |= {name for code, name in locale.languages.items() if len(code) == 2 or code in _THREE_LETTER_LANGUAGES}
    return frozenset(names)


def _is_country_code(code: str) -> bool:
    return code.isalpha() and code not in _PSEUDO_TERRITORIES


def _normalize_name(name: str) -> str:
    # Bypasses the cache of `tokenize_name`, from which these names would evict every header.
    return tokenize_name.__wrapped__(_QUALIFIER.sub("", name).lower())


def _strip_ending(name: str) -> str:
    return name.removesuffix("ien").rstrip("aeiouy")


@cache
def _load_names_and_stems() -> tuple[frozenset[str], frozenset[str]]:
    names = frozenset(map(_normalize_name, _load_names()))
    return names, frozenset(stem for stem in map(_strip_ending, names) if len(stem) >= _MIN_STEM_LENGTH - 1)


def is_country_or_language(value: str) -> bool:
    """Return whether `value` names a country or a language, or is a regular demonym such as "Nigerian"."""
    names, stems = _load_names_and_stems()
    key = _normalize_name(value)
    if key in names:
        return len(key) > 2 or not key.isascii()
    return len(key) > _MIN_STEM_LENGTH and any(
        key.endswith(suffix) and _strip_ending(key.removesuffix(suffix)) in stems for suffix in _DEMONYM_SUFFIXES
    )


@cache
def load_code_sets() -> tuple[frozenset[str], frozenset[str]]:
    """Return the country codes and the language codes, of two and three letters, in lower case."""
    from babel import Locale
    from babel.core import get_global

    english = Locale("en")
    countries = set(filter(_is_country_code, english.territories))
    languages = {code for code in map(str, english.languages) if len(code) == 2}
    countries |= {
        alias
        for alias, codes in get_global("territory_aliases").items()
        if len(alias) == 3 and alias.isalpha() and codes[0] in countries
    }
    languages |= {alias for alias, code in get_global("language_aliases").items() if code in languages}
    return frozenset({"uk", *map(str.lower, countries)}), frozenset(languages)


@cache
def load_names_by_digest() -> dict[str, str]:
    """Return each name and code by the digest that stands for it in a model file, if it is rare there."""
    return {compute_digest(name): name for name in _load_names().union(*load_code_sets())}
