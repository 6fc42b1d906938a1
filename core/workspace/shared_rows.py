"""Encodes a table of text as references to the rows of segments, so that tables can share unchanged rows.

A segment is a Parquet file of rows. Each row has an id, which it keeps when other rows are deleted.
"""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# No header is empty, so this name is free.
_ID_COLUMN = ""
_MAX_COMBINED_CODE = 2**62
# Archives take about a seventh less than at level 5.
_ZSTD_LEVEL = 9


@dataclass(frozen=True, eq=False)
class RowReferences:
    """For each row of a table: its number, an index into `segment_keys`, and its id within that segment."""

    segment_keys: list[str]
    numbers: np.ndarray
    segment_indices: np.ndarray
    row_ids: np.ndarray

    def filter_rows(self, mask: np.ndarray) -> RowReferences:
        return RowReferences(self.segment_keys, self.numbers[mask], self.segment_indices[mask], self.row_ids[mask])

    def group_by_segment(self) -> dict[str, np.ndarray]:
        """Return the indices of the table's rows in each segment, by segment key."""
        counts = np.bincount(self.segment_indices, minlength=len(self.segment_keys))
        groups = np.split(_sort_by_segment(self.segment_indices), np.cumsum(counts)[:-1])
        return dict(zip(self.segment_keys, groups, strict=True))

    def serialize(self) -> bytes:
        # In segment order the ids are nearly consecutive, whether a table grows at its end or in the middle.
        row_ids = self.row_ids[_sort_by_segment(self.segment_indices)]
        table = pa.table({"number": self.numbers, "segment": self.segment_indices, "id": row_ids})
        encodings = dict.fromkeys(("number", "id"), "DELTA_BINARY_PACKED")
        return _write_parquet(table, use_dictionary=False, column_encoding=encodings)

    @classmethod
    def deserialize(cls, segment_keys: list[str], content: bytes) -> RowReferences:
        numbers, segment_indices, sorted_ids = (column.to_numpy() for column in _read_parquet(content).columns)
        row_ids = np.empty_like(sorted_ids)
        row_ids[_sort_by_segment(segment_indices)] = sorted_ids
        return cls(segment_keys, numbers, segment_indices, row_ids)


def _sort_by_segment(segment_indices: np.ndarray) -> np.ndarray:
    # NumPy uses a radix sort for integers of up to 16 bits.
    index_type = np.min_scalar_type(segment_indices.max(initial=0))
    return np.argsort(segment_indices.astype(index_type), kind="stable")


def _write_parquet(table: pa.Table, **options: object) -> bytes:
    output = io.BytesIO()
    pq.write_table(
        table,
        output,
        compression="zstd",
        compression_level=_ZSTD_LEVEL,
        write_statistics=False,
        store_schema=False,
        **options,
    )
    return output.getvalue()


def _read_parquet(content: bytes, *, as_dictionaries: bool = False) -> pa.Table:
    names = pq.read_schema(pa.BufferReader(content)).names[1:] if as_dictionaries else None
    return pq.ParquetFile(pa.BufferReader(content), read_dictionary=names).read(use_threads=False)


