"""From an institution's raw files to a model, by the steps in docs/analysts.md."""

import pytest
from browser.page_driver import open_browser, run_server
from playwright.sync_api import expect


@pytest.fixture
def driver(home, chromium):
    with run_server(home) as base_url, open_browser(base_url) as driver:
        driver.open_path("upload")
        yield driver


def train_model(driver, *checkpoints):
    driver.click_button("Save and go on to train")
    driver.expect_text("with a known outcome")
    driver.page.get_by_text("Advanced").click()
    # A click can miss an option while the expander is animating.
    driver.wait_until_idle()
    driver.page.wait_for_function("document.getAnimations().length == 0")
    for checkpoint in checkpoints:
        driver.choose_option("A model for each of these checkpoints", checkpoint)
        expect(driver.page.get_by_test_id("stMultiSelect")).to_contain_text(checkpoint)
    driver.click_button("Train")
    driver.expect_text("ready.")
    driver.click_menu_item("Performance")


def test_training_on_workbook_with_course_records_at_two_checkpoints(driver, data_directory):
    driver.page.get_by_text("Further tables").click()
    driver.upload_files("Records", data_directory / "us_attrition/course_grades.csv")
    driver.upload_files("The cohort", data_directory / "us_attrition/Student.xlsx")
    driver.expect_text("means at risk?")
    driver.choose_option("Outcomes at risk", "0")
    driver.click_button("Answer")
    driver.expect_text("Used by the model")
    train_model(driver, "start", "term:1")
    driver.expect_text("of intake 201008")
    driver.expect_text("Early or sure")


def test_training_on_grade_binned_into_classes(driver, data_directory):
    driver.upload_files("The cohort", data_directory / "uci_performance/student-mat.csv")
    driver.expect_text("395 students")
    driver.choose_option("Outcome column", "G3")
    driver.page.get_by_label("Cut points").fill("10")
    driver.page.keyboard.press("Enter")
    driver.expect_text("below 10 (at risk)")
    train_model(driver)
    driver.expect_text("of 79 students reaches")
