"""Times the demo's jobs in a new workspace. `benchmarks.screens` times the first in a browser, from the click."""

import tempfile
import time
from pathlib import Path

from core.jobs.requests import DemoRequest
from core.jobs.runner import start_job
from core.workflows.demo.removal import remove_demo
from core.workflows.job_status import poll_jobs
from core.workflows.overview.current_lists import load_overview
from core.workspace.database.connection import Workspace, WorkspaceSession
from core.workspace.permissions import LOCAL_USER

from .large_campus import cancel_analyses
from .timing import print_header, print_row


def wait_for_job(session: WorkspaceSession, kind: str) -> None:
    while jobs := [job for job in poll_jobs(session) if job.request["kind"] == kind]:
        if jobs[0].status != "running":
            raise SystemExit(f"The job '{kind}' has the status {jobs[0].status}: {jobs[0].message.render()}")
        time.sleep(0.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        session = Workspace(Path(directory), "").create_session(LOCAL_USER)
        print_header("Step", "Time")
        start_time = time.perf_counter()
        start_job(session, "Simulated university", DemoRequest())
        for kind, title in (("demo", "The current list on Overview"), ("demo-history", "With its history")):
            wait_for_job(session, kind)
            load_overview(session)
            print_row(f"{title}, from the start", f"{time.perf_counter() - start_time:.1f} s")
        cancel_analyses(session)
        start_time = time.perf_counter()
        remove_demo(session)
        print_row("Removal", f"{time.perf_counter() - start_time:.1f} s")
        session.workspace.close()


if __name__ == "__main__":
    main()
