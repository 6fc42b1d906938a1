"""Builds a table from the rows of a query, encoding each batch as it arrives."""

from collections.abc import Sequence
from dataclasses import replace
from types import NoneType

import pandas as pd
import pyarrow as pa

from ...errors import EmptyTableError, InputError
from .. import limits
from ..table import LocaleFormat, Table
from .dispatch import convert_lms_export
from .header_detection import RawSheet, build_table, encode_text_column


class ResultEncoder:
    """Holds a result as dictionary-encoded text. Raises `InputError` if `header` is empty or too wide."""

    def __init__(self, source_name: str, header: list[str], max_rows: int) -> None:
        if not header:
            raise InputError(f"{source_name} returned no columns. Write one SELECT statement.")
        limits.check_shape(source_name, 0, len(header), max_rows)
        self.source_name, self.header, self.max_rows = source_name, header, max_rows
        self.row_count = 0
        self._size_bytes = 0
        self._chunks_by_column: list[list[pa.Array]] = [[] for _ in header]

    def add_rows(self, rows: Sequence[Sequence[object]]) -> None:
        """Append `rows`. Raises `InputError` if the result exceeds `max_rows` or the size limit of a file."""
        self.row_count += len(rows)
        limits.check_shape(self.source_name, self.row_count, 0, self.max_rows)
        for chunks, values in zip(self._chunks_by_column, zip(*rows, strict=True), strict=True):
            chunks.append(_encode_as_text(values))
            self._size_bytes += chunks[-1].nbytes
        limits.check_file_size(self.source_name, self._size_bytes)

    def build_table(self, user_format: LocaleFormat, *, allow_empty: bool = False) -> Table:
        """Return the table, releasing the batches. Raises `EmptyTableError` if it has no rows and needs some."""
        if not self.row_count and not allow_empty:
            raise EmptyTableError(f"{self.source_name} returned no rows. Check the query and the database.")
        columns = []
        for chunks in self._chunks_by_column:
            columns.append(encode_text_column(pa.chunked_array(chunks, pa.dictionary(pa.int32(), pa.string()))))
            chunks.clear()
        # A decimal comma that was set for other files must not turn a database's 3.250 into 3250.
        if user_format.decimal == "," and any(map(_has_decimal_point, columns)):
            user_format = replace(user_format, decimal=".")
        raw_sheet = RawSheet(self.header, columns, pd.RangeIndex(1, self.row_count + 1), LocaleFormat(decimal="."))
        return convert_lms_export(build_table(self.source_name, raw_sheet, user_format, allow_empty=allow_empty))


def _has_decimal_point(column: pd.Categorical) -> bool:
    return len(column.categories) > 0 and bool(column.categories.str.fullmatch(r"-?[0-9]+\.[0-9]+").any())


def _encode_as_text(values: Sequence[object]) -> pa.DictionaryArray:
    value_types = set(map(type, values)) - {NoneType}
    if value_types <= {str}:
        return pa.array(values, pa.string()).dictionary_encode()
    if value_types == {int}:
        try:
            encoded = pa.array(values, pa.int64()).dictionary_encode()
            return pa.DictionaryArray.from_arrays(encoded.indices, encoded.dictionary.cast(pa.string()))
        except OverflowError:
            pass
    texts = [None if value is None else _format_value(value) for value in values]
    return pa.array(texts, pa.string()).dictionary_encode()


def _format_value(value: object) -> str:
    if isinstance(value, float):
        # 7.0 must match the id 7.
        return f"{value:.0f}" if value.is_integer() else repr(value)
    if isinstance(value, bytes):
        # MySQL returns BIT(1) and binary strings as bytes.
        return str(value[0]) if value in (b"\x00", b"\x01") else _decode_bytes(value)
    return str(value)


def _decode_bytes(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return value.hex()
    return text if text.isprintable() else value.hex()
