"""Caseload assignment and row-level access. test_permissions.py checks each function against each role."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest
from workspace_factories import (
    ADMIN,
    ANA,
    ANALYST,
    BEN,
    DEAN,
    create_accounts,
    get_simulated_training,
    get_weekly_queue,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import get_default_playbook
from core.workflows.administration.audited_exports import export_contact_log, export_risk_list
from core.workflows.advising.student_profile import export_printable_record, load_student_profile
from core.workflows.job_status import poll_jobs
from core.workspace.permissions import PermissionDeniedError
from core.workspace.repositories.accounts import (
    Account,
    list_accounts,
    remove_account,
    save_account,
)
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.contact_log import list_entries, list_student_entries, log_entry
from core.workspace.repositories.models import add_model, delete_model
from core.workspace.repositories.publications import get_caseload_names, withdraw_publication
from core.workspace.repositories.risk_lists.reader import (
    StudentFilter,
    count_students,
    find_students,
    get_list,
    get_visible_counts,
)
from core.workspace.repositories.row_access import CaseloadFilter
from core.workspace.repositories.sign_in import Identity, authenticate_user
from core.workspace.repositories.weekly_queue import count_unassigned_high


@pytest.fixture
def list_id(session):
    create_accounts(session)
    return publish_frame(session).list_id


def get_first_names(students):
    return {student.name.split()[0] for student in students}


def test_advisor_reads_only_caseload(session, list_id):
    ana, ben = sign_in_as(session, ANA), sign_in_as(session, BEN)
    other_student = list_students(ben)[0]
    log_contact(ben, other_student, "Private to Ben")
    log_contact(ana, list_students(ana)[0], "Ana's own")

    assert get_first_names(list_students(ana)) == {"Anapupil"} and get_visible_counts(ana, list_id).student_count == 120
    assert get_first_names(queue_row.student for queue_row in get_weekly_queue(ana).rows) == {"Anapupil"}
    for student_filter in (
        StudentFilter(other_student.name),
        StudentFilter(other_student.student_id),
        StudentFilter(caseload_filter=CaseloadFilter(ben.actor.account_id)),
    ):
        assert find_students(ana, list_id, student_filter) == [] and count_students(ana, list_id, student_filter) == 0
    for caseload_filter in (
        CaseloadFilter(ben.actor.account_id),
        CaseloadFilter(advisor="Ben B."),
        CaseloadFilter(unassigned=True),
    ):
        assert get_weekly_queue(ana, caseload_filter=caseload_filter).rows == []
    exported_bytes = export_risk_list(
        ana, list_id, StudentFilter(), get_default_playbook(), ".csv"
    ) + export_contact_log(ana, ".csv")
    assert b"Ana's own" in exported_bytes and b"Ben" not in exported_bytes
    assert [history.entry.note for history in list_entries(ana)] == ["Ana's own"]
    for attempt in (
        lambda: load_student_profile(ana, list_id, other_student.row),
        lambda: load_student_profile(ana, list_id, 99_999),
        lambda: export_printable_record(ana, list_id, other_student.row),
        lambda: list_student_entries(ana, other_student.student_key),
        lambda: log_contact(ana, other_student),
    ):
        with pytest.raises(PermissionDeniedError, match="not on a list that you can see"):
            attempt()


def test_log_entry_rejects_amendment_through_other_student(session, list_id):
    ana, ben = sign_in_as(session, ANA), sign_in_as(session, BEN)
    log_contact(ben, list_students(ben)[0], "Private to Ben")
    with pytest.raises(PermissionDeniedError):
        entry = ContactEntry("contact", date.today(), "Email", "Reached")
        log_entry(ana, list_students(ana)[0].student_key, entry, "token", list_entries(ben)[0].id)


def test_warnings_require_view_students(session):
    create_accounts(session)
    frame = make_current_frame()
    list_id = publish_frame(session, pd.concat([frame, frame.iloc[:1]])).list_id
    assert frame["student_id"][0] in str(get_list(sign_in_as(session, ANALYST), list_id).warnings)
    for email in (BEN, DEAN):
        assert get_list(sign_in_as(session, email), list_id).warnings == []
        assert poll_jobs(sign_in_as(session, email)) == []


def test_reassignment_moves_student_and_entries(session, list_id):
    ana, ben = sign_in_as(session, ANA), sign_in_as(session, BEN)
    student = list_students(ana)[0]
    log_contact(ana, student, "For whoever is next")
    frame = make_current_frame()
    frame.loc[student.row, "advisor"] = "  ben  b. "
    publication = publish_frame(session, frame)

    assert load_student_profile(ben, list_id, student.row).log[0].entry.note == "For whoever is next"
    assert list_entries(ana) == [] and find_students(ana, list_id, StudentFilter(student.name)) == []
    with pytest.raises(PermissionDeniedError):
        load_student_profile(ana, list_id, student.row)
    withdraw_publication(session, publication.id)
    assert find_students(ana, publication.list_id, StudentFilter()) == [] and len(list_entries(ana)) == 1


def test_programme_assignment_covers_only_unassigned_students(session, list_id):
    high_students = list_students(session, bands=("High",), search="Cypupil")
    assert count_unassigned_high(session, list_id) == len(high_students) > 0
    assert get_caseload_names(session, list_id).unmatched == ["Cy C."]
    save_account(session, Account("di@example.edu", roles=["advisor"], programmes=[high_students[0].programme.upper()]))
    caseload = list_students(sign_in_as(session, "di@example.edu"))
    assert caseload == list_students(session, search="Cypupil", programmes=(high_students[0].programme,))
    assert count_unassigned_high(session, list_id) == sum(
        student.programme != high_students[0].programme for student in high_students
    )


def test_address_in_advisor_column_needs_no_assignment(session):
    save_account(session, Account("Di@Example.edu", roles=["advisor"]))
    frame = make_current_frame()
    frame.loc[:9, "advisor"] = "DI@example.edu"
    frame.loc[10:19, "advisor"] = ""
    publish_frame(session, frame)
    assert len(list_students(sign_in_as(session, "di@example.edu"))) == 10


def test_authenticate_user_requires_matching_account(session, list_id):
    def authenticate(email, subject, provider="provider"):
        return authenticate_user(session.workspace, Identity(email, "", provider, subject), [ADMIN])

    with pytest.raises(PermissionDeniedError, match="no account"):
        authenticate("stranger@example.edu", "s")
    assert authenticate(ANA.upper(), "ana").name == ANA
    with pytest.raises(PermissionDeniedError, match="Someone else first signed in"):
        authenticate(ANA, "an impostor")
    assert authenticate(ANA, "ana at the new provider", "new provider").name == ANA
    assert set(read_audit_log(session, actions=("refused",))["who"]) == {ANA, "stranger@example.edu"}

    admin, ben = sign_in_as(session, ADMIN), sign_in_as(session, BEN)
    admin_account = next(account for account in list_accounts(admin) if account.email == ADMIN)
    for lock_out in (
        lambda: remove_account(admin, admin_account.id),
        lambda: save_account(admin, replace(admin_account, roles=["advisor"])),
    ):
        with pytest.raises(InputError, match="another administrator"):
            lock_out()
    remove_account(admin, ben.actor.account_id)
    assert list_students(ben) == []
    with pytest.raises(PermissionDeniedError):
        sign_in_as(session, BEN)


def test_add_and_delete_model_are_audited(session):
    create_accounts(session)
    analyst = sign_in_as(session, ANALYST)
    model_id = add_model(analyst, "Loaded from a file", get_simulated_training().model)
    for _ in range(2):
        delete_model(analyst, model_id)
    events = read_audit_log(session, actor_name=ANALYST)[["action", "what"]].to_numpy().tolist()
    assert events == [["deleted", f"Model {model_id}"], ["added", f"Model {model_id}"]]
