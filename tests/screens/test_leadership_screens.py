"""Small-count suppression on the overview and the model pages, for actors who may not view students."""

import json
from pathlib import Path

import pandas as pd
import pytest
import streamlit as st
import workspace_factories
from factories import make_cohort_frame, make_fast_recipe, make_source_tables, train_test_model
from snapshot_factories import make_week_export, resolve_week_export
from streamlit.testing.v1 import AppTest

from core.modeling.training.recipes import get_recipe
from core.outreach.playbook import get_default_playbook
from core.reports.tables.programmes import summarize_programmes
from core.scoring.band_rule import BandRule
from core.workflows.scoring.pipeline import score_cohort
from core.workflows.training.pipeline import train_model
from core.workspace.permissions import Actor, get_permissions
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.models import add_model
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.risk_lists.holdout import aggregate_by_programme
from core.workspace.repositories.risk_lists.writer import add_list


@pytest.fixture
def render_page(session, monkeypatch):
    monkeypatch.setattr("pages.components.common.session._open_workspace", lambda _: session.workspace)
    monkeypatch.setattr(st, "page_link", lambda *_, **__: None)

    def run_page(name, role, **state):
        actor = Actor(role, get_permissions([role]))
        monkeypatch.setattr("pages.components.common.session.get_current_actor", lambda: actor)
        app = AppTest.from_file(Path(__file__).parents[2] / "pages" / f"{name}.py", default_timeout=120)
        for key, value in state.items():
            app.session_state[key] = value
        assert not app.run().exception
        return app

    return run_page


def get_traces(app):
    return [trace for chart in app.get("plotly_chart") for trace in json.loads(chart.proto.spec)["data"]]


def test_programme_of_one_student_with_many_rows_is_not_named(session):
    frame = make_cohort_frame(300).assign(programme=["Law", "Law", "Art"] * 100, module="M0")
    repeated = frame.iloc[[-1] * 12].assign(programme="Harp", module=[f"M{index}" for index in range(12)])
    frame = pd.concat([frame.iloc[:-1], repeated], ignore_index=True)
    training, sources = train_test_model(frame, ids=["student_id", "module"]), make_source_tables(frame)
    cohort_id = add_cohort(session, "Modules", sources, training.plan.cohort.layout, training.plan.labels)
    list_id = add_list(
        session, add_model(session, "Model", training.model), cohort_id, score_cohort(sources, training.model)
    )
    programme_table = summarize_programmes(aggregate_by_programme(session, list_id), suppress=True)
    assert programme_table["students"].to_dict() == {"Law": 200, "All others": 100}


def test_overview_hides_small_cells_from_leadership_only(session, render_page):
    workspace_factories.publish_frame(session)
    workspace_factories.log_contact(session, workspace_factories.list_students(session)[0])

    def get_bar_counts(app):
        return [count for trace in get_traces(app) if trace["type"] == "bar" for count in trace["x"] if count]

    analyst, leadership = render_page("overview", "analyst"), render_page("overview", "leadership")
    assert min(get_bar_counts(analyst)) < 10 <= min(get_bar_counts(leadership))
    reached = [{metric.label: metric.value for metric in app.metric}["Reached"] for app in (analyst, leadership)]
    assert reached[0].endswith("%") and reached[1] == "hidden"


def test_overview_says_what_to_do_until_a_list_is_published(session, render_page):
    add_model(session, "Model", workspace_factories.get_simulated_training().model)
    analyst, leadership = render_page("overview", "analyst"), render_page("overview", "leadership")
    assert analyst.info[0].value.startswith("Upload your current students")
    assert "once an analyst has published" in leadership.info[0].value
    assert [header.value for header in leadership.header] == ["Can I trust it?"]
    workspace_factories.publish_frame(session)
    published = render_page("overview", "analyst")
    assert len(published.header) == 5 and not published.selectbox


