"""Starts and stops the server's background work: the preload, and then the scheduler."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from core.workspace.database.connection import get_default_home
from pages.server.preload import start_preload, wait_for_preload

if TYPE_CHECKING:
    from core.server.scheduler import TaskScheduler

# The first visitor's page has the CPU first.
_SCHEDULER_DELAY_SECONDS = 3


def _create_scheduler() -> TaskScheduler:
    wait_for_preload()
    from core.server.scheduler import TaskScheduler

    return TaskScheduler(get_default_home())


async def _run_scheduler() -> None:
    """Run until cancelled."""
    await asyncio.sleep(_SCHEDULER_DELAY_SECONDS)
    scheduler = await asyncio.to_thread(_create_scheduler)
    scheduler.start()
    try:
        await asyncio.Event().wait()
    finally:
        await asyncio.to_thread(scheduler.stop)


@asynccontextmanager
async def run_background_work(app: object) -> AsyncIterator[None]:
    async with start_preload(app), asyncio.TaskGroup() as task_group:
        scheduler_task = task_group.create_task(_run_scheduler())
        yield
        scheduler_task.cancel()
