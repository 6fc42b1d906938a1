"""Runs a task when its schedule is due, in one process at a time. Any number of missed runs become one run."""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Event, Thread

from apscheduler.triggers.base import BaseTrigger

from ..workspace.database.connection import WorkspaceSession
from ..workspace.database.dialects import StorageError
from ..workspace.database.schema import get_utc_now
from ..workspace.repositories.scheduled_tasks import acquire_lease, register_task, release_lease, renew_lease

_HEARTBEAT_SECONDS = 30
_NEVER_CHECKED = datetime(2000, 1, 1)
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScheduledTask:
    """`get_trigger` returns the current schedule, or None while the task is off. It is called at every poll.

    The event that `run` receives is set when the server stops, which waits for `run` to return. With `is_due_initially`
    the first run is immediate, and otherwise at the schedule's next time.
    """

    name: str
    get_trigger: Callable[[WorkspaceSession], BaseTrigger | None]
    run: Callable[[WorkspaceSession, Event], object]
    is_due_initially: bool = False


def run_if_due(session: WorkspaceSession, task: ScheduledTask, stop_event: Event) -> bool:
    """Run `task` if a scheduled time has passed since its last run and no process is running it. Return whether it ran.

    A run that raises is not repeated before its next time. One that is killed is repeated when its lease expires.
    """
    trigger = task.get_trigger(session)
    if trigger is None:
        return False
    checked_at = register_task(session, task.name, _NEVER_CHECKED if task.is_due_initially else get_utc_now())
    now = get_utc_now().replace(tzinfo=UTC)
    due_at = trigger.get_next_fire_time(checked_at.replace(tzinfo=UTC), now)
    if due_at is None or due_at > now:
        return False
    with hold_lease(session, task.name, checked_at) as is_acquired:
        if is_acquired:
            task.run(session, stop_event)
    return is_acquired


@contextmanager
def hold_lease(session: WorkspaceSession, name: str, checked_at: datetime | None = None) -> Iterator[bool]:
    """Yield whether this process got the lease of the task `name`. If it did, the block counts as a run of the task.

    A manual run omits `checked_at`, and then only a run in progress excludes it.
    """
    token, started_at, finished_event = uuid.uuid4().hex, get_utc_now(), Event()
    if not acquire_lease(session, name, token, checked_at or register_task(session, name, started_at)):
        yield False
        return

    def send_heartbeats() -> None:
        # A session is not thread-safe.
        heartbeat_session = session.workspace.create_session(session.actor)
        while not finished_event.wait(_HEARTBEAT_SECONDS):
            try:
                renew_lease(heartbeat_session, name, token)
            except StorageError:
                _logger.exception("Could not renew the lease of task %s", name)

    heartbeat_thread = Thread(target=send_heartbeats, daemon=True)
    heartbeat_thread.start()
    try:
        yield True
    finally:
        finished_event.set()
        heartbeat_thread.join()
        release_lease(session, name, token, started_at)
