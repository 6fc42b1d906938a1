"""Infers a column's kind, role, theme and timing.

A header is rarely sufficient: the values must be consistent with it.
"""

import re
from typing import Any

import numpy as np

from ...ingestion.parsers import numbers
from ...ingestion.parsers.grades import parse_letter_grade
from ...ingestion.parsers.normalization import tokenize_name
from ...ingestion.parsers.terms import parse_sequence_numbers
from ...ingestion.table import Table, TextColumn
from ..keywords import is_graduation_header, matches_keyword
from ..layout.schema import ColumnSpec, Kind, Role, Theme
from ..linkage.timeline import contains_ordinals
from ..protection.detection import is_protected_column
from ..protection.summary import ColumnSummary
from ..protection.values import find_protected_codes
from ..value_formats import MIN_MATCH_FRACTION, has_dates, has_term_codes, is_mostly_parsed
from .classification_codes import has_classification_codes
from .identifiers import is_identifier

_MAX_LOW_CARDINALITY = 30
_THEMES: tuple[Theme, ...] = ("background", "finance", "engagement", "workload", "academic", "programme")
_ORDINALS = {
    word: str(number)
    for number, names in enumerate(
        (
            "first erste[sn]? premier primer[oa]? primeir[oa] primo eerste pierwsz\\w* перв\\w* i 一",
            "second zweite[sn]? deuxieme segund[oa] secondo tweede drugi\\w* втор\\w* ii 二",
            "third dritte[sn]? troisieme tercer[oa]? terceir[oa] terzo derde trzeci\\w* трет\\w* iii 三",
            "fourth vierte[sn]? quatrieme cuart[oa] quart[oa] vierde czwart\\w* iv 四",
        ),
        1,
    )
    for word in names.split()
}
_ORDINAL_SUFFIXES = "st|nd|rd|th|er|ere|re|e|eme|o|a|ro|do|da|ste|de|te|tes|и|го"
_UNIT_PATTERNS = {
    "term": r"terms?|sem|\w*mest(?:er|r)\w*|quarter|cuatri|period[oe]?|blok|семестр\w*|сесси\w*|学期|학기|donem"
    r"|ips|fs(?! \d\d)",
    "year": r"year|yr|\w*jahr|annee|ann?o|\w*jaar|roku?|курс|学年|年次|학년",
    "week": r"week|wk|woche|semaine|semana|settimana|tydzien|недел\w*|周|週",
    "day": r"day",
}
_UNIT_ABBREVIATIONS = {"term": "[st]", "year": "y", "week": "w", "day": "d"}


def infer_column(text_column: TextColumn, table: Table) -> ColumnSpec:
    """Return the specification inferred from the header and values of `text_column`."""
    kind = infer_kind(text_column)
    role = _infer_role(text_column, table, kind)
    # Otherwise an e-mail for the student could be addressed to a parent.
    if role in ("id", "name", "contact") and matches_keyword(text_column.name, "relative"):
        return ColumnSpec(name=text_column.name, kind="text", role="ignored")
    if role in ("id", "name", "contact"):
        return ColumnSpec(name=text_column.name, kind="text", role=role)
    if role in ("intake", "advisor") and kind != "date":
        return ColumnSpec(name=text_column.name, kind="category", role=role)
    fields: dict[str, Any] = {}
    if kind == "category" and role == "input":
        values = text_column.unique_values.tolist()
        fields["letter_grades"] = has_letter_grades(text_column)
        fields["programme"] = matches_keyword(text_column.name, "programme") and len(values) > 1
        fields["protected_codes"] = find_protected_codes(ColumnSummary.from_text_column(text_column))
    theme = infer_theme(text_column.name)
    return ColumnSpec(
        name=text_column.name,
        label=format_label(text_column.name),
        kind=kind,
        role=role,
        theme=theme,
        known_at=infer_known_at(text_column.name, table),
        changeable=role == "input" and theme in ("workload", "engagement", "finance"),
        **fields,
    )


