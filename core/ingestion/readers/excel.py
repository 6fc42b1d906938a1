"""Reads workbooks: selects the sheet that holds the table and converts its cells to text."""

import datetime
import io
import re
import zipfile
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...errors import Answer, InputError, UnresolvedQuestionError, format_names
from ...findings import Finding, Hint, Severity
from .. import limits
from ..parsers.normalization import normalize_category
from ..table import LocaleFormat
from .header_detection import HEAD_ROW_COUNT, RawSheet, encode_text_column, find_header_row

# A sheet below this fraction of the largest one's size is assumed to be notes or a data dictionary.
_MIN_DATA_SHEET_FRACTION = 0.1
_CELL_REFERENCE = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>')


def read_workbook(file_name: str, data: bytes, sheet_name: str | None, max_rows: int) -> RawSheet:
    """Return the sheet `sheet_name`, or else the only sheet of data.

    Raises `InputError` if that fails or exceeds a limit.
    """
    if data.startswith(b"PK"):
        _check_sheet_dimensions(file_name, data)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        worksheet = (
            _get_sheet(file_name, workbook, sheet_name) if sheet_name else _select_data_sheet(file_name, workbook)
        )
        limits.check_shape(file_name, worksheet.height - HEAD_ROW_COUNT, worksheet.width, max_rows)
        rows = worksheet.to_python(skip_empty_area=False)
        _fill_merged_cells(rows, worksheet)
    except CalamineError as error:
        raise InputError(f"{file_name} is not a workbook that can be read. Save it again as xlsx.") from error
    if not rows:
        raise InputError(f"{file_name}, sheet '{worksheet.name}', is empty. Choose the sheet that has the table.")
    head_rows = [[_format_cell(cell) for cell in row] for row in rows[:HEAD_ROW_COUNT]]
    header_index = find_header_row(head_rows)
    columns = [
        encode_text_column(pa.chunked_array([pa.array(map(_format_cell, cells[header_index + 1 :]), pa.string())]))
        for cells in zip(*rows, strict=True)
    ]
    note = Finding(
        "sheet-selected",
        Severity.NOTE,
        t"{file_name} has {len(workbook.sheet_names)} sheets; '{worksheet.name}' was read.",
    )
    notes = (note,) if len(workbook.sheet_names) > 1 and not sheet_name else ()
    return RawSheet(
        head_rows[header_index],
        columns,
        pd.RangeIndex(header_index + 2, len(rows) + 1),
        LocaleFormat(decimal="."),
        notes,
    )


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet) -> None:
    """Copy the value of each vertically merged cell to all of its rows."""
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right and top < len(rows) and left < len(rows[top]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]


def _check_sheet_dimensions(file_name: str, data: bytes) -> None:
    """calamine allocates a sheet as a dense rectangle, so one distant cell can exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in (member for member in archive.namelist() if "worksheets/" in member):
            column_count = row_count = 0
            with archive.open(member) as sheet:
                while block := sheet.read(2**22):
                    if references := _CELL_REFERENCE.findall(block):
                        letters = max({letters for letters, _ in references}, key=lambda text: (len(text), text))
                        column_number = sum((byte - 64) * 26**i for i, byte in enumerate(letters[::-1]))
                        column_count = max(column_count, column_number)
                        row_count = max(row_count, int(references[-1][1]))
                    limits.check_shape(file_name, 0, column_count, 0)
                    if row_count * column_count > limits.MAX_SHEET_CELLS:
                        raise InputError(
                            f"{file_name} has a sheet of {row_count:,} rows by {column_count:,} columns; the limit is "
                            f"{limits.MAX_SHEET_CELLS:,} cells. Clear any stray cell, or save it as CSV."
                        )


def _get_sheet(file_name: str, workbook: CalamineWorkbook, sheet_name: str) -> CalamineSheet:
    for title in workbook.sheet_names:
        if normalize_category(title) == normalize_category(sheet_name):
            return workbook.get_sheet_by_name(title, load_merged_cells=True)
    raise InputError(f"{file_name} has no sheet '{sheet_name}'. Its sheets are {format_names(workbook.sheet_names)}.")


def _select_data_sheet(file_name: str, workbook: CalamineWorkbook) -> CalamineSheet:
    sheets = [
        workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError(t"{file_name} has no visible sheet of cells. Name the one to read{Hint('--sheet')}.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    candidates = [
        sheet.name
        for sheet in sheets
        if sheet.width == largest.width
        or (sheet.width > 2 and sheet.height * sheet.width > _MIN_DATA_SHEET_FRACTION * largest.height * largest.width)
    ]
    if len(candidates) > 1 and largest.height:
        raise UnresolvedQuestionError(
            "ambiguous-sheet",
            t"{file_name} has several sheets of data: {format_names(candidates)}. Name the one to "
            t"read{Hint('--sheet, or FILE#SHEET')}.",
            (Answer(name, {"sheet": name}) for name in candidates),
        )
    return largest


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        # Spreadsheets display 15 significant digits.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
