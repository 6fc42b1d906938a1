"""Inserts many rows, which are converted to the driver's types before the write lock is taken."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from typing import Any

from sqlalchemy import JSON, Connection, Dialect, Table

from .column_types import StorableText

_BATCH_SIZE = 20_000
# The default of 2 MB would write a page of an index to the log many times over.
_SQLITE_CACHE_KILOBYTES = 64_000


def encode_columns(dialect: Dialect, table: Table, columns: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    """Return `columns` of `table` as `insert_columns` takes them: JSON is serialized, and text made storable."""
    encoded: dict[str, list[Any]] = {}
    for name, values in columns.items():
        column_type = table.c[name].type
        if isinstance(column_type, JSON):
            encoded[name] = [None if value is None else json.dumps(value) for value in values]
        elif isinstance(column_type, StorableText):
            encoded[name] = [column_type.process_bind_param(value, dialect) for value in values]
        else:
            encoded[name] = list(values)
    return encoded


def insert_columns(
    connection: Connection,
    table: Table,
    columns: Mapping[str, Sequence[Any]],
    *,
    ignore_duplicates: bool = False,
    **constants: int,
) -> None:
    """Insert a row for each index of the encoded `columns`, with `constants` in the columns of those names."""
    if is_sqlite := connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"PRAGMA cache_size = -{_SQLITE_CACHE_KILOBYTES}")
    names = ", ".join(f'"{table.c[name].name}"' for name in (*constants, *columns))
    values = [f"{value:d}" for value in constants.values()] + ["?" if is_sqlite else "%s"] * len(columns)
    statement = f"INSERT INTO {table.name} ({names}) VALUES ({', '.join(values)})"
    statement += " ON CONFLICT DO NOTHING" * ignore_duplicates
    for batch in batched(zip(*columns.values(), strict=True), _BATCH_SIZE, strict=False):
        connection.exec_driver_sql(statement, list(batch))
