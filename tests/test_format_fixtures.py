"""The files that each release stored, in tests/format_fixtures, load without loss in this version."""

import gzip
import json

import pandas as pd
import pytest
from generate_format_fixtures import ADVISOR_EMAIL, CONTACT_NOTE, FIXTURES_DIRECTORY, count_rows, generate_fixtures

from core.dataset.cohort import build_cohort
from core.scoring.bands import BANDS
from core.workflows.advising.student_profile import load_student_profile, predict_what_if
from core.workflows.datasets.draft import CohortDraft
from core.workflows.scoring.pipeline import score_cohort
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.accounts import list_accounts
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import list_cohorts, load_sources
from core.workspace.repositories.models import load_card, load_model
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.risk_lists.holdout import read_holdout_values
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students, list_risk_lists

VERSIONS = sorted(path.name for path in FIXTURES_DIRECTORY.glob("[0-9]*"))


@pytest.fixture(params=VERSIONS)
def fixture_directory(request):
    return FIXTURES_DIRECTORY / request.param


def read_scores(path):
    return pd.read_csv(path, dtype={"student_id": str})


@pytest.fixture(params=["workspace", "backup"])
def upgraded_session(request, fixture_directory, home, cli):
    """A copy, since opening a workspace upgrades it."""
    if request.param == "backup":
        assert cli("restore", fixture_directory / "backup.zip").exit_code == 0
    else:
        home.mkdir()
        (home / "workspace.sqlite").write_bytes(
            gzip.decompress((fixture_directory / "workspace.sqlite.gz").read_bytes())
        )
    workspace = Workspace(home)
    yield workspace.create_session(LOCAL_USER)
    workspace.engine.dispose()


def test_generate_fixtures_refuses_to_overwrite_version():
    with pytest.raises(SystemExit, match="never replaced"):
        generate_fixtures(FIXTURES_DIRECTORY / VERSIONS[0])


def test_model_fixture_reproduces_scores_and_renders_report(fixture_directory, cli, tmp_path):
    files, model = (
        (fixture_directory / "current.csv.gz", "--records", fixture_directory / "records.csv.gz"),
        fixture_directory / "model.staycourse",
    )
    result = cli("score", *files, "--model", model, "--out", tmp_path / "scores.csv")
    assert result.exit_code == 0, result.stderr
    # The wording of reasons, actions and notes is free to improve.
    actual, expected = (
        read_scores(directory / "scores.csv").drop(columns=["reasons", "actions", "notes"])
        for directory in (tmp_path, fixture_directory)
    )
    pd.testing.assert_frame_equal(actual[expected.columns], expected, rtol=0, atol=1e-9)
    assert cli("report", "--model", model, "--out", tmp_path / "card.html").exit_code == 0
    assert cli("check", *files, "--layout", fixture_directory / "layout.toml", "--json").json["rows"] == len(expected)


def test_workspace_fixture_opens_without_loss(fixture_directory, upgraded_session):
    expected_counts, actual_counts = (
        json.loads((fixture_directory / "row_counts.json").read_text()),
        count_rows(upgraded_session),
    )
    # Aliases became students, of whom there is one for everybody in a cohort.
    assert actual_counts["students"] >= expected_counts.pop("aliases", 0)
    # Backing up and restoring each add to the audit log, so it alone may differ.
    assert {name: actual_counts[name] for name in expected_counts if name != "audit_log"} == {
        name: expected_counts[name] for name in expected_counts if name != "audit_log"
    }
    assert len(read_audit_log(upgraded_session)) >= expected_counts["audit_log"] - 1 > 0
    assert [account.email for account in list_accounts(upgraded_session)] == [ADVISOR_EMAIL]
    assert set(load_playbook(upgraded_session).bands) == set(BANDS)
    assert sorted(
        len(build_cohort(load_sources(upgraded_session, cohort.id), cohort.layout))
        for cohort in list_cohorts(upgraded_session)
    ) == [60, 300]
    assert all(
        CohortDraft.from_stored_cohort(upgraded_session, cohort.id).layout == cohort.layout
        for cohort in list_cohorts(upgraded_session)
    )

    holdout_list, published_list = sorted(
        list_risk_lists(upgraded_session), key=lambda risk_list: not risk_list.is_holdout
    )
    assert get_current_publication(upgraded_session).list_id == published_list.id
    card = load_card(upgraded_session, holdout_list.model_id)
    assert len(read_holdout_values(upgraded_session, holdout_list.id, card)[0]) == card.evaluation.test_rows

    expected = read_scores(fixture_directory / "scores.csv")
    rescored_list = score_cohort(
        load_sources(upgraded_session, published_list.cohort_id), load_model(upgraded_session, published_list.model_id)
    )
    assert rescored_list.explanation.risk == pytest.approx(expected["risk"].to_numpy(), abs=1e-9)
    students = find_students(upgraded_session, published_list.id, StudentFilter())
    assert {student.student_id: student.band for student in students} == dict(
        expected[["student_id", "band"]].to_numpy()
    )
    profiles = [load_student_profile(upgraded_session, published_list.id, student.row) for student in students]
    assert [profile.student.risk for profile in profiles] == pytest.approx(
        sorted(expected["risk"], reverse=True), abs=1e-6
    )
    assert all(profile.contributions for profile in profiles)
    assert [history.entry.note for profile in profiles for history in profile.log] == [CONTACT_NOTE]
    assert predict_what_if(upgraded_session, profiles[0], {}) == pytest.approx(students[0].risk, abs=1e-6)
