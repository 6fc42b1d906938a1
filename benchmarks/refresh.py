"""The time and memory of `staycourse refresh`, an advisor's waits meanwhile, and the disk of a year of refreshes.

python -m benchmarks.refresh --baseline CHECKOUT_OF_0.2.0. It starts its own PostgreSQL, and exits 1 on a missed target.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from pathlib import Path

from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import get_default_playbook
from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.contact_log import log_entry
from core.workspace.repositories.publications import add_publication, get_current_publication, list_publications
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students, get_list
from core.workspace.repositories.risk_lists.writer import copy_list
from core.workspace.repositories.sign_in import Identity, authenticate_user
from core.workspace.repositories.weekly_queue import build_weekly_queue

from .refresh_data import (
    CASELOAD_SIZE,
    CONNECTION_VARIABLE,
    TRAINING_OPTIONS,
    StudentSystem,
    create_plan,
    make_advisor_email,
)
from .refresh_disk import compare_disk
from .timing import ROOT, STAYCOURSE, Measurement, measure_command, print_header, print_row

_WEEK_COUNT, _COURSE_COUNT = 20, 5
_MAX_SECONDS, _MAX_MEGABYTES = 60, 2048
_ACTION_INTERVAL_SECONDS = 0.2


def run_refresh(workspace: Workspace) -> Measurement:
    variables = (f"STAYCOURSE_HOME={workspace.home}", f"{DATABASE_URL_VARIABLE}={workspace.url}")
    return measure_command("env", *variables, *STAYCOURSE, "refresh")


def fill_workspace(workspace: Workspace, model_path: Path, student_count: int) -> None:
    """Add the advisors, and publish a list and a copy of it, so that the next refresh also archives a list."""
    session = workspace.create_session(LOCAL_USER)
    create_plan(session, model_path)
    for index in range(1 + (student_count - 1) // CASELOAD_SIZE):
        save_account(session, Account(make_advisor_email(index), roles=["advisor"]))
    run_refresh(workspace)
    first = get_current_publication(session)
    assert first is not None
    add_publication(session, get_list(session, copy_list(session, first.list_id)), first.as_of, first.checkpoint)


def time_repeatedly(action: Callable[[], object], refresh: Future[Measurement]) -> list[float]:
    durations = []
    while not refresh.done():
        start_time = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start_time)
        time.sleep(_ACTION_INTERVAL_SECONDS)
    return durations


def measure_refresh(title: str, workspace: Workspace) -> bool:
    """Print one refresh while an advisor loads This week and logs contacts. Return whether it met the targets."""
    email, playbook = make_advisor_email(0), get_default_playbook()
    actor = authenticate_user(workspace, Identity(email, "", "provider", email), [])
    reader, writer = workspace.create_session(actor), workspace.create_session(actor)
    publication = get_current_publication(reader)
    assert publication is not None
    (student,) = find_students(reader, publication.list_id, StudentFilter(), limit=1)
    entry = ContactEntry("contact", date.today(), "Email", "Reached")
    actions = (
        lambda: build_weekly_queue(reader, playbook, date.today()),
        lambda: log_entry(writer, student.student_key, entry, uuid.uuid4().hex),
    )
    with ThreadPoolExecutor(3) as executor:
        refresh = executor.submit(run_refresh, workspace)
        timings = [executor.submit(time_repeatedly, action, refresh) for action in actions]
    run = refresh.result()
    if len(list_publications(reader)) != 3:
        raise SystemExit(f"The refresh published no list: {run.output}")
    waits = (f"{statistics.median(item.result()):.2f} s, {max(item.result()):.2f} s" for item in timings)
    print_row(title, f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB", *waits)
    return run.seconds <= _MAX_SECONDS and run.megabytes <= _MAX_MEGABYTES


def measure_speed(directory: Path, student_count: int) -> bool:
    sys.path.append(str(ROOT / "tests"))
    from postgres import run_postgres

    model_path, source_path = directory / "model.staycourse", directory / "sis.db"
    os.environ[CONNECTION_VARIABLE] = f"sqlite:///{source_path}"
    past_files = StudentSystem(1000, _WEEK_COUNT, _COURSE_COUNT, is_past=True).write_files(
        directory / "past", _WEEK_COUNT
    )
    system = StudentSystem(student_count, _WEEK_COUNT, _COURSE_COUNT)
    with run_postgres() as create_database, ThreadPoolExecutor(2) as executor:
        options = (*TRAINING_OPTIONS, "--checkpoint", "every-week", "--out", model_path)
        training = executor.submit(measure_command, *STAYCOURSE, "train", *past_files, *options)
        system.write_database(source_path, _WEEK_COUNT - 1)
        training.result()
        urls = {"SQLite": "", "PostgreSQL": create_database()}
        workspaces = {title: Workspace(directory / title, url) for title, url in urls.items()}
        for task in [executor.submit(fill_workspace, item, model_path, student_count) for item in workspaces.values()]:
            task.result()
        system.write_database(source_path, _WEEK_COUNT)
        title = f"`refresh`, {student_count:,} students and {len(system.records):,} records"
        print_header(title, "Time", "Peak memory", "This week: median, longest", "Logging a contact: median, longest")
        results = [measure_refresh(title, workspace) for title, workspace in workspaces.items()]
        for workspace in workspaces.values():
            workspace.close()
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="A checkout of 0.2.0. Without it, disk is not measured.")
    parser.add_argument("--students", type=int, default=50_000, help="The timed refresh's size; 0 skips it.")
    parser.add_argument("--disk-students", type=int, default=1000, help="The size of each of the 52 lists.")
    arguments, results = parser.parse_args(), []
    os.environ.pop(DATABASE_URL_VARIABLE, None)
    if arguments.students:
        with tempfile.TemporaryDirectory() as directory:
            results.append(measure_speed(Path(directory), arguments.students))
        print()
    if arguments.baseline:
        with tempfile.TemporaryDirectory() as directory:
            results.append(compare_disk(Path(directory), arguments.baseline.resolve(), arguments.disk_students))
    if not all(results):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
