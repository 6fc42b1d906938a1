"""Detects delimited text that ends in the middle of a row, as an interrupted export or download does."""

import csv
import io
from collections.abc import Sequence

import pandas as pd

from ...findings import Finding, Severity

FILE_TRUNCATED = "file-truncated"
_TAIL_BYTES = 2**16


def check_last_row(
    file_name: str, data: bytes, delimiter: str, head_rows: Sequence[list[str]], columns: Sequence[pd.Categorical]
) -> tuple[Finding, ...]:
    """Return a blocking finding if the last row of `data` is incomplete.

    `head_rows` are the header and the first data rows. An export that omits trailing empty cells gives no finding.
    """
    widths = [len(row) for row in head_rows if row][1:-1]
    last_row = _parse_last_row(data, delimiter)
    if not widths or not last_row or len(set(widths)) > 1:
        return ()
    last_codes = columns[min(widths[0], len(columns)) - 1].codes
    is_last_cell_lost = data.endswith(delimiter.encode()) and (last_codes[:-1] >= 0).all()
    if len(last_row) >= widths[0] and not is_last_cell_lost:
        return ()
    text = t"{file_name} ends in the middle of a row, so any later rows are missing. Export or copy it again."
    return (Finding(FILE_TRUNCATED, Severity.BLOCKING, text),)


def _parse_last_row(data: bytes, delimiter: str) -> list[str]:
    """Return the cells of the last row, or an empty list if it is blank or its start cannot be found."""
    lines = data[-_TAIL_BYTES:].rstrip(b"\r\n").splitlines(keepends=True)[1:]
    quote_count = 0
    for index in reversed(range(len(lines))):
        # An odd count means that the line starts inside a quoted cell.
        quote_count += lines[index].count(b'"')
        if quote_count % 2 == 0:
            text = io.StringIO(b"".join(lines[index:]).decode(errors="ignore"), newline="")
            row = list(csv.reader(text, delimiter=delimiter, skipinitialspace=True))[-1]
            return row if any(map(str.strip, row)) else []
    return []
