"""The disk that a year of weekly refreshes takes, against 0.2.0 publishing the same exports with the same model."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from core.workflows.refresh.pipeline import find_plans, refresh_list
from core.workspace.database.connection import Workspace
from core.workspace.database.dialects import list_sqlite_files
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.refresh.runs import RunStatus

from .refresh_data import CONNECTION_VARIABLE, TRAINING_OPTIONS, StudentSystem, create_plan
from .timing import print_header, print_row

# With two courses, an export grows from 50 to 152 records a student.
_WEEKS, _COURSE_COUNT = range(25, 77), 2
_MAX_RATIO = 1 / 3
# Runs each command line in the JSON on stdin, in one process.
_RUNNER = """
import json, sys, core.cli
for arguments in json.load(sys.stdin):
    sys.argv = ["staycourse", *arguments]
    try:
        core.cli.main()
    except SystemExit as error:
        if error.code:
            raise
"""


def start_baseline(checkout: Path, home: Path, commands: Sequence[Sequence[str]]) -> subprocess.Popen[str]:
    environment = os.environ | {"PYTHONPATH": str(checkout), "STAYCOURSE_HOME": str(home)}
    process = subprocess.Popen(
        [sys.executable, "-c", _RUNNER],
        text=True,
        cwd=checkout,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    assert process.stdin is not None
    with process.stdin:
        json.dump(commands, process.stdin)
    return process


def wait_for_baseline(process: subprocess.Popen[str]) -> None:
    if process.wait():
        raise SystemExit(f"0.2.0 exited with {process.returncode}.")


def measure_size(home: Path) -> int:
    return sum(path.stat().st_size for path in list_sqlite_files(home))


def refresh_weekly(system: StudentSystem, directory: Path, model_path: Path) -> int:
    """Return the workspace's size in bytes after a refresh for each week."""
    source_path, workspace = directory / "sis.db", Workspace(directory / "current", "")
    os.environ[CONNECTION_VARIABLE] = f"sqlite:///{source_path}"
    session = workspace.create_session(LOCAL_USER)
    create_plan(session, model_path)
    for week in _WEEKS:
        system.write_database(source_path, week)
        result = refresh_list(session, find_plans(session)[0].id)
        assert result is not None
        run = result.run
        if run.status is not RunStatus.PUBLISHED:
            raise SystemExit(f"The refresh of week {week} is {run.status}: {[*map(str, run.findings)]}")
    workspace.close()
    return measure_size(workspace.home)


def compare_disk(directory: Path, checkout: Path, student_count: int) -> bool:
    """Print both sizes, and return whether the target is met. `checkout` is one of 0.2.0."""
    model_path, home = directory / "model.staycourse", directory / "baseline"
    past_files = StudentSystem(2000, _WEEKS[0], _COURSE_COUNT, is_past=True).write_files(directory / "past", _WEEKS[0])
    training = ["train", *past_files, *TRAINING_OPTIONS, "--checkpoint", "day:140", "--out", str(model_path)]
    process = start_baseline(checkout, home, [training])
    system, commands = StudentSystem(student_count, _WEEKS[-1], _COURSE_COUNT), []
    for week in _WEEKS:
        files, day = (
            system.write_files(directory / f"week_{week}", week),
            date.today() - timedelta(weeks=_WEEKS[-1] - week),
        )
        commands.append(["publish", *files, "--model", str(model_path), "--as-of", str(day)])
    wait_for_baseline(process)
    with start_baseline(checkout, home, commands) as process:
        size = refresh_weekly(system, directory, model_path)
        wait_for_baseline(process)
    baseline_size = measure_size(home)
    print_header(f"{len(_WEEKS)} weekly lists of {student_count:,} students", "Bytes", "A student a week", "Ratio")
    for title, value in (("0.2.0", baseline_size), ("This version", size)):
        print_row(title, f"{value:,}", f"{value / student_count / len(_WEEKS):,.0f}", f"{value / baseline_size:.2f}")
    return size <= _MAX_RATIO * baseline_size
