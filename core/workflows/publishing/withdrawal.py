"""Withdraws a publication, or ends a list."""

from ...workspace.repositories.publications import end_publication, withdraw_publication

__all__ = ["end_publication", "withdraw_publication"]