def format_label(name: str) -> str:
    """Return a label for a database-style header, or "" if `name` needs none."""
    if "_" not in name and not name.islower():
        return ""
    label = " ".join(name.replace("_", " ").split()).lower()
    label = re.sub(r"\b(gpa|sat|act|ects|lms)\b", lambda match: match[0].upper(), label)
    return label[:1].upper() + label[1:]


def infer_theme(name: str) -> Theme:
    return next((theme for theme in _THEMES if matches_keyword(name, f"theme_{theme}")), "other")


def infer_kind(text_column: TextColumn) -> Kind:
    sample = text_column.sample().unique_values
    if sample.empty:
        return "text" if text_column.unique_values.empty else "category"
    if has_dates(text_column):
        return "date"
    is_number = ~np.isnan(numbers.parse_numbers(numbers.strip_number_formatting(sample), "."))
    if is_number.mean() > 0.5 and _is_mostly_numeric(text_column, is_number):
        return "category" if _has_numeric_codes(text_column) or has_classification_codes(text_column) else "number"
    unique_count = len(text_column.unique_values)
    return "category" if unique_count <= max(_MAX_LOW_CARDINALITY, text_column.is_filled.sum() / 2) else "text"


def _is_mostly_numeric(text_column: TextColumn, is_number: np.ndarray) -> bool:
    # A few words, such as "absent", among many numbers are missing-value markers, in any language.
    if is_number.all() or (is_number.sum() > 8 and (~is_number).sum() <= 3):
        return True
    if len(text_column.unique_values) > 10 * _MAX_LOW_CARDINALITY:
        return bool(is_number.mean() >= MIN_MATCH_FRACTION)
    return is_mostly_parsed(
        text_column.expand_to_rows(
            numbers.parse_numbers(numbers.strip_number_formatting(text_column.unique_values), ".")
        )[text_column.is_filled]
    )


def _has_numeric_codes(text_column: TextColumn) -> bool:
    sample = text_column.sample().unique_values
    if not sample.str.fullmatch(r"[0-9]+([.,]0+)?").all() or matches_keyword(text_column.name, "quantity"):
        return False
    values = numbers.parse_numbers(sample, ".")
    if (
        matches_keyword(text_column.name, "code", "programme")
        or set(values) == {0, 1}
        or sample.str.fullmatch(r"0[0-9]+").any()
    ):
        return True
    # A few large, non-round numbers that each occur in many rows are codes, not quantities.
    is_repeated = text_column.is_filled.sum() > 20 * len(text_column.unique_values) and not matches_keyword(
        text_column.name, "theme_finance"
    )
    is_sparse = np.ptp(values) > 20 * len(values)
    return bool(is_repeated and is_sparse and np.median(values) >= 1000 and np.mean(values % 5 == 0) < 0.5)


def has_letter_grades(text_column: TextColumn) -> bool:
    if len(text_column.unique_values) > 2 * _MAX_LOW_CARDINALITY:
        return False
    points = text_column.map_values(parse_letter_grade)[text_column.is_filled]
    levels = set(points[~np.isnan(points)])
    # A, B and C alone could be sections or campuses.
    is_grade_scale = (
        matches_keyword(text_column.name, "grade")
        or (0.0 in levels and 0.5 not in levels)
        or any(level % 0.5 for level in levels)
    )
    return len(levels) >= 3 and is_grade_scale and bool(np.mean(~np.isnan(points)) >= 0.6)


