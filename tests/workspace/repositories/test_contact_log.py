import io
import random
import threading
from dataclasses import replace
from datetime import date

import pandas as pd
import pytest
import workspace_factories
from workspace_factories import ADMIN, ANA, SPECIAL_CHARACTERS, get_past_date, sign_in_as

from core.errors import InputError
from core.outreach.contact_log import ContactEntry
from core.outreach.weekly_queue import QueueCandidate, QueueSettings, RiskScore, build_queue
from core.scoring.bands import BANDS
from core.workflows.administration.audited_exports import export_audit_log, export_contact_log
from core.workflows.advising.student_profile import export_printable_record, load_student_profile
from core.workspace.permissions import PermissionDeniedError
from core.workspace.repositories.accounts import Account, list_accounts, save_account
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.contact_log import (
    AmendmentConflictError,
    count_entries,
    list_entries,
    list_student_entries,
    log_entry,
)

CONTACT = ContactEntry("contact", date.today(), "Phone", "Reached", note="First")


@pytest.fixture
def advisor_session(session):
    workspace_factories.create_accounts(session)
    workspace_factories.publish_frame(session)
    return sign_in_as(session, ANA)


def test_entry_stays_with_student_after_reordered_publication(session, advisor_session):
    student = workspace_factories.list_students(advisor_session)[3]
    second = workspace_factories.publish_frame(
        session,
        workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), range(10)).iloc[::-1],
    )
    workspace_factories.log_contact(advisor_session, student, "Theirs")
    profiles = [
        load_student_profile(advisor_session, second.list_id, listed_student.row)
        for listed_student in workspace_factories.list_students(advisor_session)[:25]
    ]
    assert [profile.student.name for profile in profiles if profile.log] == [student.name]


