"""Stores and reads a cohort's tables. The callers check the actor's permissions."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from ....ingestion.table import SourceTables
from ...cohort_parts import convert_to_arrow, describe_files, deserialize_sources, restore_sources
from ...database.schema import file_parts
from ...shared_rows import RowReferences
from .segments import EncodedTable, are_shared_rows_intact, encode_table, insert_segments, select_table


@dataclass(frozen=True, eq=False)
class EncodedSources:
    sources: SourceTables
    tables: list[EncodedTable]


def encode_sources(connection: Connection, sources: SourceTables, cohort_id: int | None = None) -> EncodedSources:
    """Return `sources` as references to the rows of earlier uploads, and segments of the other rows. It only reads.

    `cohort_id` is the cohort whose tables they replace, if any.
    """
    columns = file_parts.c
    query = select(*columns["cohort_id", "file", "about", "segment_keys"]).where(columns.segment_keys.is_not(None))
    parts = connection.execute(query if cohort_id is None else query.where(columns.cohort_id == cohort_id)).all()
    tables = []
    for file_index, table in enumerate(sources.tables):
        ranks = [(part.about["name"] == table.name, part.cohort_id, part.file == file_index) for part in parts]
        order = sorted(range(len(parts)), key=ranks.__getitem__, reverse=True)
        earlier_keys = [parts[index].segment_keys for index in order]
        line_numbers = table.frame.index.to_numpy()
        tables.append(encode_table(connection, file_parts, convert_to_arrow(table), line_numbers, earlier_keys))
    return EncodedSources(sources, tables)


def insert_sources(connection: Connection, cohort_id: int, encoded: EncodedSources) -> None:
    if not are_shared_rows_intact(connection, encoded.tables):
        encoded = encode_sources(connection, encoded.sources)
    insert_segments(connection, encoded.tables)
    rows = [
        {"cohort_id": cohort_id, "file": index, "part": 0, "about": about, **table.values}
        for index, (about, table) in enumerate(zip(describe_files(encoded.sources), encoded.tables, strict=True))
    ]
    connection.execute(insert(file_parts), rows)


def select_sources(connection: Connection, cohort_id: int) -> SourceTables:
    """Return the tables of a cohort that has not expired."""
    query = select(file_parts).where(file_parts.c.cohort_id == cohort_id).order_by(*file_parts.c["file", "part"])
    parts = connection.execute(query).all()
    if parts[0].segment_keys is None:
        return deserialize_sources(parts)
    files = ((part.about, RowReferences.deserialize(part.segment_keys, part.cells)) for part in parts)
    return restore_sources((about, select_table(connection, rows), rows.numbers) for about, rows in files)
