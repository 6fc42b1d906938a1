"""Reads campaigns. An advisor sees their own, and any that gives a place to a student in their caseload."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, true

from ....outreach.campaigns.lottery import Arm
from ....outreach.campaigns.message import CampaignText
from ....outreach.campaigns.results import ExperimentSummary
from ...database.connection import WorkspaceSession
from ...database.schema import campaign_members, campaigns, experiments, students
from ...permissions import Permission, PermissionDeniedError
from ..contact_log import can_amend
from ..row_access import build_actor_condition
from .experiments import IS_SHOWN_CAMPAIGN, select_experiments

IS_TREATED = campaign_members.c.arm == Arm.TREATMENT.value


@dataclass(frozen=True)
class Campaign:
    """`is_editable` is whether the actor is its author or an administrator."""

    id: int
    created_at: datetime
    created_by: str
    text: CampaignText
    list_name: str
    started_on: date
    simulated: bool
    is_experiment: bool
    is_editable: bool


def format_batch(campaign_id: int) -> str:
    """Return the outbox batch of the campaign's messages."""
    return f"campaign:{campaign_id}"


def list_campaigns(session: WorkspaceSession) -> list[Campaign]:
    """Return the campaigns that the actor may see, newest first."""
    with session.transaction(Permission.ADVISE) as connection:
        return _select_campaigns(session, connection, true())


def get_campaign(session: WorkspaceSession, campaign_id: int) -> Campaign:
    """Return a campaign. Raises PermissionDeniedError if it is deleted, or the actor may not see it."""
    with session.transaction(Permission.ADVISE) as connection:
        if matches := _select_campaigns(session, connection, campaigns.c.id == campaign_id):
            return matches[0]
    raise PermissionDeniedError("That campaign has been deleted, or has no student whom you advise.")


def select_student_campaigns(connection: Connection, student_keys: Collection[str]) -> list[dict[str, Any]]:
    """Return the memberships of `student_keys`, in either arm and oldest first, for a data subject's export."""
    query = select(
        *campaigns.c["name", "started_on", "subject", "body", "booking_url"],
        experiments.c.campaign_id.is_not(None).label("by_lottery"),
        *campaign_members.c["arm", "other_ids", "risk", "stratum", "stage"],
    ).select_from(campaign_members.join(students).join(campaigns).outerjoin(experiments))
    rows = connection.execute(query.where(students.c.student_key.in_(student_keys)).order_by(campaigns.c.id))
    return [row._asdict() for row in rows]


def get_experiment(session: WorkspaceSession, campaign_id: int) -> ExperimentSummary | None:
    """Return the campaign's experiment, or None if it had no lottery. Raises as `get_campaign`."""
    with session.transaction(Permission.ADVISE) as connection:
        get_campaign(session, campaign_id)
        return next(iter(select_experiments(connection, campaigns.c.id == campaign_id)), None)


def _select_campaigns(
    session: WorkspaceSession, connection: Connection, condition: ColumnElement[bool]
) -> list[Campaign]:
    if session.actor.is_limited_to_caseload(Permission.ADVISE):
        aliases = select(students.c.alias).where(build_actor_condition(session, connection, students.c.student_key))
        caseload_ids = select(campaign_members.c.campaign_id).where(campaign_members.c.alias.in_(aliases), IS_TREATED)
        is_author = campaigns.c.author_id.is_not(None) & (campaigns.c.author_id == session.actor.account_id)
        condition &= is_author | campaigns.c.id.in_(caseload_ids)
    query = select(campaigns, experiments.c.campaign_id.is_not(None).label("is_experiment")).outerjoin(experiments)
    return [
        Campaign(
            row.id,
            row.created_at,
            row.created_by,
            CampaignText(row.name, row.subject, row.body, row.booking_url),
            row.list_name,
            row.started_on,
            row.simulated,
            row.is_experiment,
            can_amend(session, row.author_id),
        )
        for row in connection.execute(query.where(condition, IS_SHOWN_CAMPAIGN).order_by(campaigns.c.id.desc()))
    ]
