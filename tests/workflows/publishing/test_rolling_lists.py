from datetime import date

import numpy as np
import pytest
from factories import make_source_tables
from rolling_factories import (
    cut_term_export,
    make_term_sources,
    make_week_sources,
    train_term_model,
    train_week_model,
)

from core.dataset.as_of import AsOf
from core.dataset.layout.schema import ColumnSpec
from core.errors import InputError
from core.evaluation.monitoring.risk_profiles import build_risk_profiles, match_risks
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.scoring.bands import Bands
from core.scoring.changes import explain_risk_change
from core.workflows.advising.student_profile import load_student_profile
from core.workflows.publishing.as_of import select_latest_model
from core.workflows.publishing.band_shares import check_band_shares
from core.workflows.publishing.gate import PublicationBlockedError
from core.workflows.publishing.publish import publish_files
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students


def publish_sources(session, sources, model, *as_of):
    model_file = InputFile("model.staycourse", serialize_model(model))
    return publish_files(session, sources, [model_file], AsOf.parse(as_of, date.today()))


def list_published(session, result):
    return find_students(session, result.publication.list_id, StudentFilter())


@pytest.mark.parametrize("is_current_only", [False, True])
def test_successive_terms_pass_gate_and_explain_changes(session, is_current_only):
    for term in ("Spring 2021", "Fall 2021"):
        result = publish_sources(session, make_term_sources(term, is_current_only=is_current_only), train_term_model())
        students = list_published(session, result)
        assert {student.student_id for student in students} == cut_term_export(term)[3]
        assert result.preview.stored_list.as_of_time == term
    assert result.preview.removed_count > 0.2 * len(cut_term_export("Spring 2021")[3])
    profiles = [load_student_profile(session, result.publication.list_id, student.row) for student in students[:40]]
    profiles = [profile for profile in profiles if profile.view.previous]
    assert {profile.stage_text for profile in profiles} <= {"Term 3", "Term 5", "Term 7", "Term 9"}
    assert profiles and all(profile.student.risk != profile.view.previous.student.risk for profile in profiles)
    labels = {change.label for profile in profiles for change in profile.changes}
    assert any("GPA" in label for label in labels)
    assert not labels & {"Term of study", "Terms enrolled", "Credits earned", "Credits attempted"}


def test_partial_export_of_next_term_is_blocked(session):
    publish_sources(session, make_term_sources("Spring 2021", is_current_only=True), train_term_model())
    students, _, records, _ = cut_term_export("Fall 2021", is_current_only=True)
    with pytest.raises(PublicationBlockedError, match="students-vanished"):
        publish_sources(session, make_source_tables(students[::2], records=[records]), train_term_model())


def test_degree_table_explains_students_missing_from_file(session):
    students, degrees, records, _ = cut_term_export("Spring 2021", is_current_only=True)
    publish_sources(session, make_term_sources("Spring 2021", is_current_only=True), train_term_model())
    degrees = students[::3][["student_id"]].assign(graduation_term="Spring 2021", final_gpa=3)
    students = students.drop(degrees.index)
    with pytest.raises(PublicationBlockedError, match="students-vanished"):
        publish_sources(session, make_source_tables(students, records=[records]), train_term_model())
    result = publish_sources(
        session, make_source_tables(students, joins=[degrees], records=[records]), train_term_model()
    )
    assert result.preview.removed_count == len(degrees)


def test_publish_at_earlier_date_lists_students_enrolled_then(session):
    result = publish_sources(session, make_term_sources("Fall 2021"), train_term_model(), "2020-06-01")
    assert {student.student_id for student in list_published(session, result)} == cut_term_export("Spring 2020")[3]


def test_successive_weeks_pass_gate(session):
    for day in (3, 16, 45, 80):
        result = publish_sources(
            session, make_week_sources(day, is_current_only=True), train_week_model(), f"day:{day}"
        )
        assert result.preview.stored_list.as_of_time == f"day {day}"


def test_rolling_model_is_not_part_of_series():
    layouts = [train_term_model().card.layout, train_term_model("term:2").card.layout]
    assert select_latest_model(layouts[:1], "term:3") == 0
    with pytest.raises(InputError, match="give it alone"):
        select_latest_model(layouts, "term:3")


def test_band_shares_are_compared_at_same_stage():
    rng = np.random.default_rng(0)
    early_risks, late_risks = rng.uniform(0.3, 0.4, 500), rng.beta(0.3, 0.7, 2500)
    risks, stages = np.append(early_risks, late_risks), np.repeat([1, 20], [500, 2500])
    bands, programmes = Bands.fit(0.3, risks, risks > 0.5), np.full(len(risks), "", object)
    profiles = build_risk_profiles(risks, stages, programmes, np.arange(len(risks)))
    early_holdout, late_holdout = (match_risks(profiles, np.full(500, stage), programmes[:500]) for stage in (1, 20))
    assert check_band_shares(early_risks, bands, bands, early_holdout) == []
    assert check_band_shares(early_risks - 0.05, bands, bands, early_holdout) == []
    assert [finding.code for finding in check_band_shares(early_risks, bands, bands, late_holdout)] == ["single-band"]


def test_changes_follow_risk_and_omit_passing_time():
    features = [
        ColumnSpec(name="Credits earned", table="terms", formula="total", operands=["credits"]),
        ColumnSpec(name="Days idle", table="log", formula="silence"),
        ColumnSpec(name="Balance"),
        ColumnSpec(
            name="GPA rank", fact="grades", relative="percentile", table="terms", formula="mean", operands=["gpa"]
        ),
        ColumnSpec(name="GPA", fact="grades", table="terms", formula="mean", operands=["gpa"]),
    ]
    previous_values = {column.name: "1" for column in features}
    effects = np.array([0.3, 0.001, -0.2, 0.1, 0.05])
    changes = explain_risk_change(previous_values, features, ["2"] * 5, effects, 0.25)
    assert [change.label for change in changes] == ["GPA", "Balance"]
