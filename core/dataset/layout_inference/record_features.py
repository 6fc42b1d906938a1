"""Infers interpretable features from the grades, results, credits and activity in a record table."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...ingestion.parsers.grades import find_common_grade, has_grade_f, parse_letter_grade
from ...ingestion.parsers.normalization import normalize_header, tokenize_name
from ...ingestion.table import Table, TextColumn
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, Grade, TableSpec, Theme
from ..outcome_values import is_failure
from ..value_formats import has_term_codes
from ..values.grade_scale import (
    FAILED_FEATURE_NAME,
    PASS_MARK_WITH_E,
    PASS_MARK_WITHOUT_E,
    WITHDRAWN_FEATURE_NAME,
    read_grades,
)
from ..values.reading import read_numbers
from .assessment_features import add_assessment_features, find_weight_header
from .classification_codes import has_classification_codes
from .columns import format_label, has_letter_grades, infer_column, infer_kind, infer_theme
from .feature_builder import CREDITS_FACT, GRADES_FACT, FeatureSpecBuilder
from .term_features import add_term_features

# The maximum of each grade scale and its typical pass mark. Five-point scales vary too much to have one.
_PASS_MARKS = ((1.0, 0.5), (4.4, 0.6), (5.5, None), (7.0, 4.0), (10.0, 5.0), (20.0, 10.0), (31.0, 18.0), (100.0, 50.0))
# 1.0 is the best grade, 4.0 the lowest pass, and the steps are thirds.
_GERMAN_PASS_RANGE, _GERMAN_FAIL_RANGE = (0.7, 4.0), (4.1, 6.0)
_MAX_GRADE = 1000.0
_MAX_LOW_CARDINALITY = 30
_MAX_WORDS, _MAX_CODE_LENGTH, _MAX_SAMPLE_ROWS = 3, 3, 20_000
_GRADING_BASIS = re.compile(r"\b(basis|mode|type|level|option|scheme|scale)\b")
_HIGH_DISTINCTION = "HD"
_MAX_DESCENDING_GRADE = 6.0
_FAILURE_FIELDS: dict[str, Any] = {"fact": "failures", "direction": 1}
_WITHDRAWAL_FIELDS: dict[str, Any] = {"fact": "withdrawals", "direction": 1}


def infer_record_features(
    spec: TableSpec, table: Table, schedule: Table | None, cohort: Table, scale: Mapping[str, Grade]
) -> list[ColumnSpec]:
    """Return the specifications of the features that can be aggregated from the record table `table`."""
    builder = FeatureSpecBuilder(spec)
    key_headers = {normalize_header(name) for name in (*spec.keys, *spec.time)}
    if spec.unit != "term" and (weight_header := find_weight_header(table)):
        key_headers.add(normalize_header(weight_header))
    inferred_columns = [
        (text_column, infer_column(text_column, table))
        for key, text_column in table.columns.items()
        if key not in key_headers
    ]
    candidates = [
        (text_column, column)
        for text_column, column in inferred_columns
        if column.role == "input"
        and not matches_keyword(text_column.name, "id", "cumulative", "due")
        and not _is_cohort_attribute(text_column, cohort)
    ]
    credit_columns = [
        text_column.name
        for text_column, column in candidates
        if matches_keyword(text_column.name, "credits") and _has_quantities(text_column)
    ]
    has_attempted = any(matches_keyword(name, "attempted") for name in credit_columns)
    pass_rules: list[dict[str, Any]] = []
    for text_column, column in candidates:
        name, title = text_column.name, format_label(text_column.name) or text_column.name
        if name in credit_columns:
            if matches_keyword(name, "earned") or (has_attempted and not matches_keyword(name, "attempted")):
                builder.add("Credits earned", "total", "academic", name, fact=CREDITS_FACT)
            else:
                builder.add("Credits attempted", "total", "workload", name, fact=CREDITS_FACT)
        elif has_letter_grades(text_column) or (
            matches_keyword(name, "grade")
            and (_has_numeric_grades(text_column, column) or _has_grade_codes(text_column))
        ):
            pass_rules += _add_grade_features(builder, text_column, scale)
        elif matches_keyword(name, "activity") and _has_quantities(text_column):
            builder.add("Activity in all", "total", "engagement", name, fact="activity", direction=-1)
            if spec.unit != "term":
                builder.add("Activity in the last 14 days", "recent", "engagement", name, fact="activity", direction=-1)
        elif column.kind == "category" and has_classification_codes(text_column):
            if _is_student_attribute(column, text_column) or _has_one_value_at_a_time(text_column, spec, table):
                builder.add(
                    f"{title}, latest", "latest", column.theme, name, kind="category", programme=column.programme
                )
        elif column.kind == "number" or (_has_quantities(text_column) and len(text_column.unique_values) == 2):
            if not (
                matches_keyword(name, "code", "row_number", "period", "day", "week") and infer_theme(name) == "other"
            ):
                builder.add(
                    f"{title}, average", "mean", infer_theme(name), name, real_range=_find_signed_range(text_column)
                )
        elif (
            column.kind == "category"
            and len(text_column.unique_values) <= _MAX_LOW_CARDINALITY
            and _has_result_values(text_column)
        ):
            pass_rules = _add_result_features(builder, text_column) + pass_rules
        elif column.kind == "category" and _is_student_attribute(column, text_column):
            builder.add(f"{title}, latest", "latest", column.theme, name, kind="category", programme=column.programme)
    _add_credit_ratio(builder, pass_rules)
    if spec.unit == "term":
        add_term_features(builder, table)
    else:
        add_assessment_features(builder, table, schedule)
    return list(builder.columns.values())


def _is_cohort_attribute(text_column: TextColumn, cohort: Table) -> bool:
    """An export often repeats a student's attributes on each record. Grades and credits belong to the record."""
    return text_column.name in cohort and not matches_keyword(
        text_column.name, "grade", "credits", "activity", "maybe_outcome"
    )


