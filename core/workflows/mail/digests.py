"""Enqueues weekly digests for advisors and referral notices for offices. Each holds only counts and a link."""

from datetime import UTC, date, datetime, time, timedelta

from ...errors import pluralize
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.dialects import LockMode
from ...workspace.permissions import Actor, Permission, get_permissions
from ...workspace.repositories.accounts import Account, list_accounts
from ...workspace.repositories.alerts.reader import count_open_alerts
from ...workspace.repositories.mail.history import (
    select_idempotency_keys,
    select_last_enqueue_time,
    select_last_restore_time,
)
from ...workspace.repositories.mail.outbox import OutgoingMessage, enqueue_messages
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.referrals.advisors import list_referral_updates
from ...workspace.repositories.referrals.statistics import select_new_referrals
from ...workspace.repositories.scopes import select_assigned_names
from ...workspace.repositories.weekly_queue import build_weekly_queue


def enqueue_weekly_digests(session: WorkspaceSession, dashboard_url: str, today: date) -> int:
    """Enqueue this week's digest for each advisor who has work and no digest yet. Return the number enqueued.

    In the week of a restore there are none, since they may have been sent after the backup was written.
    """
    monday = today - timedelta(today.weekday())
    batch, week_start = f"digest:{monday}", datetime.combine(monday, time.min).astimezone(UTC).replace(tzinfo=None)
    with session.transaction(Permission.ADMINISTER) as connection:
        if (restored_at := select_last_restore_time(connection)) and restored_at >= week_start:
            return 0
        existing_keys, accounts = select_idempotency_keys(connection, batch), list_accounts(session)
    messages, subject = [], f"StayCourse: your week of {monday.day} {monday:%B %Y}"
    for account in accounts:
        key = f"{batch}:{account.id}"
        if key in existing_keys or account.is_simulated or Permission.ADVISE not in get_permissions(account.roles):
            continue
        if summary := _summarize_week(session, account, today):
            body = f"Hello {account.display_name},\n\n{summary}\n\nOpen your week: {dashboard_url}/week"
            messages.append(OutgoingMessage(key, batch, account.email, subject, body))
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        return enqueue_messages(session, connection, messages)


def _summarize_week(session: WorkspaceSession, account: Account, today: date) -> str:
    """Return the nonzero counts of the account's own caseload, one on each line."""
    # The audit log must not show the advisor as having viewed their week.
    actor = Actor("weekly digest", frozenset({Permission.ADVISE}), account.id)
    advisor_session = session.workspace.create_session(actor)
    queue = build_weekly_queue(advisor_session, load_playbook(advisor_session), today)
    if queue is None:
        return ""
    counts = {
        "Students to contact this week": len(queue.rows),
        "Follow-ups due": sum(row.item.follow_up_due for row in queue.rows),
        "Open alerts": count_open_alerts(advisor_session),
        "Referrals with a reply, or overdue": list_referral_updates(advisor_session, today, limit=0)[1],
    }
    lines = [f"{label}: {count:,}" for label, count in counts.items() if count]
    if lines and all(publication.simulated for publication in queue.publications):
        lines.append("These students are simulated.")
    return "\n".join(lines)


def enqueue_referral_notices(session: WorkspaceSession, dashboard_url: str) -> int:
    """Enqueue a notice for each account of an office that has had a referral since their last. Return the number."""
    with session.transaction(Permission.ADMINISTER) as connection:
        if not select_new_referrals(connection):
            return 0
    # Referrals are written under the same lock, so none can commit between this read and the notice's time.
    with session.transaction(Permission.ADMINISTER, LockMode.LOG) as connection:
        new_referrals, messages = select_new_referrals(connection), []
        restored_at = select_last_restore_time(connection) or datetime.min
        for account in list_accounts(session):
            if account.is_simulated or Permission.ANSWER_REFERRALS not in get_permissions(account.roles):
                continue
            for office_key, office in select_assigned_names(connection, "office", account.id).items():
                if (referrals := new_referrals.get(office_key)) is None:
                    continue
                batch = f"referrals:{account.id}:{office_key}"
                notified_at = select_last_enqueue_time(connection, batch) or datetime.min
                if referrals.last_sent_at_utc > max(notified_at, restored_at):
                    summary = f"{office} has {pluralize(referrals.count, 'new referral')}"
                    body = f"Hello {account.display_name},\n\n{summary}.\n\nOpen the inbox: {dashboard_url}/referrals"
                    key = f"{batch}:{referrals.last_sent_at_utc.isoformat()}"
                    messages.append(OutgoingMessage(key, batch, account.email, f"StayCourse: {summary}", body))
        return enqueue_messages(session, connection, messages)
