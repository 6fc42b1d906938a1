"""Engines for SQLite and PostgreSQL. In both, writers are serialized and a reader sees a consistent snapshot."""

import json
import sqlite3
import time
from enum import Flag
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError

from ...errors import InputError

LOCK_TIMEOUT_SECONDS = 120
SQLITE_FILE_NAME = "workspace.sqlite"
# Parameters hold students' data, so they stay out of error messages and logs.
_ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "pool_size": 10,
    "max_overflow": 30,
    "pool_timeout": LOCK_TIMEOUT_SECONDS,
}


class StorageError(InputError):
    """The database cannot be opened or written, as on a full disk. Its contents are intact."""


class DamagedWorkspaceError(InputError):
    """The SQLite file at `path` is corrupt."""

    def __init__(self, path: Path | str | None) -> None:
        super().__init__(
            f"The workspace file {path} is damaged. Stop the server and run `staycourse restore BACKUP.zip --replace`, "
            "which keeps a copy of the damaged file."
        )


class LockMode(Flag):
    """In PostgreSQL, transactions that share a flag are serialized. SQLite has one writer at a time.

    LOG only inserts entries, audit events and students without an id. WRITE inserts no entry, and no audit event about
    a student.
    """

    READ = 0
    WRITE = 1
    LOG = 2
    EXCLUSIVE = WRITE | LOG


_ADVISORY_LOCK_KEYS = {LockMode.WRITE: 0x57A7C0, LockMode.LOG: 0x57A7C1}


def list_sqlite_files(home: Path) -> list[Path]:
    """Return the SQLite files that exist in `home`: journals first, the database last."""
    paths = (home / f"{SQLITE_FILE_NAME}{suffix}" for suffix in ("-shm", "-wal", "-journal", ""))
    return [path for path in paths if path.exists()]


def create_sqlite_engine(file: Path, *, read_only: bool = False) -> Engine:
    """Return an engine that raises DamagedWorkspaceError on corruption. With `read_only` it needs no free space."""
    # Opening an existing file here, even to touch it, would drop this process's SQLite locks on it.
    if not file.exists():
        file.touch(mode=0o600)

    def parse_json(document: str) -> Any:
        try:
            return json.loads(document)
        except ValueError:
            raise DamagedWorkspaceError(file) from None

    url = URL.create("sqlite", database=str(file))
    engine = create_engine(
        url, connect_args={"timeout": LOCK_TIMEOUT_SECONDS}, json_deserializer=parse_json, **_ENGINE_OPTIONS
    )

    @event.listens_for(engine, "do_connect")
    def connect(*_arguments: object) -> sqlite3.Connection | None:
        return _connect_read_only(file) if read_only else None

    @event.listens_for(engine, "connect")
    def configure_connection(connection: Any, _record: object) -> None:
        # The driver's own BEGIN leaves out reads and schema changes.
        connection.isolation_level = None
        try:
            _enable_write_ahead_log(connection)
            for setting in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
                connection.execute(f"PRAGMA {setting}")
        except Exception:
            # The pool does not close it, and Windows cannot move a damaged file that is open.
            connection.close()
            raise

    @event.listens_for(engine, "handle_error")
    def translate_corruption(context: ExceptionContext) -> None:
        if _is_corruption(context.original_exception):
            raise DamagedWorkspaceError(file)

    @event.listens_for(engine, "begin")
    def begin_transaction(connection: Connection) -> None:
        # A deferred transaction fails at once on its first write if another has committed since it began.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if _get_lock_mode(connection) else "BEGIN")

    return engine


def _is_corruption(error: BaseException) -> bool:
    if code := getattr(error, "sqlite_errorcode", None):
        return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    # Stored text that is not UTF-8: the driver raises these itself, without an SQLite result code.
    return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)


def _connect_read_only(file: Path) -> sqlite3.Connection:
    """On a full disk the first connection cannot create the WAL index. Exclusive locking keeps it in memory."""

    def connect(locking_mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(file, timeout=LOCK_TIMEOUT_SECONDS, check_same_thread=False)
        try:
            for setting in (f"locking_mode = {locking_mode}", "query_only = ON", "schema_version"):
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    try:
        return connect("NORMAL")
    except sqlite3.OperationalError:
        return connect("EXCLUSIVE")


def check_integrity(connection: Connection) -> None:
    """Raise DamagedWorkspaceError if an SQLite file's structure is corrupt. A table scan can skip lost rows."""
    if connection.dialect.name == "sqlite" and connection.scalar(text("PRAGMA quick_check(1)")) != "ok":
        raise DamagedWorkspaceError(connection.engine.url.database)


def _enable_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Retry on SQLITE_BUSY: if two processes open a new file, one fails at once despite the busy timeout."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return


def create_postgresql_engine(database_url: str) -> Engine:
    """Return a psycopg engine. Raises InputError unless `database_url` is a PostgreSQL URL."""
    try:
        url = make_url(database_url)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("STAYCOURSE_DATABASE_URL must look like postgresql://user:password@host/database.")
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        # At a stricter level, which a server can make its default, a writer would miss the previous writer's commit.
        isolation_level="READ COMMITTED",
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
        **_ENGINE_OPTIONS,
    )

    @event.listens_for(engine, "begin")
    def begin_transaction(connection: Connection) -> None:
        for flag in (lock_mode := _get_lock_mode(connection)):
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK_KEYS[flag]})")
        if not lock_mode and "isolation_level" not in connection.get_execution_options():
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    return engine


def _get_lock_mode(connection: Connection) -> LockMode:
    return connection.get_execution_options().get("lock_mode", LockMode.READ)


def is_encoding_error(error: Exception) -> bool:
    """Return whether PostgreSQL rejected a character that the database's encoding lacks."""
    return isinstance(error, DBAPIError) and getattr(error.orig, "sqlstate", None) == "22P05"


def refresh_statistics(connection: Connection, *tables: Table) -> None:
    """Run ANALYZE after a bulk load. Without it PostgreSQL estimates a new list at one row, and picks slow plans."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in tables)}")


def get_last_id(connection: Connection, table_name: str) -> int:
    """Return the last id that the table's sequence generated, even if that row has been deleted."""
    query = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    if connection.dialect.name != "sqlite":
        query = "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:table, 'id') AS regclass))"
    return connection.scalar(text(query), {"table": table_name}) or 0


def set_last_id(connection: Connection, table_name: str, last_id: int) -> None:
    statements = [
        "DELETE FROM sqlite_sequence WHERE name = :table",
        "INSERT INTO sqlite_sequence VALUES (:table, :last)",
    ]
    if connection.dialect.name != "sqlite":
        statements = ["SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"]
    for statement in statements:
        connection.execute(text(statement), {"table": table_name, "last": last_id})
