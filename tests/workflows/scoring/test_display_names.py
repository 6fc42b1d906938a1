import workspace_factories
from factories import get_simulated_training, make_cohort_frame, make_source_tables

from core.dataset.features.percentile_ranks import enable_percentile_ranks
from core.dataset.layout.display_names import find_display_names
from core.dataset.layout.storage import load_builtin_layouts
from core.outreach.playbook import get_default_playbook
from core.workflows.administration.audited_exports import export_risk_list
from core.workflows.advising.student_profile import export_printable_record, load_student_profile
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.publish import publish_list
from core.workflows.scoring.risk_lists import create_risk_list
from core.workspace.repositories.cohorts import get_cohort
from core.workspace.repositories.risk_lists.reader import StudentFilter, get_list


def test_names_corrected_on_current_cohort_reach_advisors(session):
    workspace_factories.create_accounts(session)
    frame = workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), [0])
    first = workspace_factories.publish_frame(session, frame, age_days=1)
    model_id = get_list(session, first.list_id).model_id
    draft = CohortDraft.from_upload(make_source_tables(frame)).with_column_edits(
        {"term1_gpa": {"label": "Autumn average"}}
    )
    draft = draft.with_code_names("scholarship", {"Yes": "Funded", "No": "Self-funded"})
    cohort = get_cohort(session, draft.save(session, "Corrected"))
    model = get_simulated_training().model
    pending = create_risk_list(
        session, draft.sources, draft.validation.cohort, draft.validation.labels, model, model_id
    )
    list_id = pending.save(session, model_id, cohort)
    publish_list(session, list_id, workspace_factories.get_past_date(0), allow_republish=False)
    CohortDraft.from_stored_cohort(session, cohort.id).with_column_edits({"term1_gpa": {"label": "Unpublished"}}).save(
        session, ""
    )

    advisor = workspace_factories.sign_in_as(session, workspace_factories.ANA)
    profile = load_student_profile(advisor, list_id, 0)
    assert any(reason.startswith("Autumn average: 0.6") for reason in profile.student.reasons)
    assert "Autumn average" in [item.label for item in profile.contributions]
    assert profile.view.previous and not profile.changes
    record = export_printable_record(advisor, list_id, 0).decode()
    assert "Autumn average" in record and "funded" in record.lower() and "Unpublished" not in record
    assert b"Autumn average" in export_risk_list(advisor, list_id, StudentFilter(), get_default_playbook(), ".csv")


def test_inferred_and_shipped_names_do_not_replace_the_models():
    inferred = CohortDraft.from_upload(make_source_tables(make_cohort_frame())).layout
    assert not find_display_names(inferred.replace_column("gpa", label="Our GPA"), inferred)
    shipped = load_builtin_layouts()["uci697"]
    column = next(column for column in shipped.columns if column.codes)
    corrected = shipped.replace_column(column.name, label="Ours", codes=dict.fromkeys(column.codes, "Ours"))
    assert not find_display_names(corrected, shipped)


def test_corrected_label_keeps_percentile_suffix():
    layout = CohortDraft.from_upload(make_source_tables(make_cohort_frame())).layout
    ranked = enable_percentile_ranks(layout)
    assert find_display_names(ranked, layout.replace_column("gpa", label="Mark")) == {
        "gpa": {"label": "Mark, percentile in class", "codes": {}}
    }
    assert not find_display_names(ranked, ranked)
