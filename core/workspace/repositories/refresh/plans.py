"""Refresh plans. A plan has the sources, the model and the schedule that refresh one named list."""

from dataclasses import dataclass
from datetime import datetime, time

from sqlalchemy import Connection, Row, delete, insert, select, update

from ....errors import InputError
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.schema import get_utc_now, models, refresh_plans, saved_sources
from ...permissions import Permission
from ..audit_log import write_audit_event
from .schedule import Schedule


@dataclass(frozen=True)
class PlanSettings:
    """`model_id` stands for its whole series, and is None once the model is deleted."""

    model_id: int | None
    cohort_source_id: int
    join_source_ids: tuple[int, ...] = ()
    record_source_ids: tuple[int, ...] = ()
    schedule: Schedule | None = None

    @property
    def source_ids(self) -> tuple[int, ...]:
        return (self.cohort_source_id, *self.join_source_ids, *self.record_source_ids)


@dataclass(frozen=True)
class RefreshPlan:
    """`scheduled_at` is when the schedule was last changed. No earlier time counts as missed."""

    id: int
    list_name: str
    settings: PlanSettings
    scheduled_at: datetime


def select_plans(connection: Connection) -> list[RefreshPlan]:
    """Return every plan, oldest first; the caller checks the actor's permissions."""
    return [_parse_plan(row) for row in connection.execute(select(refresh_plans).order_by(refresh_plans.c.id))]


def _parse_plan(row: Row) -> RefreshPlan:
    schedule = Schedule(time.fromisoformat(row.time_of_day), row.weekday) if row.time_of_day else None
    settings = PlanSettings(
        row.model_id, row.cohort_source_id, tuple(row.join_source_ids), tuple(row.record_source_ids), schedule
    )
    return RefreshPlan(row.id, row.list_name, settings, row.scheduled_at)


def list_plans(session: WorkspaceSession) -> list[RefreshPlan]:
    """Return every plan, oldest first."""
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        return select_plans(connection)


def store_plan(session: WorkspaceSession, list_name: str, settings: PlanSettings) -> int:
    """Insert or replace the plan of `list_name`, and return its id. Raises InputError if a part has been deleted."""
    schedule = settings.schedule
    values: dict[str, object] = {
        "list_name": list_name,
        "model_id": settings.model_id,
        "cohort_source_id": settings.cohort_source_id,
        "join_source_ids": settings.join_source_ids,
        "record_source_ids": settings.record_source_ids,
        "time_of_day": schedule and f"{schedule.time_of_day:%H:%M}",
        "weekday": schedule and schedule.weekday,
    }
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        has_model = connection.scalar(select(models.c.id).where(models.c.id == settings.model_id)) is not None
        if not has_model or not set(settings.source_ids) <= set(connection.scalars(select(saved_sources.c.id))):
            raise InputError("The model or one of the sources has been deleted. Choose them again.")
        previous = next((plan for plan in select_plans(connection) if plan.list_name == list_name), None)
        if previous is None or previous.settings.schedule != schedule:
            values["scheduled_at"] = get_utc_now()
        statement = (
            update(refresh_plans).where(refresh_plans.c.id == previous.id).values(values)
            if previous
            else insert(refresh_plans).values(created_by=session.actor.name, **values)
        )
        plan_id: int = connection.execute(statement.returning(refresh_plans.c.id)).scalar_one()
        detail = f"Refresh {plan_id}, by model {settings.model_id}, {schedule or 'on request'}"
        write_audit_event(session, "changed" if previous else "added", detail)
        return plan_id


def delete_plan(session: WorkspaceSession, plan_id: int) -> None:
    """Delete a plan and its history. Its lists and models are kept."""
    with session.transaction(Permission.ADMINISTER, LockMode.WRITE) as connection:
        if connection.execute(delete(refresh_plans).where(refresh_plans.c.id == plan_id)).rowcount:
            write_audit_event(session, "deleted", f"Refresh {plan_id}")
