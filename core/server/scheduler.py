"""Polls the scheduled tasks in background threads.

APScheduler's database job stores use pickle, so it only keeps time here, and the workspace holds the tasks' state.
"""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Lock

from apscheduler.schedulers.background import BackgroundScheduler

from ..jobs.refresh import REFRESH_TASK
from ..workflows.administration.storage_task import STORAGE_TASK
from ..workflows.mail.tasks import MAIL_TASKS
from ..workflows.scheduling import ScheduledTask, run_if_due
from ..workspace.database.connection import Workspace
from ..workspace.permissions import Actor, Permission

SCHEDULED_TASKS: Sequence[ScheduledTask] = (
    *MAIL_TASKS,
    REFRESH_TASK,
    STORAGE_TASK,
)
_ACTOR = Actor("scheduler", frozenset(Permission))


class TaskScheduler:
    """Each task has its own thread, so a slow one delays no other. APScheduler logs the exception of one that fails."""

    def __init__(self, home: Path, tasks: Sequence[ScheduledTask] = SCHEDULED_TASKS, poll_seconds: float = 10) -> None:
        self._home, self._stop_event, self._workspace_lock = home, Event(), Lock()
        self._workspace: Workspace | None = None
        # It warns at every poll that it skips because the task is still running.
        logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None}
        )
        for task in tasks:
            self._scheduler.add_job(
                self._poll_task,
                "interval",
                [task],
                name=task.name,
                seconds=poll_seconds,
                next_run_time=datetime.now(UTC),
            )

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        """Signal the running tasks to stop, and wait for them."""
        self._stop_event.set()
        self._scheduler.shutdown()
        if self._workspace:
            self._workspace.close()

    def _poll_task(self, task: ScheduledTask) -> None:
        # Opened here, so that a database that is down at startup is tried again at the next poll.
        with self._workspace_lock:
            workspace = self._workspace = self._workspace or Workspace(self._home)
        run_if_due(workspace.create_session(_ACTOR), task, self._stop_event)
