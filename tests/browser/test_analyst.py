"""The analyst and leadership pages, in chromium."""

import io
import pickle

import pandas as pd
import pytest
from browser.page_driver import open_browser, run_server
from factories import THREE_CLASSES, get_small_training, make_cohort_frame

from core.model_file.archive import serialize_model

MARKUP_TEXT = "**x** ![i](http://127.0.0.2/a.png) <b>y</b> :red[z]"


@pytest.fixture
def driver(home, chromium):
    with run_server(home) as base_url, open_browser(base_url) as driver:
        yield driver


def upload_and_train(driver, path):
    driver.open_path("upload")
    driver.upload_files("The cohort", path)
    driver.expect_text("to learn from")
    driver.click_button("Save and go on to train")
    driver.expect_text("with a known outcome")
    driver.click_button("Train")
    driver.expect_text("The model is ready")
    driver.click_button("Dismiss")
    driver.wait_until_idle()


def open_tab(driver, name, chart_count):
    driver.page.get_by_role("tab", name=name).click()
    driver.expect_chart_count(chart_count)


def test_analyst_workflow_from_upload_to_export_on_uci(driver, data_directory):
    upload_and_train(driver, data_directory / "uci697/data.csv")
    for page_title, expected_text, chart_count in (
        ("Performance", "students reaches", 3),
        ("Confusion matrices", "are flagged", 2),
        ("Reliability", "Its risks add up to", 1),
        ("Fairness", "Group by group", 1),
        ("Factors", "matters most", 2),
    ):
        driver.click_menu_item(page_title)
        driver.expect_text(expected_text)
        driver.expect_chart_count(chart_count)
    open_tab(driver, "SHAP summary", 1)
    for plot_type in ("Violin", "Heatmap"):
        driver.page.get_by_role("radio", name=plot_type).click()
        driver.wait_until_idle()
        driver.page.locator(f".{plot_type.lower()}layer").wait_for(state="attached")
    open_tab(driver, "SHAP dependence", 2)
    for name, text in (("Correlations", "Rank correlations"), ("Programmes", "Mean risk"), ("RFE", "A second opinion")):
        open_tab(driver, name, 1)
        driver.expect_text(text)
    driver.click_menu_item("Method")
    driver.expect_chart_count(2)
    open_tab(driver, "SMOTE", 2)
    open_tab(driver, "Ablations", 0)
    driver.expect_text("one part switched")

    driver.click_menu_item("Capacity")
    driver.expect_text("of 794 students should reach")
    driver.page.get_by_label("How students are picked today").fill("Average grade, semester 1 below 11")
    driver.page.keyboard.press("Enter")
    driver.expect_text("than your rule")
    driver.click_button("Make the top")
    driver.expect_text("High: top 311")
    driver.click_menu_item("Reports")
    driver.expect_text("Reports to pass on")
    assert b"How many advisors it takes" in driver.download_file("Download the leadership brief")

    driver.click_menu_item("Students")
    driver.expect_text("311 students to contact first")
    exported = pd.read_csv(io.BytesIO(driver.download_file("Export CSV")))
    assert len(exported) == 794 and (exported["band"] == "High").sum() == 311
    assert exported["risk"].is_monotonic_decreasing and exported["actions"].nunique() > 5
    driver.page.get_by_role("link", name=f"Student {exported['student_id'][0]}").click()
    driver.expect_text("High risk")
    open_tab(driver, "Every reason", 1)


def test_loaded_model_shows_evaluation_and_supports_validation_and_comparison(driver, tmp_path):
    make_cohort_frame(classes=THREE_CLASSES, seed=5).to_csv(tmp_path / "ours.csv", index=False)
    driver.open_path("upload")
    driver.upload_files("The cohort", tmp_path / "ours.csv")
    driver.expect_text("600 to learn from")
    driver.click_button("'Paused': not at risk")
    driver.expect_text("Your answers")
    driver.click_button("Save and go on to train")
    (tmp_path / "old.staycourse").write_bytes(pickle.dumps([]))
    driver.upload_files("model file", tmp_path / "old.staycourse")
    driver.expect_text("pickles")
    for index, recipe in enumerate(("default", "hlr-stack")):
        (tmp_path / f"{recipe}.staycourse").write_bytes(
            serialize_model(get_small_training(THREE_CLASSES, recipe).model)
        )
        driver.click_menu_item("Train or load")
        driver.expect_text("Train or load a model")
        driver.upload_files("model file", tmp_path / f"{recipe}.staycourse")
        driver.expect_text(f"{2 * index + 1}. {recipe}")
        driver.click_menu_item("Performance")
        driver.expect_text("These figures came with the model")
        driver.expect_chart_count(3)
        driver.click_button("Test the model")
        driver.expect_text("of 600 students reaches")
    for page_title, expected_text in (
        ("Reliability", "of 600 students"),
        ("Fairness", "group"),
        ("Method", "trained before"),
        ("Factors", "By class"),
    ):
        driver.click_menu_item(page_title)
        driver.expect_text(expected_text)
    driver.click_menu_item("Compare")
    for model in ("2. default, tested", "4. hlr-stack, tested"):
        driver.choose_option("Models to compare", model)
    driver.expect_text("Pair by pair")
    driver.choose_option("Models to compare", "1. default")
    driver.expect_text("held-out students are not here")


def test_pages_escape_user_text_and_omit_metrics_for_small_class(driver, tmp_path):
    make_cohort_frame().rename(columns={"gpa": MARKUP_TEXT}).replace({"Female": MARKUP_TEXT}).to_csv(
        tmp_path / "a.csv", index=False
    )
    upload_and_train(driver, tmp_path / "a.csv")
    for page_title, expected_text in (
        ("Factors", "matters most"),
        ("Fairness", "Group by group"),
        ("Method", "plain logistic"),
    ):
        driver.click_menu_item(page_title)
        driver.expect_text(expected_text)
        main = driver.page.get_by_test_id("stMain")
        main.get_by_text("**x** ![i]").first.wait_for()
        assert main.locator("img, b, strong").count() == 0

    make_cohort_frame(400).assign(outcome=["Left"] * 30 + ["Stayed"] * 370).to_csv(tmp_path / "few.csv", index=False)
    upload_and_train(driver, tmp_path / "few.csv")
    for page_title in ("Performance", "Capacity", "Reliability", "Fairness", "Method"):
        driver.open_path(page_title.lower())
        driver.expect_text("Not enough to judge")
        driver.expect_chart_count(0)


def test_upload_reports_invalid_file_and_accepts_next_file(driver, tmp_path):
    driver.open_path("upload")
    for name, content, expected_text in (
        ("empty.csv", b"", "empty"),
        ("five.csv", make_cohort_frame().head(5).to_csv(index=False).encode(), "needs at least 50"),
        ("good.csv", make_cohort_frame().to_csv(index=False).encode(), "600 to learn from"),
    ):
        (tmp_path / name).write_bytes(content)
        driver.upload_files("The cohort", tmp_path / name)
        driver.expect_text(expected_text)
