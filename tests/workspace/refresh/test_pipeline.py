"""The refresh workflow on both workspace databases."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from campaign_factories import create_campaign, make_audience, publish_real_frame
from refresh_factories import STUDENTS_QUERY, configure_sqlite_source, create_plan, run_plan, write_table
from workspace_factories import (
    ANA,
    ANALYST,
    DEAN,
    create_accounts,
    list_students,
    make_current_frame,
    publish_frame,
    set_high_risk_values,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.campaigns.results import ExperimentStatus
from core.workflows.administration.data_subject_requests import list_erasure_warnings, run_erasure
from core.workflows.publishing.gate import PublicationBlockedError
from core.workflows.publishing.publish import publish_list
from core.workflows.refresh.configuration import delete_plan, delete_source, save_plan, save_source
from core.workflows.refresh.pipeline import RefreshInProgressError, refresh_list
from core.workflows.refresh.reading import preview_query, preview_source, read_source
from core.workflows.refresh.review import accept_run, dismiss_run
from core.workflows.refresh.status import has_list_ended
from core.workspace.permissions import PermissionDeniedError
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.campaigns.experiments import list_experiments
from core.workspace.repositories.campaigns.writer import preview_audience
from core.workspace.repositories.cohorts import list_cohorts
from core.workspace.repositories.models import delete_model
from core.workspace.repositories.outcome_counts import load_band_outcomes
from core.workspace.repositories.publications import (
    end_publication,
    get_current_publication,
    list_notices,
    withdraw_publication,
)
from core.workspace.repositories.refresh.runs import Resolution, RunStatus, list_runs, list_unresolved_runs
from core.workspace.repositories.refresh.sources import Source, list_sources


@pytest.fixture
def source_url(tmp_path, monkeypatch):
    url = configure_sqlite_source(tmp_path, monkeypatch)
    write_table(url, make_current_frame())
    return url


def test_refresh_command_publishes_only_changed_data(session, source_url, cli):
    assert "No refresh is set up" in cli("refresh").stderr
    create_plan(session)
    [first] = cli("refresh", "--json").json["runs"]
    assert (first["status"], first["list"]) == ("published", get_current_publication(session).list_id)
    assert cli("refresh", "--list", "main").stdout == f"Main: No change since list {first['list']}.\n"
    assert len(list_cohorts(session)) == 1
    assert "no refresh of 'Other'" in cli("refresh", "--list", "Other").stderr

    write_table(source_url, make_current_frame().iloc[:150])
    blocked = cli("refresh", "--json")
    assert blocked.exit_code == 2
    assert json.loads(blocked.stdout)["runs"][0]["findings"][0]["code"] == "students-vanished"
    assert "Published list" in cli("refresh", "--accept", "students-vanished").stdout
    assert get_current_publication(session).student_count == 150

    withdraw_publication(session, get_current_publication(session).id)
    assert "was withdrawn or ended" in cli("refresh", "--accept", "students-vanished").stderr
    end_publication(session, get_current_publication(session).id)
    write_table(source_url, set_high_risk_values(make_current_frame(), [0]))
    assert cli("refresh", "--json").json == {"runs": []}
    assert get_current_publication(session) is None


def test_blocked_run_keeps_its_list_until_dismissed_or_accepted(session, source_url):
    plan, frame = create_plan(session), make_current_frame()
    create_accounts(session)
    analyst, good_list_id = sign_in_as(session, ANALYST), run_plan(session).list_id
    write_table(source_url, frame.iloc[:150])
    superseded, dismissed = run_plan(analyst), run_plan(analyst)
    write_table(source_url, frame.iloc[:0])
    failed = run_plan(analyst)
    assert list_unresolved_runs(analyst, plan.id) == [failed, dismissed]
    with pytest.raises(InputError, match="no list to publish"):
        accept_run(analyst, superseded.id, ["students-vanished"])
    dismiss_run(analyst, dismissed.id)
    assert len(list_cohorts(session)) == 1 and get_current_publication(session).list_id == good_list_id

    write_table(source_url, frame.iloc[:150])
    blocked = run_plan(analyst)
    with pytest.raises(PublicationBlockedError):
        accept_run(analyst, blocked.id, [])
    assert accept_run(analyst, blocked.id, ["students-vanished"]).publication.list_id == blocked.list_id
    assert list_notices(sign_in_as(session, ANA), blocked.list_id)[0].code == "students-vanished"

    write_table(source_url, frame.iloc[:100])
    publish_list(analyst, run_plan(analyst).list_id, date.today(), accept=["students-vanished"])
    assert [run.resolution for run in list_runs(session, plan.id)] == [
        *[Resolution.ACCEPTED] * 2,
        Resolution.SUPERSEDED,
        Resolution.DISMISSED,
        Resolution.SUPERSEDED,
        None,
    ]


def test_outcomes_of_blocked_run_count_only_once_accepted(session, source_url):
    create_plan(session)
    run_plan(session)
    create_campaign(session, treatment_count=150, seed=0)
    frame = make_current_frame()
    labelled = frame.assign(outcome=np.resize(["Left", "Stayed", "Stayed"], len(frame)))
    unlabelled = frame.assign(student_id="N" + frame["student_id"].astype(str), advisor="", outcome="")
    write_table(source_url, pd.concat([labelled, unlabelled]))
    blocked = run_plan(session)
    assert blocked.status is RunStatus.BLOCKED
    assert list_experiments(session)[0].result.status is ExperimentStatus.TOO_EARLY
    assert preview_audience(session, make_audience()).eligible_count == 0
    assert load_band_outcomes(session) == {}

    publish_list(session, blocked.list_id, date.today(), accept=["advisors-missing"])
    assert list_experiments(session)[0].result.status is ExperimentStatus.ESTIMATED
    assert len(load_band_outcomes(session)) == 1


def test_simulated_publication_does_not_resume_ended_list(session, source_url):
    plan = create_plan(session)
    publish_real_frame(session, make_current_frame())
    assert not has_list_ended(session, plan)
    end_publication(session, get_current_publication(session).id)
    assert publish_frame(session, make_current_frame().iloc[:200]).simulated
    assert has_list_ended(session, plan)


def test_running_refresh_excludes_other_runs_and_erasure(session, source_url):
    plan, steps = create_plan(session), []
    run_plan(session)
    student_id = list_students(session)[0].student_id

    def check_exclusion(_fraction, step):
        steps.append(step)
        with pytest.raises(RefreshInProgressError):
            refresh_list(session, plan.id)
        with pytest.raises(InputError, match="A refresh is running"):
            run_erasure(session, [student_id])

    assert run_plan(session, progress=check_exclusion).status is RunStatus.UNCHANGED and "Scoring" in steps
    frame = make_current_frame()
    write_table(source_url, frame.iloc[[*range(len(frame)), list(frame["student_id"]).index(student_id)]])
    assert student_id in str(run_plan(session).findings)
    [warning] = list_erasure_warnings(run_erasure(session, [student_id]))
    assert "The next refresh of 'Main' brings an erased student back" in warning
    assert student_id not in str([run.findings for run in list_runs(session, plan.id)])


def test_only_administrators_write_sql_and_previews_are_audited(session, source_url):
    plan = create_plan(session)
    create_accounts(session)
    analyst, source_id = sign_in_as(session, ANALYST), plan.settings.cohort_source_id
    source = Source("other", "sis", STUDENTS_QUERY)
    for denied_function in (save_source, preview_query):
        with pytest.raises(PermissionDeniedError):
            denied_function(analyst, source)
    with pytest.raises(PermissionDeniedError):
        save_plan(analyst, "Other", plan.settings)
    for email in (ANA, DEAN):
        for denied_function, argument in ((preview_source, source_id), (refresh_list, plan.id), (dismiss_run, 1)):
            with pytest.raises(PermissionDeniedError):
                denied_function(sign_in_as(session, email), argument)
    assert len(preview_source(analyst, source_id)) == len(preview_query(session, source)) == 20
    assert len(read_source(analyst, source_id, "cohort")) == 300
    assert list(read_audit_log(session, actions=("viewed",))["who"]) == [ANALYST, "local user", ANALYST]


def test_configuration_rejects_invalid_input(session, source_url):
    plan = create_plan(session)
    for source, expected in (
        (Source("STUDENTS", "sis", STUDENTS_QUERY), "already a source"),
        (Source("a/b", "sis", STUDENTS_QUERY), "1 to 60 letters"),
        (Source("other", "lms", STUDENTS_QUERY), "not configured"),
        (Source("other", "sis", "DELETE FROM students"), "not a read-only query"),
        (Source("other", "sis", "-- postgresql://user:secret@host/sis\nSELECT 1"), "contains a password"),
    ):
        with pytest.raises(InputError, match=expected):
            save_source(session, source)
    with pytest.raises(InputError, match="already has a refresh"):
        save_plan(session, " main", plan.settings)
    with pytest.raises(InputError, match="reads this source"):
        delete_source(session, plan.settings.cohort_source_id)
    delete_model(session, plan.settings.model_id)
    assert "model has been deleted" in str(run_plan(session).findings[0])
    delete_plan(session, plan.id)
    delete_source(session, plan.settings.cohort_source_id)
    assert not list_sources(session)
