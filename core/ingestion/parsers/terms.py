"""Parses year and term codes: 2014J, 201008, 19881, 2198, 2017-18, Fall 2019, WS 19/20, 2020.2, 2019年秋."""

import math
import re
from typing import NamedTuple

from .dates import expand_year, to_day_number
from .normalization import normalize_category, tokenize_name

_SEASON_NAMES_BY_MONTH = {
    1: "winter wi hiver invierno inverno 冬",
    2: "spring sp spr printemps primavera fruhling fruhjahr fs voorjaar lente var vt kevat bahar весна весеннии 春",
    6: "summer su sm sum sommer sommersemester ss sose ete verano verao estate zomer lato letni 夏",
    9: "fall fa fl autumn automne otono outono autunno herbst hs najaar host ht syksy guz осень осеннии 秋",
    10: "ws wise wintersemester zima zimowy",
}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_BY_NAME = (
    {word: month for month, names in _SEASON_NAMES_BY_MONTH.items() for word in names.split()}
    | {word: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for word in (name, name[:3])}
    | {"sept": 9}
)
# Any other letter maps to its position in the alphabet, as in codes where B is February and J is October.
_POSITION_BY_INITIAL = {"f": 9, "s": 2, "p": 2, "v": 2, "w": 23, "z": 26, "l": 12}
_POSITION_BY_LEADING_INITIAL = {"a": 9, "h": 9, "e": 6}
_NUMBERING_TOKEN = re.compile(r"[stqpcoea]|er|ro|do|eme|sem|term|quarter|blo[c]?k|period\w*|\w*mest\w*|семестр")
_STOP_WORDS = {"ay", "fy", "year", "cohort", "intake", "class", "of", "st", "nd", "rd", "th", "de", "curso", "ano"}
_NUMERALS = {"i": 1, "ii": 2, "iii": 3, "一": 1, "二": 2, "三": 3, "前": 1, "後": 2, "后": 2, "上": 1, "下": 2}
_NUMERALS |= {"ganjil": 1, "gasal": 1, "genap": 2}
_EAST_ASIAN_STOP_WORDS = re.compile("[学學年度第期季级級학년도기]")
_YEAR = re.compile(r"(19[5-9]\d|20[0-6]\d)(\d{0,2})")
# Century, year and term, as PeopleSoft numbers them: 2198 and 1198 are both in 2019.
_CENTURY_CODE = re.compile(r"(?:1(?=[0-3])|2(?=0[7-9]|[1-3]))(\d\d)([1-9])")
_COMPACT_YEAR = re.compile(r"([1-3]\d)([1-4]\d)(?!\d)")
# Each of these is also a plausible year or century code.
_AMBIGUOUS_COMPACT_YEARS = ("1011", "1112", "1213", "1314", "2021", "2122", "2223")
_FIRST_AUTUMN_MONTH = 7


class _Term(NamedTuple):
    """`position` orders the terms of a year and is 0 for a whole year.

    `month` is the approximate start, or 0 if unknown.
    """

    year: int
    position: int
    month: int


def _tokenize_code(code: str) -> list[str]:
    # Lower-cased, since the second capital in SoSe would start a new token.
    code = re.sub(r"(So|Wi)Se", lambda match: match[0].lower(), code)
    tokens = [
        token for token in tokenize_name(_EAST_ASIAN_STOP_WORDS.sub(" ", code)).split() if token not in _STOP_WORDS
    ]
    has_term_name = any(
        token in _MONTH_BY_NAME or token in _POSITION_BY_INITIAL or token in _POSITION_BY_LEADING_INITIAL
        for token in tokens
    )
    span = re.search(r"(?<![\d/])(\d\d)/(\d\d)(?![\d/])", code)
    if (has_term_name or (span and int(span[1]) + 1 == int(span[2]))) and not any(map(_YEAR.fullmatch, tokens)):
        for i, token in enumerate(tokens):
            if len(token) == 2 and token.isdecimal():
                return [*tokens[:i], str(expand_year(int(token))), *tokens[i + 1 :]]
    return tokens


class TermCode(NamedTuple):
    """A code's `year` as written, and its term's `name`, which is empty for a whole year.

    `key` is the result of `parse_term_keys`, and NaN for a name that has no known position in the year.
    """

    year: int
    name: str
    key: float
    is_year_range: bool


class _CodeTokens(NamedTuple):
    year: int
    is_academic_year: bool
    has_leading_tokens: bool
    term_tokens: list[str]


def _split_code(code: str, has_year_ranges: bool) -> _CodeTokens | None:
    if match := _CENTURY_CODE.fullmatch(code):
        return _CodeTokens(2000 + int(match[1]), False, False, [match[2]])
    tokens = _tokenize_code(code)
    year_index = next((i for i, token in enumerate(tokens) if _YEAR.fullmatch(token)), None)
    if year_index is None:
        return None
    year, suffix = int(tokens[year_index][:4]), tokens[year_index][4:]
    leading_tokens, trailing_tokens = tokens[:year_index], tokens[year_index + 1 :]
    is_academic_year = bool(trailing_tokens) and (
        trailing_tokens[0] == str(year + 1) or (has_year_ranges and trailing_tokens[0] == f"{(year + 1) % 100:02}")
    )
    term_tokens = leading_tokens + trailing_tokens[is_academic_year:] + ([suffix] if suffix else [])
    if len(term_tokens) > 1:
        term_tokens = [token for token in term_tokens if not _NUMBERING_TOKEN.fullmatch(token)] or (
            term_tokens[-1:] if len(term_tokens[-1]) == 1 else []
        )
    return _CodeTokens(year, is_academic_year, bool(leading_tokens), term_tokens)


