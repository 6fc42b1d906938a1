"""On PostgreSQL, storing a list does not block advisors, and their entries are neither lost nor duplicated."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import date

import pytest
from sqlalchemy import func, select
from workspace_factories import (
    ANA,
    create_accounts,
    get_weekly_queue,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.contact_log import ContactEntry
from core.workspace.database.schema import entries
from core.workspace.permissions import LOCAL_USER, Permission
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.contact_log import count_entries, list_entries, log_entry
from core.workspace.repositories.outreach_statistics import compute_outreach_statistics
from core.workspace.repositories.risk_lists.reader import list_risk_lists
from core.workspace.repositories.risk_lists.student_detail import load_student_view

pytestmark = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def advisor_session(session):
    create_accounts(session)
    publish_frame(session, age_days=7)
    advisor_session = sign_in_as(session, ANA)
    log_contact(advisor_session, list_students(advisor_session)[5], "Earlier")
    return advisor_session


@contextmanager
def hold_publication_open(session, *, fails=False):
    """Write a second list, and commit it only when the block ends. The timeouts keep a failure from hanging."""
    written_event, finish_event = threading.Event(), threading.Event()

    def publish():
        other_session = session.workspace.create_session(LOCAL_USER)
        with suppress(InputError), other_session.transaction(Permission.EDIT_DATA):
            publish_frame(other_session, make_current_frame().iloc[1:])
            written_event.set()
            assert finish_event.wait(20), "the advisor waited for the list"
            if fails:
                raise InputError("Refused at the last step.")

    with ThreadPoolExecutor() as pool:
        publisher = pool.submit(publish)
        assert written_event.wait(60)
        try:
            yield
        finally:
            finish_event.set()
        publisher.result()


def list_notes(session):
    return [[version.entry.note for version in history.revisions] for history in list_entries(session)]


@pytest.mark.parametrize("fails", [False, True])
def test_open_publication_does_not_block_advisor(session, advisor_session, fails):
    student = list_students(advisor_session)[0]
    with hold_publication_open(session, fails=fails):
        assert load_student_view(sign_in_as(session, ANA), 1, student.row).detail.stored_list.id == 1
        entry = ContactEntry("contact", date.today(), "Email", "Reached", note="First")
        for _click in range(2):
            log_entry(advisor_session, student.student_key, entry, "token")
        amendment = ContactEntry("contact", date.today(), "Email", "Reached", note="Second")
        log_entry(
            advisor_session, student.student_key, amendment, "another", amends=list_entries(advisor_session)[0].id
        )
        assert (
            get_weekly_queue(advisor_session).contacted_count >= 1
            and count_entries(advisor_session).contact_count == 2
            and compute_outreach_statistics(session).reached_count >= 1
        )
        assert len(list_risk_lists(session)) == 1
        histories, events = list_entries(advisor_session), read_audit_log(session, actor_name=ANA)
    assert (
        list_notes(advisor_session) == [["First", "Second"], ["Earlier"]] and list_entries(advisor_session) == histories
    )
    assert read_audit_log(session, actor_name=ANA).equals(events) and "One student" in set(events["what"])
    assert len(list_risk_lists(session)) == 2 - fails
    with session.workspace.engine.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(entries)) == 3
