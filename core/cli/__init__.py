"""The command line. Commands defer their heavy imports, so that --help is fast."""

from . import erase_command, notify_command, refresh_command, workspace_commands
from .commands import main

__all__ = ["erase_command", "main", "notify_command", "refresh_command", "workspace_commands"]
