import time as time_module
from datetime import datetime, time
from threading import Event

import pytest
from refresh_factories import advance_refresh_time, configure_sqlite_source, create_plan, run_plan, write_table
from workspace_factories import ANA, create_accounts, get_past_date, make_current_frame, sign_in_as

from core.jobs import refresh
from core.workflows.refresh.pipeline import refresh_list
from core.workflows.refresh.status import is_plan_due, reconcile_runs
from core.workspace.permissions import Permission
from core.workspace.repositories.refresh.freshness import Freshness, get_freshness
from core.workspace.repositories.refresh.plans import list_plans
from core.workspace.repositories.refresh.runs import ProcessIdentity, RunStatus, insert_run, list_runs
from core.workspace.repositories.refresh.schedule import Schedule


@pytest.fixture
def source_url(session, tmp_path, monkeypatch):
    """The plan is weekly, on the weekday of three days ago, so that no test runs at a scheduled time."""
    url = configure_sqlite_source(tmp_path, monkeypatch)
    write_table(url, make_current_frame())
    create_plan(session, Schedule(time(5), get_past_date(3).weekday()))
    return url


@pytest.mark.skipif(not hasattr(time_module, "tzset"), reason="the time zone cannot be set")
def test_get_next_time_keeps_local_time_across_daylight_saving(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time_module.tzset()
        times = [Schedule(time(5), day).get_next_time(datetime(2026, 3, 7, 10)) for day in (None, 5)]
    time_module.tzset()
    assert times == [datetime(2026, 3, 8, 9), datetime(2026, 3, 14, 9)]


def test_missed_runs_happen_once(session, source_url, monkeypatch):
    def run_in_process(session, plan, **options):
        refresh_list(session, plan.id, **options)

    monkeypatch.setattr(refresh, "start_refresh", run_in_process)
    [plan] = list_plans(session)
    refresh.REFRESH_TASK.run(session, Event())
    assert not list_runs(session, plan.id)
    advance_refresh_time(session, 21)
    for _ in range(3):
        refresh.REFRESH_TASK.run(session, Event())
    assert refresh_list(session, plan.id, only_if_due=True) is None
    assert [run.status for run in list_runs(session, plan.id)] == [RunStatus.PUBLISHED]


def test_interrupted_run_is_repeated_once(session, source_url):
    advance_refresh_time(session, 7)
    [plan] = list_plans(session)
    for expected in (True, False):
        with session.transaction(Permission.EDIT_DATA) as connection:
            insert_run(connection, plan.id, "scheduler", ProcessIdentity("another host", 1, 0))
        assert not reconcile_runs(session)
        assert is_plan_due(session, plan) is expected


def test_unchanged_run_ends_overdue_notice_and_keeps_data_date(session, source_url):
    create_accounts(session)
    advisor, list_id = sign_in_as(session, ANA), run_plan(session).list_id
    assert get_freshness(advisor, list_id) == Freshness(get_past_date(0), None, None)
    advance_refresh_time(session, 7)
    write_table(source_url, make_current_frame().iloc[:0])
    assert run_plan(session).status is RunStatus.FAILED
    assert get_freshness(advisor, list_id) == Freshness(get_past_date(7), None, get_past_date(3))
    write_table(source_url, make_current_frame())
    assert run_plan(session).status is RunStatus.UNCHANGED
    assert get_freshness(advisor, list_id) == Freshness(get_past_date(7), get_past_date(0), None)
