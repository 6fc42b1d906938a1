"""The command that enqueues the digests that are due, and sends the outbox."""

import json
import sys
from datetime import date

import typer

from .commands import JsonFlag, app
from .workspace_commands import open_workspace


@app.command("notify")
def run_notify(as_json: JsonFlag = False) -> None:
    """E-mail the digests that are due, and every waiting message. Exits 1 if one of them was not sent."""
    from ..workflows.mail.delivery import deliver_outbox
    from ..workflows.mail.digests import enqueue_referral_notices, enqueue_weekly_digests
    from ..workflows.mail.settings import require_mail_settings
    from ..workspace.repositories.mail.outbox import UNRESOLVED_STATUSES, count_messages

    settings = require_mail_settings()
    with open_workspace() as session:
        enqueued_count = enqueue_weekly_digests(session, settings.dashboard_url, date.today())
        enqueued_count += enqueue_referral_notices(session, settings.dashboard_url)
        report = deliver_outbox(session, settings, ignore_backoff=True)
        totals = count_messages(session)
    counts = {"queued": enqueued_count, "sent": report.sent_count}
    counts |= {status.value: totals[status] for status in UNRESOLVED_STATUSES}
    if as_json:
        print(json.dumps(counts | {"error": report.error or None}))
    else:
        print(" ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items()))
    if report.unsent_count:
        print(f"Error: {report.error} See Settings > E-mail.", file=sys.stderr)
        raise typer.Exit(1)
