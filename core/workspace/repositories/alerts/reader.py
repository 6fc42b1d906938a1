"""Reads alerts. An alert's status is derived from the contact log and the publications, and is never stored.

So any route that logs a contact closes an alert, and retracting that contact opens it again.
"""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import ColumnElement, Connection, Select, func, select, true

from ....outreach.alerts import ALERT_LIFETIME, Alert, AlertStatus
from ....outreach.campaigns.progress import BULK_TOKEN_PREFIX
from ....outreach.weekly_queue import OpenAlerts
from ....scoring.alerts.facts import AlertKind
from ...database.connection import WorkspaceSession
from ...database.schema import alert_publications, alerts, entries, get_utc_now, publications, students
from ...permissions import Permission
from ..contact_log import IS_ACTIVE_ENTRY, IS_CONTACT
from ..row_access import IS_ACTIVE_PUBLICATION, IS_CURRENT_PUBLICATION, build_actor_condition, require_published_row

IS_FROM_INSTRUCTOR = alerts.c.kind == AlertKind.INSTRUCTOR.value
# Neither an amendment of an earlier contact nor a contact that is dated before the alert closes it.
_CLOSING_DAYS = select(entries.c.day).where(
    entries.c.alias == alerts.c.alias,
    func.coalesce(entries.c.amends, entries.c.id) > alerts.c.last_entry_id,
    entries.c.day >= alerts.c.raised_on,
    IS_CONTACT,
    # A message to a whole campaign does not take up one student's alert.
    ~entries.c.token.startswith(BULK_TOKEN_PREFIX),
    IS_ACTIVE_ENTRY,
)
_IS_CLOSED = _CLOSING_DAYS.correlate(alerts).exists()
_CLOSED_ON = _CLOSING_DAYS.with_only_columns(func.min(entries.c.day)).correlate(alerts).scalar_subquery()


def _select_publication_ids(connection: Connection, *, is_unexpired: bool) -> list[int]:
    query = select(publications.c.id).where(IS_ACTIVE_PUBLICATION)
    if is_unexpired:
        query = query.where(IS_CURRENT_PUBLICATION | (publications.c.created_at > get_utc_now() - ALERT_LIFETIME))
    return list(connection.scalars(query))


def _build_source_condition(connection: Connection, *, is_unexpired: bool = False) -> ColumnElement[bool]:
    """Return the condition that an alert is not retracted or, with `is_unexpired`, neither retracted nor expired."""
    publication_ids = _select_publication_ids(connection, is_unexpired=is_unexpired)
    links = select(alert_publications).where(
        alert_publications.c.alert_id == alerts.c.id,
        # The addition makes SQLite scan the alert's few links in place of one lookup for each publication.
        (alert_publications.c.publication_id + 0).in_(publication_ids),
    )
    return IS_FROM_INSTRUCTOR | links.correlate(alerts).exists()


def build_open_condition(connection: Connection) -> ColumnElement[bool]:
    """Return the condition that a row of `alerts` is open."""
    return _build_source_condition(connection, is_unexpired=True) & ~_IS_CLOSED


def _join_students(query: Select) -> Select:
    return query.select_from(alerts.join(students))


def select_alerts(connection: Connection, condition: ColumnElement[bool]) -> list[Alert]:
    """Return the alerts of any status that match `condition`, on `alerts` and `students`, oldest first.

    `condition` must exclude students whom the actor may not see.
    """
    query = select(
        alerts.c.id,
        students.c.student_key,
        *alerts.c["kind", "course", "summary", "note", "raised_by", "raised_on", "created_at"],
        _CLOSED_ON.label("closed_on"),
        _build_source_condition(connection).label("is_active"),
        _build_source_condition(connection, is_unexpired=True).label("is_unexpired"),
    )
    result = []
    for row in connection.execute(_join_students(query).where(condition)):
        values = row._asdict()
        values["kind"] = AlertKind(row.kind)
        status = AlertStatus.OPEN if values.pop("is_unexpired") else AlertStatus.EXPIRED
        status = AlertStatus.CLOSED if row.closed_on else status
        is_active = values.pop("is_active")
        result.append(Alert(**values, status=status if is_active else AlertStatus.RETRACTED))
    return sorted(result, key=lambda alert: (alert.raised_on, alert.id))


def select_open_alerts(connection: Connection, is_included: ColumnElement[bool]) -> dict[str, OpenAlerts]:
    """Return a summary, by student key, for the students who match `is_included` and have an open alert."""
    key, instructor_count = students.c.student_key, func.count().filter(IS_FROM_INSTRUCTOR)
    query = _join_students(select(key, func.max(alerts.c.last_entry_id), instructor_count))
    rows = connection.execute(query.where(is_included, build_open_condition(connection)).group_by(key))
    return {student_key: OpenAlerts(entry_id, count > 0) for student_key, entry_id, count in rows}


def list_student_alerts(session: WorkspaceSession, student_key: str) -> list[Alert]:
    """Return a student's alerts that are not retracted, oldest first.

    Raises PermissionDeniedError if the actor does not advise them.
    """
    with session.transaction(Permission.ADVISE) as connection:
        require_published_row(session, connection, student_key)
        student_alerts = select_alerts(connection, students.c.student_key == student_key)
    return [alert for alert in student_alerts if alert.status is not AlertStatus.RETRACTED]


def count_open_alerts(session: WorkspaceSession) -> int:
    """Return the number of open alerts about the students whom the actor advises."""
    with session.transaction(Permission.ADVISE) as connection:
        is_limited = session.actor.is_limited_to_caseload(Permission.ADVISE)
        is_visible = build_actor_condition(session, connection, students.c.student_key) if is_limited else true()
        query = _join_students(select(func.count())).where(is_visible, build_open_condition(connection))
        return connection.execute(query).scalar_one()


@dataclass(frozen=True)
class AlertCounts:
    """`raised_count` and `closed_count` count alerts, and the other two the students who have such an alert.

    The counts are not suppressed.
    """

    raised_count: int
    closed_count: int
    student_count: int
    closed_student_count: int


def count_alerts(session: WorkspaceSession, since: date = date.min, *, simulated: bool = False) -> AlertCounts:
    """Return counts of the alerts raised from `since` on and not retracted, about real or `simulated` students."""
    is_simulated = students.c.student_key.startswith("simulated:")
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        rows = (
            _join_students(select(alerts.c.alias, _IS_CLOSED.label("is_closed")))
            .where(alerts.c.raised_on >= since, is_simulated if simulated else ~is_simulated)
            .where(_build_source_condition(connection))
            .subquery()
        )
        alert_count, student_count = func.count(), func.count(rows.c.alias.distinct())
        query = select(
            alert_count, alert_count.filter(rows.c.is_closed), student_count, student_count.filter(rows.c.is_closed)
        )
        return AlertCounts(*connection.execute(query).one())
