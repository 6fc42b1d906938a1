"""Converts a Canvas gradebook to a table with a row for each student."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import InputError
from ...findings import Finding, Severity
from ..parsers.normalization import normalize_header
from ..table import Table, TextColumn, build_text_frame

_NOTE_CODE = "canvas-gradebook-recognised"
_ID_HEADERS = ("SIS User ID", "ID", "SIS Login ID")
_SECTION_HEADER = "Section"
_ASSIGNMENT_PATTERN = re.compile(r"(.+?) ?\(\d+\)")
# An assignment group's total starts with its name. The export of one grading period adds that period's title.
_TOTAL_PATTERN = re.compile(
    r"(?i)(?P<group>.+? )??(?P<total>(?:Unposted )?(?:Current|Final|Override) (?:Score|Grade|Points))(?: \(.*\))?"
)
_FEATURE_TOTALS = ("currentscore", "finalscore")
_TEST_STUDENT_NAMES = ("Student, Test", "Test Student")
_EXCUSED, _NOT_ASSIGNED = "ex", "n/a"
_MAX_LEADING_ROWS = 3


def convert_canvas_gradebook(table: Table) -> Table | None:
    """Return a row for each student, with assignments under headers without their ids, or None for another table.

    Raises `InputError` if the gradebook has no students, or concatenates exports of different assignments.
    """
    names = _get_student_names(table)
    id_columns = [table[header] for header in _ID_HEADERS if header in table]
    if not id_columns and _SECTION_HEADER not in table and "Student" not in table:
        return None
    assignments = _find_assignments(table)
    has_id = np.any([np.zeros(len(table), bool), *(column.is_filled for column in id_columns)], axis=0)
    is_points_row = _find_points_rows(table, names, has_id, assignments if id_columns else [])
    if not is_points_row.any():
        return None
    is_student = (has_id | names.is_filled) & ~is_points_row & ~_find_test_students(table, names)
    is_student &= ~_find_repeated_headers(table, id_columns, assignments)
    if not is_student.any():
        raise InputError(f"{table.name} is a Canvas gradebook with no students in it.")
    # Each of several concatenated exports has its own points.
    points_rows = np.flatnonzero(is_points_row)[np.maximum(np.cumsum(is_points_row) - 1, 0)][is_student]
    columns = {column.name: column for column in (names, *id_columns)} | _select_other_columns(table, assignments)
    texts = {header: column.to_strings()[is_student] for header, column in columns.items()}
    texts |= _convert_assignments(assignments, np.flatnonzero(is_student), points_rows)
    note = Finding(
        _NOTE_CODE,
        Severity.NOTE,
        t"{table.name} was read as a Canvas gradebook, with each assignment as a percentage, or as points if it is "
        t"worth none.",
    )
    return replace(table, frame=build_text_frame(texts, table.frame.index[is_student]), notes=(*table.notes, note))


def is_section_header(header: str, notes: Sequence[Finding]) -> bool:
    """Return whether `notes` report a gradebook and `header` is its section, a name that changes each term."""
    is_gradebook = any(note.code == _NOTE_CODE for note in notes)
    return is_gradebook and normalize_header(header) == normalize_header(_SECTION_HEADER)


def is_canvas_total(table: Table, header: str) -> bool:
    """Return whether `header` is one of a converted gradebook's totals for the whole course."""
    match = _TOTAL_PATTERN.fullmatch(header)
    return table.has_note(_NOTE_CODE) and match is not None and not match["group"]


def is_redundant_canvas_column(table: Table, header: str) -> bool:
    """Return whether `header` restates the score, or is the copy of an assignment that has its id in the header."""
    if is_canvas_total(table, header):
        return normalize_header(header) not in _FEATURE_TOTALS
    match = re.fullmatch(r"(.+?) ?\(\d+\) (\(\S+\))", header)
    return table.has_note(_NOTE_CODE) and match is not None and f"{match[1]} #2 {match[2]}" in table


def _get_student_names(table: Table) -> TextColumn:
    """Canvas exports names in one column or, optionally, in two."""
    if "FirstName" in table and "LastName" in table and _find_assignments(table):
        first_names, last_names = table["FirstName"].to_strings(), table["LastName"].to_strings()
        full_names = pd.Series(first_names + " " + last_names, dtype="str").str.strip()
        codes = np.where(full_names == "", -1, np.arange(len(table)))
        return replace(table["FirstName"], name="Student", codes=codes, unique_values=full_names)
    return table.get("Student") or next(iter(table.columns.values()))


def _find_assignments(table: Table) -> list[tuple[str, TextColumn]]:
    matches = (
        (_ASSIGNMENT_PATTERN.fullmatch(unicodedata.normalize("NFKC", column.name)), column)
        for column in table.columns.values()
    )
    return [(match[1], text_column) for match, text_column in matches if match]


def _match_cells(text_column: TextColumn, pattern: str) -> np.ndarray:
    return text_column.expand_to_rows(text_column.unique_values.str.fullmatch(pattern, case=False), False)


