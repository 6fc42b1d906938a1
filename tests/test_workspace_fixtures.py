"""Each release's full workspace, in tests/format_fixtures/VERSION/workspace, reads the same as it did then."""

import gzip
import json
import sqlite3
import tomllib
import uuid
from contextlib import closing
from dataclasses import replace
from datetime import date

import pytest
from fixture_workspace import ADVISOR_IDENTITY, sign_in, snapshot_workspace, write_workspace_fixture
from generate_format_fixtures import FIXTURES_DIRECTORY

from core.ingestion.readers.dispatch import InputFile
from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import read_playbook
from core.workflows.scoring.pipeline import score_cohort
from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER, PermissionDeniedError
from core.workspace.repositories.cohorts import get_cohort, load_sources
from core.workspace.repositories.contact_log import list_entries, list_student_entries, log_entry
from core.workspace.repositories.models import load_model
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.referrals.inbox import list_inbox
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students, get_list


@pytest.fixture(params=sorted(FIXTURES_DIRECTORY.glob("*/workspace")), ids=lambda path: path.parent.name)
def directory(request):
    return request.param


def extract_sqlite_file(directory, home):
    home.mkdir()
    (home / "workspace.sqlite").write_bytes(gzip.decompress((directory / "workspace.sqlite.gz").read_bytes()))


@pytest.fixture(params=["sqlite-file", "backup-to-sqlite", "backup-to-postgresql"])
def upgraded_session(request, directory, home, cli, monkeypatch):
    if request.param == "sqlite-file":
        extract_sqlite_file(directory, home)
    else:
        if request.param == "backup-to-postgresql":
            monkeypatch.setenv(DATABASE_URL_VARIABLE, request.getfixturevalue("postgresql")())
        result = cli("restore", directory / "backup.zip")
        assert result.exit_code == 0, result.stderr
    workspace = Workspace(home)
    yield workspace.create_session(LOCAL_USER)
    workspace.engine.dispose()


def read_snapshot(directory):
    return json.loads((directory / "snapshot.json").read_text())


def test_workspace_matches_snapshot(directory, upgraded_session):
    actual, expected = snapshot_workspace(upgraded_session), read_snapshot(directory)
    # Backing up, restoring and reading append to the audit log.
    del actual["audit_log"][len(expected["audit_log"]) :]
    for section, content in expected.items():
        assert content, section
        assert actual[section] == content, section
    assert load_playbook(upgraded_session) == read_playbook(InputFile.from_path(directory / "playbook.toml"))
    assert "Financial Aid" in str(expected) and list_inbox(upgraded_session) == []


def test_workspace_stays_usable(upgraded_session):
    session = upgraded_session
    with pytest.raises(PermissionDeniedError):
        sign_in(session.workspace, replace(ADVISOR_IDENTITY, subject="another-subject"))
    advisor, risk_list = sign_in(session.workspace), get_list(session, get_current_publication(session).list_id)
    student_key = find_students(advisor, risk_list.id, StudentFilter())[0].student_key
    earlier_entries = list_student_entries(advisor, student_key)
    log_entry(
        advisor, student_key, ContactEntry("contact", date.today(), "Email", "Reached", note="New"), uuid.uuid4().hex
    )
    *other_entries, new_entry = list_student_entries(advisor, student_key)
    assert (other_entries, new_entry.entry.note) == (earlier_entries, "New")

    sources, model = load_sources(session, risk_list.cohort_id), load_model(session, risk_list.model_id)
    risks = score_cohort(sources, model, layout=get_cohort(session, risk_list.cohort_id).layout).explanation.risk
    stored_risks = [student.risk for student in find_students(session, risk_list.id, StudentFilter())]
    assert sorted(risks, reverse=True) == pytest.approx(stored_risks, abs=1e-9)


def test_referral_label_reaches_no_inbox_until_it_gets_a_message(directory, home):
    extract_sqlite_file(directory, home)
    # The fixture's only label is in a version that was amended, so that version is copied to a new entry.
    columns = (
        "created_at, created_by, alias, listed_risk, listed_band, kind, day, how, result, referral, note, struck_out"
    )
    with closing(sqlite3.connect(home / "workspace.sqlite")) as connection, connection:
        connection.execute(
            f"INSERT INTO entries (token, {columns}) SELECT 'copy', {columns} FROM entries WHERE referral <> ''"
        )
    session = Workspace(home).create_session(LOCAL_USER)
    (history,) = (history for history in list_entries(session) if history.entry.referral)
    assert history.entry.referral == "Financial Aid"
    for changes, expected_messages in (
        ({"note": "Corrected"}, []),
        ({"is_retracted": True}, []),
        ({}, []),
        ({"referral_message": "Still waiting"}, ["Still waiting"]),
    ):
        log_entry(session, history.student_key, replace(history.entry, **changes), uuid.uuid4().hex, history.id)
        assert [referral.message for referral in list_inbox(session)] == expected_messages
        assert list_inbox(session, is_open=False) == []
    session.workspace.close()


def test_search_ignores_apostrophe_style_and_name_order(upgraded_session):
    list_id = get_current_publication(upgraded_session).list_id

    def search_names(text):
        return [student.name for student in find_students(upgraded_session, list_id, StudentFilter(search=text))]

    expected_names = [name for name in search_names("") if name.endswith(" O'Brien")]
    assert expected_names and search_names("o’brien") == expected_names
    given_name, surname = expected_names[0].split()
    assert set(search_names(f"{surname}, {given_name}")) == {expected_names[0]}


def test_playbook_file_keeps_every_value(directory):
    input_file = InputFile.from_path(directory / "playbook.toml")
    actual, expected = (tomllib.loads(data.decode()) for data in (read_playbook(input_file).to_toml(), input_file.data))
    for section, values in expected.items():
        assert {key: actual[section][key] for key in values} == values


def test_generator_writes_same_sections(directory, tmp_path):
    write_workspace_fixture(tmp_path / "workspace")
    assert {path.name for path in directory.iterdir()} <= {path.name for path in (tmp_path / "workspace").iterdir()}
    assert read_snapshot(directory).keys() <= {
        key for key, rows in read_snapshot(tmp_path / "workspace").items() if rows
    }
