"""Opens and migrates the workspace. All data access goes through a `WorkspaceSession`, which carries the actor."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError, OperationalError

from ...errors import InputError
from ..permissions import Actor, Permission
from .dialects import (
    SQLITE_FILE_NAME,
    LockMode,
    StorageError,
    create_postgresql_engine,
    create_sqlite_engine,
    is_encoding_error,
)
from .vacuum import vacuum_database

if TYPE_CHECKING:
    from alembic.config import Config

DATABASE_URL_VARIABLE = "STAYCOURSE_DATABASE_URL"
# Stated here so that opening a workspace that is up to date need not load Alembic.
LATEST_REVISION = "0019"
# The error format of the schema's triggers.
_TRIGGER_ERROR_PATTERN = re.compile(r"Refused: (.*)")


def get_default_home() -> Path:
    """Return STAYCOURSE_HOME, or the platform's user data directory if it is not set."""
    configured_home = os.environ.get("STAYCOURSE_HOME")
    return (
        Path(configured_home).expanduser().resolve()
        if configured_home
        else platformdirs.user_data_path("StayCourse", appauthor=False)
    )


def _build_alembic_config() -> Config:
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


@cache
def list_revisions() -> list[str]:
    """Return the schema's revisions, newest first."""
    from alembic.script import ScriptDirectory

    return [script.revision for script in ScriptDirectory.from_config(_build_alembic_config()).walk_revisions()]


def upgrade_schema(connection: Connection, revision: str = "head") -> None:
    """Apply the migrations up to `revision` in the transaction of `connection`."""
    from alembic import command

    config = _build_alembic_config()
    config.attributes.update(connection=connection, package=__package__)
    command.upgrade(config, revision)


def get_revision(connection: Connection) -> str | None:
    """Return the schema's revision, or None if the database holds no workspace."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))


class OpenMode(Enum):
    """Only CREATE accepts a missing workspace. READ_ONLY does not migrate, so the schema may be an older one."""

    CREATE = auto()
    EXISTING = auto()
    READ_ONLY = auto()


class Workspace:
    """SQLite in `home`, or PostgreSQL at `url`, which defaults to STAYCOURSE_DATABASE_URL."""

    def __init__(self, home: Path, url: str | None = None, *, mode: OpenMode = OpenMode.CREATE) -> None:
        self.home, self.url = home, os.environ.get(DATABASE_URL_VARIABLE, "") if url is None else url
        self.location = "in PostgreSQL" if self.url else f"in {home}"
        file, read_only = home / SQLITE_FILE_NAME, mode is OpenMode.READ_ONLY
        try:
            if mode is OpenMode.CREATE:
                home.mkdir(mode=0o700, parents=True, exist_ok=True)
            elif not self.url and not file.stat().st_size:
                raise self._build_missing_error()
            self.engine = (
                create_postgresql_engine(self.url) if self.url else create_sqlite_engine(file, read_only=read_only)
            )
            try:
                self._upgrade(mode)
            except Exception:
                self.close()
                raise
        except (OSError, DBAPIError) as error:
            if isinstance(error, FileNotFoundError) and mode is not OpenMode.CREATE:
                raise self._build_missing_error() from error
            fix = (
                f"Check {DATABASE_URL_VARIABLE}."
                if self.url
                else "Check the disk, or set STAYCOURSE_HOME to another directory."
            )
            raise StorageError(
                f"The workspace {self.location} cannot be opened ({_format_cause(error)}). {fix}"
            ) from error

    def _build_missing_error(self) -> InputError:
        return InputError(f"There is no workspace {self.location}. Check STAYCOURSE_HOME and {DATABASE_URL_VARIABLE}.")

    def _upgrade(self, mode: OpenMode) -> None:
        with self.engine.connect() as connection:
            revision = get_revision(connection)
        if revision == LATEST_REVISION:
            return
        if revision is None and mode is not OpenMode.CREATE:
            raise self._build_missing_error()
        if revision is not None and revision not in list_revisions():
            raise InputError("This workspace was written by a later version. Upgrade StayCourse.")
        if mode is not OpenMode.READ_ONLY:
            with self.engine.execution_options(lock_mode=LockMode.EXCLUSIVE).begin() as connection:
                upgrade_schema(connection)

    def close(self) -> None:
        """Close the pooled connections."""
        self.engine.dispose()

    def create_session(self, actor: Actor) -> WorkspaceSession:
        return WorkspaceSession(self, actor)


class WorkspaceSession:
    """An actor's handle on the workspace. Not thread-safe."""

    def __init__(self, workspace: Workspace, actor: Actor) -> None:
        self.workspace, self.actor = workspace, actor
        self._connection: Connection | None = None

    @contextmanager
    def transaction(self, permission: Permission, lock_mode: LockMode = LockMode.READ) -> Iterator[Connection]:
        """Yield a connection in a transaction, or in the enclosing one. Permission.EDIT_DATA implies LockMode.WRITE.

        Raises PermissionDeniedError without `permission`, InputError if a trigger or the encoding rejects a write, and
        StorageError if the database fails.
        """
        self.actor.require_permission(permission)
        if self._connection is not None:
            yield self._connection
            return
        engine = self.workspace.engine.execution_options(
            lock_mode=lock_mode | LockMode.WRITE if permission is Permission.EDIT_DATA else lock_mode
        )
        try:
            with engine.begin() as self._connection:
                yield self._connection
        except DBAPIError as error:
            if trigger_error := _TRIGGER_ERROR_PATTERN.match(_format_cause(error)):
                raise InputError(trigger_error[1]) from error
            if is_encoding_error(error):
                raise InputError(
                    "The database's encoding lacks a character in this text, so it was not saved. "
                    "Back the workspace up, and restore it to a database whose encoding is UTF8."
                ) from error
            if isinstance(error, OperationalError):
                raise StorageError(
                    f"The workspace could not be read or written ({_format_cause(error)}), so this was not saved. "
                    "Nothing saved earlier is lost. Check the server's disk and database, then try again."
                ) from error
            raise
        finally:
            self._connection = None

    def purge_deleted_data(self, *, full: bool = False) -> bool:
        """Remove the database's internal copies of deleted rows. Return False if some may remain.

        With `full`, PostgreSQL rewrites each table, which blocks all other sessions.
        """
        self.actor.require_permission(Permission.EDIT_DATA)
        try:
            return vacuum_database(self.workspace.engine, full=full)
        except OperationalError:
            return False


def _format_cause(error: Exception) -> str:
    return str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
