"""Backs up and restores a workspace, including one that is missing, damaged or on a full disk."""

from contextlib import ExitStack, closing
from pathlib import Path

from ...errors import InputError
from ...workspace.backups import is_empty, restore_backup, validate_backup, write_backup, write_snapshot
from ...workspace.database.connection import OpenMode, Workspace, WorkspaceSession
from ...workspace.database.dialects import DamagedWorkspaceError, LockMode, StorageError, list_sqlite_files
from ...workspace.permissions import Actor, Permission
from ...workspace.replaced_copies import allocate_copy_path
from ..atomic_write import open_output_file


def back_up_workspace(home: Path, actor: Actor, output_path: Path) -> bool:
    """Write a backup to `output_path`. Return False if the workspace was not writable, so the audit log lacks it.

    Raises InputError, leaving `output_path` unchanged, if the workspace is missing or damaged.
    """
    try:
        _write_backup_file(home, actor, output_path, OpenMode.EXISTING)
    except StorageError:
        _write_backup_file(home, actor, output_path, OpenMode.READ_ONLY)
        return False
    return True


def _write_backup_file(home: Path, actor: Actor, output_path: Path, mode: OpenMode) -> None:
    with (
        closing(Workspace(home, mode=mode)) as workspace,
        open_output_file(output_path, list_sqlite_files(home)) as file,
    ):
        session = workspace.create_session(actor)
        if output_path.exists() and is_empty(session, ignore_audit_log=True):
            raise InputError(
                f"The workspace {workspace.location} is empty, so {output_path} was not overwritten. "
                "Check STAYCOURSE_HOME and STAYCOURSE_DATABASE_URL, or give --out a new file name."
            )
        (write_snapshot if mode is OpenMode.READ_ONLY else write_backup)(session, file)


def restore_workspace(home: Path, actor: Actor, backup_path: Path, *, replace: bool) -> Path | None:
    """Restore `backup_path`. Return the copy of what `replace` replaced, or None if the workspace was empty.

    The copy is a backup, or the SQLite file itself if that is damaged. Raises InputError, with nothing changed.
    """
    actor.require_permission(Permission.ADMINISTER)
    validate_backup(backup_path)
    try:
        with closing(Workspace(home)) as workspace:
            return _restore_with_copy(workspace.create_session(actor), backup_path, replace=replace)
    except DamagedWorkspaceError:
        if not replace:
            raise
    return _restore_over_damaged_file(home, actor, backup_path)


def _restore_with_copy(session: WorkspaceSession, backup_path: Path, *, replace: bool) -> Path | None:
    copy_path = None
    # One transaction, so that nothing is saved between the copy and the restore.
    with session.transaction(Permission.ADMINISTER, LockMode.EXCLUSIVE), ExitStack() as rollback:
        if replace and not is_empty(session):
            copy_path = _allocate_copy_path(session.workspace.home, ".zip")
            with open_output_file(copy_path) as file:
                write_snapshot(session, file)
            rollback.callback(copy_path.unlink)
        restore_backup(session, backup_path, replace=replace)
        rollback.pop_all()
    session.purge_deleted_data()
    return copy_path


def _restore_over_damaged_file(home: Path, actor: Actor, backup_path: Path) -> Path:
    copy_path = _allocate_copy_path(home, "-damaged.sqlite")
    with ExitStack() as rollback:
        try:
            for path in list_sqlite_files(home):
                # SQLite finds a write-ahead log by the database's name plus its suffix.
                moved_path = path.rename(f"{copy_path}{path.suffix.removeprefix('.sqlite')}")
                rollback.callback(moved_path.replace, path)
                moved_path.chmod(0o600)
        except OSError as error:
            raise InputError(
                f"The damaged workspace in {home} cannot be moved ({error.strerror}). Stop the server and try again."
            ) from error
        rollback.callback(_delete_sqlite_files, home)
        with closing(Workspace(home)) as workspace:
            restore_backup(workspace.create_session(actor), backup_path)
        rollback.pop_all()
    return copy_path


def _delete_sqlite_files(home: Path) -> None:
    for path in list_sqlite_files(home):
        path.unlink()


def _allocate_copy_path(home: Path, suffix: str) -> Path:
    try:
        return allocate_copy_path(home, suffix)
    except OSError as error:
        raise InputError(
            f"A copy of the workspace cannot be kept in {home} ({error.strerror}), so nothing was restored."
        ) from error
