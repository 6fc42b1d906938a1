import pandas as pd
import pytest
from table_factories import compute_formula_features, get_table_cells, make_cohort, make_table

MOODLE_HEADERS = {
    "English": "Time,User full name,Event context,Component,Event name,Description",
    "German": "Zeit,Vollständiger Name,Ereigniskontext,Komponente,Ereignisname,Beschreibung",
}


def make_moodle_log(language):
    events = [("13/09/21", 5), ("14/09/21", 5), ("14/09/21", 5), ("8/10/21", 6), ("12/10/21", 5), ("1/12/21", 7)]
    rows = [
        [f"{day}, 09:30", "-", "Course: Art", "System", "Viewed", f"The user with id '{user}' viewed course '3'."]
        for day, user in events
    ]
    rows.append(["15/09/21, 03:00", "-", "Course: Art", "System", "Backup", "A backup was made."])
    return pd.DataFrame(rows, columns=MOODLE_HEADERS[language].split(","))


@pytest.mark.parametrize("language", MOODLE_HEADERS)
def test_moodle_log_counts_activity_from_course_start(language):
    students = {"student_id": ["A1", "A2", "A3"], "moodle_id": [5, 6, 7]}
    features = compute_formula_features(make_cohort(students, records=[make_moodle_log(language)], checkpoint="day:30"))
    assert list(features["Activity in all"]) == [4, 1, 0]
    assert list(features["Days with activity"]) == [3, 1, 0]
    assert list(features["Days since last activity"]) == [1, 5, 30]


def test_moodle_log_reports_events_without_user():
    assert "6 of 7 events" in str(make_table(make_moodle_log("English").to_csv(index=False)).notes[0])


def test_moodle_site_log_uses_second_column_as_time():
    log = make_moodle_log("German")
    log.insert(0, "Kurs", "ART 101")
    assert get_table_cells(make_table(log.to_csv(index=False)))["Time"][0] == "13/09/21, 09:30"
