"""The uploaders and the grade grid on Upload and check, used without waiting for reruns."""

import tomllib

import numpy as np
import pytest
from browser.page_driver import open_browser, run_server
from factories import make_term_histories
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def base_url(tmp_path_factory, chromium):
    with run_server(tmp_path_factory.mktemp("home")) as base_url:
        yield base_url


@pytest.fixture
def driver(base_url, tmp_path):
    cohort, terms = make_term_histories(200)
    cohort.to_csv(tmp_path / "past.csv", index=False)
    grades = np.resize(["A", "B", "C", "D", "F"], len(terms))
    terms.assign(grade=grades).to_csv(tmp_path / "terms.csv", index=False)
    for name in ("aid", "housing"):
        cohort[["student_id"]].assign(**{name: cohort.index % 7}).to_csv(tmp_path / f"{name}.csv", index=False)
    with open_browser(base_url) as driver:
        driver.open_path("upload")
        driver.page.get_by_text("Further tables").click()
        driver.wait_until_idle()
        yield driver


def test_files_uploaded_during_rerun_are_added_once(driver, tmp_path):
    uploads = {"past.csv": "The cohort", "terms.csv": "Records", "aid.csv": "to join", "housing.csv": "to join"}
    for name, label in uploads.items():
        driver.upload_files(label, tmp_path / name)
    for name in reversed(uploads):
        expect(driver.page.locator(".st-key-held-files").get_by_text(name)).to_have_count(1)


def test_grade_grid_edit_reaches_layout(driver, tmp_path):
    for name, label in (("past.csv", "The cohort"), ("terms.csv", "Records")):
        driver.upload_files(label, tmp_path / name)
        expect(driver.page.locator(".st-key-held-files")).to_contain_text(name)
        driver.wait_until_idle()
    driver.page.get_by_role("tab", name="Grade scale").click()
    grid, keyboard = driver.page.locator("[data-testid=stDataFrame]:visible").last, driver.page.keyboard
    grid.scroll_into_view_if_needed()
    driver.wait_until_idle()
    grid.click(position={"x": 60, "y": 52})
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        keyboard.press(key, delay=100)
    expect(driver.page.locator(".gdg-input")).to_be_focused()
    keyboard.press("ControlOrMeta+a")
    keyboard.type("3.25", delay=60)
    # Glide's editor cancels the edit if its timer for the last key is still pending at Enter.
    driver.page.evaluate("new Promise(resolve => setTimeout(resolve))")
    keyboard.press("Enter")
    expect(driver.page.get_by_role("button", name="Undo")).to_be_enabled()
    driver.wait_until_idle()
    grades = tomllib.loads(driver.download_file("Download the layout").decode())["grades"]
    assert [grade["points"] for grade in grades.values() if grade.get("confirmed")] == [3.25]
