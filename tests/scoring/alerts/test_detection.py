from datetime import date

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables

from core.dataset.as_of import AsOf
from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.outreach.alerts import AlertRules
from core.scoring.alerts.detection import find_alert_facts

IDS = [f"S{number:03}" for number in range(30)]
TERMS = ["Fall 2020", "Spring 2021", "Fall 2021", "Spring 2022"]
SCHEDULE = pd.DataFrame(
    [(1, "Essay", 10, 50), (2, "Draft", 50, 0), (3, "Report", 55, 40), (4, "Lab book", 56, 10), (5, "Exam", 90, 50)],
    columns=["assessment_id", "assessment_title", "due_day", "weight"],
)


def find_facts(records, checkpoint, as_of=None, joins=()):
    """Return the facts that the default rules select, by student id."""
    students = pd.DataFrame({"student_id": IDS, "entry_score": range(len(IDS))})
    sources = make_source_tables(students, joins=joins, records=records)
    layout = resolve_layout(sources, LayoutOptions()).layout.copy_with(checkpoint=checkpoint)
    time = AsOf.parse([as_of] if as_of else [], date.today())
    cohort = build_cohort(sources, layout, time.stated_time)
    facts = map(AlertRules().select_facts, find_alert_facts(cohort, np.arange(len(IDS)), time))
    return {student_id: items for student_id, items in zip(IDS, facts, strict=True) if items}


def get_summaries(facts):
    return {student_id: [fact.summary for fact in items] for student_id, items in facts.items()}


def make_submissions(last_day=100):
    """S000 misses the essay, S001 the report and S002 the draft. S003's report is 10 days late. One hands in a lab."""
    days = {(student_id, item): day for student_id in IDS for item, day in ((1, 9), (2, 49), (3, 55))}
    for key in (("S000", 1), ("S001", 3), ("S002", 2)):
        del days[key]
    days |= {("S003", 3): 65, ("S004", 4): 60}
    rows = [(*key, day, 40 + index % 50) for index, (key, day) in enumerate(days.items()) if day <= last_day]
    return pd.DataFrame(rows, columns=["student_id", "assessment_id", "day_submitted", "score"])


@pytest.mark.parametrize("checkpoint", ["every-week", "day:14"])
def test_missed_work_is_recent_expected_and_known_at_the_as_of_time(checkpoint):
    facts = find_facts([make_submissions()], checkpoint, "day:60", [SCHEDULE])
    assert get_summaries(facts) == {
        "S001": ["Missed Report, due day 55"],
        "S002": ["Missed Draft, due day 50"],
        "S003": ["Missed Report, due day 55"],
    }
    assert facts == find_facts([make_submissions(60)], checkpoint, None, [SCHEDULE])
    later_facts = find_facts([make_submissions()], checkpoint, "day:70", [SCHEDULE])
    assert "S003" not in later_facts and later_facts["S001"][0].key == facts["S001"][0].key


def test_export_that_predates_the_due_day_has_no_missed_work():
    assert find_facts([make_submissions(20)], "every-week", "day:60", [SCHEDULE]) == {}


def make_clicks(days=range(0, 61, 2)):
    """S000 stops after day 40 and S001 after day 50. S002 has only rows of 0 clicks after day 30."""
    last_days = {"S000": 40, "S001": 50}
    rows = [
        (student_id, day, 0 if student_id == "S002" and day > 30 else 1 + day % 7)
        for student_id in IDS
        for day in days
        if day <= last_days.get(student_id, day)
    ]
    return pd.DataFrame(rows, columns=["student_id", "day", "clicks"])


def test_inactivity_keeps_its_key_and_ignores_later_records():
    facts = find_facts([make_clicks()], "every-week")
    assert get_summaries(facts) == {"S000": ["No activity for 20 days"], "S002": ["No activity for 30 days"]}
    earlier_facts = find_facts([make_clicks()], "every-week", "day:44")
    assert get_summaries(earlier_facts) == {"S002": ["No activity for 14 days"]}
    assert earlier_facts["S002"][0].key == facts["S002"][0].key


def test_submission_counts_as_activity():
    facts = find_facts([make_clicks(), make_submissions(60)], "every-week", joins=[SCHEDULE])
    assert {fact.kind for items in facts.values() for fact in items} == {"missed_work"}


def test_class_break_is_no_inactivity():
    clicks = pd.concat([make_clicks(range(0, 30, 2)), make_clicks([50]).tail(1)])
    assert find_facts([clicks], "every-week") == {}


def make_terms(scale=1.0):
    gpas = {"S000": [3.5, 3.5, 3.5, 2.25], "S001": [3.5, 2, 2, 2], "S002": [3, 3, 3, 2.25], "S003": [3, 3, 1.5, None]}
    probations = {"S004": [3], "S005": [2, 3], "S006": [0], "S007": [0, 3], "S008": [2]}
    rows = [
        (
            student_id,
            term,
            gpa and scale * gpa,
            "Probation" if index in probations.get(student_id, ()) else "Good standing",
        )
        for number, student_id in enumerate(IDS)
        for index, (term, gpa) in enumerate(zip(TERMS, gpas.get(student_id, [2.5 + number / 20] * 4), strict=True))
    ]
    return pd.DataFrame(rows, columns=["student_id", "term", "term_gpa", "standing"])


@pytest.mark.parametrize("checkpoint", ["every-term", "term:1"])
def test_term_facts_are_new_and_known_at_the_as_of_time(checkpoint):
    facts = find_facts([make_terms()], checkpoint)
    assert get_summaries(facts) == {
        "S000": ["GPA fell from 3.50 to 2.25"],
        "S003": ["GPA fell from 3.00 to 1.50"],
        "S004": ["Newly on probation"],
        "S007": ["Newly on probation"],
    }
    earlier_facts = find_facts([make_terms()], checkpoint, "term:3")
    assert set(earlier_facts) == {"S003", "S005", "S008"}
    assert earlier_facts["S003"] == facts["S003"]


def test_gpa_fall_is_relative_to_the_scale():
    facts = find_facts([make_terms(scale=25).drop(columns="standing")], "every-term")
    assert set(facts) == {"S000", "S003"}


def test_dated_records_give_dates_and_courses():
    rows = [
        (student_id, "BIO 101", f"Quiz {week}", f"2021-09-{7 * week:02}", f"2021-09-{7 * week - 1:02}")
        for student_id in IDS
        for week in (1, 2, 3)
    ]
    work = pd.DataFrame(rows, columns=["student_id", "course", "assignment", "due_date", "submitted_at"])
    work.loc[1, "submitted_at"] = ""
    (fact,) = find_facts([work], "every-week")["S000"]
    assert (fact.course, fact.summary, fact.value) == ("BIO 101", "Missed Quiz 2, due 2021-09-14", 6)
    assert find_facts([work], "every-week", "2021-09-13") == {}


def test_activity_log_beside_term_records_ends_at_its_last_record():
    clicks = make_clicks()
    clicks["day"] += 3 * 365 // 2
    facts = find_facts([make_terms(), clicks], "every-term")
    assert get_summaries(facts)["S000"] == ["No activity for 20 days", "GPA fell from 3.50 to 2.25"]
    assert "S010" not in facts
