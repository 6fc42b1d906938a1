import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables

from core.dataset.as_of import AsOf
from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.resolution import resolve_layout
from core.scoring.records.chunks import build_chunks
from core.scoring.records.extraction import extract_records
from core.scoring.records.student_record import CourseStatus, WorkStatus

IDS = [f"S{number:03}" for number in range(29)]
STUDENTS = pd.DataFrame({"student_id": IDS, "programme": ["Biology"] * 20 + ["Latin"] * 9})
TERMS = ("Fall 2023", "Spring 2024", "Fall 2024")


def extract(sources, checkpoint, *as_of_values):
    as_of = AsOf.parse(as_of_values, date(2027, 1, 1))
    cohort = build_cohort(sources, resolve_layout(sources).layout.copy_with(checkpoint=checkpoint), as_of.stated_time)
    return extract_records(cohort, cohort, np.flatnonzero(cohort.snapshots.is_enrolled), as_of)


def read_items(chunks, row=0):
    contents = (content for index, content in zip(chunks.rows, chunks.contents, strict=True) if index == row)
    return [item for content in contents for item in json.loads(content)]


def make_course_records():
    grades = ("AB", "FW", "CC")
    rows = [
        (student_id, term, f"{subject} {index + 1}01", 4, "B" if row else grades[index][subject == "MAT"])
        for row, student_id in enumerate(IDS)
        for index, term in enumerate(TERMS)
        for subject in ("BIO", "MAT")
    ]
    return pd.DataFrame(rows, columns=["student_id", "term", "course", "credits", "grade"])


def make_course_sources(records=None):
    return make_source_tables(STUDENTS, records=[make_course_records() if records is None else records])


def test_rolling_record_ends_at_as_of_term():
    records = extract(make_course_sources(), "every-term", "term:2")
    terms, results, work = map(read_items, records.sections)
    assert terms == [["Fall 2023", 1, 3.5, 8, 8], ["Spring 2024", 2, 0, 8, 0]] and not work
    assert results[2:] == [
        ["Spring 2024", "BIO 201", "F", 4, CourseStatus.FAILED],
        ["Spring 2024", "MAT 201", "W", 4, CourseStatus.WITHDRAWN],
    ]
    assert (records.current_courses[0], records.current_courses[1]) == (["BIO 201"], ["BIO 201", "MAT 201"])


def test_fixed_checkpoint_record_extends_to_latest_term():
    records = extract(make_course_sources(), "term:1")
    assert tuple(term[0] for term in read_items(records.sections[0])) == TERMS
    assert records.current_courses[0] == ["BIO 301", "MAT 301"]


def test_programme_means_omit_groups_under_ten():
    means = extract(make_course_sources(), "every-term").term_summary.means
    assert list(means) == ["Biology"] and means["Biology"]["2"] == [2.85, 8, 7.6]


def test_chunks_do_not_depend_on_record_order():
    ordered, shuffled = (
        extract(make_course_sources(frame), "every-term")
        for frame in (make_course_records(), make_course_records().sample(frac=1, random_state=0))
    )
    assert [section.contents for section in ordered.sections] == [section.contents for section in shuffled.sections]


@pytest.mark.parametrize("has_schedule", [False, True])
def test_coursework_hides_submissions_after_as_of_day(has_schedule):
    schedule = pd.DataFrame({"assessment_id": [71, 72, 73, 74], "due_day": [10, 20, 30, 60]})
    schedule["assessment_name"] = ["Essay", "Quiz", "Report", "Exam"]
    work = STUDENTS[["student_id"]].merge(schedule, how="cross")
    work = work.assign(course="BIO 101", day_submitted=work["due_day"], score=50 + np.arange(len(work)) % 40)
    work.loc[1:2, "day_submitted"] = [25, 45]
    if has_schedule:
        work = work.drop(columns=["due_day", "assessment_name"])
    else:
        work = work.astype(object)
        work.loc[len(work) - 1, ["day_submitted", "score"]] = ""
    sources = make_source_tables(STUDENTS, joins=[schedule] * has_schedule, records=[work])
    records = extract(sources, "every-week", "day:35")
    assert [item[1:] for item in read_items(records.sections[2])] == [
        ["Essay", "Day 10", "Day 10", "50", WorkStatus.SUBMITTED],
        ["Quiz", "Day 20", "Day 25", "51", WorkStatus.LATE],
        ["Report", "Day 30", "", "", WorkStatus.MISSED],
    ]
    assert records.current_courses[0] == ["BIO 101"]


