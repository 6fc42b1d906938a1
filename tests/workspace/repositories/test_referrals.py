import json
import uuid
from dataclasses import asdict, replace
from datetime import date

import pytest
from database_dump import dump_database
from workspace_factories import (
    ANA,
    BEN,
    DEAN,
    create_accounts,
    get_past_date,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.contact_log import ContactEntry
from core.outreach.referrals import ReferralStatus, split_offices
from core.workspace.backups import restore_backup, write_backup
from core.workspace.permissions import Permission, PermissionDeniedError
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.contact_log import list_student_entries, log_entry
from core.workspace.repositories.referrals.advisors import (
    close_referral,
    list_referral_updates,
    list_student_referrals,
    mark_replies_read,
    postpone_referral,
)
from core.workspace.repositories.referrals.inbox import InboxCounts, add_reply, count_inbox, list_inbox
from core.workspace.repositories.referrals.statistics import (
    ReferralStatistics,
    compute_referral_statistics,
    select_new_referrals,
)
from core.workspace.repositories.row_access import CaseloadFilter
from core.workspace.repositories.students.erasure import erase_student, export_student

AID, REGISTRAR = "aid@example.edu", "registrar@example.edu"
STUDENT_COUNT = 30
ENTRY = ContactEntry(
    "contact", date.today(), "Email", "Reached", "Financial Aid", "Private note", referral_message="Needs a grant"
)


class Campus:
    """Two advisors and two offices, and one of Ana's students."""

    def __init__(self, session):
        create_accounts(session)
        for email, office in ((AID, "Financial Aid"), (REGISTRAR, "Registrar")):
            save_account(session, Account(email, roles=["office"], offices=[office]))
        publish_frame(session, make_current_frame().iloc[:STUDENT_COUNT])
        self.ana, self.ben, self.aid, self.registrar = (
            sign_in_as(session, name) for name in (ANA, BEN, AID, REGISTRAR)
        )
        self.student = list_students(self.ana)[0]

    def refer(self, token="token", **changes):
        log_entry(self.ana, self.student.student_key, replace(ENTRY, **changes), token)
        return self.list_referrals()[-1]

    def amend(self, **changes):
        (history,) = list_student_entries(self.ana, self.student.student_key)
        log_entry(self.ana, self.student.student_key, replace(history.entry, **changes), uuid.uuid4().hex, history.id)
        return self.list_referrals()

    def list_referrals(self):
        return list_student_referrals(self.ana, self.student.student_key)


@pytest.fixture
def campus(session):
    return Campus(session)


def count_updates(session, days_ahead=0, **options):
    return list_referral_updates(session, get_past_date(-days_ahead), **options)[1]


def test_referral_reaches_only_its_office_and_reply_only_its_advisor(session, campus):
    referral = campus.refer()
    assert campus.refer() == referral and list_inbox(campus.aid) == [referral] == list_inbox(session)
    assert (referral.message, referral.student_contact) == ("Needs a grant", campus.student.contact)
    assert referral.due_date == get_past_date(-7) and "Private note" not in str(asdict(referral))
    assert list_inbox(campus.registrar) == [] == list_inbox(campus.registrar, office="Financial Aid")
    assert count_inbox(campus.registrar, date.today()) == [InboxCounts("Registrar")]
    with pytest.raises(PermissionDeniedError):
        add_reply(campus.registrar, referral.id, ReferralStatus.DONE, "Not ours")
    with pytest.raises(InputError, match="Say why"):
        add_reply(campus.aid, referral.id, ReferralStatus.DECLINED, " ")

    add_reply(campus.aid, referral.id, ReferralStatus.IN_PROGRESS, "")
    assert count_updates(campus.ana) == 0
    for _ in range(2):
        add_reply(campus.aid, referral.id, ReferralStatus.IN_PROGRESS, "Booked")
    (displayed,), _ = list_referral_updates(campus.ana, date.today())
    assert [reply.text for reply in displayed.replies] == ["", "Booked"] and count_updates(campus.ben) == 0
    for advisor, expected_count in ((campus.ana, 1), (campus.ben, 0)):
        assert count_updates(session, caseload_filter=CaseloadFilter(advisor.actor.account_id)) == expected_count
    add_reply(campus.aid, referral.id, ReferralStatus.DONE, "Paid")
    mark_replies_read(campus.ana, referral.id, displayed.replies[-1].id)
    (displayed,), _ = list_referral_updates(campus.ana, date.today())
    mark_replies_read(campus.ana, referral.id, displayed.replies[-1].id)
    assert count_updates(campus.ana, days_ahead=30) == 0
    assert count_inbox(campus.aid, get_past_date(-30)) == [InboxCounts("Financial Aid", closed_count=1)]
    assert "Reply to a referral: Done" in set(read_audit_log(session, actor_name=AID)["what"])


def test_overdue_referral_follows_student_until_postponed_or_closed(session, campus):
    referral = campus.refer(referral="Chaplaincy", referral_due_date=get_past_date(-2))
    assert not referral.has_recipient and [count_updates(campus.ana, days) for days in (2, 3)] == [0, 1]
    postpone_referral(campus.ana, referral.id, get_past_date(-3))
    campus.amend(note="Corrected")
    assert [count_updates(campus.ana, days) for days in (10, 11)] == [0, 1]
    frame = make_current_frame().iloc[:STUDENT_COUNT]
    is_referred = frame["student_id"] == campus.student.student_id
    publish_frame(session, frame[~is_referred])
    assert (count_updates(campus.ana, 11), count_updates(campus.ben, 11)) == (1, 0)
    publish_frame(session, frame.assign(advisor=frame["advisor"].mask(is_referred, "Ben B.")))
    assert (count_updates(campus.ana, 11), count_updates(campus.ben, 11)) == (0, 1)
    with pytest.raises(PermissionDeniedError):
        close_referral(campus.ana, referral.id)
    close_referral(campus.ben, referral.id)
    assert count_updates(campus.ben, 11) == 0


def test_amendment_updates_withdraws_and_resends_referral(campus):
    referral = campus.refer()
    assert campus.amend(note="Corrected") == [referral]
    (amended,) = campus.amend(referral_message="Needs a loan", referral_due_date=get_past_date(-3))
    assert (amended.id, amended.message, amended.due_date) == (referral.id, "Needs a loan", get_past_date(-3))

    campus.amend(referral="registrar")
    (withdrawn,), (moved,) = list_inbox(campus.aid, is_open=False), list_inbox(campus.registrar)
    assert (withdrawn.status, withdrawn.message, withdrawn.student_contact) == (ReferralStatus.WITHDRAWN, "", "")
    with pytest.raises(InputError, match="withdrawn"):
        add_reply(campus.aid, referral.id, ReferralStatus.DONE, "Too late")
    campus.amend(is_retracted=True)
    assert list_inbox(campus.registrar) == []
    campus.amend(is_retracted=False)
    assert [item.id for item in list_inbox(campus.registrar)] == [moved.id] and list_inbox(campus.aid) == []

    add_reply(campus.registrar, moved.id, ReferralStatus.DONE, "Transcript sent")
    for changes in ({"note": "Again"}, {"is_retracted": True}, {"is_retracted": False}):
        assert campus.amend(**changes)[-1].status is ReferralStatus.DONE
    assert campus.amend(referral_message="One more copy")[-1].status is ReferralStatus.NEW


def test_invalid_referral_stores_no_contact(campus):
    for changes, message in (
        ({"referral": " ; "}, "Choose an office"),
        ({"referral_due_date": get_past_date(1)}, "Due by"),
        ({"referral_due_date": get_past_date(-181)}, "Due by"),
        ({"referral_message": "x" * 10_001}, "at most 10,000"),
    ):
        with pytest.raises(InputError, match=message):
            campus.refer(**changes)
    assert list_student_entries(campus.ana, campus.student.student_key) == []


def test_statistics_omit_withdrawn_referrals_and_small_groups(session, campus):
    dean, today = sign_in_as(session, DEAN), date.today()
    campus.refer()
    campus.amend(referral="Registrar; Library")
    assert compute_referral_statistics(dean, today, today) is None
    for student in list_students(campus.ben)[:9]:
        log_contact(campus.ben, student, referral="Financial Aid")
    add_reply(campus.aid, list_inbox(campus.aid)[0].id, ReferralStatus.DONE, "")
    assert compute_referral_statistics(dean, get_past_date(1), get_past_date(-8)) == ReferralStatistics(
        10, 11, 1, 1, 10, 1, 1
    )
    assert compute_referral_statistics(dean, get_past_date(-2), today).referral_count == 0
    with session.transaction(Permission.ADMINISTER) as connection:
        counts = {key: new.count for key, new in select_new_referrals(connection).items()}
    assert counts == {"financial aid": 8, "library": 1, "registrar": 1}


def test_referral_is_restored_exported_and_erased(session, campus, tmp_path):
    add_reply(campus.aid, campus.refer().id, ReferralStatus.DONE, "Grant paid")
    expected_referrals = campus.list_referrals()
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)
    restore_backup(session, tmp_path / "backup.zip", replace=True)
    assert campus.list_referrals() == expected_referrals
    (exported,) = json.loads(export_student(session, campus.student.student_id))["referrals"]
    assert (exported["message"], exported["replies"][0]["text"]) == ("Needs a grant", "Grant paid")
    erase_student(session, campus.student.student_id)
    tables = dump_database(session)
    assert not (tables["referrals"] or tables["referral_replies"] or tables["entries"])


def test_erasure_removes_mention_from_another_students_referral(session, campus):
    sibling = list_students(campus.ben)[0]
    referral = campus.refer(referral_message=f"Sibling of {sibling.name}")
    add_reply(campus.aid, referral.id, ReferralStatus.DONE, f"Paid, as for {sibling.student_id}")
    erase_student(session, sibling.student_id)
    (referral,) = campus.amend(note="Corrected")
    assert (referral.message, referral.status) == ("Sibling of an erased student", ReferralStatus.DONE)
    assert referral.replies[0].text == "Paid, as for an erased student"


def test_split_offices_keeps_known_name_with_separator():
    assert split_offices("Fees; Aid; Library ;", ["Fees; Aid", "Registrar"]) == ["Fees; Aid", "Library"]
