"""Backup and restore of a workspace, as a zip of Arrow tables that SQLite and PostgreSQL can both load."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa
from sqlalchemy import JSON, Column, Connection, MetaData, Table, Text, cast, insert, inspect, select
from sqlalchemy.exc import DataError, IntegrityError

from ..errors import InputError, format_validation_error
from ..findings import Hint
from ..serialization import FrozenModel
from .database.column_types import StorableText
from .database.connection import WorkspaceSession, get_revision, list_revisions, upgrade_schema
from .database.dialects import (
    DamagedWorkspaceError,
    LockMode,
    check_integrity,
    get_last_id,
    is_encoding_error,
    refresh_statistics,
    set_last_id,
)
from .database.schema import audit_log, metadata
from .permissions import Permission
from .repositories.audit_log import write_audit_event
from .repositories.mail.outbox import suspend_restored_messages

_MANIFEST_NAME = "staycourse-backup.json"
_ROW_BATCH_SIZE = 10_000
_ARROW_TYPES = {
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    str: pa.large_string(),
    bytes: pa.large_binary(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
}
# Raised while a corrupt zip, manifest or table is loaded.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    KeyError,
    ValueError,
    RuntimeError,
    pa.ArrowException,
)


class _Manifest(FrozenModel):
    format: Literal[1]
    revision: str
    rows: dict[str, int]
    last_ids: dict[str, int]


def write_backup(session: WorkspaceSession, output: IO[bytes]) -> None:
    """Write an audit event, then a consistent snapshot to `output`. Other sessions are not blocked."""
    session.actor.require_permission(Permission.ADMINISTER)
    write_audit_event(session, "backed up", "The whole workspace")
    write_snapshot(session, output)


def write_snapshot(session: WorkspaceSession, output: IO[bytes]) -> None:
    """Write a backup at the workspace's own revision, with no write to the workspace. Raises DamagedWorkspaceError."""
    with session.transaction(Permission.ADMINISTER) as connection, zipfile.ZipFile(output, "w") as archive:
        check_integrity(connection)
        revision = get_revision(connection)
        tables = metadata.sorted_tables if revision == list_revisions()[0] else _reflect_tables(connection)
        try:
            row_counts = {table.name: _write_table(connection, table, archive) for table in tables}
        except (ValueError, TypeError) as error:
            if connection.dialect.name != "sqlite":
                raise
            # SQLite does not enforce column types, so a corrupt cell fails only on conversion.
            raise DamagedWorkspaceError(connection.engine.url.database) from error
        last_ids = {table.name: get_last_id(connection, table.name) for table in tables if "id" in table.c}
        manifest = _Manifest(format=1, revision=revision, rows=row_counts, last_ids=last_ids)
        archive.writestr(_MANIFEST_NAME, manifest.model_dump_json(indent=1))


def _reflect_tables(connection: Connection) -> list[Table]:
    """Return the workspace's tables as they are stored, in dependency order."""
    reflected_metadata = MetaData()
    reflected_metadata.reflect(connection, only=lambda name, _metadata: name in metadata.tables)
    return reflected_metadata.sorted_tables


def is_empty(session: WorkspaceSession, *, ignore_audit_log: bool = False) -> bool:
    """Return whether no table of the workspace has a row."""
    with session.transaction(Permission.ADMINISTER) as connection:
        names = set(inspect(connection).get_table_names()) - ({audit_log.name} if ignore_audit_log else set())
        tables = [table for table in metadata.sorted_tables if table.name in names]
        return not any(connection.execute(select(1).select_from(table).limit(1)).first() for table in tables)


def _is_json(column: Column[Any]) -> bool:
    return isinstance(column.type, JSON)


def _build_arrow_schema(table: Table) -> pa.Schema:
    return pa.schema(
        (column.name, _ARROW_TYPES[str if _is_json(column) else column.type.python_type]) for column in table.c
    )


