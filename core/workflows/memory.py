"""Frees memory between the stages of a workflow."""

import ctypes
import gc
import sys

import pyarrow as pa

from ..ingestion.table import SourceTables

# Below this, a full garbage collection costs time and frees little.
_MIN_ROW_COUNT = 500_000


def release_unused_memory(sources: SourceTables) -> None:
    """Return unused memory to the operating system, if `sources` have at least `_MIN_ROW_COUNT` rows in all."""
    if sum(map(len, sources.tables)) < _MIN_ROW_COUNT:
        return
    # A cohort is in a reference cycle with its timeline, and its arrays are too few objects to trigger a collection.
    gc.collect()
    pa.default_memory_pool().release_unused()
    # glibc retains freed arrays in its heap, which Arrow and Python objects cannot reuse. musl has no malloc_trim.
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(ctypes.c_size_t(0))
