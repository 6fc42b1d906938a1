"""An aiosmtpd server on loopback, with a generated certificate."""

import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy
from threading import Event
from urllib.parse import quote

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from ports import find_free_port

USERNAME, PASSWORD, SENDER = "mailer", "p@ss/w:rd#1", "Advising <advising@example.edu>"


class RecordingHandler:
    """`replies` maps MAIL, RCPT or DATA to the replies that its next commands get, where None accepts one."""

    def __init__(self):
        self.envelopes, self.replies, self.environment, self.drops_after_data = [], {}, {}, False
        self.received_event = Event()

    @property
    def messages(self):
        return [message_from_bytes(envelope.content, policy=policy.default) for envelope in self.envelopes]

    @property
    def recipients(self):
        return [recipient for envelope in self.envelopes for recipient in envelope.rcpt_tos]

    def _pop_reply(self, command):
        return self.replies[command].pop(0) if self.replies.get(command) else None

    async def handle_MAIL(self, server, session, envelope, address, options):
        if reply := self._pop_reply("MAIL"):
            return reply
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if reply := self._pop_reply("RCPT"):
            return reply
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if reply := self._pop_reply("DATA"):
            return reply
        self.envelopes.append(envelope)
        self.received_event.set()
        if self.drops_after_data:
            server.transport.abort()
        return "250 OK"


def authenticate(server, session, envelope, mechanism, credentials):
    is_valid = (credentials.login.decode(), credentials.password.decode()) == (USERNAME, PASSWORD)
    return AuthResult(success=is_valid, handled=False)


@contextmanager
def run_smtp_server(directory, scheme="smtp", certificate_host="127.0.0.1", **options):
    """Yield a `RecordingHandler`, whose `environment` configures StayCourse to use and trust the server."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(certificate_host).configure_cert(context)
    authority.cert_pem.write_to_path(directory / "ca.pem")
    scheme_options = {
        "smtp": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "smtps": {"ssl_context": context, "auth_require_tls": False},
        "smtp+insecure": {},
    }[scheme]
    handler, port = RecordingHandler(), find_free_port()
    credentials = "" if scheme == "smtp+insecure" else f"{USERNAME}:{quote(PASSWORD, safe='')}@"
    handler.environment = {
        "STAYCOURSE_SMTP_URL": f"{scheme}://{credentials}127.0.0.1:{port}",
        "STAYCOURSE_MAIL_FROM": SENDER,
        "SSL_CERT_FILE": str(directory / "ca.pem"),
    }
    controller = Controller(
        handler, "127.0.0.1", port, ready_timeout=30, authenticator=authenticate, **scheme_options | options
    )
    controller.start()
    try:
        yield handler
    finally:
        controller.stop()


@contextmanager
def use_smtp_server(directory, monkeypatch, *arguments, **options):
    """Run the server as `run_smtp_server` does, and configure this process to use it."""
    with run_smtp_server(directory, *arguments, **options) as handler:
        for name, value in handler.environment.items():
            monkeypatch.setenv(name, value)
        yield handler