def _has_quantities(text_column: TextColumn) -> bool:
    sample = text_column.sample().unique_values
    is_number = sample.str.fullmatch(r"-?[0-9.,]+")
    if len(sample) > 0 and (infer_kind(text_column) == "number" or is_number.all()):
        return True
    # Credits have few distinct numbers, so a frequent word such as "TBC" would make them a category.
    return matches_keyword(text_column.name, "credits") and bool(is_number.any()) and (~is_number).sum() <= _MAX_WORDS


def _find_signed_range(text_column: TextColumn) -> tuple[float, float] | None:
    """Return the range of a column with real negative values, so that a later -1 is not taken for a sentinel."""
    numbers = read_numbers(text_column)
    return (np.floor(np.nanmin(numbers)), np.ceil(np.nanmax(numbers))) if (numbers < 0).any() else None


def _has_grade_codes(text_column: TextColumn) -> bool:
    """Return whether the values are short codes of which some are common grades, as in P/F or U/G/VG."""
    codes = text_column.sample().unique_values.tolist()
    if not 0 < len(codes) <= _MAX_LOW_CARDINALITY or _GRADING_BASIS.search(tokenize_name(text_column.name)):
        return False
    results = {grade[0] for grade in map(find_common_grade, codes) if grade}
    is_short = np.mean([len(code) <= _MAX_CODE_LENGTH for code in codes]) > 0.5
    return bool(is_short) and ("fail" in results or {"pass", "withdrawal"} <= results or _HIGH_DISTINCTION in codes)


def _has_one_value_at_a_time(text_column: TextColumn, spec: TableSpec, table: Table) -> bool:
    """Return whether the column describes the student at each time, and not one of several courses."""
    if matches_keyword(text_column.name, "course_word"):
        return False
    headers = [table[name].name for name in (*spec.keys, *spec.time) if name in table]
    rows = table.frame[[*headers, text_column.name]].head(_MAX_SAMPLE_ROWS).dropna().drop_duplicates()
    return bool(rows.duplicated(headers).mean() < 0.1)


def _has_numeric_grades(text_column: TextColumn, column: ColumnSpec) -> bool:
    """The numbers may be mixed with many words such as "absent"."""
    return (
        column.kind == "number" or text_column.sample().unique_values.str.fullmatch(r"[0-9]+([.,][0-9]+)?").sum() >= 3
    )


def _add_grade_features(
    builder: FeatureSpecBuilder, text_column: TextColumn, scale: Mapping[str, Grade]
) -> list[dict[str, Any]]:
    """Returns the rule that identifies a pass, if the grade scale implies one."""
    name, values = text_column.name, text_column.sample().unique_values.tolist()
    numbers = read_numbers(text_column)
    direction = _infer_grade_direction(text_column, numbers)
    builder.add("Grade average", "mean", "academic", name, fact=GRADES_FACT, direction=direction)
    builder.add("Grade trend", "trend", "academic", name, fact=GRADES_FACT, direction=direction)
    if read_grades(text_column, numbers, scale).has_result("withdrawal").any():
        builder.add(WITHDRAWN_FEATURE_NAME, "withdrawn", "workload", name, **_WITHDRAWAL_FIELDS)
    if matches_keyword(name, "average"):
        return []
    pass_values = sorted(value for value in values if _is_pass(value))
    if has_letter_grades(text_column) or np.isnan(numbers).all():
        points = set(map(parse_letter_grade, values))
        # E is the lowest pass on a scale with F, and the failing grade on a scale without.
        pass_mark = PASS_MARK_WITH_E if 0.5 in points and has_grade_f(values) else PASS_MARK_WITHOUT_E
        builder.add(FAILED_FEATURE_NAME, "below", "academic", name, threshold=pass_mark, **_FAILURE_FIELDS)
        return [{"result": name, "matching_values": pass_values, "matching_range": (pass_mark, _MAX_GRADE)}]
    grades = numbers[~np.isnan(numbers)]
    if _is_german_scale(grades):
        fail_values = sorted(filter(is_failure, values))
        builder.add(
            FAILED_FEATURE_NAME,
            "matching",
            "academic",
            name,
            matching_values=fail_values,
            matching_range=_GERMAN_FAIL_RANGE,
            **_FAILURE_FIELDS,
        )
        return [{"result": name, "matching_values": pass_values, "matching_range": _GERMAN_PASS_RANGE}]
    if (typical_mark := _infer_pass_mark(grades)) is None:
        return []
    # The pass mark is inferred, so the feature names state it.
    fields = _FAILURE_FIELDS | {"direction": -direction}
    builder.add(f"Grades below {typical_mark:g}", "below", "academic", name, threshold=typical_mark, **fields)
    return [
        {
            "result": name,
            "matching_values": pass_values,
            "matching_range": (typical_mark, _MAX_GRADE),
            "label": f"Credits graded {typical_mark:g} or more",
        }
    ]


