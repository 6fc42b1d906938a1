"""Reads a column of grades with the layout's scale. A code that the scale does not list has its common meaning."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from ...errors import InputError, format_names
from ...findings import Hint
from ...ingestion.parsers.grades import GradeResult, find_common_grade, parse_letter_grade
from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS, normalize_category
from ...ingestion.table import TextColumn
from ..concealment import match_key
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, Grade, Layout

MAX_GRADE_POINTS = 4.5
# The pass marks of letter scales, where E is the lowest pass and where it is the failing grade.
PASS_MARK_WITH_E, PASS_MARK_WITHOUT_E = 0.1, 0.6
FAILED_FEATURE_NAME, WITHDRAWN_FEATURE_NAME = "Courses failed", "Courses withdrawn from"
# Among numbers with no B, C or D, these letters mean audit or absent, missing and other.
_NON_GRADE_LETTERS = ("a", "m", "o")
_RESULTS: tuple[GradeResult, ...] = get_args(GradeResult)
_DEFINITION_SYNTAX = re.compile(r"(?:([a-z]+):)?(-?[0-9]{1,4}(?:\.[0-9]{1,3})?)")


@dataclass(frozen=True, eq=False)
class GradeColumn:
    """`grades` has the meaning of each code by its index in `text_column.unique_values`, and None if it is unknown.

    `listed_indices` are the codes that the layout's scale lists.
    """

    text_column: TextColumn
    grades: dict[int, Grade | None]
    listed_indices: frozenset[int]

    def select_rows(self, indices: Iterable[int]) -> np.ndarray:
        """Return the mask of the rows that hold the codes at `indices`."""
        is_selected = np.zeros(len(self.text_column.unique_values), bool)
        is_selected[list(indices)] = True
        return self.text_column.expand_to_rows(is_selected, False)

    def has_result(self, *results: GradeResult) -> np.ndarray:
        return self.select_rows(index for index, grade in self.grades.items() if grade and grade.result in results)

    @property
    def is_unrecognised(self) -> np.ndarray:
        return self.select_rows(index for index, grade in self.grades.items() if grade is None)

    @property
    def is_unknown(self) -> np.ndarray:
        return self.is_unrecognised | self.has_result("unknown")

    def apply_points(self, numbers: np.ndarray) -> np.ndarray:
        """Return `numbers`, which has a value for each row, with each code's points, or NaN if it has none."""
        points = np.full(len(self.text_column.unique_values), np.nan)
        for index, grade in self.grades.items():
            points[index] = math.nan if grade is None or grade.points is None else grade.points
        return np.where(self.select_rows(self.grades), self.text_column.expand_to_rows(points), numbers)


def read_grades(text_column: TextColumn, numbers: np.ndarray, scale: Mapping[str, Grade]) -> GradeColumn:
    """Return the meaning of the codes in `text_column`. `numbers` has each row's number, without sentinels."""
    is_text = text_column.is_filled & np.isnan(text_column.numbers)
    listed = {normalize_category(code): grade for code, grade in scale.items()}
    has_numeric_codes = any(not key[:1].isalpha() for key in listed)
    is_code = text_column.is_filled if has_numeric_codes else is_text
    values = text_column.unique_values.tolist()
    codes = {int(index): values[index] for index in np.unique(text_column.codes[is_code])}
    text_indices = set(np.unique(text_column.codes[is_text]).tolist()) if has_numeric_codes else codes.keys()
    is_other_scale = bool((numbers > MAX_GRADE_POINTS).sum() > is_text.sum() / 10)
    has_middle_letters = any(1 <= parse_letter_grade(codes[index]) < 3.5 for index in text_indices)
    has_non_grade_letters = bool((numbers > 0).any()) and not has_middle_letters
    grades: dict[int, Grade | None] = {}
    listed_indices = set()
    for index, code in codes.items():
        if grade := listed.get(match_key(code, listed)):
            listed_indices.add(index)
        elif index not in text_indices:
            continue
        elif has_non_grade_letters and normalize_category(code) in _NON_GRADE_LETTERS:
            grade = Grade(result="none")
        elif is_other_scale and matches_keyword(code, "not_taken", "absent"):
            grade = Grade(result="withdrawal")
        else:
            grade = find_default_grade(code)
        # Points on the four-point scale cannot be averaged with marks out of 20 or 100.
        if grade and is_other_scale and not grade.confirmed and grade.points == parse_letter_grade(code):
            grade = grade.copy_with(points=None)
        grades[index] = grade
    return GradeColumn(text_column, grades, frozenset(listed_indices))


