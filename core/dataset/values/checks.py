"""Reports the values that were read as missing, and asks about grade codes that affect many students."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...errors import Answer, InputError, UnresolvedQuestionError
from ...findings import Cells, Count, Finding, Hint, Severity
from ...ingestion.table import TextColumn
from ..layout.schema import ColumnSpec
from .grade_scale import list_grade_headers, read_grades
from .reading import find_sentinel_rows
from .record_values import RecordValues

if TYPE_CHECKING:
    from ..cohort import Cohort

# Below this fraction of students, an unrecognised code is treated as missing and reported.
_MIN_QUESTION_FRACTION = 0.03
_NUMERIC_MEASURES = ("total", "recent", "mean", "latest", "trend", "below", "earned", "withdrawn")


@dataclass(frozen=True, eq=False)
class _RecordSource:
    """A column of records that features read. `student_mask` marks those with an unreadable value."""

    values: RecordValues
    is_unreadable: np.ndarray
    is_sentinel: np.ndarray
    student_mask: np.ndarray

    @property
    def location(self) -> str:
        return f"{self.values.text_column.file_name}, column '{self.values.text_column.name}'"

    def list_unreadable_values(self) -> list[str]:
        return _list_values(self.values.text_column, self.is_unreadable)


def _list_values(text_column: TextColumn, mask: np.ndarray) -> list[str]:
    """Return the distinct values of the rows in `mask`, most frequent first."""
    indices, counts = np.unique(text_column.codes[mask], return_counts=True)
    return list(text_column.unique_values.iloc[indices[np.argsort(-counts, kind="stable")]])


def _iterate_sources(
    cohort: Cohort, columns: Iterable[ColumnSpec], seen: set[tuple[str, str]] | None = None
) -> Iterator[_RecordSource]:
    """Yield each column of records that `columns` read as numbers or grades, unless it is in `seen`."""
    seen = set() if seen is None else seen
    for column in columns:
        if column.table not in cohort.records or column.kind != "number":
            continue
        records, grade_headers = cohort.records[column.table], list_grade_headers(cohort.layout, column.table)
        for index, header in enumerate(column.operands):
            is_present = header in records.table or (records.schedule is not None and header in records.schedule)
            is_read = column.formula in _NUMERIC_MEASURES or header in grade_headers
            if is_present and is_read and (column.table, header) not in seen:
                seen.add((column.table, header))
                aggregator = cohort.aggregators[column.table]
                values = aggregator.read_values(column, index)
                yield _RecordSource(
                    values,
                    aggregator.select_known_records(values.is_unreadable),
                    aggregator.select_known_records(values.is_sentinel),
                    aggregator.select_students(values.is_unreadable),
                )


def find_unreadable_records(cohort: Cohort, column: ColumnSpec) -> np.ndarray:
    """Return the mask of the students for whom `column` is built from an unrecognised code or word."""
    masks = [source.student_mask for source in _iterate_sources(cohort, [column])]
    return np.logical_or.reduce([np.zeros(len(cohort), bool), *masks])


def collect_value_findings(cohort: Cohort) -> list[Finding]:
    """Return a finding for each input's sentinels, and for its unrecognised grades and words in records."""
    findings: dict[Finding, None] = {}
    seen: set[tuple[str, str]] = set()
    for column in cohort.layout.get_columns_by_role("input"):
        # An ambiguous number is an error only where a model reads the column.
        with suppress(InputError):
            findings |= dict.fromkeys(_collect_column_findings(cohort, column, seen))
    return list(findings)


def _collect_column_findings(cohort: Cohort, column: ColumnSpec, seen: set[tuple[str, str]]) -> list[Finding]:
    findings = []
    for source in _iterate_sources(cohort, [column], seen):
        if source.is_sentinel.any():
            findings.append(_report_sentinels(source.values.text_column, source.is_sentinel))
        if source.is_unreadable.any():
            findings.append(_report_unreadable(source.values.text_column, source.is_unreadable, source.values.is_grade))
    if (text_column := cohort.text_columns.get(column.name)) is not None:
        if column.kind == "number" and (is_sentinel := find_sentinel_rows(text_column, column.real_range)).any():
            findings.append(_report_sentinels(text_column, is_sentinel))
        elif column.letter_grades:
            is_unrecognised = read_grades(text_column, text_column.numbers, cohort.layout.grades).is_unrecognised
            findings += [_report_unreadable(text_column, is_unrecognised, True)] if is_unrecognised.any() else []
    return findings


def _report_sentinels(text_column: TextColumn, mask: np.ndarray) -> Finding:
    return Finding(
        "sentinel-values",
        Severity.NOTE,
        t"{text_column.file_name}, column '{text_column.name}': {Cells(_list_values(text_column, mask))} is outside "
        t"the scale, and was read as missing in {Count(mask.sum())} of the cells.",
    )


def _report_unreadable(text_column: TextColumn, mask: np.ndarray, is_grade: bool) -> Finding:
    location = t"{text_column.file_name}, column '{text_column.name}'"
    values, count = Cells(_list_values(text_column, mask)), Count(mask.sum())
    if is_grade:
        message = t"{location}: the grade scale lacks {values}, so the grade is unknown in {count} of the cells. "
        return Finding("unknown-grades", Severity.WARNING, message + t"Define each code{Hint('--grade CODE=RESULT')}.")
    message = t"{location}: {count} of the cells held no number ({values}), so totals over them are blank."
    return Finding("unreadable-record-numbers", Severity.WARNING, message)


def require_known_grades(cohort: Cohort, columns: Iterable[ColumnSpec], rows: np.ndarray) -> None:
    """Raise `UnresolvedQuestionError` if `columns` read unrecognised grade codes for many of the students in `rows`."""
    for source in _iterate_sources(cohort, columns):
        count = int(source.student_mask[rows].sum())
        if source.values.is_grade and count and count >= _MIN_QUESTION_FRACTION * len(rows):
            codes = source.list_unreadable_values()
            raise UnresolvedQuestionError(
                "unknown-grades",
                t"{source.location}: the grade scale lacks {Cells(codes, 12)}, which {Count(count)} of the "
                t"{cohort.row_unit}s have. Say whether each is a pass, a fail, a withdrawal, no result or "
                t"unknown{Hint('--grade CODE=pass, =fail, =withdrawal, =none, =unknown, or with points =pass:3.5')}.",
                _list_answers(codes),
            )


def _list_answers(codes: list[str]) -> list[Answer]:
    meanings = {"a pass": "pass", "a fail": "fail", "a withdrawal": "withdrawal", "no result": "none"}
    return [
        *(Answer(f"{codes[0]} is {text}", {"grade": [f"{codes[0]}={result}"]}) for text, result in meanings.items()),
        Answer(f"{codes[0]} has these points", value_option="grade", value_template=codes[0] + "={}"),
        Answer("Treat them all as missing", {"grade": [f"{code}=unknown" for code in codes]}),
    ]


def require_record_numbers(cohort: Cohort, columns: Iterable[ColumnSpec], rows: np.ndarray) -> None:
    """Raise `InputError` if `columns` read words in place of numbers for most of the students in `rows`."""
    for source in _iterate_sources(cohort, columns):
        if not source.values.is_grade and (count := source.student_mask[rows].sum()) > len(rows) / 2 > 1:
            raise InputError(
                t"{source.location} held numbers in training, and holds {Cells(source.list_unreadable_values())} for "
                t"{Count(count)} of the {cohort.row_unit}s. Export it with numbers, or train a model without it."
            )
