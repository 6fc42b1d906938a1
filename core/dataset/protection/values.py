"""Recognises a protected attribute by a column's values."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import date

from ...ingestion.parsers.normalization import tokenize_name
from ..keywords import equals_keyword, matches_header, matches_keyword, remove_keywords
from .locale_names import LOCALES, is_country_or_language, load_code_sets
from .summary import ColumnSummary

MAX_LABEL_COUNT = 30
_MIN_NAME_FRACTION = 0.6
_MIN_CODE_FRACTION = 0.85
_MAX_TESTED_VALUES = 60
_MIN_STUDENT_AGE = 15
_LABEL_GROUPS = ("sex_label", "religion_label", "marital_label", "disability_label", "citizenship_label")
_MEASURE_GROUPS = ("quantity", "theme_academic", "theme_finance", "theme_engagement", "theme_workload")
_OTHER_SEX_CODES = {"u", "x", "n", "o", "d", "i", "nb", "ns", "nd", "0", "9"}
# The codes that must occur, and the others that may.
_LETTER_CODE_SETS = (
    *((set(pair), _OTHER_SEX_CODES) for pair in ("mf", "mw", "mv", "mk", "мж")),
    (set("hm"), set("xu")),
    (set("ek"), set()),
    (set("smd"), set("wupxo")),
    (set("smw"), set("upxo")),
    (set("wbh"), set("ainpmoux2")),
    ({"wh", "bl"}, {"hi", "hs", "as", "ai", "am", "an", "pi", "hp", "nh", "mu", "mr", "tw", "nr", "ot", "un"}),
    ({"sc", "st"}, {"gen", "general", "gn", "ur", "open", "obc", "bc", "ews"}),
)
# Brazil's federal admission quotas, which are defined by race and disability. "L1" to "L3" alone are levels.
_QUOTA_CODES = {"l 1", "l 2", "l 5", "l 6", "l 9", "l 10", "l 13", "l 14"}
# Many of these are also country or language codes: states of the USA, Canada and Brazil, degrees, classes, grades.
_OTHER_CODE_SETS = tuple(
    frozenset(codes.split())
    for codes in (
        "al ak az ar ca co ct de dc fl ga hi id il in ia ks ky la me md ma mi mn ms mo mt ne nv nh nj nm ny nc nd oh "
        "ok or pa ri sc sd tn tx ut vt va wa wv wi wy pr gu vi as mp ae ap aa ab bc mb nb nl ns nt nu on pe qc sk yt",
        "ac al ap am ba ce df es go ma mt ms mg pa pb pr pe pi rj rn rs ro rr sc sp se to",
        "aa as af ba bs be bm bn ma ms me md jd",
        "fr so jr sr gr ug pg",
        "aa ab ba bb bc cb cc cd dc dd ff cr nc np au",
    )
)
_LOCALE_TAG = re.compile(r"([a-z]{2}) [a-z]{2}")
_AGE_BAND = re.compile(r"\D*(\d\d)(?:\D+(\d\d))?\D*")


def has_protected_values(column: ColumnSummary, intake_year: Callable[[], float | None]) -> bool:
    """Return whether the values of `column` state a protected attribute. `intake_year` gives the median, if known."""
    if column.years:
        return _has_birth_years(column, column.years, intake_year)
    if not any(
        character.isalpha() or character in "-+" for value in column.values[:20] for character in value[1:] or value
    ):
        return False
    sample = column.values[:: max(1, len(column.values) // _MAX_TESTED_VALUES)]
    values = [value for value in sample if not equals_keyword(value, "unspecified")]
    keys = {tokenize_name(value.lower()) for value in values} - {""}
    if len(keys) < 2:
        # One group against the rest, as in "United States" and "Other".
        is_one_group = len(keys) == 1 and len(values) < len(sample) and len(values[0]) > 3
        return is_one_group and not matches_keyword(column.header, "studied", "subdivision") and _is_group(values[0])
    if _has_labels(column.header, keys) or _has_letter_codes(keys) or _has_age_bands(column.header, values):
        return True
    if matches_keyword(column.header, "studied"):
        return False
    return _has_quotas(column.header, keys) or _has_locale_codes(column.header, keys) or _has_locale_names(values)


def find_protected_codes(column: ColumnSummary) -> list[str]:
    """Return the values that state a protected attribute, in a column that is not protected as a whole."""
    if column.unique_count > MAX_LABEL_COUNT and not matches_keyword(column.header, "admission"):
        return []
    if matches_keyword(column.header, "programme", "course_word"):
        return []
    return sorted(
        value for value in column.values if _contains_code(value, "protected_code", "race_or_disability_code")
    )


def _contains_code(value: str, *groups: str) -> bool:
    return matches_keyword(value, *groups) and matches_keyword(remove_keywords(value, "protected_subject"), *groups)


def _is_group(value: str) -> bool:
    return equals_keyword(value, "race_label", "sex_label", "religion_label") or is_country_or_language(value)


def _count_labels(keys: Collection[str], group: str) -> int:
    return sum(equals_keyword(key, group) for key in keys)


def _has_labels(header: str, keys: set[str]) -> bool:
    race_count = _count_labels(keys, "race_label")
    if race_count or not (_count_labels(keys, "other_colour") or matches_keyword(header, "colour_header")):
        race_count += _count_labels(keys, "race_colour")
    # Two surnames, White and Black, among many are not labels.
    min_count = max(2, len(keys) / 4)
    return race_count >= min_count or any(_count_labels(keys, group) >= min_count for group in _LABEL_GROUPS)


def _has_letter_codes(keys: set[str]) -> bool:
    return any(required <= keys <= required | optional for required, optional in _LETTER_CODE_SETS)


def _has_age_bands(header: str, values: Sequence[str]) -> bool:
    matches = [_AGE_BAND.fullmatch(value) for value in values]
    if not all(matches) or matches_keyword(header, *_MEASURE_GROUPS, "studied", "period", "day", "week"):
        return False
    bounds = [int(bound) for match in matches if match for bound in match.groups() if bound]
    has_ranges = any(match and match[2] for match in matches)
    has_open_end = any(re.search(r"[+<>]|[^\W\d]{4}", value) for value in values)
    return has_ranges and has_open_end and 16 <= min(bounds) <= 21 and 24 <= max(bounds) <= 70


def _has_quotas(header: str, keys: set[str]) -> bool:
    level_codes = {key for key in keys if re.fullmatch(r"l \d+", key)}
    if len(level_codes) >= 3 and level_codes <= _QUOTA_CODES:
        return True
    count = sum(_contains_code(key, "race_or_disability_code") for key in keys)
    return count >= max(1 if matches_keyword(header, "admission") else 2, len(keys) / 4)


def _has_locale_codes(header: str, keys: set[str]) -> bool:
    codes = {match[1] if (match := _LOCALE_TAG.fullmatch(key)) else key for key in keys}
    letter_codes = {code for code in codes if len(code) in (2, 3) and code.isalpha()}
    # A third of all pairs of letters are country codes, so two of them are no evidence.
    is_distinctive = codes != keys or bool(codes & {"us", "en"}) or all(len(code) == 3 for code in codes)
    min_count = max(2 if is_distinctive else 3, _MIN_CODE_FRACTION * len(codes))
    if len(letter_codes) < min_count or any(len(codes & other) >= 0.9 * len(codes) for other in _OTHER_CODE_SETS):
        return False
    if matches_keyword(header, "subdivision", *_MEASURE_GROUPS):
        return False
    country_codes, language_codes = load_code_sets()
    # Codes of provinces can all be those of rare languages.
    has_major_language = is_distinctive or not codes.isdisjoint(LOCALES)
    return len(codes & country_codes) >= min_count or (has_major_language and len(codes & language_codes) >= min_count)


def _has_locale_names(values: Sequence[str]) -> bool:
    min_count = max(2, _MIN_NAME_FRACTION * len(values))
    words = [value for value in values if not any(map(str.isdigit, value)) and (len(value) > 1)]
    if len(words) < min_count or all(equals_keyword(value, "yes", "no") for value in words):
        return False
    count = sum(equals_keyword(value, "irregular_nationality") or is_country_or_language(value) for value in words)
    return count >= min_count


def _has_birth_years(
    column: ColumnSummary, years: tuple[float, float, float], intake_year: Callable[[], float | None]
) -> bool:
    low, median, high = years
    if high > date.today().year - _MIN_STUDENT_AGE or low < 1920 or high - low < 2:
        return False
    if matches_header(column.header, "intake", "earlier_schooling", "other_event", "left_on", *_MEASURE_GROUPS):
        return False
    if (reference := intake_year()) is not None:
        return reference - median >= _MIN_STUDENT_AGE
    # Most students are young and a few are much older, whereas intakes are of similar size.
    has_long_tail = median - low >= max(6, 2.5 * (high - median))
    return has_long_tail or not matches_keyword(column.header, "period", "term", "date")
