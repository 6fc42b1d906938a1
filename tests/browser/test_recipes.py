"""A published recipe and a GPA forecast, from the upload to one student's screen."""

from browser.page_driver import open_browser, run_server
from factories import make_term_histories


def test_published_recipe_forecasts_next_term_gpa(home, chromium, tmp_path):
    for name, frame in zip(("students.csv", "terms.csv"), make_term_histories(600), strict=True):
        frame.to_csv(tmp_path / name, index=False)
    with run_server(home) as base_url, open_browser(base_url) as driver:
        page = driver.page
        driver.open_path("upload")
        driver.upload_files("The cohort", tmp_path / "students.csv")
        driver.wait_until_idle()
        driver.upload_files("Records", tmp_path / "terms.csv")
        page.get_by_text("Forecast next term's GPA band").click()
        driver.expect_text("The GPA is the mean of term_gpa")
        driver.choose_option("Checkpoint", "The end of term 2")
        driver.expect_text("450 to learn from and 150 to list")
        driver.click_button("Save and go on to train")
        driver.expect_text("with a known outcome")
        page.get_by_text("Advanced").click()
        page.get_by_text("classic-stack", exact=True).click()
        driver.wait_until_idle()
        driver.click_button("Train")
        page.get_by_text("The model is ready").wait_for(timeout=300_000)
        driver.expect_text("rows of students' inputs")
        driver.click_menu_item("Confusion matrices")
        driver.expect_text("same band as last term")
        driver.click_menu_item("Method")
        driver.expect_text("The model beside each learner")
        driver.expect_chart_count(1)
        page.get_by_text("Which inputs are kept").click()
        driver.expect_text("LVQ's balanced accuracy")
        driver.open_path("student?list=2&row=3")
        driver.expect_text("Their GPA in term 3 is most likely")