def _write_table(connection: Connection, table: Table, archive: zipfile.ZipFile) -> int:
    schema, row_count = _build_arrow_schema(table), 0
    query = select(*(cast(column, Text) if _is_json(column) else column for column in table.c)).order_by(
        *table.primary_key
    )
    batch_size = 1 if pa.large_binary() in schema.types else _ROW_BATCH_SIZE
    with (
        archive.open(f"{table.name}.arrows", "w", force_zip64=True) as member,
        pa.ipc.new_stream(member, schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream,
    ):
        for rows in connection.execute(query.execution_options(yield_per=batch_size)).partitions():
            stream.write_batch(pa.record_batch(list(map(list, zip(*rows, strict=True))), schema))
            row_count += len(rows)
    return row_count


def validate_backup(file: Path) -> None:
    """Raise InputError unless `file` has valid checksums and a manifest that this version can restore."""
    with _open_backup(file):
        pass


def restore_backup(session: WorkspaceSession, file: Path, *, replace: bool = False) -> None:
    """Load `file` in one transaction and migrate it to the latest revision. Raises InputError, with nothing changed."""
    with session.transaction(Permission.ADMINISTER, LockMode.EXCLUSIVE) as connection:
        with _open_backup(file) as (archive, manifest):
            if not replace and not is_empty(session):
                raise InputError(
                    t"This workspace is not empty, and restoring would replace all of it. Restore "
                    t"again{Hint('--replace')}, which keeps a copy, or point STAYCOURSE_HOME or the database URL at "
                    t"an empty one."
                )
            _load_tables(connection, archive, manifest)
        suspend_restored_messages(connection)
        write_audit_event(session, "restored", "The whole workspace, from a backup")


@contextmanager
def _open_backup(file: Path) -> Iterator[tuple[zipfile.ZipFile, _Manifest]]:
    if not file.is_file():
        raise InputError(f"{file} cannot be opened. Check the path.")
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive, _read_manifest(file, archive)
    except (*_CORRUPTION_ERRORS, DataError, IntegrityError) as error:
        if is_encoding_error(error):
            raise
        cause = format_validation_error(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is damaged, or is not a StayCourse backup ({cause}). Nothing was changed."
        ) from error


def _read_manifest(file: Path, archive: zipfile.ZipFile) -> _Manifest:
    if corrupt_member := archive.testzip():
        raise ValueError(f"{corrupt_member} fails its checksum")
    manifest = _Manifest.model_validate_json(archive.read(_MANIFEST_NAME))
    if manifest.revision not in list_revisions():
        raise InputError(f"{file.name} was written by a later version. Upgrade StayCourse.")
    return manifest


def _load_tables(connection: Connection, archive: zipfile.ZipFile, manifest: _Manifest) -> None:
    for table in reversed(metadata.sorted_tables):
        table.drop(connection)
    Table("alembic_version", MetaData()).drop(connection)
    unrelated_names = set(inspect(connection).get_table_names()) | {"alembic_version"}
    upgrade_schema(connection, manifest.revision)
    backup_schema = MetaData()
    backup_schema.reflect(connection, only=lambda name, _metadata: name not in unrelated_names)
    if set(manifest.rows) != set(backup_schema.tables):
        raise ValueError(f"its tables do not match revision {manifest.revision}")
    for table in backup_schema.sorted_tables:
        if _load_table(connection, table, archive) != manifest.rows[table.name]:
            raise ValueError(f"rows of {table.name} are missing")
        if last_row_id := manifest.last_ids.get(table.name):
            set_last_id(connection, table.name, last_row_id)
    upgrade_schema(connection)
    refresh_statistics(connection, *metadata.sorted_tables)


def _load_table(connection: Connection, table: Table, archive: zipfile.ZipFile) -> int:
    json_columns, row_count = [column for column in table.c if _is_json(column)], 0
    for column in table.c:
        if _is_json(column):
            column.type = JSON(none_as_null=True)
        elif isinstance(column.type, Text):
            column.type = StorableText()
    with archive.open(f"{table.name}.arrows") as member, pa.ipc.open_stream(member) as stream:
        if set(stream.schema) != set(_build_arrow_schema(table)):
            raise ValueError(f"{table.name} does not have the expected columns")
        for batch in stream:
            batch.validate(full=True)
            rows = batch.to_pylist()
            for row in rows:
                row.update({column.name: row[column.name] and json.loads(row[column.name]) for column in json_columns})
            connection.execute(insert(table), rows)
            row_count += len(rows)
    return row_count
