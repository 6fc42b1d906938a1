"""Advisors' screens with 50,000 students and 30 published lists: python -m benchmarks.advising --help"""

import argparse
import itertools
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import date, timedelta
from pathlib import Path

import httpx
import numpy as np

from core.server.oidc import REQUIRED_SETTINGS
from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.cohorts import list_cohorts

from .dashboard_client import DashboardClient
from .large_campus import CASELOAD_SIZE, LIST_COUNT, STUDENT_COUNT, build_campus, make_advisor_email
from .timing import ROOT, STAYCOURSE, measure_command, print_header, print_row

USER_COUNT, ACTION_INTERVAL_SECONDS, SINGLE_USER_ROUNDS = 25, 10, 5
_ACTIONS_PER_ROUND = 6


def run_round(client: DashboardClient, rng: random.Random) -> Iterator[tuple[str, float]]:
    """Yield (name, seconds) for each action that an advisor takes for one student."""

    def check_response(name: str, seconds: float, expected_text: str) -> tuple[str, float]:
        client.expect_text(expected_text)
        return name, seconds

    yield check_response("Students", client.open_page("students"), "to contact first")
    student_link = rng.choice(client.list_student_links())
    yield check_response("One student", client.open_page("student", student_link), "Open in mail")
    yield check_response("Contact log", client.open_page("contacts"), "Contacts logged")
    yield check_response("This week", client.open_page("week"), "to contact this week")
    yield check_response("Open the contact form", client.click_button("Log contact"), "Reached")
    yield check_response("Save a contact", client.click_button("Save", ("Result", "Reached")), "Contact saved")


def run_on_schedule(actions: Iterator[tuple[str, float]], delay: float, interval: float) -> list[tuple[str, float]]:
    """Run `actions` at a fixed rate, so that the load does not fall when the server slows down."""
    start_time, timings = time.monotonic() + delay, []
    for index in range(_ACTIONS_PER_ROUND):
        time.sleep(max(0, start_time + index * interval - time.monotonic()))
        timings.append(next(actions))
    return timings


def start_process(exit_stack: ExitStack, command: list[str], port: int, path: str) -> None:
    process = subprocess.Popen(
        [*command, "--port", str(port)], cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    exit_stack.callback(process.wait)
    exit_stack.callback(process.kill)
    while process.poll() is None:
        with suppress(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False)
            return
        time.sleep(0.1)
    raise SystemExit(f"{' '.join(command)} stopped.")


def start_servers(exit_stack: ExitStack) -> str:
    with (
        socket.create_server(("127.0.0.1", 0)) as app_socket,
        socket.create_server(("127.0.0.1", 0)) as provider_socket,
    ):
        port, provider_port = app_socket.getsockname()[1], provider_socket.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    settings = (address, f"http://127.0.0.1:{provider_port}", "benchmark", "secret", "admin@example.edu")
    os.environ.update(zip(REQUIRED_SETTINGS, settings, strict=True))
    start_process(exit_stack, [sys.executable, str(ROOT / "tests/browser/oidc_provider.py")], provider_port, "/")
    start_process(exit_stack, [*STAYCOURSE, "serve"], port, "/_stcore/health")
    return address


def time_screens(address: str, exit_stack: ExitStack, user_count: int, interval: float, round_count: int) -> None:
    single_user_times, concurrent_times, rng = defaultdict(list), defaultdict(list), random.Random(0)
    first_client, *concurrent_clients = (
        DashboardClient(address, make_advisor_email(index), exit_stack) for index in range(user_count + 1)
    )
    list(run_round(first_client, rng))
    for name, seconds in itertools.chain.from_iterable(run_round(first_client, rng) for _ in range(round_count)):
        single_user_times[name].append(seconds)
        single_user_times["Every action"].append(seconds)
    # Users start at different steps of the round, and at random moments.
    scenarios = [itertools.chain(run_round(client, rng), run_round(client, rng)) for client in concurrent_clients]
    for index, scenario in enumerate(scenarios):
        list(itertools.islice(scenario, index % _ACTIONS_PER_ROUND))
    delays = [rng.uniform(0, interval) for _ in scenarios]
    with ThreadPoolExecutor(user_count) as pool:
        timings = pool.map(run_on_schedule, scenarios, delays, itertools.repeat(interval))
        for name, seconds in itertools.chain.from_iterable(timings):
            concurrent_times[name].append(seconds)
            concurrent_times["Every action"].append(seconds)
    print_header(
        "Action", "One user: median, ms", f"{user_count} users: median, ms", f"{user_count} users: 95th percentile, ms"
    )
    for name in sorted(single_user_times, key=lambda name: name == "Every action"):
        latencies = (np.median(single_user_times[name]), *np.percentile(concurrent_times[name], [50, 95]))
        print_row(name, *(f"{1000 * seconds:,.0f}" for seconds in latencies))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="", help="an empty PostgreSQL database; SQLite by default")
    parser.add_argument("--students", type=int, default=STUDENT_COUNT)
    parser.add_argument("--lists", type=int, default=LIST_COUNT)
    parser.add_argument("--users", type=int, default=USER_COUNT)
    parser.add_argument("--interval", type=float, default=ACTION_INTERVAL_SECONDS, help="seconds between actions")
    parser.add_argument("--rounds", type=int, default=SINGLE_USER_ROUNDS, help="rounds of the single user")
    parser.add_argument("--publish", action="store_true", help="also time `staycourse publish` on the last list")
    arguments = parser.parse_args()
    if arguments.students < (minimum := CASELOAD_SIZE * (arguments.users + 1)):
        parser.error(f"--students must be at least {minimum} for --users {arguments.users}; got {arguments.students}")
    return arguments


def main(arguments: argparse.Namespace) -> None:
    with ExitStack() as exit_stack:
        home = Path(exit_stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update({"STAYCOURSE_HOME": str(home), DATABASE_URL_VARIABLE: arguments.url})
        session = Workspace(home).create_session(LOCAL_USER)
        if list_cohorts(session):
            raise SystemExit("That database is not empty.")
        pending_count = int(arguments.publish)
        last_day = date.today() - timedelta(weeks=pending_count)
        files = build_campus(session, arguments.students, arguments.lists - pending_count, last_day)
        session.workspace.engine.dispose()
        if arguments.publish:
            for name, data in files.items():
                (home / name).write_bytes(data)
            inputs = (home / "current.csv", "--records", home / "records.csv", "--model", home / "model")
            run = measure_command(*STAYCOURSE, "publish", *inputs)
            cost = f"{run.seconds:.1f} s and {run.megabytes:,.0f} MB"
            print(f"List {arguments.lists}, of {arguments.students:,}, was published in {cost}.\n")
        time_screens(start_servers(exit_stack), exit_stack, arguments.users, arguments.interval, arguments.rounds)


if __name__ == "__main__":
    main(parse_arguments())
