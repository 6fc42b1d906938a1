"""Keeps the workspace small: archives superseded lists, and deletes uploads after their retention period."""

import logging
from threading import Event

from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import StorageError
from ...workspace.repositories.storage.archiving import archive_next_list
from ...workspace.repositories.storage.list_archives import restore_list
from ...workspace.repositories.storage.retention import delete_expired_uploads, store_retention_days

__all__ = ["reduce_storage", "reduce_storage_after_publication", "restore_list", "set_retention_days"]

_logger = logging.getLogger(__name__)


def set_retention_days(session: WorkspaceSession, retention_days: int | None) -> int:
    """Store the retention period, and return how many uploads it deleted. Raises as `store_retention_days`."""
    store_retention_days(session, retention_days)
    return delete_expired_uploads(session)


def reduce_storage(session: WorkspaceSession, stop_event: Event) -> None:
    """Delete the expired uploads, and archive every superseded list unless `stop_event` is set."""
    delete_expired_uploads(session)
    while not stop_event.is_set() and archive_next_list(session):
        # Lets the writers that were waiting take the lock.
        stop_event.wait(1)


def reduce_storage_after_publication(session: WorkspaceSession) -> None:
    """Archive one list, which keeps pace with publications, and delete the expired uploads.

    The publication has been committed, so a full disk here is logged and not raised.
    """
    try:
        archive_next_list(session)
        delete_expired_uploads(session)
    except StorageError as error:
        _logger.warning("The list is published, but older data was not archived or deleted. %s", error)
