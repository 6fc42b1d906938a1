"""What `score` reports about a cohort as a whole."""

from dataclasses import replace
from datetime import date

import pytest
from factories import get_simulated_dataset, get_simulated_training, make_source_tables

from core.dataset.as_of import AsOf
from core.dataset.layout.schema import ColumnSpec
from core.errors import InputError
from core.outreach.playbook import get_default_playbook
from core.workflows.scoring.pipeline import score_to_table

EXPORT_DATE = date(2027, 1, 7)


def score_frame(frame, checkpoint=None, model_checkpoint="term:1"):
    model = get_simulated_training().model
    layout = model.card.layout.copy_with(checkpoint=model_checkpoint)
    if "began" in frame:
        columns = [*layout.columns, ColumnSpec(name="began", kind="date", role="ignored")]
        layout = layout.copy_with(columns=columns, start=["began"])
    model = replace(model, card=model.card.copy_with(layout=layout))
    table, summary = score_to_table(
        make_source_tables(frame), model, get_default_playbook(), AsOf(EXPORT_DATE, checkpoint)
    )
    return table, {finding.code for finding in summary.warnings}


def make_frame(**columns):
    return get_simulated_dataset().current[:3].assign(**columns)


def test_score_reports_training_students():
    dataset = get_simulated_dataset()
    assert "training-students" in score_frame(dataset.past[:300])[1]
    assert "training-students" not in score_frame(dataset.current)[1]


@pytest.mark.parametrize(
    ("columns", "model_checkpoint", "expected"),
    [
        ({"began": ["2026-09-21", "2027-01-04", ""]}, "term:1", [True, False, True]),
        ({"began": ["2026-12-08", "2026-12-09", "2027-03-01"]}, "day:30", [True, False, False]),
        ({"began": ["2026-12-08", "2026-12-09", "2027-03-01"]}, "start", [True, True, True]),
        ({"began": ["01/09/2025", "02/09/2025", "03/09/2025"]}, "term:1", [True, True, True]),
        ({"intake": ["Fall 2026", "Spring 2027", "Fall 2025"]}, "term:1", [True, False, True]),
        ({"intake": ["202610", "202710", "202710"]}, "term:1", [True, True, True]),
    ],
)
def test_score_judges_each_student_by_own_start(columns, model_checkpoint, expected):
    table, codes = score_frame(make_frame(**columns), model_checkpoint=model_checkpoint)
    assert table["risk"].notna().tolist() == expected
    assert table["notes"].str.startswith("Has not reached").tolist() == [not is_scored for is_scored in expected]
    assert ("students-held-back" in codes) == (not all(expected))


def test_score_requires_stated_checkpoint_if_nobody_has_reached_it():
    frame = make_frame(began=["2026-10-20", "2026-10-25", "2027-01-04"])
    with pytest.raises(InputError, match="--as-of term:1"):
        score_frame(frame)
    with pytest.raises(InputError, match="Students are at day 30"):
        score_frame(frame, "day:30")
    assert score_frame(frame, "term:1")[0]["risk"].notna().tolist() == [True, True, False]