def _encode_dictionary(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.dictionary_encode().unify_dictionaries().combine_chunks()


def _drop_unused_values(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Return `column` with a dictionary of only its own values, in order of first appearance."""
    codes = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(codes.indices, column.dictionary.take(codes.dictionary))


def encode_dictionaries(table: pa.Table) -> pa.Table:
    """Return `table` with each column as one dictionary array."""
    return pa.table([*map(_encode_dictionary, table.columns)], table.column_names)


def serialize_segment(table: pa.Table, row_ids: np.ndarray) -> bytes:
    """Return the segment of `table`, whose columns are dictionaries. It holds no value of any other row."""
    columns = [_drop_unused_values(_encode_dictionary(column)) for column in table.columns]
    # Mostly distinct values compress better as plain text.
    is_repetitive = [len(column.dictionary) < len(table) / 2 for column in columns]
    arrays = [
        column if flag else column.dictionary_decode() for column, flag in zip(columns, is_repetitive, strict=True)
    ]
    return _write_parquet(
        pa.table([pa.array(row_ids, pa.int32()), *arrays], [_ID_COLUMN, *table.column_names]),
        use_dictionary=[name for name, flag in zip(table.column_names, is_repetitive, strict=True) if flag],
        column_encoding={_ID_COLUMN: "DELTA_BINARY_PACKED"},
    )


def deserialize_segment(content: bytes) -> tuple[pa.Table, np.ndarray]:
    """Return a segment's rows, with dictionary columns, and their ascending ids."""
    table = _read_parquet(content, as_dictionaries=True)
    return encode_dictionaries(table.remove_column(0)), table.column(0).to_numpy()


def assemble_table(references: RowReferences, segments: Iterable[tuple[str, bytes]]) -> pa.Table:
    """Return the rows of `references`, with dictionary columns. `segments` has the key and content of each segment."""
    groups, parts, offset = references.group_by_segment(), [], 0
    part_indices = np.full(len(references.numbers), -1, np.int32)
    for key, content in segments:
        table, row_ids = deserialize_segment(content)
        indices = groups[key]
        rows = table.take(np.searchsorted(row_ids, references.row_ids[indices]))
        parts.append(
            pa.table([_drop_unused_values(_encode_dictionary(item)) for item in rows.columns], rows.column_names)
        )
        part_indices[indices] = np.arange(offset, offset + len(indices))
        offset += len(indices)
    table = pa.concat_tables(parts)
    columns = [_drop_unused_values(_encode_dictionary(column).take(part_indices)) for column in table.columns]
    return pa.table(columns, table.column_names)


def match_rows(table: pa.Table, segments: Iterable[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each row of `table`, the index in `segments` and the id of an equal row, or -1 for both.

    Cells are compared by value, not by hash. `table` comes from `encode_dictionaries`, and has the segments' columns.
    """
    columns = [*map(_encode_dictionary, table.columns)]
    code_parts, index_parts, id_parts = [], [], []
    for segment_index, content in enumerate(segments):
        segment, row_ids = deserialize_segment(content)
        codes = [_translate_codes(*pair) for pair in zip(segment.columns, columns, strict=True)]
        is_candidate = np.logical_and.reduce([column_codes >= 0 for column_codes in codes])
        code_parts.append([column_codes[is_candidate] for column_codes in codes])
        id_parts.append(row_ids[is_candidate])
        index_parts.append(np.full(len(id_parts[-1]), segment_index, np.int32))
    candidate_count = sum(map(len, id_parts))
    if not candidate_count:
        return np.full(len(table), -1, np.int32), np.full(len(table), -1, np.int32)
    keys, key_count = np.zeros(candidate_count + len(table), np.int64), 1
    for index, column in enumerate(columns):
        code_count = len(column.dictionary) + 1
        if key_count * code_count > _MAX_COMBINED_CODE:
            keys, distinct_keys = pd.factorize(keys)
            key_count = len(distinct_keys)
        keys *= code_count
        keys += np.concatenate([*(codes[index] for codes in code_parts), _get_codes(column)])
        key_count *= code_count
    del code_parts
    matches = pc.index_in(keys[candidate_count:], value_set=pa.array(keys[:candidate_count])).fill_null(-1).to_numpy()
    no_match = np.array([-1], np.int32)
    return np.concatenate([*index_parts, no_match])[matches], np.concatenate([*id_parts, no_match])[matches]


def _get_codes(column: pa.DictionaryArray) -> np.ndarray:
    """A null has the code after the dictionary's last."""
    return column.indices.cast(pa.int32()).fill_null(len(column.dictionary)).to_numpy()


def _translate_codes(column: pa.ChunkedArray, target: pa.DictionaryArray) -> np.ndarray:
    """Return each cell's code in the dictionary of `target`, or -1 if that lacks its value."""
    source = _encode_dictionary(column)
    mapping = pc.index_in(source.dictionary.cast(target.dictionary.type), value_set=target.dictionary)
    codes = np.concatenate((mapping.fill_null(-1).to_numpy(), [len(target.dictionary)]), dtype=np.int32)
    return codes[_get_codes(source)]
