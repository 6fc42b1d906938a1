"""The demo at its smallest size, built once by its jobs. Each test has a copy of the workspace."""

import shutil
import time
from datetime import date, timedelta

import pytest
from browser.page_driver import open_browser, run_server
from campaign_factories import publish_real_frame
from database_dump import dump_database
from playwright.sync_api import expect
from workspace_factories import get_weekly_queue, list_students, log_contact, make_current_frame

from core.errors import InputError
from core.jobs.requests import DemoRequest
from core.jobs.runner import start_job
from core.outreach.campaigns.results import ExperimentStatus
from core.workflows.demo.calendar import CURRENT_TERM, DemoCalendar
from core.workflows.demo.current_list import create_demo
from core.workflows.demo.removal import can_remove_demo, remove_demo
from core.workflows.demo.staff import INSTRUCTOR_COURSE, list_role_actors
from core.workflows.job_status import poll_jobs
from core.workflows.mail.digests import enqueue_referral_notices, enqueue_weekly_digests
from core.workflows.overview.current_lists import load_overview
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER, PermissionDeniedError
from core.workspace.repositories.accounts import Account, list_accounts, save_account
from core.workspace.repositories.alerts.instructors import load_roster
from core.workspace.repositories.campaigns.experiments import list_experiments
from core.workspace.repositories.models import list_models, load_card, load_model
from core.workspace.repositories.outcome_counts import load_band_outcomes
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import list_publications, withdraw_publication
from core.workspace.repositories.referrals.inbox import list_inbox
from core.workspace.repositories.risk_lists.holdout import read_shap_sample
from core.workspace.repositories.risk_lists.reader import count_by_group, list_risk_lists
from core.workspace.repositories.sign_in import Identity, authenticate_user

URL = "https://staycourse.example.edu"


@pytest.fixture(scope="module")
def demo_home(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("demo"), "")
    session = workspace.create_session(LOCAL_USER)
    start_job(session, "Demo", DemoRequest(enrolled_count=1000))
    while any(job.status == "running" for job in poll_jobs(session)):
        time.sleep(0.2)
    assert not poll_jobs(session)
    workspace.close()
    return workspace.home


@pytest.fixture
def database(demo_home, home):
    shutil.copytree(demo_home, home)


def test_demo_job_trains_scores_and_starts_analyses(session):
    (model,) = list_models(session)
    card = load_card(session, model.id)
    *scored_lists, holdout_list = list_risk_lists(session)
    assert model.simulated and holdout_list.is_holdout and model.fit_seconds > 0
    assert all(item.simulated and item.is_published for item in scored_lists)
    assert 0.6 < card.evaluation.stack.scores.auc.value < 0.86
    assert 900 < count_by_group(session, list_publications(session)[0].list_id)["students"].sum() < 1100
    shap_sample = read_shap_sample(session, holdout_list.id, card)
    assert shap_sample.class_contributions.shape == (card.evaluation.test_rows, len(card.feature_columns), 2)
    assert card.evaluation.analyses.rfe and card.evaluation.analyses.time_backtest
    assert load_model(session, model.id).card == card


def test_demo_has_history_and_fills_overview(session):
    current, _, year_old, _ = publications = list_publications(session)
    assert current.is_current and [item.as_of for item in publications] == sorted(
        (item.as_of for item in publications), reverse=True
    )
    assert sum(band.labelled_count for band in load_band_outcomes(session)[year_old.id]) == year_old.student_count
    (experiment,) = list_experiments(session)
    assert (experiment.result.status, experiment.started_on) == (ExperimentStatus.ESTIMATED, year_old.as_of)
    overview = load_overview(session)
    assert overview.is_simulated and not overview.notices
    assert [panel.question for panel in overview.panels if not panel.value] == []
    rows = dump_database(session)
    assert all(rows[name] for name in ("alerts", "entries", "referrals", "referral_replies", "record_chunks"))


