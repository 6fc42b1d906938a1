"""Bulk-inserts the outreach of a large campus: contacts, referrals with replies, alerts, and one campaign."""

import uuid
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection, Row, case, func, insert, literal, select

from core.outreach.campaigns.message import CampaignText
from core.outreach.contact_log import ContactEntry, ContactMethod
from core.outreach.referrals import ReferralStatus
from core.scoring.alerts.facts import AlertKind
from core.workspace.database import schema
from core.workspace.database.connection import WorkspaceSession
from core.workspace.database.dialects import refresh_statistics
from core.workspace.database.schema import alert_publications, alerts, entries, referral_replies, referrals
from core.workspace.permissions import Permission
from core.workspace.repositories.campaigns.members import log_campaign_contacts
from core.workspace.repositories.campaigns.writer import CampaignAudience, preview_audience, start_campaign
from core.workspace.repositories.contact_log import serialize_entry
from core.workspace.repositories.publications import Publication
from core.workspace.repositories.risk_lists.reader import StudentFilter

# Totals over all lists.
CONTACTS_PER_STUDENT, ALERTS_PER_STUDENT = 2, 1
# One contact in this many has a referral, and one alert in this many is an instructor's.
REFERRAL_INTERVAL, INSTRUCTOR_ALERT_INTERVAL = 10, 10
_OFFICE, _REFERRAL_MESSAGE = "Tutoring", "Could you offer weekly tutoring?"
# An older referral is done, and its reply has been read.
_OPEN_REFERRAL_AGE = timedelta(weeks=4)


def add_outreach(session: WorkspaceSession, publications: Sequence[Publication]) -> None:
    """Spread outreach over the weeks of `publications`, which are oldest first and have the same students."""
    rows, rng = schema.list_rows.c, np.random.default_rng(0)
    query = (
        select(schema.students.c.alias, schema.accounts.c.id.label("account_id"))
        .add_columns(*rows["student_id", "name", "contact", "advisor", "risk", "band"])
        .join_from(schema.list_rows, schema.students, rows.student_key == schema.students.c.student_key)
        .join(schema.accounts, schema.accounts.c.email == rows.advisor)
    )
    with session.transaction(Permission.EDIT_DATA) as connection:
        students = connection.execute(query.where(rows.list_id == publications[-1].list_id).order_by(rows.row)).all()
        _insert_contacts(connection, rng, students, len(publications))
        _insert_referrals(connection, students)
        _insert_alerts(connection, rng, students, publications)
        refresh_statistics(connection, *schema.metadata.sorted_tables)
    audience = CampaignAudience(publications[-1].list_name, StudentFilter(bands=("High",)))
    treatment_count = preview_audience(session, audience).eligible_count // 2
    campaign_id = start_campaign(
        session, audience, CampaignText("Study-plan review"), uuid.uuid4().hex, treatment_count=treatment_count, seed=0
    )
    log_campaign_contacts(session, campaign_id, ContactMethod.TEXT)


def _insert_contacts(connection: Connection, rng: np.random.Generator, students: Sequence[Row], weeks: int) -> None:
    """Insert contacts with High and Medium students, and an audit event for each."""
    flagged, count = [student for student in students if student.band != "Low"], CONTACTS_PER_STUDENT * len(students)
    ages = np.sort(rng.integers(7, 7 * (weeks + 1), count))[::-1].tolist()
    audit_rows, entry_rows = [], []
    contact = serialize_entry(ContactEntry("contact", date.today(), "Email", "Reached", note="We talked. " * 10))
    referral = {"referral": _OFFICE, "referral_message": _REFERRAL_MESSAGE}
    for index, (student_index, age) in enumerate(zip(rng.integers(len(flagged), size=count), ages, strict=True)):
        student = flagged[student_index]
        owner = {"alias": student.alias, "created_by": student.advisor}
        values = {"listed_risk": student.risk, "listed_band": student.band, "author_id": student.account_id}
        values |= {"token": uuid.uuid4().hex, "day": date.today() - timedelta(age)}
        entry_rows.append(contact | owner | values | ({} if index % REFERRAL_INTERVAL else referral))
        audit_rows.append(owner | {"action": "logged", "detail": "Contact"})
    connection.execute(insert(entries), entry_rows)
    connection.execute(insert(schema.audit_log), audit_rows)


def _insert_referrals(connection: Connection, students: Sequence[Row]) -> None:
    """Insert a referral for each contact that names an office, and a reply to each that is done."""
    students_by_alias, cutoff = {student.alias: student for student in students}, date.today() - _OPEN_REFERRAL_AGE
    contacts = connection.execute(select(*entries.c["id", "alias", "day"]).where(entries.c.referral == _OFFICE))
    referral_rows = [
        {
            "alias": alias,
            "entry_id": entry_id,
            "created_by": students_by_alias[alias].advisor,
            "author_id": students_by_alias[alias].account_id,
            "student_id": students_by_alias[alias].student_id,
            "student_name": students_by_alias[alias].name,
            "student_contact": students_by_alias[alias].contact,
            "status": ReferralStatus.DONE if day < cutoff or index % 2 else ReferralStatus.NEW,
            "due_date": day + timedelta(weeks=1),
        }
        for index, (entry_id, alias, day) in enumerate(contacts.all())
    ]
    common_values = {"office": _OFFICE, "office_key": _OFFICE.casefold(), "message": _REFERRAL_MESSAGE}
    connection.execute(insert(referrals).values(sent_at=schema.get_utc_now(), **common_values), referral_rows)
    replies = select(
        *referrals.c["id", "alias", "status", "office"],
        literal("Booked into weekly tutoring."),
        case((referrals.c.due_date < cutoff, True), else_=False),
    ).where(referrals.c.status == ReferralStatus.DONE)
    names = ["referral_id", "alias", "status", "created_by", "text", "is_read"]
    connection.execute(insert(referral_replies).from_select(names, replies))


def _insert_alerts(
    connection: Connection, rng: np.random.Generator, students: Sequence[Row], publications: Sequence[Publication]
) -> None:
    """Insert each week's alerts. A rule's alert is on its week's publication and on the next three."""
    weekly_count = ALERTS_PER_STUDENT * len(students) // len(publications)
    for week, publication in enumerate(publications):
        previous_id = connection.scalar(select(func.max(alerts.c.id))) or 0
        alert_rows = [
            {
                "alias": students[int(student_index)].alias,
                "kind": AlertKind.MISSED_WORK if index % INSTRUCTOR_ALERT_INTERVAL else AlertKind.INSTRUCTOR,
            }
            for index, student_index in enumerate(rng.choice(len(students), weekly_count, replace=False))
        ]
        statement = insert(alerts).values(
            created_by="benchmark",
            key=f"week-{week}",
            course="BIO 101",
            summary=f"Missed quiz {week + 1}",
            note="",
            raised_by="",
            raised_on=publication.as_of,
            last_entry_id=0,
        )
        connection.execute(statement, alert_rows)
        is_new_rule_alert = (alerts.c.id > previous_id) & (alerts.c.kind != AlertKind.INSTRUCTOR)
        for source in publications[week : week + 4]:
            links = select(alerts.c.id, literal(source.id)).where(is_new_rule_alert)
            connection.execute(insert(alert_publications).from_select(["alert_id", "publication_id"], links))
