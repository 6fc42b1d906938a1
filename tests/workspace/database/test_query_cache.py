from workspace_factories import (
    ANA,
    create_accounts,
    get_weekly_queue,
    list_students,
    log_contact,
    publish_frame,
    sign_in_as,
)

from core.scoring.bands import Capacity
from core.workflows.publishing.preview import preview_publication
from core.workspace.database import query_cache
from core.workspace.repositories.outreach_statistics import compute_outreach_statistics
from core.workspace.repositories.publications import withdraw_publication
from core.workspace.repositories.risk_lists.capacity import set_capacity
from core.workspace.repositories.risk_lists.reader import count_by_group, get_list, get_visible_counts
from core.workspace.repositories.students.erasure import erase_student
from core.workspace.repositories.weekly_queue import count_unassigned_high


def test_cache_is_invalidated_across_processes(session, monkeypatch):
    monkeypatch.setattr(query_cache._get_cache_slot, "cache_clear", lambda: None)
    publication = publish_frame(session)
    list_id, high_count = publication.list_id, publication.band_counts["High"]
    first, second = list_students(session)[:2]
    assert count_by_group(session, list_id) is count_by_group(session, list_id)
    assert (compute_outreach_statistics(session).reached_count, count_unassigned_high(session, list_id)) == (
        0,
        high_count,
    )
    assert (
        len(preview_publication(session, list_id).unmatched_advisors) == 3
        and get_weekly_queue(session).caseload_size == 300
    )

    log_contact(session, first)
    create_accounts(session)
    assert (
        compute_outreach_statistics(session).reached_count == 1 and count_unassigned_high(session, list_id) < high_count
    )
    assert preview_publication(session, list_id).unmatched_advisors == ["Cy C."]

    erase_student(session, second.student_id)
    assert count_by_group(session, list_id)["students"].sum() == get_weekly_queue(session).caseload_size == 299
    assert get_visible_counts(session, list_id).high_count == high_count - 1

    withdraw_publication(session, publication.id)
    set_capacity(session, get_list(session, list_id).model_id, Capacity(high=7, medium=7, list_size=299))
    assert get_visible_counts(session, list_id).high_count == 7


def test_cache_is_not_shared_with_advisor(session):
    create_accounts(session)
    list_id, ana = (
        publish_frame(session).list_id,
        sign_in_as(session, ANA),
    )
    for actor_session, expected_count in ((session, 300), (ana, 120), (session, 300)):
        assert (
            get_visible_counts(actor_session, list_id).student_count
            == get_weekly_queue(actor_session).caseload_size
            == expected_count
        )


def test_weekly_queue_counts_every_flagged_student(session):
    band_counts = publish_frame(session).band_counts
    log_contact(session, list_students(session)[3])
    week, extended_week = (
        get_weekly_queue(session),
        get_weekly_queue(session, extra_capacity=500),
    )
    assert len(week.rows) + week.waiting_count + week.deferred_count == band_counts["High"] + band_counts["Medium"]
    assert week.rows == extended_week.rows[:19] and extended_week.waiting_count == 0
