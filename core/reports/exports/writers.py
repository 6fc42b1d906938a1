"""Writes a table as CSV, xlsx or Parquet, without letting a spreadsheet interpret users' text."""

import io
from itertools import zip_longest

import pandas as pd

from ...errors import InputError

EXPORT_SUFFIXES = (".csv", ".xlsx", ".parquet")
_MAX_EXCEL_ROWS = 1_048_575
_MAX_EXCEL_COLUMNS = 16_384
_MAX_EXCEL_CELL_UNITS = 32_767
_FORMULA_PREFIX_PATTERN = r"^([=+\-@\t\r])"


def validate_export_format(suffix: str, row_count: int = 0) -> None:
    """Raise `InputError` if `suffix` is unsupported, or its format cannot store `row_count` rows."""
    if suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"Results cannot be written as '{suffix}'. End the name in .csv, .xlsx or .parquet.")
    if suffix.lower() == ".xlsx" and row_count > _MAX_EXCEL_ROWS:
        raise InputError(f"A workbook holds at most {_MAX_EXCEL_ROWS:,} rows. Write .csv or .parquet instead.")


def export_table(table: pd.DataFrame, suffix: str, sheet_name: str = "Students") -> bytes:
    """Return `table` in the format of `suffix`. Raises `InputError` if that is unsupported or `table` exceeds it."""
    validate_export_format(suffix, len(table))
    buffer = io.BytesIO()
    if suffix.lower() == ".parquet":
        table.to_parquet(buffer, index=False)
    elif suffix.lower() == ".xlsx":
        _write_workbook(table, buffer, sheet_name)
    else:
        # With CRLF as the terminator, a cell that contains either CR or LF is quoted.
        text = escape_formulas(table).to_csv(index=False, lineterminator="\r\n")
        # Excel reads a CSV as UTF-8 only if it starts with a byte-order mark; ASCII needs none.
        buffer.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))
    return buffer.getvalue()


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an apostrophe before each text cell or header that a spreadsheet would evaluate."""
    escaped = table.apply(lambda values: values if values.dtype.kind in "fi" else _escape_column(values))
    escaped.columns = pd.Index(_escape_column(table.columns.to_series()))
    return escaped


def _escape_column(values: pd.Series) -> pd.Series:
    return values.astype("str").str.replace(_FORMULA_PREFIX_PATTERN, r"'\1", regex=True)


def _write_workbook(table: pd.DataFrame, buffer: io.BytesIO, sheet_name: str) -> None:
    import xlsxwriter

    columns = _split_long_columns(table)
    if len(columns) > _MAX_EXCEL_COLUMNS or any(len(_split_cell(name)) > 1 for name, _ in columns):
        raise InputError(
            f"A workbook holds at most {_MAX_EXCEL_COLUMNS:,} columns, "
            f"with headers of at most {_MAX_EXCEL_CELL_UNITS:,} "
            "characters. Write .csv or .parquet instead."
        )
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet(sheet_name)
        sheet.freeze_panes(1, 1)
        for column_index, (name, values) in enumerate(columns):
            sheet.write_string(0, column_index, name)
            # The typed writers never interpret text as a formula, a link or a number.
            write = sheet.write_number if values.dtype.kind in "fi" else sheet.write_string
            for row, value in enumerate(values.tolist(), 1):
                if value != "" and not pd.isna(value):
                    write(row, column_index, value)


def _split_long_columns(table: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """Return the columns by header. Text over Excel's cell limit continues in columns appended after the last."""
    columns, continuations = [], []
    for name, values in table.items():
        if values.dtype.kind in "fi" or not (values.astype("str").str.len() > _MAX_EXCEL_CELL_UNITS // 2).any():
            columns.append((str(name), values))
            continue
        first, *rest = zip_longest(*map(_split_cell, values.astype("str").fillna("")), fillvalue="")
        columns.append((str(name), pd.Series(first)))
        continuations += [(f"{name} (part {number})", pd.Series(chunks)) for number, chunks in enumerate(rest, 2)]
    return columns + continuations


def _split_cell(text: str) -> list[str]:
    """Return `text` in chunks that each fit a cell. Excel's limit counts UTF-16 code units."""
    chunks = []
    while len(encoded := text.encode("utf-16-le")) > 2 * _MAX_EXCEL_CELL_UNITS:
        # "ignore" leaves a surrogate pair that the limit would divide to the next chunk.
        chunks.append(encoded[: 2 * _MAX_EXCEL_CELL_UNITS].decode("utf-16-le", "ignore"))
        text = text[len(chunks[-1]) :]
    return [*chunks, text]