def test_concurrent_writers_lose_no_entries(session, advisor_session):
    student, barrier = workspace_factories.list_students(advisor_session)[0], threading.Barrier(6)

    def write_entries(number):
        writer = sign_in_as(session, (ANA, ADMIN)[number % 2])
        barrier.wait()
        for iteration in range(5):
            workspace_factories.log_contact(writer, student, f"{number}.{iteration}")

    threads = [threading.Thread(target=write_entries, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    notes = sorted(history.entry.note for history in list_student_entries(advisor_session, student.student_key))
    assert notes == [f"{number}.{iteration}" for number in range(6) for iteration in range(5)]


def test_amendment_keeps_revisions_and_repeated_token_is_idempotent(session, advisor_session):
    key = workspace_factories.list_students(advisor_session)[0].student_key
    for _ in range(2):
        log_entry(advisor_session, key, CONTACT, "one")
    (history,) = list_student_entries(advisor_session, key)
    assert workspace_factories.get_weekly_queue(advisor_session).contacted_count == 1
    save_account(session, Account("cover@example.edu", roles=["advisor"], advisors=["Ana A."]))
    with pytest.raises(PermissionDeniedError, match="Only its author"):
        log_entry(sign_in_as(session, "cover@example.edu"), key, CONTACT, "theirs", history.id)
    log_entry(advisor_session, key, replace(CONTACT, note="Second"), "two", history.id)
    log_entry(sign_in_as(session, ADMIN), key, replace(CONTACT, is_retracted=True), "three", history.id)

    (history,) = list_student_entries(advisor_session, key)
    assert [(revision.author, revision.entry.note) for revision in history.revisions] == [
        (ANA, "First"),
        (ANA, "Second"),
        (ADMIN, "First"),
    ]
    assert workspace_factories.get_weekly_queue(advisor_session).contacted_count == 0
    assert list(pd.read_csv(io.BytesIO(export_contact_log(advisor_session, ".csv")))["status"]) == [
        "struck out",
        "amended",
        "amended",
    ]


def test_paginated_log_and_weekly_queue_match_full_log(advisor_session):
    rng, students = random.Random(0), workspace_factories.list_students(advisor_session)[:8]
    for number in range(60):
        day, kind = (
            get_past_date(rng.randrange(30)),
            rng.choice(["contact", "contact", "contact", "snooze", "disagreement"]),
        )
        until = get_past_date(-rng.randrange(1, 9)) if kind == "snooze" or rng.random() < 0.3 else None
        entry = ContactEntry(
            kind, day, "Email", rng.choice(["Reached", "No reply yet"]), "", "Why", until, rng.choice(BANDS)
        )
        key = rng.choice(students).student_key
        log_entry(advisor_session, key, entry, f"new {number}")
        if rng.random() < 0.3:
            amended = replace(entry, day=get_past_date(rng.randrange(30)), is_retracted=rng.random() < 0.5)
            log_entry(
                advisor_session,
                key,
                amended,
                f"amended {number}",
                max(history.id for history in list_student_entries(advisor_session, key)),
            )
    full_log = list_entries(advisor_session)
    assert [
        history for offset in (0, 25, 50) for history in list_entries(advisor_session, (), offset, 25)
    ] == full_log and len(full_log) == 60
    assert list_entries(advisor_session, ["snooze"], 0, 99) == [
        history for history in full_log if history.entry.kind == "snooze"
    ]
    assert count_entries(advisor_session).contact_count == sum(
        history.entry.kind == "contact" and not history.entry.is_retracted for history in full_log
    )
    candidates = [
        QueueCandidate(
            student.student_key,
            RiskScore(student.risk, student.band),
            list_student_entries(advisor_session, student.student_key),
        )
        for student in workspace_factories.list_students(advisor_session)
    ]
    for days in (0, 5, 12):
        expected = build_queue(candidates, QueueSettings(), 20, get_past_date(-days)).items
        assert [
            (row.item.student_key, row.item.follow_up_due)
            for row in workspace_factories.get_weekly_queue(advisor_session, days).rows
        ] == [(item.student_key, item.follow_up_due) for item in expected]


def test_log_entry_rejects_invalid_entries_without_saving(advisor_session):
    key = workspace_factories.list_students(advisor_session)[0].student_key
    for entry in (
        replace(CONTACT, result=""),
        replace(CONTACT, day=get_past_date(-5)),
        replace(CONTACT, due_date=get_past_date(1)),
        replace(CONTACT, due_date=get_past_date(-181)),
        replace(CONTACT, day=get_past_date(4000)),
        replace(CONTACT, note="x" * 10_001),
        ContactEntry("snooze", date.today(), due_date=date.today()),
        ContactEntry("snooze", date.today(), due_date=get_past_date(-400)),
        ContactEntry("disagreement", date.today(), band="Low", note=" "),
    ):
        with pytest.raises(InputError):
            log_entry(advisor_session, key, entry, "token")
    assert list_entries(advisor_session) == []


def test_weekly_queue_uses_account_capacity(session, advisor_session):
    save_account(
        session, replace(next(account for account in list_accounts(session) if account.email == ANA), capacity=25)
    )
    assert [
        row.student for row in workspace_factories.get_weekly_queue(advisor_session).rows
    ] == workspace_factories.list_students(advisor_session)[:25]
    assert {row.student.band for row in workspace_factories.get_weekly_queue(advisor_session).rows} == {
        "High",
        "Medium",
    }


def test_exports_and_record_preserve_special_characters(session):
    frame = workspace_factories.make_current_frame().assign(name=SPECIAL_CHARACTERS)
    list_id = workspace_factories.publish_frame(session, frame).list_id
    student = workspace_factories.list_students(session, search='"q" =1+1')[0]
    workspace_factories.log_contact(session, student, f"{SPECIAL_CHARACTERS}\nñ 学\0")
    note = f"{SPECIAL_CHARACTERS}\nñ 学"

    workbook = pd.read_excel(io.BytesIO(export_contact_log(session, ".xlsx")), engine="calamine", dtype=object).iloc[0]
    assert (workbook["student_id"], workbook["name"], workbook["note"]) == (
        student.student_id,
        SPECIAL_CHARACTERS,
        note,
    )
    assert pd.read_csv(io.BytesIO(export_contact_log(session, ".csv")))["note"][0] == f"'{note}"
    record = export_printable_record(session, list_id, student.row).decode()
    assert "&lt;img src=x&gt;" in record and "<img" not in record and student.reasons[0] in record


def test_audit_log_records_actor_and_deduplicates_views(session, advisor_session):
    student = workspace_factories.list_students(advisor_session)[0]
    for _ in range(3):
        load_student_profile(advisor_session, 1, student.row)
    workspace_factories.log_contact(advisor_session, student, "A private note")
    export_printable_record(advisor_session, 1, student.row)
    events = read_audit_log(session, student_keys=[student.student_key])
    assert events[["who", "action"]].to_numpy().tolist() == [[ANA, "exported"], [ANA, "logged"], [ANA, "viewed"]]
    assert {"uploaded", "published", "changed"} <= set(read_audit_log(session, actor_name="LOCAL")["action"])
    assert "private note" not in read_audit_log(session).to_csv()


def test_log_entry_rejects_amendment_of_outdated_version(session, advisor_session):
    key = workspace_factories.list_students(advisor_session)[0].student_key
    log_entry(advisor_session, key, CONTACT, "new")
    entry_id, administrator = list_student_entries(advisor_session, key)[0].id, sign_in_as(session, ADMIN)
    for _ in range(2):
        log_entry(administrator, key, replace(CONTACT, note="Theirs"), "theirs", entry_id, expected_version_count=1)
    with pytest.raises(AmendmentConflictError):
        log_entry(advisor_session, key, replace(CONTACT, note="Mine"), "mine", entry_id, expected_version_count=1)
    log_entry(advisor_session, key, replace(CONTACT, note="Mine"), "mine", entry_id, expected_version_count=2)
    assert [version.entry.note for version in list_student_entries(advisor_session, key)[0].revisions] == [
        "First",
        "Theirs",
        "Mine",
    ]


def test_log_entry_keeps_edited_text_sent_with_same_token(advisor_session):
    key = workspace_factories.list_students(advisor_session)[0].student_key
    for note in ("First", "First", "Edited"):
        log_entry(advisor_session, key, replace(CONTACT, note=note), "token")
    assert [history.entry.note for history in list_student_entries(advisor_session, key)] == ["First", "Edited"]


def test_week_ends_after_extra_students_are_contacted(session, advisor_session):
    save_account(
        session, replace(next(account for account in list_accounts(session) if account.email == ANA), capacity=2)
    )
    for student in workspace_factories.list_students(advisor_session)[:9]:
        workspace_factories.log_contact(advisor_session, student)
    extra_capacity = workspace_factories.get_weekly_queue(advisor_session).compute_extra_capacity(5)
    queue = workspace_factories.get_weekly_queue(advisor_session, extra_capacity=extra_capacity).rows
    assert len(queue) == 5
    for row in queue:
        workspace_factories.log_contact(advisor_session, row.student)
    week = workspace_factories.get_weekly_queue(advisor_session, extra_capacity=extra_capacity)
    assert week.rows == [] and week.waiting_count > 0


def test_log_exports_apply_filters(session, advisor_session):
    first, second = workspace_factories.list_students(advisor_session)[:2]
    workspace_factories.log_contact(advisor_session, first)
    log_entry(
        advisor_session, second.student_key, ContactEntry("snooze", date.today(), due_date=get_past_date(-3)), "token"
    )
    assert list(pd.read_csv(io.BytesIO(export_contact_log(advisor_session, ".csv", kinds=["snooze"])))["kind"]) == [
        "snooze"
    ]
    for filters, line_count in (
        ({"actions": ("logged",)}, 2),
        ({"student_keys": [first.student_key]}, 1),
        ({"actor_name": "nobody"}, 0),
    ):
        assert len(pd.read_csv(io.BytesIO(export_audit_log(session, ".csv", **filters)))) == line_count


def test_search_ignores_apostrophes_and_commas(session):
    frame = workspace_factories.make_current_frame()
    frame.loc[:2, "name"] = ["Seán O'Brien", "Aoife O’Brien", "Tom Brien"]
    workspace_factories.publish_frame(session, frame)
    for search in ("o’brien", "O'Brien", "obrien", "o´brien"):
        assert {student.name for student in workspace_factories.list_students(session, search=search)} == {
            "Seán O'Brien",
            "Aoife O’Brien",
        }
    for search in ("O’Brien, Sean", "o'brien,seán"):
        assert [student.name for student in workspace_factories.list_students(session, search=search)] == [
            "Seán O'Brien"
        ]


def test_theme_other_matches_students_without_reasons(session):
    workspace_factories.publish_frame(session)
    expected = [
        student
        for student in workspace_factories.list_students(session)
        if not student.themes or "other" in student.themes
    ]
    assert expected and workspace_factories.list_students(session, themes=("other",)) == expected
