"""Runs one query on a named connection, and returns its whole result as a table or raises."""

import math
import os
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from sqlalchemy import URL, Engine
from sqlalchemy.exc import ArgumentError

from ...errors import InputError
from ...findings import Private
from ...ingestion import limits
from ...ingestion.readers.query_result import ResultEncoder
from ...ingestion.table import LocaleFormat, Table
from .backends import create_source_engine, get_server_message, open_cursor
from .connections import get_connection_url, get_variable_name
from .statements import extract_statement

TIMEOUT_VARIABLE = "STAYCOURSE_QUERY_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 600
_MAX_TIMEOUT_SECONDS = 86_400
_CELLS_PER_BATCH = 100_000
_PACKAGE_BY_MODULE = {"cx_Oracle": "cx-Oracle", "psycopg": "psycopg[binary]", "mssql_python": "mssql-python"}


def run_query(
    connection_name: str,
    query_text: str,
    *,
    source_name: str,
    max_rows: int = limits.MAX_COHORT_ROWS,
    truncate: bool = False,
    allow_empty: bool = False,
    timeout_seconds: float | None = None,
    locale_format: LocaleFormat | None = None,
) -> Table:
    """Return the result of `query_text`, one SELECT statement, as a table named `source_name`.

    A result of over `max_rows` is an error, unless `truncate` asks for its first rows, as a preview does. `allow_empty`
    is as in `read_table`. `timeout_seconds` covers connecting and reading, and defaults to STAYCOURSE_QUERY_TIMEOUT.

    Raises `InputError` on any failure. It holds no URL or password, and has no driver's error as its cause.
    """
    timeout_seconds = timeout_seconds or get_timeout_seconds()
    url = get_connection_url(connection_name)
    statement = extract_statement(source_name, query_text, url.get_backend_name())
    engine = _create_engine(connection_name, url, timeout_seconds)
    execution = _QueryExecution(
        source_name, connection_name, engine, statement, max_rows, truncate, timeout_seconds, time.monotonic()
    )
    future: Future[ResultEncoder] = Future()
    # The server's own timeout cannot end a wait on a stalled network, so the caller waits on a thread instead.
    thread = threading.Thread(target=execution.run, args=(future,), name="source-query", daemon=True)
    thread.start()
    thread.join(timeout_seconds)
    if not future.done():
        raise execution.build_timeout_error()
    return future.result().build_table(locale_format or LocaleFormat(), allow_empty=allow_empty)


def get_timeout_seconds() -> float:
    """Return STAYCOURSE_QUERY_TIMEOUT, or 600 if it is unset. Raises `InputError` if it is out of range."""
    text = os.environ.get(TIMEOUT_VARIABLE, "").strip()
    try:
        seconds = float(text or _DEFAULT_TIMEOUT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _MAX_TIMEOUT_SECONDS:
        raise InputError(f"{TIMEOUT_VARIABLE} must be seconds, above 0 and up to {_MAX_TIMEOUT_SECONDS}; got '{text}'.")
    return seconds


def _create_engine(connection_name: str, url: URL, timeout_seconds: float) -> Engine:
    variable = get_variable_name(connection_name)
    try:
        return create_source_engine(url, timeout_seconds)
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        message = (
            f"The connection '{connection_name}' needs the driver {module}, which cannot be imported. "
            f"Install it with: pip install {_PACKAGE_BY_MODULE.get(module, module)}"
        )
    except ArgumentError, TypeError, ValueError:
        message = (
            f"{variable} has an unknown dialect, driver or option. The dialects are postgresql, mariadb, mysql, "
            "sqlite, oracle and mssql; any other needs its SQLAlchemy plugin."
        )
    raise InputError(message)


@dataclass(frozen=True, repr=False)
class _QueryExecution:
    source_name: str
    connection_name: str
    engine: Engine
    statement: str
    max_rows: int
    truncate: bool
    timeout_seconds: float
    start_time: float

    @property
    def is_expired(self) -> bool:
        return time.monotonic() - self.start_time >= self.timeout_seconds

    def run(self, future: Future[ResultEncoder]) -> None:
        """Resolve `future` with the complete result, or with an `InputError` that has no cause or context."""
        cursor = None
        with ExitStack() as stack:
            try:
                cursor = stack.enter_context(open_cursor(self.engine, self.timeout_seconds, self.max_rows + 1))
                future.set_result(self._fetch_rows(cursor))
            except InputError as error:
                future.set_exception(error.detach())
            except Exception as error:  # noqa: BLE001 - drivers also raise built-in errors, which can quote the URL
                future.set_exception(self._convert_error(error, is_connected=cursor is not None))

    def _fetch_rows(self, cursor: Any) -> ResultEncoder:
        cursor.execute(self.statement)
        encoder = ResultEncoder(self.source_name, [column[0] for column in cursor.description or ()], self.max_rows)
        batch_size = _CELLS_PER_BATCH // len(encoder.header)
        # One row beyond the limit shows that the result exceeds it.
        fetch_limit = self.max_rows if self.truncate else self.max_rows + 1
        while encoder.row_count < fetch_limit:
            rows = cursor.fetchmany(min(batch_size, fetch_limit - encoder.row_count))
            if self.is_expired:
                raise self.build_timeout_error()
            if not rows:
                break
            encoder.add_rows(rows)
        return encoder

    def build_timeout_error(self) -> InputError:
        return InputError(
            f"{self.source_name} timed out after {self.timeout_seconds:g} s on the connection "
            f"'{self.connection_name}'. Narrow the query, or raise {TIMEOUT_VARIABLE}."
        )

    def _convert_error(self, error: Exception, *, is_connected: bool) -> InputError:
        if not is_connected:
            # The driver's text names the host and the user.
            return InputError(
                f"{self.source_name}: the connection '{self.connection_name}' cannot be opened. Check that the "
                f"database is running, and the address, user and password in {get_variable_name(self.connection_name)}."
            )
        if self.is_expired:
            return self.build_timeout_error()
        if not isinstance(error, self.engine.dialect.loaded_dbapi.Error):
            return InputError(
                f"{self.source_name}: the result from the connection '{self.connection_name}' cannot be read "
                f"({type(error).__name__}). Cast unusual columns to text, and check the database's character set."
            )
        server_message = get_server_message(self.engine, error)
        if server_message is None:
            return InputError(
                f"{self.source_name}: the connection '{self.connection_name}' was lost before the result was complete. "
                "No rows were used. Run it again."
            )
        if password := self.engine.url.password:
            server_message = server_message.replace(password, "***")
        # A failed cast quotes a cell.
        reason = Private(t"{server_message.rstrip('.')}", redacted="a hidden reason")
        return InputError(
            t"{self.source_name} failed on the connection '{self.connection_name}': {reason}. "
            t"Check the query and the database."
        )
