"""A scheduled publication keeps the corrections made to the current list's cohort."""

from dataclasses import replace
from datetime import date

import pytest
import workspace_factories
from factories import get_simulated_training, make_source_tables
from result_factories import change_advisor_column, change_layout, make_two_advisor_frame, run_scoring_job

from core.dataset.layout.schema import Grade, Outcome
from core.dataset.layout_resolution.edits import assign_role
from core.dataset.values.grade_scale import set_grades
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files, publish_list
from core.workspace.repositories.cohorts import get_cohort
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.risk_lists.student_detail import get_list_model_card


def publish_frame(session, frame, model_file=None):
    return publish_files(
        session, make_source_tables(frame), [model_file or workspace_factories.get_model_file()], AsOf(date.today())
    )


def test_corrections_apply_to_every_later_file(session, cli, tmp_path):
    frame = make_two_advisor_frame()[:40].assign(
        registry=lambda rows: "R" + rows["student_id"], alias="Al", other="a@b"
    )

    def correct_layout(layout):
        roles = {"student_id": "ignored", "registry": "id", "name": "ignored", "alias": "name"}
        for name, role in (roles | {"email": "ignored", "other": "contact"}).items():
            layout = assign_role(layout, name, role)
        return layout.copy_with(ids=["registry"]).replace_column("term1_gpa", label="First-term average")

    assert publish_frame(session, frame).corrected_columns == ()
    change_advisor_column(session)
    change_layout(session, correct_layout)
    for first_row in (1, 2):
        assert {"registry", "term1_gpa"} <= set(publish_frame(session, frame[first_row:]).corrected_columns)
        students = workspace_factories.list_students(session)
        assert {(row.advisor, row.name, row.contact) for row in students} == {("Tess T.", "Al", "a@b")}
        assert {row.student_id for row in students} == set(frame["registry"][first_row:])
        card = get_list_model_card(session, get_current_publication(session).list_id)
        assert card.layout.get_column("term1_gpa").label == "First-term average"

    (tmp_path / "model.staycourse").write_bytes(workspace_factories.get_model_file().data)
    arguments = ("publish", tmp_path / "current.csv", "--model", tmp_path / "model.staycourse")
    frame[3:].to_csv(tmp_path / "current.csv", index=False)
    assert "Kept the dashboard's corrections to" in cli(*arguments).stdout
    frame[4:].to_csv(tmp_path / "current.csv", index=False)
    assert "second_staff_member" in cli(*arguments, "--json").json["corrected_columns"]


def test_file_without_the_corrected_column_uses_the_model_layout_and_warns(session):
    publish_frame(session, make_two_advisor_frame()[:40])
    change_advisor_column(session)
    published = publish_frame(session, workspace_factories.make_current_frame()[1:40])
    assert "corrected-columns-missing" in {caution.code for caution in published.report.warnings}
    assert {student.advisor for student in workspace_factories.list_students(session)} == {"Ana A.", "Ben B.", "Cy C."}


def test_uncorrected_cohort_does_not_override_a_newer_model(session):
    frame, model = make_two_advisor_frame()[:40], get_simulated_training().model
    publish_frame(session, frame)
    layout = model.card.layout.replace_column("advisor", name="second_staff_member").replace_column(
        "name", role="ignored"
    )
    model_file = InputFile("newer", serialize_model(replace(model, card=model.card.copy_with(layout=layout))))
    assert publish_frame(session, frame.drop(columns="advisor"), model_file).corrected_columns == ()
    assert {(student.advisor, student.name) for student in workspace_factories.list_students(session)} == {
        ("Tess T.", "")
    }


def test_same_file_does_not_undo_a_corrected_outcome(session):
    frame = workspace_factories.make_current_frame()[:40].assign(extra=["Left"] * 10 + ["Stayed"] * 10 + [""] * 20)
    publish_frame(session, frame)
    outcome = Outcome(column="extra", at_risk=["Left"])
    change_layout(session, lambda layout: layout.replace_column("extra", role="outcome").copy_with(outcome=outcome))
    publish_list(session, run_scoring_job(session), date.today())
    with pytest.raises(InputError, match="gives list 1 again, which is out of date"):
        publish_frame(session, frame)
    assert len(workspace_factories.list_students(session)) == 20


def test_grade_corrections_apply_to_every_later_file(session):
    frame, grades = workspace_factories.make_current_frame()[:40], {"EX": Grade(result="pass", confirmed=True)}
    publish_frame(session, frame)
    change_layout(session, lambda layout: set_grades(layout, grades))
    for first_row in (1, 2):
        cohort_id = publish_frame(session, frame[first_row:]).preview.stored_list.cohort_id
        assert get_cohort(session, cohort_id).layout.grades["EX"] == grades["EX"]