def _find_points_rows(
    table: Table, names: TextColumn, has_id: np.ndarray, assignments: list[tuple[str, TextColumn]]
) -> np.ndarray:
    """Return the mask of the "Points Possible" rows, which sorting or concatenation can move anywhere.

    The label is localized, so a row also qualifies if it has points but no id, and leads or has "(read only)" totals.
    """
    is_points_row = _match_cells(names, r"points\s+possible")
    if has_id.all() or not assignments:
        return is_points_row
    is_candidate = np.arange(len(table)) < min(_MAX_LEADING_ROWS, np.argmax(has_id) if has_id.any() else len(table))
    for column in table.columns.values():
        if _TOTAL_PATTERN.fullmatch(column.name):
            is_candidate |= ~has_id & _match_cells(column, r"[(（].*[)）]")
    if is_candidate.any():
        is_points_row |= is_candidate & np.any([column.numbers >= 0 for _, column in assignments], axis=0)
    return is_points_row


def _find_test_students(table: Table, names: TextColumn) -> np.ndarray:
    """The test student's name is localized, but its login is always a SHA-1 digest and it has no SIS id."""
    is_test_student = np.isin(names.to_strings(), _TEST_STUDENT_NAMES)
    if "SIS Login ID" in table and "SIS User ID" in table:
        has_digest = _match_cells(table["SIS Login ID"], "[0-9a-f]{40}")
        # In a pseudonymized export, every login may be a digest.
        if has_digest.mean() < 0.5:
            is_test_student |= has_digest & ~table["SIS User ID"].is_filled
    return is_test_student


def _find_repeated_headers(
    table: Table, id_columns: list[TextColumn], assignments: list[tuple[str, TextColumn]]
) -> np.ndarray:
    """Return the mask of the header rows of further exports, whose assignments have other ids."""
    if not id_columns:
        return np.zeros(len(table), bool)
    is_header = id_columns[0].to_strings() == id_columns[0].name
    for title, column in assignments if is_header.any() else ():
        if (is_other := is_header & ~_match_cells(column, rf"{re.escape(title)} ?\(\d+\)")).any():
            raise InputError(
                f"{table.name}, row {column.row_numbers[is_other][0]:,}: another gradebook starts here, and lacks "
                f"'{title}' in the same column. Give each gradebook as its own file."
            )
    return is_header


def _select_other_columns(table: Table, assignments: list[tuple[str, TextColumn]]) -> dict[str, TextColumn]:
    """Return the section, the custom columns and the course's totals, without the totals of assignment groups."""
    skipped_columns = {*(column for _, column in assignments), table.get("FirstName"), table.get("LastName")}
    columns = {}
    for column in table.columns.values():
        match = _TOTAL_PATTERN.fullmatch(column.name)
        if column not in skipped_columns and not (match and match["group"]):
            columns[match["total"] if match else column.name] = column
    return columns


def _convert_assignments(
    assignments: list[tuple[str, TextColumn]], student_rows: np.ndarray, points_rows: np.ndarray
) -> dict[str, np.ndarray]:
    texts = {}
    header_counts: Counter[str] = Counter()
    missed_counts, unmarked_counts = np.zeros((2, len(student_rows)), int)
    for title, column in assignments:
        raw_values, points = column.to_strings()[student_rows], column.numbers[student_rows]
        max_points = column.numbers[points_rows]
        is_assigned = ~_match_cells(column, f"{_EXCUSED}|{_NOT_ASSIGNED}")[student_rows]
        is_marked = is_assigned & column.is_filled[student_rows]
        # Work on Canvas's "GPA scale" is exported as letters, and all other work as points.
        if is_marked.any() and np.isnan(points).all():
            unit, values = "grade", points
        elif (max_points > 0).any():
            unit, values = "%", 100 * points / np.where(max_points > 0, max_points, np.nan)
        else:
            unit, values = "points", points
        header = f"{title} ({unit})"
        cells = np.where(np.isnan(values), "", np.char.mod("%.4f", values))
        cells = np.where(is_marked & np.isnan(points), raw_values, cells)
        header_counts[normalize_header(header)] += 1
        if (occurrence := header_counts[normalize_header(header)]) > 1:
            # Ids change each term, so a repeated title is numbered. Models stored by 0.2.0 read it under its id.
            header, texts[f"{column.name} ({unit})"] = f"{title} #{occurrence} ({unit})", cells
        texts[header] = cells
        is_required = is_assigned & (max_points > 0)
        missed_counts += is_required & (points == 0)
        # An assignment that most of its assigned students have no mark for is assumed not to be due yet.
        if is_marked.sum() >= is_assigned.sum() / 2:
            unmarked_counts += is_required & ~is_marked
    return texts | {
        "Assignments missed": missed_counts.astype(str),
        "Assignments unmarked": unmarked_counts.astype(str),
    }
