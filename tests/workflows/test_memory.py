import gc
import weakref

import pandas as pd
import pytest
from factories import make_source_tables

from core.workflows import memory


class ReferenceCycle:
    def __init__(self):
        self.target = self


@pytest.mark.parametrize(("min_row_count", "is_collected"), [(3, True), (4, False)])
def test_release_unused_memory_collects_cycles_only_for_large_sources(min_row_count, is_collected, monkeypatch):
    monkeypatch.setattr(memory, "_MIN_ROW_COUNT", min_row_count)
    sources = make_source_tables(pd.DataFrame({"student_id": ["S1", "S2", "S3"], "age": [18, 19, 20]}))
    gc.disable()
    try:
        reference = weakref.ref(ReferenceCycle())
        memory.release_unused_memory(sources)
        assert (reference() is None) == is_collected
    finally:
        gc.enable()
