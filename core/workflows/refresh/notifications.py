"""Enqueues e-mail about refreshes. Findings can quote cells, so a message has only their codes and a link."""

from datetime import date

from ...findings import Severity
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission, get_permissions
from ...workspace.repositories.accounts import list_accounts
from ...workspace.repositories.mail.outbox import OutgoingMessage, enqueue_messages
from ...workspace.repositories.refresh.runs import RefreshRun, RunStatus
from ...workspace.repositories.refresh.schedule import convert_to_local_time
from ..mail.digests import enqueue_weekly_digests
from ..mail.settings import is_mail_configured, require_mail_settings

_FAILURE_PHRASES = {
    RunStatus.BLOCKED: "was blocked",
    RunStatus.FAILED: "failed",
    RunStatus.INTERRUPTED: "was interrupted",
}
_SATURDAY = 5


def enqueue_failure_notice(session: WorkspaceSession, run: RefreshRun) -> None:
    """Tell the analysts that `run` needs a review, in the caller's transaction."""
    codes = dict.fromkeys(finding.code for finding in run.findings if finding.severity is Severity.BLOCKING)
    summary = f"refresh of {run.list_name} {_FAILURE_PHRASES[run.status]}"
    text = (
        f"The {summary} on {convert_to_local_time(run.started_at):%d %B %Y at %H:%M} ({', '.join(codes)}). "
        "Nothing was published, and advisors keep the list that they had."
    )
    _enqueue_for_analysts(session, f"refresh:{run.id}", f"StayCourse: the {summary}", text)


def enqueue_candidate_notice(session: WorkspaceSession, list_name: str, candidate_id: int) -> None:
    """Tell the analysts that a candidate is on offer, in the caller's transaction."""
    text = f"New outcomes have arrived for {list_name}, and a model was trained on them. It is not used until adopted."
    _enqueue_for_analysts(session, f"candidate:{candidate_id}", f"StayCourse: a candidate model for {list_name}", text)


def enqueue_due_digests(session: WorkspaceSession, today: date) -> None:
    """Enqueue the advisors' digests that a publication has made due. At the weekend they wait for Monday."""
    if is_mail_configured() and today.weekday() < _SATURDAY:
        enqueue_weekly_digests(session, require_mail_settings().dashboard_url, today)


def _enqueue_for_analysts(session: WorkspaceSession, batch: str, subject: str, text: str) -> None:
    if not is_mail_configured():
        return
    body = f"{text}\n\nReview it: {require_mail_settings().dashboard_url}/sources"
    with session.transaction(Permission.EDIT_DATA) as connection:
        messages = [
            OutgoingMessage(
                f"{batch}:{account.id}", batch, account.email, subject, f"Hello {account.display_name},\n\n{body}"
            )
            for account in list_accounts(session)
            if Permission.EDIT_DATA in get_permissions(account.roles)
        ]
        enqueue_messages(session, connection, messages)
