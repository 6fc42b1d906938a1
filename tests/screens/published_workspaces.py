"""Fills a workspace with a model and a published list, from the demo or from a sample of a public data set."""

from datetime import date
from unittest.mock import patch

import pandas as pd
from factories import make_input_file

from core.dataset.layout_resolution.options import LayoutOptions
from core.ingestion.readers.dispatch import read_sources
from core.jobs.handlers import handle_request
from core.jobs.requests import AnalysisRequest, DemoRequest, TrainRequest
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.gate import BLOCKING_CODES
from core.workflows.publishing.publish import publish_list
from core.workspace.repositories.risk_lists.reader import list_risk_lists

PAST_COUNT, CURRENT_COUNT = 900, 300


def run_jobs(session, request, *, includes_analyses=False):
    """Run `request` and the jobs that it starts, in this process."""
    requests = [request]
    with patch("core.jobs.handlers.start_job", lambda _session, _title, follow_up: requests.append(follow_up)):
        while requests:
            request = requests.pop(0)
            if includes_analyses or not isinstance(request, AnalysisRequest):
                # An analysis lowers its process's priority, which cannot be raised again.
                with patch("psutil.Process.nice"):
                    handle_request(session, request, lambda *_: None)()


def publish_sample(session, sources, options, *, includes_analyses=False):
    cohort_id = CohortDraft.from_upload(sources, options).save(session, "Sample")
    run_jobs(session, TrainRequest(cohort_id=cohort_id), includes_analyses=includes_analyses)
    (risk_list,) = (item for item in list_risk_lists(session) if not item.is_holdout)
    publish_list(session, risk_list.id, date.today(), accept=BLOCKING_CODES)


def read_text_frame(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def publish_demo(session):
    run_jobs(session, DemoRequest(enrolled_count=1000))


def publish_uci(session, data_directory):
    frame = read_text_frame(data_directory / "uci697/data.csv", sep=";")
    frame = frame.sample(PAST_COUNT + CURRENT_COUNT, random_state=0)
    frame.loc[frame.index[:CURRENT_COUNT], "Target"] = ""
    # Answers the leakage question that this sample raises.
    options = LayoutOptions(include=["Curricular units 2nd sem (approved)", "Tuition fees up to date"])
    publish_sample(session, read_sources(make_input_file(frame)), options, includes_analyses=True)


def publish_oulad(session, data_directory):
    """The sample is of students, and keeps all their modules, so that the list has more rows than students."""
    names = ("studentInfo", "studentRegistration", "assessments", "studentAssessment")
    frames = {name: read_text_frame(data_directory / f"oulad/{name}.csv") for name in names}
    student_ids = frames["studentInfo"]["id_student"].drop_duplicates().sample(1500, random_state=0)
    for name, frame in frames.items():
        if "id_student" in frame:
            frames[name] = frame[frame["id_student"].isin(student_ids)].copy()
    frames["studentInfo"].loc[lambda frame: frame["code_presentation"] == "2014J", "final_result"] = ""
    registrations = frames["studentRegistration"]
    registrations.loc[registrations["code_presentation"] == "2014J", "date_unregistration"] = ""
    cohort, *joins, records = (make_input_file(frame, f"{name}.csv") for name, frame in frames.items())
    publish_sample(session, read_sources(cohort, joins, [records]), LayoutOptions(checkpoint="day:30"))


def publish_us_attrition(session, data_directory):
    frame = pd.read_excel(data_directory / "us_attrition/Student.xlsx", dtype=str, engine="calamine")
    frame = frame.sample(1500, random_state=0)
    frame.loc[frame["FIRST_TERM"] == frame["FIRST_TERM"].max(), "RETURNED_2ND_YR"] = ""
    grades = read_text_frame(data_directory / "us_attrition/course_grades.csv")
    grades = grades[grades["student"].isin(frame["STUDENT IDENTIFIER"])]
    sources = read_sources(make_input_file(frame), records=[make_input_file(grades, "course_grades.csv")])
    publish_sample(session, sources, LayoutOptions(at_risk=["0"], checkpoint="term:1"))
