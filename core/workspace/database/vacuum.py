"""Removes the copies that a database keeps of deleted rows."""

import time

from sqlalchemy import Connection, Engine, select, text

from .column_types import StorableText
from .dialects import LOCK_TIMEOUT_SECONDS
from .schema import metadata

_TABLE_NAMES = ", ".join(metadata.tables)


def vacuum_database(engine: Engine, *, full: bool) -> bool:
    """Return False if copies may remain: waiting for earlier readers timed out, or the role may not rewrite a table."""
    if engine.dialect.name == "sqlite":
        return _truncate_write_ahead_log(engine)
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        if full:
            return _rewrite_tables(connection)
        connection.exec_driver_sql(f"VACUUM {_TABLE_NAMES}")
        return True


def _truncate_write_ahead_log(engine: Engine) -> bool:
    raw_connection = engine.raw_connection()
    try:
        cursor = raw_connection.cursor()
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ((was_blocked, *_),) = cursor.fetchall()
        return not was_blocked
    finally:
        raw_connection.close()


def has_vacuum_privilege(connection: Connection) -> bool:
    """Return whether the role may rewrite `pg_statistic`, which takes the database's owner. SQLite has no roles."""
    query = text("SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()")
    return connection.dialect.name == "sqlite" or bool(connection.scalar(query))


def _rewrite_tables(connection: Connection) -> bool:
    """A plain VACUUM frees a row's space and leaves its bytes. The planner's statistics quote rows too."""
    _drop_statistics_of_empty_tables(connection)
    connection.exec_driver_sql(f"ANALYZE {_TABLE_NAMES}")
    if not _wait_for_earlier_readers(connection):
        return False
    names = [*metadata.tables, "pg_catalog.pg_statistic"]
    query = text("SELECT pg_relation_filenode(CAST(name AS regclass)) FROM unnest(CAST(:names AS text[])) AS name")
    previous_files = set(connection.scalars(query, {"names": names}))
    connection.exec_driver_sql(f"VACUUM FULL {', '.join(names)}")
    # VACUUM skips a table that the role may not rewrite, with only a warning. A rewritten table has a new file.
    return previous_files.isdisjoint(connection.scalars(query, {"names": names}))


def _drop_statistics_of_empty_tables(connection: Connection) -> None:
    """ANALYZE keeps an empty table's old statistics. Setting a column's type, even to the same one, drops them."""
    is_owner = text("SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = CAST(:name AS regclass)")
    for table in metadata.sorted_tables:
        names = [column.name for column in table.c if isinstance(column.type, StorableText)]
        is_empty = connection.scalar(select(1).select_from(table).limit(1)) is None
        if names and is_empty and connection.scalar(is_owner, {"name": table.name}):
            changes = ", ".join(f'ALTER "{name}" TYPE text' for name in names)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} {changes}")


def _wait_for_earlier_readers(connection: Connection) -> bool:
    """A rewrite keeps every row that an open snapshot could see. Autovacuum, which has no user, yields to it."""
    parameters = {"moment": connection.scalar(text("SELECT txid_current() % 4294967296"))}
    reader_count_query = text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL"
        " AND age(backend_xmin) > age(CAST(CAST(:moment AS text) AS xid))"
    )
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while connection.scalar(reader_count_query, parameters):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
