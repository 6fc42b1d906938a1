import json
from datetime import date

import numpy as np
import pytest
from campaign_factories import create_campaign, get_arm_ids, make_audience, publish_real_frame, upload_frame
from database_dump import dump_database
from sqlalchemy import delete, insert, select, update
from workspace_factories import (
    ADMIN,
    ANA,
    BEN,
    DEAN,
    SPECIAL_CHARACTERS,
    create_accounts,
    get_past_date,
    get_weekly_queue,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.campaigns.message import CampaignText
from core.outreach.campaigns.progress import MemberStatus
from core.outreach.campaigns.results import ExperimentStatus
from core.outreach.contact_log import ContactMethod
from core.reports.text.experiments import describe_experiment_result, list_experiment_notes
from core.workflows.advising.campaigns import (
    delete_campaign,
    export_campaign,
    log_campaign_contacts,
    send_campaign,
    start_campaign,
    update_campaign,
)
from core.workflows.mail.settings import SENDER_VARIABLE, SMTP_URL_VARIABLE
from core.workspace.backups import restore_backup, write_backup
from core.workspace.database.schema import alerts, campaign_members, campaigns, experiments, outbox, students
from core.workspace.permissions import Permission, PermissionDeniedError
from core.workspace.repositories.alerts.reader import list_student_alerts
from core.workspace.repositories.campaigns.experiments import list_experiments
from core.workspace.repositories.campaigns.members import get_progress, list_members
from core.workspace.repositories.campaigns.messages import preview_messages
from core.workspace.repositories.campaigns.reader import list_campaigns
from core.workspace.repositories.campaigns.writer import preview_audience
from core.workspace.repositories.cohorts import delete_cohort
from core.workspace.repositories.students.erasure import erase_student, export_student


def execute_statement(session, statement):
    with session.transaction(Permission.EDIT_DATA) as connection:
        result = connection.execute(statement)
        return result.all() if result.returns_rows else None


def test_campaign_follows_fixed_group_within_caseloads(session):
    create_accounts(session)
    frame = make_current_frame()
    frame.loc[0, "email"] = ""
    publish_frame(session, frame, age_days=1)
    ana, ben = sign_in_as(session, ANA), sign_in_as(session, BEN)
    first, second, third = (list_students(session, search=f"n00{row}")[0] for row in (2, 5, 7))
    log_contact(ana, third, "Before the campaign")
    alias = select(students.c.alias).where(students.c.student_key == third.student_key).scalar_subquery()
    alert = dict.fromkeys(("created_by", "key", "course", "summary", "note", "raised_by"), "x")
    alert |= {"alias": alias, "kind": "instructor", "raised_on": date.today(), "last_entry_id": 1}
    execute_statement(session, insert(alerts).values(alert))
    arguments = (ana, make_audience(), CampaignText("Check-in"), "token")
    with pytest.raises(InputError, match="have changed"):
        start_campaign(*arguments, expected_digest=preview_audience(ben, make_audience()).digest)
    campaign_id = start_campaign(*arguments, expected_digest=preview_audience(ana, make_audience()).digest)
    assert start_campaign(*arguments) == campaign_id and list_campaigns(ben) == []

    log_contact(ana, first)
    assert [log_campaign_contacts(ana, campaign_id, ContactMethod.EMAIL) for _ in range(2)] == [118, 0]
    assert [item.status for item in list_student_alerts(ana, third.student_key)] == ["open"]
    log_contact(ana, second, result="Meeting booked")
    assert list(get_progress(ana, campaign_id).status_counts.values()) == [1, 117, 2]
    responders = list_members(ana, campaign_id, [MemberStatus.RESPONDED])
    assert {member.student_key for member in responders} == {first.student_key, second.student_key}

    # One member moves to Ben, and one leaves the list.
    frame.loc[2, "advisor"] = "Ben B."
    publish_frame(session, frame.drop(index=5))
    assert [member.student_key for member in list_members(ben, campaign_id)] == [first.student_key]
    assert (get_progress(ana, campaign_id).student_count, preview_messages(ana, campaign_id).unlisted_count) == (119, 1)
    with pytest.raises(PermissionDeniedError, match="Only its author"):
        delete_campaign(ben, campaign_id)
    delete_campaign(ana, campaign_id)
    assert list_campaigns(session) == []


def test_assignment_is_immutable_except_for_erasure(session, tmp_path):
    publish_real_frame(session, make_current_frame())
    queue, student = get_weekly_queue(session), list_students(session)[0]
    campaign_id = create_campaign(session, text=CampaignText(f"Like {student.name}"), treatment_count=100, seed=3)
    assert get_weekly_queue(session) == queue
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)
    expected_members = dump_database(session)["campaign_members"]
    restore_backup(session, tmp_path / "backup.zip", replace=True)
    assert dump_database(session)["campaign_members"] == expected_members
    execute_statement(session, insert(students).values(alias="new", student_key="id:new"))
    new_member = {"campaign_id": campaign_id, "alias": "new", "arm": "control", "other_ids": ""}
    for statement in (
        insert(campaign_members).values(**new_member, risk=0.5, stratum=0, stage=0),
        update(campaign_members).values(arm="treatment"),
        delete(campaign_members),
        update(experiments).values(seed=4),
        delete(experiments),
        update(campaigns).values(simulated=True),
        delete(campaigns),
    ):
        with pytest.raises(InputError, match="cannot be changed"):
            execute_statement(session, statement)

    (membership,) = json.loads(export_student(session, student.student_id))["campaigns"]
    assert membership["by_lottery"] and membership["risk"] == student.risk
    erase_student(session, student.student_id)
    (experiment,) = list_experiments(session)
    erased_counts = {"treatment": experiment.treatment_erased_count, "control": experiment.control_erased_count}
    assert erased_counts.pop(membership["arm"]) == 1 and set(erased_counts.values()) == {0}
    assert (experiment.treatment_count, experiment.control_count) == (100, 200)
    assert any("Attrition by erasure" in note for note in list_experiment_notes(experiment))
    assert student.name not in str(dump_database(session))


