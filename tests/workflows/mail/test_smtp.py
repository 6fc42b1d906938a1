"""Settings, encryption, and the content of messages."""

import pytest
from mail_factories import deliver_mail, enqueue_mail, list_states, list_statuses
from smtp_server import PASSWORD, SENDER, use_smtp_server

from core.errors import InputError
from core.workflows.mail.settings import load_mail_settings, require_mail_settings


@pytest.mark.parametrize("scheme", ["smtp", "smtps", "smtp+insecure"])
def test_delivery_supports_each_scheme(session, tmp_path, monkeypatch, scheme):
    enqueue_mail(session, "a@example.edu", reply_to="ana@example.edu")
    with use_smtp_server(tmp_path, monkeypatch, scheme) as server:
        assert deliver_mail(session).sent_count == 1
    [message] = server.messages
    assert (message["From"], message["To"], message["Reply-To"]) == (SENDER, "a@example.edu", "ana@example.edu")
    assert PASSWORD not in repr(require_mail_settings())


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
@pytest.mark.parametrize("mismatch", ["authority", "host"])
def test_delivery_rejects_invalid_certificate(session, tmp_path, monkeypatch, scheme, mismatch):
    enqueue_mail(session, "a@example.edu")
    with use_smtp_server(tmp_path, monkeypatch, scheme, "other.test" if mismatch == "host" else "127.0.0.1") as server:
        if mismatch == "authority":
            monkeypatch.delenv("SSL_CERT_FILE")
        assert "certificate failed verification" in deliver_mail(session).error
    assert not server.envelopes and list_statuses(session) == ["pending"]


def test_delivery_never_falls_back_to_plain_text(session, tmp_path, monkeypatch):
    enqueue_mail(session, "a@example.edu")
    with use_smtp_server(tmp_path, monkeypatch, "smtp+insecure") as server:
        monkeypatch.setenv("STAYCOURSE_SMTP_URL", server.environment["STAYCOURSE_SMTP_URL"].replace("+insecure", ""))
        assert "STARTTLS" in deliver_mail(session).error
    assert not server.envelopes


def test_stored_errors_omit_password(session, tmp_path, monkeypatch):
    enqueue_mail(session, "a@example.edu", "b@example.edu")
    with use_smtp_server(tmp_path, monkeypatch) as server:
        server.replies["MAIL"] = [f"550 No relay for {PASSWORD}"]
        deliver_mail(session)
        assert {state.error for state in list_states(session)} == {"The mail server replied: 550 No relay for ***"}
        monkeypatch.setenv("STAYCOURSE_SMTP_URL", server.environment["STAYCOURSE_SMTP_URL"].replace(":p%", ":hunter%"))
        error = deliver_mail(session, ignore_backoff=True).error
    assert "rejected the user name or password" in error and "hunter" not in error
    assert list_statuses(session) == ["pending", "pending"]


@pytest.mark.parametrize(
    "url",
    [
        "http://user:hunter2@host",
        "smtp://user:hunter2/x@host",
        "smtp://user:12#hunter2@host",
        "smtp://user:hunter2@host:port",
        "smtp://user:hunter2@",
        "smtp://user:hunter2@[host",
        "smtp://user:hunter2é@host",
        "smtp://hunter2@host",
        "smtp+insecure://user:hunter2@host",
        "",
    ],
)
def test_load_mail_settings_rejects_invalid_url_without_quoting_it(url):
    with pytest.raises(InputError, match="STAYCOURSE_SMTP_URL") as error_info:
        load_mail_settings({"STAYCOURSE_SMTP_URL": url, "STAYCOURSE_MAIL_FROM": SENDER})
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize("sender", ["", "advising", "a@example.edu, b@example.edu", "A\nB <a@example.edu>"])
def test_load_mail_settings_rejects_invalid_sender(sender):
    with pytest.raises(InputError, match="STAYCOURSE_MAIL_FROM"):
        load_mail_settings({"STAYCOURSE_SMTP_URL": "smtp://host", "STAYCOURSE_MAIL_FROM": sender})


def test_subject_and_body_stay_text(session, tmp_path, monkeypatch):
    subjects = ["Hi\r\nBcc: b@example.edu", "=?utf-8?q?a=0D=0ABcc:_b@example.edu?=", "Zoë 李 " * 30, "a\x1b\u2028b"]
    body = "Hello <b>Zoë</b>,\n.\nQUIT\n" + "long " * 400
    for index, subject in enumerate(subjects):
        enqueue_mail(session, f"s{index}@example.edu", subject=subject, body=body)
    with use_smtp_server(tmp_path, monkeypatch) as server:
        deliver_mail(session)
    assert [message["Subject"] for message in server.messages] == [" ".join(subject.split()) for subject in subjects]
    assert len(server.recipients) == len(subjects)
    for message in server.messages:
        assert "Bcc" not in message and message.get_content_type() == "text/plain"
        assert message.get_content().splitlines() == body.splitlines()


@pytest.mark.parametrize(("is_supported", "expected"), [(True, "sent"), (False, "failed")])
def test_non_ascii_address_requires_smtputf8(session, tmp_path, monkeypatch, is_supported, expected):
    enqueue_mail(session, "zoë@universität.example", "a@example.edu")
    with use_smtp_server(tmp_path, monkeypatch, enable_SMTPUTF8=is_supported) as server:
        deliver_mail(session)
    assert list_statuses(session) == [expected, "sent"]
    assert ("zoë@universität.example" in server.recipients) == is_supported