def find_default_grade(code: str) -> Grade | None:
    """Return the meaning of a common code, or of a word such as "Reprovado", or None."""
    if common := find_common_grade(code):
        return Grade(result=common[0], points=common[1] and round(common[1], 9))
    is_negated = matches_keyword(code, "negation")
    if matches_keyword(code, "failing"):
        return None if is_negated else Grade(result="fail")
    if matches_keyword(code, "leaving", "not_taken", "absent"):
        return Grade(result="withdrawal")
    if matches_keyword(code, "undecided", "yet"):
        return Grade(result="none")
    if matches_keyword(code, "passing"):
        return Grade(result="fail" if is_negated else "pass")
    return Grade(result="pass") if matches_keyword(code, "finished") and not is_negated else None


def get_counted_result(column: ColumnSpec) -> GradeResult | None:
    """Return the result that `column` counts. An inferred `matching` column is identified by its name."""
    if column.formula == "matching":
        name = column.name.partition(" (")[0]
        return "fail" if name == FAILED_FEATURE_NAME else "withdrawal" if name == WITHDRAWN_FEATURE_NAME else None
    return "fail" if column.formula == "below" else "withdrawal" if column.formula == "withdrawn" else None


def list_grade_headers(layout: Layout, table: str) -> list[str]:
    """Return the columns of the records `table` that hold grades or results."""
    headers = [
        column.operands[-1]
        for column in layout.columns
        if column.table == table
        and column.operands
        and (
            column.formula in ("earned", "withdrawn", "below")
            or (
                column.kind == "number"
                and (column.formula in ("mean", "trend", "latest", "minimum") or get_counted_result(column))
                and matches_keyword(column.operands[-1], "grade")
            )
        )
    ]
    rule = layout.outcome and layout.outcome.next_term
    return list(dict.fromkeys([*headers, *([rule.grade] if rule and rule.table == table else [])]))


def parse_grade_definitions(definitions: Iterable[str]) -> dict[str, Grade]:
    """Parse definitions such as "XF=F", "EX=pass", "HD=7" and "E=fail:0.5". Raises `InputError` for any other form."""
    scale = {}
    for definition in definitions:
        code, _, meaning = (part.strip() for part in definition.rpartition("="))
        grade = _parse_meaning(meaning.casefold())
        if not code or grade is None:
            raise InputError(
                t"'{definition}' does not define a grade{Hint('--grade')}. Write CODE=RESULT, CODE=POINTS, "
                t"CODE=RESULT:POINTS or CODE=LETTER, as in 'XF=fail:0'. The results are {format_names(_RESULTS)}."
            )
        if code.lower() in MISSING_VALUE_MARKERS:
            raise InputError(t"'{code}' marks a missing value, so it cannot be defined as a grade{Hint('--grade')}.")
        scale[code] = grade.copy_with(confirmed=True)
    return scale


def _parse_meaning(meaning: str) -> Grade | None:
    if meaning in _RESULTS:
        return Grade(result=cast(GradeResult, meaning))
    if parts := _DEFINITION_SYNTAX.fullmatch(meaning):
        points = float(parts[2])
        result = parts[1] or ("pass" if points > 0 else "fail")
        return Grade(result=result, points=points) if result in _RESULTS else None
    return find_default_grade(meaning) if find_common_grade(meaning) else None


def set_grades(layout: Layout, grades: Mapping[str, Grade]) -> Layout:
    """Return `layout` with `grades` in place of its own entries for the same codes."""
    if not grades:
        return layout
    keys = set(map(normalize_category, grades))
    other_grades = {code: grade for code, grade in layout.grades.items() if normalize_category(code) not in keys}
    return layout.copy_with(grades=other_grades | dict(grades))
