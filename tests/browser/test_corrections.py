"""Layout corrections on Upload and check, across navigation, wrong files and undo."""

import tomllib

import pytest
from browser.page_driver import open_browser, run_server
from calendar_factories import CalendarFormat, generate_records
from factories import make_cohort_frame, make_term_histories
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def base_url(tmp_path_factory, chromium):
    with run_server(tmp_path_factory.mktemp("home")) as base_url:
        yield base_url


@pytest.fixture
def driver(base_url):
    with open_browser(base_url) as driver:
        driver.open_path("upload")
        yield driver


def upload_frame(driver, label, frame, path):
    frame.to_csv(path, index=False)
    driver.upload_files(label, path)
    expect(driver.page.locator(".st-key-held-files")).to_contain_text(path.name)
    driver.wait_until_idle()


def download_layout(driver):
    driver.wait_until_idle()
    return tomllib.loads(driver.download_file("Download the layout").decode())


def test_corrections_survive_other_files_and_screens(driver, tmp_path):
    cohort, terms = make_term_histories(200)
    cohort["outcome"] = make_cohort_frame(200)["outcome"]
    upload_frame(driver, "The cohort", cohort, tmp_path / "past.csv")
    driver.choose_option("At risk", "Stayed")
    driver.choose_option("Checkpoint", "Day 30")
    expected = download_layout(driver)
    assert (expected["checkpoint"], expected["outcome"]["at_risk"]) == ("day:30", ["Left", "Stayed"])

    driver.choose_option("Outcome column", "faculty")
    driver.expect_text("Which value of 'faculty'")
    driver.choose_option("Outcome column", "outcome")
    driver.expect_text("Every value of 'outcome'")
    assert download_layout(driver) == expected

    driver.click_menu_item("Cohorts and risk lists")
    driver.expect_text("No cohort is stored")
    driver.click_menu_item("Upload and check")
    driver.expect_text("past.csv has 200 students")
    driver.page.get_by_text("Further tables").click()
    upload_frame(driver, "Records", terms, tmp_path / "terms.csv")
    forecast = driver.page.get_by_text("Forecast next term's GPA band")
    forecast.click()
    driver.expect_text("The GPA is the mean of term_gpa")
    forecast.click()
    driver.expect_text("Every value of 'outcome'")
    driver.page.locator(".st-key-held-files").get_by_role("button", name="Remove").last.click()
    expect(forecast).to_have_count(0)
    assert download_layout(driver) == expected

    upload_frame(driver, "The cohort", cohort.head(0), tmp_path / "wrong.csv")
    driver.expect_text("Your corrections are kept")
    upload_frame(driver, "The cohort", cohort, tmp_path / "past.csv")
    assert download_layout(driver) == expected

    driver.click_button("Discard corrections")
    driver.expect_text("Save and go on to train")
    driver.click_button("Undo")
    driver.expect_text("Every value of 'outcome'")
    assert download_layout(driver) == expected


def test_column_grid_keeps_scroll_position_and_shows_error(driver, tmp_path):
    frame = make_cohort_frame(200)
    scores = {f"score_{index}": frame["gpa"].sample(frac=1, random_state=index).to_numpy() for index in range(30)}
    upload_frame(driver, "The cohort", frame.assign(**scores), tmp_path / "wide.csv")
    grid, keyboard = driver.page.get_by_test_id("stDataFrame").first, driver.page.keyboard
    editor = driver.page.locator(".gdg-input")

    def press_keys(*keys):
        for key in keys:
            keyboard.press(key, delay=50)

    def type_cell(text):
        keyboard.press("Enter")
        expect(editor).to_be_focused()
        keyboard.press("ControlOrMeta+a")
        keyboard.type(text, delay=60)
        # Glide's editor sets a timer on each key, and cancels the edit if one is still pending at Enter.
        driver.page.evaluate("new Promise(resolve => setTimeout(resolve))")
        keyboard.press("Enter")
        expect(editor).to_have_count(0)
        expect(grid.locator("canvas:focus-within")).to_have_count(1)

    grid.scroll_into_view_if_needed()
    grid.click(position={"x": 100, "y": 52})
    press_keys("ControlOrMeta+ArrowDown", *["ArrowUp"] * 3, *["ArrowRight"] * 5)
    # No wait for the rerun: each label is typed while the one before is being applied.
    labels = ["First quiz mark", "Second quiz mark", "Third quiz mark"]
    for text in labels:
        type_cell(text)
    press_keys("ArrowRight", "ArrowRight")
    type_cell("soon")
    error_message = driver.page.get_by_text("The change to 'score_29' is not applied. 'soon' is not a checkpoint")
    expect(error_message).to_be_in_viewport()
    driver.wait_until_idle()
    type_cell("term 2")
    expect(error_message).to_have_count(0)
    assert grid.locator(".dvn-scroller").evaluate("element => element.scrollTop") > 500
    columns = download_layout(driver)["columns"]
    assert [column["label"] for column in columns[-4:-1]] == labels and columns[-1]["known_at"] == "term:2"


def test_derived_feature_form_survives_validation_error_and_reading_option(driver, tmp_path):
    page = driver.page
    upload_frame(driver, "The cohort", make_cohort_frame(200), tmp_path / "small.csv")
    page.get_by_role("tab", name="Add a derived input").click()
    page.get_by_label("Name of the new input").fill("Load")
    driver.choose_option("Of these, in order", "work_hours")
    driver.click_button("Add the input")
    expect(page.get_by_test_id("stForm")).to_contain_text("A ratio takes exactly two columns; you chose 1")
    driver.wait_until_idle()
    driver.choose_option("Of these, in order", "gpa")
    driver.click_button("Add the input")
    driver.expect_text("Derived inputs: Load")
    page.get_by_text("Reading options").click()
    page.get_by_label("Student id column").fill("nothing")
    page.keyboard.press("Enter")
    driver.expect_text("There is no column 'nothing'")
    page.get_by_label("Student id column").fill("student_id")
    page.keyboard.press("Enter")
    driver.expect_text("200 to learn from")
    assert download_layout(driver)["columns"][-1]["of"] == ["work_hours", "gpa"]


def test_term_calendar_is_asked_shown_and_corrected(driver, tmp_path):
    calendar = CalendarFormat((("Fall", 0), ("Spring", 0)), ("Summer", 0))
    cohort, terms = generate_records(calendar, student_count=120, exit_rate=0)
    upload_frame(driver, "The cohort", cohort, tmp_path / "past.csv")
    driver.page.get_by_text("Further tables").click()
    upload_frame(driver, "Records", terms, tmp_path / "terms.csv")
    driver.click_button("Fall → Spring → Summer")
    driver.expect_text("2016 Fall → 2016 Spring → 2016 Summer, a short term")

    order_input = driver.page.get_by_role("textbox", name="Terms that share a year")
    order_input.fill("Fall, Winter")
    order_input.press("Enter")
    driver.expect_text("must list every main term")
    order_input.fill("Spring, Summer, Fall")
    order_input.press("Enter")
    driver.expect_text("2016 Spring → 2016 Summer, a short term → 2016 Fall")
    driver.click_button("Undo")
    driver.expect_text("2016 Fall → 2016 Spring → 2016 Summer, a short term")
    assert download_layout(driver)["tables"][0]["term_order"] == ["Fall", "Spring", "Summer"]
