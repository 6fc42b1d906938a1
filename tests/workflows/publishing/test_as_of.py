from datetime import date

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.layout.schema import ColumnSpec, Layout
from core.errors import InputError
from core.workflows.publishing.as_of import AsOf, select_latest_model

LAYOUT = Layout(
    name="dated", start=["began"], columns=[ColumnSpec(name="began", kind="date", role="ignored"), ColumnSpec(name="x")]
)
SERIES = [LAYOUT.copy_with(checkpoint=checkpoint) for checkpoint in ("term:1", "day:30", "day:90")]


@pytest.mark.parametrize(
    ("checkpoint", "expected_index"), [("day:30", 1), ("day:89", 1), ("day:90", 2), ("term:1", 0), ("term:3", 0)]
)
def test_select_latest_model_returns_latest_elapsed_checkpoint(checkpoint, expected_index):
    assert select_latest_model(SERIES, checkpoint) == expected_index


def test_select_latest_model_rejects_early_missing_or_duplicate_checkpoints():
    for series, checkpoint in ((SERIES, "day:29"), (SERIES[:1], "day:90"), (SERIES, None), (SERIES * 2, "term:1")):
        with pytest.raises(InputError):
            select_latest_model(series, checkpoint)
    assert select_latest_model([LAYOUT], "start") == select_latest_model(SERIES[:1], None) == 0


def test_infer_checkpoint_uses_listed_students_start_dates():
    frame = pd.DataFrame({"began": ["2020-09-01"] * 4 + ["2026-09-01"] * 2 + ["2026-10-10"], "x": range(7)})
    cohort, is_listed = build_cohort(make_source_tables(frame), LAYOUT), np.arange(7) >= 4
    assert AsOf.parse(["2026-10-16"], date.today()).infer_checkpoint(cohort, is_listed) == AsOf(
        date(2026, 10, 16), "day:45"
    )
    assert AsOf.parse(["Term 1"], date.today()).infer_checkpoint(cohort, is_listed).checkpoint == "term:1"
