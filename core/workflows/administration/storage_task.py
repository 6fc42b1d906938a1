"""The server's hourly task that archives lists and deletes expired uploads."""

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger

from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.storage.retention import get_storage_status
from ..scheduling import ScheduledTask
from .storage import reduce_storage


def _get_trigger(session: WorkspaceSession) -> BaseTrigger | None:
    """Off without uploads, since a task's row would make an empty workspace refuse a restore."""
    return IntervalTrigger(hours=1) if get_storage_status(session).upload_count else None


STORAGE_TASK = ScheduledTask("storage", _get_trigger, reduce_storage)
