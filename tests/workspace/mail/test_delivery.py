"""Each message is delivered once, or is reported."""

import smtplib
from concurrent.futures import ThreadPoolExecutor

import pytest
from mail_factories import advance_outbox_time, deliver_mail, enqueue_mail, list_states, list_statuses

from core.errors import InputError
from core.workflows.mail import delivery
from core.workspace.backups import restore_backup, write_backup
from core.workspace.repositories.mail.attempts import claim_message, mark_sending
from core.workspace.repositories.mail.outbox import cancel_messages, retry_messages

A, B, C = "a@example.edu", "b@example.edu", "c@example.edu"


class SimulatedCrash(BaseException):
    pass


def raise_crash(*_arguments):
    raise SimulatedCrash


def test_enqueue_is_idempotent_and_validates_messages(session):
    assert enqueue_mail(session, A) == 1
    assert enqueue_mail(session, A, f"{B}\r\nRCPT TO:<{C}>", f"{B}, {C}") == 2
    with pytest.raises(InputError, match="simulated"):
        enqueue_mail(session, B, student_key="simulated:1")
    with pytest.raises(InputError, match="Reply-To"):
        enqueue_mail(session, B, reply_to=f"{A}\nBcc: {C}")
    assert list_statuses(session) == ["pending", "failed", "failed"]


def test_retry_skips_invalid_recipient(session, smtp_server):
    enqueue_mail(session, f"{B}, {C}", A)
    retry_messages(session, [state.id for state in list_states(session)])
    deliver_mail(session)
    assert (list_statuses(session), smtp_server.recipients) == (["failed", "sent"], [A])


@pytest.mark.parametrize("command", ["RCPT", "DATA"])
def test_temporary_rejection_is_retried_and_permanent_one_is_not(session, smtp_server, command):
    enqueue_mail(session, A, B, C)
    smtp_server.replies[command] = ["451 Try later", "550 No such user"]
    report = deliver_mail(session)
    assert (report.sent_count, report.unsent_count) == (1, 2)
    assert deliver_mail(session).sent_count == 0
    advance_outbox_time(session, minutes=2)
    deliver_mail(session)
    assert (list_statuses(session), smtp_server.recipients) == (["sent", "failed", "sent"], [C, A])
    assert "550 No such user" in list_states(session)[1].error
    assert retry_messages(session, [state.id for state in list_states(session)]) == 1
    deliver_mail(session)
    assert smtp_server.recipients == [C, A, B]


def test_connection_limit_causes_reconnection(session, smtp_server):
    enqueue_mail(session, A, B)
    smtp_server.replies["MAIL"] = [None, "421 Too many messages"]
    assert deliver_mail(session).sent_count == 2


def test_session_error_backs_off_and_expires(session, smtp_server):
    enqueue_mail(session, A, B)
    smtp_server.replies["MAIL"] = ["451 Unavailable"] * 2
    for expected_count in (2, 2, 0):
        assert deliver_mail(session).unsent_count == expected_count
        advance_outbox_time(session, minutes=2)
    advance_outbox_time(session, days=3)
    deliver_mail(session)
    assert list_statuses(session) == ["failed", "failed"] and "451 Unavailable" in list_states(session)[1].error


def test_crash_before_data_is_retried(session, smtp_server, monkeypatch):
    enqueue_mail(session, A)
    with monkeypatch.context() as patch, pytest.raises(SimulatedCrash):
        patch.setattr(smtplib.SMTP, "rcpt", raise_crash)
        deliver_mail(session)
    advance_outbox_time(session, minutes=6)
    deliver_mail(session)
    assert (list_statuses(session), smtp_server.recipients) == (["sent"], [A])


def test_crash_after_data_is_unconfirmed_until_retry(session, smtp_server, monkeypatch):
    enqueue_mail(session, A, B)
    with monkeypatch.context() as patch, pytest.raises(SimulatedCrash):
        patch.setattr(delivery, "record_result", raise_crash)
        deliver_mail(session)
    deliver_mail(session, ignore_backoff=True)
    advance_outbox_time(session, minutes=6)
    deliver_mail(session)
    assert (list_statuses(session), smtp_server.recipients) == (["unconfirmed", "sent"], [A, B])
    retry_messages(session, [list_states(session)[0].id])
    deliver_mail(session)
    first_id, other_id, retry_id = (message["Message-ID"] for message in smtp_server.messages)
    assert first_id == retry_id != other_id


def test_disconnection_after_data_is_unconfirmed(session, smtp_server):
    enqueue_mail(session, A)
    smtp_server.drops_after_data = True
    deliver_mail(session)
    deliver_mail(session, ignore_backoff=True)
    assert (list_statuses(session), smtp_server.recipients) == (["unconfirmed"], [A])


def test_concurrent_senders_deliver_each_message_once(session, smtp_server):
    recipients = [f"s{index:02}@example.edu" for index in range(20)]
    enqueue_mail(session, *recipients)

    def run_sender(ignore_backoff):
        return deliver_mail(session.workspace.create_session(session.actor), ignore_backoff=ignore_backoff).sent_count

    with ThreadPoolExecutor() as executor:
        assert sum(executor.map(run_sender, [False, True, True])) == len(recipients)
    assert sorted(smtp_server.recipients) == recipients


def test_lost_claim_cannot_send(session):
    enqueue_mail(session, A, B)
    first_claim, second_claim = (claim_message(session, state.id) for state in list_states(session))
    assert claim_message(session, first_claim.id) is None
    newer_claim = claim_message(session, first_claim.id, ignore_backoff=True)
    cancel_messages(session, [second_claim.id])
    assert [mark_sending(session, claim) for claim in (first_claim, second_claim, newer_claim)] == [False, False, True]


def test_restored_backup_does_not_resend(session, smtp_server, tmp_path):
    enqueue_mail(session, A)
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)
    deliver_mail(session)
    restore_backup(session, tmp_path / "backup.zip", replace=True)
    enqueue_mail(session, B)
    deliver_mail(session, ignore_backoff=True)
    assert (list_statuses(session), smtp_server.recipients) == (["unconfirmed", "sent"], [A, B])