def test_running_experiment_reserves_both_arms(session):
    publish_frame(session, age_days=200)
    audience = make_audience(search="Anapupil")
    create_campaign(session, audience, treatment_count=50, started_on=get_past_date(181))
    campaign_id = create_campaign(session, audience, treatment_count=50)
    with pytest.raises(InputError, match="No eligible student"):
        create_campaign(session, audience, treatment_count=50)
    with pytest.raises(InputError, match="another lottery"):
        create_campaign(session, make_audience(True), treatment_count=50)
    assert get_progress(session, create_campaign(session)).student_count == 180
    assert list_experiments(session)[0].contaminated_count == 0
    assert get_progress(session, create_campaign(session, make_audience(True))).student_count == 300
    assert (list_experiments(session)[0].campaign_id, list_experiments(session)[0].contaminated_count) == (
        campaign_id,
        70,
    )


def test_result_waits_for_outcomes_of_stayers(session):
    create_accounts(session)
    frame = make_current_frame()
    publish_frame(session, frame)
    campaign_id, dean = create_campaign(session, treatment_count=150, seed=0), sign_in_as(session, DEAN)
    is_treated = frame["student_id"].isin(get_arm_ids(session, campaign_id, "treatment"))
    has_left = np.random.default_rng(0).random(len(frame)) < np.where(is_treated, 0.15, 0.45)
    upload_frame(session, frame.assign(outcome=np.where(has_left, "Left", "")))
    upload_frame(
        session, frame.drop(columns="outcome", errors="ignore").assign(failed=np.where(has_left, "Left", "Stayed"))
    )
    (experiment,) = list_experiments(dean)
    assert (experiment.result.status, experiment.result.known_count) == (ExperimentStatus.TOO_EARLY, has_left.sum())
    assert preview_audience(session, make_audience()).eligible_count == 0

    cohort_id = upload_frame(session, frame.assign(outcome=np.where(has_left, "Left", "Stayed")))
    upload_frame(session, frame.assign(outcome=np.where(has_left, "Left", "")))
    (experiment,) = list_experiments(dean)
    assert experiment.result.treatment_at_risk_count == has_left[is_treated].sum()
    expected_difference = has_left[is_treated].mean() - has_left[~is_treated].mean()
    assert experiment.result.effect.difference == pytest.approx(expected_difference, abs=0.01)
    assert describe_experiment_result(experiment).startswith("The campaign helped: the share who left was")
    assert preview_audience(session, make_audience()).eligible_count == 300
    delete_cohort(session, cohort_id)
    assert list_experiments(dean)[0].result.status is ExperimentStatus.TOO_EARLY


def test_send_queues_previewed_messages_once_and_never_to_controls(session, monkeypatch):
    create_accounts(session)
    frame = make_current_frame()
    frame["name"] += SPECIAL_CHARACTERS
    publish_real_frame(session, frame)
    admin, ana = sign_in_as(session, ADMIN), sign_in_as(session, ANA)
    campaign_id = create_campaign(admin, treatment_count=100, seed=0)
    stale_digest = preview_messages(ana, campaign_id).digest
    for name in (SMTP_URL_VARIABLE, SENDER_VARIABLE):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="not set up"):
        send_campaign(ana, campaign_id, stale_digest)
    # Nothing connects to it: this test only fills the outbox.
    monkeypatch.setenv(SMTP_URL_VARIABLE, "smtp://127.0.0.1")
    monkeypatch.setenv(SENDER_VARIABLE, "advising@example.edu")
    update_campaign(admin, campaign_id, CampaignText("Check-in", booking_url="https://example.edu/book"))
    with pytest.raises(InputError, match="have changed"):
        send_campaign(ana, campaign_id, stale_digest)
    with pytest.raises(InputError, match="replies should go to"):
        send_campaign(session, campaign_id, preview_messages(session, campaign_id).digest)
    ana_count = send_campaign(ana, campaign_id, preview_messages(ana, campaign_id).digest)
    digest = preview_messages(admin, campaign_id).digest
    assert [send_campaign(admin, campaign_id, digest) for _ in range(2)] == [100 - ana_count, 0]

    rows = {row.recipient: row for row in execute_statement(session, select(outbox))}
    treated = frame[frame["student_id"].isin(get_arm_ids(session, campaign_id, "treatment"))]
    assert set(rows) == set(treated["email"]) and ana_count == (treated["advisor"] == "Ana A.").sum()
    for student in treated.itertuples():
        assert rows[student.email].reply_to == {"Ana A.": ANA, "Ben B.": BEN}.get(student.advisor, ADMIN)
        assert rows[student.email].body.startswith(f"Hello {student.name},")
        assert rows[student.email].body.endswith("https://example.edu/book")
    exported = export_campaign(admin, campaign_id, ".csv").decode()
    assert {email for email in frame["email"] if email in exported} == set(rows)

    failed_address = treated["email"].iloc[0]
    failure = update(outbox).where(outbox.c.recipient == failed_address).values(status="failed", error="550 No user")
    execute_statement(session, failure)
    (member,) = list_members(admin, campaign_id, limit=1)
    assert (member.address, member.delivery_error) == (failed_address, "550 No user")
    assert get_progress(admin, campaign_id).failure_count == 1
    assert log_campaign_contacts(admin, campaign_id, ContactMethod.EMAIL) == 99
