"""Infers the features of term and course records that follow a student from one term to the next."""

import numpy as np
import pandas as pd

from ...ingestion.table import Table, TextColumn
from ..features.record_source import combine_codes
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, TableSpec
from ..values.grade_scale import FAILED_FEATURE_NAME, WITHDRAWN_FEATURE_NAME
from .classification_codes import has_classification_codes
from .columns import infer_kind
from .feature_builder import CREDITS_FACT, GRADES_FACT, FeatureSpecBuilder, find_course_headers, has_large_classes

_MAX_TERM_TABLE_ROWS_PER_TERM = 1.1
_PROGRAMME_FACT, _ENROLMENT_FACT = "programme", "enrolment"


def add_term_features(builder: FeatureSpecBuilder, table: Table) -> None:
    """Add the record count, and the variants over time of the grade, credit and programme features in `builder`."""
    spec = builder.spec
    headers = [header for header in (*spec.keys, *spec.time) if header in table]
    term_count = combine_codes(*(table[header].codes for header in headers)).max(initial=0) + 1
    has_one_row_per_term = len(table) <= _MAX_TERM_TABLE_ROWS_PER_TERM * term_count
    is_academic = any(column.fact in (GRADES_FACT, CREDITS_FACT) for column in builder.columns.values())
    label = "Terms enrolled" if has_one_row_per_term else "Courses taken" if is_academic else "Records on file"
    builder.add(f"Entries in {spec.name}", "count", "workload", label=label, fact=CREDITS_FACT if is_academic else "")
    _add_category_features(builder, table)
    if grades := builder.columns.get("Grade average"):
        _add_grade_features(builder, grades, table, has_one_row_per_term=has_one_row_per_term)
    _add_credit_features(builder)
    _add_cumulative_features(builder, table)
    for name in (FAILED_FEATURE_NAME, WITHDRAWN_FEATURE_NAME):
        if (column := builder.columns.get(name)) and not has_one_row_per_term:
            builder.add_variant(f"{name} (latest term)", column, label=f"{name}, latest term", scope="latest")
    if is_academic:
        builder.add("Terms away", "gaps", "engagement", fact=_ENROLMENT_FACT, direction=1)
    if is_academic and spec.seasons:
        builder.add("Short sessions attended", "active", "workload", scope="short", fact=_ENROLMENT_FACT)
        builder.add("Term of the year", "season", "background")


def _add_category_features(builder: FeatureSpecBuilder, table: Table) -> None:
    for column in builder.list_columns("latest"):
        # A short session is dated with the next main term, whose standing or programme is the later one.
        column = column.copy_with(scope="main" if builder.spec.seasons else None)
        builder.update(column, fact=_PROGRAMME_FACT if column.programme else "")
        if column.programme:
            builder.add_variant(
                "Changes of programme", column, formula="changes", kind="number", fact="programme changes"
            )
            if has_classification_codes(table[column.operands[0]]):
                builder.add_variant("Programme family", column, by_family=True, fact=_PROGRAMME_FACT)


def _add_grade_features(
    builder: FeatureSpecBuilder, grades: ColumnSpec, table: Table, *, has_one_row_per_term: bool
) -> None:
    is_gpa = has_one_row_per_term and matches_keyword(grades.operands[0], "average")
    noun, capitalized_noun = ("GPA", "GPA") if is_gpa else ("grade average", "Grade average")
    builder.add_variant(f"{capitalized_noun} in the latest term", grades, scope="latest")
    builder.add_variant(f"Change in {noun}", grades, scope="change")
    builder.add_variant("Lowest term GPA" if is_gpa else "Lowest grade", grades, formula="minimum")
    if (relative := _find_class(builder, grades, table, has_one_row_per_term=has_one_row_per_term)) is None:
        return
    subject = "GPA" if is_gpa else "Grade"
    builder.add_variant(f"{subject} percentile in class, average", relative)
    builder.add_variant(f"{subject} percentile in class, latest term", relative, scope="latest")
    builder.add_variant(f"{subject} percentile in class, lowest", relative, formula="minimum")
    builder.add_variant(
        f"{subject} against the class average, latest term", relative, relative="distance", scope="latest"
    )


def _find_class(
    builder: FeatureSpecBuilder, grades: ColumnSpec, table: Table, *, has_one_row_per_term: bool
) -> ColumnSpec | None:
    """Return `grades` as a percentile in the course, programme or term: the first that has large classes."""
    spec = builder.spec
    institutions = [column.name for column in table.columns.values() if matches_keyword(column.name, "institution")][:1]
    courses = [] if has_one_row_per_term else find_course_headers(table, spec)
    programmes = [column.operands[0] for column in builder.list_columns("latest") if column.programme][:1]
    for headers in (*filter(None, (courses, programmes)), []):
        by_family = bool(headers) and headers is programmes and has_classification_codes(table[headers[0]])
        if has_large_classes(table, [*spec.time, *institutions, *headers]) or (
            by_family and has_large_classes(table, [*spec.time, *institutions])
        ):
            return grades.copy_with(relative="percentile", within=[*institutions, *headers], by_family=by_family)
    return None


def _add_credit_features(builder: FeatureSpecBuilder) -> None:
    attempted, earned = (builder.columns.get(name) for name in ("Credits attempted", "Credits earned"))
    for column in filter(None, (attempted, earned)):
        builder.add_variant(f"{column.name} in the latest term", column, scope="latest")
    if attempted and earned:
        names = [f"{column.name} in the latest term" for column in (earned, attempted)]
        builder.add_credit_ratio("Share of credits earned in the latest term", *names)
    if load := attempted or earned:
        builder.add_variant(f"Change in {load.name.lower()}", load, scope="change")
    if total := next((column for column in (earned, attempted) if column and column.formula == "total"), None):
        builder.add_variant(f"{total.name} per term", total, formula="pace")


def _add_cumulative_features(builder: FeatureSpecBuilder, table: Table) -> None:
    spec = builder.spec
    for text_column in table.columns.values():
        header = text_column.name
        if not matches_keyword(header, "cumulative") or not matches_keyword(header, "grade", "average", "credits"):
            continue
        if infer_kind(text_column) != "number" or not _varies_within_students(text_column, table, spec):
            continue
        scope = "main" if spec.seasons else None
        if matches_keyword(header, "grade", "average") and not matches_keyword(header, "credits"):
            direction = grades.direction if (grades := builder.columns.get("Grade average")) else 0
            name = "Cumulative GPA" if matches_keyword(header, "average") else "Cumulative grade"
            builder.add(name, "latest", "academic", header, scope=scope, fact=GRADES_FACT, direction=direction)
        elif matches_keyword(header, "attempted"):
            builder.add("Cumulative credits attempted", "latest", "workload", header, scope=scope, fact=CREDITS_FACT)
        else:
            builder.add("Cumulative credits", "latest", "academic", header, scope=scope, fact=CREDITS_FACT)


def _varies_within_students(text_column: TextColumn, table: Table, spec: TableSpec) -> bool:
    """An export may repeat today's cumulative value on every past term, which would leak the later terms."""
    students = combine_codes(*(table[header].codes for header in spec.keys if header in table))
    frame = pd.DataFrame(
        {"term": combine_codes(*(table[header].codes for header in spec.time)), "value": text_column.codes}
    )
    ranges = frame[text_column.is_filled].groupby(students[text_column.is_filled]).agg(["min", "max"])
    has_several_terms, varies = ((ranges[name, "min"] != ranges[name, "max"]).to_numpy() for name in frame)
    return bool(has_several_terms.any() and np.mean(varies[has_several_terms]) > 0.5)