def test_role_actors_see_their_own_scope(session):
    advisor, instructor, office, dean = map(session.workspace.create_session, list_role_actors(session).values())
    assert {student.advisor for student in list_students(advisor)} == {advisor.actor.full_name}
    assert 0 < get_weekly_queue(advisor).caseload_size < get_weekly_queue(session).caseload_size
    assert load_roster(instructor, INSTRUCTOR_COURSE).list_alerts()
    referrals = list_inbox(office, is_open=False)
    assert {referral.office for referral in referrals} == {office.actor.full_name}
    assert all(referral.sent_at_utc.date() < date.today() for referral in referrals)
    assert load_overview(dean).is_suppressed
    with pytest.raises(PermissionDeniedError):
        remove_demo(dean)


def test_simulated_accounts_cannot_sign_in_or_cause_mail(session):
    email = list_role_actors(session)["advisor"].name
    with pytest.raises(PermissionDeniedError, match="simulated"):
        authenticate_user(session.workspace, Identity(email.upper(), "", "provider", "sub 1"), [email])
    save_account(session, Account("office@example.edu", roles=["office"], offices=load_playbook(session).offices))
    assert enqueue_weekly_digests(session, URL, date.today()) == enqueue_referral_notices(session, URL) == 0


def test_real_list_deletes_simulated_accounts_and_survives_removal(session):
    save_account(session, Account("ana@example.edu", roles=["advisor"]))
    publish_real_frame(session, make_current_frame())
    assert [account.email for account in list_accounts(session)] == ["ana@example.edu"]
    assert list_role_actors(session) == {}
    log_contact(session, list_students(session)[0], "A real note", referral="Financial Aid")
    real_students, rows_before = list_students(session), dump_database(session)
    remove_demo(session)
    rows = dump_database(session)
    assert not can_remove_demo(session) and list_students(session) == real_students
    for name in ("accounts", "cohorts", "models", "risk_lists", "publications", "entries", "referrals"):
        assert rows[name] == rows_before[name][-1:], name
    assert len(rows["students"]) == len(make_current_frame())


def test_remove_demo_leaves_only_logs(session):
    assert can_remove_demo(session)
    remove_demo(session)
    assert {name for name, rows in dump_database(session).items() if rows} == {"audit_log", "jobs"}


def test_demo_does_not_replace_real_list_or_add_staff(session):
    remove_demo(session)
    publish_real_frame(session, make_current_frame())
    publications = list_publications(session)
    pending_demo = create_demo(session, 1000, date.today(), lambda *_: None)
    assert pending_demo.save(session).publication_id is None
    assert list_publications(session) == publications
    withdraw_publication(session, publications[0].id)
    assert pending_demo.save(session).publication_id is None
    assert list_publications(session)[0].simulated and list_accounts(session) == []


def test_calendar_lists_follow_their_terms_on_every_day():
    for today in (date(2027, 1, 1) + timedelta(days=days) for days in range(366)):
        calendar = DemoCalendar(today)
        for term in (CURRENT_TERM - 1, CURRENT_TERM):
            assert calendar.get_list_date(term - 1) < calendar.get_end_date(term) < calendar.get_list_date(term) < today


@pytest.mark.parametrize("text", ["many", "12"])
def test_demo_request_rejects_invalid_student_count(text, monkeypatch):
    monkeypatch.setenv("STAYCOURSE_DEMO_STUDENTS", text)
    with pytest.raises(InputError, match="STAYCOURSE_DEMO_STUDENTS"):
        DemoRequest.from_environment()


def test_role_switch_persists_across_pages_and_demo_is_removable(session, home, chromium):
    with run_server(home) as base_url, open_browser(base_url) as driver:
        menu, switch = driver.page.locator(".st-key-menu"), driver.page.get_by_role("combobox", name="View the demo as")
        driver.open_path("cohorts")
        driver.expect_text("Remove the demo")
        switch.click()
        driver.page.get_by_role("option", name="An advisor").click()
        driver.expect_text("From a caseload of")
        menu.get_by_role("link", name="Outreach").click()
        expect(driver.page).to_have_title("Contact log")
        driver.wait_until_idle()
        expect(menu.get_by_role("link")).to_have_count(3)
        driver.open_path("cohorts")
        driver.expect_text("Remove the demo")
        driver.page.get_by_test_id("stPopoverButton").filter(has_text="Remove the demo").click()
        driver.click_button("Remove for good")
        driver.expect_text("See it working")
        expect(switch).to_have_count(0)
    assert list_models(session) == []
