from datetime import date

import numpy as np
import pandas as pd
import pytest
import workspace_factories
from factories import get_simulated_dataset, make_source_tables, train_test_model
from workspace_factories import ANA, get_past_date, sign_in_as

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.outreach.playbook import get_default_playbook
from core.scoring.band_rule import BandRule
from core.scoring.bands import Capacity
from core.scoring.outcome_monitoring import assess_calibration
from core.workflows.advising.student_profile import load_student_profile, predict_what_if
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.preview import preview_publication
from core.workflows.publishing.publish import AlreadyPublishedError, publish_files, publish_list
from core.workflows.scoring.pipeline import score_cohort
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import delete_cohort, list_cohorts
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.models import delete_model, list_models
from core.workspace.repositories.outcome_counts import load_band_outcomes
from core.workspace.repositories.outreach_statistics import OutreachStatistics, compute_outreach_statistics
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.publications import get_current_publication, withdraw_publication
from core.workspace.repositories.risk_lists.capacity import set_capacity
from core.workspace.repositories.risk_lists.reader import count_by_group, get_list, list_risk_lists
from core.workspace.repositories.risk_lists.writer import add_list


def publish_as_real_data(session, frame):
    """Publish `frame` with the shared model, with its `simulated` flag cleared."""
    model = workspace_factories.get_simulated_training().model
    model = type(model)(model.card.copy_with(layout=model.card.layout.copy_with(simulated=False)), model.predictor)
    return publish_files(
        session, make_source_tables(frame), [InputFile("real", serialize_model(model))], AsOf(date.today())
    )


def test_next_publication_links_students_and_keeps_history(session):
    workspace_factories.create_accounts(session)
    first = workspace_factories.publish_frame(session, age_days=7)
    advisor_session = sign_in_as(session, ANA)
    leaver, *_, lowest_risk = workspace_factories.list_students(advisor_session)
    workspace_factories.log_contact(advisor_session, leaver, "Before leaving", age_days=6)
    frame = (
        workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), [lowest_risk.row])
        .drop(leaver.row)
        .sample(frac=1, random_state=0)
    )
    second = workspace_factories.publish_frame(session, frame)

    profile = load_student_profile(advisor_session, first.list_id, lowest_risk.row)
    assert [(point.as_of, point.band) for point in profile.view.history] == [
        (get_past_date(7), "Low"),
        (date.today(), "High"),
    ]
    assert profile.student.name == lowest_risk.name and "Fees overdue" in [change.label for change in profile.changes]
    queue = {
        row.student.name: row.reason
        for row in workspace_factories.get_weekly_queue(advisor_session, days_ahead=30).rows
    }
    assert queue[lowest_risk.name] == "Newly High" and leaver.name not in queue
    leaver_profile = load_student_profile(advisor_session, first.list_id, leaver.row)
    assert leaver_profile.is_delisted and leaver_profile.log == list_entries(advisor_session) != []
    assert len(list_models(session)) == 1

    workspace_factories.log_contact(advisor_session, profile.student, "Logged on the wrong list")
    withdraw_publication(session, second.id)
    restored_profile = load_student_profile(advisor_session, second.list_id, profile.student.row)
    assert (
        get_current_publication(advisor_session) == first
        and restored_profile.student == lowest_risk
        and len(restored_profile.log) == 1
    )
    assert list(read_audit_log(session, actions=("published", "withdrew"))["action"]) == [
        "withdrew",
        *["published"] * 2,
    ]


def test_publish_rejects_duplicate_data_even_after_withdrawal(session):
    first = workspace_factories.publish_frame(session)
    with pytest.raises(AlreadyPublishedError, match="already published"):
        workspace_factories.publish_frame(session, workspace_factories.make_current_frame().iloc[::-1, ::-1])
    assert len(list_cohorts(session)) == len(list_risk_lists(session)) == 1
    withdraw_publication(session, first.id)
    with pytest.raises(AlreadyPublishedError, match="withdrawn since"):
        workspace_factories.publish_frame(session)
    assert workspace_factories.publish_frame(session, allow_republish=True) == get_current_publication(session)


@pytest.mark.parametrize(
    ("change", "age_days", "message"),
    [
        (lambda frame: frame.assign(student_id=frame["student_id"].astype(int)), 0, "leading zeros"),
        (lambda frame: frame.drop(columns="term1_gpa"), 0, "lacks columns"),
        (lambda frame: frame.assign(outcome=np.resize(["Left", "Stayed"], 300)), 0, "nobody to list"),
        (lambda frame: frame.iloc[1:], 3, "date order"),
        (lambda frame: frame.iloc[1:], -1, "in the future"),
    ],
)
def test_rejected_publication_changes_nothing(session, change, age_days, message):
    first = workspace_factories.publish_frame(session)
    with pytest.raises(InputError, match=message):
        workspace_factories.publish_frame(session, change(workspace_factories.make_current_frame()), age_days)
    assert get_current_publication(session) == first and len(list_cohorts(session)) == 1


