"""Converts Moodle's grade export: blanks unmarked work, and adds a total for each type of activity."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ...findings import Finding, Severity
from ..parsers import numbers
from ..table import Table, TextColumn, build_text_frame

_NOTE_CODE = "moodle-grades-recognised"
_DOWNLOAD_TIME_HEADER = "Last downloaded from this course"
_COURSE_TOTAL_HEADERS = ("Course total (Real)", "Course total (Percentage)", "Course total (Letter)")
# "Quiz: Week 1 (Real)" is an activity, and "Course total (Real)" is a total or a manual item. Every word is localized.
_ITEM_PATTERN = re.compile(r"(?P<title>(?:(?P<activity_type>[^:]+?) ?: ?)?.+?) ?\((?P<display_type>[^()\d]+)\)")
_UNIX_TIME_RANGE = (1.2e9, 2.5e9)
_UNMARKED = "-"


@dataclass(frozen=True)
class _GradeItem:
    column: TextColumn
    title: str
    activity_type: str | None
    display_type: str


def convert_moodle_grades(table: Table) -> Table | None:
    """Return `table` with unmarked work blank and with the totals added, or None if it is not a grade export."""
    items = _find_grade_items(table)
    time_column = _find_download_time(table, items) if items else None
    if time_column is None and not any(header in table for header in _COURSE_TOTAL_HEADERS):
        return None
    frame = table.frame.drop(columns=[time_column.name] if time_column else [])
    for item in items:
        if _UNMARKED in frame[item.column.name].cat.categories:
            frame[item.column.name] = frame[item.column.name].cat.remove_categories(_UNMARKED)
    totals = {header: cells for header, cells in _compute_totals(items).items() if header not in table}
    note = Finding(
        _NOTE_CODE,
        Severity.NOTE,
        t"{table.name} was read as a Moodle grade export, with a total for each type of activity.",
    )
    frame = frame.assign(**dict(build_text_frame(totals, frame.index).items()))
    if time_column:
        # It stays the last column, for the layouts that read it. Inference ignores it.
        frame[time_column.name] = table.frame[time_column.name]
    return replace(table, frame=frame, notes=(*table.notes, note))


def is_moodle_total(table: Table, header: str) -> bool:
    """Return whether `header` is a converted export's course total, in any display type, or an added total."""
    if not table.has_note(_NOTE_CODE):
        return False
    items = _find_grade_items(table)
    activity_types = {item.activity_type for item in items} - {None}
    titles = {f"{activity_type} {measure}" for activity_type in activity_types for measure in ("total", "average")}
    # Moodle writes the course total after every other item.
    titles.update([item.title for item in items if item.title not in titles and not item.activity_type][-1:])
    return any(item.column.name == header and item.title in titles for item in items)


def is_unusable_moodle_column(table: Table, header: str) -> bool:
    """Return whether `header` is the download time, an item's feedback, or a letter beside the item's number."""
    if not table.has_note(_NOTE_CODE):
        return False
    items = _find_grade_items(table)
    item = next((item for item in items if item.column.name == header), None)
    if item is None:
        time_column = _find_download_time(table, items) if items else None
        return time_column is not None and time_column.name == header
    # The feedback follows an item's grades, as the letter follows its points and percentage.
    first_item = next(other for other in items if other.title == item.title)
    return item is not first_item and not _is_numeric(item.column)


def _find_grade_items(table: Table) -> list[_GradeItem]:
    return [
        _GradeItem(column, match["title"], match["activity_type"], match["display_type"])
        for column in table.columns.values()
        if (match := _ITEM_PATTERN.fullmatch(_strip_occurrence(unicodedata.normalize("NFKC", column.name))))
    ]


def _strip_occurrence(header: str) -> str:
    """Two activities can share a name, and the reader then numbers the second header."""
    return re.sub(r"(?<=\)) \(\d+\)$", "", header)


def _find_download_time(table: Table, items: list[_GradeItem]) -> TextColumn | None:
    """The header is localized, so it is otherwise the column after the last item, if its Unix times repeat."""
    if column := table.get(_DOWNLOAD_TIME_HEADER):
        return column
    columns = list(table.columns.values())
    index = columns.index(items[-1].column) + 1
    if index == len(columns) or max(Counter(item.display_type for item in items).values()) < 2:
        return None
    texts = columns[index].sample().unique_values
    times = numbers.parse_numbers(numbers.strip_number_formatting(texts), table.locale_format.decimal or ".")
    is_repeated = 0 < len(columns[index].unique_values) <= max(1, len(table) / 2)
    is_unix_time = ((times > _UNIX_TIME_RANGE[0]) & (times < _UNIX_TIME_RANGE[1])).all()
    return columns[index] if is_repeated and len(times) and is_unix_time else None


def _is_numeric(column: TextColumn) -> bool:
    return bool(column.is_filled.any() and np.mean(~np.isnan(column.numbers[column.is_filled])) > 0.5)


def _compute_totals(items: list[_GradeItem]) -> dict[str, np.ndarray]:
    """Return the sum of each activity type's points, or the mean of its percentages, over a student's marked work."""
    numeric_items = [item for item in items if _is_numeric(item.column)]
    # The course total shows whether a display type is numeric, even if no activity of some type is marked yet.
    is_percentage_by_display_type = {
        item.display_type: item.column.unique_values.str.contains("%", regex=False).any() for item in numeric_items
    }
    groups: dict[tuple[str, str], list[np.ndarray]] = {}
    for item in items:
        if item.activity_type and item.display_type in is_percentage_by_display_type:
            groups.setdefault((item.activity_type, item.display_type), []).append(item.column.numbers)
    totals = {}
    for (activity_type, display_type), grades in groups.items():
        marked_counts, values = (~np.isnan(np.stack(grades))).sum(axis=0), np.nansum(grades, axis=0)
        measure = "total"
        if is_percentage_by_display_type[display_type]:
            measure, values = "average", values / np.maximum(marked_counts, 1)
        cells = np.where(marked_counts > 0, np.char.mod("%.4f", values), "")
        totals[f"{activity_type} {measure} ({display_type})"] = cells
    return totals
