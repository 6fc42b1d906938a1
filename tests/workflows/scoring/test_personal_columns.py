import pytest
import workspace_factories
from factories import get_simulated_training, make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.edits import assign_role
from core.scoring.band_rule import BandRule
from core.workflows.datasets.draft import CohortDraft
from core.workflows.scoring.pipeline import score_cohort
from core.workspace.repositories.students.keys import build_student_keys


def test_score_cohort_uses_corrected_advisor_column():
    sources = make_source_tables(
        workspace_factories.make_current_frame().assign(pastoral=lambda frame: "P" + frame["advisor"])
    )
    edits = {"advisor": {"role": "ignored"}, "pastoral": {"role": "advisor"}}
    layout = CohortDraft.from_upload(sources).with_column_edits(edits).layout
    risk_list = score_cohort(sources, get_simulated_training().model, layout=layout)
    assert [text_column.name for text_column in risk_list.cohort.get_text_columns_by_role("advisor")] == ["pastoral"]


def test_band_rule_overrides_model_bands():
    sources, model = make_source_tables(workspace_factories.make_current_frame()), get_simulated_training().model
    assert (score_cohort(sources, model, rule=BandRule(by="count", high=7, medium=0)).bands == "High").sum() == 7
    assert set(score_cohort(sources, model, rule=BandRule(by="count", high=999, medium=9)).bands) == {"High"}
    risk_list = score_cohort(sources, model, rule=BandRule(by="risk", high=50, medium=20))
    assert ((risk_list.bands == "High") == (risk_list.explanation.risk >= 0.5)).all()
    outcome_counts, evaluation = risk_list.band_rule.outcome_counts.values(), model.card.evaluation
    assert sum(counts.student_count for counts in outcome_counts) == evaluation.test_rows
    assert sum(counts.at_risk_count for counts in outcome_counts) == evaluation.test_at_risk


@pytest.mark.parametrize("id_column", ["registry", "email", None])
def test_list_has_the_student_keys_of_the_corrected_layout(id_column):
    sources = make_source_tables(
        workspace_factories.make_current_frame().assign(registry=lambda frame: "R" + frame["student_id"])
    )
    layout = assign_role(CohortDraft.from_upload(sources).layout, "student_id", "ignored").copy_with(ids=[])
    if id_column:
        layout = assign_role(layout, id_column, "id").copy_with(ids=[id_column])
    risk_list = score_cohort(sources, get_simulated_training().model, layout=layout)
    expected_keys = build_student_keys(build_cohort(sources, layout), 1, simulated=False)
    assert list(build_student_keys(risk_list.cohort, 1, simulated=False)) == list(expected_keys)
    assert "id-column-missing" not in {warning.code for warning in risk_list.warnings}