def _parse_term(code: str, has_year_ranges: bool, letters: set[str]) -> _Term | None:
    code = code.removesuffix(".0")
    if match := _CENTURY_CODE.fullmatch(code):
        return _Term(2000 + int(match[1]), int(match[2]), int(match[2]))
    if (code_tokens := _split_code(code, has_year_ranges)) is None:
        return None
    year, is_academic_year, has_leading_tokens, term_tokens = code_tokens
    if len(term_tokens) != 1:
        return None if term_tokens else _Term(year, 0, 9)
    (term_token,) = term_tokens
    if term_token in _MONTH_BY_NAME:
        # The spring of 2017-18 falls in 2018.
        month = _MONTH_BY_NAME[term_token]
        return _Term(year + (is_academic_year and month < _FIRST_AUTUMN_MONTH), month, month)
    if term_token.isascii() and term_token.isdigit() and len(term_token) <= 2:
        months = (
            {1: 9, 2: 14}
            if is_academic_year
            else {1: 2, 2: 8}
            if len(term_token) == 1
            else {n: n for n in range(1, 13)}
        )
        return _Term(year, int(term_token), months.get(int(term_token), 0))
    if term_token in _NUMERALS and not re.search(r"\d[iI]$", code):
        return _parse_term(
            f"{year}{f'/{year + 1}' * is_academic_year} {_NUMERALS[term_token]}", has_year_ranges, letters
        )
    if len(term_token) != 1 or not "a" <= term_token <= "z":
        return None
    if (term_token == "w" and "f" in letters) or (term_token == "h" and has_leading_tokens and "a" in letters):
        return _Term(year + is_academic_year, 1, 1)
    position = (
        _POSITION_BY_INITIAL | _POSITION_BY_LEADING_INITIAL if has_leading_tokens else _POSITION_BY_INITIAL
    ).get(term_token, ord(term_token) - ord("a") + 1)
    return _Term(
        year + (is_academic_year and term_token in "slpv"),
        position,
        position if position <= 10 else 10 * (term_token in "wz"),
    )


def _has_year_ranges(codes: list[str]) -> bool:
    matches = [match for code in codes if (match := re.fullmatch(r"(\d{4})[-/. ](\d\d)", code))]
    return all((int(match[1]) + 1) % 100 == int(match[2]) for match in matches)


def _expand_compact_years(codes: list[str]) -> list[str]:
    """Return `codes` with 1718 as 2017/2018, if every code starts with such a pair and no other reading is likely."""
    matches = [match for code in codes if (match := _COMPACT_YEAR.match(code)) and int(match[1]) + 1 == int(match[2])]
    if not matches or len(matches) < len(codes):
        return codes
    if len({match[0] for match in matches}) == 1 and matches[0][0] in _AMBIGUOUS_COMPACT_YEARS:
        return codes
    return [f"20{match[1]}/20{match[2]}{match.string.removesuffix('.0')[4:]}" for match in matches]


def _parse_terms(codes: list[str]) -> list[_Term | None]:
    """Only the whole column shows whether 2010-11 is a year or a month, and whether W precedes F."""
    codes = _expand_compact_years(codes)
    has_year_ranges = _has_year_ranges(codes)
    letters = {token for code in codes for token in tokenize_name(code).split() if len(token) == 1}
    return [_parse_term(code, has_year_ranges, letters) for code in codes]


def parse_term_keys(codes: list[str]) -> list[float]:
    """Return 100 × year + position in the year (0 for a whole year) for each code, or NaN if it is not a term."""
    return [100 * term.year + term.position if term else math.nan for term in _parse_terms(codes)]


def split_term_codes(codes: list[str]) -> list[TermCode | None]:
    """Return the year and the term's name in each code, or None for a code without a year."""
    codes = _expand_compact_years(codes)
    has_year_ranges = _has_year_ranges(codes)
    token_lists = (_split_code(code.removesuffix(".0"), has_year_ranges) for code in codes)
    return [
        TermCode(tokens.year, " ".join(map(normalize_category, tokens.term_tokens)), key, tokens.is_academic_year)
        if tokens
        else None
        for tokens, key in zip(token_lists, parse_term_keys(codes), strict=True)
    ]


def get_season_month(name: str) -> int | None:
    """Return the typical first month of the season or month in `name`, in the northern hemisphere, or None."""
    return next((_MONTH_BY_NAME[token] for token in name.split() if token in _MONTH_BY_NAME), None)


def is_chronological_name(name: str) -> bool:
    """Return whether `name` states its position in the year: a number, a month, or a letter that is no season's."""
    is_month = any(name in (month, month[:3]) for month in [*_MONTH_NAMES.split(), "sept"])
    is_letter = len(name) == 1 and name.isascii() and name not in _POSITION_BY_INITIAL
    return name.isdecimal() or name in _NUMERALS or is_month or is_letter


def parse_sequence_numbers(codes: list[str]) -> list[float] | None:
    """Return the numbers in `codes` such as C9 and C10, or None if the codes differ in anything else."""
    candidates = [re.fullmatch(r"(\D*)([0-9]+)(?:\.0)?", code) for code in codes]
    matches = [match for match in candidates if match]
    has_common_prefix = len(matches) == len(codes) and len({tokenize_name(match[1]) for match in matches}) == 1
    return [float(match[2]) for match in matches] if has_common_prefix else None


def estimate_term_start_days(codes: list[str]) -> list[float]:
    """Return the day number on which each term typically starts, to within weeks, or NaN if its code has no month."""
    return [
        to_day_number(term.year + (term.month - 1) // 12, (term.month - 1) % 12 + 1, 1)
        if term and term.month
        else math.nan
        for term in _parse_terms(codes)
    ]
