import gzip
import html
import re
from pathlib import Path

import pytest
from campaign_factories import create_campaign
from course_history_factories import (
    HARDEST_COURSE,
    RARE_PROGRAMME,
    cut_course_history,
    get_history_model_file,
    make_history_sources,
    train_history_model,
)
from factories import get_simulated_training
from workspace_factories import (
    SPECIAL_CHARACTERS,
    get_past_date,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
)

from core.dataset.as_of import AsOf
from core.jobs.handlers import handle_request
from core.jobs.requests import TrainRequest
from core.reports.html.model_reports import render_overview_brief
from core.reports.overview.outreach_panel import Activity, CaseCounts, build_outreach_panel
from core.reports.overview.trust_panel import describe_trust
from core.workflows.overview.current_lists import load_overview
from core.workflows.publishing.publish import publish_files
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER, Actor, get_permissions
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.outcome_counts import load_band_outcomes

LEADERSHIP = Actor("dean", get_permissions(["leadership"]))


def publish_term(session, term, age_days, **options):
    sources = make_history_sources(term, **options)
    return publish_files(session, sources, [get_history_model_file()], AsOf(get_past_date(age_days))).publication


def read_brief(overview):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", render_overview_brief(overview).decode())).split())


def test_overview_answers_from_term_records_and_judges_the_last_forecast(session):
    publication = publish_term(session, "Fall 2020", 365)
    published_value = load_overview(session).panels[0].value
    publish_term(session, "Spring 2021", 180)
    # The students have outcomes for earlier terms, but none yet for the term of either list.
    assert not load_band_outcomes(session)
    publish_term(session, "Fall 2021", 0)
    overview = load_overview(session.workspace.create_session(LEADERSHIP))
    forecast, retention, attrition, _, trust = overview.panels

    _, degrees, records = cut_course_history("Fall 2021")
    listed_ids = set(records["student_id"][records["term"] == "Fall 2020"])
    retained_ids = set(records["student_id"][records["term"] == "Fall 2021"]) | set(degrees["student_id"])
    result = f"of {publication.student_count} students. The result was {len(listed_ids & retained_ids)}, "
    assert f"was {published_value} (" in forecast.details[0] and result in forecast.details[0]
    assert [exhibit.table.columns[0] for exhibit in forecast.views[0].exhibits] == ["Programme", "Year of study"]
    assert [view.title for view in retention.views] == ["By intake", "By programme", "By sex"]
    assert attrition.answer.startswith(HARDEST_COURSE) and "sorting by “Grade average”" in trust.answer

    brief = read_brief(overview)
    for panel in overview.panels:
        assert all(text in brief for text in (panel.question, panel.answer, *panel.details, *panel.notes))
        tables = [exhibit.table for view in panel.views for exhibit in view.exhibits if exhibit.table is not None]
        assert all(" ".join(filter(None, row)) in brief for table in tables for row in table.to_numpy())
    assert RARE_PROGRAMME not in brief and "logistic regression" not in brief.lower()


def test_export_of_current_students_gets_the_history_of_the_training_cohort(session, monkeypatch):
    monkeypatch.setattr("core.jobs.handlers.start_job", lambda *_: None)
    training = train_history_model()
    layout = training.model.card.layout
    cohort_id = add_cohort(session, "All years", make_history_sources("Fall 2020"), layout, training.file_labels)
    handle_request(session, TrainRequest(cohort_id=cohort_id), lambda *_: None)()
    publish_term(session, "Fall 2021", 0, is_current_only=True)
    retention = load_overview(session).panels[1]
    assert "intake Fall 2019" in retention.answer and "All years" in retention.notes[0]


def test_flat_file_says_what_would_fill_each_panel(session):
    assert load_overview(session) is None
    frame = make_current_frame()
    publish_frame(session, frame.replace({"programme": {"Nursing": SPECIAL_CHARACTERS}}))
    overview = load_overview(session, suppress=True)
    forecast, retention, attrition, outreach, _ = overview.panels
    assert "upload a later export" in forecast.details[0] and "advisors log them" in outreach.answer
    assert "each student and term" in retention.answer and "course and grade" in attrition.answer
    assert SPECIAL_CHARACTERS in read_brief(overview) and b"<img" not in render_overview_brief(overview)
    with pytest.raises(ValueError, match="suppress=True"):
        render_overview_brief(load_overview(session))


def test_outreach_panel_has_contacts_referrals_and_experiments(session):
    publish_frame(session)
    for student in list_students(session, bands=("High",))[:12]:
        log_contact(session, student, referral="Financial Aid")
    create_campaign(session, treatment_count=100)
    outreach = load_overview(session).panels[3]
    metrics = {metric.label: metric.caption for metric in outreach.metrics}
    assert outreach.answer.startswith("Advisors have reached 12 of") and metrics["Referrals closed"] == "0 of 12"
    assert outreach.details[0].startswith("Experiment “Check-in”. Too early")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((60, 30, 40, 20), "50%"), ((60, 30, 9, 5), "hidden"), ((60, 30, 40, 8), "hidden"), ((60, 55, 40, 40), "hidden")],
)
def test_closed_alerts_of_a_few_students_are_hidden(counts, expected):
    activity = Activity(None, False, False, CaseCounts(*counts), None, [], "Main", [])
    assert build_outreach_panel(activity, suppress=True).metrics[0].value == expected
    assert build_outreach_panel(activity, suppress=False).metrics[0].value.endswith("%")


def test_workspace_of_release_0_2_has_a_forecast_and_no_history(home):
    home.mkdir()
    fixture = Path(__file__).parents[2] / "format_fixtures/0.2.0/workspace/workspace.sqlite.gz"
    (home / "workspace.sqlite").write_bytes(gzip.decompress(fixture.read_bytes()))
    workspace = Workspace(home)
    overview = load_overview(workspace.create_session(LOCAL_USER), suppress=True)
    workspace.engine.dispose()
    forecast, retention, attrition, *_ = overview.panels
    assert forecast.answer.startswith("About") and "default drift" in forecast.notes[0]
    assert retention.answer == attrition.answer and "when the next list is published" in read_brief(overview)


@pytest.mark.parametrize(
    ("verdict", "baseline_count", "expected"),
    [
        ("better", 20, "It does better than"),
        ("better", 200, "not clearly different"),
        ("no different", 20, "not clearly different"),
        ("worse", 20, "not clearly different"),
        ("worse", 200, "It does worse than"),
    ],
)
def test_trust_verdict_agrees_with_its_counts(verdict, baseline_count, expected):
    card = get_simulated_training().model.card
    baseline = card.evaluation.grade_sorting.copy_with(verdict=verdict, true_positives_at_k=baseline_count)
    text = describe_trust(card.copy_with(evaluation=card.evaluation.copy_with(grade_sorting=baseline)), suppress=True)
    assert expected in text and text.endswith(f"against {baseline_count}.")
