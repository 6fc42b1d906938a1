"""A risk list follows its cohort's layout and the band rule."""

from datetime import date

import pytest
import workspace_factories
from factories import get_simulated_dataset, make_source_tables
from result_factories import change_advisor_column, change_layout, make_two_advisor_frame, run_scoring_job

from core.errors import InputError
from core.jobs.handlers import handle_request
from core.jobs.requests import ScoreRequest, TrainRequest
from core.outreach.playbook import get_default_playbook
from core.scoring.band_rule import BandRule
from core.scoring.bands import Capacity
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.publish import AlreadyPublishedError, publish_list
from core.workspace.repositories.cohorts import delete_cohort
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.publications import get_current_publication, list_publications, withdraw_publication
from core.workspace.repositories.risk_lists.capacity import set_capacity
from core.workspace.repositories.risk_lists.reader import (
    ListStatus,
    count_by_group,
    find_reusable_list,
    get_holdout_list,
    get_latest_list,
    get_list,
)


def count_high(session, list_id):
    return count_by_group(session, list_id).query("band == 'High'")["students"].sum()


def test_list_scored_before_layout_correction_is_never_reused_or_published(session):
    withdraw_publication(session, workspace_factories.publish_frame(session, make_two_advisor_frame()).id)
    draft_id = run_scoring_job(session)
    change_layout(session, lambda layout: layout.copy_with(name="Renamed"))
    assert find_reusable_list(session, 1, 1).id == draft_id

    change_advisor_column(session)
    assert find_reusable_list(session, 1, 1) is None
    for list_id in (1, draft_id):
        with pytest.raises(InputError, match=f"List {list_id} is out of date"):
            publish_list(session, list_id, date.today())
    assert get_current_publication(session) is None

    publish_list(session, run_scoring_job(session), date.today())
    assert {student.advisor for student in workspace_factories.list_students(session)} == {"Tess T."}


def test_layout_corrected_during_scoring_fails_the_job(session):
    workspace_factories.publish_frame(session, make_two_advisor_frame())
    save = handle_request(session, ScoreRequest(cohort_id=1, model_id=1), lambda *_: None)
    change_advisor_column(session)
    with pytest.raises(InputError, match="changed during scoring"):
        save()


def test_layout_corrected_during_training_marks_holdout_list_stale(session, monkeypatch):
    monkeypatch.setattr("core.jobs.handlers.start_job", lambda *_: None)
    CohortDraft.from_upload(make_source_tables(get_simulated_dataset().past.iloc[::4])).save(session, "Past")
    save = handle_request(session, TrainRequest(cohort_id=1), lambda *_: None)
    change_layout(session, lambda layout: layout.replace_column("term1_gpa", role="leak"))
    save()
    assert get_holdout_list(session, 1).is_stale


def test_correction_that_keeps_the_fingerprint_can_be_published_once(session):
    workspace_factories.publish_frame(session)
    change_layout(session, lambda layout: layout.replace_column("term1_gpa", label="First-term average"))
    assert publish_list(session, run_scoring_job(session), date.today()).publication == get_current_publication(session)
    with pytest.raises(AlreadyPublishedError):
        workspace_factories.publish_frame(session)
    with pytest.raises(AlreadyPublishedError):
        publish_list(session, run_scoring_job(session), date.today())


def test_neither_scheduler_nor_withdrawal_restores_a_stale_list(session):
    oldest = workspace_factories.publish_frame(session, workspace_factories.make_current_frame().iloc[1:])
    workspace_factories.publish_frame(session, make_two_advisor_frame())
    change_advisor_column(session, cohort_id=2)
    assert get_latest_list(session).id == oldest.list_id
    corrected = publish_list(session, run_scoring_job(session, cohort_id=2), date.today()).publication

    with pytest.raises(AlreadyPublishedError, match=f"as list {corrected.list_id}"):
        workspace_factories.publish_frame(session, make_two_advisor_frame())
    withdraw_publication(session, corrected.id)
    assert get_current_publication(session) == oldest
    statuses = [get_list(session, publication.list_id).status for publication in list_publications(session)]
    assert statuses == [ListStatus.WITHDRAWN, ListStatus.WITHDRAWN, ListStatus.CURRENT]


def test_deleting_the_current_list_does_not_restore_a_stale_list(session):
    workspace_factories.publish_frame(session, make_two_advisor_frame())
    workspace_factories.publish_frame(session, workspace_factories.make_current_frame().iloc[1:])
    change_advisor_column(session)
    delete_cohort(session, 2)
    assert get_current_publication(session) is None


def test_unpublished_list_has_the_bands_that_publishing_would_give(session):
    published = workspace_factories.publish_frame(session)
    earlier_id = run_scoring_job(session)
    save_playbook(session, get_default_playbook().copy_with(rule=BandRule(by="percent", high=10, medium=20)))
    assert count_high(session, earlier_id) == count_high(session, run_scoring_job(session)) == 30
    set_capacity(session, 1, Capacity(high=5, medium=5, list_size=300))
    assert count_high(session, earlier_id) == 30
    save_playbook(session, get_default_playbook())
    assert count_high(session, earlier_id) == 5
    assert count_high(session, published.list_id) == published.band_counts["High"] not in (5, 30)


def test_capacity_set_during_scoring_applies_to_the_new_list(session):
    workspace_factories.publish_frame(session)
    save = handle_request(session, ScoreRequest(cohort_id=1, model_id=1), lambda *_: None)
    set_capacity(session, 1, Capacity(high=5, medium=5, list_size=300))
    save()
    assert count_high(session, get_latest_list(session).id) == 5
