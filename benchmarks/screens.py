"""Screen latency in a real browser: python -m benchmarks.screens DATA_DIRECTORY [STUDENTS]

A screen's time runs from the click until its script has finished, with a published list of 100,000 students. Its size
is what the server sent over the socket on the first visit.
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from core.workflows.advising.student_profile import load_student_profile, predict_what_if
from core.workspace.database.connection import Workspace, WorkspaceSession
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.publications import list_publications, withdraw_publication

from .large_campus import build_one_list, cancel_analyses
from .timing import ROOT, STAYCOURSE, measure_command, print_header, print_row

sys.path.append(str(ROOT / "tests"))
from browser.page_driver import open_browser, run_server

ROUND_COUNT = 3
# Each screen and tab, with text from near its end.
SCREENS = {
    "This week": "stepped back",
    "Students": "Next action",
    "Contact log": "Nothing is logged",
    "Sources": "Saved queries",
    "Upload and check": "Upload past students",
    "Cohorts and risk lists": "Publish a list",
    "Publish": "Published lists",
    "Train or load": "Download",
    "Performance": "Columns left out",
    "Confusion matrices": "likeliest outcome is right",
    "Capacity": "top of the list did",
    "Reliability": "Lower is better",
    "Factors": "By theme",
    "Fairness": "Fairlearn's summaries",
    "Method": "Each learner's settings",
    "Compare": "Train a second model",
    "Reports": "Download the leadership brief",
    "Playbook and bands": "Hello Sam Lee",
    "People": "many from a file",
    "Storage": "Keep uploads",
    "Export or erase": "Student id",
    "Audit log": "lines that match",
    "Overview": "See the students",
}
TABS = {
    "SHAP summary": "In the beeswarm",
    "SHAP dependence": "What the model makes",
    "Programmes": "Under each theme",
    "SHAP importance": "By theme",
}


class ScreenTimer:
    def __init__(self, driver: Any) -> None:
        self._page, self._received_bytes = driver.page, 0
        self._measurements: dict[str, list[tuple[float, int]]] = defaultdict(list)
        self._page.on("websocket", lambda socket: socket.on("framereceived", self._count_bytes))

    def _count_bytes(self, frame: bytes) -> None:
        self._received_bytes += len(frame)

    def time_action(
        self, name: str, action: Callable[[], object], last_text: str, start_time: float | None = None
    ) -> None:
        self._received_bytes, start_time = 0, start_time or time.perf_counter()
        action()
        self._page.wait_for_function(
            """text => document.querySelector('[data-testid=stApp]')?.dataset.testScriptState == 'notRunning'
                && document.querySelector('[data-testid=stMain]').innerText.includes(text)""",
            arg=last_text,
            polling=20,
            timeout=120_000,
        )
        self._measurements[name].append((time.perf_counter() - start_time, self._received_bytes))
        # Lets the browser finish rendering, so that this time is not attributed to the next screen.
        self._page.wait_for_timeout(400)

    def print_rows(self) -> None:
        for name, ((first, size), *later) in self._measurements.items():
            repeat_median = f"{statistics.median(seconds for seconds, _ in later):.2f} s" if later else ""
            print_row(name, f"{first:.2f} s", repeat_median, f"{size / 1000:,.0f} kB")


def time_commands(data_directory: Path, directory: Path) -> None:
    uci, model = data_directory / "uci697/data.csv", directory / "uci.staycourse"
    measure_command(*STAYCOURSE, "train", uci, "--out", model)
    for name, arguments in (
        ("`score`, 4,424 students with reasons", ("score", uci, "--model", model, "--out", directory / "list.csv")),
        ("`report`", ("report", "--model", model, "--out", directory / "card.html")),
    ):
        print_row(name, f"{measure_command(*STAYCOURSE, *arguments).seconds:.1f} s", "", "")


def time_demo(home: Path, driver: Any, timer: ScreenTimer) -> None:
    start_time = time.perf_counter()
    with run_server(home) as driver.base_url:
        timer.time_action(
            "First screen of a new workspace, from starting the server", driver.open_path, "Try the demo", start_time
        )
        timer.time_action("The demo, from the click", partial(driver.click_button, "Try the demo"), "at high risk")
        driver.page.goto("about:blank")
    cancel_analyses(Workspace(home).create_session(LOCAL_USER))


def time_student_page(driver: Any, timer: ScreenTimer) -> None:
    page = driver.page
    driver.click_menu_item("Students")
    driver.expect_text("Next action")
    timer.time_action("One student", page.locator("a[href*='row=']").first.click, "Open in mail")
    page.get_by_role("tab", name="What if").click()
    page.get_by_role("spinbutton", name="Attendance").fill("99")
    timer.time_action("One what-if, on the screen", partial(page.keyboard.press, "Enter"), "So changed")


def time_screens(session: WorkspaceSession, driver: Any, timer: ScreenTimer) -> None:
    start_time = time.perf_counter()
    with run_server(session.workspace.home) as driver.base_url:
        timer.time_action("Overview, from starting the server", driver.open_path, SCREENS["Overview"], start_time)
        for _ in range(ROUND_COUNT):
            for screen, text in SCREENS.items():
                timer.time_action(screen, partial(driver.click_menu_item, screen), text)
                for tab, tab_text in TABS.items() if screen == "Factors" else ():
                    timer.time_action(
                        f"Factors: {tab.lower()}", driver.page.get_by_role("tab", name=tab).click, tab_text
                    )
            time_student_page(driver, timer)
        withdraw_publication(session, list_publications(session)[0].id)
        timer.time_action(
            "Publish, with a list to review", partial(driver.click_menu_item, "Publish"), "Published lists"
        )
        driver.page.goto("about:blank")


def time_what_if(session: WorkspaceSession) -> list[str]:
    profile, times = load_student_profile(session, list_publications(session)[0].list_id, 0), []
    for attendance in range(60, 80):
        start_time = time.perf_counter()
        predict_what_if(session, profile, {"term1_attendance": attendance})
        times.append(1000 * (time.perf_counter() - start_time))
    return [f"{times[0]:.0f} ms", f"{statistics.median(times[1:]):.0f} ms"]


def main(data_directory: str, student_count: str = "100000") -> None:
    with tempfile.TemporaryDirectory() as directory:
        session = Workspace(Path(directory, "large")).create_session(LOCAL_USER)
        build_one_list(session, int(student_count))
        what_if_times = time_what_if(session)
        with open_browser("") as driver:
            timer = ScreenTimer(driver)
            time_demo(Path(directory, "demo"), driver, timer)
            time_screens(session, driver, timer)
        print_header("What", "First time", "Again", "Sent")
        timer.print_rows()
        print_row("One what-if, without drawing", *what_if_times, "")
        time_commands(Path(data_directory).resolve(), Path(directory))


if __name__ == "__main__":
    main(*sys.argv[1:])
