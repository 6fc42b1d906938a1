"""Digests, referral notices, the notify command, and a student's messages in export and erasure."""

import json
from datetime import date, timedelta

from mail_factories import enqueue_mail, list_states
from workspace_factories import (
    ANA,
    BEN,
    create_accounts,
    get_weekly_queue,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.workflows.mail.digests import enqueue_referral_notices, enqueue_weekly_digests
from core.workspace.backups import restore_backup, write_backup
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.students.erasure import erase_student, export_student

OFFICE, URL = "aid@example.edu", "https://staycourse.example.edu"


def test_notify_sends_each_notification_once_without_student_data(session, smtp_server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("STAYCOURSE_URL", URL)
    create_accounts(session)
    save_account(session, Account("idle@example.edu", roles=["advisor"]))
    save_account(session, Account(OFFICE, roles=["office"], offices=["Financial Aid"]))
    save_account(session, Account("tutors@example.edu", roles=["office"], offices=["Registrar"]))
    publish_frame(session)
    students = list_students(session)
    log_contact(session, students[0], referral="Financial Aid", referral_message="Private message")
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)

    assert cli("notify", "--json").json["sent"] == 3
    assert smtp_server.recipients == [ANA, BEN, OFFICE]
    ana_body, _, office_body = (message.get_content() for message in smtp_server.messages)
    expected_count = len(get_weekly_queue(sign_in_as(session, ANA)).rows)
    assert f"Students to contact this week: {expected_count}\r\n" in ana_body and f"{URL}/week" in ana_body
    assert "Financial Aid has 1 new referral." in office_body and f"{URL}/referrals" in office_body
    text = "".join(message["Subject"] + message.get_content() for message in smtp_server.messages)
    assert "Private" not in text and not any(student.name in text or student.student_id in text for student in students)

    assert cli("notify", "--json").json["queued"] == 0
    log_contact(session, students[1], referral="Financial Aid")
    assert cli("notify", "--json").json["sent"] == 1
    assert "2 new referrals" in smtp_server.messages[-1]["Subject"]

    restore_backup(session, tmp_path / "backup.zip", replace=True)
    assert cli("notify", "--json").json["queued"] == 0
    log_contact(session, students[2], referral="Financial Aid")
    assert enqueue_referral_notices(session, URL) == 1
    assert enqueue_weekly_digests(session, URL, date.today() + timedelta(7)) == 2


def test_notify_exit_code_reports_failure(session, smtp_server, cli, monkeypatch):
    enqueue_mail(session, ANA)
    smtp_server.replies["RCPT"] = ["451 Try later"]
    result = cli("notify")
    assert result.exit_code == 1 and "Pending: 1." in result.stdout and "451 Try later" in result.stderr
    assert cli("notify", "--json").json["sent"] == 1
    monkeypatch.delenv("STAYCOURSE_SMTP_URL")
    monkeypatch.delenv("STAYCOURSE_MAIL_FROM")
    result = cli("notify")
    assert result.exit_code == 2 and "E-mail is off" in result.stderr


def test_export_and_erasure_cover_messages(session):
    publish_frame(session, make_current_frame().iloc[:40])
    student = list_students(session)[0]
    # The factory's students are simulated, and the outbox accepts only real ones.
    enqueue_mail(session, "student@example.edu", body="Own message", student_key=f"id:{student.student_id}x")
    enqueue_mail(session, ANA, subject=f"Meet {student.name}")
    [message] = json.loads(export_student(session, f"{student.student_id}x"))["e_mail"]
    assert (message["recipient"], message["body"]) == ("student@example.edu", "Own message")
    erase_student(session, f"{student.student_id}x", student.student_id)
    assert [state.subject for state in list_states(session)] == ["Meet an erased student"]
