"""Replaces a file atomically, through a temporary file that does not outlive a killed process."""

import os
import re
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

_TEMPORARY_NAME = re.compile(r"staycourse-[0-9a-f]{16}\.partial")
# The temporary files of 0.2.0 and earlier. A user's file can match too, so only zip archives qualify.
_LEGACY_NAME = re.compile(r"\.staycourse-[a-z0-9_]{8}")
_ZIP_SIGNATURE = b"PK\x03\x04"
_LOCK_GRACE_SECONDS = 60
_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")


@contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Yield an owner-only file that replaces `path` if the block succeeds. Raises OSError.

    On Linux the file has no name until it is complete. Elsewhere a killed process leaves a visible
    `staycourse-*.partial`, which the next write to the same directory removes.
    """
    _remove_orphaned_files(path.parent)
    temporary_path = path.with_name(f"staycourse-{secrets.token_hex(8)}.partial")
    unnamed_file = _open_unnamed_file(path.parent)
    try:
        with unnamed_file or open(temporary_path, "xb", opener=_open_owner_only) as file:
            with suppress(OSError):
                _lock_file(file)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed_file:
                os.link(_DESCRIPTOR_DIRECTORY / str(file.fileno()), temporary_path, follow_symlinks=True)
            # Windows cannot rename an open file. Elsewhere, closing first would release the lock too early.
            if sys.platform == "win32":
                file.close()
            temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _open_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _open_unnamed_file(directory: Path) -> IO[bytes] | None:
    """Return None if the platform or the file system does not support O_TMPFILE."""
    if sys.platform == "linux" and _DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o600), "wb")
    return None


def _lock_file(file: IO[bytes]) -> None:
    """Raise OSError if a live writer holds the lock. Windows needs none: it refuses to delete an open file."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_orphaned_files(directory: Path) -> None:
    for path in directory.glob("*staycourse-*"):
        with suppress(OSError):
            if _is_orphaned(path):
                path.unlink()


def _is_orphaned(path: Path) -> bool:
    is_legacy = _LEGACY_NAME.fullmatch(path.name)
    if not (is_legacy or _TEMPORARY_NAME.fullmatch(path.name)) or not path.is_file(follow_symlinks=False):
        return False
    # A new, empty file may belong to a writer that has not locked it yet.
    status = path.stat()
    if not status.st_size and time.time() - status.st_mtime < _LOCK_GRACE_SECONDS:
        return False
    with path.open("r+b") as file:
        _lock_file(file)
        return not is_legacy or file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
