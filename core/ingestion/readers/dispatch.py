"""The entry point for reading a table. The format is detected from the content, not the file name."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import pandas as pd
import pyarrow as pa

from ...errors import InputError, format_names
from .. import limits
from ..table import LocaleFormat, SourceTables, Table
from .canvas_gradebook import convert_canvas_gradebook
from .delimited import read_delimited
from .excel import read_workbook
from .header_detection import RawSheet, build_table, encode_text_column
from .moodle_grades import convert_moodle_grades
from .moodle_log import convert_moodle_log

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_QUERY_SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?\s*--\s*connection\s*:", re.IGNORECASE)


@dataclass(frozen=True)
class InputFile:
    name: str
    data: bytes = field(repr=False)
    sheet: str | None = None

    @classmethod
    def from_path(cls, path: Path) -> InputFile:
        """Read `path`, in which book.xlsx#Grades selects a sheet.

        Raises `InputError` if it is unreadable or too large.
        """
        path, sheet = split_sheet_name(path)
        try:
            limits.check_file_size(path.name, path.stat().st_size)
            return cls(f"{path.name}#{sheet}" if sheet else path.name, path.read_bytes(), sheet)
        except OSError as error:
            raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error


def split_sheet_name(path: Path) -> tuple[Path, str | None]:
    file_name, _, sheet = path.name.partition("#")
    return (path.with_name(file_name), sheet) if file_name and sheet and not path.exists() else (path, None)


@dataclass(frozen=True)
class ReadOptions:
    """Settings that a file cannot declare.

    `sheet` applies to the cohort's file only; the others apply to every file.
    """

    sheet: str | None = None
    encoding: str | None = None
    locale_format: LocaleFormat = field(default_factory=LocaleFormat)


def read_sources(
    cohort: InputFile,
    joins: Sequence[InputFile] = (),
    records: Sequence[InputFile] = (),
    options: ReadOptions | None = None,
) -> SourceTables:
    options = options or ReadOptions()
    return SourceTables(read_table(cohort, options), *read_linked_tables(joins, records, options))


def read_linked_tables(
    joins: Sequence[InputFile], records: Sequence[InputFile], options: ReadOptions
) -> tuple[tuple[Table, ...], tuple[Table, ...]]:
    """Return the join tables and the record tables. Raises `InputError` as `read_table` does."""
    linked_options = ReadOptions(None, options.encoding, options.locale_format)
    return (
        tuple(read_table(input_file, linked_options, allow_empty=True) for input_file in joins),
        tuple(
            read_table(input_file, linked_options, limits.MAX_RECORD_ROWS, allow_empty=True) for input_file in records
        ),
    )


def read_table(
    input_file: InputFile,
    options: ReadOptions | None = None,
    max_rows: int = limits.MAX_COHORT_ROWS,
    *,
    allow_empty: bool = False,
) -> Table:
    """Read CSV, TSV, a workbook or Parquet, optionally in gzip or zip.

    Raises `InputError` if it is invalid or too large, or has no rows and `allow_empty` is false.
    """
    options = options or ReadOptions()
    file_name = input_file.name
    limits.check_file_size(file_name, len(input_file.data))
    try:
        data = _decompress(file_name, input_file.data)
        if _QUERY_SIGNATURE.match(data):
            raise InputError(
                f"{file_name} holds a SQL query, which is never run from an upload, an archive or a directory. "
                "Give the path of a .sql file to the command line or to Python."
            )
        if data.startswith((b"PK\x03\x04", _XLS_SIGNATURE)):
            raw_sheet = read_workbook(file_name, data, input_file.sheet or options.sheet, max_rows)
        elif data.startswith(b"PAR1"):
            raw_sheet = _read_parquet(file_name, data, max_rows)
        else:
            raw_sheet = read_delimited(file_name, data, options.encoding, max_rows)
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, RuntimeError, pa.ArrowException) as error:
        raise InputError(f"{file_name} is damaged, password-protected or truncated. Export it again.") from error
    table = convert_lms_export(build_table(file_name, raw_sheet, options.locale_format, allow_empty=allow_empty))
    limits.check_shape(file_name, len(table), len(table.columns), max_rows)
    return table


def convert_lms_export(table: Table) -> Table:
    """Return `table` converted if it is a known Moodle or Canvas export, and otherwise unchanged."""
    for convert in (convert_moodle_log, convert_canvas_gradebook, convert_moodle_grades):
        if (converted_table := convert(table)) is not None:
            return converted_table
    return table


def _decompress(file_name: str, data: bytes) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        # The size is checked first, so that a file over the limit is never held in memory.
        with gzip.open(io.BytesIO(data)) as stream:
            limits.check_file_size(file_name, stream.seek(limits.MAX_FILE_BYTES + 1))
        return gzip.decompress(data)
    if not data.startswith(b"PK\x03\x04"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_file_size(file_name, sum(member.file_size for member in archive.infolist()))
        members = [
            member.filename
            for member in archive.infolist()
            if not member.is_dir() and "__MACOSX" not in member.filename
        ]
        if {"[Content_Types].xml", "mimetype"} & set(members):
            return data
        if len(members) != 1:
            member_names = format_names(PurePath(member).name for member in members) or "nothing"
            raise InputError(f"{file_name} contains {member_names}. Extract it and choose one file.")
        with archive.open(members[0]) as member:
            return member.read(limits.MAX_FILE_BYTES)


def _read_parquet(file_name: str, data: bytes, max_rows: int) -> RawSheet:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    limits.check_shape(file_name, metadata.num_rows, metadata.num_columns, max_rows)
    limits.check_file_size(
        file_name, sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    )
    limits.check_file_size(file_name, metadata.num_rows * metadata.num_columns)
    arrow_table = pq.read_table(pa.BufferReader(data), read_dictionary=file.schema_arrow.names)
    arrow_table.validate(full=True)
    data_indices = [i for i, header in enumerate(arrow_table.column_names) if not header.startswith("__index_level_")]
    if nested_headers := [
        arrow_table.field(i).name for i in data_indices if pa.types.is_nested(arrow_table.field(i).type)
    ]:
        raise InputError(
            f"{file_name} has nested values in {format_names(nested_headers)}. Flatten or drop those columns."
        )
    columns = [encode_text_column(arrow_table.column(i)) for i in data_indices]
    header = [arrow_table.field(i).name for i in data_indices]
    return RawSheet(header, columns, pd.RangeIndex(1, arrow_table.num_rows + 1), LocaleFormat(decimal="."))
