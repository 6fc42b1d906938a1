"""Whatever happens to the source database or the process, the status is clear and advisors keep the last good list."""

import subprocess
import sys
from contextlib import ExitStack

import pytest
import sqlalchemy as sa
from ports import find_free_port
from refresh_factories import CONNECTION_VARIABLE, configure_sqlite_source, create_plan, run_plan, write_table
from source_databases import execute_statements, run_faulty_proxy
from workspace_factories import (
    ANA,
    ANALYST,
    create_accounts,
    get_weekly_queue,
    make_current_frame,
    set_high_risk_values,
    sign_in_as,
)

from core import ROOT
from core.workflows.mail.settings import SENDER_VARIABLE, SMTP_URL_VARIABLE
from core.workflows.refresh.status import reconcile_runs
from core.workspace.repositories.cohorts import list_cohorts
from core.workspace.repositories.mail.outbox import DeliveryStatus, list_messages
from core.workspace.repositories.refresh.runs import RunStatus, list_runs, list_unresolved_runs

# Stops inside the transaction that has written the list and its publication.
PAUSING_SCRIPT = """
import sys
from core.cli import main
from core.workflows.refresh import pipeline

def pause(*_):
    print("paused", flush=True)
    sys.stdin.read()

pipeline.finish_run = pause
main()
"""


def configure_mail(session, monkeypatch):
    """Messages are only enqueued, so nothing listens on the port."""
    create_accounts(session)
    monkeypatch.setenv(SMTP_URL_VARIABLE, f"smtp+insecure://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv(SENDER_VARIABLE, "staycourse@example.edu")


def list_failure_notices(session):
    messages = list_messages(session, list(DeliveryStatus))
    return [(message.recipient, message.subject) for message in messages if message.batch.startswith("refresh:")]


def test_faulty_source_database_keeps_last_good_list(session, postgresql, monkeypatch):
    url, frame = postgresql(), make_current_frame()
    monkeypatch.setenv(CONNECTION_VARIABLE, url)
    write_table(url, frame)
    plan = create_plan(session)
    configure_mail(session, monkeypatch)
    assert run_plan(session).status is RunStatus.PUBLISHED
    advisor = sign_in_as(session, ANA)
    expected_queue = get_weekly_queue(advisor)
    assert expected_queue.rows

    def assert_failure(expected):
        run = run_plan(session)
        assert run.status is RunStatus.FAILED and expected in str(run.findings[0])
        assert "127.0.0.1" not in str(run.findings) and list_unresolved_runs(session, plan.id) == [run]
        assert get_weekly_queue(advisor) == expected_queue and len(list_cohorts(session)) == 1

    write_table(url, set_high_risk_values(frame, [0]))
    monkeypatch.setenv(CONNECTION_VARIABLE, sa.make_url(url).set(port=find_free_port()).render_as_string(False))
    assert_failure("cannot be opened")
    for stall, expected in ((False, "lost before the result was complete"), (True, "timed out after 1 s")):
        with ExitStack() as stack:
            patch = stack.enter_context(monkeypatch.context())
            patch.setenv(CONNECTION_VARIABLE, stack.enter_context(run_faulty_proxy(url, 20_000, stall=stall)))
            patch.setenv("STAYCOURSE_QUERY_TIMEOUT", "1" if stall else "60")
            assert_failure(expected)
    monkeypatch.setenv(CONNECTION_VARIABLE, url)
    execute_statements(url, "ALTER TABLE students DROP COLUMN term1_gpa")
    assert_failure("term1_gpa")
    execute_statements(url, "DELETE FROM students")
    assert_failure("returned no rows")
    assert list_failure_notices(session) == [(ANALYST, "StayCourse: the refresh of Main failed")] * 5

    write_table(url, set_high_risk_values(frame, [0]))
    assert run_plan(session).status is RunStatus.PUBLISHED and not list_unresolved_runs(session, plan.id)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_killed_refresh_keeps_last_good_list(request, database, home, tmp_path, monkeypatch):
    if database == "postgresql":
        monkeypatch.setenv("STAYCOURSE_DATABASE_URL", request.getfixturevalue("postgresql")())
    session, url = request.getfixturevalue("session"), configure_sqlite_source(tmp_path, monkeypatch)
    write_table(url, make_current_frame())
    plan = create_plan(session)
    run_plan(session)
    configure_mail(session, monkeypatch)
    advisor = sign_in_as(session, ANA)
    expected_queue = get_weekly_queue(advisor)
    write_table(url, set_high_risk_values(make_current_frame(), [0, 2]))
    command = [sys.executable, "-c", PAUSING_SCRIPT, "refresh"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            assert reconcile_runs(session) and list_runs(session, plan.id)[0].status is RunStatus.RUNNING
        finally:
            process.kill()
    assert not reconcile_runs(session)
    assert [run.status for run in list_unresolved_runs(session, plan.id)] == [RunStatus.INTERRUPTED]
    assert get_weekly_queue(advisor) == expected_queue and len(list_cohorts(session)) == 1
    assert list_failure_notices(session) == [(ANALYST, "StayCourse: the refresh of Main was interrupted")]
    assert run_plan(session).status is RunStatus.PUBLISHED