def _infer_grade_direction(text_column: TextColumn, numbers: np.ndarray) -> int:
    """Return -1 if a higher grade is better, 1 if it is worse, and 0 for a scale from 1 to 6, which can be either."""
    grades = numbers[~np.isnan(numbers)]
    if has_letter_grades(text_column) or not len(grades) or "gpa" in tokenize_name(text_column.name).split():
        return -1
    if _is_german_scale(grades):
        return 1
    return -1 if grades.max() > _MAX_DESCENDING_GRADE or ((grades > 0) & (grades < 0.7)).any() else 0


def _is_german_scale(grades: np.ndarray) -> bool:
    tenths = np.round(grades[grades > 0] * 10)
    has_third_steps = np.isin(tenths % 10, (0, 3, 7)).all() and np.isin(tenths % 10, (3, 7)).any()
    return bool(has_third_steps and (tenths == 50).any() and tenths.max() <= 60 and not np.isin(tenths, (43, 47)).any())


def _infer_pass_mark(grades: np.ndarray) -> float | None:
    if not len(grades):
        return None
    min_grade, max_grade = np.quantile(grades, [0.01, 0.99], method="nearest")
    if min_grade >= 2 and 5 <= max_grade <= 5.5 and not (grades % 0.5).any():
        return 3.0
    return next((mark for scale_max, mark in _PASS_MARKS if max_grade <= scale_max), None)


def _is_pass(value: str) -> bool:
    return matches_keyword(value, "passing") and not matches_keyword(value, "negation")


def _has_result_values(text_column: TextColumn) -> bool:
    if matches_keyword(text_column.name, "attendance"):
        return any(matches_keyword(value, "absent", "no") for value in text_column.unique_values)
    return any(is_failure(value) or matches_keyword(value, "absent") for value in text_column.unique_values)


def _add_result_features(builder: FeatureSpecBuilder, text_column: TextColumn) -> list[dict[str, Any]]:
    """Adds counts of values such as "failed", "withdrawn" and "absent". Returns the rule that identifies a pass."""
    values = sorted(text_column.unique_values)
    absence_groups = ("absent", "no") if matches_keyword(text_column.name, "attendance") else ("absent",)
    count_specs: tuple[tuple[str, Theme, str, list[str]], ...] = (
        (FAILED_FEATURE_NAME, "academic", _FAILURE_FIELDS["fact"], list(filter(is_failure, values))),
        (
            WITHDRAWN_FEATURE_NAME,
            "workload",
            _WITHDRAWAL_FIELDS["fact"],
            [value for value in values if matches_keyword(value, "leaving", "not_taken")],
        ),
        (
            "Absences",
            "engagement",
            "attendance",
            [value for value in values if matches_keyword(value, *absence_groups)],
        ),
    )
    for name, theme, fact, matching_values in count_specs:
        if matching_values:
            builder.add(
                name, "matching", theme, text_column.name, matching_values=matching_values, fact=fact, direction=1
            )
    pass_values = list(filter(_is_pass, values))
    return [{"result": text_column.name, "matching_values": pass_values}] if pass_values else []


def _add_credit_ratio(builder: FeatureSpecBuilder, pass_rules: list[dict[str, Any]]) -> None:
    attempted = builder.columns.get("Credits attempted")
    if attempted and pass_rules and "Credits earned" not in builder.columns:
        rule = pass_rules[0]
        builder.add(
            "Credits earned", "earned", "academic", attempted.operands[0], rule.pop("result"), fact=CREDITS_FACT, **rule
        )
    if attempted and "Credits earned" in builder.columns:
        builder.add_credit_ratio("Share of credits earned", "Credits earned", "Credits attempted")


def _is_student_attribute(column: ColumnSpec, text_column: TextColumn) -> bool:
    """A standing or a programme has a latest value; one of several courses in a term does not."""
    if matches_keyword(column.name, "not_a_person") and not matches_keyword(column.name, "theme_academic"):
        return column.programme and not matches_keyword(column.name, "course_word")
    is_simple_category = (
        len(text_column.unique_values) <= _MAX_LOW_CARDINALITY
        and not column.protected_codes
        and not has_term_codes(text_column)
    )
    return column.programme or (
        column.theme != "other" and is_simple_category and not matches_keyword(column.name, "item")
    )
