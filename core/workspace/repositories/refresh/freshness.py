"""Whether a current list is as recent as its refresh schedule promises."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from sqlalchemy import func, select

from ...database.connection import WorkspaceSession
from ...database.schema import get_utc_now, publications, refresh_runs
from ..row_access import IS_CURRENT_PUBLICATION
from .plans import select_plans
from .runs import RunStatus
from .schedule import convert_to_local_time, convert_to_utc_time

# The time that a scheduled run has to finish, behind the runs of other lists.
GRACE_PERIOD = timedelta(hours=2)


@dataclass(frozen=True)
class Freshness:
    """`as_of` is the date of the list's data, which an unchanged run does not advance.

    `checked_on` is the latest later date on which a run found no change. `missed_on` is set if the list is overdue.
    """

    as_of: date
    checked_on: date | None
    missed_on: date | None


def get_freshness(session: WorkspaceSession, list_id: int) -> Freshness | None:
    """Return the freshness of a list, or None unless it is current and has a refresh plan."""
    columns, runs = publications.c, refresh_runs.c
    with session.transaction(session.actor.list_permission) as connection:
        plans = {plan.list_name: plan for plan in select_plans(connection)}
        query = select(*columns["list_name", "as_of", "created_at"])
        query = query.where(IS_CURRENT_PUBLICATION, columns.list_id == list_id)
        publication = connection.execute(query).first() if plans else None
        if publication is None or (plan := plans.get(publication.list_name)) is None:
            return None
        checked_at: datetime | None = connection.scalar(
            select(func.max(runs.created_at)).where(runs.list_id == list_id, runs.status == RunStatus.UNCHANGED)
        )
    # A list can be published days after its data was read.
    read_at = min(publication.created_at, convert_to_utc_time(datetime.combine(publication.as_of, time.max)))
    missed_on, checked_on = None, convert_to_local_time(checked_at).date() if checked_at else None
    if schedule := plan.settings.schedule:
        due_at = schedule.get_next_time(max(read_at, checked_at or read_at, plan.scheduled_at))
        if get_utc_now() > due_at + GRACE_PERIOD:
            missed_on = convert_to_local_time(due_at).date()
    return Freshness(publication.as_of, checked_on if checked_on != publication.as_of else None, missed_on)
