"""Reads `.sql` files. Only a path that the user names is run, never an upload or a member of a directory or archive."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...ingestion import limits
from ...ingestion.readers.delimited import convert_to_utf8
from ...ingestion.readers.dispatch import InputFile, ReadOptions
from ...ingestion.table import Table

_CONNECTION_LINE = re.compile(r"\s*(?P<line>--[ \t]*connection[ \t]*:(?P<name>[^\n]*))", re.IGNORECASE)


@dataclass(frozen=True)
class QueryFile:
    """`query_text` has a blank line for the connection line, so that the database reports the file's line numbers."""

    connection_name: str
    query_text: str


def is_query_file(path: Path) -> bool:
    return path.suffix.lower() == ".sql" and not path.is_dir()


def load_query_file(path: Path, encoding: str | None = None) -> QueryFile:
    """Return the parts of `path` without running it. Raises `InputError` if it is unreadable or names no connection."""
    data, _ = convert_to_utf8(path.name, InputFile.from_path(path).data, encoding)
    text = re.sub(r"\r\n?", "\n", data.decode())
    match = _CONNECTION_LINE.match(text)
    if match is None or not match["name"].strip():
        raise InputError(
            f"{path.name} names no connection. Make its first line '-- connection: sis' to use the URL in "
            "STAYCOURSE_CONNECTION_SIS."
        )
    return QueryFile(match["name"].strip(), text[: match.start("line")] + text[match.end() :])


def read_query_file(
    path: Path, options: ReadOptions, max_rows: int = limits.MAX_COHORT_ROWS, *, allow_empty: bool = False
) -> Table:
    """Return the result of the query in `path`. Raises `InputError` as `load_query_file` and `run_query` do."""
    # Deferred so that reading other files does not load SQLAlchemy.
    from .queries import run_query

    query_file = load_query_file(path, options.encoding)
    return run_query(
        query_file.connection_name,
        query_file.query_text,
        source_name=path.name,
        max_rows=max_rows,
        allow_empty=allow_empty,
        locale_format=options.locale_format,
    )
