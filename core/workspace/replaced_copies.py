"""The copies that `restore --replace` keeps of what it replaced. They hold students, and erasure does not edit them."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

_DIRECTORY_NAME = "replaced"


def allocate_copy_path(home: Path, suffix: str) -> Path:
    """Return an unused path, ending in `suffix`, in an owner-only directory under `home`. Raises OSError."""
    directory = home / _DIRECTORY_NAME
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory / f"workspace-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}{suffix}"


def list_replaced_copies(home: Path) -> list[Path]:
    """Return every file kept under `home` by a restore, oldest first."""
    return sorted((home / _DIRECTORY_NAME).glob("*"))
