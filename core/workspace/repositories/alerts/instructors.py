"""An instructor's courses, rosters and own alerts. Nothing here reads a risk, a band or an advisor's note."""

import uuid
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, Select, insert, literal, select

from ....ingestion.parsers.normalization import normalize_search_text
from ....outreach.alerts import Alert, validate_instructor_alert
from ....scoring.alerts.facts import AlertKind
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode
from ...database.query_cache import get_or_compute
from ...database.schema import alerts, list_rows, student_courses, students
from ...permissions import Permission, PermissionDeniedError
from ..audit_log import write_audit_event, write_audit_event_once
from ..risk_lists.course_rosters import build_roster_query, select_course_names
from ..row_access import select_current_list_ids
from ..scopes import build_scope_condition, select_assigned_names
from ..students.keys import extract_student_id, is_simulated_key, normalize_name
from .reader import IS_FROM_INSTRUCTOR, build_open_condition, select_alerts
from .writer import build_common_values

# The same message whether or not the student exists.
_ROSTER_DENIED_MESSAGE = "That student is not on the roster of a course of yours."


@dataclass(frozen=True)
class RosterStudent:
    """`alerts` are the actor's own, in this course, oldest first."""

    student_key: str
    student_id: str
    name: str
    alerts: list[Alert]

    def matches(self, search_text: str) -> bool:
        """Return whether the id and name contain every word of `search_text`."""
        text = normalize_search_text(f"{self.student_id} {self.name}")
        return all(word in text for word in normalize_search_text(search_text).split())


@dataclass(frozen=True)
class Roster:
    """`students` are in order of name. `former_students` have an alert of the actor's, and have left the roster."""

    students: list[RosterStudent]
    former_students: list[RosterStudent]

    @property
    def is_simulated(self) -> bool:
        return any(is_simulated_key(student.student_key) for student in self.students)

    def list_alerts(self) -> list[tuple[RosterStudent, Alert]]:
        """Return the actor's alerts in the course, newest first."""
        pairs = [(student, alert) for student in (*self.students, *self.former_students) for alert in student.alerts]
        return sorted(pairs, key=lambda pair: -pair[1].id)


def list_courses(session: WorkspaceSession) -> list[str]:
    """Return the courses assigned to the actor and then, with TEACH_ALL, the others that have a listed student."""
    with session.transaction(Permission.TEACH) as connection:
        account_id = session.actor.account_id
        names = {} if account_id is None else select_assigned_names(connection, "course", account_id)
        if session.actor.has_permission(Permission.TEACH_ALL):
            list_ids = sorted(select_current_list_ids(connection).values())
            for name in get_or_compute(
                session, Permission.TEACH_ALL, list_ids, "courses", lambda _: select_course_names(connection, list_ids)
            ):
                names.setdefault(normalize_name(name), name)
    return list(names.values())


def _build_course_query(session: WorkspaceSession, connection: Connection, course: str) -> Select:
    """Raises PermissionDeniedError unless `course` is in the actor's scope."""
    course_key = normalize_name(course)
    if not connection.scalar(select(build_scope_condition(session.actor, "course", literal(course_key)))):
        raise PermissionDeniedError("That course is not assigned to you.")
    return build_roster_query(list(select_current_list_ids(connection).values()), [course_key])


def load_roster(session: WorkspaceSession, course: str) -> Roster:
    """Return the students of `course` on the current lists. Raises PermissionDeniedError if it is not the actor's."""
    with session.transaction(Permission.TEACH) as connection:
        query = _build_course_query(session, connection, course).add_columns(*list_rows.c["student_id", "name"])
        rows = {row.student_key: row for row in connection.execute(query.order_by(list_rows.c.list_id))}
        alerts_by_key: dict[str, list[Alert]] = {}
        for alert in select_alerts(connection, IS_FROM_INSTRUCTOR & (alerts.c.author_id == session.actor.account_id)):
            if normalize_name(alert.course) == normalize_name(course):
                alerts_by_key.setdefault(alert.student_key, []).append(alert)
        former_keys = [key for key in alerts_by_key if key not in rows]
        former_query = select(*students.c["student_key", "name"]).where(students.c.student_key.in_(former_keys))
        former_students = [
            RosterStudent(key, extract_student_id(key), name, alerts_by_key[key])
            for key, name in connection.execute(former_query)
        ]
    write_audit_event_once(session, "viewed", f"The roster of {course}")
    roster_students = sorted(
        (RosterStudent(key, row.student_id, row.name, alerts_by_key.get(key, [])) for key, row in rows.items()),
        key=lambda student: (normalize_search_text(student.name), len(student.student_id), student.student_id),
    )
    return Roster(roster_students, former_students)


def raise_alert(session: WorkspaceSession, course: str, student_key: str, reason: str | None, note: str) -> None:
    """Store an alert about a student of `course`. It adds nothing if the actor has an identical open one.

    Raises InputError for an invalid `reason` or `note`, and PermissionDeniedError unless the student is on the roster
    of one of the actor's courses.
    """
    actor = session.actor
    with session.transaction(Permission.TEACH, LockMode.LOG) as connection:
        query = _build_course_query(session, connection, course).where(list_rows.c.student_key == student_key)
        row = connection.execute(query.order_by(student_courses.c.course)).first()
        if row is None:
            raise PermissionDeniedError(_ROSTER_DENIED_MESSAGE)
        reason, note = validate_instructor_alert(reason, note)
        values = {"alias": row.alias, "kind": AlertKind.INSTRUCTOR.value, "author_id": actor.account_id}
        values |= {"course": row.course, "summary": reason.value, "note": note}
        if connection.scalar(select(alerts.c.id).filter_by(**values).where(build_open_condition(connection))):
            return
        values |= build_common_values(session, connection, date.today())
        connection.execute(
            insert(alerts).values(key=uuid.uuid4().hex, raised_by=actor.full_name or actor.name, **values)
        )
        write_audit_event(session, "logged", "Alert", student_key)
