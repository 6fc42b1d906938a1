import time
from datetime import timedelta
from threading import Event

import pytest
from apscheduler.triggers.cron import CronTrigger

from core.server.scheduler import TaskScheduler
from core.workflows import scheduling
from core.workflows.scheduling import ScheduledTask, hold_lease, run_if_due
from core.workspace.database.schema import get_utc_now
from core.workspace.repositories import scheduled_tasks
from core.workspace.repositories.scheduled_tasks import acquire_lease, register_task


def make_task(run=lambda *_: None, **options):
    return ScheduledTask("task", lambda _: CronTrigger(month=1, day=1), run, **options)


def register_overdue_task(session):
    return register_task(session, "task", get_utc_now() - timedelta(days=2000))


def test_new_task_waits_for_its_first_scheduled_time(session):
    assert not run_if_due(session, make_task(), Event())


def test_missed_runs_coalesce_and_never_overlap(session):
    register_overdue_task(session)
    nested_results = []

    def run_task(*_arguments):
        nested_results.append(run_if_due(session, make_task(), Event()))
        with hold_lease(session, "task") as is_acquired:
            nested_results.append(is_acquired)

    assert [run_if_due(session, make_task(run_task), Event()) for _ in range(2)] == [True, False]
    assert nested_results == [False, False]


def test_failed_run_is_not_repeated_before_its_next_time(session):
    with pytest.raises(ZeroDivisionError):
        run_if_due(session, make_task(lambda *_: 1 / 0, is_due_initially=True), Event())
    assert not run_if_due(session, make_task(), Event())
    with hold_lease(session, "task") as is_acquired:
        assert is_acquired


def test_killed_run_is_repeated_after_its_lease_expires(session, monkeypatch):
    assert acquire_lease(session, "task", "killed process", register_overdue_task(session))
    assert not run_if_due(session, make_task(), Event())
    monkeypatch.setattr(scheduled_tasks, "get_utc_now", lambda: get_utc_now() + scheduled_tasks.LEASE_DURATION)
    assert run_if_due(session, make_task(), Event())


def test_heartbeat_extends_lease(session, monkeypatch):
    checked_at, renewals = register_overdue_task(session), []
    monkeypatch.setattr(scheduling, "_HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(scheduling, "renew_lease", lambda *args: renewals.append(scheduled_tasks.renew_lease(*args)))
    with hold_lease(session, "task"):
        monkeypatch.setattr(scheduled_tasks, "get_utc_now", lambda: get_utc_now() + scheduled_tasks.LEASE_DURATION)
        expected_count, deadline = len(renewals) + 2, time.monotonic() + 30
        while len(renewals) < expected_count and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not acquire_lease(session, "task", "other process", checked_at)


def test_scheduler_runs_missed_task_and_signals_it_to_stop(session, home):
    register_overdue_task(session)
    started_event, stop_results = Event(), []

    def run_task(_session, stop_event):
        started_event.set()
        stop_results.append(stop_event.wait(30))

    scheduler = TaskScheduler(home, [make_task(run_task)], poll_seconds=0.05)
    scheduler.start()
    started_event.wait(30)
    scheduler.stop()
    assert stop_results == [True]
