"""The server's scheduled e-mail tasks, which are off until e-mail is configured."""

from collections.abc import Callable
from datetime import date
from threading import Event

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from ...workspace.database.connection import WorkspaceSession
from ..scheduling import ScheduledTask
from .delivery import deliver_outbox
from .digests import enqueue_referral_notices, enqueue_weekly_digests
from .settings import is_mail_configured, require_mail_settings


def _run_delivery(session: WorkspaceSession, stop_event: Event) -> None:
    deliver_outbox(session, require_mail_settings(), stop_event=stop_event)


def _run_weekly_digests(session: WorkspaceSession, _stop_event: Event) -> None:
    enqueue_weekly_digests(session, require_mail_settings().dashboard_url, date.today())


def _run_referral_notices(session: WorkspaceSession, _stop_event: Event) -> None:
    enqueue_referral_notices(session, require_mail_settings().dashboard_url)


def _build_task(
    name: str, create_trigger: Callable[[], BaseTrigger], run: Callable[[WorkspaceSession, Event], None]
) -> ScheduledTask:
    return ScheduledTask(name, lambda _: create_trigger() if is_mail_configured() else None, run, is_due_initially=True)


MAIL_TASKS = (
    _build_task("mail delivery", lambda: IntervalTrigger(seconds=15), _run_delivery),
    # Every weekday, for an advisor who had no work on Monday.
    _build_task("weekly digests", lambda: CronTrigger(day_of_week="mon-fri", hour=7), _run_weekly_digests),
    _build_task("referral notices", lambda: IntervalTrigger(minutes=10), _run_referral_notices),
)