def test_student_with_several_rows_is_counted_and_queued_once(session):
    frame = workspace_factories.make_current_frame()
    published = workspace_factories.publish_frame(
        session, pd.concat([frame, workspace_factories.set_high_risk_values(frame, range(30)).iloc[:30]])
    )
    queue = workspace_factories.get_weekly_queue(session).rows
    assert published.student_count == count_by_group(session, published.list_id)["students"].sum() == 300
    assert len({row.student.student_id for row in queue}) == len(queue) == 20
    assert load_student_profile(session, published.list_id, 0).student.row == 300


def test_file_without_ids_is_not_linked_to_other_files(session):
    frame = workspace_factories.make_current_frame().drop(columns=["student_id", "email"])
    workspace_factories.publish_frame(session, frame)
    workspace_factories.log_contact(session, workspace_factories.list_students(session)[0], "About one row")
    second = workspace_factories.publish_frame(session, workspace_factories.set_high_risk_values(frame, [0]))
    assert workspace_factories.get_weekly_queue(session).contacted_count == 0
    assert "No id for 300 students" in str(preview_publication(session, second.list_id).warnings[0])


def test_real_list_is_isolated_from_demo_and_protected_from_deletion(session):
    workspace_factories.publish_frame(session)
    workspace_factories.log_contact(session, workspace_factories.list_students(session)[0], "About a simulated student")
    real = publish_as_real_data(
        session, workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), [0])
    ).publication
    profile = load_student_profile(session, real.list_id, workspace_factories.list_students(session)[0].row)
    assert profile.log == [] and len(profile.view.history) == 1
    with pytest.raises(InputError, match="simulated one will not replace"):
        workspace_factories.publish_frame(session, workspace_factories.make_current_frame().iloc[1:])

    stored_list = get_list(session, real.list_id)
    for deletion in (
        lambda: delete_cohort(session, stored_list.cohort_id),
        lambda: delete_model(session, stored_list.model_id),
    ):
        with pytest.raises(InputError, match="Withdraw that list first"):
            deletion()
    withdraw_publication(session, real.id)
    for model in list_models(session):
        delete_model(session, model.id)
    assert get_current_publication(session) is None


def test_draft_list_does_not_replace_current_publication(session):
    first = workspace_factories.publish_frame(session)
    draft_id = add_list(
        session,
        1,
        1,
        score_cohort(
            make_source_tables(workspace_factories.make_current_frame().iloc[1:]),
            workspace_factories.get_simulated_training().model,
        ),
    )
    assert get_current_publication(session) == first
    withdraw_publication(session, first.id)
    publish_list(session, draft_id, date.today())
    assert (
        get_current_publication(session).list_id == draft_id
        and len(workspace_factories.get_weekly_queue(session).rows) == 20
    )


def test_published_bands_change_only_with_next_publication(session):
    first = workspace_factories.publish_frame(session)
    before, sources = (
        workspace_factories.list_students(session),
        make_source_tables(workspace_factories.make_current_frame()),
    )
    draft_id = add_list(session, 1, 1, score_cohort(sources, workspace_factories.get_simulated_training().model))
    set_capacity(session, 1, Capacity(high=5, medium=5, list_size=300))
    assert count_by_group(session, draft_id).query("band == 'High'")["students"].sum() == 5
    save_playbook(session, get_default_playbook().copy_with(rule=BandRule(by="percent", high=10, medium=20)))
    assert workspace_factories.list_students(session) == before and get_current_publication(session) == first
    published = publish_list(session, draft_id, date.today())
    assert published.publication.band_counts == published.preview.band_counts == {"High": 30, "Medium": 60, "Low": 210}


def test_preview_reports_caseloads_and_unmatched_advisors(session):
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session)
    frame = workspace_factories.make_current_frame().iloc[:100]
    publication = workspace_factories.publish_frame(session, frame, accept=["students-vanished"])
    preview = preview_publication(session, publication.list_id)
    loads = preview.workloads.set_index("Advisor")
    assert loads["Students"].to_dict() == {"Ana Advisor": 40, "Ben Advisor": 40, "Cy C.": 20}
    assert (
        loads["High"].sum() == preview.band_counts["High"] and loads["High"]["Cy C."] == preview.unassigned_high_count
    )
    assert preview.unmatched_advisors == ["Cy C."]