def test_factors_and_fairness_hide_small_counts_from_leadership_only(session, render_page):
    workspace_factories.publish_frame(session)
    smallest_counts, group_sizes = {}, {}
    for role in ("analyst", "leadership"):
        bars = get_traces(render_page("factors", role, view="SHAP dependence"))[0]
        smallest_counts[role] = min(min(count, total - count) for count, total in bars["customdata"])
        app = render_page("fairness", role)
        group_sizes[role] = [*app.table, *app.dataframe][0].value["Students"].iloc[-1]
    assert smallest_counts["analyst"] < 10 <= smallest_counts["leadership"]
    assert group_sizes["analyst"].isdecimal() and group_sizes["leadership"].startswith("about")


def test_confusion_matrices_hide_small_counts_from_leadership_only(session, render_page):
    workspace_factories.publish_frame(session)
    cells = {}
    for role in ("analyst", "leadership"):
        app = render_page("confusion", role).select_slider[0].set_value(90.0).run()
        heatmaps = [trace for trace in get_traces(app) if trace["type"] == "heatmap"]
        cells[role] = {cell for heatmap in heatmaps for row in heatmap["text"] for cell in row}
    small_counts = set("123456789")
    assert cells["analyst"] & small_counts and "hidden" not in cells["analyst"]
    assert "hidden" in cells["leadership"] and not cells["leadership"] & small_counts


def test_reliability_and_capacity_hide_small_counts_from_leadership_only(session, render_page):
    workspace_factories.publish_frame(session)
    save_playbook(session, get_default_playbook().copy_with(rule=BandRule(by="count", high=100, medium=50)))
    smallest_counts, cells = {}, {}
    for role in ("analyst", "leadership"):
        points = [trace for trace in get_traces(render_page("reliability", role)) if "customdata" in trace]
        bins = [item for trace in points for item in zip(trace["y"], trace["customdata"], strict=True)]
        smallest_counts[role] = min(round(size * min(rate, 1 - rate)) for rate, size in bins)
        capacity = render_page("capacity", role)
        cells[role] = set(capacity.dataframe[0].value["Left"])
        assert capacity.title[0].value.startswith("Contacting 100 of 300 students should reach")
        assert any("rule in Settings. High: top 100." in text.value for text in capacity.text)
    assert smallest_counts["analyst"] < 10 <= smallest_counts["leadership"]
    assert "hidden" in cells["leadership"] - cells["analyst"]


def test_evaluation_screens_show_stages_of_rolling_model(session, render_page):
    sources, layout = resolve_week_export(*make_week_export())
    training = train_model(sources, layout, get_recipe("default"))
    cohort_id = add_cohort(session, "Weekly", sources, layout, training.file_labels)
    model_id = add_model(session, "Model", training.model)
    add_list(session, model_id, cohort_id, training.score_holdout(), training.holdout_outcomes)

    performance = render_page("performance", "leadership")
    assert [metric.label for metric in performance.metric][:2] == ["This model", "Sorting by mark"]
    assert f"of {training.model.card.test_size} reaches" in performance.title[0].value
    assert any(text.value.startswith("AUC ranges from") for text in performance.text)
    assert any("largest gap is in weeks" in text.value for text in render_page("reliability", "leadership").text)
    assert any("Each as-of time" in text.value for text in render_page("method", "analyst", view="Backtest").text)
    capacity = render_page("capacity", "analyst")
    assert not capacity.text_input[0].set_value("Grade average below 55").run().exception
    assert "Your rule" in [metric.label for metric in capacity.metric]
    for page_name in ("fairness", "factors", "overview"):
        assert render_page(page_name, "leadership").title


def test_method_shows_course_results_for_small_holdout(session, render_page):
    recipe = make_fast_recipe("course", learners=["logistic", "tree", "naive-bayes"])
    model = train_test_model(make_cohort_frame(200), recipe=recipe).model
    assert not model.card.evaluation.has_enough_samples
    add_model(session, "Course", model)
    analyst, leadership = (render_page("method", role) for role in ("analyst", "leadership"))
    analyst_headers, leadership_headers = (
        {header for table in app.dataframe for header in table.value} for app in (analyst, leadership)
    )
    assert {"Recall", "CPU seconds a fold", "McNemar p", "Tukey's HSD p", "Fold 3"} <= analyst_headers
    assert len(get_traces(analyst)) == 4 and not get_traces(leadership)
    assert "AUC" in leadership_headers and not {"Accuracy", "Recall", "McNemar p"} & leadership_headers
