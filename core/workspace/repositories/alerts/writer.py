"""Raises a publication's alerts from the facts that its list stores."""

from datetime import date

from sqlalchemy import Connection, func, insert, select

from ....outreach.alerts import AlertRules
from ....scoring.alerts.facts import AlertFact
from ...database.connection import WorkspaceSession
from ...database.dialects import refresh_statistics
from ...database.schema import alert_publications, alerts, entries, list_details, list_rows, students
from ...permissions import Permission
from ..audit_log import get_or_create_alias, write_audit_event
from ..publications import Publication
from ..students.identities import select_in_batches

# A student's alias, and a fact's key.
type _AlertKey = tuple[str, str]


def raise_rule_alerts(session: WorkspaceSession, publication: Publication, rules: AlertRules) -> int:
    """Raise an alert for each fact of `publication` that `rules` select, and return how many of them are new.

    A fact that already has an alert, of any status, only gains `publication` as a source.
    """
    with session.transaction(Permission.EDIT_DATA) as connection:
        facts = _select_facts(connection, publication.list_id, rules)
        if not facts:
            return 0
        known_keys = _select_alert_ids(connection, facts).keys()
        new_rows = [
            {"alias": alias, "key": key, "kind": str(fact.kind), "course": fact.course, "summary": fact.summary}
            for (alias, key), fact in facts.items()
            if (alias, key) not in known_keys
        ]
        if new_rows:
            values = build_common_values(session, connection, publication.as_of)
            connection.execute(insert(alerts).values(note="", raised_by="", **values), new_rows)
            write_audit_event(session, "added", f"Alerts from list {publication.list_id}: {len(new_rows):,}")
        links = [{"alert_id": alert_id} for alert_id in _select_alert_ids(connection, facts).values()]
        connection.execute(insert(alert_publications).values(publication_id=publication.id), links)
        refresh_statistics(connection, alerts, alert_publications)
        return len(new_rows)


def build_common_values(session: WorkspaceSession, connection: Connection, raised_on: date) -> dict[str, object]:
    """Return the column values that say who raises an alert now, and which contacts precede it."""
    last_entry_id = connection.scalar(select(func.max(entries.c.id))) or 0
    return {"created_by": session.actor.name, "raised_on": raised_on, "last_entry_id": last_entry_id}


def _select_facts(connection: Connection, list_id: int, rules: AlertRules) -> dict[_AlertKey, AlertFact]:
    query = (
        select(list_rows.c.student_key, students.c.alias, list_details.c.alert_facts)
        .select_from(list_rows)
        .join(list_details, (list_details.c.list_id == list_rows.c.list_id) & (list_details.c.row == list_rows.c.row))
        .outerjoin(students, students.c.student_key == list_rows.c.student_key)
        .where(list_rows.c.list_id == list_id, list_details.c.alert_facts.is_not(None))
    )
    return {
        (alias or get_or_create_alias(connection, student_key), fact.key): fact
        for student_key, alias, stored_facts in connection.execute(query.order_by(list_rows.c.row)).all()
        for fact in rules.select_facts(map(AlertFact._make, stored_facts))
    }


def _select_alert_ids(connection: Connection, facts: dict[_AlertKey, AlertFact]) -> dict[_AlertKey, int]:
    query, aliases = select(*alerts.c["alias", "key", "id"]), {alias for alias, _ in facts}
    rows = select_in_batches(connection, query, alerts.c.alias, aliases)
    return {(alias, key): alert_id for alias, key, alert_id in rows if (alias, key) in facts}