def test_what_if_matches_rescoring_changed_file(session):
    list_id, frame = workspace_factories.publish_frame(session).list_id, workspace_factories.make_current_frame()
    row = workspace_factories.list_students(session)[20].row
    profile = load_student_profile(session, list_id, row)
    changes = {"term1_credits_attempted": 18.0, "fees_overdue": 0.0, "scholarship": "yes"}
    assert set(changes) <= {feature.column.name for feature in profile.mutable_features}
    assert "term1_gpa" not in {feature.column.name for feature in profile.mutable_features}
    frame.loc[row, list(changes)] = [18, 0, "Yes"]
    rescored = score_cohort(
        make_source_tables(frame), workspace_factories.get_simulated_training().model
    ).explanation.risk[row]
    assert predict_what_if(session, profile, {}) == pytest.approx(profile.student.risk)
    assert predict_what_if(session, profile, changes) == pytest.approx(rescored) != profile.student.risk


def test_outreach_statistics_start_at_first_high_band(session):
    workspace_factories.publish_frame(session, age_days=20)
    high = workspace_factories.list_students(session, bands=("High",))
    workspace_factories.log_contact(session, high[0], age_days=18)
    workspace_factories.log_contact(session, high[0], age_days=1)
    workspace_factories.log_contact(session, high[1], age_days=10)
    workspace_factories.log_contact(session, high[2], age_days=15, result="No reply yet")
    workspace_factories.log_contact(session, high[3], age_days=25)
    workspace_factories.log_contact(session, high[4], age_days=19, is_retracted=True)
    lowest_risk = workspace_factories.list_students(session)[-1]
    workspace_factories.publish_frame(
        session,
        workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), [lowest_risk.row]),
        age_days=5,
    )
    workspace_factories.log_contact(session, lowest_risk, age_days=1)
    assert compute_outreach_statistics(session) == OutreachStatistics(
        len(high) + 1,
        attempted_count=4,
        reached_count=3,
        reached_within_week_count=2,
        median_days=4,
        disagreement_count=0,
    )


def test_outcomes_are_compared_with_published_bands(session):
    published, frame = workspace_factories.publish_frame(session), workspace_factories.make_current_frame()
    students = pd.DataFrame(workspace_factories.list_students(session)).set_index("row").sort_index()
    has_left = np.random.default_rng(0).random(300) < students["risk"]

    def upload_outcomes(outcomes):
        CohortDraft.from_upload(make_source_tables(frame.assign(outcome=outcomes).iloc[::-1])).save(session, "Outcomes")
        return load_band_outcomes(session)[published.id]

    assert (
        assess_calibration(upload_outcomes(np.where(has_left, "Left", np.where(frame.index < 20, "Stayed", ""))))
        == "too early"
    )
    bands = upload_outcomes(np.where(has_left, "Left", "Stayed"))
    assert assess_calibration(bands) == "holds"
    for band in bands:
        in_band = students["band"] == band.band
        assert (band.labelled_count, band.at_risk_count) == (in_band.sum(), has_left[in_band].sum())
        assert band.expected_count == pytest.approx(students["risk"][in_band].sum())
    assert assess_calibration(upload_outcomes(np.resize(["Left", "Stayed"], 300))) == "retrain"
    later = workspace_factories.publish_frame(session, frame.iloc[1:])
    assert later.id not in load_band_outcomes(session)


def test_publish_command_selects_model_by_checkpoint_and_reports_duplicates(session, cli, tmp_path):
    start_model = train_test_model(get_simulated_dataset().past, checkpoint="start").model
    (tmp_path / "start.staycourse").write_bytes(serialize_model(start_model))
    (tmp_path / "term1.staycourse").write_bytes(workspace_factories.get_model_file().data)
    workspace_factories.make_current_frame().to_csv(path := tmp_path / "current.csv", index=False)
    series = ["--model", tmp_path / "term1.staycourse", "--model", tmp_path / "start.staycourse"]

    assert "--as-of" in cli("publish", path, *series).stderr
    assert "earliest model" in cli("publish", path, *series[:2], "--as-of", "day:30").stderr
    assert "not a date" in cli("publish", path, *series, "--as-of", "soon").stderr
    first = cli("publish", path, *series, "--as-of", "day:30", "--as-of", get_past_date(90), "--json").json
    assert (first["checkpoint"], first["as_of"], first["unmatched"][0]) == ("start", str(get_past_date(90)), "Ana A.")
    assert "end of term 1" in cli("publish", path, *series, "--as-of", "term:2").stdout
    repeated = cli("publish", path, *series, "--as-of", "term:1")
    assert repeated.exit_code == 0 and "already published" in repeated.stdout
    assert get_current_publication(session).checkpoint == "term:1" and len(list_risk_lists(session)) == 2
