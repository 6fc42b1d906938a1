import pandas as pd
import pytest
from course_history_factories import HARDEST_COURSE, RARE_PROGRAMME, cut_course_history
from snapshot_factories import get_term_indices, resolve_term_export

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.workflows.overview.summaries import summarize_history


def summarize_tables(students, degrees, records):
    cohort = build_cohort(*resolve_term_export(students, degrees, records))
    return summarize_history(cohort, build_labels(cohort))


def get_curves(summary, title):
    breakdown = next(item for item in summary.retention.breakdowns if item.title == title)
    return {curve.name: curve for curve in breakdown.curves}


@pytest.fixture(scope="module")
def tables():
    return cut_course_history("Spring 2021")


@pytest.fixture(scope="module")
def summary(tables):
    return summarize_tables(*tables)


@pytest.fixture(scope="module")
def careers(tables):
    """Each student's first term, number of terms attended, number of terms observed, and whether they graduated."""
    students, degrees, records = tables
    terms = pd.Series(get_term_indices(records["term"])).groupby(records["student_id"].to_numpy())
    frame = students.set_index("student_id").assign(first=terms.min(), attended=terms.nunique())
    frame["observed"] = terms.max().max() - frame["first"] + 1
    return frame.assign(has_graduated=frame.index.isin(degrees["student_id"]))


def test_intake_curve_counts_graduates_and_ends_with_the_records(summary, careers):
    curves = get_curves(summary, "Intake")
    assert list(curves) == [f"Fall {year}" for year in range(2016, 2021)]
    intake = careers[careers["first"] == 4]
    assert curves["Fall 2016"].student_count == len(intake)
    for term, point in curves["Fall 2016"].points.items():
        assert point.value == pytest.approx(((intake["attended"] >= term) | intake["has_graduated"]).mean())
    assert max(curves["Fall 2016"].points) >= 5 and list(curves["Fall 2020"].points) == [2]
    assert summary.retention.latest_intake == "Fall 2019"
    assert summary.retention.change.latest == curves["Fall 2019"].points[3]


def test_group_curve_censors_recent_intakes(summary, careers):
    group, expected = careers[(careers["first"] >= 4) & (careers["sex"] == "Female")], 1
    for term in range(2, 6):
        risk_set = group[(group["attended"] >= term - 1) & (group["observed"] >= term)]
        expected *= (risk_set["attended"] >= term).mean()
    assert get_curves(summary, "Sex")["Female"].points[5].value == pytest.approx(expected)
    assert expected > (group["attended"] >= 5).mean() + 0.1


def test_curve_steps_reveal_no_small_count(summary):
    for curve in get_curves(summary, "Intake").values():
        counts = pd.Series([1, *(point.value for point in curve.points.values())]) * curve.student_count
        assert not (-counts.diff()).round().between(1, 9).any() and counts.min() >= 10


def test_gateway_course_counts_match_the_records(summary, tables, careers):
    records = tables[2]
    grades = records[records["course"] == HARDEST_COURSE].set_index("student_id")["grade"]
    # The five latest intakes that have a following year on record.
    students = careers[careers["first"].between(2, 10)]
    has_failed, has_left = grades[students.index].isin(["F", "W"]), students["attended"] < 3
    course = summary.gateway.courses[0]
    assert (course.name, course.student_count, course.failed_count) == (HARDEST_COURSE, len(students), has_failed.sum())
    assert course.leaving_rate_after_failing == pytest.approx(has_left[has_failed].mean())
    assert course.leaving_rate_after_passing == pytest.approx(has_left[~has_failed].mean())


def test_summary_names_no_small_group(tables):
    students, degrees, records = tables
    rare_ids = students["student_id"][600:609]
    students = students.assign(programme=students["programme"].mask(students["student_id"].isin(rare_ids), "Harp"))
    thesis = records[records["student_id"].isin(rare_ids)].assign(course="Thesis of Jo Doe", grade="F")
    document = summarize_tables(students, degrees, pd.concat([records, thesis])).model_dump_json()
    assert HARDEST_COURSE in document and "All others" in document
    assert not any(text in document for text in (RARE_PROGRAMME, "Jo Doe", "S00"))


def test_export_without_leavers_has_no_history():
    summary = summarize_tables(*cut_course_history("Spring 2021", is_current_only=True))
    assert summary.retention is None and summary.gateway is None


def test_continuing_students_are_not_an_intake(tables):
    students, degrees, records = tables
    records = records[get_term_indices(records["term"]) >= 8]
    assert list(get_curves(summarize_tables(students, degrees, records), "Intake")) == ["Fall 2019", "Fall 2020"]
