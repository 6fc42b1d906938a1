"""Reads CSV and other delimited text."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Mapping
from itertools import islice

import charset_normalizer
import pandas as pd
import pyarrow as pa

from ...errors import EmptyTableError, InputError
from ...findings import Finding, Hint, Severity
from .. import limits
from ..table import LocaleFormat
from .header_detection import HEAD_ROW_COUNT, RawSheet, build_wide_row_error, encode_text_column, find_header_row
from .moodle_log import CellReducer, select_cell_reducers
from .truncation import check_last_row

# Unrestricted detection misreads real exports, so the user must name any other encoding.
_DETECTABLE_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = "\t;,|"
_SAMPLE_BYTES = 2**20
_CELLS_PER_CHUNK = 2_000_000


def read_delimited(file_name: str, data: bytes, encoding: str | None, max_rows: int) -> RawSheet:
    """Return the header and columns of `data`. Raises `InputError` if it is empty, malformed or over a limit."""
    # Lines are counted before decoding, so that a file far over the limit is rejected early.
    line_count = max(data.count(b"\n"), data.count(b"\r"))
    limits.check_shape(file_name, line_count // 2 - HEAD_ROW_COUNT, 0, max_rows)
    data, is_encoding_assumed = convert_to_utf8(file_name, data, encoding)
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if not sample.strip():
        raise EmptyTableError(f"{file_name} is empty. Export it again, with a header row and data rows.")
    if re.search(r"[\x00-\x08\x0e-\x19]", sample):
        raise _build_unreadable_error(file_name)
    if re.match(r"\s*(<[?!a-zA-Z]+[ >]|\[?\s*\{\s*\")", sample):
        raise InputError(f"{file_name} contains HTML, XML or JSON, not a table. Save it as CSV or xlsx.")
    # The csv module has only a process-wide limit, which by default rejects a cell of over 128 KB.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    delimiter = max(_DELIMITERS, key=lambda delimiter: _score_delimiter(sample, delimiter))
    width = sys.maxsize
    try:
        rows = _parse_head_rows(sample, delimiter)
        width = max(map(len, rows))
        limits.check_shape(file_name, 0, width, max_rows)
        # Short rows are padded to the widest, so a small file can still expand into a huge table.
        limits.check_file_size(file_name, line_count * width)
        header_index = find_header_row(rows)
        reducers = select_cell_reducers(rows[header_index + 1 :])
        columns = _read_columns(file_name, data, delimiter, width + 1, header_index, max_rows, reducers)
    except (csv.Error, pd.errors.ParserError) as error:
        raise _diagnose_parse_failure(file_name, data, delimiter, width + 1) from error
    header = rows[header_index] + [""] * (len(columns) - len(rows[header_index]))
    # A comma-delimited file rarely has decimal commas, and its values show it if it does.
    default_format = LocaleFormat(fallback_decimal="." if delimiter == "," and width > 1 else None)
    note = Finding(
        "code-page-assumed",
        Severity.NOTE,
        t"{file_name} was read as Windows-1252. If its letters look wrong, set its encoding{Hint('--encoding')}.",
    )
    notes: tuple[Finding, ...] = (note,) if is_encoding_assumed and not "".join(header).isascii() else ()
    notes += check_last_row(file_name, data, delimiter, rows[header_index:], columns)
    row_numbers = pd.RangeIndex(len(columns[0])) + header_index + 2
    return RawSheet(header, columns, row_numbers, default_format, notes, len(rows[header_index]))


def convert_to_utf8(file_name: str, data: bytes, encoding: str | None) -> tuple[bytes, bool]:
    """Return `data` as UTF-8, and whether Windows-1252 was assumed. Raises `InputError` if it cannot be decoded."""
    match = None
    if encoding:
        try:
            text = data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{file_name} cannot be read as '{encoding}'. Check the encoding's name.") from error
    else:
        match = charset_normalizer.from_bytes(data, cp_isolation=_DETECTABLE_ENCODINGS, threshold=1.0).best()
        if match is None:
            raise _build_unreadable_error(file_name)
        text = str(match)
    # Fixed-width exports pad text with NULs.
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
    return text.encode(errors="replace"), match is not None and match.encoding == "cp1252"


def _parse_head_rows(sample: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(sample, newline="")
    return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEAD_ROW_COUNT))


def _score_delimiter(sample: str, delimiter: str) -> float:
    """Return the fraction of rows that have the modal cell count; reduced if that is 2, and 0 if it is 1."""
    widths = [len(row) for row in _parse_head_rows(sample, delimiter) if row]
    if not widths:
        return 0.0
    width, count = Counter(widths).most_common(1)[0]
    return count / len(widths) * (1 if width > 2 else 0.9 if width == 2 else 0)


def _read_columns(
    file_name: str,
    data: bytes,
    delimiter: str,
    width: int,
    header_index: int,
    max_rows: int,
    reducers: Mapping[int, CellReducer],
) -> list[pd.Categorical]:
    encoded_chunks, row_count = [], 0
    with pd.read_csv(
        io.BytesIO(data),
        sep=delimiter,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1, _CELLS_PER_CHUNK // width),
    ) as chunks:
        for chunk in chunks:
            start = max(0, header_index + 1 - row_count)
            row_count += len(chunk)
            limits.check_shape(file_name, row_count - HEAD_ROW_COUNT, 0, max_rows)
            arrays = (pa.array(chunk[i].to_numpy()[start:], pa.string()) for i in range(width))
            encoded_chunks.append(
                [(reducers[i](array) if i in reducers else array).dictionary_encode() for i, array in enumerate(arrays)]
            )
    return [encode_text_column(pa.chunked_array(column)) for column in zip(*encoded_chunks, strict=True)]


def _build_unreadable_error(file_name: str) -> InputError:
    return InputError(
        t"{file_name} is not a table that can be read. Save it as CSV (UTF-8), xlsx or Parquet; if it is text in "
        t"another encoding, set the encoding{Hint('--encoding')}."
    )


def _diagnose_parse_failure(file_name: str, data: bytes, delimiter: str, max_cell_count: int) -> InputError:
    """Parse again to find the row, which pandas reports only in the text of its error."""
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    row_number = 0
    for row_number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
        if len(row) > max_cell_count:
            return build_wide_row_error(file_name, row_number)
    # An unclosed cell runs to the end of the file, so it is in the last row.
    return InputError(f"{file_name}, row {row_number:,}: a quotation mark is never closed. Close or remove it.")
