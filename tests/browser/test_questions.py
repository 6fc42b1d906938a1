"""Questions on Upload and check: answering, undoing, and reaching one from a failed job."""

import tomllib

from browser.page_driver import open_browser, run_server
from factories import make_cohort_frame
from playwright.sync_api import expect


def test_questions_are_answered_undone_and_reached_from_failed_job(tmp_path, chromium):
    frame = make_cohort_frame(200).select_dtypes(exclude="float")
    frame["outcome"] = frame["outcome"].map({"Left": "Q7", "Stayed": "Z2"})
    frame["fee"] = [f"{1 + index % 7},{100 + index % 30}" for index in range(200)]
    frame.to_csv(tmp_path / "past.csv", index=False, sep=";")
    with run_server(tmp_path / "home") as base_url, open_browser(base_url) as driver:
        driver.open_path("upload")
        driver.upload_files("The cohort", tmp_path / "past.csv")
        driver.expect_text("could mark decimals or thousands")
        driver.click_button("Thousands")
        driver.expect_text("Your answers: Thousands")
        driver.click_button("Undo")
        driver.expect_text("could mark decimals or thousands")
        driver.click_button("Decimals")
        driver.expect_text("Your answers: Decimals")

        driver.click_button("Save as it is")
        driver.expect_text("Cohorts and risk lists")
        driver.click_menu_item("Train")
        driver.expect_text("Train or load a model")
        driver.click_button("Train")
        driver.click_button("Answer the question")
        driver.expect_text("A question about these files")
        driver.click_button("Answer")
        driver.expect_text("Choose a value first")
        driver.choose_option("Outcomes at risk", "Q7")
        driver.click_button("Answer")
        driver.expect_text("Used by the model")
        expect(driver.page.get_by_text("A question about these files")).to_have_count(0)
        layout = tomllib.loads(driver.download_file("Download the layout").decode())
        assert (layout["decimal"], layout["outcome"]["at_risk"]) == (",", ["Q7"])
        driver.click_button("Save and go on to train")
        driver.expect_text("Train or load a model")
        driver.expect_text("Used by the model")
