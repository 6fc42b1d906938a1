"""Opens a streaming cursor in a read-only transaction, for each kind of database.

Cursors are the drivers' own and get no parameters, so percent signs and colons in a query are not interpreted.
"""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, NullPool, create_engine

_CONNECT_TIMEOUT_SECONDS = 10
_SQLITE_PROGRESS_INTERVAL = 100_000


def create_source_engine(url: URL, timeout_seconds: float) -> Engine:
    """Return an engine for `url` without connecting. Raises `ImportError` or `ArgumentError` if it has no driver."""
    connect_timeout = math.ceil(min(timeout_seconds, _CONNECT_TIMEOUT_SECONDS))
    options: dict[str, Any] = {}
    match url.get_backend_name():
        case "postgresql":
            options["connect_args"] = {"connect_timeout": connect_timeout, "client_encoding": "utf8"}
        case "mysql":
            options["connect_args"] = {"connect_timeout": connect_timeout, "read_timeout": timeout_seconds}
        case "sqlite":
            # Without mode=ro, SQLite creates a missing file.
            uri = Path((url.database or "").removeprefix("file:")).absolute().as_uri() + "?mode=ro"
            options["creator"] = lambda: sqlite3.connect(uri, uri=True)
    return create_engine(url, poolclass=NullPool, pool_reset_on_return=None, **options)


@contextmanager
def open_cursor(engine: Engine, timeout_seconds: float, max_rows: int) -> Iterator[Any]:
    """Yield a DB-API cursor. The transaction is never committed. Raises the driver's error if it cannot connect."""
    with closing(engine.raw_connection()) as pooled_connection:
        connection: Any = pooled_connection.driver_connection
        match engine.dialect.name:
            case "postgresql":
                cursor = _open_postgresql_cursor(connection, timeout_seconds)
            case "mysql":
                cursor = _open_mysql_cursor(connection, timeout_seconds, max_rows)
            case "sqlite":
                cursor = _open_sqlite_cursor(connection, timeout_seconds)
            case backend_name:
                cursor = connection.cursor()
                if backend_name == "oracle":
                    cursor.execute("SET TRANSACTION READ ONLY")
        try:
            yield cursor
        finally:
            # Cleanup fails on a lost connection, and must not replace the original error.
            with suppress(Exception):
                cursor.close()
                # Closing these connections rolls back, whereas other drivers may commit.
                if engine.dialect.name not in ("postgresql", "mysql"):
                    connection.rollback()


def _open_postgresql_cursor(connection: Any, timeout_seconds: float) -> Any:
    from psycopg.types.string import TextLoader

    connection.read_only = True
    connection.execute(f"SET LOCAL statement_timeout = {math.ceil(timeout_seconds * 1000)}")
    connection.execute("SET LOCAL DateStyle = ISO")
    # By default a cursor's plan is optimized for its first tenth.
    connection.execute("SET LOCAL cursor_tuple_fraction = 1")
    cursor = connection.cursor("staycourse")
    # The server's own text is exact, and faster than building Python objects. Its booleans would be "t" and "f".
    for type_info in cursor.adapters.types:
        if type_info.name != "bool":
            for oid in filter(None, (type_info.oid, type_info.array_oid)):
                cursor.adapters.register_loader(oid, TextLoader)
    return cursor


def _open_mysql_cursor(connection: Any, timeout_seconds: float, max_rows: int) -> Any:
    from .mysql_cursor import StreamingCursor

    timeout_setting = (
        f"max_statement_time = {timeout_seconds:f}"
        if "MariaDB" in connection.get_server_info()
        else f"max_execution_time = {math.ceil(timeout_seconds * 1000)}"
    )
    with connection.cursor() as cursor:
        # A lower server-wide sql_select_limit would truncate the result without an error.
        cursor.execute(f"SET SESSION {timeout_setting}, sql_select_limit = {max_rows}")
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        cursor.execute("START TRANSACTION READ ONLY")
    # Without decoders, values are the server's own text, which keeps the leading zeros of a ZEROFILL column.
    connection.decoders = {}
    return connection.cursor(StreamingCursor)


def _open_sqlite_cursor(connection: sqlite3.Connection, timeout_seconds: float) -> sqlite3.Cursor:
    deadline = time.monotonic() + timeout_seconds
    connection.set_progress_handler(lambda: time.monotonic() > deadline, _SQLITE_PROGRESS_INTERVAL)
    connection.execute("PRAGMA query_only = ON")
    return connection.cursor()


def get_server_message(engine: Engine, error: Any) -> str | None:
    """Return the database's reason for rejecting a query, or None if `error` is a lost connection."""
    match engine.dialect.name:
        case "postgresql":
            sqlstate = getattr(error, "sqlstate", None)
            # Class 08 is a connection exception, and 57P a shutdown or a terminated session.
            if not sqlstate or sqlstate.startswith(("08", "57P")):
                return None
            return str(error.diag.message_primary)
        case "mysql":
            code = error.args[0] if error.args else None
            # 1053 is a shutdown, 1927 a killed connection, and 2000 to 2999 are the client's errors.
            if not isinstance(code, int) or code in (0, 1053, 1927) or 2000 <= code < 3000:
                return None
            return str(error.args[-1])
    is_disconnect = engine.dialect.is_disconnect(error, None, None)
    return None if is_disconnect else str(error).partition("\n")[0]
