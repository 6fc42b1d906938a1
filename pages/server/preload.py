"""Imports the pages' libraries in a background thread once the server is listening, while the first browser loads."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from threading import Thread

from core.logs import configure_logging


def _import_components() -> None:
    for module_name in ("common.authentication", "overview.next_steps"):
        import_module(f"pages.components.{module_name}")
    import_module("core.workflows.overview.current_lists")
    # The objects allocated so far are permanent, so the garbage collector need not scan them again.
    gc.freeze()
    gc.set_threshold(20_000)


_preload_thread = Thread(target=_import_components, daemon=True)


@asynccontextmanager
async def start_preload(_app: object) -> AsyncIterator[None]:
    configure_logging()
    _preload_thread.start()
    yield


def wait_for_preload() -> None:
    """Block until the preload ends: threads that import overlapping packages can see partially initialized modules."""
    if _preload_thread.is_alive():
        _preload_thread.join()