def test_dated_coursework_has_calendar_dates():
    schedule = pd.DataFrame({"assessment_id": [71, 72], "due_date": ["2026-09-15", "2026-09-29"]})
    students = STUDENTS.assign(start_date="2026-09-01")
    work = STUDENTS[["student_id"]].merge(schedule[["assessment_id"]], how="cross").assign(course="BIO 101")
    work = work.assign(date_submitted=np.resize(["2026-09-14", "2026-10-05"], len(work)), score=np.arange(len(work)))
    sources = make_source_tables(students, joins=[schedule], records=[work])
    layout = resolve_layout(sources).layout.copy_with(checkpoint="every-week", start=["start_date"])

    def extract_work(sources, checkpoint):
        cohort = build_cohort(sources, layout, checkpoint)
        records = extract_records(cohort, cohort, np.arange(5), AsOf(date(2027, 1, 1), checkpoint))
        return [item[2:] for item in read_items(records.sections[2])]

    missed_item = ["2026-09-29", "", "", WorkStatus.MISSED]
    assert extract_work(sources, "day:30") == [["2026-09-15", "2026-09-14", "0", WorkStatus.SUBMITTED], missed_item]


def test_oulad_course_is_module_of_composite_id(data_directory):
    students, schedule, work = (
        pd.read_csv(data_directory / f"oulad/{name}.csv", dtype=str, keep_default_na=False)
        for name in ("studentInfo", "assessments", "studentAssessment")
    )
    students = students.head(200)
    work = work[work["id_student"].isin(students["id_student"])]
    records = extract(make_source_tables(students, joins=[schedule], records=[work]), "every-week", "day:30")
    assert records.current_courses[0] == ["AAA"]
    assert read_items(records.sections[2]) == [["AAA", "TMA 1", "Day 19", "Day 18", "78", WorkStatus.SUBMITTED]]


@pytest.mark.parametrize(("checkpoint", "term_count"), [("term:1", 1), ("term:2", 2)])
def test_uci_term_columns_end_at_checkpoint(data_directory, checkpoint, term_count):
    students = pd.read_csv(data_directory / "uci697/data.csv", sep=";", dtype=str, encoding="utf-8-sig")
    records = extract(make_source_tables(students), checkpoint)
    assert read_items(records.sections[0], 1) == [["Term 1", 1, 14, 6, 6], ["Term 2", 2, 13.67, 6, 6]][:term_count]
    assert records.term_summary.credit_label == "Courses"


@pytest.mark.parametrize("chunks_per_batch", [1, 2, 5000])
def test_build_chunks_round_trips_text_and_splits_rows(chunks_per_batch, monkeypatch):
    monkeypatch.setattr("core.scoring.records.chunks._CHUNKS_PER_BATCH", chunks_per_batch)
    texts = ['"],[', "\\", "é\n", None] * 5
    frame = pd.DataFrame({"row": [7] * 19 + [2], "text": texts, "number": [1.234, np.nan, np.inf, 3.0] * 5})
    chunks = build_chunks(frame, ("text", "number"))
    assert chunks.rows == [2, 7, 7]
    assert read_items(chunks, 7) == ([['"],[', 1.23], ["\\", None], ["é\n", None], ["", 3]] * 5)[:19]
