"""Clicks on a page that was rendered before another user changed the workspace."""

from pathlib import Path

import pytest
import streamlit as st
import workspace_factories
from factories import get_simulated_training, make_cohort_frame, make_source_tables
from streamlit.testing.v1 import AppTest

from core.dataset.layout_resolution.options import LayoutOptions
from core.jobs import runner
from core.workflows.datasets.draft import CohortDraft
from core.workspace.repositories.accounts import Account, list_accounts, remove_account, save_account
from core.workspace.repositories.cohorts import delete_cohort
from core.workspace.repositories.models import add_model, delete_model
from core.workspace.repositories.playbooks import load_playbook, save_playbook
from pages.components.common import jobs
from pages.components.evaluation import analysis_prompts


@pytest.fixture(autouse=True)
def job_requests(session, monkeypatch):
    """Record the job requests without starting the jobs."""
    requests = []
    for module in (runner, analysis_prompts, jobs):
        monkeypatch.setattr(module, "start_job", lambda _session, _title, request: requests.append(request))
    monkeypatch.setattr("pages.components.common.session._open_workspace", lambda _: session.workspace)
    # AppTest has no browser, so its cookies are mocks.
    monkeypatch.setattr(type(st.context), "cookies", {})
    # Page links need the navigation, which is not under test.
    monkeypatch.setattr(st, "page_link", lambda *_, **__: None)
    return requests


def render_page(name):
    return AppTest.from_file(Path(__file__).parents[2] / "pages" / f"{name}.py", default_timeout=120).run()


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def click_button(app, label):
    assert not find_widget(app.button, label).click().run().exception


def add_test_cohort(session, name):
    cohort = make_cohort_frame(200)
    cohort.loc[:20, "outcome"] = ""
    return CohortDraft.from_upload(make_source_tables(cohort), LayoutOptions(outcome="outcome", at_risk=["Left"])).save(
        session, name
    )


def add_test_model(session):
    return add_model(session, "A model", get_simulated_training().model)


COHORT_ACTIONS = [("train", "Train"), ("publish", "Score and review"), ("capacity", "Test the model")]


@pytest.mark.parametrize(("name", "button"), COHORT_ACTIONS)
def test_cohort_selection_survives_new_cohort_and_has_no_fallback(session, job_requests, name, button):
    add_test_model(session)
    selected_id, _ = add_test_cohort(session, "Chosen"), add_test_cohort(session, "Other")
    app = render_page(name)
    find_widget(app.selectbox, "Cohort").set_value(selected_id).run()
    add_test_cohort(session, "Newer")
    click_button(app, button)
    assert [request.cohort_id for request in job_requests] == [selected_id]
    delete_cohort(session, selected_id)
    click_button(app, button)
    assert len(job_requests) == 1


@pytest.mark.parametrize(("name", "button"), [("cohorts", "Score with model"), *COHORT_ACTIONS[1:]])
def test_job_does_not_start_with_model_added_after_render(session, job_requests, name, button):
    add_test_model(session)
    add_test_cohort(session, "Cohort")
    app = render_page(name)
    new_model_id = add_test_model(session)
    click_button(app, button)
    assert job_requests == []
    click_button(app, button)
    assert [request.model_id for request in job_requests] == [new_model_id]


def test_compare_selection_survives_added_and_deleted_models(session):
    first, second = add_test_model(session), add_test_model(session)
    app = render_page("compare")
    app.multiselect[0].set_value([first]).run()
    add_test_model(session)
    assert app.run().multiselect[0].value == [first]
    delete_model(session, second)
    assert app.run().multiselect[0].value == [first]


def test_change_button_opens_selected_account_or_none(session):
    workspace_factories.create_accounts(session)
    app = render_page("people")
    app.selectbox[0].set_value(workspace_factories.DEAN).run()
    save_account(session, Account("aaron@example.edu", roles=["advisor"]))
    click_button(app, "Change")
    assert find_widget(app.text_input, "Sign-in address").value == workspace_factories.DEAN
    remove_account(
        session, next(account.id for account in list_accounts(session) if account.email == workspace_factories.DEAN)
    )
    click_button(app, "Change")
    assert not app.text_input


def test_playbook_does_not_confirm_edits_replaced_by_concurrent_save(session):
    app, playbook = render_page("playbook"), load_playbook(session)
    find_widget(app.text_input, "Subject").set_value("Mine").run()
    save_playbook(session, playbook.copy_with(message_template=playbook.message_template.copy_with(subject="Theirs")))
    click_button(app, "Save")
    assert not app.success and "Someone else" in app.warning[0].value
    find_widget(app.text_input, "Subject").set_value("Mine").run()
    click_button(app, "Save")
    assert app.success and not app.warning and load_playbook(session).message_template.subject == "Mine"
