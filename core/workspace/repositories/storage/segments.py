"""Stores tables as references to shared rows. The callers check the actor's permissions.

An owner, `file_parts` or `list_archives`, has `segment_keys` and the serialized references in `cells`.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection, Table, delete, insert, select, update

from ...database.schema import row_segments
from ...shared_rows import (
    RowReferences,
    assemble_table,
    deserialize_segment,
    encode_dictionaries,
    match_rows,
    serialize_segment,
)

_MAX_CELLS_PER_SEGMENT = 10_000_000
# A table is compared with this many earlier ones, which bounds the cost for one whose rows all change.
_MAX_COMPARED_TABLES = 3


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """`values` are for the owner's row. `shared_row_counts` has the size of each stored segment that it refers to."""

    values: dict[str, Any]
    new_segments: list[dict[str, Any]]
    shared_row_counts: dict[str, int]


def encode_table(
    connection: Connection, owner: Table, table: pa.Table, numbers: np.ndarray, earlier_keys: Iterable[Sequence[str]]
) -> EncodedTable:
    """Return `table`, whose cells are text and whose rows have `numbers`, ready for `insert_segments`. It only reads.

    `earlier_keys` has the `segment_keys` of stored tables, the most likely to have the same rows first.
    """
    table = encode_dictionaries(table)
    digest = hashlib.sha256(json.dumps(table.column_names).encode()).hexdigest()
    columns = row_segments.c
    query = select(*columns["key", "row_count"]).where(columns.owner == owner.name, columns.header_digest == digest)
    row_counts: dict[str, int] = dict(connection.execute(query).all())
    comparable_keys = (keys for keys in earlier_keys if keys[0] in row_counts)
    stored_keys = [*dict.fromkeys(chain.from_iterable(islice(comparable_keys, _MAX_COMPARED_TABLES)))]
    contents = (content for _, content in _iterate_segments(connection, stored_keys))
    segment_indices, row_ids = match_rows(table, contents)
    new_rows = np.flatnonzero(segment_indices < 0)
    used_indices = np.flatnonzero(np.bincount(segment_indices + 1)[1:])
    keys = [stored_keys[index] for index in used_indices]
    shared_row_counts = {key: row_counts[key] for key in keys}
    segment_indices = np.searchsorted(used_indices, segment_indices).astype(np.int32)
    new_segments, segment_size = [], max(1, _MAX_CELLS_PER_SEGMENT // table.num_columns)
    # An empty table still needs a segment, for its headers.
    for start in range(0, len(new_rows) if len(table) else 1, segment_size):
        rows = new_rows[start : start + segment_size]
        segment_indices[rows], row_ids[rows] = len(keys), np.arange(len(rows))
        keys.append(uuid.uuid4().hex)
        segment = {"key": keys[-1], "owner": owner.name, "header_digest": digest}
        content = serialize_segment(table.take(rows), row_ids[rows])
        new_segments.append(segment | {"id_count": len(rows), "row_count": len(rows), "content": content})
    references = RowReferences(keys, numbers.astype(np.int64), segment_indices, row_ids)
    return EncodedTable({"segment_keys": keys, "cells": references.serialize()}, new_segments, shared_row_counts)


def are_shared_rows_intact(connection: Connection, tables: Iterable[EncodedTable]) -> bool:
    """Return False if a row that `tables` refer to may have been deleted since they were encoded."""
    row_counts: dict[str, int] = dict(connection.execute(select(*row_segments.c["key", "row_count"])).all())
    return all(table.shared_row_counts.items() <= row_counts.items() for table in tables)


def insert_segments(connection: Connection, tables: Iterable[EncodedTable]) -> None:
    if segments := [segment for table in tables for segment in table.new_segments]:
        connection.execute(insert(row_segments), segments)


def _iterate_segments(connection: Connection, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for key in keys:
        yield key, connection.execute(select(row_segments.c.content).where(row_segments.c.key == key)).scalar_one()


def select_table(connection: Connection, references: RowReferences) -> pa.Table:
    """Return the rows of `references`, with dictionary columns."""
    keys = [key for key, indices in references.group_by_segment().items() if len(indices)]
    return assemble_table(references, _iterate_segments(connection, keys or references.segment_keys[:1]))


def delete_unreferenced_rows(connection: Connection, *owners: Table) -> None:
    """Delete the shared rows that no row of `owners` refers to. Call it after deleting or changing such rows."""
    columns = row_segments.c
    for owner in owners:
        query = select(*columns["key", "id_count", "row_count"]).where(columns.owner == owner.name)
        segments = connection.execute(query).all()
        masks = {segment.key: np.zeros(segment.id_count, bool) for segment in segments}
        referenced_keys: set[str] = set()
        owner_query = select(*owner.c["segment_keys", "cells"]).where(owner.c.segment_keys.is_not(None))
        for segment_keys, cells in connection.execute(owner_query.execution_options(yield_per=8)):
            references = RowReferences.deserialize(segment_keys, cells)
            referenced_keys.update(segment_keys)
            for key, indices in references.group_by_segment().items():
                masks[key][references.row_ids[indices]] = True
        for key, _, row_count in segments:
            if key not in referenced_keys:
                connection.execute(delete(row_segments).where(columns.key == key))
            elif masks[key].sum() < row_count:
                _filter_segment(connection, key, masks[key])


def _filter_segment(connection: Connection, key: str, is_id_referenced: np.ndarray) -> None:
    ((_, content),) = _iterate_segments(connection, [key])
    table, row_ids = deserialize_segment(content)
    mask = is_id_referenced[row_ids]
    values = {"content": serialize_segment(table.filter(mask), row_ids[mask]), "row_count": int(mask.sum())}
    connection.execute(update(row_segments).where(row_segments.c.key == key).values(values))