def _infer_role(text_column: TextColumn, table: Table, kind: Kind) -> Role:
    name, sample = text_column.name, text_column.sample().unique_values
    row_count = max(1, int(text_column.is_filled.sum()))
    unique_fraction = len(text_column.unique_values) / row_count
    if sample.empty:
        return "left_on" if matches_keyword(name, "left_on") and not matches_keyword(name, "why_left") else "input"
    if sample.str.fullmatch(r"\S+@\S+\.\S+").mean() >= MIN_MATCH_FRACTION:
        return "advisor" if matches_keyword(name, "advisor") else "contact"
    is_flag = len(sample) <= 2 and (
        len(tokenize_name(name).split()) > 1
        or any(matches_keyword(value, "yes", "no") or value.isdigit() for value in sample)
    )
    is_person_name = (
        not is_flag and not matches_keyword(name, "advising") and (kind != "number" or matches_keyword(name, "id"))
    )
    if matches_keyword(name, "advisor") and is_person_name:
        return "advisor"
    if matches_keyword(name, "row_number") and unique_fraction == 1 and kind == "number":
        return "ignored"
    if is_identifier(text_column, table, kind):
        return "id"
    if matches_keyword(name, "contact") and unique_fraction > 0.5 and sample.str.len().median() > 5:
        return "contact"
    if is_protected_column(text_column, table):
        return "protected"
    is_other_name = matches_keyword(name, "not_a_person", "named_thing", "programme", "course")
    if kind in ("text", "category") and matches_keyword(name, "name") and not is_other_name:
        return "name" if unique_fraction > 0.5 or sample.str.contains("[0-9]").mean() < 0.5 else "input"
    if matches_keyword(name, "left_on") and _has_time_values(text_column, kind):
        return "left_on"
    is_time_to_degree = matches_keyword(name, "time_to_finish") and not matches_keyword(name, "earlier_schooling")
    if is_graduation_header(name) or is_time_to_degree or matches_keyword(name, "why_left"):
        return "leak"
    if (
        matches_keyword(name, "intake")
        and not matches_keyword(name, "quantity", "theme_finance")
        and (kind == "date" or has_term_codes(text_column))
    ):
        return "intake"
    if matches_keyword(name, "numbered_intake") and len(sample) > 2 and parse_sequence_numbers(sample.tolist()):
        return "intake"
    # Later cohorts have term codes that were not in the training data.
    if (
        matches_keyword(name, "period")
        and not matches_keyword(name, "quantity", "theme_finance")
        and has_term_codes(text_column)
    ):
        return "ignored"
    return "ignored" if kind == "text" else "input"


def _has_time_values(text_column: TextColumn, kind: Kind) -> bool:
    return (
        kind == "date"
        or has_term_codes(text_column)
        or (len(text_column.unique_values) > 2 and contains_ordinals(text_column))
    )


def infer_known_at(name: str, table: Table, terms_per_year: int = 2) -> str | None:
    """Return the checkpoint that a `name` such as "term2_gpa" or "Credits, first year" implies, or None."""
    text = tokenize_name(re.sub("[第一二三四]|学期|学年|年次|학기|학년|周|週", r" \g<0> ", name))
    for word, number in _ORDINALS.items():
        text = re.sub(rf"\b{word}\b", number, text)
    for unit, pattern in _UNIT_PATTERNS.items():
        # The unit that follows a number is tried first, or "2nd semester 30 credits" would be term 30.
        match = re.search(rf"\b(\d{{1,3}}) (?:(?:{_ORDINAL_SUFFIXES}) )(?:{pattern})\b", text)
        match = match or re.search(rf"\b(?:{pattern}|{_UNIT_ABBREVIATIONS[unit]}) (\d{{1,3}})\b", text)
        match = match or re.search(rf"\b(\d{{1,3}}) (?:{pattern})\b", text)
        if match and int(match[1]) and not matches_keyword(name, "earlier_schooling"):
            count = int(match[1]) * {"year": terms_per_year, "week": 7}.get(unit, 1)
            return f"{'term' if unit in ('term', 'year') else 'day'}:{count}"
    for term, (season_pattern, other_seasons) in enumerate((("f|fall", "s spring"), ("s|spring", "f fall")), 1):
        if any(
            re.sub(rf"\b({season_pattern})\b", season, tokenize_name(name)) in table for season in other_seasons.split()
        ) and re.search(rf"\b({season_pattern})\b", text):
            return f"term:{term}"
    return "start" if matches_keyword(name, "known_at_start", "theme_background", "protected") else None
