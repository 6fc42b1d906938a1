"""Matches headers and values against the keyword groups of the vocabulary files in assets."""

import re
import tomllib
from functools import cache, lru_cache

from .. import read_asset
from ..ingestion.parsers.normalization import tokenize_name

# Chinese, Japanese and Korean headers have no spaces between words.
_CJK_CHARACTER = "[\u3040-\u9fff\uac00-\ud7af]"
_VOCABULARY_FILES = ("vocabulary.toml", "protected_vocabulary.toml", "reason_vocabulary.toml")
_ACRONYM_END = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z])")
_SPACE_BETWEEN_INITIALS = re.compile(r"(?<=\b[a-z]) (?=[a-z]\b)")


@cache
def _load_keyword_groups() -> dict[str, list[str]]:
    return {
        group: patterns
        for file_name in _VOCABULARY_FILES
        for group, patterns in tomllib.loads(read_asset(file_name)).items()
    }


@cache
def _compile_alternatives(group: str, template: str = "{}") -> re.Pattern[str]:
    # Longest first, so that "status" is not matched as "stat".
    patterns = sorted(_load_keyword_groups()[group], key=len, reverse=True)
    return re.compile(template.format(f"(?:{'|'.join(patterns)})"))


@cache
def _compile_group_pattern(group: str, is_ascii: bool) -> re.Pattern[str]:
    # The CJK character class is slow to compile, and most files do not need it.
    start, end = (r"\b", r"\b") if is_ascii else (rf"(?:\b|(?={_CJK_CHARACTER}))", rf"(?:\b|(?<={_CJK_CHARACTER}))")
    return re.compile(f"{start}(?:{'|'.join(_load_keyword_groups()[group])}){end}")


def matches_keyword(text: str, *groups: str) -> bool:
    """Return whether `text` contains a keyword from any of `groups`."""
    tokens = tokenize_name(text)
    return any(_compile_group_pattern(group, tokens.isascii()).search(tokens) for group in groups)


def equals_keyword(text: str, *groups: str) -> bool:
    """Return whether the whole of `text` is one keyword from any of `groups`."""
    tokens = tokenize_name(text)
    return any(_compile_alternatives(group).fullmatch(tokens) for group in groups)


def remove_keywords(text: str, *groups: str) -> str:
    """Return the tokens of `text` without the keywords of `groups`."""
    tokens = tokenize_name(text)
    for group in groups:
        tokens = _compile_group_pattern(group, tokens.isascii()).sub("", tokens)
    return " ".join(tokens.split())


@lru_cache(maxsize=8192)
def list_tokenizations(header: str) -> tuple[str, ...]:
    """Return the plausible splits of `header` into words.

    They include "yob" for "YoB" and "Y.O.B.", and "id alumno" for "IDAlumno" and "idalumno".
    """
    splits = [tokenize_name(text) for text in (header, header.lower(), _ACRONYM_END.sub(" ", header))]
    splits.append(_SPACE_BETWEEN_INITIALS.sub("", splits[0]))
    prefix, suffix = _compile_alternatives("affix", r"\b{}(?=\w\w)"), _compile_alternatives("affix", r"(?<=\w\w){}\b")
    without_prefix = prefix.sub(r"\g<0> ", splits[1])
    splits += [without_prefix, suffix.sub(r" \g<0>", splits[1]), suffix.sub(r" \g<0>", without_prefix)]
    return tuple(dict.fromkeys(splits))


def matches_header(header: str, *groups: str) -> bool:
    """Return whether `header` contains a keyword from any of `groups`, in any casing or glued to a common word."""
    return any(matches_keyword(tokens, *groups) for tokens in list_tokenizations(header))


def is_graduation_header(name: str) -> bool:
    return matches_keyword(name, "graduated_on") and not matches_keyword(name, "earlier_schooling")
